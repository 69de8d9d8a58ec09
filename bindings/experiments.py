"""Evaluating classifiers on a store."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .engine.base.errors import ParameterError
from .engine.base.outputs import open_output, validate_html_path, validate_output_path
from .engine.base.paths import Path
from .engine.base.result import Result
from .engine.base.validation import resolve_thread_count, validate_integer
from .engine.export.cells import format_csv_line
from .engine.extractor.interface import Extractor
from .engine.features.catalog import FeatureSelection
from .engine.learn.data.corpus import TargetSpec
from .engine.learn.evaluation import experiment
from .engine.learn.evaluation.outcome import Score
from .engine.learn.evaluation.protocols import PROTOCOLS
from .engine.learn.parallel import FoldExecutor
from .stores import Store, get_reader
from .training_arguments import validate_classifiers, validate_target
lazy from .engine.report.experiment import write_report  # lazy, because it imports Matplotlib
lazy from .engine.report.formats import format_summary


class Evaluation(Result):
    """The result of `evaluate`: a dict whose keys are also attributes.

    Attributes
    ----------
    results : list of Score
    best : Score
        The best entry of `results`. For the task "class", it also has a "confusion" matrix.
    task : {"class", "tags", "number"}
    split : str
        The grouping of the folds, such as "artist" or "album"; or "random"; or the column of a predefined split.
    test_artists, shared_artists, shared_copies : int or None
        With a predefined split: the number of test artists, how many of them are also in training, and how many test
        songs have a duplicate in the training set.
    songs, tested, folds, seed : int
        The number of songs used, the number that have a held-out prediction, the fold count and the random seed.
    classes, left_out : dict
        How many songs each class or tag has, and how many were excluded for each reason.
    test_classes : dict
        How many of the tested songs each class or tag has.
    baseline : float
        The accuracy of always predicting the largest class of the tested songs. For tags it is the ROC-AUC 0.5, and
        for a number the R² 0.
    outdated : int
        The number of songs whose features are of an older revision.
    notes : list of str

    Examples
    --------
    >>> mm.evaluate(songs, features="ssd", folds=2).classes
    {'dance': 4, 'folk': 4, 'metal': 4}
    """

    protocol: str | None
    task: str
    label: str
    test_artists: int | None
    shared_artists: int | None
    shared_copies: int | None
    results: list[Score]
    best: Score
    songs: int
    tested: int
    folds: int
    seed: int
    split: str
    classes: dict[str, int]
    test_classes: dict[str, int]
    left_out: dict[str, int]
    baseline: float
    outdated: int
    notes: list[str]
    tables: dict[str, list[str]]

    def table(self, format: str = "markdown") -> str:
        """Format the results as "markdown", "csv" or "latex"."""
        return format_summary(self, format)


def _build_design(
    target_spec: TargetSpec, protocol: Any, features: Any, classifier: Any, folds: Any
) -> experiment.ExperimentDesign:
    if not isinstance(protocol, str | None) or protocol not in PROTOCOLS:
        raise ParameterError(f"there is no protocol {protocol!r}; choose {' or '.join(filter(None, PROTOCOLS))}")
    return experiment.ExperimentDesign(
        target_spec,
        PROTOCOLS[protocol],
        list[Any]([features] if isinstance(features, str | Extractor | dict) else features or ()),
        () if classifier is None or classifier == "" else validate_classifiers(classifier),
        None if folds is None else validate_integer("folds", folds, 2, 1000),
    )


def evaluate(
    store: Path | Store,
    *,
    protocol: str | None = None,
    features: FeatureSelection | Sequence[FeatureSelection] | None = None,
    classifier: Any = None,
    folds: int | None = None,
    split: str = "artist",
    seed: int = 0,
    label: str = "label",
    task: str | None = None,
    group: str | None = None,
    predictions: Path | None = None,
    report: Path | None = None,
    force: bool = False,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    where: str | None = None,
) -> Evaluation:
    """Cross-validate classifiers on a store.

    Parameters
    ----------
    store : path or Store
    protocol : {"mayer", "thompson"}, optional
        Run the experiment of Mayer and Neumayer, or of Thompson. `features` and `classifier` override the protocol's
        feature sets and classifiers.
    features : str or list of str
        One entry for each row of results, such as ``["ssd", "ssd+mayer+bow1500"]``. Join the sets of one row
        with "+": each list entry is evaluated separately, whereas `train` combines the entries.
    classifier : str, scikit-learn estimator, or a list or dict of them
        By default "auto". An estimator is cloned for each fold, and gets the stored values unscaled. NaN is replaced
        by the training songs' mean, unless the estimator has an imputer or accepts NaN.
    folds : int
        The fold count, by default 10. For Thompson's protocol, the fold count of the grid search, by default 5.
    split : "artist", "random" or a column
        With "artist" or "random", duplicates are in the same fold. A column defines the split: its values
        must be train, validation and test, or fold numbers.
    seed : int
    label : str
        The target column: "label", "genre_tag", "artist", or a column from a table or from `attach`.
    task : {"class", "tags", "number"}, optional
        By default, "tags" for lists, "number" for numbers that are not all integers, and otherwise "class".
    group : str, optional
        A column, such as "album", to group the folds by instead of the artist.
    predictions : path, optional
        The output path of a CSV file with each song's held-out prediction.
    report : path
        The output path of an HTML report.
    force : bool
        Overwrite an output file even if mmengine did not write it, or it was modified since.
    threads : int
        By default, the number of cores that this process may use.
    progress : callable
        Called with the number of completed steps and their total, for each phase.
    where : str, optional
        Use only the songs that match this filter, as for `open_store`.

    Returns
    -------
    Evaluation
        The result that `mmengine evaluate --json` prints.

    Examples
    --------
    >>> evaluation = mm.evaluate(songs, features=["ssd", "mayer"], classifier="svm", folds=2)
    >>> [row.features for row in evaluation.results]
    ['ssd', 'mayer']
    """
    experiment_design = _build_design(
        validate_target(label, task, split, group, seed), protocol, features, classifier, folds
    )
    report_path = None if report is None else validate_html_path(report, force=force)
    predictions_path = None if predictions is None else validate_output_path(predictions, (".csv",), force=force)
    executor = FoldExecutor(resolve_thread_count(threads), progress or (lambda done_count, total_count: None))
    outcome = experiment.run_experiment(get_reader(store, where), experiment_design, executor)
    if predictions_path:
        with open_output(predictions_path) as file:
            file.writelines(f"{format_csv_line(row)}\n".encode() for row in outcome.iter_prediction_rows())
    if report_path:
        write_report(outcome, executor, report_path)
    return Evaluation(outcome.build_summary())


def folds(
    store: Path | Store,
    *,
    protocol: str | None = None,
    features: FeatureSelection | Sequence[FeatureSelection] | None = None,
    classifier: Any = None,
    folds: int | None = None,
    split: str = "artist",
    seed: int = 0,
    label: str = "label",
    task: str | None = None,
    group: str | None = None,
    where: str | None = None,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the folds that `evaluate` would use with the same arguments.

    Parameters
    ----------
    store, protocol, features, classifier, folds, split, seed, label, task, group
        As for `evaluate`. The features and classifiers matter because songs that they cannot use are excluded.
    where : str, optional
        Use only the songs that match this filter, as for `open_store`.

    Returns
    -------
    list of (array, array)
        The ids of each fold's training songs and test songs. ``np.searchsorted(store.ids, ids)`` gives the row
        indices.

    Examples
    --------
    >>> [(len(train_ids), len(test_ids)) for train_ids, test_ids in mm.folds(songs, folds=2)]
    [(6, 6), (6, 6)]
    """
    experiment_design = _build_design(
        validate_target(label, task, split, group, seed), protocol, features, classifier, folds
    )
    prepared_experiment = experiment.prepare_experiment(get_reader(store, where), experiment_design)
    ids = np.array(prepared_experiment.corpus.ids, object)
    return [(ids[train_indices], ids[test_indices]) for train_indices, test_indices in prepared_experiment.splits]
