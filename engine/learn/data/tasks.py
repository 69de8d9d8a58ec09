"""Learning tasks, whose target is a class, tags or a number. Each task defines its metrics.

An estimator returns scores[song, name]. The predicted class has the highest score, a tag is predicted if its score
exceeds its threshold, and a predicted number is the score itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
lazy from sklearn.metrics import (
    average_precision_score,
    f1_score,
    precision_recall_fscore_support,
    r2_score,
    roc_auc_score,
    root_mean_squared_error,
)

from ...base.matrices import encode_one_hot

_REGRESSION_STRATUM_COUNT = 5


@dataclass(frozen=True)
class LearningTask:
    names: list[str]  # the class or tag names, or the column name of a numeric target
    y: np.ndarray

    task_type: ClassVar[str]
    metric_names: ClassVar[tuple[str, ...]]  # the first is the primary metric, for ranking and confidence intervals

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, y=self.y[rows])

    @classmethod
    def from_labels(cls, names: list[str], labels: Sequence[Any]) -> Self:
        """Build a task from `labels` in the format that `decode_labels` returns."""
        raise NotImplementedError

    def to_matrix(self) -> np.ndarray:
        """Return the regression targets [song, name]."""
        return self.y.reshape(len(self), -1).astype(np.float32)

    def compute_strata(self) -> tuple[list[str], np.ndarray]:
        """Return the stratum names and the membership matrix [song, stratum] for stratified folds."""
        return self.names, self.to_matrix() > 0

    @staticmethod
    def predict_labels(scores: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
        """Return the predicted labels, in the format of `y`."""
        raise NotImplementedError

    def fit_thresholds(self, scores: np.ndarray) -> np.ndarray | None:
        return None

    def decode_labels(self, y: np.ndarray) -> list[Any]:
        raise NotImplementedError

    @staticmethod
    def compute_probabilities(scores: np.ndarray) -> np.ndarray:
        """Convert calibrated `scores` to probabilities. A numeric target has none, so the result has no columns."""
        return scores[:, :0]

    def compute_metrics(self, predicted_y: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
        """Return the metrics in `metric_names`, and per-label details."""
        raise NotImplementedError

    def compute_sample_scores(self, predicted_y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return per-song scores whose mean is the primary metric, for resampling and paired comparisons."""
        raise NotImplementedError


class ClassificationTask(LearningTask):
    task_type, metric_names = "class", ("accuracy", "balanced_accuracy", "macro_f1")

    @classmethod
    def from_labels(cls, names: list[str], labels: Sequence[Any]) -> Self:
        index_by_name = {name: index for index, name in enumerate(names)}
        return cls(names, np.array([index_by_name[label] for label in labels], int))

    def to_matrix(self) -> np.ndarray:
        return encode_one_hot(self.y, len(self.names))

    @staticmethod
    def predict_labels(scores: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
        return scores.argmax(axis=1)

    def decode_labels(self, y: np.ndarray) -> list[Any]:
        return [self.names[index] for index in y.tolist()]

    @staticmethod
    def compute_probabilities(scores: np.ndarray) -> np.ndarray:
        return np.exp(scores)

    def compute_metrics(self, predicted_y: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
        _, recalls, f1, class_sizes = precision_recall_fscore_support(
            self.y, predicted_y, average=None, zero_division=0
        )
        class_recalls = zip(
            self.decode_labels(np.union1d(self.y, predicted_y)), recalls.tolist(), class_sizes, strict=True
        )
        return {
            "accuracy": float(np.mean(self.y == predicted_y)),
            "balanced_accuracy": float(recalls[class_sizes > 0].mean()),
            "macro_f1": float(f1.mean()),
            "class_accuracies": {name: recall for name, recall, class_size in class_recalls if class_size},
        }

    def compute_sample_scores(self, predicted_y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return (self.y == predicted_y).astype(float)


class MultiLabelTask(LearningTask):
    task_type, metric_names = "tags", ("roc_auc", "pr_auc", "macro_f1")

    @classmethod
    def from_labels(cls, names: list[str], labels: Sequence[Any]) -> Self:
        index_by_name, y = {name: index for index, name in enumerate(names)}, np.zeros((len(labels), len(names)), bool)
        for row, tags in enumerate(labels):
            y[row, [index_by_name[tag] for tag in tags if tag in index_by_name]] = True
        return cls(names, y)

    @staticmethod
    def predict_labels(scores: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
        return scores > (0 if thresholds is None else thresholds)

    def fit_thresholds(self, scores: np.ndarray) -> np.ndarray:
        """For calibrated probabilities, the F1-optimal threshold is half the maximum F1 (Lipton et al., 2014)."""
        ranked_labels = np.take_along_axis(self.y, np.argsort(-scores, axis=0), 0)
        f1_scores = 2 * ranked_labels.cumsum(axis=0) / (np.arange(1, len(self) + 1)[:, None] + self.y.sum(axis=0))
        max_f1 = f1_scores.max(axis=0)
        return np.log(np.maximum(max_f1, 0.02) / (2 - max_f1))

    def decode_labels(self, y: np.ndarray) -> list[Any]:
        return [[self.names[index] for index in np.flatnonzero(row)] for row in y]

    @staticmethod
    def compute_probabilities(scores: np.ndarray) -> np.ndarray:
        return expit(scores)

    def _find_scorable_tags(self) -> np.ndarray:
        """Return the indices of the tags that have both positive and negative songs."""
        return np.flatnonzero(self.y.any(axis=0) & ~self.y.all(axis=0))

    def compute_metrics(self, predicted_y: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
        metrics_by_tag = {
            self.names[tag_index]: {
                "roc_auc": float(roc_auc_score(self.y[:, tag_index], scores[:, tag_index])),
                "pr_auc": float(average_precision_score(self.y[:, tag_index], scores[:, tag_index])),
                "f1": float(f1_score(self.y[:, tag_index], predicted_y[:, tag_index])),
            }
            for tag_index in self._find_scorable_tags()
        }
        metric_means = (
            np.mean([list(metrics.values()) for metrics in metrics_by_tag.values()], axis=0).tolist()
            if metrics_by_tag
            else [None] * 3
        )
        return {**dict(zip(self.metric_names, metric_means, strict=True)), "tag_scores": metrics_by_tag}

    def compute_sample_scores(self, predicted_y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Average DeLong's placement values: the fraction of opposite-label songs ranked correctly against a song."""
        score_sums, tag_indices = np.zeros(len(self)), self._find_scorable_tags()
        for is_positive, tag_scores in zip(self.y.T[tag_indices], scores.T[tag_indices], strict=True):
            placements = np.empty(len(self))
            for mask, sign in (is_positive, 1), (~is_positive, -1):
                opposite_scores, song_scores = np.sort(sign * tag_scores[~mask]), sign * tag_scores[mask]
                placements[mask] = (
                    np.searchsorted(opposite_scores, song_scores)
                    + np.searchsorted(opposite_scores, song_scores, "right")
                ) / (2 * len(opposite_scores))
            auc = placements[is_positive].mean()
            score_sums += auc + (placements - auc) / np.where(is_positive, is_positive.mean(), 1 - is_positive.mean())
        return score_sums / max(len(tag_indices), 1)


class RegressionTask(LearningTask):
    task_type, metric_names = "number", ("r2", "rmse")

    @classmethod
    def from_labels(cls, names: list[str], labels: Sequence[Any]) -> Self:
        return cls(names, np.array(labels, float))

    def to_matrix(self) -> np.ndarray:
        return self.y[:, None]

    def compute_strata(self) -> tuple[list[str], np.ndarray]:
        edges = np.unique(np.quantile(self.y, np.linspace(0, 1, _REGRESSION_STRATUM_COUNT + 1)[:-1]))
        bin_indices = np.searchsorted(edges, self.y, "right") - 1
        return [f"from {edge:.4g}" for edge in edges], bin_indices[:, None] == np.arange(len(edges))

    @staticmethod
    def predict_labels(scores: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
        return scores[:, 0]

    def decode_labels(self, y: np.ndarray) -> list[Any]:
        return y.tolist()

    def compute_metrics(self, predicted_y: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
        r2 = float(r2_score(self.y, predicted_y)) if len(self) > 1 else None
        return {"r2": r2, "rmse": float(root_mean_squared_error(self.y, predicted_y))}

    def compute_sample_scores(self, predicted_y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        variance = self.y.var() or 1.0
        squared_errors, squared_deviations = (
            (self.y - predicted_y) ** 2 / variance,
            (self.y - self.y.mean()) ** 2 / variance,
        )
        return 1 - squared_errors + squared_errors.mean() * (squared_deviations - 1)


TASK_CLASS_BY_TYPE: dict[str, type[LearningTask]] = {
    task.task_type: task for task in (ClassificationTask, MultiLabelTask, RegressionTask)
}
