"""Formatting of an evaluation's tables as Markdown, LaTeX or CSV."""

import re
from collections.abc import Callable

from ..base.errors import ParameterError
from .tables import Summary, Table, build_tables, get_metric_titles
lazy from ..export.cells import format_csv_line

_LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "²": r"\textsuperscript{2}",
}


def _escape_cells(table: Table, escape: Callable[[str], str]) -> tuple[list[list[str]], str]:
    rows = [[escape(" ".join(cell.split())) for cell in row] for row in table.rows]
    return rows, table.align.ljust(len(rows[0]), table.align[-1])[: len(rows[0])]


def _format_markdown(table: Table) -> str:
    (header, *body), alignments = _escape_cells(table, lambda cell: re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", cell))
    rows = [header, ["---" if alignment == "<" else "--:" for alignment in alignments], *body]
    return "\n".join([table.title, "", *(f"| {' | '.join(row)} |" for row in rows)])


def _format_latex(table: Table) -> str:
    rows, alignments = _escape_cells(table, lambda cell: cell.translate(str.maketrans(_LATEX_ESCAPES)))
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    begin_line = rf"\begin{{tabular}}{{{alignments.replace('<', 'l').replace('>', 'r')}}}"
    return "\n".join([f"% {table.title}", begin_line, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"])


def _format_csv(summary: Summary) -> str:
    """Return one row per result, with fractions instead of percentages."""
    column_names = ["features", "classifier", "dimensions", *get_metric_titles(summary)]
    rows = [
        [*(result[name] for name in column_names), *(result["interval"] or (None, None))]
        for result in summary["results"]
    ]
    return "\n".join(map(format_csv_line, [[*column_names, "interval_low", "interval_high"], *rows]))


def format_summary(summary: Summary, format_name: str) -> str:
    if format_name == "csv":
        return _format_csv(summary)
    if format_name not in ("markdown", "latex"):
        raise ParameterError(f"unknown format {format_name!r}; choose markdown, csv or latex")
    return "\n\n".join(map(_format_markdown if format_name == "markdown" else _format_latex, build_tables(summary)))
