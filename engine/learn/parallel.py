"""Run folds in a thread pool."""

import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from .data.corpus import Corpus

_MEMORY_BUDGET_BYTES = 5 * 2**30
# BLAS limits and warning filters are process-wide, and must be restored in order.
_global_state_lock = threading.Lock()


def _estimate_fold_bytes(corpus: Corpus) -> int:
    """Estimate one fold's memory use: copies of the values, plus a kernel or Gram matrix."""
    songs = corpus.songs
    value_bytes = sum(block.nbytes for block in songs.values.values()) + (
        0 if songs.terms is None else 60 * songs.terms.counts.nnz
    )
    return 3 * value_bytes + max(12 * min(len(songs), 10_000) ** 2, 16_000 * len(songs)) + 2**27


@dataclass
class FoldExecutor:
    thread_count: int
    on_progress: Callable[[int, int], None]

    def map[Item, Output](
        self,
        function: Callable[[Item, Callable[[], None]], Output],
        items: Sequence[Item],
        step_count: int,
        corpus: Corpus,
    ) -> list[Output]:
        """Return `function(item, report_step)` per item. `function` must call `report_step` `step_count` times."""
        worker_count = max(min(self.thread_count, len(items), _MEMORY_BUDGET_BYTES // _estimate_fold_bytes(corpus)), 1)
        completed_steps: list[None] = []
        stop_event = threading.Event()

        def report_step() -> None:
            if stop_event.is_set():
                raise CancelledError
            completed_steps.append(None)

        pool = ThreadPoolExecutor(worker_count)
        with _global_state_lock, threadpool_limits(self.thread_count // worker_count), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes|invalid value encountered in divide")
            try:
                futures = [pool.submit(function, item, report_step) for item in items]
                while wait(futures, 0.1, FIRST_EXCEPTION).not_done:
                    self.on_progress(len(completed_steps), step_count * len(items))
                    for future in futures:
                        if future.done():
                            future.result()
                return [future.result() for future in futures]
            finally:
                stop_event.set()
                pool.shutdown(wait=False, cancel_futures=True)
