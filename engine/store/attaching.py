"""Joins user-supplied values to a store's rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..base import column_types
from ..base.errors import InputError, format_list
from ..base.result import Serializable
from ..extractor.feature_set import FeatureSet, validate_value_names
from ..inputs.attachments import METADATA_FIELDS, Attachment
from . import manifest_changes
from .layout import VECTOR, Manifest
from .parts import PartContent
from .reader import StoreReader
from .records import ATTACHED_ORIGIN, Record
from .rows import build_vector_column, replace_columns, replace_values, to_matrix
from .writer import open_writer


@dataclass(frozen=True)
class Attached(Serializable):
    """The result of `attach`.

    Attributes
    ----------
    names : list of str
        The set or the columns that were written.
    matched : int
        The number of songs that received values.
    unmatched : list of str
        The ids or paths that match no song.
    without : int
        The number of songs in the store that the attachment does not list.

    Examples
    --------
    >>> _ = mm.extract("examples/dance", "dance")
    >>> mm.attach("dance", {"ids": ["last-tram.mp3", "lost.mp3"], "X": [[1], [2]]}, name="mine").unmatched
    ['lost.mp3']
    """

    names: list[str]
    matched: int
    unmatched: list[str] = field(default_factory=list)
    without: int = 0


def _match_rows(attachment: Attachment, records: Sequence[Record]) -> tuple[dict[str, int], list[str]]:
    """Return the attachment's row index for each song id, and the keys that match no song."""
    # MTG-Jamendo's metadata lists 101.mp3, but the file in the low-bitrate download is 101.low.mp3.
    ids_by_key = {record.id.replace(".low.", "."): [record.id] for record in records if ".low." in record.id}
    ids_by_key |= {record.id: [record.id] for record in records}
    ids_by_path: dict[str, list[str]] = {}
    for record in records if attachment.paths else ():
        for path in record.audio, record.lyrics:
            ids_by_path.setdefault(path or "", []).append(record.id)
    row_index_by_id: dict[str, int] = {}
    unmatched_keys = []
    for row_index, key in enumerate(attachment.keys):
        song_ids = (
            (attachment.paths and ids_by_path.get(attachment.paths[row_index]))
            or ids_by_key.get(key)
            or ids_by_key.get(key.replace("\\", "/"))
        )
        unmatched_keys += [] if song_ids else [key]
        for song_id in song_ids or ():
            if not attachment.are_rows_equal(row_index_by_id.setdefault(song_id, row_index), row_index):
                raise InputError(f"{key!r} occurs twice, with different values; remove one of the rows")
    if not row_index_by_id:
        attachment_keys = format_list([repr(key) for key in attachment.keys[:4]], 3)
        store_ids = format_list([repr(song_id) for song_id in [*ids_by_key][:4]], 3)
        raise InputError(
            f"no id or path matches a song: the file has {attachment_keys or 'no rows'}, and the store has {store_ids}"
        )
    return row_index_by_id, unmatched_keys


def _resolve_column_name(name: str, manifest: Manifest) -> str:
    return name.lower() if name.lower() in METADATA_FIELDS else manifest.resolve_column_name(name)


def _build_columns(attachment: Attachment, set_name: str | None, manifest: Manifest) -> dict[str, pa.ChunkedArray]:
    if set_name and attachment.matrix is not None:
        presence_mask = ~np.isnan(attachment.matrix).all(axis=1)
        return {set_name: pa.chunked_array([build_vector_column(attachment.matrix[presence_mask], presence_mask)])}
    type_by_column = {**manifest.columns, **dict.fromkeys(METADATA_FIELDS, "text")}
    values_by_column = {_resolve_column_name(column, manifest): values for column, values in attachment.columns.items()}
    return {
        column: pa.chunked_array([column_types.build_array(values, type_by_column[column])])
        for column, values in values_by_column.items()
        if column in type_by_column
    }


def _merge_values(old_column: pa.ChunkedArray, new_column: pa.ChunkedArray, new_indices: np.ndarray) -> pa.ChunkedArray:
    """Overwrite `old_column[i]` with `new_column[new_indices[i]]`, unless the index is -1 or the value null or NaN."""
    indices = np.flatnonzero((new_indices >= 0) & new_column.is_valid().to_numpy()[new_indices])
    selected_values = new_column.take(new_indices[indices])
    if new_column.type == VECTOR and len(indices):
        width = len(selected_values[0])
        old_values, new_values = to_matrix(old_column.take(indices), width), to_matrix(selected_values, width)
        merged_values = np.where(np.isnan(new_values), old_values, new_values)
        selected_values = pa.chunked_array([build_vector_column(merged_values, np.ones(len(indices), bool))])
    return replace_values(old_column, indices, selected_values, np.arange(len(indices)))


def _align_values(attachment: Attachment, stored_set: FeatureSet | None, *, force: bool) -> Attachment:
    """Reorder the matrix columns to match `stored_set.values`. Unnamed columns are matched by index."""
    if attachment.matrix is None or stored_set is None or len(stored_set.values) != len(attachment.value_names):
        return attachment
    default_names = validate_value_names(len(stored_set.values))
    index_by_name = {name.casefold(): index for index, name in enumerate(attachment.value_names)}
    column_order = [index_by_name.get(name.casefold(), -1) for name in stored_set.values]
    if set(attachment.value_names) == set(stored_set.values):
        column_order = list(
            map({name: index for index, name in enumerate(attachment.value_names)}.__getitem__, stored_set.values)
        )
    if sorted(column_order) == list(range(len(column_order))):
        return replace(attachment, matrix=attachment.matrix[:, column_order], value_names=stored_set.values)
    if attachment.value_names == default_names:
        return replace(attachment, value_names=stored_set.values)
    if stored_set.values != default_names and not force:
        raise InputError(
            f"the store's {stored_set.name} has the values {format_list(stored_set.values, 6)}, and not "
            f"{format_list(attachment.value_names, 6)}; "
            "rename the columns, or pass `force=True` to drop the stored values"
        )
    return attachment


def _apply_metadata(record: Record, values: Mapping[str, Any]) -> Record:
    """Apply attached metadata, which takes precedence over the values from the inputs."""
    changes = {name: value for name, value in values.items() if value is not None}
    return (
        record._replace(**changes, given_by=(record.given_by or {}) | dict.fromkeys(changes, ATTACHED_ORIGIN))
        if changes
        else record
    )


def attach_values(store: Path, attachment: Attachment, set_name: str | None, *, force: bool) -> Attached:
    _match_rows(attachment, list(StoreReader.open(store).iter_records()))  # fail before writing if no key matches

    def plan_manifest(stored_manifest: Manifest | None) -> tuple[Manifest, Collection[str]]:
        nonlocal attachment
        assert stored_manifest
        if set_name:
            attachment = _align_values(attachment, stored_set := stored_manifest.sets.get(set_name), force=force)
            declared_set = FeatureSet(set_name, "attached", attachment.value_names, family=set_name)
            manifest, cleared_sets = manifest_changes.add_sets(stored_manifest, [declared_set], force=force)
            has_renamed_values = stored_set and stored_set.values not in (
                declared_set.values,
                validate_value_names(len(stored_set.values)),
            )
            return manifest, {set_name} if has_renamed_values else cleared_sets
        user_columns = {
            column: type_name
            for column, type_name in attachment.type_names.items()
            if column.lower() not in METADATA_FIELDS
        }
        return manifest_changes.add_columns(stored_manifest, user_columns), ()

    with open_writer(store, plan_manifest) as writer:
        records_by_part = dict(writer.iter_records_by_part())
        row_index_by_id, unmatched_keys = _match_rows(
            attachment, [record for records in records_by_part.values() for record in records]
        )
        columns = _build_columns(attachment, set_name, writer.manifest)
        metadata = {column: columns[column].to_pylist() for column in METADATA_FIELDS if column in columns}

        def apply_attachment(table: pa.Table, records: list[Record]) -> PartContent:
            row_indices = np.array([row_index_by_id.get(record.id, -1) for record in records], int)
            merged_columns = {
                column: _merge_values(table[column], values, row_indices) for column, values in columns.items()
            }
            table = replace_columns(table, merged_columns)
            return table, [
                record
                if row_index < 0
                else _apply_metadata(record, {column: cells[row_index] for column, cells in metadata.items()})
                for record, row_index in zip(records, row_indices.tolist(), strict=True)
            ]

        writer.rewrite_parts(
            apply_attachment,
            {
                part_name
                for part_name, part_records in records_by_part.items()
                if any(record.id in row_index_by_id for record in part_records)
            },
        )
    return Attached(
        list(columns),
        len(row_index_by_id),
        unmatched_keys,
        sum(map(len, records_by_part.values())) - len(row_index_by_id),
    )
