"""A trained predictor with its calibration, feature sets and extraction settings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..base.errors import ParameterError, StoreError
from ..dataset.songs import SongFeatures
from ..extractor.feature_set import get_stored_set_names
from ..features.catalog import Catalog, FeatureSelection
from ..store.reader import StoreReader
from .data import corpus
from .data.corpus import Corpus, TargetSpec
from .data.splitting import Split, build_inner_splits
from .estimators.classifiers import NO_XGBOOST_MESSAGE, ClassifierSpec
from .estimators.fusion import Fusion, compute_priors
from .estimators.pipeline import FeatureNames, Fold, Predictor, check_classifier_supports_task
from .feature_rows import get_default_row, resolve_features
from .parallel import FoldExecutor
from .training_index import TrainingSetIndex


@dataclass
class TrainedModel:
    classes: list[str]
    features: list[str]
    classifier: str
    settings: dict[str, Any]
    training: dict[str, Any]  # training metadata, such as the song count and the exclusion counts
    predictor: Predictor
    calibration: Fusion | None  # None for auto, which calibrates internally
    sets: list[dict[str, Any]]  # the stored sets that `features` are read from
    task: str = "class"
    thresholds: np.ndarray | None = None  # per-tag decision thresholds
    memory: TrainingSetIndex | None = None  # the index of the training songs

    def decision_function(self, songs: SongFeatures) -> np.ndarray:
        """Return calibrated scores."""
        scores = self.predictor.decision_function(songs)
        return scores if self.calibration is None else self.calibration.transform(scores[:, :, None])

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog.from_json(self.sets) or Catalog(())


def _fit_calibrated(
    labelled_corpus: Corpus, set_names: FeatureNames, classifier: ClassifierSpec, seed: int, executor: FoldExecutor
) -> tuple[Predictor, Fusion, np.ndarray]:
    """Return the predictor, its calibration, and each song's calibrated held-out score."""
    folds = [
        split
        for split in build_inner_splits(
            labelled_corpus.task, labelled_corpus.grouping.group_ids, labelled_corpus.grouping.duplicate_ids, seed
        )
        if len(split[0])
    ]
    if not folds:
        raise StoreError('all songs are duplicates or belong to one artist; try `split="random"`')

    def fit_fold(split: Split, report_step: Callable[[], None]) -> Any:
        model = Fold(labelled_corpus, split[0], seed).fit(set_names, classifier)
        report_step()
        return model.decision_function(labelled_corpus.songs[split[1]]) if len(split[1]) else model

    predictor, *scores_by_fold = executor.map(
        fit_fold, [(np.arange(len(labelled_corpus.ids)), np.arange(0)), *folds], 1, labelled_corpus
    )
    held_out_scores = np.vstack(scores_by_fold)[
        np.argsort(np.concatenate([test_rows for _, test_rows in folds])), :, None
    ]
    calibration = Fusion.fit(held_out_scores, labelled_corpus.task, compute_priors(labelled_corpus.task))
    return predictor, calibration, calibration.transform(held_out_scores)


def train_model(
    store: StoreReader,
    features: FeatureSelection | None,
    classifier: ClassifierSpec,
    target: TargetSpec,
    executor: FoldExecutor,
) -> TrainedModel:
    if classifier.is_unavailable:
        raise ParameterError(f"xgboost {NO_XGBOOST_MESSAGE}")
    set_names = resolve_features(store, features or get_default_row(store, for_auto=classifier.is_auto), classifier)
    labelled_corpus = corpus.load_labelled_corpus(
        store, set_names, target, allows_any_modality=classifier.is_auto, for_training=True
    )
    check_classifier_supports_task(classifier, task := labelled_corpus.task)
    predictor: Predictor
    if classifier.is_auto:
        fold, calibration = Fold(labelled_corpus, np.arange(len(task)), target.seed), None
        ((auto_estimator, held_out_scores),) = executor.map(
            lambda _, report_step: fold.fit_auto(set_names), [None], 1, labelled_corpus
        )
        missing_classes = {
            name: np.array(task.names)[~known_classes].tolist()
            for name, known_classes in auto_estimator.known.items()
            if not known_classes.all()
        }
        predictor, set_names = (
            auto_estimator,
            tuple(name for name in set_names if store.sets.get_modality(name) in auto_estimator.experts),
        )
        if not set_names:
            raise StoreError("no word occurs in enough songs to build a vocabulary; add other sets to `features`")
    else:
        predictor, calibration, held_out_scores = _fit_calibrated(
            labelled_corpus, set_names, classifier, target.seed, executor
        )
        missing_classes = {}
    training_metadata = {
        "songs": len(task),
        "label": store.resolve_column_name(target.label),
        "left_out": labelled_corpus.exclusion_counts,
        "classes_without": missing_classes,
    }
    training_metadata |= {"outdated": store.count_outdated(set_names)[0], "notes": labelled_corpus.label_notes}
    set_declarations = Catalog(store.sets[name] for name in get_stored_set_names(set_names)).to_json()
    fitted_fields = (
        predictor,
        calibration,
        set_declarations,
        task.task_type,
        task.fit_thresholds(held_out_scores),
        TrainingSetIndex.from_corpus(labelled_corpus, set_names, held_out_scores),
    )
    return TrainedModel(
        task.names, list(set_names), classifier.name, vars(store.settings).copy(), training_metadata, *fitted_fields
    )
