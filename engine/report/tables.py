"""Formatting of an evaluation's summary as sentences and text tables, for both the terminal and the HTML report."""

from dataclasses import dataclass
from typing import Any

from ..base.errors import format_list

type Summary = dict[str, Any]


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[list[str]]  # the first row is the header
    align: str  # "<" or ">" for each column; the last character applies to all remaining columns


# Each task's metrics and their headings. The confidence interval is that of the first metric.
METRIC_TITLES = {
    "class": {"accuracy": "accuracy", "balanced_accuracy": "balanced", "macro_f1": "macro-F1"},
    "tags": {"roc_auc": "ROC-AUC", "pr_auc": "PR-AUC", "macro_f1": "macro-F1"},
    "number": {"r2": "R²", "rmse": "RMSE"},
}
_TABLE_TITLES = {"class": "Accuracy in %", "tags": "Means over the tags, in %", "number": "Fit of the held-out songs"}


def get_metric_titles(summary: Summary) -> dict[str, str]:
    return METRIC_TITLES[summary["task"]]


def _format_percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}"


def format_metric(metric: str, value: float | None) -> str:
    return (
        _format_percent(value)
        if value is None or metric not in METRIC_TITLES["number"]
        else f"{value:{'.3f' if metric == 'r2' else '.4g'}}"
    )


def _describe_split(summary: Summary) -> str:
    split, is_predefined = summary["split"], "shared_artists" in summary
    fold_description = f"{summary['tested']:,} held out" if summary["folds"] == 1 else f"{summary['folds']} folds"
    if is_predefined:
        return f"{fold_description}, predefined by the column {split}"
    return f"{fold_description}, {'songs split at random' if split == 'random' else f'grouped by {split}'}"


def build_introduction(summary: Summary) -> list[str]:
    class_count = len(summary["classes"])
    target_descriptions = {
        "class": f"in {class_count} classes",
        "tags": f"with {class_count} tags",
        "number": f"with a number as their {summary['label']}",
    }
    lines = [
        f"{summary['songs']:,} songs {target_descriptions[summary['task']]}; "
        f"{_describe_split(summary)}, seed {summary['seed']}."
    ]
    if summary["task"] == "class":
        lines.append(f"The majority-class baseline scores {_format_percent(summary['baseline'])}%.")
    if artist_count := summary.get("test_artists"):
        lines.append(f"Test artists that are also in training: {summary['shared_artists']:,} of {artist_count:,}.")
    elif artist_count == 0:
        lines.append("No test song has an artist, so artist overlap with the training set is unknown.")
    if copy_count := summary.get("shared_copies"):
        lines.append(f"Test songs with a copy in training: {copy_count:,}, which may inflate the scores.")
    if summary["left_out"]:
        reasons = [f"{reason} ({song_count:,})" for reason, song_count in summary["left_out"].items()]
        lines.append(f"Excluded: {format_list(reasons, 12)}.")
    if any("mark" in result for result in summary["results"]):
        lines.append("+ and - mark a significant difference from ssd alone (corrected resampled t-test, p < 0.05).")
    return lines + summary["notes"]


def _format_dimensions(results: list[dict[str, Any]]) -> str:
    return f"{max(result['dimensions'] or 0 for result in results):,}"


def _build_accuracy_grid(title: str, row_names: list[str], results: list[dict[str, Any]]) -> Table:
    results_by_row = {
        row_name: [result for result in results if result["features"] == row_name] for row_name in row_names
    }
    body = [
        [
            row_name,
            _format_dimensions(row_results),
            *(f"{_format_percent(result['accuracy'])}{result.get('mark') or ' '}" for result in row_results),
        ]
        for row_name, row_results in results_by_row.items()
    ]
    header = ["features", "dimensions", *(f"{result['classifier']} " for result in results_by_row[row_names[0]])]
    return Table(f"{title}: accuracy in %", [header, *body], "<>")


def _build_score_table(title: str, summary: Summary) -> Table:
    (primary_metric, heading), *other_metrics = get_metric_titles(summary).items()
    rows = [
        [
            "features",
            "classifier",
            "dimensions",
            f"{heading} ",
            *(name for _, name in other_metrics),
            f"95% interval of {heading}",
            "",
        ]
    ]
    for result in summary["results"]:
        primary_cell = f"{format_metric(primary_metric, result[primary_metric])}{result.get('mark') or ' '}"
        interval = " to ".join(format_metric(primary_metric, bound) for bound in result["interval"] or ())
        metric_cells = primary_cell, *(format_metric(metric, result[metric]) for metric, _ in other_metrics), interval
        rows.append(
            [
                result["features"],
                result["classifier"],
                _format_dimensions([result]),
                *metric_cells,
                result.get("note", ""),
            ]
        )
    column_count = len(rows[0]) - (not any(row[-1] for row in rows))
    return Table(title, [row[:column_count] for row in rows], f"<<{'>' * (len(other_metrics) + 3)}<")


def build_tables(summary: Summary) -> list[Table]:
    results = summary["results"]
    if summary["protocol"] == "mayer":
        return [_build_accuracy_grid(title, row_names, results) for title, row_names in summary["tables"].items()]
    if summary["protocol"] is None:
        return [_build_score_table(_TABLE_TITLES[summary["task"]], summary)]
    search_rows = [
        [
            *(result["features"], result["classifier"], _format_percent(result.get("search_accuracy"))),
            result.get("note") or ", ".join(f"{name} {value}" for name, value in result["parameters"].items()),
        ]
        for result in results
    ]
    return [
        Table(
            "Grid search on the training songs: accuracy in %",
            [["features", "classifier", "accuracy", "best parameters"], *search_rows],
            "<<><",
        ),
        _build_score_table("Held-out songs: accuracy in %", summary),
    ]
