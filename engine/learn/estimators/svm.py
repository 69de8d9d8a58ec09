"""Support vector machines, one for each pair of classes."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, LinearSVC

from ...base.matrices import Matrix, compute_inner_products, compute_squared_norms, encode_one_hot, split_rows, to_dense

_MAX_KERNEL_PAIR_SONG_COUNT = 10_000  # songs per class pair; their float64 Gram matrix takes 0.8 GB
_MAX_RBF_SONG_COUNT = 25_000


@dataclass
class PairwiseSvm:
    """WEKA's SMO: one-vs-one voting among linear SVMs with C = 1."""

    pairs: np.ndarray  # class indices [pair, 2]
    weights: Matrix
    intercepts: np.ndarray
    classes: int  # the class count

    @classmethod
    def fit(cls, values: Matrix, labels: np.ndarray, class_count: int, gram: np.ndarray | None = None) -> PairwiseSvm:
        """Fit one SVM per class pair. Without `gram`, only one pair's Gram matrix is in memory at a time."""
        pairs = np.array(list(combinations(np.unique(labels), 2)))
        weights, intercepts = np.empty((values.shape[1], len(pairs)), np.float32), np.empty(len(pairs))
        for index, (first_class, second_class) in enumerate(pairs):
            rows = np.flatnonzero((labels == first_class) | (labels == second_class))
            pair_values, is_second_class = values[rows], labels[rows] == second_class
            if len(rows) > _MAX_KERNEL_PAIR_SONG_COUNT:
                # Squared hinge loss; memory and time are linear in the song count.
                model = LinearSVC(dual=False).fit(pair_values, is_second_class)
                weights[:, index] = model.coef_[0]
            else:
                model = SVC(kernel="precomputed").fit(
                    compute_inner_products(pair_values, pair_values) if gram is None else gram[rows][:, rows],
                    is_second_class,
                )
                weights[:, index] = pair_values[model.support_].T @ model.dual_coef_[0]
            intercepts[index] = model.intercept_[0]
        return cls(pairs, weights, intercepts, class_count)

    def decision_function(self, values: Matrix) -> np.ndarray:
        margins = values @ self.weights + self.intercepts
        first_classes, second_classes = (encode_one_hot(class_indices, self.classes) for class_indices in self.pairs.T)
        win_counts = (margins > 0) @ second_classes + (margins <= 0) @ first_classes
        margin_sums = margins @ (second_classes - first_classes)
        return win_counts + margin_sums / (3 * (np.abs(margin_sums) + 1))  # the margins only break ties


@dataclass
class RbfSvm:
    support: Matrix  # the support vectors
    gamma: float
    voting: PairwiseSvm  # its input is the RBF kernel between the songs and `support`

    @classmethod
    def fit(cls, values: Matrix, labels: np.ndarray, class_count: int, seed: int, parameters: dict[str, Any]) -> RbfSvm:
        if len(labels) > _MAX_RBF_SONG_COUNT:
            rows = np.random.default_rng(seed).choice(len(labels), _MAX_RBF_SONG_COUNT, replace=False)
            rows = np.union1d(rows, np.unique(labels, return_index=True)[1])
            values, labels = values[rows], labels[rows]
        if (gamma := parameters.get("gamma", "scale")) == "scale":  # scikit-learn does not expose its gamma
            total_variance = (
                compute_squared_norms(values).mean(dtype=np.float64) - values.shape[1] * float(values.mean()) ** 2
            )
            gamma = float(1 / total_variance) if total_variance > 0 else 1.0
        model = SVC(**parameters | {"gamma": gamma}).fit(values, labels)
        # A support vector has one coefficient per other class, in class order.
        fitted_classes, support_classes = model.classes_, np.searchsorted(model.classes_, labels[model.support_])
        other_classes, vector_indices = np.indices(model.dual_coef_.shape)
        other_classes += other_classes >= support_classes
        first_classes, second_classes = np.triu_indices(len(fitted_classes), 1)
        pair_indices = np.zeros((len(fitted_classes),) * 2, int)
        pair_indices[first_classes, second_classes] = pair_indices[second_classes, first_classes] = np.arange(
            len(first_classes)
        )
        sign = 1 if len(fitted_classes) == 2 else -1  # multiclass margins favour the first class of a pair
        weights = sparse.csr_array(
            (
                sign * to_dense(model.dual_coef_).ravel(),
                (vector_indices.ravel(), pair_indices[support_classes, other_classes].ravel()),
            ),
            (len(support_classes), len(first_classes)),
        )
        pairwise_svm = PairwiseSvm(
            np.column_stack([fitted_classes[first_classes], fitted_classes[second_classes]]),
            weights,
            sign * model.intercept_,
            class_count,
        )
        return cls(values[model.support_], gamma, pairwise_svm)

    def decision_function(self, values: Matrix) -> np.ndarray:
        batches = split_rows(values.shape[0], max(self.voting.weights.shape))
        return np.vstack(
            [self.voting.decision_function(rbf_kernel(values[rows], self.support, self.gamma)) for rows in batches]
        )
