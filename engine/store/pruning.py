"""Reversible row removal. The rows of the last prune are kept in `_meta/pruned`."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.atomic import move_file
from ..base.unique_ids import make_unique_id
from ..inputs.attachments import METADATA_FIELDS
from . import listing, maintenance, parts
from .layout import Manifest
from .maintenance import PRUNED_DIRECTORY
from .parts import STAGED_DIRECTORY, Part, PartContent
from .records import Record, join_revisions, split_revisions
from .rows import ReplacedRow, RowBatch, replace_columns, replace_values
from .writer import Writer


def _filter_rows(table: pa.Table, records: list[Record], mask: list[bool]) -> PartContent:
    return table.filter(pa.array(mask, pa.bool_())), [
        record for record, is_selected in zip(records, mask, strict=True) if is_selected
    ]


def back_up_rows(writer: Writer, ids: Collection[str]) -> None:
    """Back up the rows that a prune will remove or partially clear, replacing the previous backup."""
    store = writer.store
    (store / PRUNED_DIRECTORY).mkdir(exist_ok=True)
    previous_paths = parts.list_part_paths(store / PRUNED_DIRECTORY)
    for part_name, records in writer.iter_records_by_part():
        if any(mask := [record.id in ids for record in records]):
            backup_content = _filter_rows(
                *maintenance.read_migrated_part(Part(store / part_name, store), writer.manifest), mask
            )
            parts.stage_part(store, backup_name := parts.generate_part_name(), backup_content, writer.manifest)
            move_file(store / STAGED_DIRECTORY / backup_name, store / PRUNED_DIRECTORY / backup_name)
    for path in previous_paths:
        path.unlink()


def remove_rows(writer: Writer, removed_records: Collection[Record]) -> None:
    """Remove the rows of `removed_records`.

    If a lyrics file was paired with audio or unpaired, its new row inherits the removed row's attached values.
    """
    removed_ids, attached_names = {record.id for record in removed_records}, writer.manifest.attached_names
    removed_id_by_lyrics = {
        (record.lyrics, not record.audio): record.id for record in removed_records if record.lyrics and attached_names
    }
    table_row_ids = {record.id for record in removed_records if record.cells_hash}  # table cells are not inherited
    predecessor_ids: dict[str, str] = {}
    affected_part_names, removed_tables = set(), [writer.manifest.schema.empty_table().select(["id", *attached_names])]
    for part_name, records in writer.iter_records_by_part():
        predecessor_ids |= {
            record.id: removed_id_by_lyrics[key]
            for record in records
            if (key := (record.lyrics, bool(record.audio))) in removed_id_by_lyrics
        }
        if any(record.id in removed_ids or record.id in predecessor_ids for record in records):
            affected_part_names.add(part_name)
            if removed_id_by_lyrics:
                table = Part(writer.store / part_name, writer.store).read(["id", *attached_names])
                removed_tables.append(table.filter([record.id in removed_ids for record in records]))
    removed_values = pa.concat_tables(removed_tables)
    row_index_by_id = {song_id: row_index for row_index, song_id in enumerate(removed_values["id"].to_pylist())}

    def remove_from_part(table: pa.Table, records: list[Record]) -> PartContent:
        predecessor_indices = np.array(
            [row_index_by_id.get(predecessor_ids.get(record.id), -1) for record in records], np.int64
        )
        has_cells = np.array([predecessor_ids.get(record.id) in table_row_ids for record in records], bool)
        inherited_columns = {}
        for name in attached_names:
            is_successor = (predecessor_indices >= 0) & ~(has_cells & (name in writer.manifest.columns))
            indices = np.flatnonzero(is_successor & table[name].is_null().to_numpy())
            inherited_columns[name] = replace_values(
                table[name], indices, removed_values[name], predecessor_indices[indices]
            )
        return _filter_rows(
            replace_columns(table, inherited_columns), records, [record.id not in removed_ids for record in records]
        )

    writer.rewrite_parts(remove_from_part, affected_part_names)


def _get_song_keys(record: Record) -> list[tuple[Any, ...]]:
    if not record.audio:
        return [(record.key, record.lyrics_hash)]
    return [(record.audio, str(record.track), digest) for digest in (record.audio_hash, record.payload_hash) if digest]


def _merge_row(
    pruned_record: Record, current_record: Record, non_null_columns: set[str], manifest: Manifest
) -> tuple[Record, frozenset[str]]:
    """Fill the null fields of `current_record` from `pruned_record`. Return the result and the columns to keep."""
    null_fields = [
        name
        for name in METADATA_FIELDS
        if getattr(current_record, name) is None and getattr(pruned_record, name) is not None
    ]
    given_by = {name: origin for name, origin in (pruned_record.given_by or {}).items() if name in null_fields}
    changes = {name: getattr(pruned_record, name) for name in null_fields}
    restored_columns = {*null_fields, *(name for name in manifest.attached_names if name not in non_null_columns)}
    if pruned_record.lyrics_hash and not current_record.lyrics_hash:
        lyrics_sets = {name for name in manifest.computed_sets if manifest.sets[name].modality == "lyrics"}
        restored_columns |= {"notes", *lyrics_sets}
        pruned_revisions, current_revisions = (
            split_revisions(record.revisions, manifest.computed_sets) for record in (pruned_record, current_record)
        )
        changes |= {name: getattr(pruned_record, name) for name in Record._fields if name.startswith("lyrics")}
        changes["revisions"] = join_revisions(
            (pruned_revisions if name in lyrics_sets else current_revisions)[name] for name in current_revisions
        )
        given_by |= {
            name: origin for name, origin in (pruned_record.given_by or {}).items() if name not in METADATA_FIELDS
        }
    record = current_record._replace(**changes, given_by=given_by | (current_record.given_by or {}) or None)
    return record, frozenset(manifest.schema.names) - restored_columns


def _find_non_null_columns(writer: Writer, part_records: Collection[tuple[str, Record]]) -> dict[str, set[str]]:
    """Return the names of the non-null attached columns, by song id."""
    non_null_columns_by_id: dict[str, set[str]] = {record.id: set() for _, record in part_records}
    for part_name in {part_name for part_name, _ in part_records} if writer.manifest.attached_names else ():
        table = Part(writer.store / part_name, writer.store).read(["id", *writer.manifest.attached_names])
        for column in writer.manifest.attached_names:
            for song_id in non_null_columns_by_id.keys() & table["id"].filter(table[column].is_valid()).to_pylist():
                non_null_columns_by_id[song_id].add(column)
    return non_null_columns_by_id


def restore_rows(writer: Writer) -> int:
    """Restore the rows of the last prune. A song that was re-extracted since then keeps its newer values."""
    part_records = [(part_name, record) for part_name, records in writer.iter_records_by_part() for record in records]
    used_ids = {record.id for _, record in part_records}
    part_record_by_key = {
        key: (part_name, record) for part_name, record in part_records for key in _get_song_keys(record)
    }
    restored_keys, row_count = set[tuple[Any, ...]](), 0
    for part in listing.list_readable_parts(writer.store / PRUNED_DIRECTORY, writer.store):
        table, records = maintenance.read_migrated_part(part, writer.manifest)
        # A crash during a prune can leave two copies of a row.
        table, records = _filter_rows(
            table, records, [restored_keys.isdisjoint(_get_song_keys(record)) for record in records]
        )
        matches = [next(filter(None, map(part_record_by_key.get, _get_song_keys(record))), None) for record in records]
        non_null_columns_by_id = _find_non_null_columns(writer, list(filter(None, matches)))
        replaced_rows: list[ReplacedRow | None] = []
        for index, (record, match) in enumerate(zip(records, matches, strict=True)):
            restored_keys.update(_get_song_keys(record))
            if match and (non_null_columns := non_null_columns_by_id.pop(match[1].id, None)) is not None:
                records[index], kept_columns = _merge_row(record, match[1], non_null_columns, writer.manifest)
                replaced_rows.append(ReplacedRow(match[0], match[1].id, kept_columns))
            else:
                records[index] = record._replace(id=make_unique_id(record.id, record.id, used_ids.__contains__))
                used_ids.add(records[index].id)
                replaced_rows.append(None)
        ids = pa.array([record.id for record in records], pa.string())
        writer.commit([RowBatch(table.set_column(0, "id", ids), records, replaced_rows)])
        part.path.unlink()
        row_count += len(records)
    return row_count
