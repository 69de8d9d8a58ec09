"""Writers for CSV, rp_extract's layout and ARFF."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import format_csv_line, quote_csv_cell
from .selection import ExportSelection

_ARFF_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", '"': '\\"', "%": "\\%", "\n": "\\n", "\r": "\\r", "\t": "\\t"})


def _format_numbers(values: np.ndarray, missing_marker: str) -> pa.Array:
    """Format each value as the shortest string that round-trips as float32."""
    return pc.cast(pa.array(values, from_pandas=True), pa.string()).fill_null(missing_marker)


def _join_cells(cells: pa.Array, row_lengths: np.ndarray) -> list[str]:
    offsets = np.concatenate([[0], np.cumsum(row_lengths)]).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, cells), ",").to_pylist()


def _format_dense_rows(values: np.ndarray, missing_marker: str) -> list[str]:
    return _join_cells(_format_numbers(values.ravel(), missing_marker), np.full(len(values), values.shape[1]))


def _format_sparse_rows(values: np.ndarray, first_column_index: int) -> list[str]:
    indices = pc.cast(pa.array(np.nonzero(values)[1] + first_column_index), pa.string())
    cells = pc.binary_join_element_wise(indices, _format_numbers(values[values != 0], "?"), " ")
    return _join_cells(cells, np.count_nonzero(values, axis=1))


def _write_lines(file: BinaryIO, lines: Iterable[str]) -> None:
    file.write("".join([f"{line}\n" for line in lines]).encode())


def write_csv(selection: ExportSelection, file: BinaryIO) -> int:
    _write_lines(file, [format_csv_line([*selection.metadata_columns, *selection.feature_names])])
    for metadata, values in selection.iter_batches():
        prefixes = (format_csv_line(song.values()) for song in metadata.to_pylist())
        _write_lines(
            file, (f"{prefix},{row}" for prefix, row in zip(prefixes, _format_dense_rows(values, ""), strict=True))
        )
    return len(selection.store)


def write_rp_extract(selection: ExportSelection, file: BinaryIO) -> int:
    """Write only the songs with audio, since rp_extract's layout cannot represent missing values."""
    row_count = 0
    for metadata, values in selection.iter_batches():
        has_audio = ~np.isnan(values[:, 0])
        ids = metadata["id"].filter(has_audio).to_pylist()
        _write_lines(
            file,
            (
                f"{quote_csv_cell(song_id)},{row}"
                for song_id, row in zip(ids, _format_dense_rows(values[has_audio], ""), strict=True)
            ),
        )
        row_count += len(ids)
    return row_count


def _quote_arff(text: str | None) -> str:
    return "?" if text is None else f"'{text.translate(_ARFF_ESCAPES)}'"


def write_arff(selection: ExportSelection, file: BinaryIO, *, include_ids: bool) -> int:
    """Write ARFF, sparse if a bag of words is selected. The label is the last attribute, WEKA's default class."""
    labels = sorted({label for label in selection.store.read_column("label") if label is not None})
    attributes = ["id string"] * include_ids + [f"{_quote_arff(name)} numeric" for name in selection.feature_names]
    attributes += [f"label {{{','.join(map(_quote_arff, labels))}}}"] * bool(labels)
    _write_lines(file, ["@relation mmengine", *(f"@attribute {attribute}" for attribute in attributes), "@data"])
    is_sparse = bool(selection.vocabularies)
    id_prefix, label_prefix = ("0 ", f"{len(attributes) - 1} ") if is_sparse else ("", "")
    for metadata, values in selection.iter_batches():
        rows = _format_sparse_rows(values, int(include_ids)) if is_sparse else _format_dense_rows(values, "?")
        lines = []
        for song, row in zip(metadata.to_pylist(), rows, strict=True):
            quoted_id = _quote_arff(song["id"])
            line = ",".join(
                filter(
                    None,
                    [
                        (id_prefix + quoted_id) * include_ids,
                        row,
                        (label_prefix + _quote_arff(song["label"])) * bool(labels),
                    ],
                )
            )
            lines += [f"% {quoted_id}"] * (not include_ids) + [f"{{{line}}}" if is_sparse else line]
        _write_lines(file, lines)
    return len(selection.store)
