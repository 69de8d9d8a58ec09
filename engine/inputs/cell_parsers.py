"""Parsers for the cells of the table columns that describe a song."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from ..base.column_types import sanitize_text
from ..base.labels import join_classes, join_names
from .formats.cells import MISSING_VALUES, normalize_number, parse_list
from .formats.raw_table import EmbeddedFile

_DURATION = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:[.,]\d*)?(?:e[+-]?\d\d?)?)\s*(?:s|secs?|seconds)?")


def get_cell_text(cell: Any) -> str | None:
    if isinstance(cell, str):
        return (cell.replace("\0", "") if "\0" in cell else cell).strip() or None
    if cell is None or cell != cell:
        return None
    if isinstance(cell, list):  # lines of lyrics
        return get_cell_text("\n".join(get_cell_text(line) or "" for line in cell))
    if isinstance(cell, bytes):
        return get_cell_text(cell.decode(errors="backslashreplace"))
    if isinstance(cell, timedelta):
        return str(cell.total_seconds())
    if isinstance(cell, dict):  # such as an artist object, or a Hugging Face audio struct
        return get_cell_text(cell.get("name") or cell.get("path"))
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _parse_name(cell: Any) -> str | None:
    if type(cell) is str and cell.isprintable():
        return cell.strip() or None
    text = get_cell_text(cell)
    return text and sanitize_text(text)


def _parse_identifier(cell: Any) -> str | None:
    """Strip a trailing ".0" from an integer: pandas writes 1 as 1.0 in a column with missing values."""
    text = _parse_name(cell)
    return text[: text.index(".")] if text and text.endswith("0") and re.fullmatch(r"-?\d+\.0+", text) else text


def _parse_items(cell: Any) -> list[Any]:
    parsed_cell = parse_list(cell.strip()) if isinstance(cell, str) and "[" in cell else cell
    return parsed_cell if isinstance(parsed_cell, list) else [cell]


def _parse_label(cell: Any) -> str | None:
    items = _parse_items(cell)
    return _parse_identifier(items[0]) if len(items) == 1 else join_classes(filter(None, map(_parse_identifier, items)))


def _parse_artist(cell: Any) -> str | None:
    items = _parse_items(cell)
    return _parse_name(items[0]) if len(items) == 1 else join_names(filter(None, map(_parse_name, items)))


def _parse_lyrics(cell: Any) -> str | None:
    return get_cell_text(_parse_items(cell) if isinstance(cell, str) and cell.startswith(("['", '["')) else cell)


CELL_PARSERS: dict[str, Callable[[Any], Any]] = {
    "id": _parse_identifier,
    "audio": lambda cell: cell if isinstance(cell, EmbeddedFile) else get_cell_text(cell),
    "lyrics": _parse_lyrics,
    "label": _parse_label,
    "artist": _parse_artist,
    "title": _parse_name,
    "album": _parse_name,
    "duration": get_cell_text,
}


def parse_duration(text: str) -> float | None:
    """Parse seconds or [H:]M:S. Raise `ValueError` for other text, and for an ambiguous comma as in "1,200"."""
    if text.lower() in MISSING_VALUES:
        return None
    match = _DURATION.fullmatch(normalize_number(text[:40]).lower())
    if not match or len(text) >= 40 or re.fullmatch(r"\d,\d{3}", text):
        raise ValueError(text)
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    return 3600 * hours + 60 * minutes + seconds or None
