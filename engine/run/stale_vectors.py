"""Drops the attached feature sets of rows whose file now contains a different song."""

from collections import defaultdict

import pyarrow as pa

from ..extractor.feature_set import FINGERPRINT, FINGERPRINTS, TERMS
from ..store.rows import RowBatch, to_matrix
from ..store.writer import Writer
lazy from ..features.fingerprint_matching import is_same_recording
lazy from ..store.terms import TermCounts


def _is_same_song(old_row: pa.Table, new_row: pa.Table, modality: str, writer: Writer) -> bool:
    """Compare two single-row tables. Re-encoded audio and lyrics with minor edits count as the same song."""
    sets = writer.manifest.sets
    set_names = [name for name in sets if sets[name].modality == modality and old_row[name][0].is_valid]
    if all(old_row[name].equals(new_row[name]) for name in set_names if name not in FINGERPRINTS):
        return True
    if FINGERPRINT in set_names:
        width = len(sets[FINGERPRINT].values)
        return is_same_recording(*(to_matrix(table[FINGERPRINT], width) for table in (old_row, new_row)))
    if TERMS in set_names:
        word_presence_mask = TermCounts.from_arrow([old_row[TERMS], new_row[TERMS]]).counts.toarray() > 0
        return bool(word_presence_mask.all(axis=0).sum() >= 0.5 * word_presence_mask.any(axis=0).sum())
    return False


def drop_stale_vectors(row_batch: RowBatch, writer: Writer) -> None:
    attached_sets = {name for name, feature_set in writer.manifest.sets.items() if feature_set.modality == "attached"}
    changes_by_part = defaultdict(list)
    for batch_row_index, replaced_row in enumerate(row_batch.replaced_rows if attached_sets else ()):
        if replaced_row and replaced_row.changed_modality:
            changes_by_part[replaced_row.part_name].append(
                (batch_row_index, replaced_row, replaced_row.changed_modality)
            )
    for part_name, changes in changes_by_part.items():
        table = writer.read_part(part_name)[0]
        row_index_by_id = {song_id: row_index for row_index, song_id in enumerate(table["id"].to_pylist())}
        for batch_row_index, replaced_row, modality in changes:
            if not _is_same_song(
                table.slice(row_index_by_id[replaced_row.id], 1),
                row_batch.table.slice(batch_row_index, 1),
                modality,
                writer,
            ):
                row_batch.replaced_rows[batch_row_index] = replaced_row._replace(
                    kept_columns=replaced_row.kept_columns - attached_sets
                )
