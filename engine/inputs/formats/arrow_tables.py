"""Parquet files, and other tables with Arrow's types."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, repeat
from typing import Any

import pyarrow as pa

from ...base import column_types
from ...base.errors import InputError
from ...base.members.audio_cells import has_audio_bytes, open_parquet_file
from .raw_table import EmbeddedFile, RawTable, Row

type BatchReader = Callable[[list[str]], Iterable[pa.RecordBatch]]


def _read_class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Return the class names of each Hugging Face ClassLabel column, whose cells are class indices."""
    names_by_column = {}
    with suppress(KeyError, ValueError, TypeError, AttributeError):
        for column_name, feature in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
            element_feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if (
                isinstance(element_feature, dict)
                and element_feature.get("_type") == "ClassLabel"
                and element_feature.get("names")
            ):
                names_by_column[column_name] = list(map(str, element_feature["names"]))
    return names_by_column


def _to_class_name(cell: Any, class_names: list[str]) -> Any:
    if isinstance(cell, list):
        return [_to_class_name(item, class_names) for item in cell]
    if isinstance(cell, int):  # -1 marks a song without a label
        return None if cell < 0 else class_names[cell] if cell < len(class_names) else str(cell)
    return cell


def _to_values(column: pa.Array, class_names: list[str] | None) -> list[Any]:
    if pa.types.is_duration(column.type):  # datetime types have no nanoseconds
        column = column.cast(pa.duration("us"), safe=False)
    elif pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us"), safe=False)
    return [_to_class_name(cell, class_names) for cell in column.to_pylist()] if class_names else column.to_pylist()


def _iter_cells(batches: Iterable[pa.RecordBatch], field_name: str | None) -> Iterator[pa.Array]:
    return (
        batch[0].flatten()[batch[0].type.get_field_index(field_name)] if field_name else batch[0] for batch in batches
    )


def _create_raw_table(
    schema: pa.Schema, row_count: int, read_batches: BatchReader, iter_file_flags: Callable[[str], Iterator[bool]]
) -> RawTable:
    """`iter_file_flags(column_name)` yields, for each row, whether the cell contains an embedded file."""
    header, type_names = schema.names, [column_types.from_arrow(arrow_type) for arrow_type in schema.types]
    class_names_by_column = _read_class_names(schema)
    for index, name in enumerate(header):
        if name in class_names_by_column and (type_name := type_names[index]):
            type_names[index] = type_name.replace("integer", "text")

    def read_rows(indices: list[int]) -> Iterator[Row]:
        names = [header[index] for index in indices]
        with _translate_arrow_errors():
            for batch in read_batches(list(dict.fromkeys(names))):
                yield from zip(
                    *(_to_values(batch[name], class_names_by_column.get(name)) for name in names), strict=True
                )

    def iter_files(index: int) -> Iterator[Any]:
        name, arrow_type = header[index], schema.types[index]
        has_paths = pa.types.is_struct(arrow_type) and "path" in arrow_type.names
        path_columns = _iter_cells(read_batches([f"{name}.path"]), "path") if has_paths else ()
        paths = chain((path for column in path_columns for path in column.to_pylist()), repeat(None))
        with _translate_arrow_errors():
            for row_index, (has_bytes, path) in enumerate(zip(iter_file_flags(name), paths, strict=False)):
                yield EmbeddedFile(f"{index}/{row_index}", path) if has_bytes else path

    def read_rows_with_files(indices: list[int], file_column_index: int) -> Iterator[Row]:
        other_indices = [index for index in indices if index != file_column_index]
        output_index = indices.index(file_column_index)
        rows: Any = read_rows(other_indices) if other_indices else repeat(())
        return (
            (*row[:output_index], file, *row[output_index:])
            for file, row in zip(iter_files(file_column_index), rows, strict=False)
        )

    return RawTable(
        header,
        row_count,
        read_rows,
        lambda indices: [type_names[index] for index in indices],
        unsupported_indices=tuple(index for index, type_name in enumerate(type_names) if type_name is None),
        file_indices=tuple(index for index, arrow_type in enumerate(schema.types) if has_audio_bytes(arrow_type)),
        read_rows_with_files=read_rows_with_files,
    )


@contextmanager
def _translate_arrow_errors() -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise InputError(f"damaged table data: {error}") from error


def _iter_validity(batches: Iterable[pa.RecordBatch], arrow_type: pa.DataType) -> Iterator[bool]:
    columns = _iter_cells(batches, "bytes" if pa.types.is_struct(arrow_type) else None)
    return (is_valid for column in columns for is_valid in column.is_valid().to_pylist())


def open_memory_table(table: pa.Table) -> RawTable:
    def read_batches(names: list[str]) -> list[pa.RecordBatch]:
        columns = [name if name in table.column_names else name.removesuffix(".path") for name in names]
        return table.select(columns).to_batches(512)

    if len(set(table.column_names)) < table.num_columns:
        raise InputError("duplicate column names; make each name unique")
    return _create_raw_table(
        table.schema, len(table), read_batches, lambda name: _iter_validity(read_batches([name]), table[name].type)
    )


def open_parquet(path: str) -> RawTable:
    def read_batches(names: list[str]) -> Iterator[pa.RecordBatch]:
        with open_parquet_file(path) as file:
            yield from file.iter_batches(512, columns=names, use_threads=False)

    def iter_file_flags(name: str) -> Iterator[bool]:
        """Use the row group's null count if all cells or none are null, to avoid reading the audio."""
        with open_parquet_file(path) as file:
            leaf_column_index = next(
                index for index, column in enumerate(file.schema) if column.path in (name, f"{name}.bytes")
            )
            for group_index in range(file.num_row_groups):
                row_group = file.metadata.row_group(group_index)
                statistics = row_group.column(leaf_column_index).statistics
                if statistics is not None and statistics.null_count in (0, row_group.num_rows):
                    yield from repeat(not statistics.null_count, row_group.num_rows)
                else:
                    batches = file.iter_batches(8, [group_index], [name], use_threads=False)
                    yield from _iter_validity(batches, file.schema_arrow.field(name).type)

    try:
        with open_parquet_file(path) as file:
            return _create_raw_table(file.schema_arrow, file.metadata.num_rows, read_batches, iter_file_flags)
    except pa.ArrowException as error:
        raise InputError(f"invalid Parquet file: {error}") from error
