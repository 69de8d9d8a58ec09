"""Step 3: decide the action for a song, given its matched row."""

from enum import Enum
from typing import NamedTuple

from ..base import hashing
from ..base.errors import to_printable
from ..features.plugins import create_missing_extractor_error
from ..inputs.song import Song
from ..store.records import ANY_FIELD, Failure, Record
from .disk import FileSystemCache, SourceState
from .extraction_config import ExtractionConfig
from .index import get_source_path, is_same_track_span


class Action(Enum):
    ADD = "added"
    UPDATE = "updated"
    MOVE = "moved"
    SKIP = "unchanged"
    FAIL = "failed"  # a recorded failure whose inputs are unchanged


class ExtractionTask(NamedTuple):
    action: Action
    state: SourceState
    stored_record: Record | None = None
    part_name: str = ""  # the part that contains the stored row
    has_same_audio: bool = False  # the audio equals the stored row's, ignoring tags
    reused_sets: frozenset[str] = frozenset()  # the sets whose values are copied from the stored row

    @property
    def song(self) -> Song:
        return self.state.song


def compute_failure_stamp(state: SourceState, config: ExtractionConfig) -> str:
    """Serialize the state that a content failure depends on. A failed song is retried when this string changes."""
    return f"{state.audio} {state.lyrics} {config.revisions} {state.text_hash} {state.song.encoding}"


def create_failure(song: Song, path: str | None, reason: str, stamp: str | None = None) -> Failure:
    return Failure(song.id, to_printable(path or song.origin), reason, stamp)


def compute_cells_hash(song: Song) -> str | None:
    return hashing.hash_text(repr(song.cells)) if song.cells else None


def _has_same_metadata(song: Song, record: Record) -> bool:
    metadata = (
        song.id,
        song.origin,
        song.row,
        song.label,
        song.artist,
        song.title,
        song.album,
        song.duration,
        song.encoding,
    )
    return (
        metadata
        == (
            record.id,
            record.origin,
            record.row,
            record.label,
            record.artist,
            record.title,
            record.album,
            record.duration,
            record.encoding,
        )
        and (song.given_by == record.given_by or ANY_FIELD in (record.given_by or ()))
        and (song.track and [*song.track]) == record.track
        and (song.cells is None or compute_cells_hash(song) == record.cells_hash)
    )


def _has_same_file(state: SourceState, record: Record, file_system: FileSystemCache) -> bool:
    """Return whether the audio file has the same content as the file of `record`.

    A sampled hash can miss an in-place edit, so a file with a sampled hash counts as changed if its mtime changed.
    """
    path, size = state.song.audio, state.audio[0]
    if path is None or size is None or size != record.audio_size or not is_same_track_span(state.song, record):
        return False
    if path == record.audio and (state.audio[1] == record.audio_time or file_system.is_sampled(path, size)):
        return state.audio[1] == record.audio_time
    return file_system.get_audio_hash(path, size, state.song.track) == record.audio_hash


def has_same_audio(state: SourceState, record: Record, file_system: FileSystemCache) -> bool:
    """Return whether the file has the same audio as the row, ignoring tags."""
    path = state.song.audio
    return _has_same_file(state, record, file_system) or bool(
        path and is_same_track_span(state.song, record) and file_system.has_same_payload(path, record)
    )


def _has_same_lyrics(state: SourceState, record: Record, file_system: FileSystemCache) -> bool:
    song = state.song
    if song.lyrics:
        has_same_content = (
            state.lyrics[0] == record.lyrics_size
            and file_system.get_file_hash(song.lyrics, record.lyrics_size or 0) == record.lyrics_hash
        )
        return has_same_content and song.encoding == record.encoding
    is_in_tags = song.text is None
    return state.text_hash == record.lyrics_hash and (not is_in_tags or _has_same_file(state, record, file_system))


def decide_task(
    state: SourceState,
    record: Record | None,
    part_name: str,
    config: ExtractionConfig,
    failure: Failure | None,
    file_system: FileSystemCache,
    *,
    retry_failed: bool,
) -> ExtractionTask:
    """Return the song's task, or raise if a required extractor is unavailable. `failure` is from an earlier run."""
    song = state.song
    has_same_metadata = record is None or _has_same_metadata(song, record)
    if failure and has_same_metadata and not retry_failed and failure.stamp == compute_failure_stamp(state, config):
        return ExtractionTask(Action.FAIL, state)
    if record is None:
        return _prepare_extractors(ExtractionTask(Action.ADD, state), config)
    current_sets = config.get_current_sets(record.revisions) | (
        config.lyrics_sets if song.keeps_lyrics else frozenset()
    )
    has_same_sources = (song.audio, *state.audio) == (record.audio, record.audio_size, record.audio_time) and (
        song.keeps_lyrics
        or (song.lyrics, *state.lyrics, state.text_hash)
        == (record.lyrics, record.lyrics_size, record.lyrics_time, None if record.lyrics else record.lyrics_hash)
    )
    if (
        has_same_sources
        and has_same_metadata
        and not failure
        and len(current_sets) == len(config.manifest.computed_sets)
    ):
        return ExtractionTask(Action.SKIP, state)
    is_same_audio = has_same_audio(state, record, file_system)
    reused_sets = config.audio_sets if is_same_audio else frozenset()
    if song.keeps_lyrics:
        reused_sets |= config.lyrics_sets
    elif config.text_sets and _has_same_lyrics(state, record, file_system):
        reused_sets |= config.text_sets  # recomputing the built-in sets is cheaper than checking them
    source_path = song.audio or song.lyrics or song.origin
    has_moved = bool(song.audio) == bool(record.audio) and (
        source_path != get_source_path(record) or song.row != record.row
    )
    is_move = has_moved and (
        is_same_audio and song.audio != record.audio if song.audio else _has_moved_lyrics(state, record, file_system)
    )
    task = ExtractionTask(
        Action.MOVE if is_move else Action.UPDATE, state, record, part_name, is_same_audio, reused_sets & current_sets
    )
    return _prepare_extractors(task, config)


def _has_moved_lyrics(state: SourceState, record: Record, file_system: FileSystemCache) -> bool:
    if state.song.lyrics and state.song.lyrics == record.lyrics:
        return False
    return _has_same_lyrics(state, record, file_system)


def _prepare_extractors(task: ExtractionTask, config: ExtractionConfig) -> ExtractionTask:
    for name, extractor in config.custom_extractors.items():
        if name not in task.reused_sets and (task.song.audio or name in config.lyrics_sets):
            if extractor is None:
                raise create_missing_extractor_error(name, task.song.id)
            extractor.prepare()
    return task
