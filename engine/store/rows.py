"""Conversion between feature values and Arrow columns, and batches of rows to be committed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .layout import CODES, SEGMENTS, TERM_COUNTS_TYPE, VECTOR
from .records import Failure, Record
lazy from ..lyrics.scanning import TermCounts


class ReplacedRow(NamedTuple):
    part_name: str
    id: str
    kept_columns: frozenset[str]  # the columns that are copied from the old row
    changed_modality: str | None = None  # set if the primary file's content changed, possibly to a different song


@dataclass
class RowBatch:
    table: pa.Table
    records: list[Record]
    replaced_rows: list[ReplacedRow | None]
    failures: dict[str, Failure] = field(default_factory=dict)  # by the song's key
    audio_seconds: float = 0  # the duration of the audio decoded for this batch
    # For each frame set, each row's new frames. The writer stores frame references in the set's column.
    frames: dict[str, list[np.ndarray | None]] = field(default_factory=dict)

    @property
    def frame_bytes(self) -> int:
        return sum(
            frames.nbytes for song_frames in self.frames.values() for frames in song_frames if frames is not None
        )


def _pack_validity(presence_mask: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(presence_mask, bitorder="little"))


def _build_flat_array(values: np.ndarray, arrow_type: pa.DataType) -> pa.Array:
    return pa.Array.from_buffers(arrow_type, values.size, [None, pa.py_buffer(np.ascontiguousarray(values))])


def _build_list_array(
    arrow_type: pa.DataType, lengths: np.ndarray, presence_mask: np.ndarray, items: pa.Array
) -> pa.Array:
    offsets = np.zeros(len(presence_mask) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:])
    return pa.Array.from_buffers(
        arrow_type, len(presence_mask), [_pack_validity(presence_mask), pa.py_buffer(offsets)], children=[items]
    )


def build_vector_column(values: np.ndarray, presence_mask: np.ndarray) -> pa.Array:
    """Build a column with the rows of `values` where `presence_mask` is set, and nulls elsewhere."""
    return _build_list_array(
        VECTOR, presence_mask * np.int32(values.shape[1]), presence_mask, _build_flat_array(values, pa.float32())
    )


def build_segment_column(song_segments: Sequence[tuple[np.ndarray, np.ndarray] | None]) -> pa.Array:
    """Build a segment column. Each item of `song_segments` is (times, values), or None."""
    present_segments = [segments for segments in song_segments if segments]
    times, values = (np.concatenate(arrays) for arrays in zip(*present_segments, strict=True))
    fields = [_build_flat_array(times, pa.float64()), build_vector_column(values, np.ones(len(values), bool))]
    lengths = np.array([len(segments[0]) if segments else 0 for segments in song_segments])
    return _build_list_array(
        SEGMENTS, lengths, lengths > 0, pa.StructArray.from_arrays(fields, fields=list(SEGMENTS.value_type))
    )


def build_code_column(song_codes: Sequence[np.ndarray | None]) -> pa.Array:
    lengths = np.array([0 if codes is None else len(codes) for codes in song_codes])
    items = _build_flat_array(np.concatenate([codes for codes in song_codes if codes is not None]), pa.uint32())
    return _build_list_array(CODES, lengths, np.array([codes is not None for codes in song_codes]), items)


def build_word_count_column(batches: Sequence[TermCounts], presence_mask: np.ndarray) -> pa.ChunkedArray:
    chunks, offset = [], 0
    for batch in batches:
        spellings, lengths = batch.spellings, np.diff(batch.offsets)
        buffers = [None, *map(pa.py_buffer, (spellings.offsets, spellings.pool))]
        words = pa.Array.from_buffers(pa.string(), spellings.count, buffers).take(
            _build_flat_array(batch.words, pa.int32())
        )
        fields = list(TERM_COUNTS_TYPE.field(0).type)
        pairs = pa.StructArray.from_arrays([words, _build_flat_array(batch.counts, pa.int32())], fields=fields)
        chunks.append(
            _build_list_array(
                TERM_COUNTS_TYPE, lengths, presence_mask[offset : (offset := offset + len(lengths))], pairs
            )
        )
    return pa.chunked_array(chunks, TERM_COUNTS_TYPE)


def to_matrix(column: pa.ChunkedArray | pa.Array, width: int) -> np.ndarray:
    """Convert a vector column to a matrix, with NaN for nulls. The inverse of `build_vector_column`."""
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    values = column.flatten().to_numpy().reshape(-1, width)
    if not column.null_count:
        return values
    matrix = np.full((len(column), width), np.nan, np.float32)
    matrix[column.is_valid().to_numpy(zero_copy_only=False)] = values
    return matrix


def replace_values(
    old_column: pa.ChunkedArray, indices: np.ndarray, new_column: pa.ChunkedArray, new_indices: np.ndarray
) -> pa.ChunkedArray:
    """Return `old_column` with the values at `indices` replaced by `new_column[new_indices]`."""
    if not len(indices):
        return old_column
    source_indices = np.arange(len(old_column))
    source_indices[indices] = len(old_column) + new_indices
    return pa.chunked_array([*old_column.chunks, *new_column.chunks], old_column.type).take(source_indices)


def replace_rows(
    old_table: pa.Table, new_table: pa.Table, indices: Sequence[int], kept_columns: Sequence[frozenset[str]]
) -> pa.Table:
    """Return `old_table` with the rows at `indices` taken from `new_table`, except for each row's `kept_columns`."""
    group_index_by_columns = {column_names: group_index for group_index, column_names in enumerate(set(kept_columns))}
    group_indices = np.array([group_index_by_columns[column_names] for column_names in kept_columns])
    target_indices = np.array(indices)
    columns = []
    for name in old_table.column_names:
        updated_indices = np.flatnonzero(
            np.array([name not in column_names for column_names in group_index_by_columns])[group_indices]
        )
        columns.append(
            replace_values(old_table[name], target_indices[updated_indices], new_table[name], updated_indices)
        )
    return pa.table(columns, schema=old_table.schema)


def replace_columns(table: pa.Table, columns: Mapping[str, pa.ChunkedArray | pa.Array]) -> pa.Table:
    """Return `table` with `columns` replaced, in linear time. A loop over `set_column` takes quadratic time."""
    arrays = [columns.get(name, old_column) for name, old_column in zip(table.column_names, table.columns, strict=True)]
    return pa.table(arrays, schema=table.schema) if columns else table
