"""Step 1: merge a song's fields from all of its inputs, in this run and in earlier runs.

Precedence, highest first: `attach`, a table, a directory, its subdirectories. Fields that are empty in the
highest-precedence input are filled from the other inputs.
"""

import os
import re
from collections.abc import Container, Iterator, Sequence

from ..base.paths import is_table
from ..inputs.song import Input, Song
from ..store.records import ANY_FIELD, ATTACHED_ORIGIN, UNKNOWN, Record
from .disk import FileSystemCache, SourceState, stat_sources
from .prune_policy import InputCoverage

_MERGED_FIELDS = ("audio", "label", "artist", "title", "album", "duration")  # lyrics are merged separately


def merge_inputs(inputs: Sequence[Input]) -> Iterator[Song | None]:
    """Yield each song once, and None for each duplicate. Tables are yielded first, and are streamed."""
    directory_songs = [song for source in inputs if not is_table(source.origin) for song in source.songs]
    directory_song_by_file = {
        path: song for song in reversed(directory_songs) if not song.track for path in (song.audio, song.lyrics) if path
    }
    paired_lyrics = {song.lyrics for song in directory_songs if song.audio}
    seen_keys: set[str] = set()
    table_by_file: dict[str, str] = {}  # the first table that lists each file
    for song in (song for source in inputs if is_table(source.origin) for song in source.songs):
        if directory_song := directory_song_by_file.get(song.audio or song.lyrics or ""):
            song = _fill_missing_fields(song, directory_song)
        path, key = song.audio or song.lyrics, song.key
        if key in seen_keys or (path and not song.row and table_by_file.get(path, song.origin) != song.origin):
            yield None
            continue
        seen_keys.add(key)
        for file_path in (song.audio, song.lyrics) if path else ():
            table_by_file.setdefault(file_path or "", song.origin)
        yield song
    for song in directory_songs:
        if song.audio or song.problem or song.lyrics not in paired_lyrics:
            yield None if song.key in seen_keys or song.key in table_by_file else song
            seen_keys.add(song.key)


def _fill_missing_fields(song: Song, fallback_song: Song) -> Song:
    field_names = _MERGED_FIELDS if song.text is not None else (*_MERGED_FIELDS, "lyrics")
    filled_fields = {
        name: value for name in field_names if getattr(song, name) is None and (value := getattr(fallback_song, name))
    }
    return (
        song._replace(**filled_fields, given_by=dict.fromkeys(filled_fields, fallback_song.origin))
        if filled_fields
        else song
    )


def _is_directory(origin: str) -> bool:
    return origin not in (ATTACHED_ORIGIN, UNKNOWN) and not is_table(origin)


def _has_precedence(stored_origin: str, current_origin: str) -> bool:
    if not _is_directory(stored_origin):
        return stored_origin == ATTACHED_ORIGIN or (stored_origin != UNKNOWN and not is_table(current_origin))
    return not is_table(current_origin) and not stored_origin.startswith(current_origin + os.sep)


def _is_same_id(stored_id: str, proposed_id: str) -> bool:
    """Compare ids, ignoring the directory prefix that a parent input or an id collision adds."""
    return stored_id == proposed_id or any(
        f"/{longer_id}".endswith(f"/{shorter_id}")
        for base_id in (stored_id, re.sub(r"#\d+$", "", stored_id))
        for longer_id, shorter_id in ((base_id, proposed_id), (proposed_id, base_id))
    )


def merge_stored_fields(
    song: Song, record: Record, file_system: FileSystemCache, pruned_origins: Container[str] | None = None
) -> Song:
    """Return `song` merged with the fields of `record` that came from inputs that do not list the song in this run.

    A prune passes `pruned_origins`, whose stored fields are dropped, as are ids inherited from earlier runs.
    """
    given_by, stored_given_by = dict(song.given_by or {}), record.given_by or {}
    current_origins = {song.origin, *given_by.values()}
    has_moved = record.audio != song.audio if record.audio and song.audio else record.lyrics not in (song.lyrics, None)
    has_new_audio = bool(song.audio) and not record.audio

    def get_field_origin(name: str) -> str:
        is_origin_unknown = ANY_FIELD in stored_given_by and song.origin == record.origin and is_table(record.origin)
        return stored_given_by.get(name) or (
            UNKNOWN if is_origin_unknown and name in song.missing_fields else record.origin
        )

    def is_still_valid(origin: str) -> bool:
        is_superseded = origin in current_origins or (pruned_origins is not None and origin in pruned_origins)
        return not is_superseded and not (_is_directory(origin) and (has_moved or has_new_audio))

    changes: dict = {"encoding": song.encoding or record.encoding}
    for name in _MERGED_FIELDS if stored_given_by or record.origin != song.origin else ():
        value, field_origin = getattr(record, name), get_field_origin(name)
        if value is not None and is_still_valid(field_origin):
            current_value = getattr(song, name)
            has_precedence = _has_precedence(field_origin, given_by.get(name, song.origin))
            if current_value is None or (has_precedence and (name != "audio" or current_value == value)):
                changes[name], given_by[name] = value, field_origin
    if record.lyrics_hash and (field_origin := get_field_origin("lyrics")):
        lyrics_origin = given_by.get("lyrics", song.origin)
        if _should_keep_lyrics(
            song,
            record,
            field_origin,
            is_still_valid(field_origin) and _has_precedence(field_origin, lyrics_origin),
            file_system,
        ) and (pruned_origins is None or (field_origin not in pruned_origins and field_origin not in current_origins)):
            path = None if record.lyrics is None or file_system.is_missing(record.lyrics) else record.lyrics
            changes |= {"lyrics": path, "text": None, "keeps_lyrics": path is None}
            given_by["lyrics"] = field_origin
    if is_still_valid(record.origin) and _has_precedence(record.origin, song.origin):
        changes |= {"id": record.id, "origin": record.origin, "row": record.row}
        present_fields = (name for name in (*_MERGED_FIELDS, "lyrics") if getattr(song, name) is not None)
        given_by = dict.fromkeys(present_fields, song.origin) | given_by
    elif not (has_moved or has_new_audio) and _should_keep_id(song, record, is_pruning=pruned_origins is not None):
        changes["id"] = record.id
    if (
        record.origin == song.origin
        and "label" in song.missing_fields
        and _is_directory(record.origin)
        and record.id == song.id
    ):
        # Keep the label from a run on `corpus/*`. A run on `corpus/rock` alone derives no label.
        changes.setdefault("label", song.label or record.label)
    origin = changes.get("origin", song.origin)
    return song._replace(
        **changes,
        given_by={name: field_origin for name, field_origin in given_by.items() if field_origin != origin} or None,
    )


def _should_keep_id(song: Song, record: Record, *, is_pruning: bool) -> bool:
    if song.row is not None and song.row != record.row:  # the table's id or row number changed
        return False
    if is_pruning:
        return False
    has_new_origin = record.origin != song.origin and song.audio is not None and song.audio == record.audio
    return has_new_origin or _is_same_id(record.id, song.id)


def _should_keep_lyrics(
    song: Song, record: Record, field_origin: str, has_precedence: bool, file_system: FileSystemCache
) -> bool:
    """Return whether to keep the stored lyrics. Lyrics count as deleted only if their source is available."""
    if not song.audio:
        return False
    if song.lyrics or song.text is not None:
        return has_precedence and not (record.lyrics and file_system.is_missing(record.lyrics))
    if field_origin == song.origin and "lyrics" not in song.missing_fields:
        return False  # the table cell is empty
    is_sidecar = record.lyrics and os.path.dirname(record.lyrics) == os.path.dirname(record.audio or song.audio)
    is_detached = is_sidecar and (song.audio != record.audio or file_system.is_missing(record.lyrics or ""))
    return not (is_detached and (field_origin == song.origin or not is_table(field_origin)))


def merge_stored_state(
    state: SourceState, record: Record, file_system: FileSystemCache, pruned_origins: InputCoverage | None = None
) -> SourceState:
    song, merged_song = state.song, merge_stored_fields(state.song, record, file_system, pruned_origins)
    has_same_sources = (song.audio, song.lyrics, song.text) == (merged_song.audio, merged_song.lyrics, merged_song.text)
    return state._replace(song=merged_song) if has_same_sources else stat_sources(merged_song)
