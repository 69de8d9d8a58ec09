"""The undo log of a store's tag edits. Each entry is synced to disk before the audio file is replaced."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from ..base import hashing
from ..base.atomic import TEMPORARY_PATTERN, replace_atomically, sync_directory
from ..base.errors import StoreError
from ..base.paths import META_DIRECTORY
from .formats.base import Values


class Edit(NamedTuple):
    id: str
    path: str
    payload_hash: str | None  # identifies the file, even after a move
    old: Values
    new: Values
    has_twin: bool = False  # another file had the same audio, so `payload_hash` is ambiguous


def _serialize_edit(edit: Edit) -> bytes:
    return b"\n" + json.dumps(edit._asdict()).encode()  # the previous line may be truncated


class TagJournal:
    def __init__(self, store_path: Path) -> None:
        self._path = store_path / META_DIRECTORY / "tags.jsonl"

    def read_edits(self) -> list[Edit]:
        edits = []
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError):  # a line truncated by a crash or a full disk; its edit was never applied
                edits.append(Edit(**json.loads(line)))
        return edits

    def append_edit(self, edit: Edit) -> None:
        is_new = not self._path.exists()
        with open(self._path, "ab") as file:
            file.write(_serialize_edit(edit))
            file.flush()
            os.fsync(file.fileno())
        if is_new:
            sync_directory(self._path.parent)

    def replace_edits(self, edits: Iterable[Edit]) -> None:
        with replace_atomically(self._path) as file:
            file.writelines(map(_serialize_edit, edits))

    def get_temporary_path(self, path: str) -> Path:
        """Return a sibling of `path` with a fixed name per store, so that the next run can delete it after a crash."""
        return Path(path).with_name(
            TEMPORARY_PATTERN.replace("*", f"mmengine-{hashing.hash_text(os.path.realpath(self._path))}")
        )

    @contextmanager
    def lock_for_writing(self, paths: Iterable[str]) -> Iterator[None]:
        try:
            lock = FileLock(self._path.parent / "locks" / "tags", blocking=False).acquire()
        except Timeout as error:
            raise StoreError("another `mmengine tag` is writing from this store; retry when it has finished") from error
        except OSError as error:
            raise StoreError(f"the old values cannot be recorded in the store: {error.strerror}") from error
        with lock:
            for sibling_path in {os.path.dirname(path): path for path in paths}.values():
                with suppress(OSError):
                    self.get_temporary_path(sibling_path).unlink()
            yield
