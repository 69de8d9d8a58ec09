"""Converts a batch of songs to rows. Local threads, Dask workers and `predict` all call `process_batch`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from io import FileIO
from typing import Any

import numpy as np
import pyarrow as pa

from ..base import column_types, hashing
from ..base.errors import MusicError
from ..base.settings import get_lyrics_duration
from ..base.song_files import open_song_file, stat_open_file
from ..extractor.interface import ExtractorError
from ..identity.decide import ExtractionTask, compute_cells_hash, compute_failure_stamp, create_failure
from ..identity.extraction_config import ExtractionConfig
from ..inputs.song import hash_track
from ..lyrics import decoding
from ..lyrics.cleaning.pipeline import clean_lyrics
from ..store.records import OUTDATED, Failure, Record, join_revisions, split_revisions
from ..store.rows import (
    ReplacedRow,
    RowBatch,
    build_code_column,
    build_segment_column,
    build_vector_column,
    build_word_count_column,
)
lazy from ..audio.analysis import AudioAnalysis, AudioResult
lazy from ..audio.audio_file import AudioFile
lazy from ..audio.containers.payload import compute_payload_hash
lazy from ..audio.containers.tags import AudioTags
lazy from ..lyrics.analysis import analyse_lyrics  # loads the dictionary

# The audio imports are lazy, so that a lyrics-only run loads no audio library. A dataclass evaluates its annotations,
# which would trigger those imports. A type alias is evaluated only on demand.
type _OptionalTags = AudioTags | None
type _OptionalAudio = AudioResult | None
type FileState = tuple[int | None, int | None, str | None]  # size, mtime and hash


@dataclass(frozen=True)
class BatchHooks:
    """Callbacks from a batch to the run that submitted it."""

    raise_if_cancelled: Callable[[], None] = lambda: None  # called periodically; raises to cancel the batch
    on_decode: Callable[[str], None] = lambda path: None  # called with the path before decoding, and with "" after


@dataclass(slots=True)
class _RowDraft:
    task: ExtractionTask
    audio_state: FileState = (None, None, None)
    lyrics_state: FileState = (None, None, None)
    payload_hash: str | None = None
    tags: _OptionalTags = None
    audio: _OptionalAudio = None  # None unless the audio was decoded
    seconds: float | None = None
    audio_notes: Sequence[str] = ()
    lyrics_notes: Sequence[str] = ()
    text: str | None = None
    failure: Failure | None = None
    is_discarded: bool = False  # an extractor failed, so the row is discarded


def _compute_hashes(file: FileIO, size: int, task: ExtractionTask, config: ExtractionConfig) -> tuple[str, str | None]:
    path = task.song.audio or ""
    reads_partially = config.settings.reads_partially
    is_fully_read = not (
        hashing.is_uncompressed(path) or hashing.is_sampled(path, size, reads_partially=reads_partially)
    )
    content_hash = hash_track(hashing.hash_file(file, path, size, reads_partially=reads_partially), task.song.track)
    return content_hash, compute_payload_hash(file) if is_fully_read else None


def _read_audio(draft: _RowDraft, path: str, config: ExtractionConfig, hooks: BatchHooks) -> None:
    task, settings = draft.task, config.settings
    old_record = task.stored_record if task.has_same_audio else None
    extractors = [
        extractor
        for extractor in config.extractors
        if extractor.modality == "audio" and extractor.name not in task.reused_sets
    ]
    hooks.on_decode(path)
    try:
        with open_song_file(path) as file:
            file_stat = stat_open_file(file, path)
            is_unchanged = old_record and (old_record.audio_size, old_record.audio_time) == file_stat
            content_hash, payload_hash = (
                (old_record.audio_hash, old_record.payload_hash)
                if old_record and is_unchanged
                else _compute_hashes(file, file_stat[0], task, config)
            )
            audio_file = AudioFile(file)
            tags, track = audio_file.read_tags(task.song.encoding), task.song.track
            if old_record and not extractors:
                draft.seconds, draft.audio_notes = old_record.seconds, old_record.audio_notes
            else:
                create_analysis = partial(
                    AudioAnalysis, extractors, settings, may_use_disk=bool(config.manifest.frame_sets)
                )
                draft.audio = audio_file.analyse(
                    create_analysis,
                    seek=settings.reads_partially,
                    span=track and track[:2],
                    raise_if_cancelled=hooks.raise_if_cancelled,
                )
                draft.seconds, draft.audio_notes = draft.audio.seconds, draft.audio.notes
    finally:
        hooks.on_decode("")
    draft.tags = tags.to_track_tags(track.genre) if track else tags
    draft.audio_state, draft.payload_hash = (*file_stat, content_hash), payload_hash


def _read_lyrics(draft: _RowDraft, *, needs_text: bool) -> None:
    song, old_record = draft.task.song, draft.task.stored_record
    if song.keeps_lyrics and old_record:
        draft.lyrics_state = (old_record.lyrics_size, old_record.lyrics_time, old_record.lyrics_hash)
        draft.lyrics_notes = old_record.lyrics_notes
    elif song.lyrics:
        with open_song_file(song.lyrics) as file:
            size, mtime = stat_open_file(file, song.lyrics)
            data = decoding.read_bounded(file, size) if needs_text else b""
        draft.text = clean_lyrics(decoding.decode_text(data, song.encoding)) if needs_text else None
        draft.lyrics_state = size, mtime, hashing.hash_bytes(data)
    elif song.text is not None:
        draft.text = clean_lyrics(song.text) if needs_text else None
        draft.lyrics_state = None, None, draft.task.state.text_hash
    elif needs_text and draft.tags and draft.tags.lyrics:
        draft.text = clean_lyrics(draft.tags.lyrics)


def _record_failure(draft: _RowDraft, path: str | None, error: Exception, config: ExtractionConfig) -> None:
    """Set `draft.failure`. I/O and extractor errors are transient and get no stamp, so the next run retries them."""
    reason = f"read failed: {error.strerror or error}" if isinstance(error, OSError) else str(error)
    is_transient = isinstance(error, OSError | ExtractorError)
    if is_transient or draft.failure is None:
        draft.failure = create_failure(
            draft.task.song, path, reason, None if is_transient else compute_failure_stamp(draft.task.state, config)
        )
    draft.is_discarded |= isinstance(error, ExtractorError)


def _create_draft(task: ExtractionTask, config: ExtractionConfig, hooks: BatchHooks) -> _RowDraft:
    draft, song = _RowDraft(task), task.song
    if song.audio:
        try:
            _read_audio(draft, song.audio, config, hooks)
        except (MusicError, OSError) as error:
            _record_failure(draft, song.audio, error, config)
    try:
        _read_lyrics(draft, needs_text=bool(config.lyrics_sets))
    except (MusicError, OSError) as error:
        _record_failure(draft, song.lyrics or song.audio, error, config)
    return draft


def _should_emit_row(draft: _RowDraft) -> bool:
    """Return whether to emit a row. If one modality failed, emit the other unless stored values would be dropped."""
    if draft.failure is None:
        return True
    old_record = draft.task.stored_record
    has_audio, has_lyrics = draft.seconds is not None, draft.text is not None
    would_drop_data = old_record and (
        (not has_audio and (old_record.audio_hash or not old_record.revisions))
        or (old_record.lyrics_hash and not draft.lyrics_state[2])
    )
    return (has_audio or has_lyrics) and not would_drop_data and not draft.is_discarded


def _compute_revisions(draft: _RowDraft, config: ExtractionConfig) -> str:
    song, old_record = draft.task.song, draft.task.stored_record
    if not (song.keeps_lyrics and old_record):
        return config.revisions
    old_revisions, new_revisions = (
        split_revisions(revisions, config.manifest.computed_sets)
        for revisions in (old_record.revisions, config.revisions)
    )
    if get_lyrics_duration(old_record.duration, old_record.seconds) != get_lyrics_duration(
        song.duration, draft.seconds
    ):
        # The duration changed, so the stored words_per_minute is outdated.
        old_revisions = {name: revision and OUTDATED for name, revision in old_revisions.items()}
    return join_revisions(
        (old_revisions if name in config.lyrics_sets else new_revisions)[name] for name in new_revisions
    )


def _build_record(draft: _RowDraft, config: ExtractionConfig) -> Record:
    song, old_record = draft.task.song, draft.task.stored_record
    lyrics_path = old_record.lyrics if song.keeps_lyrics and old_record else song.lyrics
    cells_hash = old_record.cells_hash if song.cells is None and old_record else compute_cells_hash(song)
    source_fields = song.audio, *draft.audio_state, lyrics_path, *draft.lyrics_state, song.encoding
    metadata_fields = song.label, song.artist, song.title, song.duration
    analysis_fields = _compute_revisions(draft, config), draft.seconds, draft.audio_notes, draft.lyrics_notes
    return Record._make(
        (
            song.id,
            song.origin,
            song.row,
            *source_fields,
            *metadata_fields,
            *analysis_fields,
            song.album,
            cells_hash,
            song.given_by,
            song.track,
            draft.payload_hash,
        )
    )


def _build_replaced_row(task: ExtractionTask, record: Record, config: ExtractionConfig) -> ReplacedRow | None:
    if task.stored_record is None:
        return None
    manifest = config.manifest
    updated_columns = (
        map(manifest.resolve_column_name, task.song.cells or ())
        if record.cells_hash != task.stored_record.cells_hash
        else ()
    )
    if task.stored_record.audio_hash:
        changed_modality = (
            None if task.has_same_audio or record.audio_hash in (None, task.stored_record.audio_hash) else "audio"
        )
    else:
        changed_modality = None if record.lyrics_hash in (None, task.stored_record.lyrics_hash) else "lyrics"
    return ReplacedRow(
        task.part_name,
        task.stored_record.id,
        task.reused_sets.union(manifest.attached_names).difference(updated_columns),
        changed_modality,
    )


def _build_lyrics_columns(drafts: Sequence[_RowDraft], config: ExtractionConfig) -> dict[str, Any]:
    if all(draft.text is None for draft in drafts):
        return {}
    extractors = [extractor for extractor in config.extractors if extractor.modality == "lyrics"]
    durations = np.array([get_lyrics_duration(draft.task.song.duration, draft.seconds) for draft in drafts], float)
    reused_sets = [draft.task.reused_sets for draft in drafts] if config.text_sets else ()
    analysis = analyse_lyrics(
        [draft.text or "" for draft in drafts], durations, extractors, config.settings.profanity, reused_sets
    )
    for draft, notes in zip(drafts, analysis.notes, strict=True):
        if draft.text is not None:
            draft.lyrics_notes = notes
    for draft_index, error in analysis.errors.items():
        _record_failure(
            drafts[draft_index],
            drafts[draft_index].task.song.lyrics or drafts[draft_index].task.song.audio,
            error,
            config,
        )
    return {
        extractor.name: build_vector_column(analysis.features[extractor.name][analysis.has_words], analysis.has_words)
        if extractor.values
        else build_word_count_column(analysis.terms, analysis.has_words)
        for extractor in extractors
    }


def _build_audio_columns(drafts: Sequence[_RowDraft], config: ExtractionConfig) -> dict[str, Any]:
    results, arrays = [draft.audio for draft in drafts], {}
    for name in config.audio_sets if any(results) else ():
        song_features = [
            (result.times, result.features[name]) if result and name in result.features else None for result in results
        ]
        if not any(song_features) or name in config.manifest.frame_sets:
            continue
        if config.manifest.sets[name].shape == "segments":
            arrays[name] = build_segment_column(song_features)
        elif config.manifest.sets[name].shape == "codes":
            arrays[name] = build_code_column([features[1] if features else None for features in song_features])
        else:
            presence_mask = np.array([features is not None for features in song_features])
            arrays[name] = build_vector_column(
                np.array([features[1] for features in song_features if features], np.float32), presence_mask
            )
    return arrays


def _build_custom_columns(drafts: Sequence[_RowDraft], config: ExtractionConfig) -> dict[str, Any]:
    manifest, cells_by_song = config.manifest, [draft.task.song.cells or {} for draft in drafts]
    names_by_column: dict[str, list[str]] = {}
    for name in set().union(*cells_by_song):
        names_by_column.setdefault(manifest.resolve_column_name(name), []).append(name)
    return {
        column: column_types.build_array(
            [cells.get(names[0]) for cells in cells_by_song]
            if len(names) == 1
            else [next((cells[name] for name in names if name in cells), None) for cells in cells_by_song],
            manifest.columns[column],
        )
        for column, names in names_by_column.items()
        if column in manifest.columns
    }


def process_batch(
    tasks: Sequence[ExtractionTask], config: ExtractionConfig, hooks: BatchHooks = BatchHooks()
) -> RowBatch:
    all_drafts = [_create_draft(task, config, hooks) for task in tasks]
    drafts = list(filter(_should_emit_row, all_drafts))
    values_by_column = (
        _build_lyrics_columns(drafts, config)
        | _build_audio_columns(drafts, config)
        | _build_custom_columns(drafts, config)
    )
    songs, tags = [draft.task.song for draft in drafts], [draft.tags for draft in drafts]
    values_by_column |= {
        "id": [song.id for song in songs],
        "label": [song.label for song in songs],
        "artist": [
            song.artist or (song_tags and song_tags.artist) for song, song_tags in zip(songs, tags, strict=True)
        ],
        "title": [song.title or (song_tags and song_tags.title) for song, song_tags in zip(songs, tags, strict=True)],
        "album": [song.album or (song_tags and song_tags.album) for song, song_tags in zip(songs, tags, strict=True)],
        "genre_tag": [song_tags and song_tags.genre for song_tags in tags],
        "duration": [song.duration or draft.seconds for song, draft in zip(songs, drafts, strict=True)],
        "notes": [[*draft.audio_notes, *draft.lyrics_notes] for draft in drafts],
    }
    schema = config.manifest.schema
    arrays = [
        values_by_column[field.name] if field.name in values_by_column else pa.nulls(len(drafts), field.type)
        for field in schema
    ]
    table = pa.table(arrays, schema=schema)
    if any(draft.is_discarded for draft in drafts):
        table = table.filter([not draft.is_discarded for draft in drafts])
        drafts = [draft for draft in drafts if not draft.is_discarded]
    records = [_build_record(draft, config) for draft in drafts]
    return RowBatch(
        table,
        records,
        [_build_replaced_row(draft.task, record, config) for draft, record in zip(drafts, records, strict=True)],
        {draft.task.song.key: draft.failure for draft in all_drafts if draft.failure},
        sum(draft.audio.seconds for draft in drafts if draft.audio),
        {
            name: [draft.audio.features.get(name) if draft.audio else None for draft in drafts]
            for name in config.manifest.frame_sets
        },
    )


def create_failed_rows(
    tasks: Sequence[ExtractionTask], config: ExtractionConfig, reason: str, *, is_content_failure: bool
) -> RowBatch:
    failures = {
        task.song.key: create_failure(
            task.song,
            task.song.audio,
            reason,
            compute_failure_stamp(task.state, config) if is_content_failure else None,
        )
        for task in tasks
    }
    return RowBatch(config.manifest.schema.empty_table(), [], [], failures)
