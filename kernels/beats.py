"""Beat tracking by dynamic programming (Ellis, 2007), with a beat period that varies over time."""

import numpy as np
from numpy import float32 as f32

from .jit import FLOAT, INDICES, INT, MATRIX, VECTOR, kernel

MIN_INTERVAL, MAX_INTERVAL = 0.7, 1.4  # relative to the period


@kernel((VECTOR, MATRIX, INT, VECTOR, FLOAT, VECTOR, INDICES))
def find_beat_path(
    onsets: np.ndarray,
    periods: np.ndarray,
    frames_per_chunk: int,
    log_table: np.ndarray,
    tightness: float,
    scores: np.ndarray,
    previous_frames: np.ndarray,
) -> None:
    """For each frame, write the score of the best sequence of beats that ends there, and its previous beat or -1.

    `periods[chunk]` has the beat periods in frames that are allowed in that chunk. `log_table[n]` is log(n).
    """
    for t in range(len(onsets)):
        best_frame, allowed_periods = -1, periods[min(t // frames_per_chunk, len(periods) - 1)]
        best_score = f32(0) if t < allowed_periods[0] else f32(-1e30)
        for index in range(len(allowed_periods)):
            period = allowed_periods[index]
            if index and period == allowed_periods[0]:
                continue
            log_period = np.log(period)
            for interval in range(int(MIN_INTERVAL * period), min(int(MAX_INTERVAL * period), t) + 1):
                deviation = log_table[np.uint64(interval)] - log_period
                score = scores[np.uint64(t - interval)] - tightness * deviation * deviation
                if score > best_score:
                    best_score, best_frame = score, t - interval
        scores[t], previous_frames[t] = best_score + onsets[t], best_frame


@kernel((MATRIX, INT, INT))
def measure_variation(powers: np.ndarray, block_count: int, frames_per_block: int) -> float:
    """Sum each row of `powers` per block, and return the rows' mean coefficient of variation of the block sums."""
    variation_sum = 0.0
    for row in powers:
        block_sum = square_sum = 0.0
        for block_index in range(block_count):
            power, frames = f32(0), row[block_index * frames_per_block : (block_index + 1) * frames_per_block]
            for t in range(len(frames)):
                power += frames[t]
            block_sum, square_sum = block_sum + float(power), square_sum + float(power) ** 2
        variation_sum += np.sqrt(max(block_count * square_sum - block_sum**2, 0.0)) / (block_sum + 1e-20)
    return variation_sum / len(powers)
