"""CSV formatting, with escaping of text that a spreadsheet would evaluate as a formula."""

import re
from collections.abc import Iterable
from typing import Any

from ..base.column_types import convert_value

_FORMULA_PREFIXES = ("=", "+", "-", "@")
_SIGNED_NUMBER_PATTERN = re.compile(r"[+-][0-9]*\.?[0-9]+")


def _format_cell(value: Any) -> str:
    if isinstance(value, list):
        value = convert_value(value, "text")
    if not isinstance(value, str):
        return "" if value is None else str(value)
    is_formula = value.lstrip().startswith(_FORMULA_PREFIXES) and not _SIGNED_NUMBER_PATTERN.fullmatch(value)
    return quote_csv_cell("'" + value if is_formula or value.startswith(("\t", "\r")) else value)


def quote_csv_cell(value: str) -> str:
    # Semicolons and tabs are quoted too, since a spreadsheet may use them as delimiters.
    return '"' + value.replace('"', '""') + '"' if any(character in value for character in ',";\t\r\n') else value


def format_csv_line(cells: Iterable[Any]) -> str:
    return ",".join(map(_format_cell, cells))
