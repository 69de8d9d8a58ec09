"""Feature extraction without a store. This module never writes to disk."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.errors import MusicError, format_counts
from ..base.log import logger
from ..base.result import Result
from ..base.settings import get_lyrics_duration
from ..extractor.feature_set import TERMS
from ..identity.extraction_config import ExtractionConfig
from ..identity.index import StoreIndex
from ..identity.planner import Planner, RunPolicy
from ..inputs.discovery import count_skipped, discover_inputs
from ..inputs.song import InputOptions
from ..lyrics import texts
from ..lyrics.cleaning.pipeline import clean_lyrics
from ..store import manifest_changes
from ..store.reader import StoreReader
from ..store.records import Failure
from ..store.rows import RowBatch, build_word_count_column
from ..store.terms import TermCounts
from .batch import BatchHooks, process_batch
from .extraction import check_inputs_not_empty
from .pipeline import ExtractionPipeline
from .summary import Progress
lazy from ..audio.sources import analyse_with_tags
lazy from ..lyrics.analysis import analyse_lyrics

_FLUSH_ROW_COUNT = 4096


def extract_inputs(
    paths: list[str],
    config: ExtractionConfig,
    options: InputOptions,
    thread_count: int,
    on_rows: Callable[[StoreReader], None],
    on_progress: Callable[[Progress], None] | None = None,
    column: str | None = None,
) -> tuple[list[Failure], list[str]]:
    """Pass batches of about `_FLUSH_ROW_COUNT` extracted rows to `on_rows`. Return the failures and remarks.

    `column` is the only user-defined table column that the rows include.
    """
    inputs = discover_inputs(paths, lambda origin: options, with_columns=bool(column))
    check_inputs_not_empty(inputs, paths)
    for source in inputs if column else ():
        selected_columns = {
            name: column_type
            for name, column_type in source.columns.items()
            if config.manifest.resolve_column_name(name).casefold() == str(column).casefold()
        }
        config = ExtractionConfig(manifest_changes.add_columns(config.manifest, selected_columns), config.extractors)
    pending_batches: list[RowBatch] = []
    pending_lock = threading.Lock()

    def buffer_rows(min_row_count: int, new_batches: Sequence[RowBatch]) -> None:
        with pending_lock:
            pending_batches.extend(new_batches)
            if sum(len(row_batch.records) for row_batch in pending_batches) < min_row_count:
                return
            flushed_batches, pending_batches[:] = pending_batches[:], []
        table = pa.concat_tables(row_batch.table for row_batch in flushed_batches)
        records = [record for row_batch in flushed_batches for record in row_batch.records]
        on_rows(StoreReader.from_table(config.manifest, table, records))

    planner = Planner(StoreIndex(), config, {}, RunPolicy())
    pipeline = ExtractionPipeline(
        inputs,
        planner,
        lambda tasks, raise_if_cancelled: [process_batch(tasks, config, BatchHooks(raise_if_cancelled))],
        lambda: thread_count,
        on_progress,
    )
    pipeline.run(lambda batch_index, row_batch: buffer_rows(_FLUSH_ROW_COUNT, [row_batch]))
    buffer_rows(1, [])
    skipped_remarks = [f"Skipped: {format_counts(skipped_counts)}"] if (skipped_counts := count_skipped(inputs)) else []
    return list(pipeline.failures.values()), [
        *skipped_remarks,
        *(source.warning for source in inputs if source.warning),
    ]


def collect_results[ResultType: Result](
    paths: list[str],
    config: ExtractionConfig,
    options: InputOptions,
    thread_count: int,
    convert_rows: Callable[[StoreReader], list[ResultType]],
    convert_failure: Callable[[str, str | None, str], ResultType],
    on_progress: Callable[[Progress], None] | None = None,
    column: str | None = None,
) -> list[ResultType]:
    """Return one result per song. `convert_failure` receives the id, path and reason of a song that has no row."""
    results_by_id: dict[str, ResultType] = {}

    def collect_rows(reader: StoreReader) -> None:
        results_by_id.update((result["id"], result) for result in convert_rows(reader))

    failures, remarks = extract_inputs(paths, config, options, thread_count, collect_rows, on_progress, column)
    for failure in failures:
        results_by_id.setdefault(failure.id, convert_failure(failure.id, failure.path, failure.reason))["error"] = (
            failure.reason
        )
    for remark in remarks:
        logger.warning("%s", remark)
    return list(results_by_id.values())


@dataclass(frozen=True)
class ExtractedFeatures:
    """The features of songs that the caller passed directly."""

    values: dict[str, np.ndarray]  # one row per song; a modality that no song has is omitted
    modality_masks: dict[str, np.ndarray]  # per modality, a mask of the songs that have the modality
    notes: list[list[str]]
    terms: TermCounts | None = None
    artist: str | None = None
    errors: Mapping[int, MusicError] = field(default_factory=dict)  # extractor errors, by song index


def extract_texts(
    cleaned_texts: Sequence[str], config: ExtractionConfig, seconds: float | None = None
) -> ExtractedFeatures:
    extractors = [extractor for extractor in config.extractors if extractor.modality == "lyrics"]
    analysis = analyse_lyrics(
        cleaned_texts, np.full(len(cleaned_texts), seconds, float), extractors, config.settings.profanity
    )
    terms = (
        TermCounts.from_arrow([build_word_count_column(analysis.terms, analysis.has_words)])
        if TERMS in config.lyrics_sets
        else None
    )
    return ExtractedFeatures(
        analysis.features,
        {"lyrics": analysis.has_words},
        list(map(list, analysis.notes)),
        terms,
        errors=analysis.errors,
    )


def extract_song(
    audio: Any, sample_rate: Any, lyrics: Any, config: ExtractionConfig, encoding: str | None = None
) -> ExtractedFeatures:
    """Extract one song. `audio` is a file or samples. `lyrics` is a text or a file, by default the lyrics tag."""
    song_features = ExtractedFeatures({}, {}, [[]])
    text = None if lyrics is None else texts.load_lyrics(lyrics, encoding)
    seconds = None
    if audio is not None:
        extractors = [extractor for extractor in config.extractors if extractor.modality == "audio"]
        audio_result, tags = analyse_with_tags(audio, sample_rate, extractors, config.settings, encoding)
        values = {name: vector[None] for name, vector in audio_result.features.items()}
        song_features = ExtractedFeatures(
            values, {"audio": np.ones(1, bool)}, [list(audio_result.notes)], artist=tags.artist
        )
        seconds = get_lyrics_duration(None, audio_result.seconds)
        text = clean_lyrics(tags.lyrics) if text is None and tags.lyrics else text
    if text is None or not config.lyrics_sets:
        return song_features
    lyrics_features = extract_texts([text], config, seconds)
    for error in lyrics_features.errors.values():
        raise error
    notes = [song_features.notes[0] + lyrics_features.notes[0]]
    return ExtractedFeatures(
        song_features.values | lyrics_features.values,
        song_features.modality_masks | lyrics_features.modality_masks,
        notes,
        lyrics_features.terms,
        song_features.artist,
    )
