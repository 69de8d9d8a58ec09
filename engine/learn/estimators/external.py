"""A wrapper for a user's scikit-learn estimator, which receives the stored values unscaled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils import get_tags

from ...base.errors import ParameterError
from ...base.matrices import Matrix, encode_one_hot, stack_columns, to_dense
from ...dataset.songs import SongFeatures
from ..data.tasks import LearningTask
from .encoding import FeatureEncoder

_MAX_DENSE_VALUE_COUNT = 2**28


def get_last_step(estimator: Any) -> Any:
    return get_last_step(estimator.steps[-1][1]) if hasattr(estimator, "steps") else estimator


def check_estimator_supports_task(name: str, estimator: Any, task: LearningTask) -> None:
    if task.task_type == "class" and is_regressor(estimator):
        raise ParameterError(f"{name} is a regressor, but the labels are classes; pass a classifier, or task='number'")
    if task.task_type == "number" and is_classifier(estimator):
        raise ParameterError(f"{name} is a classifier, but the labels are numbers; pass a regressor, or task='class'")


def _accepts_nan(estimator: Any) -> bool:
    components = [estimator, *estimator.get_params().values()]
    has_imputer = any(type(component).__module__.startswith("sklearn.impute") for component in components)
    return has_imputer or (not hasattr(estimator, "steps") and get_tags(estimator).input_tags.allow_nan)


@dataclass
class ExternalEstimator:
    name: str
    estimator: Any
    encoders: list[FeatureEncoder]  # used only for vocabularies and mean imputation
    task: LearningTask
    keeps_nan: bool
    stays_sparse: bool

    @classmethod
    def fit(
        cls, name: str, estimator: Any, encoders: list[FeatureEncoder], songs: SongFeatures, task: LearningTask
    ) -> ExternalEstimator:
        model = cls(name, clone(estimator), encoders, task, _accepts_nan(estimator), False)
        model.stays_sparse = len(songs) * model.feature_count > _MAX_DENSE_VALUE_COUNT
        y = task.y.astype(int) if task.task_type == "tags" else task.y
        if task.task_type == "tags" and (len(task.names) == 1 or not get_tags(estimator).target_tags.multi_output):
            model.estimator = OneVsRestClassifier(model.estimator)
        elif task.task_type == "class" and not type(get_last_step(estimator)).__module__.startswith("xgboost"):
            y = np.array(task.names)[y]  # `class_weight` is keyed by class name; XGBoost requires integer labels
        model._call_estimator("fit", model._encode_songs(songs), y)
        return model

    @property
    def feature_count(self) -> int:
        return sum(len(encoder.scale) for encoder in self.encoders)

    def _encode_songs(self, songs: SongFeatures) -> Matrix:
        values = stack_columns(
            [encoder.get_unscaled_values(songs, keep_nan=self.keeps_nan) for encoder in self.encoders]
        )
        return values if self.stays_sparse else np.array(to_dense(values))  # copy: the estimator may mutate it

    def _call_estimator(self, method_name: str, *arguments: Any) -> Any:
        try:
            return getattr(self.estimator, method_name)(*arguments)
        except Exception as error:
            raise ParameterError(
                f"the estimator named {self.name} raised {type(error).__name__} in {method_name}: {error!s:.400}"
            ) from error

    def decision_function(self, songs: SongFeatures) -> np.ndarray:
        values, label_names = self._encode_songs(songs), self.task.names
        if self.task.task_type == "tags":
            return self._predict_log_odds(values)[:, -len(label_names) :]
        predictions = np.ravel(self._call_estimator("predict", values))
        if self.task.task_type == "number":
            return predictions.astype(float)[:, None]
        return encode_one_hot(
            predictions if predictions.dtype.kind in "iu" else np.searchsorted(label_names, predictions),
            len(label_names),
        )

    def _predict_log_odds(self, values: Matrix) -> np.ndarray:
        if not hasattr(self.estimator, "predict_proba"):
            has_margins = hasattr(self.estimator, "decision_function")
            margins = (
                self._call_estimator("decision_function", values)
                if has_margins
                else self._call_estimator("predict", values) - 0.5
            )
            return margins.reshape(values.shape[0], -1)
        probabilities = self._call_estimator("predict_proba", values)
        if isinstance(probabilities, list):  # one array per tag, with a column per class seen in training
            probabilities = np.column_stack(
                [
                    tag_probabilities @ classes
                    for tag_probabilities, classes in zip(probabilities, self.estimator.classes_, strict=True)
                ]
            )
        return logit(np.clip(probabilities.astype(float), 1e-15, 1 - 1e-15))
