"""Worker threads that fetch and process batches. All computation runs on the workers, so N threads use N cores."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator

from ..base import hashing
from ..identity.decide import ExtractionTask

_TARGET_BATCH_COST = 2**20  # in bytes of compressed audio, which take about 50 ms to process
_LYRICS_ONLY_SONG_COST, _AUDIO_FILE_COST, _PCM_COST_DIVISOR = 2**11, 2**14, 64
_MAX_SLOW_EXTRACTOR_BATCH_SIZE = 16
_TICK_INTERVAL_SECONDS, _SHUTDOWN_TIMEOUT_SECONDS = 0.1, 0.5


class RunCancelled(Exception):
    """Another thread has failed, or the run was interrupted."""


def _estimate_cost(task: ExtractionTask) -> int:
    if not task.song.audio:
        return _LYRICS_ONLY_SONG_COST
    return _AUDIO_FILE_COST + (task.state.audio[0] or 0) // (
        _PCM_COST_DIVISOR if hashing.is_uncompressed(task.song.audio) else 1
    )


def batch_tasks(
    tasks: Iterable[ExtractionTask], needs_isolation: Callable[[ExtractionTask], bool], *, has_slow_extractors: bool
) -> Iterator[list[ExtractionTask]]:
    """Group `tasks` into batches of similar estimated cost. A task that `needs_isolation` is a batch by itself.

    If `has_slow_extractors`, the batch size is capped, which balances the load and limits the work lost in a crash.
    """
    batch: list[ExtractionTask] = []
    batch_cost = 0
    for task in tasks:
        if needs_isolation(task):
            yield [task]
            continue
        batch.append(task)
        batch_cost += _estimate_cost(task)
        if batch_cost >= _TARGET_BATCH_COST or (has_slow_extractors and len(batch) >= _MAX_SLOW_EXTRACTOR_BATCH_SIZE):
            yield batch
            batch, batch_cost = [], 0
    if batch:
        yield batch


class WorkerPool:
    def __init__(self) -> None:
        self._stop_event = threading.Event()
        self._queue_lock = threading.Lock()
        self._errors: list[BaseException] = []
        self._is_drained = False

    def raise_if_cancelled(self) -> None:
        if self._stop_event.is_set():
            raise RunCancelled

    def run(
        self,
        batches: Iterator[list[ExtractionTask]],
        process_batch: Callable[[int, list[ExtractionTask]], None],
        get_max_concurrent_batches: Callable[[], int],
        on_tick: Callable[[], None],
    ) -> None:
        """Call `process_batch` with each batch's index and tasks. `on_tick` is called on this thread at 10 Hz."""
        indexed_batches = enumerate(batches)
        threads: list[threading.Thread] = []
        try:
            while not self._errors and not (self._is_drained and not threads):
                for _ in range(0 if self._is_drained else get_max_concurrent_batches() - len(threads)):
                    # Daemon threads, so that Ctrl-C does not wait for compilation or blocked I/O.
                    threads.append(
                        threading.Thread(
                            target=self._run_worker, args=(indexed_batches, process_batch), name="mmengine", daemon=True
                        )
                    )
                    threads[-1].start()
                threads[0].join(_TICK_INTERVAL_SECONDS)
                threads = [thread for thread in threads if thread.is_alive()]
                on_tick()
        finally:
            self._stop_event.set()
            deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(max(deadline - time.monotonic(), 0))
        if self._errors:
            raise self._errors[0]

    def _run_worker(
        self,
        indexed_batches: Iterator[tuple[int, list[ExtractionTask]]],
        process_batch: Callable[[int, list[ExtractionTask]], None],
    ) -> None:
        try:
            while True:
                self.raise_if_cancelled()
                with self._queue_lock:
                    indexed_batch = next(indexed_batches, None)
                if indexed_batch is None:
                    self._is_drained = True
                    return
                process_batch(*indexed_batch)
        except RunCancelled:
            pass
        except BaseException as error:
            self._errors.append(error)
