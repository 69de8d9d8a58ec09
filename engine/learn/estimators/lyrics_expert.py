"""The expert of `auto` for lyrics."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
lazy from sklearn.linear_model import Ridge
lazy from sklearn.utils.extmath import randomized_svd

from ...base.matrices import compute_squared_norms, normalize_rows, split_rows
from ...dataset.scaling import LogScaler
from ...dataset.songs import SongFeatures
from ...dataset.sparse_products import multiply_sparse
from ...dataset.tfidf import CharacterTfidf, WordTfidf
from ..data.tasks import LearningTask
from .kernel_ridge import TrainingData, compute_gaussian_kernel, fit_kernel_ridge

_SMOOTHING, _TOPIC_COUNT, _TOPIC_SHARPNESS = 0.2, 100, 1.2
_ADDITIVE_WEIGHT = 0.3  # kernel = text * style + _ADDITIVE_WEIGHT * (text + style)


def _build_memberships(task: LearningTask) -> np.ndarray:
    """Return [song, name] memberships. For tags and numeric ranks, append a reference column of ones."""
    if task.task_type == "class":
        return task.to_matrix()
    memberships = (
        task.to_matrix() if task.task_type == "tags" else np.searchsorted(np.sort(task.y), task.y)[:, None] / len(task)
    )
    return np.column_stack([memberships, np.ones(len(task))]).astype(np.float32)


def _fit_naive_bayes(token_sums: np.ndarray, label_sizes: np.ndarray, song_count: int, label_count: int) -> np.ndarray:
    """Fit multinomial naive Bayes, with class-independent smoothing proportional to each token's frequency."""
    balanced_sums = token_sums / np.maximum(label_sizes, 1) * np.float32(song_count / len(label_sizes))
    token_totals = balanced_sums.sum(axis=1, keepdims=True) + 0.5
    log_probabilities = np.log(
        balanced_sums / np.maximum(balanced_sums.sum(axis=0), 1e-9) + _SMOOTHING * token_totals / token_totals.sum()
    )
    return log_probabilities[:, :label_count] - (
        log_probabilities.mean(axis=1, keepdims=True)
        if len(label_sizes) == label_count
        else log_probabilities[:, label_count:]
    )


def _fit_word_ridge(word_matrix: sparse.csr_array, rows: np.ndarray, training_data: TrainingData) -> np.ndarray:
    model = Ridge(3, fit_intercept=False, solver="lsqr", tol=1e-2).fit(
        word_matrix[rows], training_data.targets[rows], training_data.weights[rows]
    )
    return model.coef_.reshape(-1, word_matrix.shape[1]).T.astype(np.float32)


def _apply_weights(text_matrix: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    token_count, class_count, model_count = weights.shape
    return (text_matrix @ weights.reshape(token_count, class_count * model_count)).reshape(-1, class_count, model_count)


def _fit_linear_models(
    text_matrix: sparse.csr_array, word_count: int, training_data: TrainingData
) -> tuple[np.ndarray, np.ndarray]:
    """Return weights [word or character n-gram, class, model] and held-out scores."""
    memberships, label_count = _build_memberships(training_data.task), len(training_data.task.names)
    word_matrix = text_matrix[:, :word_count] if training_data.is_sampled and word_count else None
    # Per-fold sums are computed once; a fold's training sums are the total minus that fold's sums.
    fold_matrices = [text_matrix[test_rows] for _, test_rows in training_data.splits]
    token_sums_by_fold = [
        fold_matrix.T @ memberships[test_rows]
        for fold_matrix, (_, test_rows) in zip(fold_matrices, training_data.splits, strict=True)
    ]
    total_token_sums = np.sum(token_sums_by_fold, axis=0)

    def fit_weights(rows: np.ndarray, token_sums: np.ndarray) -> np.ndarray:
        weights = np.zeros((text_matrix.shape[1], label_count, 2 + (word_matrix is not None)), np.float32)
        label_sizes = memberships[rows].sum(axis=0)
        weights[:word_count, :, 0] = _fit_naive_bayes(token_sums[:word_count], label_sizes, len(rows), label_count)
        weights[word_count:, :, 1] = _fit_naive_bayes(token_sums[word_count:], label_sizes, len(rows), label_count)
        if word_matrix is not None:  # compensates for the songs that are not kernel landmarks
            weights[:word_count, :, 2] = _fit_word_ridge(word_matrix, rows, training_data)
        return weights

    weights = fit_weights(np.arange(len(memberships)), total_token_sums)
    held_out_scores = np.empty((len(memberships), *weights.shape[1:]), np.float32)
    for (train_rows, test_rows), fold_matrix, fold_sums in zip(
        training_data.splits, fold_matrices, token_sums_by_fold, strict=True
    ):
        held_out_scores[test_rows] = (
            _apply_weights(fold_matrix, fit_weights(train_rows, np.maximum(total_token_sums - fold_sums, 0)))
            if len(train_rows)
            else 0
        )
    return weights, held_out_scores


def _fit_topic_axes(word_matrix: sparse.csr_array, seed: int) -> np.ndarray:
    """Run latent semantic analysis, and drop the first axis, which is common to all songs."""
    topic_count = min(_TOPIC_COUNT, *word_matrix.shape)
    axes = (
        randomized_svd(word_matrix, topic_count, random_state=seed)[2][1:].T
        if topic_count > 1
        else np.zeros((word_matrix.shape[1], 1))
    )
    return axes.astype(np.float32)


@dataclass
class LyricsExpert:
    """Naive Bayes, and ridge regressions on a TF-IDF kernel and a topic kernel, each multiplied by a style kernel."""

    style_sets: list[str]
    scaler: LogScaler
    style_landmarks: np.ndarray
    coefficients: list[np.ndarray]
    words: WordTfidf | None = None
    ngrams: CharacterTfidf | None = None
    text_landmarks: sparse.csr_array | None = None
    topics: np.ndarray | None = None  # axes [word, topic]
    linear: np.ndarray | None = None  # weights [token, class, model], from `_fit_linear_models`

    @classmethod
    def fit(cls, songs: SongFeatures, training_data: TrainingData) -> tuple[LyricsExpert, np.ndarray]:
        landmark_rows, held_out_scores, text_matrix = training_data.sample_landmarks(), [], None
        style_matrix = _stack_style_sets(songs, list(songs.values))
        scaler = LogScaler.fit(style_matrix)
        style_matrix = scaler.transform(style_matrix)
        expert = cls(list(songs.values), scaler, style_matrix[landmark_rows], [])
        if songs.terms is not None:
            expert.words, expert.ngrams = WordTfidf.fit(songs.terms), CharacterTfidf.fit(songs.terms)
            text_matrix, word_count = expert._encode_text(songs), len(expert.words.words)
            expert.text_landmarks = text_matrix[landmark_rows]
            expert.topics = _fit_topic_axes(text_matrix[:, :word_count], training_data.seed)
            expert.linear, linear_scores = _fit_linear_models(text_matrix, word_count, training_data)
            held_out_scores.append(linear_scores)
        # Each kernel is large, so only one is in memory at a time.
        for compute_kernel in expert._get_kernel_factories(
            text_matrix, len(songs), is_self_product=not training_data.is_sampled
        ):
            coefficients, kernel_scores = fit_kernel_ridge(
                expert._apply_style_kernel(style_matrix, compute_kernel()), landmark_rows, training_data
            )
            expert.coefficients.append(coefficients)
            held_out_scores.append(kernel_scores)
        return expert, np.concatenate(held_out_scores, axis=-1)

    @property
    def feature_count(self) -> int:
        return len(self.scaler.mean) + (0 if self.linear is None else len(self.linear))

    @cached_property
    def _landmarks_by_token(self) -> sparse.csr_array:
        assert self.text_landmarks is not None
        return self.text_landmarks.T.tocsr()

    @cached_property
    def _topic_landmarks(self) -> tuple[np.ndarray, np.ndarray]:
        landmarks = self._project_to_topics(self.text_landmarks)
        return landmarks, compute_squared_norms(landmarks)

    @cached_property
    def _style_squared_norms(self) -> np.ndarray:
        return compute_squared_norms(self.style_landmarks)

    def _encode_text(self, songs: SongFeatures) -> sparse.csr_array:
        assert self.words and self.ngrams and songs.terms is not None
        blocks = [self.words.transform(songs.terms), self.ngrams.transform(songs.terms)]
        return sparse.hstack(blocks, "csr", np.float32)

    def _project_to_topics(self, text_matrix: sparse.csr_array) -> np.ndarray:
        assert self.topics is not None
        return normalize_rows(text_matrix[:, : len(self.topics)] @ self.topics) * np.float32(_TOPIC_SHARPNESS)

    def _get_kernel_factories(
        self, text_matrix: sparse.csr_array | None, song_count: int, *, is_self_product: bool = False
    ) -> list[Callable[[], np.ndarray]]:
        if text_matrix is None:
            return [lambda: np.full((song_count, len(self.style_landmarks)), 0.5, np.float32)]
        return [
            lambda: multiply_sparse(text_matrix, self._landmarks_by_token, is_self_product=is_self_product),
            lambda: compute_gaussian_kernel(self._project_to_topics(text_matrix), *self._topic_landmarks),
        ]

    def _apply_style_kernel(self, style_matrix: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        """Combine `kernel` with the style kernel in place. `style_matrix` must be scaled."""
        for rows in split_rows(*kernel.shape):
            style_kernel = compute_gaussian_kernel(style_matrix[rows], self.style_landmarks, self._style_squared_norms)
            kernel[rows] = kernel[rows] * (style_kernel + _ADDITIVE_WEIGHT) + _ADDITIVE_WEIGHT * style_kernel
        return kernel

    def decision_function(self, songs: SongFeatures) -> np.ndarray:
        if id(self) not in songs.cache:
            text_matrix = None if self.linear is None else self._encode_text(songs)
            linear_scores = [] if self.linear is None else [_apply_weights(text_matrix, self.linear)]
            songs.cache[id(self)] = (
                self,
                linear_scores,
                [compute_kernel() for compute_kernel in self._get_kernel_factories(text_matrix, len(songs))],
            )
        _, linear_scores, kernels = songs.cache[id(self)]
        style_matrix = self.scaler.transform(_stack_style_sets(songs, self.style_sets))
        pairs = zip(kernels, self.coefficients, strict=True)
        kernel_scores = [
            np.tensordot(self._apply_style_kernel(style_matrix, kernel.copy()), weights, 1) for kernel, weights in pairs
        ]
        return np.concatenate([*linear_scores, *kernel_scores], axis=-1)


def _stack_style_sets(songs: SongFeatures, set_names: list[str]) -> np.ndarray:
    return np.hstack([np.empty((len(songs), 0), np.float32), *(songs.values[name] for name in set_names)])
