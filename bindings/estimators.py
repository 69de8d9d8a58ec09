"""scikit-learn wrappers for the `auto` classifier and regressor."""

from collections import Counter
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from .engine.base.errors import ParameterError
from .engine.base.paths import Path
from .engine.base.validation import to_song_list, validate_integer
from .engine.dataset.songs import SongFeatures
from .engine.extractor.feature_set import FeatureSet, generate_numbered_names, is_fitted
from .engine.features.catalog import Catalog, FeatureSelection
from .engine.features.plugins import resolve_extractors
from .engine.learn.data.tasks import ClassificationTask, LearningTask, MultiLabelTask, RegressionTask
from .engine.learn.estimators.auto import AutoEstimator
from .engine.learn.estimators.classifiers import ClassifierSpec
from .engine.learn.feature_rows import get_default_row, resolve_features
from .stores import get_reader


class _AutoBase(BaseEstimator):
    def __init__(
        self,
        features: FeatureSelection | None = None,
        *,
        store: Path | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.features, self.store, self.random_state = features, store, random_state

    def _read_stored_songs(self, ids: Any) -> SongFeatures:
        assert self.store is not None
        store = get_reader(self.store)
        set_names = resolve_features(
            store, self.features or get_default_row(store, for_auto=True), ClassifierSpec("auto")
        )
        if fitted_set := next(filter(is_fitted, set_names), None):
            raise ParameterError(
                f"{fitted_set} cannot be used here; use terms, from which auto builds its own vocabulary"
            )
        row_index_by_id = {song_id: row_index for row_index, song_id in enumerate(store.ids)}
        if unknown_ids := [
            song_id for song_id in to_song_list(ids) if not isinstance(song_id, str) or song_id not in row_index_by_id
        ]:
            raise ParameterError(
                f"with a store, X must contain its song ids, not {unknown_ids[0]!r:.30}; or omit `store`"
            )
        row_indices, inverse_indices = np.unique(
            [row_index_by_id[song_id] for song_id in to_song_list(ids)], return_inverse=True
        )
        return SongFeatures.read(store, set_names, row_indices).take_rows(inverse_indices)

    def _infer_sets(self, column_count: int) -> Catalog:
        """Return the sets in X: `features`, or else those inferred from column names such as `ssd.mean.band01`."""
        if self.features is not None:
            sets = Catalog(extractor.feature_set for extractor in resolve_extractors(self.features))
            if sets.get_width(sets) != column_count or not all(
                feature_set.shape == "vector" for feature_set in sets.values()
            ):
                raise ParameterError(
                    f"X has {column_count:,} columns, but {'+'.join(sets)} has {sets.get_width(sets):,} values"
                )
            input_columns = list(getattr(self, "feature_names_in_", ()))
            if input_columns != (expected_columns := sets.get_columns(sets)) and set(input_columns) == set(
                expected_columns
            ):
                raise ParameterError(f"the columns of X are not in the order of {'+'.join(sets)}; omit `features`")
            return sets
        prefixes = [
            name.partition(".")[0] * ("." in name) for name in getattr(self, "feature_names_in_", [""] * column_count)
        ]
        width_by_prefix = Counter(prefixes) if prefixes == sorted(prefixes, key=prefixes.index) else {"": column_count}
        return Catalog(
            FeatureSet(f"{name}.", "attached", generate_numbered_names("value", width), family=name)
            for name, width in width_by_prefix.items()
        )

    def _build_songs(self, X: Any, *, reset: bool) -> SongFeatures:
        if self.store is not None:
            return self._read_stored_songs(X)
        values = validate_data(self, X, reset=reset, dtype=np.float32, ensure_all_finite="allow-nan")
        sets = self._infer_sets(values.shape[1])
        set_matrices = np.split(
            values, np.cumsum([len(feature_set.values) for feature_set in sets.values()])[:-1], axis=1
        )
        return SongFeatures(len(values), sets, dict(zip(sets, map(np.ascontiguousarray, set_matrices), strict=True)))

    def _fit(self, X: Any, task: LearningTask, groups: Any) -> Self:
        songs, song_indices = self._build_songs(X, reset=True), np.arange(len(task))
        check_consistent_length(np.empty(len(songs)), task.y, groups)
        group_indices = (
            song_indices if groups is None else np.unique(np.asarray(groups).astype(str), return_inverse=True)[1]
        )
        if (seed := self.random_state) is None or isinstance(seed, np.random.RandomState):
            seed = int(check_random_state(seed).randint(2**31))
        self.auto_ = AutoEstimator.fit(
            songs, task, group_indices, song_indices, validate_integer("random_state", seed, 0)
        )[0]
        return self

    def _compute_scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "auto_")
        return self.auto_.decision_function(self._build_songs(X, reset=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class AutoClassifier(ClassifierMixin, _AutoBase):
    """The `auto` classifier, for class labels or for tags in a binary indicator matrix.

    Parameters
    ----------
    features : str or list, optional
        The sets whose values are concatenated in X, so that each family of sets gets equal weight. With `store`, the
        sets to use; by default, the sets that `evaluate` uses.
    store : path, optional
        If passed, X must contain song ids of this store, and the songs' word counts are used too.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : array

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> cross_val_score(mm.AutoClassifier("ssd+timbre"), songs.matrix("ssd+timbre"), songs.labels, cv=2)
    array([1., 1.])
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the model. Songs with equal `groups`, such as one artist's, stay in the same calibration fold."""
        if y is not None and type_of_target(y, raise_unknown=True) == "multilabel-indicator":
            tag_matrix = np.asarray(y.toarray() if hasattr(y, "toarray") else y) > 0
            self.classes_ = np.arange(tag_matrix.shape[1])
            return self._fit(X, MultiLabelTask(list(map(str, self.classes_)), tag_matrix), groups)
        check_classification_targets(y := column_or_1d(y, warn=True))
        self.classes_, class_indices = np.unique(y, return_inverse=True)
        return self._fit(X, ClassificationTask(list(map(str, self.classes_)), class_indices), groups)

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self._compute_scores(X)
        return (MultiLabelTask if self.auto_.task == "tags" else ClassificationTask).compute_probabilities(scores)

    def predict(self, X: Any) -> np.ndarray:
        scores = self._compute_scores(X)
        if self.auto_.task == "tags":
            return MultiLabelTask.predict_labels(scores, self.auto_.thresholds).astype(int)
        return self.classes_[ClassificationTask.predict_labels(scores)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class AutoRegressor(RegressorMixin, _AutoBase):
    """The `auto` regressor, for a numeric target.

    Parameters
    ----------
    features, store, random_state
        As for `AutoClassifier`.

    Examples
    --------
    >>> word_counts = songs.matrix("counts")[:, 0]
    >>> mm.AutoRegressor(store="songs").fit(songs.ids, word_counts).predict(songs.ids[:2]).shape
    (2,)
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the model. Songs with equal `groups`, such as one artist's, stay in the same calibration fold."""
        targets = column_or_1d(y, dtype=float, warn=True)
        if not np.isfinite(targets).all():
            raise ParameterError("y contains NaN or infinity; remove the songs without a finite target")
        return self._fit(X, RegressionTask(["y"], targets), groups)

    def predict(self, X: Any) -> np.ndarray:
        return RegressionTask.predict_labels(self._compute_scores(X))
