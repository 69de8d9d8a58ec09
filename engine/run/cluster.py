"""Processes batches on a Dask cluster."""

import importlib.metadata  # not lazy: `check_worker` is pickled with its globals
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

lazy from distributed import KilledWorker

from ..base.errors import MusicError, ParameterError, to_printable
from ..base.song_files import MEMORY_CONTAINERS, is_in_container
from ..identity.decide import ExtractionTask
from ..identity.extraction_config import ExtractionConfig, deserialize_config
from ..store.rows import RowBatch
from .batch import BatchHooks, process_batch
from .isolation import process_in_subprocess

_CONNECT_TIMEOUT_SECONDS, _NO_WORKER_TIMEOUT_SECONDS, _POLL_INTERVAL_SECONDS = 10, 60, 2
_BATCHES_PER_THREAD, _MAX_CONCURRENT_BATCHES = 3, 2048  # one running and two queued batches hide network latency


def _create_worker_check() -> Any:
    """Return `check_worker`. A nested function is pickled by value, so it runs even if a worker lacks this package."""

    def check_worker(expected_version: str, paths: list[str]) -> str | None:
        installed_version = next(
            (distribution.version for distribution in importlib.metadata.distributions(name="mmengine-music")), None
        )
        if installed_version != expected_version:
            return (
                f"has {f'version {installed_version} of' if installed_version else 'no'} mmengine-music; "
                f"install {expected_version} on every worker"
            )
        missing_path = next((path for path in paths if not os.path.exists(path)), None)
        return missing_path and f"cannot access {missing_path}; all workers need the inputs at the same paths"

    return check_worker


@cache
def _get_package_version() -> str:
    return importlib.metadata.version("mmengine-music")


class DaskExecutor:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._checked_workers: set[str] = set()
        self._max_concurrent_batches = 1
        self._last_poll_time = -float("inf")
        self._last_worker_seen_time = time.monotonic()
        self.get_max_concurrent_batches()

    def get_max_concurrent_batches(self) -> int:
        if time.monotonic() - self._last_poll_time > _POLL_INTERVAL_SECONDS:
            self._last_poll_time = time.monotonic()
            try:
                thread_counts = self._client.sync(
                    self._client.scheduler.ncores, callback_timeout=_CONNECT_TIMEOUT_SECONDS
                )
            except (OSError, AttributeError) as error:  # client.scheduler is None after a disconnect
                raise MusicError(
                    "the Dask scheduler is not responding; restart the scheduler and rerun to resume"
                ) from error
            if thread_counts:
                self._last_worker_seen_time = self._last_poll_time
            elif self._last_poll_time - self._last_worker_seen_time > _NO_WORKER_TIMEOUT_SECONDS:
                raise MusicError(
                    f"the Dask scheduler has had no worker for {_NO_WORKER_TIMEOUT_SECONDS} s; "
                    "start a worker with `dask worker`"
                )
            if new_workers := list(thread_counts.keys() - self._checked_workers):
                self._check_workers(new_workers, [])
            self._max_concurrent_batches = min(
                max(_BATCHES_PER_THREAD * sum(thread_counts.values()), 1), _MAX_CONCURRENT_BATCHES
            )
        return self._max_concurrent_batches

    def _check_workers(self, workers: list[str] | None, paths: list[str]) -> None:
        errors_by_worker = self._client.run(
            _create_worker_check(), _get_package_version(), paths, workers=workers, on_error="ignore"
        )
        for address, error_message in errors_by_worker.items():
            if error_message:
                raise MusicError(f"the Dask worker {address} {to_printable(error_message)}")
        self._checked_workers.update(errors_by_worker)

    def process_tasks(
        self, tasks: Sequence[ExtractionTask], config: ExtractionConfig, hooks: BatchHooks
    ) -> list[RowBatch]:
        if any(task.song.origin in MEMORY_CONTAINERS and is_in_container(task.song.audio or "") for task in tasks):
            raise ParameterError("Dask workers cannot read audio from an in-memory table; save the table as Parquet")
        future = self._client.submit(
            _process_payload, _BatchPayload(tasks, config.serialized, _get_package_version()), pure=False
        )
        try:
            done_event = threading.Event()
            future.add_done_callback(lambda _: done_event.set())
            while not done_event.wait(0.1):
                hooks.raise_if_cancelled()
            row_batch = future.result()
        except KilledWorker:  # several workers crashed while processing this batch
            if len(tasks) == 1:
                return [process_in_subprocess(tasks[0], config)]  # only a local crash proves that the file is the cause
            return [row_batch for task in tasks for row_batch in self.process_tasks([task], config, hooks)]
        except Exception as error:
            hooks.raise_if_cancelled()
            with suppress(OSError):
                self._check_workers(None, [])
            raise MusicError(f"the Dask cluster failed ({type(error).__name__}: {error}); rerun to resume") from error
        finally:
            future.release()
        if any(failure.stamp is None for failure in row_batch.failures.values()):
            failed_paths = [
                path
                for task in tasks
                if task.song.key in row_batch.failures
                for path in (task.song.audio, task.song.lyrics)
            ]
            origins = {task.song.origin for task in tasks if is_in_container(task.song.audio or "")}
            self._check_workers(None, [path for path in (*failed_paths, *origins) if path and os.path.exists(path)])
        return [row_batch]


class _BatchPayload:
    """A batch's arguments, wrapped to be opaque to Dask, which would otherwise traverse every song for task keys."""

    def __init__(self, tasks: Sequence[ExtractionTask], serialized_config: bytes, expected_version: str) -> None:
        self.tasks, self.serialized_config, self.expected_version = tasks, serialized_config, expected_version


def _process_payload(payload: _BatchPayload) -> RowBatch:
    if _get_package_version() != payload.expected_version:  # a newly joined worker is not checked yet
        raise MusicError(f"a worker has mmengine-music {_get_package_version()}, expected {payload.expected_version}")
    return process_batch(payload.tasks, deserialize_config(payload.serialized_config))


@contextmanager
def connect_cluster(scheduler: Any) -> Iterator[DaskExecutor]:
    """Yield an executor for `scheduler`, which is an address or a client. A caller's client is not closed."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ParameterError("a scheduler requires Dask; install mmengine-music with its `dask` extra") from error
    if isinstance(scheduler, Client):
        yield DaskExecutor(scheduler)
        return
    if not isinstance(scheduler, str) or not scheduler:  # with no address, Dask would start a cluster and listen
        raise ParameterError(
            f"scheduler must be an address such as tcp://host:8786, or a Dask client, not {scheduler!r}"
        )
    try:
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MusicError(
            f"cannot connect to a Dask scheduler at {scheduler}; start a scheduler with `dask scheduler`"
        ) from error
    try:
        yield DaskExecutor(client)
    finally:
        with suppress(OSError):
            client.close(timeout=1)
