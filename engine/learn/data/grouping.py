"""Group the songs that must be in the same partition of a split: duplicates, and the songs of one artist."""

import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...base.labels import fold_name, get_class_key
from ...base.paths import AUDIO_SUFFIXES, get_suffix
from ...dataset.artists import detect_placeholders, get_name_key, read_lead_artists
from ...duplicates.sketches import Sketches, find_equal_key_pairs, label_components
from ...store.reader import StoreReader
from .labels import read_cells, to_text

type GroupKeys = list[Hashable | None]
_MIN_ALBUM_SECONDS, _MIN_TRACK_SECONDS = 600, 60


@dataclass(frozen=True)
class Grouping:
    """Each array has one entry per song; songs in the same group have the same id."""

    key_name: str | None  # "artist", "album", "folder" or a column; None if only duplicates are grouped
    group_ids: np.ndarray
    duplicate_ids: np.ndarray  # shared by the duplicates of a song
    owner_ids: np.ndarray  # of the artist, or of a fallback such as the album; set even for a random split
    artist_ids: np.ndarray  # -1 if the artist is unknown
    has_owner: np.ndarray
    has_placeholder: np.ndarray
    is_album: np.ndarray  # the file contains songs of several groups, and so belongs to no single group

    def __getitem__(self, rows: np.ndarray) -> Grouping:
        return replace(self, **{name: values[rows] for name, values in vars(self).items() if name != "key_name"})


def _read_text_column(store: StoreReader, name: str, rows: np.ndarray) -> list[str | None]:
    cells = read_cells(store, name)
    return [to_text(cells[row]) for row in rows]


def _get_subdirectory_keys(store: StoreReader, rows: np.ndarray) -> GroupKeys:
    ids, paths = store.ids, store.find_source_paths(store.ids)

    def find_subdirectory(path: str, label: str | None) -> str | None:
        directories, key = path.replace(os.sep, "/").split("/")[:-1], get_class_key(label or "")
        indices = [index for index, name in enumerate(directories) if label and get_class_key(name) == key]
        return get_name_key("".join(directories[indices[-1] + 1 :][:1])) if indices else None

    subdirectory_cache: dict[tuple[str, str | None], str | None] = {}
    keys: GroupKeys = []
    for row, label in zip(rows, _read_text_column(store, "label", rows), strict=True):
        song_path = ids[row] if ids[row].partition("/")[0] == label else paths.get(ids[row]) or ""
        cache_key = os.path.dirname(song_path), label
        keys.append(
            subdirectory_cache[cache_key]
            if cache_key in subdirectory_cache
            else subdirectory_cache.setdefault(cache_key, find_subdirectory(song_path, label))
        )
    return keys


def _drop_class_wide_keys(keys: GroupKeys, classes: Sequence[Hashable]) -> GroupKeys:
    """Replace with None each key that a whole class shares, such as rock/clips/, since it identifies no artist."""
    class_sizes, pair_counts = Counter(classes), Counter(zip(classes, keys, strict=True))
    return [
        None if pair_counts[class_name, key] == class_sizes[class_name] else key
        for class_name, key in zip(classes, keys, strict=True)
    ]


def _get_owner_keys(
    store: StoreReader, rows: np.ndarray, artists: GroupKeys, classes: Sequence[Hashable]
) -> dict[str, GroupKeys]:
    """Return the songs' artist keys, with album and directory keys as fallbacks for songs without an artist."""
    keys_by_source = {"artist": artists}
    if not all(artists):
        fallback_keys: dict[str, GroupKeys] = {
            "album": list(map(get_name_key, _read_text_column(store, "album", rows))),
            "folder": _get_subdirectory_keys(store, rows),
        }
        for source_name, keys in fallback_keys.items():
            pairs = zip(_drop_class_wide_keys(keys, classes), artists, strict=True)
            keys_by_source[source_name] = [None if artist else key for key, artist in pairs]
    return {source_name: keys for source_name, keys in keys_by_source.items() if any(keys)}


def _link_by_name(store: StoreReader, rows: np.ndarray, artists: GroupKeys) -> list[np.ndarray]:
    """Link songs with the same artist and title, and files whose names differ only in the audio extension."""
    ids, titles = [store.ids[row] for row in rows], _read_text_column(store, "title", rows)
    return [
        find_equal_key_pairs(
            [
                (artist, fold_name(title)) if artist and title else None
                for artist, title in zip(artists, titles, strict=True)
            ]
        ),
        find_equal_key_pairs(
            [os.path.splitext(song_id)[0] if get_suffix(song_id) in AUDIO_SUFFIXES else None for song_id in ids]
        ),
    ]


def _detect_albums(sketches: Sketches, group_ids: np.ndarray, has_owner: np.ndarray) -> np.ndarray:
    """Return a mask of the files that consist of whole songs from several of `group_ids`."""
    is_album, containments_by_row = np.zeros(len(group_ids), bool), defaultdict(list)
    durations = np.zeros(0) if sketches.sequences is None else sketches.sequences.seconds
    for containment in sorted(sketches.containments, key=lambda containment: containment.offset):
        if not containment.is_duplicate and (
            has_owner[containment.inner] or durations[containment.inner] >= _MIN_TRACK_SECONDS
        ):
            containments_by_row[containment.outer].append(containment)
    for outer_row, containments in containments_by_row.items():
        tracks = containments[:1]
        for candidate in containments:
            if candidate.offset >= tracks[-1].offset + 0.9 * durations[tracks[-1].inner]:
                tracks.append(candidate)
        track_rows = [track.inner for track in tracks]
        is_covered_by_tracks = len(track_rows) >= 3 and durations[track_rows].sum() >= 0.8 * durations[outer_row]
        is_album[outer_row] = len(set(group_ids[track_rows])) > 1 and (
            is_covered_by_tracks or durations[outer_row] >= _MIN_ALBUM_SECONDS
        )
    return is_album


def _group_by_audio(sketches: Sketches, is_album: np.ndarray) -> np.ndarray:
    """Return a group id for each song, shared by a recording's duplicates and excerpts."""
    pairs = [
        containment[:2]
        for containment in sketches.containments
        if containment.is_duplicate or not is_album[containment.outer]
    ]
    same_start_pairs = sketches.find_same_start_pairs(include_partly_read=True)
    return label_components(
        len(is_album), [np.array(pairs, int).reshape(-1, 2), same_start_pairs, sketches.find_equal_pairs()]
    )


def build_grouping(
    store: StoreReader,
    rows: np.ndarray,
    sketches: Sketches,
    classes: Sequence[Hashable],
    *,
    column: str | None,
    groups_by_owner: bool,
) -> Grouping:
    """Group by artist, or by `column` if it is set. If `groups_by_owner` is false, only duplicates are grouped."""
    song_count, artists = len(rows), list[Hashable | None](read_lead_artists(store, rows))
    keys_by_source = _get_owner_keys(store, rows, artists, classes) if column in (None, "artist") else {}
    if column and column != "artist":
        keys_by_source = {column: [fold_name(cell) or None for cell in _read_text_column(store, column, rows)]}
    owner_links = [find_equal_key_pairs(keys) for keys in keys_by_source.values()]
    owner_ids = label_components(song_count, owner_links)
    has_owner = np.isin(np.arange(song_count), [row for pairs in owner_links for row in pairs[:, 0]])
    links, has_placeholder = _link_by_name(store, rows, artists), np.zeros(song_count, bool)
    is_album = _detect_albums(sketches, owner_ids, has_owner)
    for content_ids in _group_by_audio(sketches, is_album), sketches.group_by_lyrics(song_count):
        is_placeholder = detect_placeholders(content_ids, owner_ids, has_owner) & groups_by_owner
        links.append(find_equal_key_pairs(np.where(is_placeholder, None, content_ids).tolist()))  # type: ignore[call-overload]
        has_placeholder |= is_placeholder
    group_ids = label_components(song_count, links + owner_links * groups_by_owner)
    artist_ids = np.where(np.array(artists, bool), label_components(song_count, [find_equal_key_pairs(artists)]), -1)
    group_source = next(iter(keys_by_source), None) if groups_by_owner else None
    return Grouping(
        group_source,
        group_ids,
        label_components(song_count, links),
        owner_ids,
        artist_ids,
        has_owner,
        has_placeholder,
        is_album,
    )
