"""JSON Lines, and JSON documents that contain songs."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ...base import column_types
from ...base.errors import InputError
from .raw_table import HeaderScorer, RawTable, Row, UnreadableRow
from .text_file import TextFile

# Python refuses to convert very long integers. A store cannot represent them as numbers anyway.
_DECODER = json.JSONDecoder(strict=False, parse_int=lambda digits: int(digits) if len(digits) < 40 else digits)


def _parse_object(line_number: int, line: str) -> dict[str, Any] | UnreadableRow:
    try:
        if isinstance(value := _DECODER.decode(line), dict):
            return value
    except ValueError, RecursionError:
        pass
    return UnreadableRow(
        f"line {line_number} is not a JSON object", (*re.findall(r'[^"{}:,\s][^"{}:,]*', line[:100_000]),)
    )


def from_objects(iter_objects: Callable[[], Iterator[dict[str, Any] | UnreadableRow]]) -> RawTable:
    """Build a table from JSON objects. Any object may add a key, so the header requires a separate pass."""
    type_by_name: dict[str, str | None] = {}
    name_by_lowercase_key: dict[str, str] = {}
    row_count = 0
    for record in iter_objects():
        row_count += 1
        for key, value in record.items() if isinstance(record, dict) else ():
            name = name_by_lowercase_key.setdefault(key.strip().lower(), key.strip())
            type_by_name[name] = column_types.promote_types(type_by_name.get(name), column_types.infer_type(value))
    if not type_by_name:
        raise InputError("no JSON object found")
    header = list(type_by_name)

    def read_rows(indices: list[int]) -> Iterator[Row]:
        names = [header[index].lower() for index in indices]
        for record in iter_objects():
            if isinstance(record, dict):
                yield list(map({key.strip().lower(): value for key, value in record.items()}.get, names))
            else:
                yield record

    return RawTable(header, row_count, read_rows, lambda indices: [type_by_name[header[index]] for index in indices])


def open_json_lines(file: TextFile) -> RawTable:
    def iter_objects() -> Iterator[dict[str, Any] | UnreadableRow]:
        with file.open() as lines:
            yield from (
                _parse_object(line_number, line) for line_number, line in enumerate(lines, 1) if not line.isspace()
            )

    return from_objects(iter_objects)


def _extract_songs(document: Any, score_header: HeaderScorer) -> list[Any]:
    """Return the songs from a list, an object that wraps such a list, or any `orient` that pandas writes."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else []
    if isinstance(columns := document.get("columns"), list) and isinstance(document.get("data"), list):
        return [
            dict(zip(map(str, columns), row, strict=False)) if isinstance(row, list) else row
            for row in document["data"]
        ]
    lists_by_key = {name: value for name, value in document.items() if isinstance(value, list) and value}
    song_lists = {
        name: value for name, value in lists_by_key.items() if isinstance(value[0], dict) and score_header([*value[0]])
    }
    if len(song_lists) > 1:
        raise InputError(
            f"multiple lists of songs: {' and '.join(map(repr, song_lists))}; save each in a separate file"
        )
    if song_lists:
        return song_lists.popitem()[1]
    values = list(document.values())
    if all(isinstance(value, dict) for value in values):
        if not score_header([*document]):  # songs keyed by id
            return [{"id": song_id, **song} for song_id, song in document.items()]
        return [
            {name: column.get(row_key) for name, column in document.items()}
            for row_key in dict.fromkeys(row_key for column in values for row_key in column)
        ]
    if len(lists_by_key) == len(values) > 1 and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return [document]


def open_json_document(file: TextFile, score_header: HeaderScorer) -> RawTable:
    with file.open() as stream:
        content = stream.read()
    try:
        songs = _extract_songs(_DECODER.decode(content), score_header)
    except (json.JSONDecodeError, RecursionError) as error:
        if "Extra data" in str(error):
            return open_json_lines(file)
        raise InputError(f"invalid JSON: {error}") from error
    objects = [
        song if isinstance(song, dict) else UnreadableRow(f"item {item_number} is not a JSON object", ())
        for item_number, song in enumerate(songs, 1)
    ]
    return from_objects(lambda: iter(objects))
