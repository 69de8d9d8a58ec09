"""Search for the songs of a store that are nearest to the seed songs."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..base.errors import InputError, format_list
from ..base.log import logger
from ..base.matrices import split_rows
from ..base.result import Result
from ..dataset.artists import read_lead_artists
from ..dataset.songs import SongFeatures
from ..duplicates.groups import CopyFinder
from ..duplicates.sketches import Sketches
from ..store.reader import StoreReader
from .space import MODALITIES_BY_CRITERION, Points, SimilaritySpace, compute_distances, select_points

_BATCH_SIZE, _EXTRA_CANDIDATE_COUNT = 16_384, 64


class Neighbour(Result):
    """A song that `similar` found: a dict whose keys are also attributes.

    Attributes
    ----------
    id : str
    distance : float
        0 for the same song, and about 1 for an unrelated one.

    Examples
    --------
    >>> mm.similar(songs, "folk/ferry-bell.mp3", 1)[0].id
    'folk/winter-wool.mp3'
    """

    id: str
    distance: float


@dataclass(frozen=True)
class Seeds:
    points: Points  # omits the families of a modality that no seed has
    sketches: Sketches
    artists: Sequence[str | None]


def _rank_rows(distances: np.ndarray, max_count: int) -> np.ndarray:
    """Return the rows of the smallest finite distances, in ascending order, using a partial sort."""
    max_distance = np.partition(distances, max_count)[max_count] if max_count < len(distances) else np.inf
    rows = np.flatnonzero((distances <= max_distance) & np.isfinite(distances))
    return rows[np.argsort(distances[rows], kind="stable")[:max_count]]


class SongSearch:
    """A search that reads the store in batches for each query. `LoadedSongSearch` keeps the data in memory."""

    def __init__(self, store: StoreReader, set_names: Sequence[str]) -> None:
        self.store, self.set_names, self.space = store, set_names, SimilaritySpace(store, set_names)

    @cached_property
    def _artists(self) -> np.ndarray:
        return np.array(read_lead_artists(self.store, np.arange(len(self.store))), object)

    def _read_points(self, rows: np.ndarray, modalities: Container[str] = MODALITIES_BY_CRITERION["both"]) -> Points:
        set_names = [name for name in self.set_names if self.store.sets.get_modality(name) in modalities]
        return self.space.compute_points(SongFeatures.read(self.store, set_names, rows))

    def _iter_batches(self, modalities: Container[str]) -> Iterable[tuple[np.ndarray, Points]]:
        return ((rows, self._read_points(rows, modalities)) for rows in self.store.get_row_batches(_BATCH_SIZE))

    def _get_copy_finder(self, rows: np.ndarray) -> CopyFinder:
        return CopyFinder.read(self.store, rows, should_read_all_lyrics=True)

    def _get_paths(self, rows: np.ndarray) -> list[str | None]:
        ids = [self.store.ids[row] for row in rows]
        return list(map(self.store.find_source_paths(ids).get, ids))

    def _get_stored_seeds(self, rows: np.ndarray) -> list[Seeds]:
        sketches = Sketches.read(self.store, rows, None, None)
        return [Seeds(self._read_points(rows), sketches, read_lead_artists(self.store, rows))]

    def _compute_seed_distances(self, seeds: Sequence[Seeds]) -> np.ndarray:
        """Return each song's distance to its nearest seed."""
        min_distances = np.full(len(self.store), np.inf, np.float32)
        for rows, song_points in self._iter_batches({modality for seed in seeds for modality, _ in seed.points}):
            for seed in seeds:
                for seed_slice in split_rows(len(seed.artists), 4 * len(rows)) if seed.points else ():
                    shape = len(seed.artists[seed_slice]), len(rows)
                    distances = compute_distances(select_points(seed.points, seed_slice), song_points, shape)
                    min_distances[rows] = np.minimum(min_distances[rows], distances.min(axis=0))
        return min_distances

    def select_nearest(
        self, distances: np.ndarray, seeds: Sequence[Seeds], max_results: int, *, keep_copies: bool
    ) -> list[tuple[int, float]]:
        """Return rows and their distances. Unless `keep_copies`, exclude duplicates of a seed or of a nearer row."""
        candidate_count = max_results if keep_copies else max_results + _EXTRA_CANDIDATE_COUNT
        kept_rows = rows = _rank_rows(distances, candidate_count)
        while len(rows) and not keep_copies:
            copy_finder, is_seed_copy = self._get_copy_finder(rows), np.zeros(len(rows), bool)
            for seed in seeds:
                is_seed_copy |= seed.sketches.find_matching_rows(copy_finder.sketches, len(rows)) >= 0
            unique_indices = copy_finder.select_unique_indices(
                lambda indices, rows=rows: self._get_paths(rows[indices])  # type: ignore[misc]
            )
            kept_rows = rows[unique_indices[~is_seed_copy[unique_indices]]]
            if len(kept_rows) >= max_results or len(rows) < candidate_count:
                if copy_ids := [self.store.ids[row] for row in rows[is_seed_copy]]:
                    logger.warning("Excluded as duplicates of a seed: %s", format_list(copy_ids, 5))
                break
            rows = _rank_rows(distances, candidate_count := 4 * candidate_count)
        return [(int(row), float(distances[row])) for row in kept_rows[:max_results]]

    def compute_distances(
        self, seed_rows: np.ndarray, new_seeds: Sequence[Seeds], *, other_artists: bool
    ) -> tuple[np.ndarray, list[Seeds]]:
        """Return each song's distance (infinite for an excluded song), and the stored and new seeds."""
        seeds = [*(self._get_stored_seeds(seed_rows) if len(seed_rows) else ()), *new_seeds]
        if len(self.store) and not any(seed.points for seed in seeds):
            missing_names = self.store.sets.get_modalities(self.set_names)
            if len(seed_rows):
                missing_names = sorted(
                    self.store.format_missing_sets(self.set_names, modality) for modality in missing_names
                )
            raise InputError(f"the song has no {' or '.join(missing_names)} to compare")
        distances = self._compute_seed_distances(seeds)
        distances[seed_rows] = np.inf
        if other_artists:
            seed_artists = {name for seed in seeds for name in seed.artists} - {None}
            distances[[artist in seed_artists for artist in self._artists]] = np.inf
        return distances, seeds


class LoadedSongSearch(SongSearch):
    """A search over an in-memory snapshot of the store, which later changes to the store do not affect."""

    def __init__(self, store: StoreReader, set_names: Sequence[str]) -> None:
        super().__init__(store, set_names)
        all_rows = np.arange(len(store))
        self._batches = [(rows, self._read_points(rows)) for rows in store.get_row_batches(_BATCH_SIZE)]
        self._copy_finder, self._paths = super()._get_copy_finder(all_rows), super()._get_paths(all_rows)
        self._artists = self._copy_finder.artists.copy()
        self._artists[self._artists == ""] = None

    def _iter_batches(self, modalities: Container[str]) -> Iterable[tuple[np.ndarray, Points]]:
        return self._batches

    def _get_copy_finder(self, rows: np.ndarray) -> CopyFinder:
        return self._copy_finder[rows]

    def _get_paths(self, rows: np.ndarray) -> list[str | None]:
        return [self._paths[row] for row in rows]

    def _get_stored_seeds(self, rows: np.ndarray) -> list[Seeds]:
        seeds = []
        for batch_rows, points in self._batches:
            indices = np.searchsorted(batch_rows, rows).clip(0, len(batch_rows) - 1)
            if len(indices := indices[batch_rows[indices] == rows]):
                selected_points = select_points(points, indices)
                present_points = {
                    family: family_points
                    for family, family_points in selected_points.items()
                    if family_points.is_present.any()
                }
                sketches = replace(self._copy_finder.sketches[batch_rows[indices]], digests=None)
                seeds.append(Seeds(present_points, sketches, self._artists[batch_rows[indices]].tolist()))
        return seeds
