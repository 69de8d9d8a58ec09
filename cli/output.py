"""Terminal output."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

lazy from mmengine_music.formatting import format_csv_line

# File names and tags are untrusted. Escaping prevents them from injecting terminal control sequences or newlines.
_CONTROL_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}


def escape_control_characters(text: object) -> str:
    return str(text).translate(_CONTROL_ESCAPES)


def print_stderr(message: str) -> None:
    print(escape_control_characters(message), file=sys.stderr, flush=True)


def print_stdout(line: str = "") -> None:
    print(escape_control_characters(line))


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_csv(rows: Iterable[Iterable[object]]) -> None:
    for row in rows:
        line = format_csv_line(row)
        print(escape_control_characters(line) if sys.stdout.isatty() else line)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_table(rows: Sequence[Sequence[object]], align: str) -> None:
    """Print aligned columns. `align` has < or > for each column; its last character applies to any further columns."""
    escaped_rows = [[escape_control_characters(cell) for cell in row] for row in rows]
    column_widths = [max(map(len, column)) for column in zip(*escaped_rows, strict=True)]
    alignments = align.ljust(len(column_widths), align[-1])
    for row in escaped_rows:
        print(
            "  ".join(
                f"{cell:{alignment}{width}}"
                for cell, alignment, width in zip(row, alignments, column_widths, strict=False)
            ).rstrip()
        )
