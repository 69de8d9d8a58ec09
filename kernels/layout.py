"""Force-directed 2-D graph layout. The forces are those of UMAP, with a = b = 1."""

import numpy as np
from numpy import float32 as f32

from .jit import FLOAT, INDICES, MATRIX, VECTOR, kernel

NEGATIVE_SAMPLES_PER_EDGE, MAX_STEP, REPULSION_EPSILON = 5, 4.0, 0.001


@kernel((MATRIX, INDICES, INDICES, VECTOR, INDICES, FLOAT))
def apply_layout_forces(
    positions: np.ndarray,
    heads: np.ndarray,
    tails: np.ndarray,
    weights: np.ndarray,
    negative_samples: np.ndarray,
    learning_rate: float,
) -> None:
    """Attract each edge's endpoints, and repel its head from the next `NEGATIVE_SAMPLES_PER_EDGE` negative samples."""
    sample_index, max_step = 0, f32(MAX_STEP)
    for edge in range(len(heads)):
        head, tail, step = heads[edge], tails[edge], learning_rate * weights[edge]
        x, y = positions[head, 0], positions[head, 1]
        dx, dy = x - positions[tail, 0], y - positions[tail, 1]
        attraction = f32(2) * step / (f32(1) + dx * dx + dy * dy)
        positions[tail, 0] += attraction * dx
        positions[tail, 1] += attraction * dy
        shift_x, shift_y = -attraction * dx, -attraction * dy
        for _ in range(NEGATIVE_SAMPLES_PER_EDGE):
            dx, dy = x - positions[negative_samples[sample_index], 0], y - positions[negative_samples[sample_index], 1]
            sample_index = sample_index + 1 if sample_index + 1 < len(negative_samples) else 0
            squared_distance = dx * dx + dy * dy
            repulsion = f32(2) / ((f32(REPULSION_EPSILON) + squared_distance) * (f32(1) + squared_distance))
            shift_x += step * min(max(repulsion * dx, -max_step), max_step)
            shift_y += step * min(max(repulsion * dy, -max_step), max_step)
        positions[head, 0], positions[head, 1] = x + shift_x, y + shift_y
