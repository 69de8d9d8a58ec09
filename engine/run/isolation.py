"""Isolates decoder crashes: a run logs the files being decoded, and the next run retries them in a child process."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from io import FileIO
from pathlib import Path

from ..base.paths import META_DIRECTORY
from ..identity.decide import ExtractionTask
from ..identity.extraction_config import ExtractionConfig, deserialize_config
from ..store.locks import Shard
from ..store.rows import RowBatch
from .batch import create_failed_rows, process_batch

CRASH_REASON = "it crashes the decoder"
_CRASH_SIGNALS = {
    member for member in signal.Signals if member.name in ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL")
}
_MIN_WINDOWS_FAULT_STATUS = 0xC0000000


class DecodeJournal:
    """One file per thread, containing the path that the thread is decoding."""

    def __init__(self, store: Path, shard: Shard | None) -> None:
        self._directory = store / META_DIRECTORY / "decoding"
        self._directory.mkdir(exist_ok=True)
        self._prefix = f"{shard.name if shard else 'all'}."
        self._files: dict[int, FileIO] = {}
        self.suspect_paths: set[str] = set()
        for path in self._directory.glob(f"{self._prefix}*" if shard else "*"):
            self.suspect_paths.add(os.fsdecode(path.read_bytes().partition(b"\0")[0]))
            path.unlink()

    def record_path(self, path: str) -> None:
        thread_id = threading.get_ident()
        if thread_id not in self._files:
            self._files[thread_id] = FileIO(self._directory / f"{self._prefix}{thread_id}", "w")
        self._files[thread_id].seek(0)
        self._files[thread_id].write(os.fsencode(path) + b"\0")

    def close(self) -> None:
        while self._files:
            thread_id, file = self._files.popitem()
            file.close()
            (self._directory / f"{self._prefix}{thread_id}").unlink(missing_ok=True)


def process_in_subprocess(task: ExtractionTask, config: ExtractionConfig) -> RowBatch:
    # -P: a module in the working directory must not shadow a module of this package.
    command = [sys.executable, "-P", "-m", __name__]
    completed_process = subprocess.run(
        command, input=pickle.dumps(([task], config.serialized)), capture_output=True, check=False
    )
    if completed_process.returncode == 0:
        return pickle.loads(completed_process.stdout)
    has_crashed = (
        -completed_process.returncode in _CRASH_SIGNALS or completed_process.returncode >= _MIN_WINDOWS_FAULT_STATUS
    )
    reason = CRASH_REASON if has_crashed else f"the decoder process exited with status {completed_process.returncode}"
    return create_failed_rows([task], config, reason, is_content_failure=has_crashed)


if __name__ == "__main__":
    result_stream = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # redirect stdout to stderr, because a custom extractor may print
    tasks, serialized_config = pickle.load(sys.stdin.buffer)
    with result_stream:
        pickle.dump(process_batch(tasks, deserialize_config(serialized_config)), result_stream)
