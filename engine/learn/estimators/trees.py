"""Decision trees, random forests and gradient-boosted trees."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
lazy import xgboost
lazy from sklearn.ensemble import RandomForestClassifier
lazy from sklearn.tree import DecisionTreeClassifier

from ...base.matrices import Matrix, split_rows, to_dense

_MAX_TREE_VALUE_COUNT = 2**21
_ROUNDING_TOLERANCE = np.float32(5e-5)  # for values scaled to about 1


@dataclass
class Forest:
    """The nodes of all trees, numbered so that a child comes after its parent."""

    roots: np.ndarray
    children: np.ndarray  # [node, whether the value is above the threshold]; -1 for a leaf
    columns: np.ndarray  # the feature index that each node tests
    thresholds: np.ndarray
    shares: np.ndarray  # class fractions [node, class]

    @classmethod
    def fit(
        cls,
        values: Matrix,
        labels: np.ndarray,
        class_count: int,
        seed: int,
        parameters: dict[str, Any],
        *,
        is_single_tree: bool,
    ) -> Forest:
        if is_single_tree:
            model = DecisionTreeClassifier(min_samples_leaf=2)
        else:
            # Each node stores one value per class, so larger leaves bound the memory use.
            min_leaf_size = 1 + len(labels) * class_count // _MAX_TREE_VALUE_COUNT * 4
            model = RandomForestClassifier(max_features=values.shape[1].bit_length(), min_samples_leaf=min_leaf_size)
        model.set_params(**{"criterion": "entropy", "random_state": seed} | parameters)
        model.fit(values.tocsc() if sparse.issparse(values) else values, labels)
        trees = [estimator.tree_ for estimator in ([model] if is_single_tree else model.estimators_)]
        *roots, node_count = np.cumsum([0, *(tree.node_count for tree in trees)])
        children, class_fractions = np.empty((node_count, 2), np.int32), np.zeros((node_count, class_count), np.float32)
        for root, tree in zip(roots, trees, strict=True):
            tree_children = np.column_stack([tree.children_left, tree.children_right])
            tree_slice = slice(root, root + tree.node_count)
            children[tree_slice] = np.where(tree_children < 0, -1, root + tree_children)
            class_fractions[tree_slice, model.classes_] = tree.value[:, 0]
        columns = np.concatenate([tree.feature for tree in trees]).clip(0)
        return cls(
            np.array(roots), children, columns, np.concatenate([tree.threshold for tree in trees]), class_fractions
        )

    def validate_indices(self, column_count: int) -> None:
        """Check the indices of a deserialized forest whose input has `column_count` columns."""
        node_count, internal_nodes = len(self.children), np.flatnonzero(self.children[:, 0] != -1)
        indices_and_bounds = (
            (self.roots, 0, node_count),
            (self.children[internal_nodes].T, internal_nodes + 1, node_count),
            (self.columns, 0, column_count),
        )
        if not len(self.roots) or not all(
            ((lower_bound <= indices) & (indices < upper_bound)).all()
            for indices, lower_bound, upper_bound in indices_and_bounds
        ):
            raise ValueError(f"tree node or column index out of range ({node_count=}, {column_count=})")

    def decision_function(self, values: Matrix) -> np.ndarray:
        batches = split_rows(values.shape[0], max(values.shape[1], len(self.roots) * self.shares.shape[1]))
        return np.vstack(
            [self.shares[self._find_leaves(to_dense(values[rows]))].mean(axis=0, dtype=float) for rows in batches]
        )

    def _find_leaves(self, values: np.ndarray) -> np.ndarray:
        """Return the leaf indices [tree, song]."""
        nodes = np.repeat(self.roots, len(values))
        active_indices = np.arange(len(nodes))
        while len(active_indices):
            current_nodes = nodes[active_indices]
            is_above = (
                values[active_indices % len(values), self.columns[current_nodes]] > self.thresholds[current_nodes]
            )
            next_nodes = self.children[current_nodes, is_above.view(np.uint8)]
            active_indices = active_indices[is_internal := next_nodes > current_nodes]
            nodes[active_indices] = next_nodes[is_internal]
        return nodes.reshape(len(self.roots), -1)


@dataclass
class BoostedTrees:
    saved: np.ndarray  # the serialized booster, in a format that later XGBoost versions can load

    @classmethod
    def fit(
        cls, values: Matrix, labels: np.ndarray, class_count: int, seed: int, parameters: dict[str, Any]
    ) -> BoostedTrees:
        fixed_parameters = {"objective": "multi:softprob", "num_class": class_count, "nthread": 1, "seed": seed}
        booster = xgboost.train(fixed_parameters | parameters, _to_dmatrix(values, labels), 100)
        return cls(np.frombuffer(booster.save_raw(), np.uint8))

    def decision_function(self, values: Matrix) -> np.ndarray:
        # Thresholds equal training values, so shift the values to make splits independent of CPU-specific rounding.
        shifted_values = (
            values + abs(values) * _ROUNDING_TOLERANCE if sparse.issparse(values) else values + _ROUNDING_TOLERANCE
        )
        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.saved.data)).predict(
            _to_dmatrix(shifted_values)
        )


def _to_dmatrix(values: Matrix, labels: np.ndarray | None = None) -> Any:
    return xgboost.DMatrix(sparse.csr_matrix(values) if sparse.issparse(values) else values, labels, nthread=1)
