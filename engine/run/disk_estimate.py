"""Logs how much disk space a run's frames will need, extrapolated from the first songs processed."""

import shutil
import threading
from collections.abc import Sequence

from ..base.log import logger
from ..inputs.song import Input
from ..store.rows import RowBatch
from ..store.writer import Writer

_WARNING_THRESHOLD_BYTES, _MIN_SAMPLED_SONG_COUNT = 10**8, 3


class FrameDiskEstimate:
    def __init__(self, writer: Writer, inputs: Sequence[Input]) -> None:
        self._store, self._is_done, self._lock = writer.store, not writer.manifest.frame_sets, threading.Lock()
        self._song_count = sum(source.estimated_song_count for source in inputs)
        self._sampled_song_count = self._sampled_bytes = 0

    def add_batches(self, batches: Sequence[RowBatch]) -> None:
        with self._lock:
            for batch in () if self._is_done else batches:
                self._sampled_bytes += batch.frame_bytes
                self._sampled_song_count += len(batch.records) * bool(batch.frame_bytes)
            if self._is_done or self._sampled_song_count < _MIN_SAMPLED_SONG_COUNT:
                return
            self._is_done = True
        if (
            total_bytes := self._sampled_bytes / self._sampled_song_count * self._song_count
        ) >= _WARNING_THRESHOLD_BYTES:
            logger.warning(
                "The frames of all %s songs need about %.1f GB of disk space, and %.1f GB are free.",
                *(f"{self._song_count:,}", total_bytes / 1e9, shutil.disk_usage(self._store).free / 1e9),
            )
