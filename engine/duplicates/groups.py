"""Grouping of a store's songs by recording."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..base.song_files import file_exists
from ..dataset.artists import detect_placeholders, read_lead_artists
from ..extractor.feature_set import FINGERPRINT
from ..store.reader import StoreReader
from .sketches import Sketches, find_equal_key_pairs, label_components, select_digest_set

_MIN_DURATION_RATIO = 0.9


class Excerpt(NamedTuple):
    excerpt_index: int  # both indices refer to the searched rows
    source_index: int
    offset_seconds: float


@dataclass(frozen=True)
class CopyFinder:
    """The per-song data for duplicate detection. Indexing with rows selects a subset of the songs."""

    sketches: Sketches
    has_audio: np.ndarray
    is_silent: np.ndarray
    durations: np.ndarray
    artists: np.ndarray

    @classmethod
    def read(cls, store: StoreReader, rows: np.ndarray, *, should_read_all_lyrics: bool = False) -> CopyFinder:
        """Read the data of `rows`. Lyrics are read only if `should_read_all_lyrics` or if a song has no audio."""
        has_audio = np.zeros(len(rows), bool)
        for set_name in store.sets:
            if store.sets[set_name].modality == "audio":
                has_audio |= store.get_presence_mask(set_name)[rows]
        digest_set_name = None if FINGERPRINT in store.sets else select_digest_set(store.sets, store.sets)
        if should_read_all_lyrics or not has_audio.all():
            sketches, artists = Sketches.read(store, rows, digest_set_name, None), read_lead_artists(store, rows)
        else:
            sketches, artists = Sketches.read_audio_sketches(store, rows, digest_set_name), [None] * len(rows)
        notes, durations = store.to_arrow(["notes", "duration"]).take(rows).to_pydict().values()
        is_silent = np.array(["silent" in song_notes for song_notes in notes], bool)
        artist_names = np.array([artist or "" for artist in artists], object)
        return cls(sketches, has_audio, is_silent, np.array(durations, float), artist_names)

    def __getitem__(self, rows: np.ndarray) -> CopyFinder:
        return CopyFinder(*(values[rows] for values in vars(self).values()))

    def find_copies(self, file_keys: Sequence[Hashable] = ()) -> tuple[np.ndarray, list[Excerpt]]:
        """Return a group id for each song, shared by duplicates, and the excerpts among the songs.

        Lyrics are compared only for songs without audio, since a cover has the same lyrics but is another recording.
        Silent songs and placeholders are not duplicates. `file_keys` identify the content of each song's audio file.
        """
        song_count, sketches = len(self.has_audio), self.sketches
        same_start_pairs = sketches.find_same_start_pairs(include_partly_read=False)
        durations = self.durations[same_start_pairs]
        equal_pairs = sketches.find_equal_pairs()
        if sketches.sequences is not None:  # partly read songs with equal segments may differ in the unread parts
            equal_pairs = equal_pairs[sketches.sequences.is_complete[equal_pairs[:, 0]]]
        confirmed_containments = [containment for containment in sketches.containments if containment.is_confirmed]
        pairs = np.vstack(
            [
                equal_pairs,
                find_equal_key_pairs(file_keys),
                same_start_pairs[durations.min(axis=1) >= _MIN_DURATION_RATIO * durations.max(axis=1)],
                np.array(
                    [containment[:2] for containment in confirmed_containments if containment.is_duplicate], int
                ).reshape(-1, 2),
            ]
        )
        group_ids = label_components(song_count, [pairs[(self.has_audio & ~self.is_silent)[pairs].all(axis=1)]])
        if sketches.lyrics is not None and len(indices := np.flatnonzero(~self.has_audio)):
            lyrics_group_ids = Sketches(lyrics=sketches.lyrics[indices]).group_by_lyrics(len(indices))
            artists = self.artists[indices]
            has_real_lyrics = ~detect_placeholders(
                lyrics_group_ids, np.unique(artists, return_inverse=True)[1], artists != ""
            )
            group_ids[indices[has_real_lyrics]] = song_count + lyrics_group_ids[has_real_lyrics]
        return group_ids, [
            Excerpt(*containment[:3])
            for containment in confirmed_containments
            if group_ids[containment.inner] != group_ids[containment.outer]
        ]

    def select_unique_indices(self, get_paths: Callable[[np.ndarray], Sequence[str | None]]) -> np.ndarray:
        """Return the index of the first song of each duplicate group. `get_paths` maps indices to paths."""
        group_ids = self.find_copies()[0]
        indices = np.arange(len(group_ids))
        if len(duplicate_indices := np.flatnonzero(np.bincount(group_ids)[group_ids] > 1)):
            indices = np.delete(
                indices,
                duplicate_indices[find_deleted_duplicates(get_paths(duplicate_indices), group_ids[duplicate_indices])],
            )
        return np.sort(indices[np.unique(group_ids[indices], return_index=True)[1]])


def find_deleted_duplicates(paths: Sequence[str | None], group_ids: np.ndarray) -> np.ndarray:
    """Return a mask of the deleted files whose group has an existing file, which must represent the group instead."""
    is_existing = np.array([path is None or file_exists(path) for path in paths], bool)
    return ~is_existing & np.isin(group_ids, group_ids[is_existing])
