"""Cross-validation, and the Mayer and Thompson protocols."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...base.errors import ParameterError, StoreError, format_list
from ...dataset.songs import get_modality_masks
from ...extractor.feature_set import TERMS, get_stored_set_names
from ...features.built_in import BUILT_IN_EXTRACTORS
from ...features.catalog import FeatureSelection
from ...store.reader import StoreReader
from ..data import corpus
from ..data.corpus import Corpus, TargetSpec
from ..data.splitting import Split, build_predefined_splits, build_stratified_splits
from ..estimators.classifiers import NO_XGBOOST_MESSAGE, ClassifierSpec
from ..estimators.pipeline import FeatureNames, FoldPrediction, check_classifier_supports_task
from ..feature_rows import format_row_name, get_default_row, resolve_features
from ..parallel import FoldExecutor
from . import protocols
from .outcome import ExperimentResult, ResultCell
from .significance import SIGNIFICANCE_LEVEL, run_corrected_t_test


@dataclass(frozen=True)
class ExperimentDesign:
    target: TargetSpec
    protocol: protocols.EvaluationProtocol
    features: Sequence[FeatureSelection]
    classifiers: Sequence[ClassifierSpec]
    fold_count: int | None


def _filter_available_rows(store: StoreReader, tables: dict[str, list[str]], notes: list[str]) -> dict[str, list[str]]:
    """Drop the rows whose sets are absent, or whose modality has under half the songs of the most common one."""
    modality_masks = get_modality_masks(
        store,
        built_in_sets := [name for name in store.sets.get_visible_sets() if name in BUILT_IN_EXTRACTORS] or [TERMS],
    )
    max_song_count = max(mask.sum() for mask in modality_masks.values())
    available_sets = {
        name for name in built_in_sets if 2 * modality_masks[store.sets.get_modality(name)].sum() >= max_song_count
    }
    filtered_tables = {
        title: [row for row in rows if set(get_stored_set_names(store.sets.parse(row))) <= available_sets]
        for title, rows in tables.items()
    }
    required_sets = get_stored_set_names(store.sets.parse([row for rows in tables.values() for row in rows]))
    if missing_sets := [name for name in required_sets if name not in available_sets]:
        notes.append(f"Rows that need {', '.join(missing_sets)} are skipped, because most songs lack those sets.")
    if not any(filtered_tables.values()):
        raise StoreError('the store has none of this protocol\'s sets; run `extract` again with `features="ssd+mayer"`')
    return {title: rows for title, rows in filtered_tables.items() if rows}


def _plan_cells(
    store: StoreReader, design: ExperimentDesign, notes: list[str]
) -> tuple[dict[str, list[str]], list[ResultCell]]:
    classifiers = design.classifiers or list(map(ClassifierSpec, design.protocol.classifiers))
    tables = design.protocol.tables
    if design.features:
        tables = {"Results": list(dict.fromkeys(map(format_row_name, design.features)))}
    elif not tables:
        tables = {"Results": [get_default_row(store, for_auto=all(classifier.is_auto for classifier in classifiers))]}
    elif len(tables) > 1:
        tables = _filter_available_rows(store, tables, notes)
    rows = dict.fromkeys(row for rows in tables.values() for row in rows)
    cells = [
        ResultCell(row, resolve_features(store, row, classifier), classifier)
        for row in rows
        for classifier in classifiers
    ]
    if all(cell.classifier.is_unavailable for cell in cells):
        raise ParameterError(f"xgboost {NO_XGBOOST_MESSAGE}")
    return tables, cells


def _build_predefined_split_notes(labelled_corpus: Corpus, folds: list[Split], target: TargetSpec) -> list[str]:
    task, owner_ids, notes = labelled_corpus.task, labelled_corpus.grouping.owner_ids, []
    is_unseen = np.any(
        [
            task[test_rows].to_matrix().any(axis=0) & ~task[train_rows].to_matrix().any(axis=0)
            for train_rows, test_rows in folds
        ],
        axis=0,
    )
    if task.task_type != "number" and is_unseen.any():
        unseen_labels = format_list(np.array(task.names)[is_unseen].tolist(), 12)
        notes.append(f"Test labels that are absent from the training set, which lowers the scores: {unseen_labels}.")
    if target.group:
        overlap_count = sum(
            int(np.isin(owner_ids[test_rows], owner_ids[train_rows]).sum()) for train_rows, test_rows in folds
        )
        notes.append(
            f"Test songs whose {target.group} is also in training: {overlap_count:,}; "
            "a predefined split ignores `group`."
        )
    return notes


def _create_folds(labelled_corpus: Corpus, design: ExperimentDesign, notes: list[str]) -> list[Split]:
    target, task = design.target, labelled_corpus.task
    if labelled_corpus.partitions is not None:
        if design.fold_count and not design.protocol.uses_grid_search:
            raise ParameterError(f"the column {target.split!r} defines the folds; omit `folds`")
        folds = build_predefined_splits(labelled_corpus.partitions, target.split)
        notes += _build_predefined_split_notes(labelled_corpus, folds, target)
        return folds
    group_noun = "groups" if target.group else f"{labelled_corpus.grouping.key_name or 'song'}s"
    requested_fold_count = 5 if design.protocol.uses_grid_search else design.fold_count or 10
    folds = build_stratified_splits(task, labelled_corpus.grouping.group_ids, requested_fold_count, target.seed)
    if len(folds) < 2:
        raise StoreError(f'all songs are duplicates or belong to one {group_noun[:-1]}; try `split="random"`')
    if len(folds) < requested_fold_count:
        notes.append(f"There are only enough {group_noun} for {len(folds)} folds.")
    stratum_names, strata = task.compute_strata()
    test_counts = np.array([strata[test_rows].sum(axis=0) for _, test_rows in folds])
    if task.task_type == "class" and (
        small_classes := [name for name, counts in zip(stratum_names, test_counts.T, strict=True) if not counts.all()]
    ):
        notes.append(f"Classes with too few {group_noun} to be in every fold: {format_list(small_classes, 20)}.")
    if design.protocol.uses_grid_search:  # select the fold whose fraction of each class is closest to 1/5
        return [folds[int(np.abs(test_counts / test_counts.sum(axis=0) - 1 / len(folds)).sum(axis=1).argmin())]]
    return folds


def prepare_experiment(store: StoreReader, design: ExperimentDesign) -> ExperimentResult:
    """Load the songs, and create the folds and the empty result cells."""
    notes: list[str] = []
    tables, cells = _plan_cells(store, design, notes)
    set_names = list(dict.fromkeys(name for cell in cells for name in cell.features))
    # Single-modality songs are included only if every cell runs `auto` on all the modalities.
    get_modalities = store.sets.get_modalities
    allows_any_modality = all(
        cell.classifier.is_auto and get_modalities(cell.features) == get_modalities(set_names) for cell in cells
    )
    labelled_corpus = corpus.load_labelled_corpus(
        store, set_names, design.target, allows_any_modality=allows_any_modality
    )
    if design.protocol.name and labelled_corpus.task.task_type != "class":
        raise ParameterError(
            "the mayer and thompson protocols require class labels; omit `protocol` for tags or a number"
        )
    notes += labelled_corpus.label_notes + labelled_corpus.split_notes
    if outdated_count := store.count_outdated(set_names)[0]:
        notes.append(
            f"Songs with features of an older revision: {outdated_count:,}; `mmengine extract` recomputes them."
        )
    return ExperimentResult(
        design.target,
        design.protocol,
        labelled_corpus,
        _create_folds(labelled_corpus, design, notes),
        cells,
        tables,
        notes,
        outdated_count,
    )


def _cross_validate(experiment: ExperimentResult, executor: FoldExecutor) -> None:
    labelled_corpus, cells_by_features = experiment.corpus, dict[FeatureNames, list[ResultCell]]()
    for cell in experiment.cells:
        if not cell.classifier.is_unavailable:
            cells_by_features.setdefault(cell.features, []).append(cell)

    def run_fold(split: Split, report_step: Callable[[], None]) -> list[FoldPrediction]:
        fold, test_songs, predictions = experiment.create_fold(split[0]), labelled_corpus.songs[split[1]], []
        for features, row_cells in cells_by_features.items():
            predictions += fold.predict(features, [cell.classifier for cell in row_cells], test_songs)
            report_step()
        return predictions

    predictions_by_fold = executor.map(run_fold, experiment.splits, len(cells_by_features), labelled_corpus)
    for cell, *predictions in zip(
        (cell for row_cells in cells_by_features.values() for cell in row_cells), *predictions_by_fold, strict=True
    ):
        predicted_labels, scores, feature_counts = zip(*predictions, strict=True)
        cell.predicted = FoldPrediction(np.concatenate(predicted_labels), np.concatenate(scores), max(feature_counts))
        constant_fold_count = sum(len(values) > 1 and np.allclose(values, values[0]) for values in scores)
        if cell.classifier.is_auto and constant_fold_count:
            experiment.notes.append(
                f"In {constant_fold_count} of {len(scores)} folds, auto gave every song the same prediction from "
                f"{cell.row}, because those features did not generalise within the training songs. With few artists, "
                "this can score below the baseline."
            )


def _run_grid_search(experiment: ExperimentResult, fold_count: int, executor: FoldExecutor) -> None:
    """Assign each cell the parameters that cross-validate best on the training songs."""
    if len(experiment.splits) > 1:
        raise ParameterError(
            "this protocol uses one test set, so `split` must contain train and test, not fold numbers"
        )
    labelled_corpus, train_rows = experiment.corpus, experiment.splits[0][0]
    inner_folds = build_stratified_splits(
        labelled_corpus.task[train_rows],
        labelled_corpus.grouping.group_ids[train_rows],
        fold_count,
        experiment.target.seed,
    )
    if len(inner_folds) < 2:
        raise StoreError('there are too few artists for a grid search; try `split="random"`')
    grids = [
        [
            ResultCell(cell.row, cell.features, classifier)
            for classifier in protocols.build_thompson_grid(cell.classifier)
        ]
        for cell in experiment.cells
    ]
    inner_folds = [
        (train_rows[inner_train_rows], train_rows[inner_test_rows]) for inner_train_rows, inner_test_rows in inner_folds
    ]
    search_result = ExperimentResult(
        experiment.target,
        experiment.protocol,
        labelled_corpus,
        inner_folds,
        [cell for grid in grids for cell in grid],
        {},
        [],
    )
    _cross_validate(search_result, executor)
    for cell, grid in zip(experiment.cells, grids, strict=True):
        if grid[0].predicted:
            best_cell = max(grid, key=lambda candidate: search_result.compute_sample_scores(candidate).mean())
            cell.classifier = best_cell.classifier
            cell.extra_fields = {
                "parameters": best_cell.classifier.parameters,
                "search_accuracy": float(search_result.compute_sample_scores(best_cell).mean()),
            }


def _mark_significance(experiment: ExperimentResult) -> None:
    evaluated_cells = [cell for cell in experiment.cells if cell.predicted]
    baselines = {cell.classifier.name: cell for cell in evaluated_cells if cell.row == protocols.MAYER_BASELINE}
    for cell in evaluated_cells:
        baseline = baselines.get(cell.classifier.name)
        if baseline and cell is not baseline and protocols.MAYER_BASELINE in cell.features:
            differences = experiment.compute_fold_scores(cell) - experiment.compute_fold_scores(baseline)
            t_statistic, p_value = run_corrected_t_test(differences, 1 / (len(differences) - 1))
            cell.extra_fields |= {
                "p": p_value,
                "mark": "" if p_value >= SIGNIFICANCE_LEVEL else "+" if t_statistic > 0 else "-",
            }


def run_experiment(store: StoreReader, design: ExperimentDesign, executor: FoldExecutor) -> ExperimentResult:
    experiment = prepare_experiment(store, design)
    for cell in experiment.cells:
        check_classifier_supports_task(cell.classifier, experiment.corpus.task)
    if design.protocol.uses_grid_search:
        _run_grid_search(experiment, design.fold_count or 5, executor)
    _cross_validate(experiment, executor)
    if len(experiment.splits) > 1:
        _mark_significance(experiment)
    return experiment
