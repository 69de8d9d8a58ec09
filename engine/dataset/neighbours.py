"""Approximate nearest-neighbour pairs in roughly linear time."""

from collections.abc import Iterator

import numpy as np

from ..base.matrices import split_rows

_LEAF_SIZE, _TREE_COUNT, _NEIGHBOUR_COUNT = 256, 10, 4


def find_nearest_pairs(
    queries: np.ndarray, points: np.ndarray, radius: float, neighbour_count: int = _NEIGHBOUR_COUNT
) -> np.ndarray:
    """Return (query, point) index pairs of the `neighbour_count` nearest points within `radius`, by brute force."""
    pairs = [np.zeros((0, 2), int)]
    half_squared_norms = (points * points).sum(axis=1) / 2
    neighbour_count = min(neighbour_count, len(points))
    for batch_slice in split_rows(len(queries) if neighbour_count else 0, len(points)):
        batch = queries[batch_slice]
        distances = half_squared_norms - batch @ points.T  # half the squared distance, minus a per-row constant
        max_distances = (radius**2 - (batch * batch).sum(axis=1, keepdims=True)) / 2
        nearest_indices = np.argpartition(distances, neighbour_count - 1, axis=1)[:, :neighbour_count]
        rows, ranks = np.nonzero(np.take_along_axis(distances, nearest_indices, 1) <= max_distances)
        pairs.append(np.column_stack([batch_slice.start + rows, nearest_indices[rows, ranks]]))
    return np.vstack(pairs)


def iter_tree_leaves(
    points: np.ndarray, leaf_size: int = _LEAF_SIZE, tree_count: int = _TREE_COUNT
) -> Iterator[np.ndarray]:
    """Yield the leaves of random projection trees, whose median splits mostly keep close points together."""
    if len(points) <= leaf_size * tree_count:
        yield np.arange(len(points))
        return
    rng, depth = np.random.default_rng(0), int(np.ceil(np.log2(len(points) / leaf_size)))
    for _ in range(tree_count):
        leaves = [np.arange(len(points))]
        for projection in rng.standard_normal((depth, points.shape[1]), np.float32) @ points.T:
            partitioned_leaves = (leaf[np.argpartition(projection[leaf], len(leaf) // 2)] for leaf in leaves)
            leaves = [half for leaf in partitioned_leaves for half in (leaf[: len(leaf) // 2], leaf[len(leaf) // 2 :])]
        yield from leaves


def find_close_pairs(points: np.ndarray, radius: float) -> np.ndarray:
    """Return unique index pairs [pair, 2] that link nearly every point to its nearest neighbours within `radius`."""
    pairs = np.vstack(
        [
            leaf[find_nearest_pairs(points[leaf], points[leaf], radius, _NEIGHBOUR_COUNT + 1)]
            for leaf in iter_tree_leaves(points)
        ]
    )
    low_indices, high_indices = pairs.min(axis=1), pairs.max(axis=1)
    return np.column_stack(
        np.divmod(
            np.unique((low_indices * len(points) + high_indices)[low_indices < high_indices]), max(len(points), 1)
        )
    )
