"""Encoders and a classifier, fitted on a fold's training songs. Feature rows share intermediate results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from sklearn.decomposition import PCA

from ...base.errors import ParameterError
from ...base.matrices import Matrix, compute_inner_products, compute_squared_norms, stack_columns
from ...dataset.songs import SongFeatures
from ...extractor.feature_set import TERMS, is_fitted
from ..data.corpus import Corpus
from ..data.tasks import LearningTask
from . import classifiers, external
from .auto import AutoEstimator
from .classifiers import ClassifierSpec, KNearestNeighbours, Scorer, compute_neighbour_class_fractions
from .encoding import FeatureEncoder, collect_vocabulary_words
from .external import ExternalEstimator

type FeatureNames = tuple[str, ...]
PCA_COMPONENT_COUNT = 30
_MAX_CACHE_BYTES, _MAX_CACHED_SONG_COUNT = 2**29, 6000  # limits of the dot product cache


class Predictor(Protocol):
    @property
    def feature_count(self) -> int: ...

    def decision_function(self, songs: SongFeatures) -> np.ndarray: ...


@dataclass
class ClassifierPipeline:
    encoders: list[FeatureEncoder]
    axes: np.ndarray | None  # the PCA axes; if set, the encoders produce values with mean 0
    scorer: Scorer

    @property
    def feature_count(self) -> int:
        return sum(len(encoder.scale) for encoder in self.encoders) if self.axes is None else self.axes.shape[1]

    def encode(self, songs: SongFeatures) -> Matrix:
        values = stack_columns([encoder.transform(songs) for encoder in self.encoders])
        return values if self.axes is None else values @ self.axes

    def decision_function(self, songs: SongFeatures) -> np.ndarray:
        return self.scorer.decision_function(self.encode(songs))


class FoldPrediction(NamedTuple):
    labels: np.ndarray
    scores: np.ndarray
    feature_count: int


def check_classifier_supports_task(classifier: ClassifierSpec, task: LearningTask) -> None:
    if classifier.estimator is not None:
        external.check_estimator_supports_task(classifier.name, classifier.estimator, task)
    elif task.task_type == "number" and not classifier.is_auto:
        raise ParameterError(
            f'{classifier.name} cannot learn a number; use auto, a regressor from Python, or `task="class"`'
        )


class Fold:
    """Fits only on `train_rows`. `uses_pca` selects Thompson's preprocessing: standardise, then PCA."""

    def __init__(self, corpus: Corpus, train_rows: np.ndarray, seed: int, *, uses_pca: bool = False) -> None:
        self._seed, self._uses_pca = seed, uses_pca
        self._songs, self._task, self._grouping = (
            corpus.songs[train_rows],
            corpus.task[train_rows],
            corpus.grouping[train_rows],
        )
        self._encoded_sets: dict[str, tuple[FeatureEncoder, Matrix]] = {}
        self._product_cache: dict[tuple[str, str], np.ndarray] = {}
        self._cached_design_matrix: tuple[FeatureNames, Matrix, np.ndarray | None] | None = None

    def _encode_set(self, set_name: str) -> tuple[FeatureEncoder, Matrix]:
        if set_name not in self._encoded_sets:
            if set_name == "genre_words" and self._task.task_type != "class":
                raise ParameterError("genre_words needs classes; for tags or a number, use bowN, such as bow1000")
            labels = np.array(self._task.names)[self._task.y] if self._task.task_type == "class" else None
            self._encoded_sets[set_name] = FeatureEncoder.fit(set_name, self._songs, labels, standardise=self._uses_pca)
        return self._encoded_sets[set_name]

    def _build_design_matrix(self, features: FeatureNames) -> tuple[Matrix, np.ndarray | None]:
        if self._cached_design_matrix is None or self._cached_design_matrix[0] != features:
            values, axes = stack_columns([self._encode_set(set_name)[1] for set_name in features]), None
            if self._uses_pca:
                axes = PCA(min(PCA_COMPONENT_COUNT, *values.shape), random_state=self._seed).fit(values).components_.T
                values = values @ axes
            self._cached_design_matrix = features, values, axes
        return self._cached_design_matrix[1:]

    def _sum_products(
        self, partition: str, features: FeatureNames, compute_products: Callable[[str], np.ndarray]
    ) -> np.ndarray:
        """Return the dot products of the concatenated `features`, as the sum of the cached per-set dot products."""
        product_sum: np.ndarray | None = None
        for set_name in features:
            block = self._product_cache.pop((partition, set_name), None)
            self._product_cache[partition, set_name] = block = compute_products(set_name) if block is None else block
            product_sum = block if product_sum is None else product_sum + block
            while sum(cached_block.nbytes for cached_block in self._product_cache.values()) > _MAX_CACHE_BYTES:
                del self._product_cache[next(iter(self._product_cache))]  # evict the least recently used
        assert product_sum is not None
        return product_sum

    @property
    def _caches_products(self) -> bool:
        return not self._uses_pca and len(self._task) <= _MAX_CACHED_SONG_COUNT

    def fit_auto(self, features: FeatureNames) -> tuple[AutoEstimator, np.ndarray]:
        word_encoders = (
            [] if TERMS in features else [self._encode_set(set_name)[0] for set_name in features if is_fitted(set_name)]
        )
        group_ids = self._grouping.group_ids
        duplicate_ids = self._grouping.duplicate_ids
        words = collect_vocabulary_words(word_encoders) if word_encoders else None
        return AutoEstimator.fit(
            self._songs.select_sets(features), self._task, group_ids, duplicate_ids, self._seed, words
        )

    def fit(self, features: FeatureNames, classifier: ClassifierSpec) -> Predictor:
        if classifier.is_auto:
            return self.fit_auto(features)[0]
        encoders, task = [self._encode_set(set_name)[0] for set_name in features], self._task
        if classifier.estimator is not None:
            return ExternalEstimator.fit(classifier.name, classifier.estimator, encoders, self._songs, task)
        values, axes = self._build_design_matrix(features)
        gram = None
        if classifier.name == "svm" and self._caches_products:
            gram = self._sum_products(
                "train",
                features,
                lambda set_name: compute_inner_products(self._encode_set(set_name)[1], self._encode_set(set_name)[1]),
            )
        if task.task_type == "tags":
            tag_scorers = [
                classifiers.fit_classifier(classifier, values, has_tag.astype(int), 2, self._seed, gram)
                for has_tag in task.y.T
            ]
            return ClassifierPipeline(encoders, axes, classifiers.OneVsRest(tag_scorers))
        return ClassifierPipeline(
            encoders, axes, classifiers.fit_classifier(classifier, values, task.y, len(task.names), self._seed, gram)
        )

    def predict(
        self, features: FeatureNames, specs: Sequence[ClassifierSpec], test_songs: SongFeatures
    ) -> list[FoldPrediction]:
        """Return one prediction per entry of `specs`. `test_songs` must be the same songs in every call."""
        neighbour_counts = [
            classifier.neighbour_count
            for classifier in specs
            if classifier.neighbour_count and self._task.task_type == "class"
        ]
        scores_by_k = (
            dict(zip(neighbour_counts, self._score_neighbours(features, neighbour_counts, test_songs), strict=True))
            if neighbour_counts
            else {}
        )
        predictions = []
        for classifier in specs:
            model = self.fit(features, classifier)
            scores = (
                scores_by_k[classifier.neighbour_count]
                if classifier.neighbour_count in scores_by_k
                else model.decision_function(test_songs)
            )
            predicted_labels = self._task.predict_labels(scores, getattr(model, "thresholds", None))
            # Unneeded scores are discarded to save memory: the Mayer protocol has hundreds of cells.
            keeps_scores = classifier.is_auto or self._task.task_type == "tags"
            predictions.append(
                FoldPrediction(predicted_labels, scores if keeps_scores else scores[:, :0].copy(), model.feature_count)
            )
        return predictions

    def _score_neighbours(
        self, features: FeatureNames, neighbour_counts: list[int], test_songs: SongFeatures
    ) -> Sequence[np.ndarray]:
        values, axes = self._build_design_matrix(features)
        memberships = self._task.to_matrix()
        if self._caches_products:
            dot_products = self._sum_products(
                "test",
                features,
                lambda set_name: compute_inner_products(
                    self._encode_set(set_name)[0].transform(test_songs), self._encode_set(set_name)[1]
                ),
            )
            return compute_neighbour_class_fractions(
                dot_products, compute_squared_norms(values), memberships, neighbour_counts
            )
        knn_classifier = KNearestNeighbours(values, memberships, max(neighbour_counts))
        return list(
            knn_classifier.predict_scores_for_counts(
                ClassifierPipeline(
                    [self._encode_set(set_name)[0] for set_name in features], axes, knn_classifier
                ).encode(test_songs),
                neighbour_counts,
            )
        )
