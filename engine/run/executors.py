"""The executor protocol, and its in-process implementation."""

from collections.abc import Sequence
from typing import Protocol

from ..identity.decide import ExtractionTask
from ..identity.extraction_config import ExtractionConfig
from ..store.rows import RowBatch
from .batch import BatchHooks, process_batch


class Executor(Protocol):
    def get_max_concurrent_batches(self) -> int:
        """Return the number of batches to process concurrently."""

    def process_tasks(
        self, tasks: Sequence[ExtractionTask], config: ExtractionConfig, hooks: BatchHooks
    ) -> list[RowBatch]:
        """Block until the batch is processed. Called from up to `get_max_concurrent_batches()` threads."""


class LocalExecutor:
    def __init__(self, thread_count: int) -> None:
        self._thread_count = thread_count

    def get_max_concurrent_batches(self) -> int:
        return self._thread_count

    def process_tasks(
        self, tasks: Sequence[ExtractionTask], config: ExtractionConfig, hooks: BatchHooks
    ) -> list[RowBatch]:
        return [process_batch(tasks, config, hooks)]
