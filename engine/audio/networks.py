"""The small networks for tempo and key. `tools/train_tempo.py` and `tools/train_key.py` train their weights."""

from functools import cache
from pathlib import Path

import numpy as np

from ...kernels.dense import apply_dense_relu

WEIGHTS_DIRECTORY = Path(__file__).parent / "data"


@cache
def load_weights(network_name: str) -> dict[str, np.ndarray]:
    with np.load(WEIGHTS_DIRECTORY / f"{network_name}.npz") as archive:
        return {name: np.ascontiguousarray(archive[name]) for name in archive}


def apply_dense_layer(inputs: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    output = np.empty((len(inputs), len(biases)), np.float32)
    apply_dense_relu(np.ascontiguousarray(inputs, np.float32), weights, biases, output)
    return output


def softmax(scores: np.ndarray) -> np.ndarray:
    exponentials = np.exp(scores - scores.max())
    return exponentials / exponentials.sum()


def apply_linear_ramp(value: float, low: float, high: float) -> float:
    """Map `value` linearly from 0 at `low` to 1 at `high`, clipped to that range."""
    return min(max((value - low) / (high - low), 0), 1)
