"""Filter banks, decibels and transposition, for values in blocks of eight frames: `[block, value, frame]`."""

import numpy as np
from numpy import float32 as f32

from .jit import ARRAY_3D, FLOAT, INDICES, MATRIX, VECTOR, kernel
from .lanes import LANE_COUNT, broadcast, load, load_columns, store
from .vector_math import log2

_LOG2_TO_DECIBELS = f32(10 * np.log10(2))


@kernel((ARRAY_3D, INDICES, INDICES, VECTOR, ARRAY_3D))
def apply_filter_bank(
    blocks: np.ndarray, first_bins: np.ndarray, offsets: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Filter `band` has `weights[offsets[band]:offsets[band + 1]]`, for the bins from `first_bins[band]` on."""
    last_block = len(blocks) - 1
    for block in range(0, len(blocks), 4):  # four independent sums hide the latency of each addition
        a, b, c, d = block, min(block + 1, last_block), min(block + 2, last_block), min(block + 3, last_block)
        rows_a, rows_b, rows_c, rows_d = blocks[a], blocks[b], blocks[c], blocks[d]
        for band in range(len(first_bins)):
            sum_a = sum_b = sum_c = sum_d = broadcast(f32(0))
            bin_offset = first_bins[band] * LANE_COUNT
            for index in range(offsets[band], offsets[band + 1]):
                weight = broadcast(weights[np.uint64(index)])
                sum_a, sum_b = sum_a + weight * load(rows_a, bin_offset), sum_b + weight * load(rows_b, bin_offset)
                sum_c, sum_d = sum_c + weight * load(rows_c, bin_offset), sum_d + weight * load(rows_d, bin_offset)
                bin_offset += LANE_COUNT
            store(out, (a * len(first_bins) + band) * LANE_COUNT, sum_a)
            store(out, (b * len(first_bins) + band) * LANE_COUNT, sum_b)
            store(out, (c * len(first_bins) + band) * LANE_COUNT, sum_c)
            store(out, (d * len(first_bins) + band) * LANE_COUNT, sum_d)


@kernel((VECTOR, FLOAT))
def convert_to_decibels(powers: np.ndarray, min_power: float) -> None:
    for index in range(len(powers)):
        powers[index] = _LOG2_TO_DECIBELS * log2(max(powers[index], f32(min_power)))


@kernel((ARRAY_3D, MATRIX))
def transpose_blocks(blocks: np.ndarray, out: np.ndarray) -> None:
    """Write `out[frame, value]`, which has eight rows for each block."""
    value_count = blocks.shape[1]
    for block in range(len(blocks)):
        values = blocks[block]
        if value_count < LANE_COUNT:
            for frame in range(LANE_COUNT):
                for index in range(value_count):
                    out[block * LANE_COUNT + frame, index] = values[index, frame]
            continue
        for group_start in range(0, value_count, LANE_COUNT):
            first_index = min(group_start, value_count - LANE_COUNT)  # the last group may overlap the previous group
            for frame in range(0, LANE_COUNT, 4):
                a, b, c, d = load_columns(values, (0, 8, 16, 24, 32, 40, 48, 56), first_index * LANE_COUNT + frame)
                offset = (block * LANE_COUNT + frame) * value_count + first_index
                store(out, offset, a)
                store(out, offset + value_count, b)
                store(out, offset + 2 * value_count, c)
                store(out, offset + 3 * value_count, d)
