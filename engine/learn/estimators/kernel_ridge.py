"""Ridge regressions for the experts of `auto`, with held-out scores for each training song."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from ...base.matrices import compute_squared_norms, split_rows
from ..data.splitting import Split
from ..data.tasks import ClassificationTask, LearningTask, RegressionTask

MAX_LANDMARK_COUNT = 4000  # larger training sets are subsampled to this size (Nyström's method)
# Each penalty yields separate scores, which fusion weights. A noise-free numeric target needs a small penalty.
_RIDGE_PENALTIES = {"class": (1.5,), "tags": (1.5,), "number": (0.1, 1.5)}
_DIAGONAL_JITTER = 1e-3


@dataclass(frozen=True)
class TrainingData:
    task: LearningTask
    group_ids: np.ndarray
    splits: Sequence[Split]
    seed: int

    @cached_property
    def weights(self) -> np.ndarray:
        """An artist's total weight is the square root of their song count; classes have equal total weight."""
        weights = np.bincount(self.group_ids)[self.group_ids] ** -0.5
        if isinstance(self.task, ClassificationTask):
            weights /= np.bincount(self.task.y, weights)[self.task.y]
        return (weights / weights.mean()).astype(np.float32)

    @cached_property
    def targets(self) -> np.ndarray:
        label_matrix = self.task.to_matrix()
        if isinstance(self.task, ClassificationTask):
            return label_matrix - np.float32(1 / label_matrix.shape[1])
        return (
            (label_matrix - label_matrix.mean(axis=0))
            / (label_matrix.std() or 1 if isinstance(self.task, RegressionTask) else 1)
        ).astype(np.float32)

    @property
    def is_sampled(self) -> bool:
        return len(self.task) > MAX_LANDMARK_COUNT

    def sample_landmarks(self) -> np.ndarray:
        sampling_weights = np.sqrt(self.weights, dtype=np.float64)
        landmark_count = min(MAX_LANDMARK_COUNT, len(sampling_weights))
        return np.sort(
            np.random.default_rng(self.seed).choice(
                len(sampling_weights), landmark_count, replace=False, p=sampling_weights / sampling_weights.sum()
            )
        )


def compute_gaussian_kernel(
    points: np.ndarray, landmarks: np.ndarray, landmark_squared_norms: np.ndarray | None = None
) -> np.ndarray:
    exponents = points @ landmarks.T
    exponents -= compute_squared_norms(points)[:, None] / 2
    exponents -= (compute_squared_norms(landmarks) if landmark_squared_norms is None else landmark_squared_norms) / 2
    return np.exp(exponents, out=exponents)


def fit_linear_ridge(
    values: np.ndarray, training_data: TrainingData, penalties: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Return coefficients [feature, target, penalty] and held-out scores."""
    if len(values) < min(2 * values.shape[1], MAX_LANDMARK_COUNT):  # the dual problem is then smaller
        coefficients, held_out_scores = _fit_exact_per_penalty(values @ values.T, training_data, penalties)
        return np.tensordot(values.T, coefficients, 1), held_out_scores
    column_count, targets, sqrt_weights = (
        values.shape[1],
        training_data.targets,
        np.sqrt(training_data.weights)[:, None],
    )
    # Per-fold sums are computed once; a fold's training sums are the total minus that fold's sums.
    sums_by_fold = []
    for _, test_rows in training_data.splits:
        gram = np.zeros((column_count, column_count), values.dtype)
        moments = np.zeros((column_count, targets.shape[1]), values.dtype)
        for batch in (test_rows[batch_slice] for batch_slice in split_rows(len(test_rows), column_count)):
            weighted_values = values[batch] * sqrt_weights[batch]
            gram += weighted_values.T @ weighted_values
            moments += weighted_values.T @ (targets[batch] * sqrt_weights[batch])
        sums_by_fold.append((gram, moments))
    total_gram, total_moments = (np.asarray(sum(fold_sums)) for fold_sums in zip(*sums_by_fold, strict=True))

    def solve_normal_equations(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
        factors = (
            linalg.cho_factor((gram + penalty * np.eye(column_count, dtype=gram.dtype)).T, overwrite_a=True)
            for penalty in penalties
        )
        return np.stack([linalg.cho_solve(factor, moments) for factor in factors], axis=-1)

    held_out_scores = np.empty((len(values), targets.shape[1], len(penalties)), np.float32)
    for (_, test_rows), (gram, moments) in zip(training_data.splits, sums_by_fold, strict=True):
        held_out_scores[test_rows] = np.tensordot(
            values[test_rows], solve_normal_equations(total_gram - gram, total_moments - moments), 1
        )
    return solve_normal_equations(total_gram, total_moments).astype(np.float32), held_out_scores


def _fit_nystroem(
    kernel: np.ndarray, landmark_rows: np.ndarray, training_data: TrainingData
) -> tuple[np.ndarray, np.ndarray]:
    landmark_count = len(landmark_rows)
    factor = linalg.cholesky(kernel[landmark_rows] + _DIAGONAL_JITTER * np.eye(landmark_count), lower=True).astype(
        np.float32
    )
    for rows in split_rows(len(kernel), landmark_count):
        kernel[rows] = linalg.solve_triangular(factor, kernel[rows].T, lower=True, check_finite=False).T
    weights, held_out_scores = fit_linear_ridge(kernel, training_data, _RIDGE_PENALTIES[training_data.task.task_type])
    coefficients = linalg.solve_triangular(factor, weights.reshape(landmark_count, -1), lower=True, trans="T")
    return coefficients.reshape(weights.shape), held_out_scores


def _fit_exact(kernel: np.ndarray, training_data: TrainingData, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """Return coefficients and held-out scores, without refitting per fold.

    With `A` the inverse of the regularized kernel, a fold's residuals are `inv(A[fold, fold]) @ coefficients[fold]`.
    """
    order = np.concatenate([test_rows for _, test_rows in training_data.splits])
    matrix, targets = kernel[order].take(order, axis=1).T, training_data.targets[order]
    matrix[np.diag_indices(len(order))] += penalty / training_data.weights[order]
    factor = linalg.cholesky(matrix, lower=True, overwrite_a=True, check_finite=False)
    solution = linalg.cho_solve((factor, True), targets, check_finite=False)
    inverse_factor = linalg.lapack.strtri(factor, lower=True, overwrite_c=True)[0]
    coefficients, held_out_scores, fold_start = np.empty_like(solution), np.empty_like(solution), 0
    for _, test_rows in training_data.splits:
        fold_slice = slice(fold_start, fold_start := fold_start + len(test_rows))
        columns = inverse_factor[fold_slice.start :, fold_slice]
        block = linalg.cho_factor(columns.T @ columns, overwrite_a=True, check_finite=False)
        coefficients[test_rows] = solution[fold_slice]
        held_out_scores[test_rows] = targets[fold_slice] - linalg.cho_solve(block, solution[fold_slice])
    return coefficients, held_out_scores


def _fit_exact_per_penalty(
    kernel: np.ndarray, training_data: TrainingData, penalties: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    coefficients, held_out_scores = zip(
        *(_fit_exact(kernel, training_data, penalty) for penalty in penalties), strict=True
    )
    return np.stack(coefficients, axis=-1), np.stack(held_out_scores, axis=-1)


def fit_kernel_ridge(
    kernel: np.ndarray, landmark_rows: np.ndarray, training_data: TrainingData
) -> tuple[np.ndarray, np.ndarray]:
    """Return coefficients [landmark, target, penalty] and held-out scores. May overwrite `kernel[song, landmark]`."""
    if training_data.is_sampled:
        return _fit_nystroem(kernel, landmark_rows, training_data)
    return _fit_exact_per_penalty(kernel, training_data, _RIDGE_PENALTIES[training_data.task.task_type])
