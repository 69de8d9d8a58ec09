"""Fuse experts' scores into calibrated scores: class log probabilities, tag log odds, or the predicted number."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit

from ..data.tasks import ClassificationTask, LearningTask

# L2 penalties. They shrink class weights to the shared weights, shared weights to uniform, and biases to the priors.
_CLASS_PENALTY, _SHARED_PENALTY, _BIAS_PENALTY = 10.0, 0.5, 1.0
_MAX_SONG_COUNT, _MAX_VALUE_COUNT = 30_000, 2**24


def _compute_softmax_loss(logits: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    log_probabilities = log_softmax(logits, axis=1)
    return -targets * log_probabilities, np.exp(log_probabilities) - targets


# For each task, a function that returns the elementwise loss and its gradient.
_LOSS_FUNCTIONS: dict[str, Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]] = {
    "class": _compute_softmax_loss,
    "tags": lambda logits, targets: (np.logaddexp(0, logits) - targets * logits, expit(logits) - targets),
    "number": lambda predictions, targets: ((predictions - targets) ** 2 / 2, predictions - targets),
}


def compute_priors(task: LearningTask) -> np.ndarray:
    """Return the calibrated scores of a song without features."""
    label_matrix = task.to_matrix()
    if task.task_type == "number":
        return label_matrix.mean(axis=0)
    label_counts = label_matrix.sum(axis=0, dtype=np.float64) + 0.5
    return (
        np.log(label_counts / label_counts.sum())
        if task.task_type == "class"
        else logit(label_counts / (len(task) + 1))
    )


@dataclass
class Fusion:
    """A weighted sum of scores. Weights are non-negative, so noise cannot invert an expert."""

    weights: np.ndarray  # [name, expert]
    biases: np.ndarray
    task: str = "class"

    @classmethod
    def fit(cls, held_out_scores: np.ndarray, task: LearningTask, priors: np.ndarray) -> Fusion:
        """Fit the weights on the experts' out-of-fold scores, `held_out_scores[song, name, expert]`.

        Songs are weighted so that the class frequencies match the log probabilities in `priors`.
        """
        stride = max(len(task) // _MAX_SONG_COUNT, held_out_scores.size // _MAX_VALUE_COUNT) + 1
        _, label_count, expert_count = held_out_scores.shape
        scores = held_out_scores[::stride].astype(float)
        targets = task.to_matrix()[::stride]
        sample_weights = 1.0
        offsets = priors
        target_scale = 1.0
        if isinstance(task, ClassificationTask):
            scores, score_means = scores - scores.mean(axis=1, keepdims=True), np.zeros((label_count, expert_count))
            # The only song of a class is always misclassified when held out.
            sample_weights = (np.exp(priors - compute_priors(task)) * (task.to_matrix().sum(axis=0) > 1))[
                task.y[::stride], None
            ]
        else:
            scores -= (score_means := scores.mean(axis=0))
        if task.task_type == "number":
            target_scale = float(targets.std()) or 1.0
            targets, offsets = (targets - priors) / target_scale, np.zeros(1)
        # With few songs, some expert always fits the noise in a numeric target; the L1 penalty counters this.
        l1_penalty = np.sqrt(len(targets)) * (task.task_type == "number")
        score_std = scores.std(axis=(0, 1)) + 1e-9
        scores_by_label = np.ascontiguousarray((scores / score_std).swapaxes(0, 1))

        def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            weights, bias_offsets = (
                parameters[:-label_count].reshape(label_count, expert_count),
                parameters[-label_count:],
            )
            losses, residuals = _LOSS_FUNCTIONS[task.task_type](
                (scores_by_label @ weights[:, :, None])[:, :, 0].T + offsets + bias_offsets, targets
            )
            residuals, shared_weights = sample_weights * residuals, weights.mean(axis=0)
            class_deviations, shared_deviations = weights - shared_weights, shared_weights - 1 / expert_count
            penalty = (
                _CLASS_PENALTY * np.sum(class_deviations**2)
                + _SHARED_PENALTY * shared_deviations @ shared_deviations
                + _BIAS_PENALTY * bias_offsets @ bias_offsets
                + l1_penalty * weights.sum()
            )
            gradients = (
                (residuals.T[:, None] @ scores_by_label)[:, 0]
                + 2 * _CLASS_PENALTY * class_deviations
                + 2 * _SHARED_PENALTY * shared_deviations / label_count
            )
            return penalty + np.sum(sample_weights * losses), np.append(
                gradients + l1_penalty, residuals.sum(axis=0) + 2 * _BIAS_PENALTY * bias_offsets
            )

        initial_parameters = np.concatenate(
            [np.full(label_count * expert_count, 1 / expert_count), np.zeros(label_count)]
        )
        bounds = [(0.0, None)] * (label_count * expert_count) + [(None, None)] * label_count
        solution = minimize(
            compute_loss, initial_parameters, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}
        ).x
        weights = target_scale * solution[:-label_count].reshape(label_count, expert_count) / score_std
        return cls(
            weights,
            priors + target_scale * solution[-label_count:] - (weights * score_means).sum(axis=1),
            task.task_type,
        )

    def transform(self, scores: np.ndarray) -> np.ndarray:
        if self.task != "class":
            return np.einsum("nce,ce->nc", scores, self.weights) + self.biases
        centred_scores = scores - scores.mean(axis=1, keepdims=True, dtype=np.float64)
        return log_softmax(np.einsum("nce,ce->nc", centred_scores, self.weights) + self.biases, axis=1)
