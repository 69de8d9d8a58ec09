"""In-memory tables as inputs. Each has a virtual path in the working directory, the base of its relative paths."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import xxhash

from ..base.errors import InputError
from ..base.members.audio_cells import MemoryCells
from ..base.paths import MEMORY_TABLE_SUFFIX
from ..base.song_files import MEMORY_CONTAINERS


def is_memory_table(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__") and (hasattr(value, "columns") or hasattr(value, "schema"))


def _to_convertible_column(column: Any) -> Any:
    """Convert `column` to strings if Arrow has no type for it, as with `pathlib.Path` values or mixed types."""
    try:
        pa.array(column, from_pandas=True)
    except pa.ArrowException:
        return column.map(str, na_action="ignore")
    return column


def to_arrow_table(data_frame: Any) -> pa.Table:
    try:
        if type(data_frame).__module__.startswith("pandas"):
            data_frame = data_frame.rename(columns=str)
            data_frame = data_frame.assign(
                **{name: _to_convertible_column(column) for name, column in data_frame.items()}
            )
            return pa.Table.from_pandas(data_frame, preserve_index=data_frame.index.name is not None)
        return pa.table(data_frame)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"the table cannot be converted to Arrow: {error}") from error


def _hash_table(table: pa.Table) -> str:
    digest = xxhash.xxh3_64()
    for batch in table.replace_schema_metadata().to_batches(256):
        digest.update(batch.serialize())
    return digest.hexdigest()[:10]


@contextmanager
def register_tables(inputs: Any) -> Iterator[Any]:
    """Yield `inputs` with each in-memory table replaced by a virtual path that contains its content hash."""
    is_list = isinstance(inputs, list | tuple)
    items, paths = list(inputs) if is_list else [inputs], []
    try:
        for index, item in enumerate(items):
            if is_memory_table(item):
                table = to_arrow_table(item)
                container = MemoryCells(table)
                path = os.path.join(os.path.realpath(os.curdir), f"<table {_hash_table(table)}{MEMORY_TABLE_SUFFIX}")
                # An identical table in this call or a concurrent call may already have registered `path`.
                while MEMORY_CONTAINERS.setdefault(path, container) is not container:
                    path = path.replace(MEMORY_TABLE_SUFFIX, "+" + MEMORY_TABLE_SUFFIX)
                paths.append(path)
                items[index] = path
        yield items if is_list else items[0]
    finally:
        for path in paths:
            del MEMORY_CONTAINERS[path]
