"""The HTML report of an evaluation."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..dataset.scaling import LogScaler
from ..learn.data.corpus import Corpus
from ..learn.evaluation import importance
from ..learn.evaluation.outcome import ExperimentResult
from ..learn.parallel import FoldExecutor
from . import tables
from .glossary import explain_sets
from .pages import write_page

_MAX_PANEL_COUNT, _MAX_CLASS_COUNT, _MAX_BAR_COUNT, _MAX_PAIR_COUNT = 6, 25, 15, 8
_HEADING_BY_GRANULARITY = {
    "set": "Whole sets",
    "value": "Single features",
    "component": "Principal components, with their largest loadings",
}


def _select_top_features(corpus: Corpus, set_names: tuple[str, ...]) -> list[tuple[str, np.ndarray]]:
    """Return the features with the highest between-class variance, at most two per set until all sets are used."""
    ranked_features, strata = [], corpus.task.compute_strata()[1]
    for name in set(set_names) & set(corpus.songs.values):
        values = corpus.songs.values[name]
        scaled_values = LogScaler.fit(values).transform(values) * np.sqrt(values.shape[1])
        between_variance = (
            strata.mean(axis=0) @ (strata.T @ scaled_values / np.maximum(strata.sum(axis=0), 1)[:, None]) ** 2
        )
        for rank, column_index in enumerate(np.argsort(-between_variance)[:_MAX_PANEL_COUNT]):
            ranked_features.append(
                (
                    rank // 2,
                    -between_variance[column_index],
                    corpus.songs.sets.get_columns([name])[column_index],
                    values[:, column_index],
                )
            )
    if not ranked_features and corpus.songs.terms is not None:
        counts = corpus.songs.terms.counts
        return [("words", counts.sum(axis=1)), ("distinct words", np.diff(counts.indptr))]
    return [
        (name, values) for _, _, name, values in sorted(ranked_features, key=lambda entry: entry[:3])[:_MAX_PANEL_COUNT]
    ]


def _plot_distributions(corpus: Corpus, set_names: tuple[str, ...]) -> Figure:
    panels, (class_titles, strata) = _select_top_features(corpus, set_names), corpus.task.compute_strata()
    plotted_classes = np.sort(np.argsort(-strata.sum(axis=0), kind="stable")[:_MAX_CLASS_COUNT])
    row_count = (len(panels) + 2) // 3
    figure = Figure((10, row_count * (0.9 + 0.24 * len(plotted_classes))), layout="constrained")
    for panel_index, (name, values) in enumerate(panels):
        axes = figure.add_subplot(row_count, 3, panel_index + 1)
        values_by_class = [values[strata[:, class_index] & ~np.isnan(values)] for class_index in plotted_classes]
        style: dict[str, Any] = {"boxprops": {"facecolor": "#cfe0f2"}, "medianprops": {"color": "#17457a"}}
        axes.boxplot(
            values_by_class, orientation="horizontal", showfliers=False, patch_artist=True, widths=0.6, **style
        )
        tick_labels = [
            class_titles[class_index][:24] if panel_index % 3 == 0 else "" for class_index in plotted_classes
        ]
        # parse_math=False keeps a label such as A$AP$ from being parsed as mathtext.
        axes.set_yticks(range(1, len(plotted_classes) + 1), tick_labels, parse_math=False)
        axes.set_title(name, fontsize=10)
        axes.locator_params(axis="x", nbins=4)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _plot_predictions(evaluation: ExperimentResult) -> Figure:
    prediction = evaluation.find_best_cell().predicted
    test_task = evaluation.truth
    figure = Figure((5, 4), layout="constrained")
    assert prediction
    axes = figure.add_subplot(xlabel="given", ylabel="predicted")
    axes.scatter(test_task.y, prediction.labels, 9, "#2f6db3", alpha=min(20 / len(test_task) ** 0.5, 0.8), linewidths=0)
    axes.axline((test_task.y.mean(),) * 2, slope=1, color="#c4502d", linewidth=1)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _find_confused_pairs(summary: dict[str, Any]) -> list[dict[str, Any]]:
    confusion, class_names = np.array(summary["best"]["confusion"]), list(summary["classes"])
    error_counts = confusion * ~np.eye(len(class_names), dtype=bool)
    cell_indices = zip(
        *np.unravel_index(np.argsort(-error_counts, None, kind="stable")[:_MAX_PAIR_COUNT], error_counts.shape),
        strict=True,
    )
    return [
        {
            "actual": class_names[row],
            "predicted": class_names[column],
            "songs": song_count,
            "fraction": song_count / confusion[row].sum(),
        }
        for row, column in cell_indices
        if (song_count := error_counts[row, column])
    ]


def write_report(evaluation: ExperimentResult, executor: FoldExecutor, output_path: Path) -> None:
    summary, importances = evaluation.build_summary(), importance.compute_importances(evaluation, executor)
    rankings = {
        heading: [
            entry
            for entry in importances
            if entry.granularity == granularity and (granularity == "set" or entry.loss > 0)
        ][:_MAX_BAR_COUNT]
        for granularity, heading in _HEADING_BY_GRANULARITY.items()
        if any(entry.granularity == granularity for entry in importances)
    }
    metric, metric_title = next(iter(tables.get_metric_titles(summary).items()))
    write_page(
        "experiment.html",
        output_path,
        summary=summary,
        best=summary["best"],
        introduction=tables.build_introduction(summary),
        tables=tables.build_tables(summary),
        distributions=_plot_distributions(evaluation.corpus, evaluation.find_best_cell().features),
        rankings=rankings,
        metric=metric_title,
        best_score=tables.format_metric(metric, summary["best"][metric]) + "%" * (summary["task"] != "number"),
        set_explanations=explain_sets(evaluation.find_best_cell().features),
        confused_pairs=_find_confused_pairs(summary) if summary["task"] == "class" else [],
        scatter=_plot_predictions(evaluation) if summary["task"] == "number" else None,
    )
