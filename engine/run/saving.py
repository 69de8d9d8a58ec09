"""Collects completed rows from the worker threads, and commits them every few seconds."""

import threading
import time

from ..store.rows import RowBatch
from ..store.writer import Writer
from .stale_vectors import drop_stale_vectors

SAVE_INTERVAL_SECONDS = 2.0
_FLUSH_THRESHOLD_BYTES = 2**24


class RowSaver:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._pending_batches: list[tuple[int, RowBatch]] = []
        self._pending_bytes = 0
        self._last_save_time = time.monotonic()
        self._pending_lock, self._write_lock = threading.Lock(), threading.Lock()
        self._is_closed = False

    def add_batch(self, batch_index: int, row_batch: RowBatch) -> None:
        byte_count = row_batch.table.get_total_buffer_size() + row_batch.frame_bytes
        with self._pending_lock:
            self._pending_batches.append((batch_index, row_batch))
            self._pending_bytes += byte_count
        # Blocking applies backpressure, which bounds memory use on a slow disk.
        self.save_if_due(blocking=self._pending_bytes > 2 * _FLUSH_THRESHOLD_BYTES)

    def save_if_due(self, *, blocking: bool = False, grace_seconds: float = 0) -> None:
        is_due = (
            self._pending_bytes > _FLUSH_THRESHOLD_BYTES
            or time.monotonic() - self._last_save_time > SAVE_INTERVAL_SECONDS + grace_seconds
        )
        if is_due and self._write_lock.acquire(blocking=blocking):
            try:
                self._save_pending_batches()
            finally:
                self._write_lock.release()

    def close(self) -> None:
        """Save the pending rows. Rows that a thread adds afterwards are dropped."""
        with self._write_lock:
            try:
                self._save_pending_batches()
            finally:
                self._is_closed = True

    def _save_pending_batches(self) -> None:
        with self._pending_lock:
            pending_batches, self._pending_batches, self._pending_bytes = self._pending_batches, [], 0
        if pending_batches and not self._is_closed:
            for _, row_batch in pending_batches:
                drop_stale_vectors(row_batch, self._writer)
            self._writer.commit(
                [row_batch for _, row_batch in sorted(pending_batches, key=lambda indexed_batch: indexed_batch[0])]
            )
        self._last_save_time = time.monotonic()
