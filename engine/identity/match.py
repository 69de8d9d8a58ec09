"""Step 2: match a song to a stored row, by content if the content has moved, and otherwise by location."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from typing import Literal

from ..base.paths import is_table
from ..inputs.song import Song, is_numbered_row
from ..store.records import UNKNOWN, Record
from .disk import FileSystemCache, SourceState, is_missing_or_empty
from .index import ContentKey, StoreIndex, get_content_key, get_source_path, is_same_track_span

DEFERRED: Literal["deferred"] = "deferred"
_MAX_READS_PER_MISSING_FILE, _EXTRA_READ_COUNT = 4, 1000  # limits the files that `_find_retagged_rows` hashes


def _find_by_audio_path(song: Song, index: StoreIndex) -> Record | None:
    """Return the row with the song's audio path. Embedded audio is excluded: its path is an unstable row number."""
    is_embedded_audio = is_table(song.origin) and (song.audio or "").startswith(song.origin + "/")
    return None if song.track or is_embedded_audio else index.by_audio.get(song.audio)


def _get_primary_file_size(state: SourceState) -> int | None:
    return state.audio[0] if state.song.audio else state.lyrics[0]


def _get_content_key(state: SourceState, file_system: FileSystemCache) -> ContentKey:
    song, size = state.song, _get_primary_file_size(state)
    if song.audio:
        return size, file_system.get_audio_hash(song.audio, size or 0, song.track)
    return size, file_system.get_file_hash(song.lyrics, size or 0) if song.lyrics else state.text_hash


def has_same_content(state: SourceState, record: Record, file_system: FileSystemCache) -> bool:
    song = state.song
    if (
        bool(song.audio) != bool(record.audio)
        or _get_primary_file_size(state) != get_content_key(record)[0]
        or not is_same_track_span(song, record)
    ):
        return False
    current_path_and_mtime = (song.audio, state.audio[1]) if song.audio else (song.lyrics, state.lyrics[1])
    stored_path_and_mtime = (record.audio, record.audio_time) if song.audio else (record.lyrics, record.lyrics_time)
    return (
        current_path_and_mtime == stored_path_and_mtime and current_path_and_mtime[0] is not None
    ) or _get_content_key(state, file_system) == get_content_key(record)


def _find_retagged_rows(song: Song, index: StoreIndex, file_system: FileSystemCache) -> list[Record]:
    """Return the rows of files that were both moved to `song.audio` and retagged, as taggers do.

    Matching requires hashing the file, so the number of files hashed is limited in proportion to the missing files.
    """
    if (
        not song.audio
        or song.track
        or not (records_by_payload_hash := index.find_missing_audio(file_system.is_missing))
    ):
        return []
    is_within_read_limit = (
        song.audio in file_system.payload_hashes
        or len(file_system.payload_hashes)
        < _MAX_READS_PER_MISSING_FILE * len(records_by_payload_hash) + _EXTRA_READ_COUNT
    )
    return records_by_payload_hash.get(file_system.get_payload_hash(song.audio), []) if is_within_read_limit else []


def match_song(
    state: SourceState,
    index: StoreIndex,
    claimed_ids: Container[str],
    file_system: FileSystemCache,
    *,
    follow_swaps: bool,
) -> Record | Literal["deferred"] | None:
    """Return the matching row, None for a new song, or `DEFERRED` if the match depends on later songs."""
    if not index.by_id:
        return None
    song = state.song

    def filter_unclaimed(record: Record | None) -> Record | None:
        return None if record is None or record.id in claimed_ids else record

    key_match = filter_unclaimed(index.by_key.get(song.key))
    has_explicit_id = song.row and not is_numbered_row(song.row)
    if is_numbered_row(song.row) and not song.audio:
        lookup_key = state.text_hash, song.title, song.artist
        if key_match and lookup_key == (key_match.lyrics_hash, key_match.title, key_match.artist):
            return key_match
        identical_rows = index.numbered_rows.get(lookup_key, [])
        while identical_rows and identical_rows[-1].id in claimed_ids:
            identical_rows.pop()  # avoids quadratic time on thousands of identical placeholders
        if identical_rows and (
            identical_rows[-1].origin == song.origin or file_system.is_missing(identical_rows[-1].origin)
        ):
            return identical_rows[-1]
    elif key_match and (has_explicit_id or not follow_swaps or has_same_content(state, key_match, file_system)):
        return key_match
    id_match = filter_unclaimed(index.by_id.get(song.id))
    audio_match = filter_unclaimed(_find_by_audio_path(song, index))
    for record in () if key_match else filter(None, (id_match, audio_match)):
        is_in_other_input = record.origin != song.origin and record.audio is not None and record.audio == song.audio
        if (is_in_other_input or file_system.is_missing(get_source_path(record))) and has_same_content(
            state, record, file_system
        ):
            return record
    if key_match or id_match or audio_match or song.lyrics in index.by_lyrics:
        return DEFERRED
    if (_get_primary_file_size(state) or state.text_hash) not in index.sizes_and_text_hashes:
        return DEFERRED if follow_swaps and _find_retagged_rows(song, index, file_system) else None
    _get_content_key(state, file_system)  # raises OSError early if the file is unreadable
    return DEFERRED


def find_moved_origins(move_counts: Counter[tuple[str, str]], index: StoreIndex) -> dict[str, str]:
    """Map each missing origin to its rows' most common new origin. `move_counts` counts rows by (old, new) origin."""
    move_counts = Counter(
        {
            (old_origin, new_origin): row_count
            for (old_origin, new_origin), row_count in move_counts.items()
            if is_table(old_origin) == is_table(new_origin)
        }
    )
    moved_row_counts: Counter[str] = Counter()
    for (old_origin, _), row_count in move_counts.items():
        moved_row_counts[old_origin] += row_count
    return {
        old_origin: new_origin
        for (old_origin, new_origin), _ in reversed(move_counts.most_common())
        if 2 * moved_row_counts[old_origin] >= index.row_count_by_origin[old_origin] and is_missing_or_empty(old_origin)
    }


class _RowAssignment:
    """A one-to-one assignment of rows to songs."""

    def __init__(self, states: Sequence[SourceState], claimed_ids: Container[str]) -> None:
        self.states, self._claimed_ids = states, claimed_ids
        self.record_by_song_index: dict[int, Record] = {}
        self.assigned_ids: set[str] = set()

    def is_unassigned(self, record: Record) -> bool:
        return record.id not in self._claimed_ids and record.id not in self.assigned_ids

    def assign_rows(self, get_candidates: Callable[[SourceState], Iterable[Record | None]]) -> None:
        for song_index, state in enumerate(self.states):
            if song_index not in self.record_by_song_index and (
                record := next(filter(self.is_unassigned, filter(None, get_candidates(state))), None)
            ):
                self.record_by_song_index[song_index] = record
                self.assigned_ids.add(record.id)

    def unassign_row(self, song_index: int) -> None:
        self.assigned_ids.remove(self.record_by_song_index.pop(song_index).id)


def match_deferred_songs(
    states: Sequence[SourceState],
    index: StoreIndex,
    claimed_ids: Container[str],
    file_system: FileSystemCache,
    *,
    seen_paths: Container[str],
    origins: Collection[str],
    move_counts: Counter[tuple[str, str]],
) -> list[Record | None]:
    """Match the songs that `match_song` deferred. `seen_paths` contains all song files of this run's `origins`."""
    assignment = _RowAssignment(states, claimed_ids)

    def has_same_path(state: SourceState, record: Record | None) -> bool:
        return record is not None and get_source_path(record) == (state.song.audio or state.song.lyrics)

    assignment.assign_rows(
        lambda state: (
            record
            for record in (index.by_id.get(state.song.id), _find_by_audio_path(state.song, index))
            if record and has_same_path(state, record) and has_same_content(state, record, file_system)
        )
    )
    _assign_by_content(assignment, index, file_system, seen_paths, origins)
    assignment.assign_rows(lambda state: _find_by_location(state, index))
    assignment.assign_rows(lambda state: _find_retagged_rows(state.song, index, file_system))
    new_move_counts = Counter(
        (record.origin, states[song_index].song.origin)
        for song_index, record in assignment.record_by_song_index.items()
    )
    moved_origins = find_moved_origins(move_counts + new_move_counts, index)
    assignment.assign_rows(
        lambda state: [
            record
            for record in [index.by_id.get(state.song.id)]
            if record and record.origin in moved_origins and file_system.is_missing(get_source_path(record))
        ]
    )
    return [assignment.record_by_song_index.get(song_index) for song_index in range(len(states))]


def _assign_by_content(
    assignment: _RowAssignment,
    index: StoreIndex,
    file_system: FileSystemCache,
    seen_paths: Container[str],
    origins: Collection[str],
) -> None:
    song_sizes = {_get_primary_file_size(state) for state in assignment.states}
    previously_assigned_indices = set(assignment.record_by_song_index)
    displaced_rows: dict[tuple, list[Record]] = defaultdict(list)  # rows whose file may have moved or been replaced
    for record in filter(assignment.is_unassigned, index.by_id.values()):
        source_path, content_key = get_source_path(record), get_content_key(record)
        if content_key[0] in song_sizes and (
            source_path in seen_paths or source_path in origins or file_system.is_missing(source_path)
        ):
            for tiebreak_key in _get_tiebreak_keys(
                record.id, record.title, record.artist, is_text=is_table(source_path)
            ):
                displaced_rows[content_key, *tiebreak_key].append(record)
    displaced_sizes = {content_key[0] for content_key, *_ in displaced_rows}

    def iter_candidates(state: SourceState, key_index: int) -> Iterable[Record]:
        song = state.song
        if _get_primary_file_size(state) in displaced_sizes:
            tiebreak_key = _get_tiebreak_keys(
                song.id, song.title, song.artist, is_text=not (song.audio or song.lyrics)
            )[key_index]
            records = displaced_rows.get((_get_content_key(state, file_system), *tiebreak_key), [])
            while records:
                yield records.pop()

    for key_index in range(3):
        assignment.assign_rows(lambda state, key_index=key_index: iter_candidates(state, key_index))  # type: ignore[misc]
    # An overwritten file keeps its row, unless the row was assigned to another song.
    key_matches = {
        song_index: index.by_key.get(assignment.states[song_index].song.key)
        for song_index in assignment.record_by_song_index.keys() - previously_assigned_indices
    }
    key_matches = {
        song_index: record for song_index, record in key_matches.items() if record and not is_numbered_row(record.row)
    }
    while reverted_indices := [
        song_index for song_index, record in key_matches.items() if record and assignment.is_unassigned(record)
    ]:
        for song_index in reverted_indices:
            assignment.unassign_row(song_index)
            del key_matches[song_index]


def _get_tiebreak_keys(song_id: str, title: str | None, artist: str | None, *, is_text: bool) -> list[tuple]:
    """Return the keys that break ties between rows of equal content, highest priority first.

    If `is_text`, the last key still requires the same title and artist, because different songs can have equal text.
    """
    return [(0, song_id), (1, os.path.basename(song_id)), (2, title, artist) if is_text else (2,)]


def _find_by_location(state: SourceState, index: StoreIndex) -> Iterable[Record | None]:
    song, id_match = state.song, index.by_id.get(state.song.id)
    has_same_source = id_match and id_match.origin == song.origin and id_match.row == song.row
    yield id_match if id_match and id_match.key == song.key else index.by_key.get(song.key)
    yield _find_by_audio_path(song, index)
    lyrics_match = index.by_lyrics.get(song.lyrics)
    if lyrics_match and (not lyrics_match.audio or (not song.audio and is_table(song.origin))):
        yield lyrics_match
    if id_match and ((has_same_source and "\\x" not in song.id) or id_match.origin == UNKNOWN):
        yield id_match  # a retargeted symlink, or a row whose records file was missing
