"""One Parquet file of a store, and its records file.

A part's footer names its records file, which is written first, so publishing the part commits both files.
"""

import json
import os
import re
import secrets
import time
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress, starmap
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..base import hashing
from ..base.atomic import move_file, replace_atomically
from ..base.errors import StoreError, to_printable
from ..base.paths import META_DIRECTORY
from ..extractor.feature_set import FINGERPRINT, TERMS
from .layout import TEXT_COLUMNS, Manifest
from .migration import migrate_record
from .records import UNKNOWN, Record

RECORDS_DIRECTORY, STAGED_DIRECTORY = Path(META_DIRECTORY, "records"), Path(META_DIRECTORY, "staged")
PART_NAME_PATTERN = re.compile(r"part-[0-9a-f]{16}-[0-9a-f]{8}")
_FOOTER_KEY = b"mmengine"
_MAX_ALWAYS_VERIFIED_BYTES = 2**23
_READ_ERRORS = pa.ArrowException, OSError, ValueError, KeyError, TypeError
type PartContent = tuple[pa.Table, list[Record]]
# (revisions, has_audio, has_lyrics, row_count)
type RevisionCounts = list[tuple[str, bool, bool, int]]


class CorruptPartError(StoreError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{to_printable(str(path))} is damaged; rerun `mmengine extract` to recompute the part's rows")
        self.path = path


class ReadablePart(Protocol):
    row_count: int
    size: int
    columns: list[str]
    non_null_counts: dict[str, int]  # by set name

    def read(self, columns: Sequence[str] | None = None, *, allow_rewritten: bool = False) -> pa.Table: ...

    def read_records(self) -> list[Record]: ...

    def count_revisions(self) -> RevisionCounts: ...


def generate_part_name() -> str:
    return f"part-{time.time_ns():016x}-{secrets.token_hex(4)}.parquet"


def list_part_paths(directory: Path) -> list[Path]:
    """Return the sorted part paths. `glob` is not used, because it treats an unreadable directory as empty."""
    return [
        directory / name
        for name in sorted(os.listdir(directory))
        if PART_NAME_PATTERN.fullmatch(name.removesuffix(".parquet"))
    ]


def _read_parquet[T](path: Path, read_file: Callable[[pq.ParquetFile], T]) -> T:
    """Apply `read_file` to the Parquet file at `path`.

    Arrow raises the same errors for I/O failure and corruption, so a failed read is retried on an in-memory copy.
    """

    def read_source(source: pa.NativeFile) -> T:
        return read_file(pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False))

    try:
        with pa.OSFile(os.fsencode(path)) as source:
            return read_source(source)
    except _READ_ERRORS:
        content = path.read_bytes()
    try:
        return read_source(pa.BufferReader(content))
    except MemoryError:
        raise
    except _READ_ERRORS as error:
        raise CorruptPartError(path) from error


def _parse_footer(file: pq.ParquetFile) -> dict[str, Any]:
    return json.loads(file.metadata.metadata[_FOOTER_KEY])


class Part:
    """A part on disk. The attributes are a snapshot of the Parquet footer."""

    def __init__(self, path: Path, store: Path) -> None:
        self.path, self._store = path, store
        _read_parquet(path, self._read_footer)
        self.size = path.stat().st_size

    def _read_footer(self, file: pq.ParquetFile) -> None:
        footer = _parse_footer(file)
        self.row_count: int = file.metadata.num_rows
        self.schema: pa.Schema = file.schema_arrow
        self.columns: list[str] = self.schema.names
        self.records_name: str = os.path.basename(footer["records"])
        self.replaced_part_names: list[str] = [os.path.basename(name) for name in footer["replaces"]]
        self.non_null_counts: dict[str, int] = footer["filled"]
        self._revision_counts: RevisionCounts | None = footer.get("revisions")  # absent in format 1

    @property
    def records_path(self) -> Path:
        return self._store / RECORDS_DIRECTORY / self.records_name

    def read(self, columns: Sequence[str] | None = None, *, allow_rewritten: bool = False) -> pa.Table:
        """Raise FileNotFoundError if the part was rewritten after its footer was read, unless `allow_rewritten`."""

        def read_table(file: pq.ParquetFile) -> pa.Table | None:
            is_acceptable = allow_rewritten or _parse_footer(file)["records"] == self.records_name
            return file.read(columns, use_threads=False).replace_schema_metadata() if is_acceptable else None

        if (table := _read_parquet(self.path, read_table)) is None:
            raise FileNotFoundError(self.path)
        return table

    def count_revisions(self) -> RevisionCounts:
        return _count_record_revisions(self.read_records()) if self._revision_counts is None else self._revision_counts

    def read_records(self, *, verify: bool = False) -> list[Record]:
        """Read the records. `verify` checks the part's hash, unless the part is large with unchanged size and mtime."""
        try:
            content = self.records_path.read_bytes()
        except FileNotFoundError:
            return self._rebuild_records()
        try:
            with pa.input_stream(pa.py_buffer(content), "zstd") as stream:
                records_json = json.loads(stream.read())
            records = list(
                starmap(migrate_record if self._revision_counts is None else Record, records_json["records"])
            )
            stored_stat, digest = records_json["status"], records_json["digest"]
        except MemoryError:
            raise
        except (*_READ_ERRORS, IndexError):
            return self._rebuild_records()
        if len(records) != self.row_count:
            return self._rebuild_records()
        can_skip_hash_check = (
            self.size > _MAX_ALWAYS_VERIFIED_BYTES and [self.size, self.path.stat().st_mtime_ns] == stored_stat
        )
        if verify and not can_skip_hash_check and hashing.hash_bytes(self.path.read_bytes()) != digest:
            raise CorruptPartError(self.path)
        return records

    def _rebuild_records(self) -> list[Record]:
        """Build placeholders for a missing or corrupt records file. A later run matches the rows by id."""
        table = self.read()
        lyrics_mask = table[TERMS].is_valid().to_pylist() if TERMS in self.columns else [False] * self.row_count
        metadata_columns = [name for name in ("id", "label", "artist", "title", "album") if name in self.columns]
        return [
            Record(origin=UNKNOWN, lyrics_hash=UNKNOWN if has_lyrics else None, **row)
            for row, has_lyrics in zip(table.select(metadata_columns).to_pylist(), lyrics_mask, strict=True)
        ]


class InMemoryPart:
    def __init__(self, table: pa.Table, records: list[Record], manifest: Manifest) -> None:
        self._table, self._records, self._manifest = table, records, manifest
        self.row_count, self.size, self.columns = len(table), 0, table.column_names
        self.non_null_counts = _count_non_null(table, manifest)

    def read(self, columns: Sequence[str] | None = None, *, allow_rewritten: bool = False) -> pa.Table:
        return self._table if columns is None else self._table.select(columns)

    def read_records(self) -> list[Record]:
        return self._records

    def count_revisions(self) -> RevisionCounts:
        return _count_revisions(self._table, self._records, self._manifest)


class FilteredPart:
    """The rows of a part that `mask` selects."""

    def __init__(self, part: ReadablePart, mask: np.ndarray, manifest: Manifest) -> None:
        self._part, self._mask, self._manifest = part, mask, manifest
        self.row_count, self.columns = int(mask.sum()), part.columns
        self.size = part.size * self.row_count // part.row_count
        self.non_null_counts = {
            name: self.row_count * bool(non_null_count) for name, non_null_count in part.non_null_counts.items()
        }
        if partial_sets := [
            name for name, non_null_count in part.non_null_counts.items() if 0 < non_null_count < part.row_count
        ]:
            table = self.read(partial_sets)
            self.non_null_counts |= {name: len(table) - table[name].null_count for name in partial_sets}

    def read(self, columns: Sequence[str] | None = None, *, allow_rewritten: bool = False) -> pa.Table:
        return self._part.read(columns).filter(self._mask)

    def read_records(self) -> list[Record]:
        return list(compress(self._part.read_records(), self._mask))

    def count_revisions(self) -> RevisionCounts:
        return _count_record_revisions(self.read_records())


def _count_record_revisions(records: Sequence[Record]) -> RevisionCounts:
    row_counts = Counter((record.revisions, record.seconds is not None, bool(record.lyrics_hash)) for record in records)
    return [(*key, row_count) for key, row_count in row_counts.items()]


def _count_non_null(table: pa.Table, manifest: Manifest) -> dict[str, int]:
    return {name: len(table) - table[name].null_count for name in manifest.sets}


def _count_revisions(table: pa.Table, records: Sequence[Record], manifest: Manifest) -> RevisionCounts:
    def get_modality_mask(modality: str) -> list[bool]:
        columns = [table[name] for name, feature_set in manifest.sets.items() if feature_set.modality == modality]
        if any(not column.null_count for column in columns):
            return [True] * len(table)
        validity_masks = [column.is_valid().to_numpy() for column in columns if column.null_count < len(table)]
        return np.any([np.zeros(len(table), bool), *validity_masks], axis=0).tolist()

    row_counts = Counter(
        zip(
            [record.revisions for record in records],
            get_modality_mask("audio"),
            get_modality_mask("lyrics"),
            strict=True,
        )
    )
    return [(*key, row_count) for key, row_count in row_counts.items()]


def stage_part(
    store: Path, part_name: str, content: PartContent, manifest: Manifest, replaced_part_names: Sequence[str] = ()
) -> str:
    """Write a part and its records, invisible to readers until `publish_part`. Return the records file's name."""
    table, records = content
    records_name = f"{secrets.token_hex(8)}.json.zst"
    staged_path = store / STAGED_DIRECTORY / part_name
    term_columns = [f"{TERMS}.key_value.key", f"{TERMS}.key_value.value"]
    text_columns = [*TEXT_COLUMNS, "notes.list.element", *term_columns, *manifest.columns]
    # Floats use plain encoding: they barely compress, and reading them is then a memory copy.
    writer_options = {
        "use_dictionary": text_columns[1:],
        "compression": dict.fromkeys([*text_columns, f"{FINGERPRINT}.list.element"], "zstd"),
        "write_statistics": TEXT_COLUMNS,
    }
    footer: dict[str, Any] = {
        "records": records_name,
        "replaces": replaced_part_names,
        "filled": _count_non_null(table, manifest),
    }
    footer["revisions"] = _count_revisions(table, records, manifest)
    sink = pa.BufferOutputStream()  # with a Python file, the writer would wait for the GIL at every page
    with pq.ParquetWriter(sink, table.schema, write_page_checksum=True, **writer_options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({_FOOTER_KEY: json.dumps(footer)})
    part_bytes = sink.getvalue()
    with replace_atomically(staged_path) as file:
        file.write(part_bytes)
    try:
        stat_result, digest = staged_path.stat(), hashing.hash_bytes(part_bytes)
        records_json = {"status": [stat_result.st_size, stat_result.st_mtime_ns], "digest": digest, "records": records}
        with replace_atomically(store / RECORDS_DIRECTORY / records_name) as file:
            file.write(pa.compress(json.dumps(records_json, check_circular=False).encode(), "zstd"))
    except BaseException:
        staged_path.unlink()
        raise
    return records_name


def publish_part(store: Path, part_name: str) -> None:
    move_file(store / STAGED_DIRECTORY / part_name, store / part_name)
