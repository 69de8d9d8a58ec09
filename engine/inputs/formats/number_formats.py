"""Parse a column of numbers that may have a decimal comma or digit grouping."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from ...base.errors import InputError

_PATTERN_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{separator} '’]\d{{2,3}})*[{separator} '’]\d{{3}}|\d+)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?"
    )
    for mark, separator in (".,", ",.")
}


def _parse_candidates(text: str) -> dict[str, float]:
    """Return the value of `text` under each decimal mark for which it is a valid number."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip()
    return {
        mark: float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
        for mark, pattern in _PATTERN_BY_DECIMAL_MARK.items()
        if len(text) < 64 and pattern.fullmatch(text)
    }


def parse_numbers(cells: Sequence[Any], *, strict: bool = True) -> list[float | None]:
    """Infer the decimal mark of "164,479" from the other cells. With `strict`, raise if it is ambiguous."""
    candidates = {cell: _parse_candidates(cell) for cell in {cell for cell in cells if isinstance(cell, str)}}
    unambiguous_marks = {
        mark for value_by_mark in candidates.values() if len(value_by_mark) == 1 for mark in value_by_mark
    }
    number_by_text: dict[str, float | None] = {}
    for text, value_by_mark in candidates.items():
        if len(unambiguous_marks) == 1 and len(value_by_mark) == 2:
            value_by_mark = {mark: value_by_mark[mark] for mark in unambiguous_marks}
        if strict and "," in text and len(set(value_by_mark.values())) > 1:
            raise InputError(
                f"the number {text!r} is ambiguous: "
                f"either {value_by_mark['.']:.15g} or {value_by_mark[',']:.15g}; "
                "write numbers with a decimal point and no thousands separator"
            )
        number_by_text[text] = next(iter(value_by_mark.values()), None)
    parsed_values = (number_by_text[cell] if isinstance(cell, str) else cell for cell in cells)
    return [
        float(value) if isinstance(value, int | float) and math.isfinite(value) else None for value in parsed_values
    ]
