"""Parse a store column as classes, tags or numbers."""

import re
from collections.abc import Sequence
from typing import Any

from ...base.errors import ParameterError
from ...base.labels import canonicalize_labels
from ...inputs.formats.number_formats import parse_numbers
from ...store.reader import StoreReader
from .tasks import TASK_CLASS_BY_TYPE

_LIST_LITERAL = re.compile(r"\s*\[(.*)\]\s*", re.DOTALL)  # as pandas writes a list into a CSV file
_LIST_ITEM = re.compile(r"'([^']*)'|\"([^\"]*)\"|([^\s,'\"]+)")
_MIN_MULTI_LABEL_FRACTION = 0.05  # below this fraction of multi-label songs, labels are classes


def read_cells(store: StoreReader, column: str) -> list[Any]:
    """Return the cells of `column`, which must not be a feature set."""
    if (column := store.resolve_column_name(column)) in store.sets:
        valid_columns = ", ".join(name for name in store.manifest.schema.names if name not in store.sets)
        raise ParameterError(f"{column!r} is a feature set, not a column of labels; choose from {valid_columns}")
    return store.to_arrow([column])[0].to_pylist()


def to_text(cell: Any) -> str | None:
    if isinstance(cell, list):
        return "; ".join(filter(None, map(to_text, cell))) or None
    return None if cell is None else str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _parse_tags(cell: Any) -> list[str]:
    if isinstance(cell, str) and (list_match := _LIST_LITERAL.fullmatch(cell)):
        cell = ["".join(item) for item in _LIST_ITEM.findall(list_match[1])]
    elif isinstance(cell, str):
        cell = re.split("[;|]" if re.search("[;|]", cell) else ",", cell)
    tags = map(to_text, cell if isinstance(cell, list) else [cell])
    return [tag.strip() for tag in tags if tag and tag.strip()]


def has_multiple_labels(cell: Any) -> bool:
    return isinstance(cell, list) or (isinstance(cell, str) and (";" in cell or bool(_LIST_LITERAL.fullmatch(cell))))


def infer_task_type(cells: Sequence[Any], column: str) -> str:
    values = [cell for cell in cells if cell is not None]
    if (
        column not in ("artist", "album", "title")
        and sum(map(has_multiple_labels, values)) >= _MIN_MULTI_LABEL_FRACTION * len(values) > 0
    ):
        return "tags"
    numbers = [number for number in parse_numbers(values, strict=False) if number is not None]
    # A numeric column may contain a few cells such as "NA".
    is_numeric = len(numbers) > 0.8 * len(values)
    # A comma may be a decimal separator, which `parse_numbers` then accepts or rejects.
    has_fractions = any(number % 1 for number in numbers) or any(
        isinstance(cell, str) and "," in cell for cell in values
    )
    return "number" if is_numeric and has_fractions else "class"


def parse_labels(cells: Sequence[Any], task_type: str) -> list[Any]:
    """Return each song's class, tag list, number or None. Spelling variants of a name are unified."""
    if task_type not in TASK_CLASS_BY_TYPE:
        raise ParameterError(f"unknown task {task_type!r}; choose class, tags or number")
    if task_type == "class":
        return canonicalize_labels(map(to_text, cells))
    if task_type == "number":
        return parse_numbers(cells)
    tags_by_song = [None if cell is None else _parse_tags(cell) for cell in cells]
    canonical_tags = iter(canonicalize_labels(tag for song_tags in tags_by_song for tag in song_tags or ()))
    return [
        None if song_tags is None else sorted({next(canonical_tags) or "" for _ in song_tags})
        for song_tags in tags_by_song
    ]
