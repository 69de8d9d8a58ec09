"""Writers for NPZ and flat Parquet."""

import zipfile
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .selection import METADATA_COLUMNS, ExportSelection

_ROW_GROUP_BYTES = 2**27  # large, since each row group adds a footer entry for every column


def write_npz(selection: ExportSelection, file: BinaryIO) -> int:
    """Write `X`, `ids`, `labels` ("" for none) and `feature_names`, none of which needs pickle to load."""
    ids: list[str] = []
    labels: list[str] = []
    header = {
        "descr": np.dtype(np.float32).str,
        "fortran_order": False,
        "shape": (len(selection.store), len(selection.feature_names)),
    }
    with zipfile.ZipFile(file, "w") as archive:
        with archive.open("X.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array_header_1_0(member, header)
            for metadata, values in selection.iter_batches():
                member.write(values.tobytes())
                ids += metadata["id"].to_pylist()
                labels += metadata["label"].fill_null("").to_pylist()
        for name, strings in ("ids", ids), ("labels", labels), ("feature_names", selection.feature_names):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.array(strings, str))
    return len(ids)


def write_parquet(selection: ExportSelection, file: BinaryIO) -> int:
    metadata_fields = map(selection.store.manifest.schema.field, selection.metadata_columns)
    schema = pa.schema([*metadata_fields, *((name, pa.float32()) for name in selection.feature_names)])
    row_group: list[tuple[pa.Table, np.ndarray]] = []

    def write_row_group() -> None:
        metadata = pa.concat_tables(table for table, _ in row_group)
        transposed_values = np.concatenate(
            [values.T for _, values in row_group],
            axis=1,
            out=np.empty((len(selection.feature_names), len(metadata)), np.float32),
        )
        columns = [pa.array(column, from_pandas=True) for column in transposed_values]
        writer.write_table(pa.table([*metadata.columns, *columns], schema=schema))
        row_group.clear()

    with pq.ParquetWriter(file, schema, use_dictionary=list(METADATA_COLUMNS), write_statistics=False) as writer:
        for batch in selection.iter_batches():
            row_group.append(batch)
            if sum(values.nbytes for _, values in row_group) >= _ROW_GROUP_BYTES:
                write_row_group()
        if row_group:
            write_row_group()
    return len(selection.store)
