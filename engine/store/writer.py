"""Write access to a store. Each row is in one part, and changing a row atomically replaces the part file."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ..base.errors import StoreError, to_printable
from ..base.paths import META_DIRECTORY, is_store
from ..extractor.code_hash import has_code_changed
from . import layout, maintenance, parts
from .frame_files import write_frame_file
from .frame_maintenance import reconcile_frame_files
from .layout import FORMAT_VERSION, Manifest
from .locks import Locks, Shard
from .maintenance import PartTransform
from .parts import RECORDS_DIRECTORY, STAGED_DIRECTORY, Part, PartContent
from .records import OUTDATED, Failure, Record, join_revisions, split_revisions
from .rows import ReplacedRow, RowBatch, replace_columns, replace_rows

# Below these limits, new rows are appended by rewriting the newest part instead of creating a part.
_MAX_APPENDABLE_PART_ROWS, _MAX_APPENDABLE_PART_BYTES = 256, 2**23
_IGNORED_ENTRIES = {
    ".DS_Store",
    "Thumbs.db",
    "desktop.ini",
    ".directory",
    ".gitkeep",
    ".gitignore",
    "lost+found",
    "@eaDir",
}
# Maps the saved manifest, if there is one, to the target manifest and the sets to clear.
type ManifestPlanner = Callable[[Manifest | None], tuple[Manifest, Collection[str]]]


def check_store_or_empty(store: Path) -> None:
    printable_path = to_printable(str(store))
    if is_store(store):
        return
    if parent_store := next(filter(is_store, Path(os.path.realpath(store)).parents), None):
        raise StoreError(
            f"{printable_path} is inside the store {to_printable(str(parent_store))}; choose another directory"
        )
    if not os.path.lexists(store):
        return
    # A run that is starting, or was killed at startup, has created only `_meta` and its locks.
    is_empty = store.is_dir() and {entry for entry in os.listdir(store) if not entry.startswith("._")} <= {
        META_DIRECTORY,
        *_IGNORED_ENTRIES,
    }
    is_empty = is_empty and ((store / META_DIRECTORY / "locks").is_dir() or not any(store.glob(f"{META_DIRECTORY}/*")))
    if not is_empty and not is_store(store):  # another shard may have just created the store
        raise StoreError(f"{printable_path} exists and is not a feature store; choose a new or empty directory")


@contextmanager
def open_writer(store: Path, plan_manifest: ManifestPlanner, shard: Shard | None = None) -> Iterator[Writer]:
    try:
        check_store_or_empty(store)
        writer = Writer(store, shard)
        try:
            writer.open(plan_manifest)
            yield writer
        finally:
            writer.close()
    except OSError as error:
        raise StoreError(
            f"the store {to_printable(str(store))} cannot be written: {error.strerror or error}; "
            "committed rows are kept, so rerun to resume"
        ) from error


def keep_manifest(stored_manifest: Manifest | None) -> tuple[Manifest, Collection[str]]:
    assert stored_manifest
    return stored_manifest, ()


class Writer:
    def __init__(self, store: Path, shard: Shard | None) -> None:
        self.store, self.shard = store, shard
        self.damaged_parts: list[str] = []
        self._locks = Locks(store)
        self._appendable_part_name: str | None = None

    def open(self, plan_manifest: ManifestPlanner) -> None:
        """Migrate the store to the current format and to the manifest that `plan_manifest` returns."""
        with self._locks.lock_metadata():
            is_sole_writer = self._locks.acquire(self.shard)
            stored_manifest = Manifest.load(self.store) if is_store(self.store) else None
            for directory in RECORDS_DIRECTORY, STAGED_DIRECTORY:
                (self.store / directory).mkdir(exist_ok=True)
            if stored_manifest and is_sole_writer:
                stored_manifest = maintenance.recover_store(self.store, stored_manifest)
                reconcile_frame_files(self.store, stored_manifest)
            planned_manifest, cleared_sets = plan_manifest(stored_manifest)
            self.manifest = replace(planned_manifest, format_version=FORMAT_VERSION)
            changed_sets = {
                name
                for name, stored_set in (stored_manifest.sets.items() if stored_manifest else ())
                if has_code_changed(stored_set.code_hash, planned_manifest.sets[name].code_hash)
                and stored_set.revision == planned_manifest.sets[name].revision
            }
            if stored_manifest and (
                cleared_sets
                or changed_sets
                or (stored_manifest.schema, stored_manifest.format_version) != (planned_manifest.schema, FORMAT_VERSION)
            ):
                if not is_sole_writer:
                    raise StoreError(
                        "other shards are writing with different sets or columns; use the same options for all shards"
                    )
                list(self.iter_records_by_part())  # quarantines corrupt parts, which cannot be rewritten
                self.rewrite_parts(
                    lambda table, records: self._invalidate_sets(
                        table, records, cleared_sets, {*cleared_sets, *changed_sets}
                    )
                )
            elif self.manifest != stored_manifest:
                self.manifest.save(self.store)
            self.failures = layout.load_failures(self.store)

    def close(self) -> None:
        self._locks.release()

    def iter_records_by_part(self) -> Iterator[tuple[str, list[Record]]]:
        """Yield each part's name and records. Corrupt parts are quarantined and skipped."""
        for path in parts.list_part_paths(self.store):
            with self._locks.lock_part(path.name):
                if self.shard and not path.exists():  # another shard has just quarantined the part
                    continue
                records = maintenance.quarantine_if_damaged(self.store, path)
            if records is None:
                self.damaged_parts.append(path.name)
            else:
                yield path.name, records

    def read_part(self, part_name: str) -> PartContent:
        with self._locks.lock_part(part_name):
            return maintenance.read_migrated_part(Part(self.store / part_name, self.store), self.manifest)

    def commit(self, batches: Sequence[RowBatch]) -> None:
        table = replace_columns(pa.concat_tables(batch.table for batch in batches), self._write_frames(batches))
        records = [record for batch in batches for record in batch.records]
        replaced_rows = [replaced_row for batch in batches for replaced_row in batch.replaced_rows]
        indices_by_part: dict[str | None, list[int]] = defaultdict(list)
        for row_index, replaced_row in enumerate(replaced_rows):
            indices_by_part[replaced_row.part_name if replaced_row else None].append(row_index)
        for part_name, row_indices in indices_by_part.items():
            content = (
                (table, records)
                if len(indices_by_part) == 1
                else (table.take(row_indices), [records[row_index] for row_index in row_indices])
            )
            if part_name is None:
                self._append_rows(*content)
            else:
                self._replace_rows(
                    part_name,
                    *content,
                    [replaced_row for row_index in row_indices if (replaced_row := replaced_rows[row_index])],
                )
        # Save the failures after the rows. Later runs skip a failed song, so its valid modality must already be saved.
        failures = {key: failure for batch in batches for key, failure in batch.failures.items()}
        self.record_failures(failures, [record.key for record in records] if self.failures else [])

    def _write_frames(self, batches: Sequence[RowBatch]) -> dict[str, pa.Array]:
        columns = {}
        for name in self.manifest.frame_sets:
            song_frames = [
                frames for batch in batches for frames in batch.frames.get(name) or [None] * len(batch.records)
            ]
            if any(frames is not None for frames in song_frames):
                columns[name] = write_frame_file(self.store, self.manifest.sets[name], song_frames)
        return columns

    def record_failures(self, failures: Mapping[str, Failure], cleared_keys: Iterable[str]) -> None:
        resolved_keys = {key for key in cleared_keys if key in self.failures and key not in failures}
        if resolved_keys or any(self.failures.get(key) != failure for key, failure in failures.items()):
            with self._locks.lock_metadata():
                remaining_failures = {
                    key: failure
                    for key, failure in layout.load_failures(self.store).items()
                    if key not in resolved_keys
                }
                self.failures = {**remaining_failures, **failures}
                layout.save_failures(self.store, self.failures)

    def rewrite_parts(self, transform: PartTransform, part_names: Collection[str] | None = None) -> None:
        """Atomically apply `transform` to all parts, or to those in `part_names`. Requires an exclusive writer."""
        maintenance.rewrite_parts(self.store, self.manifest, transform, part_names)

    def rename_rows(self, new_ids: Mapping[str, str], part_names: Collection[str]) -> None:
        def apply_new_ids(table: pa.Table, records: list[Record]) -> PartContent:
            records = [record._replace(id=new_ids.get(record.id, record.id)) for record in records]
            return table.set_column(0, "id", pa.array([record.id for record in records], pa.string())), records

        self.rewrite_parts(apply_new_ids, part_names)

    def compact_parts(self) -> None:
        if self.shard is None:
            maintenance.merge_small_parts(self.store, self.manifest)
            reconcile_frame_files(self.store, self.manifest)
        if not parts.list_part_paths(self.store):  # external readers require at least one Parquet file
            self._write_part(parts.generate_part_name(), (self.manifest.schema.empty_table(), []))

    def _invalidate_sets(
        self, table: pa.Table, records: list[Record], cleared_sets: Collection[str], outdated_sets: Collection[str]
    ) -> PartContent:
        """Set the columns of `cleared_sets` to null, and the revisions of `outdated_sets` to `OUTDATED`."""
        table = replace_columns(table, {name: pa.nulls(len(table), table[name].type) for name in cleared_sets})

        def mark_outdated(record: Record) -> Record:
            revisions = split_revisions(record.revisions, self.manifest.computed_sets).items()
            return record._replace(
                revisions=join_revisions(
                    OUTDATED if set_name in outdated_sets else revision for set_name, revision in revisions
                )
            )

        return table, list(map(mark_outdated, records)) if outdated_sets else records

    def _write_part(self, part_name: str, content: PartContent) -> None:
        parts.stage_part(self.store, part_name, content, self.manifest)
        parts.publish_part(self.store, part_name)

    def _transform_part(self, part_name: str, transform: PartTransform) -> pa.Table:
        with self._locks.lock_part(part_name):
            part = Part(self.store / part_name, self.store)
            content = transform(*maintenance.read_migrated_part(part, self.manifest))
            self._write_part(part_name, content)
            part.records_path.unlink(missing_ok=True)
        return content[0]

    def _append_rows(self, table: pa.Table, records: list[Record]) -> None:
        if self._appendable_part_name and len(records) < _MAX_APPENDABLE_PART_ROWS:
            part_name = self._appendable_part_name
            part_table = self._transform_part(
                part_name, lambda old_table, old_records: (pa.concat_tables([old_table, table]), old_records + records)
            )
        else:
            self._write_part(part_name := parts.generate_part_name(), (part_table := table, records))
        self._appendable_part_name = (
            part_name
            if len(part_table) < _MAX_APPENDABLE_PART_ROWS and part_table.nbytes < _MAX_APPENDABLE_PART_BYTES
            else None
        )

    def _replace_rows(
        self, part_name: str, table: pa.Table, records: list[Record], replaced_rows: list[ReplacedRow]
    ) -> None:
        def apply_new_rows(old_table: pa.Table, old_records: list[Record]) -> PartContent:
            index_by_id = {record.id: index for index, record in enumerate(old_records)}
            indices = [index_by_id[row.id] for row in replaced_rows]
            for index, record in zip(indices, records, strict=True):
                old_records[index] = record
            return replace_rows(old_table, table, indices, [row.kept_columns for row in replaced_rows]), old_records

        self._transform_part(part_name, apply_new_rows)
