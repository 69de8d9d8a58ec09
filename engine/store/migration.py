"""Migrates the manifest and records of a format 1 store to the current format."""

from collections.abc import Sequence
from typing import Any

from .records import ANY_FIELD, UNKNOWN, Record, join_revisions


def migrate_manifest(manifest_json: dict[str, Any]) -> dict[str, Any]:
    sets = [{"name": name, "revision": 1} for name in manifest_json["sets"]]
    return manifest_json | {"sets": sets, "columns": {}, "inputs": manifest_json["readings"], "staged": ()}


def migrate_record(*stored_fields: Any) -> Record:
    """Convert a format 1 record, which has a set count instead of `revisions`, and no `given_by`."""
    record = Record(*stored_fields)
    return record._replace(
        revisions=join_revisions([1] * stored_fields[Record._fields.index("revisions")]), given_by={ANY_FIELD: UNKNOWN}
    )


def migrate_lyrics_notes(records: Sequence[Record], notes_by_row: Sequence[list[str]]) -> list[Record]:
    """Fill in each record's `lyrics_notes`, which format 1 stored only in the `notes` column."""
    return [
        record._replace(lyrics_notes=[note for note in notes if note not in record.audio_notes])
        if record.origin != UNKNOWN
        else record
        for record, notes in zip(records, notes_by_row, strict=True)
    ]
