"""Reconciles a store's frame files with the rows that refer to them. Requires an exclusive writer."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa

from . import listing, maintenance, parts
from .frame_files import FRAMES_DIRECTORY, get_frame_dtype, release_mapped_files
from .layout import FRAME_REFERENCE, Manifest
from .parts import CorruptPartError, PartContent
from .records import OUTDATED, Record, join_revisions, split_revisions
from .rows import replace_columns


def _find_dangling_references(table: pa.Table, manifest: Manifest, file_sizes: dict[str, int]) -> dict[str, list[bool]]:
    """For each frame set, return a mask of the rows that refer to a missing or truncated file."""
    masks = {}
    for name in manifest.frame_sets:
        frame_bytes = len(manifest.sets[name].values) * get_frame_dtype(manifest.sets[name]).itemsize
        masks[name] = [
            bool(reference)
            and reference["offset"] + reference["frames"] * frame_bytes > file_sizes.get(reference["file"], -1)
            for reference in table[name].to_pylist()
        ]
    return masks


def reconcile_frame_files(store: Path, manifest: Manifest) -> None:
    """Delete unreferenced files, and mark the frames of missing or truncated files for recomputation."""
    if not manifest.frame_sets and not (store / FRAMES_DIRECTORY).exists():
        return
    file_sizes = (
        {entry.name: entry.stat().st_size for entry in os.scandir(store / FRAMES_DIRECTORY)}
        if (store / FRAMES_DIRECTORY).exists()
        else {}
    )
    unreferenced_names, affected_part_names = set(file_sizes), set()
    for directory in store, store / maintenance.PRUNED_DIRECTORY:
        readable_parts = listing.list_readable_parts(directory, store)
        if directory == store and len(readable_parts) < len(parts.list_part_paths(store)):
            return  # a damaged part's references are unknown
        for part in readable_parts:
            try:
                table = part.read([field.name for field in part.schema if field.type == FRAME_REFERENCE])
            except CorruptPartError:
                return
            for column in table.columns:
                unreferenced_names.difference_update(column.combine_chunks().field("file").unique().to_pylist())
            if directory == store and any(map(any, _find_dangling_references(table, manifest, file_sizes).values())):
                affected_part_names.add(part.path.name)

    def clear_dangling_references(table: pa.Table, records: list[Record]) -> PartContent:
        columns = {}
        for name, mask in _find_dangling_references(table, manifest, file_sizes).items():
            columns[name] = table[name].take(pa.array(np.arange(len(table)), mask=np.array(mask)))
            for row_index in np.flatnonzero(mask):
                revisions = split_revisions(records[row_index].revisions, manifest.computed_sets) | {name: OUTDATED}
                records[row_index] = records[row_index]._replace(revisions=join_revisions(revisions.values()))
        return replace_columns(table, columns), records

    if affected_part_names:
        maintenance.rewrite_parts(store, manifest, clear_dangling_references, affected_part_names)
    if unreferenced_names:
        release_mapped_files()
    for name in unreferenced_names:
        (store / FRAMES_DIRECTORY / name).unlink()
