"""Type inference for the cells of a text table, which are all read as strings."""

import ast
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from ...base import column_types

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
MISSING_VALUES = frozenset(("", "na", "n/a", "nan", "null", "none", "-", "?", "<na>", *_SPREADSHEET_ERRORS))
# Matches only separators that cannot be a decimal mark.
_THOUSANDS_SEPARATOR = re.compile(r"(?<=\d)(?:,(?=[\d,]{3,}\.)|\.(?=[\d.]{3,},)|[ '’](?=\d{3}\b))")
_INTEGER = re.compile(r"[+-]?(?:0|[1-9]\d{0,17})")  # 007 stays text, as does a number too long to store exactly
_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9]\d{0,17})(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?")
_BOOLEANS = {"true": True, "false": False}
_MAX_LIST_TEXT_LENGTH, _MAX_TRACKED_DECIMALS = 100_000, 100_000
_QUOTED_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_STRINGS_WITHOUT_COMMAS = re.compile(rf"\[\s*(?:(?:{_QUOTED_STRING})\s*)++\]")


def parse_list(text: str) -> list[Any] | None:
    """Parse a list as JSON or pandas writes it."""
    if not (text.startswith("[") and text.endswith("]")) or len(text) > _MAX_LIST_TEXT_LENGTH:
        return None
    if _STRINGS_WITHOUT_COMMAS.fullmatch(text):  # as NumPy writes them
        text = f"[{','.join(re.findall(_QUOTED_STRING, text))}]"
    for parse_literal in json.loads, ast.literal_eval:
        try:
            items = parse_literal(text)
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
        return items if isinstance(items, list) and all(isinstance(item, str | int | float) for item in items) else None
    return None


def normalize_number(text: str) -> str:
    """Convert a number to Python syntax, except that a decimal comma is kept."""
    return _THOUSANDS_SEPARATOR.sub("", unicodedata.normalize("NFKC", text).replace("−", "-"))


def parse_cell(text: str, *, has_decimal_comma: bool) -> Any:
    """Return the value that `text` parses as, or else `text`."""
    if (lowercase_text := text.lower()) in MISSING_VALUES:
        return None
    if _INTEGER.fullmatch(text):
        return int(text)
    if _NUMBER.fullmatch(number_text := text.replace(",", ".") if has_decimal_comma else text):
        return float(number_text)
    # Space-separated digits with no decimal mark may be a telephone number or a code.
    is_quantity = text[-1].isdecimal() and len(text) < 40 and (" " not in text or "." in text or "," in text)
    if is_quantity and (normalized_text := normalize_number(text)) != text:
        value = parse_cell(normalized_text, has_decimal_comma=has_decimal_comma)
        return value if isinstance(value, int | float) else text
    items = parse_list(text)
    return _BOOLEANS.get(lowercase_text, text) if items is None else items


def convert_cell(text: str, type_name: str | None, *, has_decimal_comma: bool) -> Any:
    text = text.strip()
    return text or None if type_name == "text" else parse_cell(text, has_decimal_comma=has_decimal_comma)


def infer_column_types(
    rows: Iterable[Sequence[str]], column_count: int, *, has_decimal_comma: bool
) -> list[str | None]:
    """Return each column's type. Stop reading once all columns are known to be text."""
    type_names: list[str | None] = [None] * column_count
    seen_texts: list[set[str]] = [set() for _ in range(column_count)]
    spellings: list[dict[float, str]] = [{} for _ in range(column_count)]
    undecided_indices = list(range(column_count))
    for row in rows:
        for index in undecided_indices:
            if (text := row[index]) not in seen_texts[index]:
                if len(seen_texts[index]) < 4096:
                    seen_texts[index].add(text)
                type_name = column_types.infer_type(
                    value := parse_cell(text := text.strip(), has_decimal_comma=has_decimal_comma)
                )
                # A column with both 1.1 and 1.10 has versions or track numbers, which would be equal as floats.
                if type_name == "number" and len(text) <= 8 and value % 1:
                    earlier_spelling = spellings[index].get(value, text)
                    type_name = (
                        "text"
                        if earlier_spelling != text and earlier_spelling.rstrip("0") == text.rstrip("0")
                        else type_name
                    )
                    if len(spellings[index]) < _MAX_TRACKED_DECIMALS:
                        spellings[index].setdefault(value, text)
                type_names[index] = (
                    "text" if type_name == "text" else column_types.promote_types(type_names[index], type_name)
                )
        if "text" in type_names and not (
            undecided_indices := [index for index in undecided_indices if type_names[index] != "text"]
        ):
            break
    # A column with only missing-value markers, such as NA, is text.
    return [
        type_name or ("text" if any(map(str.strip, texts)) else None)
        for type_name, texts in zip(type_names, seen_texts, strict=True)
    ]
