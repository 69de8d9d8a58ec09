"""Frames in Arrow files under `_meta/frames`. A row's cell holds the file's name, a byte offset and a frame count.

A file is immutable, and is synced before any row refers to it. A crash can therefore leave unreferenced files, but
no dangling references.
"""

import io
import mmap
import os
import secrets
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from ..base.atomic import replace_atomically
from ..base.errors import StoreError, to_printable
from ..base.paths import META_DIRECTORY
from ..extractor.feature_set import FeatureSet
from .layout import FRAME_REFERENCE

FRAMES_DIRECTORY = Path(META_DIRECTORY, "frames")
_ARROW_ALIGNMENT, _CHUNK_BYTES = 8, 2**24


def get_frame_dtype(feature_set: FeatureSet) -> np.dtype:
    return np.dtype("float16" if feature_set.parameters.get("dtype") == "float16" else "float32")


class _ChunkedWriter(io.RawIOBase):
    """A chunked writer. If `source` is memory-mapped, its pages are released after each chunk to bound memory use."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.source: Any = None

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        view, mapping = memoryview(data), self.source
        while isinstance(mapping, np.ndarray):
            mapping = mapping.base
        for start in range(0, len(view), _CHUNK_BYTES):
            self._file.write(view[start : start + _CHUNK_BYTES])
            if isinstance(mapping, mmap.mmap) and hasattr(mapping, "madvise"):
                mapping.madvise(mmap.MADV_DONTNEED)
        return len(view)


def write_frame_file(store: Path, feature_set: FeatureSet, song_frames: Sequence[np.ndarray | None]) -> pa.Array:
    """Write one record batch for each song that has frames. Return the column of frame references."""
    file_name, dtype = f"{feature_set.name}-{secrets.token_hex(8)}.arrow", get_frame_dtype(feature_set)
    value_type = pa.from_numpy_dtype(dtype)
    schema = pa.schema([(feature_set.name, pa.list_(value_type, len(feature_set.values)))])
    references: list[tuple[str, int, int] | None] = []
    (store / FRAMES_DIRECTORY).mkdir(exist_ok=True)
    with (
        replace_atomically(store / FRAMES_DIRECTORY / file_name) as file,
        pa.ipc.new_file(sink := _ChunkedWriter(file), schema) as writer,
    ):
        for frames in song_frames:
            if frames is None:
                references.append(None)
                continue
            sink.source = frames
            data = pa.py_buffer(np.ascontiguousarray(frames, dtype).reshape(-1))
            values = pa.Array.from_buffers(value_type, frames.size, [None, data])
            writer.write_batch(pa.record_batch([pa.FixedSizeListArray.from_arrays(values, frames.shape[1])], schema))
            # The values are the last buffer of the batch.
            references.append((file_name, file.tell() - data.size - -data.size % _ARROW_ALIGNMENT, len(frames)))
    return pa.array(references, FRAME_REFERENCE)


@lru_cache(maxsize=16_384)  # well below the operating system's limit on mappings
def _map_file(directory: str, file_name: str) -> mmap.mmap:
    with open(os.path.join(directory, os.path.basename(file_name)), "rb") as file:
        options = {} if os.name == "nt" else {"trackfd": False}
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, **options)


def release_mapped_files() -> None:
    """Clear the cache of memory maps. A deleted file occupies disk space until it is unmapped."""
    _map_file.cache_clear()


def map_frames(directory: str, reference: tuple[str, int, int], width: int, dtype: np.dtype) -> np.ndarray:
    """Return a read-only view of one song's frames."""
    file_name, offset, frame_count = reference
    try:
        return np.ndarray((frame_count, width), dtype, _map_file(directory, file_name), offset)
    except (FileNotFoundError, TypeError, ValueError) as error:
        raise StoreError(
            f"the frame file {to_printable(os.path.join(directory, file_name))} is missing or truncated; "
            "reopen the store, or run `extract` to recompute the frames"
        ) from error
