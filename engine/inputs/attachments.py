"""The input of `attach`: a table with an id or path column, or arrays."""

import os
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..base import column_types
from ..base.errors import InputError, to_printable
from ..base.paths import get_suffix, is_table
from ..extractor.feature_set import validate_value_names
from .cell_parsers import CELL_PARSERS, get_cell_text
from .formats import open_table
from .formats.arrow_tables import open_memory_table
from .formats.cells import MISSING_VALUES
from .formats.number_formats import parse_numbers
from .formats.raw_table import RawTable, UnreadableRow
from .memory_tables import to_arrow_table
from .tables import find_extra_columns, normalize_column_name, resolve_cell_path

METADATA_FIELDS = ("label", "artist", "title", "album")  # these set the store's built-in columns
_KEY_COLUMNS = ("id", "path", "audio")


@dataclass(frozen=True)
class Attachment:
    keys: list[str]
    paths: Sequence[str] = ()  # the real path of each key, if the keys are paths
    columns: Mapping[str, list[Any]] = field(default_factory=dict)
    type_names: Mapping[str, str | None] = field(default_factory=dict)
    matrix: np.ndarray | None = None
    value_names: tuple[str, ...] = ()

    def are_rows_equal(self, first_index: int, second_index: int) -> bool:
        if self.matrix is not None:
            return first_index == second_index or np.array_equal(
                self.matrix[first_index], self.matrix[second_index], equal_nan=True
            )
        return all(repr(values[first_index]) == repr(values[second_index]) for values in self.columns.values())


def _validate_matrix(values: Any, song_count: int) -> np.ndarray:
    matrix = np.asarray(values)
    if matrix.dtype.kind not in "biuf" or matrix.ndim not in (1, 2) or len(matrix) != song_count or not matrix.size:
        raise InputError(
            f"X must have a row of numbers for each of the {song_count:,} ids, not {matrix.shape} {matrix.dtype}"
        )
    with np.errstate(over="ignore"):
        matrix = matrix.astype(np.float32).reshape(song_count, -1)
    if np.isinf(matrix).any():
        raise InputError("X contains an infinite value; use NaN for missing values")
    return matrix


def from_arrays(arrays: Mapping[str, Any]) -> Attachment:
    if "ids" not in arrays or "X" not in arrays:
        raise InputError(f"expected the arrays ids and X, but found {', '.join(map(str, arrays)) or 'none'}")
    keys = [CELL_PARSERS["id"](key) or "" for key in np.asarray(arrays["ids"]).ravel().tolist()]
    matrix = _validate_matrix(arrays["X"], len(keys))
    value_names = validate_value_names(
        [*map(str, arrays["feature_names"])] if "feature_names" in arrays else matrix.shape[1]
    )
    if len(value_names) != matrix.shape[1]:
        raise InputError(f"feature_names has {len(value_names):,} entries, but X has {matrix.shape[1]:,} columns")
    return Attachment(keys, matrix=matrix, value_names=value_names)


def _parse_attachment_table(table: RawTable, directory: str, *, as_set: bool) -> Attachment:
    normalized_header = list(map(normalize_column_name, table.header))
    key_index = next((normalized_header.index(name) for name in _KEY_COLUMNS if name in normalized_header), None)
    if key_index is None:
        raise InputError(f"no column id or path; the columns are {', '.join(map(repr, table.header[:30]))}")
    column_indices = find_extra_columns(
        table, {index for index, name in enumerate(normalized_header) if name in _KEY_COLUMNS}
    )
    type_names, rows = table.infer_types(list(column_indices.values())), []
    for row in table.read_rows([key_index, *column_indices.values()]):
        if isinstance(row, UnreadableRow):
            raise InputError(row.reason)
        if get_cell_text(row[0]):
            rows.append(row)
    keys = [CELL_PARSERS["id"](row[0]) or "" for row in rows]
    paths = [resolve_cell_path(directory, path) for path in keys] if normalized_header[key_index] != "id" else []
    columns = {
        name: [
            CELL_PARSERS[name.lower()](row[index])
            if name.lower() in METADATA_FIELDS
            else table.convert_cell(row[index], type_name)
            for row in rows
        ]
        for index, (name, type_name) in enumerate(zip(column_indices, type_names, strict=True), 1)
    }
    if not any(type_names):
        raise InputError(f"no values other than the key column {table.header[key_index]}")
    if not as_set:
        return Attachment(keys, paths, columns, dict(zip(column_indices, type_names, strict=True)))
    numeric_columns = []
    for (name, values), type_name in zip(columns.items(), type_names, strict=True):
        parsed_values = parse_numbers(values) if type_name == "text" else values
        is_numeric = type_name in (None, "integer", "number") or (
            type_name == "text"
            and all(
                number is not None or (cell or "").lower() in MISSING_VALUES
                for cell, number in zip(values, parsed_values, strict=True)
            )
        )
        if not is_numeric:
            raise InputError(
                f"a set must be numeric, and the column {name!r} is not; omit the set name to attach columns"
            )
        numeric_columns.append([column_types.convert_value(value, "number") for value in parsed_values])
    return Attachment(
        keys,
        paths,
        matrix=_validate_matrix(np.array(numeric_columns, float).T, len(keys)),
        value_names=(*column_indices,),
    )


def from_data_frame(data_frame: Any, *, as_set: bool) -> Attachment:
    return _parse_attachment_table(open_memory_table(to_arrow_table(data_frame)), ".", as_set=as_set)


def from_file(path: str, encoding: str | None, separator: str | None, *, as_set: bool) -> Attachment:
    try:
        if is_table(path):
            table = open_table(
                path, encoding, lambda row: sum(normalize_column_name(name) in _KEY_COLUMNS for name in row), separator
            )
            return _parse_attachment_table(table, os.path.dirname(os.path.abspath(path)), as_set=as_set)
        if get_suffix(path) != ".npz":
            raise InputError("unsupported file type; expected a table or an .npz file")
        with open(path, "rb") as file:
            if not zipfile.is_zipfile(file):
                raise InputError("invalid .npz file; create it with numpy.savez")
        with np.load(path) as arrays:
            return from_arrays(arrays)
    except (ValueError, OSError, zipfile.BadZipFile) as error:
        reason = (
            "an array contains Python objects; save the ids as np.array(ids, str)" if "pickle" in str(error) else error
        )
        raise InputError(
            f"{to_printable(path)} cannot be attached: {getattr(reason, 'strerror', None) or reason}"
        ) from error
