"""The distance between songs: 0 for the same song, and about 1 for two unrelated ones.

Modalities have equal weights, and so do the families of sets within a modality. An embedding has the weight of all
other families combined.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd

import numpy as np
from scipy import sparse

from ..base.errors import ParameterError, StoreError
from ..base.matrices import Matrix, compute_squared_norms
from ..dataset.scaling import LogScaler
from ..dataset.songs import SongFeatures
from ..dataset.sparse_products import multiply_sparse
from ..dataset.tfidf import WordTfidf
from ..extractor.feature_set import EMBEDDING, TERMS
from ..features.built_in import BUILT_IN_EXTRACTORS
from ..features.catalog import FeatureSelection
from ..store.reader import StoreReader

MODALITIES_BY_CRITERION = {
    "sound": ("audio", "attached"),
    "lyrics": ("lyrics", "attached"),
    "both": ("audio", "lyrics", "attached"),
}
_SCALER_FIT_ROW_COUNT = 20_000
_UNRELATED_SQUARED_DISTANCE = 2.0  # the expected value for two unrelated songs; also used for a missing modality
type Family = tuple[str, str]  # (modality, family name)


def select_sets(store: StoreReader, by: str, features: FeatureSelection | None) -> tuple[str, ...]:
    if by not in MODALITIES_BY_CRITERION:
        raise ParameterError(f"songs cannot be compared by {by!r}; choose {', '.join(MODALITIES_BY_CRITERION)}")
    default_sets = store.sets.get_default_sets("similar")
    if not any(store.sets[name].is_built_in and store.sets.get_modality(name) == "audio" for name in default_sets):
        default_sets += store.sets.get_fallback_sets()
    set_names = tuple(
        name
        for name in (default_sets if features is None else store.require_sets(features))
        if store.sets.get_modality(name) in MODALITIES_BY_CRITERION[by]
    )
    if not set_names:
        raise StoreError(f"no feature set is available to compare songs by {by}")
    return set_names


@dataclass(frozen=True)
class FamilyPoints:
    """The songs' coordinates in one family of sets."""

    points: Matrix
    is_present: np.ndarray

    @cached_property
    def transposed(self) -> Matrix:
        return self.points.T.tocsr() if sparse.issparse(self.points) else self.points.T

    @cached_property
    def squared_norms(self) -> np.ndarray:
        """NaN for a song that lacks the family."""
        return np.where(self.is_present, compute_squared_norms(self.points), np.float32(np.nan))

    def compute_squared_distances(self, other: FamilyPoints) -> np.ndarray:
        multiply = multiply_sparse if sparse.issparse(self.points) else np.matmul
        squared_distances = multiply(self.points * np.float32(-2), other.transposed)
        squared_distances += self.squared_norms[:, None]
        squared_distances += other.squared_norms
        return squared_distances


type Points = dict[Family, FamilyPoints]  # omits a family that none of the songs has


def select_points(points: Points, rows: np.ndarray | slice) -> Points:
    return {
        family: FamilyPoints(family_points.points[rows], family_points.is_present[rows])
        for family, family_points in points.items()
    }


class SimilaritySpace:
    """A coordinate space in which each family's values are scaled by their distribution in one store."""

    def __init__(self, store: StoreReader, set_names: Sequence[str]) -> None:
        self._store, self._scalers = store, dict[Family, LogScaler]()
        self._sets_by_family: dict[Family, list[str]] = {}
        for name in set_names:
            self._sets_by_family.setdefault((store.sets[name].modality, store.sets[name].family), []).append(name)

    @cached_property
    def _tfidf(self) -> WordTfidf:
        return WordTfidf.fit(self._store.read_term_counts())

    def _to_coordinates(self, set_names: list[str], blocks: Sequence[np.ndarray]) -> np.ndarray:
        named_blocks, sets = zip(set_names, blocks, strict=True), self._store.sets
        return np.hstack(
            [
                BUILT_IN_EXTRACTORS[name].to_coordinates(block) if sets[name].is_built_in else block
                for name, block in named_blocks
            ]
        )

    def _get_scaler(self, family: Family) -> LogScaler:
        if family not in self._scalers:
            set_names = self._sets_by_family[family]
            split_offsets = np.cumsum([len(self._store.sets[name].values) for name in set_names])[:-1]
            subset_blocks = np.split(self._store.sample_rows(set_names, _SCALER_FIT_ROW_COUNT), split_offsets, axis=1)
            self._scalers[family] = LogScaler.fit(self._to_coordinates(set_names, subset_blocks))
        return self._scalers[family]

    def compute_points(self, songs: SongFeatures) -> Points:
        """Return the points of each family. A family whose sets are missing from `songs` is omitted."""
        points_by_family = {}
        for family, set_names in self._sets_by_family.items():
            if set_names == [TERMS]:
                if songs.terms is not None and songs.terms.counts.nnz:
                    points_by_family[family] = FamilyPoints(
                        self._tfidf.transform(songs.terms), np.diff(songs.terms.counts.indptr) > 0
                    )
            elif set_names[0] in songs.values:
                values = self._to_coordinates(set_names, [songs.values[name] for name in set_names])
                if (is_present := ~np.isnan(values).all(axis=1)).any():
                    points_by_family[family] = FamilyPoints(self._get_scaler(family).transform(values), is_present)
        return points_by_family


def _average_families(seeds: Points, songs: Points, shape: tuple[int, int]) -> np.ndarray:
    """Return the squared distances within one modality. NaN where a song or a seed lacks a family."""

    def compute_mean_distances(families: list[Family]) -> np.ndarray:
        if not all(family in songs for family in families):
            return np.full(shape, np.nan, np.float32)
        distance_sum = reduce(iadd, (seeds[family].compute_squared_distances(songs[family]) for family in families))
        return np.divide(distance_sum, len(families), out=distance_sum)

    embedding_families = [family for family in seeds if family[1] == EMBEDDING]
    other_families = [family for family in seeds if family[1] != EMBEDDING]
    if not embedding_families or not other_families:
        return compute_mean_distances(list(seeds))
    mean_distances, embedding_distances = (
        compute_mean_distances(other_families),
        compute_mean_distances(embedding_families),
    )
    return np.where(np.isnan(embedding_distances), mean_distances, (mean_distances + embedding_distances) / 2)


def compute_distances(seeds: Points, songs: Points, shape: tuple[int, int]) -> np.ndarray:
    """Return [seed, song] distances over each seed's modalities. Infinite where the song has none of them."""
    distances = np.zeros(shape, np.float32)
    modality_counts = np.zeros(shape[0], np.float32)
    is_comparable = np.zeros(shape, bool)
    for modality in dict.fromkeys(modality for modality, _ in seeds):
        seed_families = {family: family_points for family, family_points in seeds.items() if family[0] == modality}
        has_modality = np.any([family_points.is_present for family_points in seed_families.values()], axis=0)
        squared_distances = _average_families(seed_families, songs, shape)
        is_missing = np.isnan(squared_distances)
        np.copyto(squared_distances, has_modality[:, None] * np.float32(_UNRELATED_SQUARED_DISTANCE), where=is_missing)
        distances += squared_distances
        modality_counts += has_modality
        is_comparable |= ~is_missing
    distances /= np.maximum(modality_counts, 1)[:, None] * np.float32(_UNRELATED_SQUARED_DISTANCE)
    np.copyto(distances, np.inf, where=~is_comparable)
    return np.sqrt(np.maximum(distances, 0, out=distances), out=distances)
