"""Processes a planner's tasks on worker threads, and passes the rows to a callback."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from ...kernels import compiling
from ..base.log import failure_logger
from ..identity.decide import ExtractionTask
from ..identity.planner import Planner
from ..inputs.song import Input
from ..store.records import Failure
from ..store.rows import RowBatch
from .pool import WorkerPool, batch_tasks
from .summary import Progress

# Takes a batch's tasks and a callback that raises if the run is cancelled.
type BatchProcessor = Callable[[list[ExtractionTask], Callable[[], None]], list[RowBatch]]


class ExtractionPipeline:
    def __init__(
        self,
        inputs: Sequence[Input],
        planner: Planner,
        process_batch: BatchProcessor,
        get_max_concurrent_batches: Callable[[], int],
        on_progress: Callable[[Progress], None] | None,
    ) -> None:
        self.action_counts: Counter[str] = Counter()  # row counts by action
        self.audio_seconds = 0.0
        self._inputs, self._planner, self._process_batch = inputs, planner, process_batch
        self._get_max_concurrent_batches = get_max_concurrent_batches
        self._on_progress = on_progress
        self._estimated_song_count = sum(source.estimated_song_count for source in inputs)
        self._failures: dict[str, Failure] = {}
        self._counter_lock, self._processed_count = threading.Lock(), 0

    @property
    def failures(self) -> dict[str, Failure]:
        return self._failures | self._planner.failures

    def run(
        self,
        on_rows: Callable[[int, RowBatch], None],
        *,
        tasks: Iterable[ExtractionTask] | None = None,
        needs_isolation: Callable[[ExtractionTask], bool] = lambda task: False,
        on_tick: Callable[[], None] = lambda: None,
    ) -> None:
        """Process `tasks`, by default the planner's. Workers call `on_rows` with each batch's index and rows."""
        pool = WorkerPool()

        def run_batch(batch_index: int, batch: list[ExtractionTask]) -> None:
            for row_batch in self._process_batch(batch, pool.raise_if_cancelled):
                on_rows(batch_index, row_batch)
                self._update_counters(batch, row_batch)
            with self._counter_lock:
                self._processed_count += len(batch)

        def handle_tick() -> None:
            on_tick()
            self._report_progress()

        planned_tasks = self._planner.plan_tasks(self._inputs, pool.raise_if_cancelled) if tasks is None else tasks
        pool.run(
            batch_tasks(planned_tasks, needs_isolation, has_slow_extractors=self._planner.config.has_slow_extractors),
            run_batch,
            self._get_max_concurrent_batches,
            handle_tick,
        )

    def _update_counters(self, batch: list[ExtractionTask], row_batch: RowBatch) -> None:
        if len(row_batch.records) < len(batch):
            emitted_ids = {record.id for record in row_batch.records}
            batch = [task for task in batch if task.song.id in emitted_ids]
        action_counts = Counter(task.action for task in batch)
        for failure in row_batch.failures.values():
            failure_logger.warning("Failed: %s: %s", failure.id, failure.reason)
        with self._counter_lock:
            self.action_counts.update({action.value: count for action, count in action_counts.items()})
            self.audio_seconds += row_batch.audio_seconds
            self._failures |= row_batch.failures

    def _report_progress(self) -> None:
        if self._on_progress:
            skip_counts = dict(self._planner.skip_counts)
            other_shard_count = skip_counts.pop("others", 0)
            done_count = self._processed_count + sum(skip_counts.values())
            total_count = max(self._estimated_song_count - other_shard_count, done_count)
            self._on_progress(Progress(done_count, total_count, self.audio_seconds, compiling.has_started))
