"""Runs an extraction: discovers the inputs, plans the tasks, processes the batches and stores the rows."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing

from ..base.errors import InputError, StoreError, format_counts, format_list, to_printable
from ..base.log import logger
from ..base.paths import is_table
from ..extractor.feature_set import FINGERPRINTS
from ..identity.decide import ExtractionTask
from ..identity.extraction_config import ExtractionConfig
from ..identity.index import StoreIndex
from ..identity.planner import Planner
from ..identity.prune_policy import check_prune_fraction
from ..inputs.discovery import count_skipped, discover_inputs
from ..inputs.song import Input
from ..store import layout, pruning
from ..store.reader import StoreReader
from ..store.records import UNKNOWN, Record
from ..store.rows import RowBatch
from ..store.writer import Writer, check_store_or_empty, open_writer
from .batch import BatchHooks
from .disk_estimate import FrameDiskEstimate
from .executors import Executor
from .input_options import resolve_input_options
from .isolation import CRASH_REASON, DecodeJournal, process_in_subprocess
from .known_files import KnownFiles
from .pipeline import ExtractionPipeline
from .request import ExtractionRequest
from .saving import RowSaver
from .summary import Progress, Summary


def extract(request: ExtractionRequest, executor: Executor, on_progress: Callable[[Progress], None] | None) -> Summary:
    start_time = time.monotonic()
    try:
        check_store_or_empty(request.store)
        options_by_origin = resolve_input_options(request.paths, request.options, request.store)
    except OSError as error:
        raise StoreError(f"the store {to_printable(str(request.store))} cannot be read: {error.strerror}") from error
    inputs = discover_inputs(
        request.paths, options_by_origin.__getitem__, is_single_song=KnownFiles(request.store).is_unchanged
    )
    if request.policy.prune and (damaged_input := next((source for source in inputs if source.is_damaged), None)):
        raise InputError(f"{to_printable(damaged_input.origin)} is damaged; replace the file, or omit `prune=True`")
    if not layout.is_store(request.store):
        check_inputs_not_empty(inputs, request.paths)
        request.build_manifest(None, inputs, options_by_origin)  # validate before creating the directory
    with open_writer(
        request.store,
        lambda stored_manifest: request.build_manifest(stored_manifest, inputs, options_by_origin),
        request.policy.shard,
    ) as writer:
        summary = _ExtractionRun(request, writer, inputs, executor, on_progress).execute()
    summary.seconds = time.monotonic() - start_time
    logger.info("%s: %d added, %d updated, %d failed", request.store, summary.added, summary.updated, summary.failed)
    return summary


def check_inputs_not_empty(inputs: Sequence[Input], paths: Sequence[str]) -> None:
    if not any(source.estimated_song_count for source in inputs):
        skipped_text = (
            f"; skipped: {format_counts(skipped_counts)}" if (skipped_counts := count_skipped(inputs)) else ""
        )
        hint = "; a table is read only if its path is passed as an input" if "tables" in skipped_counts else ""
        raise InputError(f"no audio or lyrics found in {to_printable(', '.join(paths))[:200]}{skipped_text}{hint}")


class _ExtractionRun:
    def __init__(
        self,
        request: ExtractionRequest,
        writer: Writer,
        inputs: Sequence[Input],
        executor: Executor,
        on_progress: Callable[[Progress], None] | None,
    ) -> None:
        self._request, self._writer, self._inputs, self._executor = request, writer, inputs, executor
        self._index = StoreIndex(writer.iter_records_by_part())
        self._config = ExtractionConfig(writer.manifest, request.resolve_extractors(writer.manifest))
        self._planner = Planner(self._index, self._config, dict(writer.failures), request.policy)
        self._pipeline = ExtractionPipeline(
            inputs, self._planner, self._process_batch, executor.get_max_concurrent_batches, on_progress
        )
        self._disk_estimate = FrameDiskEstimate(writer, inputs)
        self._journal = DecodeJournal(writer.store, request.policy.shard)
        crashed_keys = {key for key, failure in writer.failures.items() if failure.reason == CRASH_REASON}
        self._crash_suspects = self._journal.suspect_paths | crashed_keys

    def execute(self) -> Summary:
        with closing(self._journal):
            self._run_pipeline(None)
            self._update_failures()
            if self._request.policy.prune:
                self._prune_rows()
        if self._request.policy.shard is None:
            self._finalize_ids()
        self._writer.compact_parts()
        return self._build_summary()

    def _run_pipeline(self, tasks: Iterable[ExtractionTask] | None) -> None:
        with closing(RowSaver(self._writer)) as saver:
            # Workers save their own rows. `on_tick` saves pending rows while all workers are busy with long files.
            self._pipeline.run(
                saver.add_batch,
                tasks=tasks,
                needs_isolation=self._may_crash,
                on_tick=lambda: saver.save_if_due(grace_seconds=1),
            )

    def _may_crash(self, task: ExtractionTask) -> bool:
        return bool(self._crash_suspects) and (
            task.song.audio in self._crash_suspects or task.song.key in self._crash_suspects
        )

    def _process_batch(self, tasks: list[ExtractionTask], raise_if_cancelled: Callable[[], None]) -> list[RowBatch]:
        if self._may_crash(tasks[0]):
            return [process_in_subprocess(tasks[0], self._config)]
        batches = self._executor.process_tasks(
            tasks, self._config, BatchHooks(raise_if_cancelled, self._journal.record_path)
        )
        self._disk_estimate.add_batches(batches)
        return batches

    def _update_failures(self) -> None:
        """Record the planner's failures, and clear the failures of files and table rows that no longer exist."""
        failures, origins = self._pipeline.failures, self._planner.prune_planner.coverage.origins

        def is_obsolete(key: str) -> bool:
            source_path = key.partition("\0")[0]
            return (
                (is_table(source_path) and source_path in origins)
                or not os.path.lexists(source_path)
                or (os.path.isdir(source_path) and os.access(source_path, os.R_OK))
            )

        stored_failures = () if self._request.policy.shard else self._writer.failures
        self._writer.record_failures(
            self._planner.failures, [key for key in stored_failures if key not in failures and is_obsolete(key)]
        )

    def _prune_rows(self) -> None:
        prune_candidates = self._planner.prune_planner.candidates
        if not self._request.force:
            check_prune_fraction(
                [*prune_candidates.deleted_rows, *prune_candidates.partially_cleared_rows],
                self._index,
                self._planner.prune_planner.coverage,
            )
        if prune_candidates.deleted_rows or prune_candidates.partially_cleared_rows:
            pruning.back_up_rows(
                self._writer,
                {record.id for record in (*prune_candidates.deleted_rows, *prune_candidates.partially_cleared_rows)},
            )
        if tasks := list(self._planner.plan_tasks_after_prune()):
            self._run_pipeline(tasks)
        if prune_candidates.deleted_rows:
            pruning.remove_rows(self._writer, prune_candidates.deleted_rows)

    def _finalize_ids(self) -> None:
        if self._planner.id_allocator.has_provisional_ids or (self._request.policy.prune and self._index.by_id):
            part_name_by_id = {
                record.id: part_name for part_name, records in self._writer.iter_records_by_part() for record in records
            }
            if final_ids := self._planner.id_allocator.resolve_final_ids(
                set(part_name_by_id), self._planner.prune_planner.candidates.deleted_rows
            ):
                self._writer.rename_rows(final_ids, {part_name_by_id[song_id] for song_id in final_ids})

    def _build_summary(self) -> Summary:
        planner, is_pruning = self._planner, self._request.policy.prune
        skip_counts = planner.skip_counts
        prune_candidates = planner.prune_planner.candidates
        store_info = StoreReader.open(self._writer.store).get_info()
        pruned_ids = {record.id for record in prune_candidates.deleted_rows} if is_pruning else set()
        action_counts, computed_sets = self._pipeline.action_counts, self._writer.manifest.computed_sets
        set_count = max((index for index, name in enumerate(computed_sets, 1) if name not in FINGERPRINTS), default=0)
        incomplete_records = [
            record
            for record in self._index.by_id.values()
            if record.id not in planner.claimed_ids
            and record.id not in pruned_ids
            and 0 < len(record.revisions.split()) < set_count
        ]
        return Summary(
            added=action_counts["added"],
            updated=action_counts["updated"],
            moved=action_counts["moved"],
            unchanged=skip_counts["unchanged"],
            repeated=skip_counts["repeated"],
            without_audio=skip_counts["without audio"],
            gone=len(prune_candidates.deleted_rows) + len(prune_candidates.out_of_scope_rows) - len(pruned_ids),
            pruned=len(pruned_ids),
            failures=sorted(self._pipeline.failures.values(), key=lambda failure: failure.id),
            incomplete=len(incomplete_records),
            skipped=count_skipped(self._inputs),
            damaged_parts=self._writer.damaged_parts,
            remarks=[
                *self._generate_remarks(incomplete_records),
                *(source.warning for source in self._inputs if source.warning),
            ],
            audio_seconds=self._pipeline.audio_seconds,
            **{
                name: store_info[name]
                for name in ("songs", "with_audio", "with_lyrics", "labels", "notes", "columns", "outdated")
            },
        )

    def _generate_remarks(self, incomplete_records: Sequence[Record]) -> Iterable[str]:
        def format_origins(records: Iterable[Record]) -> str:
            return to_printable(format_list(sorted({record.origin for record in records} - {UNKNOWN}), 5))

        coverage, prune_candidates = self._planner.prune_planner.coverage, self._planner.prune_planner.candidates
        if incomplete_records:
            yield (
                f"Rows without the newest sets: {len(incomplete_records):,}; "
                f"run again with {format_origins(incomplete_records)}."
            )
        if self._request.options.lyrics_dir and not coverage.paired_lyrics:
            yield (
                "No audio has a lyrics file; "
                "files in `lyrics_dir` need the same subdirectories and names as the audio files."
            )
        if self._request.policy.prune and prune_candidates.out_of_scope_rows:
            yield (
                "Rows not pruned, because their input is not part of this run: "
                f"{len(prune_candidates.out_of_scope_rows):,}, from "
                f"{format_origins(prune_candidates.out_of_scope_rows)}. "
                "To remove them, extract that input with `prune=True` and `force=True`."
            )
        for origin in sorted(coverage.partial_origins) if self._request.policy.prune else ():
            yield f"Part of {to_printable(origin)} could not be read, so only rows whose files are missing were pruned."
