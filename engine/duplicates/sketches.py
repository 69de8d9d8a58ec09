"""Compact song signatures, used to group duplicates and to match new songs to known songs."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xxhash
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..dataset.neighbours import find_close_pairs, find_nearest_pairs
from ..extractor.feature_set import FINGERPRINT, SONG_FINGERPRINT, TERMS
from ..features import fingerprint_matching
from ..features.catalog import Catalog
from ..store.reader import StoreReader
from ..store.terms import TermCounts
from . import lyrics_sketch
from .containment import CodeSequences, Containment

_PREFERRED_MIN_WIDTH, _MIN_FRACTIONAL_VALUE_COUNT = 16, 3


def label_components(song_count: int, edges: Iterable[np.ndarray]) -> np.ndarray:
    """Return the connected component of each of `song_count` songs. `edges` are arrays of index pairs."""
    pairs = np.vstack([np.zeros((0, 2), int), *edges])
    return connected_components(
        sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (song_count, song_count)), False
    )[1]


def find_equal_key_pairs(keys: Sequence[Hashable | None]) -> np.ndarray:
    """Return index pairs that connect all songs with the same key. None keys are skipped."""
    first_row_by_key: dict[Hashable, int] = {}
    pairs = [(row, first_row_by_key.setdefault(key, row)) for row, key in enumerate(keys) if key is not None]
    return np.array(pairs, int).reshape(-1, 2)


def select_digest_set(sets: Catalog, set_names: Iterable[str]) -> str | None:
    """Select the set whose digest detects duplicates without a fingerprint.

    It is the narrowest set, other than lyrics, with at least `_PREFERRED_MIN_WIDTH` values, or else the widest.
    """
    width_by_set = {
        name: len(sets[name].values)
        for name in set_names
        if name in sets.get_vector_sets() and sets.get_modality(name) != "lyrics"
    }
    return min(
        width_by_set,
        key=lambda name: (-min(width_by_set[name], _PREFERRED_MIN_WIDTH), width_by_set[name], name),
        default=None,
    )


def _compute_digests(rows: np.ndarray, is_distinctive: np.ndarray) -> np.ndarray:
    digests = (xxhash.xxh3_64_intdigest(row.tobytes()) for row in rows)
    return np.fromiter(digests, np.uint64, len(rows)) * is_distinctive


@dataclass
class Sketches:
    """Each array has one row per song, which is zero if the song lacks that signature."""

    fingerprints: np.ndarray | None = None
    lyrics: np.ndarray | None = None
    digests: np.ndarray | None = None  # hashes of the set that `select_digest_set` returns
    sequences: CodeSequences | None = None

    @classmethod
    def from_features(
        cls, values: Mapping[str, np.ndarray], terms: TermCounts | None, digest_set_name: str | None = None
    ) -> Sketches:
        """Build the sketches.

        A row with fewer than `_MIN_FRACTIONAL_VALUE_COUNT` values that are not multiples of 1/64 gets the digest 0,
        since different songs can have the same counts.
        """
        fingerprints, rows, codes = map(values.get, (FINGERPRINT, digest_set_name or "", SONG_FINGERPRINT))
        return cls(
            None if fingerprints is None else np.nan_to_num(fingerprints).astype(np.int16),
            None if terms is None else lyrics_sketch.compute_sketches(terms),
            None
            if rows is None
            else _compute_digests(rows, (rows * 64 % 1 > 0).sum(axis=1) >= _MIN_FRACTIONAL_VALUE_COUNT),
            None if codes is None else CodeSequences.concatenate(list(codes)),
        )

    @classmethod
    def read(
        cls, store: StoreReader, rows: np.ndarray, digest_set_name: str | None, terms: TermCounts | None
    ) -> Sketches:
        """Read the sketches of `rows`. Pass their term counts as `terms` if they are already loaded."""
        terms = store.read_term_counts(rows) if terms is None and TERMS in store.sets else terms
        sketches = cls.read_audio_sketches(store, rows, digest_set_name)
        return replace(sketches, lyrics=None if terms is None else lyrics_sketch.compute_sketches(terms))

    @classmethod
    def read_audio_sketches(cls, store: StoreReader, rows: np.ndarray, digest_set_name: str | None) -> Sketches:
        values: dict[str, Any] = {
            name: store.read_codes(name, rows) if name == SONG_FINGERPRINT else store.read_matrix(name, rows=rows)
            for name in (FINGERPRINT, SONG_FINGERPRINT, digest_set_name)
            if name and name in store.sets
        }
        return cls.from_features(values, None, digest_set_name)

    def __getitem__(self, rows: np.ndarray) -> Sketches:
        fields: list[Any] = [self.fingerprints, self.lyrics, self.digests, self.sequences]
        return Sketches(*(None if values is None else values[rows] for values in fields))

    def _get_searchable_mask(self, song_count: int) -> np.ndarray:
        return np.zeros(song_count, bool) if self.sequences is None else self.sequences.is_searchable

    @cached_property
    def containments(self) -> list[Containment]:
        return [] if self.sequences is None else self.sequences.find_containments(self.sequences)

    @cached_property
    def _audio_search_vectors(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have a fingerprint, and their profiles."""
        assert self.fingerprints is not None
        rows = np.flatnonzero(self.fingerprints.any(axis=1))
        return rows, fingerprint_matching.get_profiles(self.fingerprints)[rows]

    @cached_property
    def _lyrics_search_vectors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows that have lyrics, their points, and the centroid that was subtracted."""
        assert self.lyrics is not None
        rows, centroid = np.flatnonzero(self.lyrics.any(axis=1)), lyrics_sketch.compute_centroid(self.lyrics)
        return rows, lyrics_sketch.centre_and_normalize(self.lyrics[rows], centroid), centroid

    def find_equal_pairs(self) -> np.ndarray:
        """Return pairs that connect songs with identical signatures. Correlation misses these for stationary audio."""
        pairs = [
            find_equal_key_pairs([] if self.digests is None else [digest or None for digest in self.digests.tolist()])
        ]
        if self.fingerprints is not None:
            keys = [xxhash.xxh3_64_intdigest(row) if row.any() else None for row in self.fingerprints]
            if self.sequences is not None:
                keys = [key and key ^ digest for key, digest in zip(keys, self.sequences.iter_digests(), strict=True)]
            pairs.append(find_equal_key_pairs(keys))
        return np.vstack(pairs)

    def find_same_start_pairs(self, *, include_partly_read: bool) -> np.ndarray:
        """Return the pairs whose first seconds match, except where both songs have a searchable `sequences` entry.

        With `include_partly_read`, pairs with a song that was not fully decoded are returned too.
        """
        if self.fingerprints is None:
            return np.zeros((0, 2), int)
        has_usable_sequence = self._get_searchable_mask(len(self.fingerprints))
        if include_partly_read and self.sequences is not None:
            has_usable_sequence = has_usable_sequence & self.sequences.is_complete
        rows, profiles = self._audio_search_vectors
        if has_usable_sequence[rows].all():
            return np.zeros((0, 2), int)
        equal_pairs, near_pairs = _find_equal_and_near_pairs(
            self.fingerprints, rows, profiles, fingerprint_matching.RADIUS
        )
        matching_pairs = fingerprint_matching.filter_matching_pairs(near_pairs, self.fingerprints, self.fingerprints)
        pairs = np.vstack([equal_pairs, matching_pairs])
        return pairs[~has_usable_sequence[pairs].all(axis=1)]

    def group_by_lyrics(self, song_count: int) -> np.ndarray:
        return label_components(
            song_count,
            []
            if self.lyrics is None
            else _find_equal_and_near_pairs(self.lyrics, *self._lyrics_search_vectors[:2], lyrics_sketch.RADIUS),
        )

    def find_matching_rows(self, queries: Sketches, song_count: int) -> np.ndarray:
        """Return for each song in `queries` the row of a duplicate, an excerpt or a containing recording, or -1.

        Audio takes precedence over lyrics.
        """
        indices = np.full(song_count, -1)
        if self.lyrics is not None and queries.lyrics is not None:
            (known_rows, points, centroid), rows = (
                self._lyrics_search_vectors,
                np.flatnonzero(queries.lyrics.any(axis=1)),
            )
            pairs = find_nearest_pairs(
                lyrics_sketch.centre_and_normalize(queries.lyrics[rows], centroid), points, lyrics_sketch.RADIUS, 1
            )
            indices[rows[pairs[:, 0]]] = known_rows[pairs[:, 1]]
        if self.fingerprints is not None and queries.fingerprints is not None:
            (known_rows, profiles), (rows, query_profiles) = self._audio_search_vectors, queries._audio_search_vectors
            # Discard lyrics matches between two songs with audio, which may be cover versions.
            indices[rows[np.isin(indices[rows], known_rows)]] = -1
            pairs = find_nearest_pairs(query_profiles, profiles, fingerprint_matching.RADIUS)
            pairs = np.column_stack([rows[pairs[:, 0]], known_rows[pairs[:, 1]]])
            if self.sequences is not None and queries.sequences is not None:
                query_has_usable_sequence, has_usable_sequence = (
                    sequences.is_searchable & sequences.is_complete for sequences in (queries.sequences, self.sequences)
                )
                pairs = pairs[~(query_has_usable_sequence[pairs[:, 0]] & has_usable_sequence[pairs[:, 1]])]
            pairs = fingerprint_matching.filter_matching_pairs(pairs, queries.fingerprints, self.fingerprints)
            indices[pairs[:, 0]] = pairs[:, 1]
        if self.sequences is not None and queries.sequences is not None:
            matches = [
                *(
                    (containment.is_duplicate, containment.outer, containment.inner)
                    for containment in self.sequences.find_containments(queries.sequences)
                ),
                *(
                    (containment.is_duplicate, containment.inner, containment.outer)
                    for containment in queries.sequences.find_containments(self.sequences)
                ),
            ]
            for _, query_row, row in sorted(matches):
                indices[query_row] = row
        if self.digests is not None and queries.digests is not None:
            digest_matches = np.array([self._row_by_digest.get(digest, -1) for digest in queries.digests.tolist()], int)
            indices = np.where(digest_matches >= 0, digest_matches, indices)
        return indices

    @cached_property
    def _row_by_digest(self) -> dict[int, int]:
        assert self.digests is not None
        return {digest: row for row, digest in enumerate(self.digests.tolist()) if digest}


def _find_equal_and_near_pairs(
    signatures: np.ndarray, rows: np.ndarray, points: np.ndarray, radius: float
) -> list[np.ndarray]:
    """Return equal pairs and near pairs. Identical rows are searched once, so they do not fill the neighbour lists."""
    equal_pairs = find_equal_key_pairs([row.tobytes() for row in signatures[rows]])
    distinct_indices = np.flatnonzero(equal_pairs[:, 0] == equal_pairs[:, 1])
    return [rows[equal_pairs], rows[distinct_indices[find_close_pairs(points[distinct_indices], radius)]]]
