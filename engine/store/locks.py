"""A store's write locks. The operating system releases them when the owning process exits."""

import zlib
from pathlib import Path
from typing import NamedTuple

from filelock import BaseFileLock, FileLock, Timeout

from ..base.errors import StoreError, to_printable
from ..base.paths import META_DIRECTORY

_PART_LOCK_COUNT = 64


class Shard(NamedTuple):
    """Identifies one of `shard_count` runs that write to a store concurrently."""

    shard_index: int
    shard_count: int

    @property
    def name(self) -> str:
        return f"{self.shard_index}-of-{self.shard_count}"


class Locks:
    def __init__(self, store: Path) -> None:
        self._store, self._directory = store, store / META_DIRECTORY / "locks"
        self._directory.mkdir(parents=True, exist_ok=True)
        self._writer_lock: BaseFileLock | None = None

    def lock_metadata(self) -> BaseFileLock:
        """Return the lock that is held while a run starts, and while the manifest or the failure list changes."""
        return FileLock(self._directory / "gate")

    def lock_part(self, name: str) -> BaseFileLock:
        return FileLock(self._directory / f"part-{zlib.crc32(name.encode()) % _PART_LOCK_COUNT}")

    def acquire(self, shard: Shard | None) -> bool:
        """Acquire the writer lock, and return whether no other writer exists. Requires the metadata lock."""
        lock_name = f"writer-{shard.name if shard else 'all'}"
        held_names = [path.name for path in self._directory.glob("writer-*") if self._is_held(path)]
        if any(
            held_name == lock_name or shard is None or not held_name.endswith(f"-of-{shard.shard_count}")
            for held_name in held_names
        ):
            raise StoreError(
                f"another run is writing to {to_printable(str(self._store))}; wait until that run ends, "
                'or pass `shard="I/N"` to every run, with the same N and a distinct I'
            )
        self._writer_lock = FileLock(self._directory / lock_name, thread_local=False)
        self._writer_lock.acquire()
        return not held_names

    def release(self) -> None:
        if self._writer_lock:
            self._writer_lock.release()

    @staticmethod
    def _is_held(path: Path) -> bool:
        try:
            with FileLock(path, blocking=False):
                return False
        except Timeout:
            return True
