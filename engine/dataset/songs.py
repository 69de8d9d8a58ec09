"""In-memory song features, the input of classifiers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..extractor.feature_set import TERMS, get_stored_set_names
from ..features.catalog import Catalog
from ..store.reader import StoreReader
from ..store.terms import TermCounts


@dataclass(frozen=True)
class SongFeatures:
    song_count: int
    sets: Catalog
    values: dict[str, np.ndarray]  # by set name; NaN in the rows of songs that lack the set
    terms: TermCounts | None = None
    # Caches results that depend only on `terms`, so copies with different `values` may share this dict.
    cache: dict[Any, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.song_count

    def __getitem__(self, rows: np.ndarray) -> SongFeatures:
        """Return the songs at `rows`, which must be in ascending order."""
        return self if len(rows) == self.song_count else self.take_rows(rows)

    def take_rows(self, rows: np.ndarray) -> SongFeatures:
        values = {name: block[rows] for name, block in self.values.items()}
        return SongFeatures(len(rows), self.sets, values, None if self.terms is None else self.terms[rows])

    def select_sets(self, names: Iterable[str]) -> SongFeatures:
        stored_names = get_stored_set_names(names)
        values = {name: self.values[name] for name in stored_names if name != TERMS}
        return SongFeatures(
            self.song_count, self.sets, values, self.terms if TERMS in stored_names else None, self.cache
        )

    def has_modality(self, modality: str) -> np.ndarray:
        is_present = np.zeros(self.song_count, bool)
        if modality == "lyrics" and self.terms is not None:
            is_present |= np.diff(self.terms.counts.indptr) > 0
        for name, block in self.values.items():
            if self.sets.get_modality(name) == modality and not is_present.all():
                is_present |= ~np.isnan(block[:, 0])
                is_present[~is_present] = ~np.isnan(block[~is_present]).all(axis=1)
        return is_present

    @classmethod
    def read(cls, store: StoreReader, names: Iterable[str], rows: np.ndarray) -> SongFeatures:
        stored_names = store.require_sets(list(names))
        values = {name: store.read_matrix(name, rows=rows) for name in stored_names if name != TERMS}
        return cls(len(rows), store.sets, values, store.read_term_counts(rows) if TERMS in stored_names else None)


def get_modality_masks(store: StoreReader, names: Iterable[str]) -> dict[str, np.ndarray]:
    """Return a song mask for each modality of `names`. Sets are added per song, so every set must be checked."""
    masks: dict[str, np.ndarray] = {}
    for name in store.require_sets(list(names)):
        modality = store.sets.get_modality(name)
        masks[modality] = masks.get(modality, True) & store.get_presence_mask(name)
    return masks


def get_silent_mask(store: StoreReader) -> np.ndarray:
    return np.array(["silent" in notes for notes in store.read_column("notes")], bool)
