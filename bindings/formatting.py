"""The text formats that the command prints, for programs that present results in the same way."""

lazy from .engine.base.errors import format_counts, format_list
lazy from .engine.dataset.description import format_duration, format_lufs
lazy from .engine.export.cells import format_csv_line
lazy from .engine.report.tables import build_introduction, build_tables, format_metric

__all__ = [
    "build_introduction",
    "build_tables",
    "format_counts",
    "format_csv_line",
    "format_duration",
    "format_list",
    "format_lufs",
    "format_metric",
]
