"""The k-nearest-neighbour graph of a store's songs, and its 2D layout."""

from collections.abc import Sequence

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ...kernels.layout import apply_layout_forces
from ..base.matrices import split_rows
from ..dataset.neighbours import iter_tree_leaves
from ..dataset.songs import SongFeatures
from ..store.reader import StoreReader
from .space import Points, SimilaritySpace, compute_distances, select_points

_NEIGHBOUR_COUNT, _COMPONENT_COUNT, _EPOCH_COUNT = 15, 16, 200
_LEAF_SIZE, _TREE_COUNT = 4096, 5  # up to _LEAF_SIZE * _TREE_COUNT songs, the search is exhaustive


def _compute_principal_components(points: Points) -> np.ndarray:
    """Project the songs onto their first `_COMPONENT_COUNT` principal components."""
    matrices = [family_points.points for family_points in points.values()]
    principal_axes = (
        randomized_svd(matrix, min(_COMPONENT_COUNT, *matrix.shape), n_iter=2, random_state=0)[2] for matrix in matrices
    )
    projections = np.hstack(
        [matrix @ matrix_axes.T for matrix, matrix_axes in zip(matrices, principal_axes, strict=True)]
    )
    projections = projections - projections.mean(axis=0)
    components = projections @ np.linalg.eigh(projections.T @ projections)[1][:, ::-1][:, :_COMPONENT_COUNT]
    return np.pad(components, ((0, 0), (0, _COMPONENT_COUNT - components.shape[1])))


def _select_nearest_rows(
    rows: np.ndarray, distances: np.ndarray, neighbour_count: int
) -> tuple[np.ndarray, np.ndarray]:
    indices = np.argpartition(distances, min(neighbour_count, distances.shape[1]) - 1, axis=1)[:, :neighbour_count]
    return (
        np.take_along_axis(np.broadcast_to(rows, distances.shape), indices, 1),
        np.take_along_axis(distances, indices, 1),
    )


def _find_neighbours(points: Points, components: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return neighbour rows and distances, each [song, rank]. A missing neighbour has an infinite distance."""
    neighbours = np.full((len(components), _NEIGHBOUR_COUNT), -1)
    neighbour_distances = np.full(neighbours.shape, np.inf, np.float32)
    for leaf_rows in iter_tree_leaves(components, _LEAF_SIZE, _TREE_COUNT):
        leaf_points = select_points(points, leaf_rows)
        for row_slice in split_rows(len(leaf_rows), 4 * len(leaf_rows)):
            rows = leaf_rows[row_slice]
            pairwise_distances = compute_distances(
                select_points(leaf_points, row_slice), leaf_points, (len(rows), len(leaf_rows))
            )
            pairwise_distances[np.arange(len(rows)), np.arange(len(leaf_rows))[row_slice]] = np.inf
            candidates, candidate_distances = _select_nearest_rows(leaf_rows, pairwise_distances, _NEIGHBOUR_COUNT)
            candidate_distances[(candidates[:, :, None] == neighbours[rows, None]).any(axis=2)] = np.inf
            merged_neighbours = (
                np.hstack([neighbours[rows], candidates]),
                np.hstack([neighbour_distances[rows], candidate_distances]),
            )
            neighbours[rows], neighbour_distances[rows] = _select_nearest_rows(*merged_neighbours, _NEIGHBOUR_COUNT)
    order = np.argsort(neighbour_distances, axis=1, kind="stable")
    return np.take_along_axis(neighbours, order, 1), np.take_along_axis(neighbour_distances, order, 1)


def _compute_layout(
    initial_positions: np.ndarray, neighbours: np.ndarray, neighbour_distances: np.ndarray
) -> np.ndarray:
    rng, (heads, ranks) = np.random.default_rng(0), np.nonzero(np.isfinite(neighbour_distances))
    positions = (
        4 * initial_positions / (initial_positions[:, 0].std() or 1) + rng.normal(0, 0.01, initial_positions.shape)
    ).astype(np.float32)
    order = np.argsort(ranks, kind="stable")
    heads, ranks = heads[order], ranks[order]
    tails, weights = neighbours[heads, ranks], (1 / np.sqrt(1 + ranks)).astype(np.float32)
    for epoch in range(_EPOCH_COUNT):
        learning_rate = np.float32(0.5 * (1 - epoch / _EPOCH_COUNT))
        apply_layout_forces(positions, heads, tails, weights, rng.permutation(len(positions)), learning_rate)
    return positions


def build_neighbour_graph(store: StoreReader, set_names: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each song's 2D position, and the rows and distances of its neighbours."""
    points = SimilaritySpace(store, set_names).compute_points(
        SongFeatures.read(store, set_names, np.arange(len(store)))
    )
    # Drop zero-width families: the TF-IDF vocabulary is empty if no two songs share a word.
    points = {family: family_points for family, family_points in points.items() if family_points.points.shape[1]}
    components = (
        _compute_principal_components(points) if points else np.zeros((len(store), _COMPONENT_COUNT), np.float32)
    )
    neighbours, neighbour_distances = _find_neighbours(points, components)
    return _compute_layout(components[:, :2], neighbours, neighbour_distances), neighbours, neighbour_distances
