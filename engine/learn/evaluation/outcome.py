"""An experiment's held-out predictions and the metrics computed from them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ...base.result import Result
from ..data.corpus import Corpus, TargetSpec
from ..data.splitting import Split
from ..data.tasks import LearningTask
from ..estimators.classifiers import NO_XGBOOST_MESSAGE, ClassifierSpec
from ..estimators.pipeline import FeatureNames, Fold, FoldPrediction
from .protocols import EvaluationProtocol
from .significance import Bootstrap


class Score(Result):
    """One classifier's result on one row of features: a dict whose keys are also attributes.

    Attributes
    ----------
    features, classifier : str
    dimensions : int or None
    accuracy, balanced_accuracy, macro_f1 : float or None
        For classes; from 0 to 1. None if the classifier is not installed.
    roc_auc, pr_auc, macro_f1 : float or None
        For tags: means over the tags.
    r2, rmse : float or None
        For a numeric target.
    interval : list of float
        The 95% bounds of `accuracy`, `roc_auc` or `r2`, from resampling the artists.
    fold_accuracies : list of float
    class_accuracies, tag_scores : dict
    songs : int
        From `Model.score` only.

    Examples
    --------
    >>> mm.evaluate(songs, features="timbre", folds=2).best.accuracy
    1.0
    """

    features: str
    classifier: str
    dimensions: int | None
    accuracy: float | None
    balanced_accuracy: float | None
    macro_f1: float | None
    roc_auc: float | None
    pr_auc: float | None
    r2: float | None
    rmse: float | None
    interval: list[float] | None
    songs: int | None
    tag_scores: dict[str, dict[str, float]]
    fold_accuracies: list[float]
    class_accuracies: dict[str, float]


@dataclass
class ResultCell:
    """One estimator on one row of features."""

    row: str
    features: FeatureNames
    classifier: ClassifierSpec
    predicted: FoldPrediction | None = None  # for the test songs of all splits, concatenated
    extra_fields: dict[str, Any] = field(default_factory=dict)  # additional keys of the cell's `Score`


@dataclass
class ExperimentResult:
    target: TargetSpec
    protocol: EvaluationProtocol
    corpus: Corpus
    splits: list[Split]
    cells: list[ResultCell]
    tables: dict[str, list[str]]  # row names by table title
    notes: list[str]
    outdated_count: int = 0

    def create_fold(self, train_rows: np.ndarray) -> Fold:
        return Fold(self.corpus, train_rows, self.target.seed, uses_pca=self.protocol.uses_pca)

    @cached_property
    def test_rows(self) -> np.ndarray:
        return np.concatenate([test_rows for _, test_rows in self.splits])

    @cached_property
    def truth(self) -> LearningTask:
        return self.corpus.task[self.test_rows]

    @cached_property
    def _fold_indices(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.splits)), [len(test_rows) for _, test_rows in self.splits])

    @cached_property
    def _bootstrap(self) -> Bootstrap:
        grouping = self.corpus.grouping
        cluster_ids = (
            grouping.group_ids
            if grouping.key_name
            else np.where(grouping.has_owner, -1 - grouping.owner_ids, grouping.duplicate_ids)
        )
        return Bootstrap(cluster_ids[self.test_rows], self.target.seed)

    def compute_sample_scores(self, cell: ResultCell) -> np.ndarray:
        assert cell.predicted
        return self.truth.compute_sample_scores(*cell.predicted[:2])

    def compute_fold_scores(self, cell: ResultCell) -> np.ndarray:
        return np.bincount(self._fold_indices, self.compute_sample_scores(cell)) / np.bincount(self._fold_indices)

    def find_best_cell(self) -> ResultCell:
        """Return the best cell. After a grid search, rank by search accuracy, so that test songs have no influence."""
        evaluated_cells = [cell for cell in self.cells if cell.predicted]
        return max(
            evaluated_cells,
            key=lambda cell: cell.extra_fields.get("search_accuracy") or self.compute_sample_scores(cell).mean(),
        )

    def _build_score(self, cell: ResultCell) -> Score:
        score, task = Score(features=cell.row, classifier=cell.classifier.name), self.truth
        if not cell.predicted:
            return Score(
                score, **dict.fromkeys(("dimensions", *task.metric_names, "interval")), note=NO_XGBOOST_MESSAGE
            )
        lower_bound, upper_bound = self._bootstrap.compute_interval(self.compute_sample_scores(cell))
        score |= {"dimensions": cell.predicted.feature_count, **task.compute_metrics(*cell.predicted[:2])}
        score["interval"] = [lower_bound if task.task_type == "number" else max(lower_bound, 0), min(upper_bound, 1)]
        if task.task_type == "class":
            score["fold_accuracies"] = self.compute_fold_scores(cell).tolist()
        return Score(score | cell.extra_fields)

    def _count_overlap(self) -> dict[str, Any]:
        """Count the artists and duplicates that leak from training to test in a predefined split."""
        artist_ids, duplicate_ids = self.corpus.grouping.artist_ids, self.corpus.grouping.duplicate_ids
        test_artists, shared_artists, duplicate_count = set(artist_ids[self.test_rows].tolist()) - {-1}, set[int](), 0
        for train_rows, test_rows in self.splits:
            shared_artists.update(np.intersect1d(artist_ids[train_rows], artist_ids[test_rows]).tolist())
            duplicate_count += int(np.isin(duplicate_ids[test_rows], duplicate_ids[train_rows]).sum())
        return {
            "test_artists": len(test_artists),
            "shared_artists": len(shared_artists - {-1}),
            "shared_copies": duplicate_count,
        }

    def build_summary(self) -> dict[str, Any]:
        task, best_cell, target = self.corpus.task, self.find_best_cell(), self.target
        scores = [self._build_score(cell) for cell in self.cells]
        best_score = Score(next(score for score, cell in zip(scores, self.cells, strict=True) if cell is best_cell))
        class_sizes = task.to_matrix().sum(axis=0).astype(int)
        baseline = {"tags": 0.5, "number": 0.0}.get(task.task_type)
        test_class_sizes = self.truth.to_matrix().sum(axis=0).astype(int)
        if task.task_type == "class" and best_cell.predicted:
            confusion = np.zeros((len(class_sizes),) * 2, int)
            np.add.at(confusion, (self.truth.y, best_cell.predicted.labels), 1)
            best_score["confusion"], baseline = confusion.tolist(), float(test_class_sizes.max() / len(self.test_rows))
        return {
            "protocol": self.protocol.name,
            "task": task.task_type,
            "label": target.label,
            "songs": len(task),
            "tested": len(self.test_rows),
            "classes": {} if task.task_type == "number" else dict(zip(task.names, class_sizes.tolist(), strict=True)),
            "test_classes": {}
            if task.task_type == "number"
            else dict(zip(task.names, test_class_sizes.tolist(), strict=True)),
            "split": target.split if target.is_split_predefined else self.corpus.grouping.key_name or "random",
            **(self._count_overlap() if target.is_split_predefined else {}),
            "folds": len(self.splits),
            "seed": target.seed,
            "baseline": baseline,
            "left_out": self.corpus.exclusion_counts,
            "outdated": self.outdated_count,
            "notes": self.notes,
            "tables": self.tables,
            "results": scores,
            "best": best_score,
        }

    def iter_prediction_rows(self) -> Iterator[list[Any]]:
        """Yield a header, then a row per cell and test song. Only `auto` has calibrated probabilities."""
        task, partitions = self.truth, self.corpus.partitions
        has_probabilities = task.task_type != "number" and any(cell.classifier.is_auto for cell in self.cells)
        yield [
            "id",
            "fold",
            "features",
            "classifier",
            "label",
            "prediction",
            *(f"p({name})" for name in task.names * has_probabilities),
        ]
        fold_numbers = (
            partitions[self.test_rows] if partitions is not None and partitions.max() >= 0 else self._fold_indices
        )
        songs = list(
            zip(
                (self.corpus.ids[row] for row in self.test_rows),
                fold_numbers.tolist(),
                task.decode_labels(task.y),
                strict=True,
            )
        )
        for cell, (predicted_y, scores, _) in ((cell, cell.predicted) for cell in self.cells if cell.predicted):
            probabilities = task.compute_probabilities(scores).round(6).tolist() if cell.classifier.is_auto else None
            predicted_labels = task.decode_labels(predicted_y)
            for index in np.argsort(self.test_rows):
                song_id, fold_number, label = songs[index]
                probability_cells = (
                    probabilities[index] if probabilities else [None] * len(task.names) * has_probabilities
                )
                labels = (
                    "; ".join(value) if isinstance(value, list) else value for value in (label, predicted_labels[index])
                )
                yield [song_id, fold_number, cell.row, cell.classifier.name, *labels, *probability_cells]
