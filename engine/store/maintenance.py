"""Atomic multi-part changes and crash recovery. Both require an exclusive writer."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ..base import column_types
from ..base.atomic import TEMPORARY_PATTERN, move_file, sync_directory
from ..base.paths import META_DIRECTORY
from . import listing, parts
from .layout import Manifest
from .migration import migrate_lyrics_notes
from .parts import RECORDS_DIRECTORY, STAGED_DIRECTORY, CorruptPartError, Part, PartContent

PRUNED_DIRECTORY, DAMAGED_DIRECTORY, COPIES_DIRECTORY = (
    Path(META_DIRECTORY, name) for name in ("pruned", "damaged", "copies")
)
_SMALL_PART_ROW_COUNT, _MERGED_PART_ROW_COUNT, _MAX_SMALL_PART_COUNT = 1024, 2048, 8
_SMALL_PART_BYTES, _MERGED_PART_BYTES = 2**25, 2**26
type PartTransform = Callable[[pa.Table, list], PartContent]


def quarantine_file(store: Path, path: Path, directory: Path) -> None:
    """Move `path` into `directory`, where readers ignore it."""
    (store / directory).mkdir(exist_ok=True)
    move_file(path, store / directory / f"{path.name}.{directory.name}")


def recover_store(store: Path, manifest: Manifest) -> Manifest:
    for part in listing.list_committed_parts(store, manifest):
        parts.publish_part(store, part.path.name)
    for name, part in listing.find_orphaned_copies(store).items():
        move_file(part.path, store / name)
    for path in listing.find_part_copies(store):  # external Parquet readers would see duplicate rows
        quarantine_file(store, path, COPIES_DIRECTORY)
    parts_by_name = {part.path.name: part for part in listing.list_readable_parts(store, store)}
    are_all_parts_readable = len(parts_by_name) == len(parts.list_part_paths(store))
    for name in [name for part in parts_by_name.values() for name in part.replaced_part_names if name in parts_by_name]:
        parts_by_name.pop(name).path.unlink()  # completes an interrupted `merge_small_parts`
        sync_directory(store)
    retained_parts = [*parts_by_name.values(), *listing.list_readable_parts(store / PRUNED_DIRECTORY, store)]
    referenced_names = {part.records_name for part in retained_parts}
    unreferenced_paths = [
        path
        for path in (store / RECORDS_DIRECTORY).iterdir()
        if path.name not in referenced_names and are_all_parts_readable
    ]
    for path in [
        *unreferenced_paths,
        *(store / STAGED_DIRECTORY).iterdir(),
        *(store / META_DIRECTORY).glob(TEMPORARY_PATTERN),
    ]:
        path.unlink()
    if manifest.staged:
        (manifest := replace(manifest, staged=())).save(store)
    return manifest


def read_migrated_part(part: Part, manifest: Manifest) -> PartContent:
    """Read a part's rows and records, converted from the part's format and schema to those of `manifest`."""
    table, records = part.read(), part.read_records()
    if table.schema == manifest.schema:
        return table, records
    if "album" not in part.columns:
        records = migrate_lyrics_notes(records, table["notes"].to_pylist())
    stored_columns = set(part.columns)

    def migrate_column(field: pa.Field) -> pa.ChunkedArray:
        has_incompatible_type = (
            field.name in manifest.sets and field.name in stored_columns and table[field.name].type != field.type
        )
        if field.name not in stored_columns or has_incompatible_type:
            return pa.nulls(len(table), field.type)
        if field.name in manifest.columns and table[field.name].type != field.type:
            return column_types.build_array(table[field.name].to_pylist(), manifest.columns[field.name])
        return table[field.name]

    return pa.table(list(map(migrate_column, manifest.schema)), schema=manifest.schema), records


def rewrite_parts(
    store: Path, manifest: Manifest, transform: PartTransform | None = None, part_names: Collection[str] | None = None
) -> Manifest:
    """Atomically save `manifest` and apply `transform` to all parts, or to those in `part_names`.

    The new parts are staged first. Saving the manifest, which lists the staged parts, is the commit point. After the
    commit, readers use the staged parts instead of the old parts, and `recover_store` publishes the staged parts.
    """
    staged_names = []
    try:
        for path in parts.list_part_paths(store):
            if part_names is None or path.name in part_names:
                content = read_migrated_part(Part(path, store), manifest)
                staged_names.append(
                    parts.stage_part(store, path.name, transform(*content) if transform else content, manifest)
                )
        replace(manifest, staged=tuple(staged_names)).save(store)
    finally:
        recover_store(store, Manifest.load(store))
    return manifest


def quarantine_if_damaged(store: Path, path: Path) -> list | None:
    """Return the part's records. If the part is corrupt, quarantine it and return None."""
    try:
        return Part(path, store).read_records(verify=True)
    except CorruptPartError:
        quarantine_file(store, path, DAMAGED_DIRECTORY)
        return None


def merge_small_parts(store: Path, manifest: Manifest) -> None:
    all_parts = listing.list_readable_parts(store, store)
    small_parts = [
        part for part in all_parts if part.row_count < _SMALL_PART_ROW_COUNT and part.size < _SMALL_PART_BYTES
    ]
    if len(small_parts) <= _MAX_SMALL_PART_COUNT:
        return
    group: list[Part] = []
    for part in small_parts:
        group.append(part)
        is_full = (
            sum(member.row_count for member in group) >= _MERGED_PART_ROW_COUNT
            or sum(member.size for member in group) >= _MERGED_PART_BYTES
        )
        if is_full or (part is small_parts[-1] and len(group) > 1):
            _merge_parts(store, group, manifest)
            group = []


def _merge_parts(store: Path, group: list[Part], manifest: Manifest) -> None:
    part_name, contents = parts.generate_part_name(), [read_migrated_part(part, manifest) for part in group]
    merged_content = (
        pa.concat_tables(table for table, _ in contents),
        [record for _, records in contents for record in records],
    )
    parts.stage_part(store, part_name, merged_content, manifest, replaced_part_names=[part.path.name for part in group])
    parts.publish_part(store, part_name)
    for part in group:
        part.path.unlink()
    sync_directory(store)
    for part in group:
        part.records_path.unlink(missing_ok=True)
