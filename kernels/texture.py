"""Statistics of a log-mel spectrogram. Rows run along time, so every loop vectorises across frames."""

import numpy as np
from numba import types
from numpy import float32 as f32

from .fft import FFT_PLAN, FftPlan, run_radix4_fft, store_powers
from .intrinsics import fmax
from .jit import ARRAY_3D, FLOAT, INDICES, INT, MATRIX, VECTOR, inline, kernel
from .lanes import LANE_COUNT, broadcast, load, store
from .vector_math import log2

TIME_LAGS = (1, 4)
_LN2 = f32(np.log(2))
_CELLS = types.float32[:, :, :, ::1]
_STATISTICS = types.Tuple((*[types.float32[:, :, :, :, ::1]] * 2, _CELLS, ARRAY_3D))
_PATCH_PLAN = types.Tuple((FFT_PLAN, MATRIX, INDICES, INDICES, VECTOR, VECTOR, MATRIX))
# The fields: the plan of the FFT over time, whose size is twice a power of 4; the basis over folded bands, as
# [band, row]; the rates' bin edges; each row's scale index; each row's weight in its scale; and two scratch buffers.
type PatchPlan = tuple[FftPlan, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@kernel((ARRAY_3D, FLOAT, FLOAT, MATRIX))
def compute_levels(mel_powers: np.ndarray, relative_floor: float, min_floor: float, out: np.ndarray) -> None:
    """Write the logarithms of `mel_powers[block, band, frame]` to `out[band, frame]`, with zero mean.

    If `out` has more frames, the blocks are repeated.
    """
    powers, levels, value_sum = mel_powers.reshape(mel_powers.size), out.reshape(out.size), f32(0)
    for index in range(len(powers)):
        value_sum += powers[index]
    scale = broadcast(f32(1) / (relative_floor * value_sum / f32(len(powers)) + min_floor))
    for block in range(out.shape[1] // LANE_COUNT):
        source = mel_powers[block % len(mel_powers)]
        for band in range(len(out)):
            store(out, band * out.shape[1] + block * LANE_COUNT, load(source, band * LANE_COUNT) * scale)
    value_sum = f32(0)
    for index in range(len(levels)):
        levels[index] = _LN2 * log2(levels[index] + f32(1))
        value_sum += levels[index]
    for index in range(len(levels)):
        levels[index] -= value_sum / f32(len(levels))


@inline
def _fold_bands(bands: np.ndarray, first_frame: int, frame_count: int, out: np.ndarray) -> None:
    """Write the sums, and then the differences, of mirrored pairs of bands. This halves the transform's cost."""
    band_count, stride = bands.shape
    for k in range(band_count // 2):
        for t in range(0, frame_count, LANE_COUNT):
            low = load(bands, k * stride + first_frame + t)
            high = load(bands, (band_count - 1 - k) * stride + first_frame + t)
            store(out, k * frame_count + t, low + high)
            store(out, (band_count // 2 + k) * frame_count + t, low - high)


@inline
def _transform_bands(
    folded_bands: np.ndarray, basis: np.ndarray, first_row: int, frame_count: int, out: np.ndarray
) -> None:
    """Write `out[frame, row]` for eight rows of the transform over bands, which is the FFT's input layout."""
    for t in range(0, frame_count, 8):
        a = b = c = d = e = f = g = h = broadcast(f32(0))
        for k in range(len(basis)):
            weights, x = load(basis, k * basis.shape[1] + first_row), folded_bands[np.uint64(k * frame_count + t) :]
            a, b = a + broadcast(x[0]) * weights, b + broadcast(x[1]) * weights
            c, d = c + broadcast(x[2]) * weights, d + broadcast(x[3]) * weights
            e, f = e + broadcast(x[4]) * weights, f + broadcast(x[5]) * weights
            g, h = g + broadcast(x[6]) * weights, h + broadcast(x[7]) * weights
        for frame, values in enumerate((a, b, c, d, e, f, g, h)):
            store(out, (t + frame) * LANE_COUNT, values)


@kernel((MATRIX, _PATCH_PLAN, _CELLS))
def sum_cell_powers(levels: np.ndarray, patch_plan: PatchPlan, out: np.ndarray) -> None:
    """Add the 2-D power spectra of the patches of `levels[band, frame]` to `out[register, scale, rate, patch]`."""
    plan, basis, rate_edges, row_scales, row_weights, folded_bands, powers = patch_plan
    patch_length, patch_width, twiddles, work = len(plan[0]), basis.shape[1], plan[1], plan[3]
    for index in range(len(out) * out.shape[3]):
        register, patch = divmod(index, out.shape[3])
        _fold_bands(
            levels[register * patch_width : (register + 1) * patch_width],
            patch * patch_length,
            patch_length,
            folded_bands,
        )
        for first_row in range(0, patch_width, LANE_COUNT):
            _transform_bands(
                folded_bands[2 * first_row // patch_width * (patch_width // 2) * patch_length :],
                basis,
                first_row,
                patch_length,
                work,
            )
            run_radix4_fft(work, 0, patch_length // 2, twiddles)
            store_powers(plan, powers)
            store(powers, 0, broadcast(f32(2)) * load(powers, 0))  # the first bin was halved
            for rate in range(len(rate_edges) - 1):
                power_sum, bin_count = broadcast(f32(0)), f32(rate_edges[rate + 1] - rate_edges[rate])
                for k in range(rate_edges[rate], rate_edges[rate + 1]):
                    power_sum = power_sum + load(powers, k * LANE_COUNT)
                store(
                    powers, rate * LANE_COUNT, power_sum * load(row_weights, first_row) * broadcast(f32(1) / bin_count)
                )
            for lane in range(LANE_COUNT):
                cells = out[np.uint64(register), np.uint64(row_scales[first_row + lane])]
                for rate in range(len(rate_edges) - 1):
                    cells[rate, np.uint64(patch)] += powers[rate, lane]


@kernel((MATRIX, FLOAT, MATRIX))
def summarise_logarithms(powers: np.ndarray, floor: float, out: np.ndarray) -> None:
    """Write the mean and the deviation of each row's logarithms to `out[:, row]`. `powers` is overwritten."""
    values, patch_count = powers.reshape(powers.size), f32(powers.shape[1])
    for index in range(len(values)):
        values[index] = _LN2 * log2(values[index] + floor)
    for row in range(len(powers)):
        mean, square_sum = powers[row].sum() / patch_count, f32(0)
        for patch in range(powers.shape[1]):
            square_sum += (powers[row, patch] - mean) ** 2
        out[0, row], out[1, row] = mean, np.sqrt(square_sum / patch_count)


@inline
def _add_moments(minuends: np.ndarray, subtrahends: np.ndarray, out: np.ndarray) -> None:
    absolute_sum = positive_square_sum = square_sum = fourth_power_sum = f32(0)
    for t in range(len(minuends)):
        difference = minuends[t] - subtrahends[t]
        positive_part, square = fmax(difference, f32(0)), difference * difference
        absolute_sum = absolute_sum + abs(difference)
        positive_square_sum = positive_square_sum + positive_part * positive_part
        square_sum, fourth_power_sum = square_sum + square, fourth_power_sum + square * square
    for index, moment_sum in enumerate((absolute_sum, positive_square_sum, square_sum, fourth_power_sum)):
        out[index] += moment_sum / f32(len(minuends))


@kernel((MATRIX, INT, ARRAY_3D))
def sum_difference_moments(levels: np.ndarray, frame_count: int, out: np.ndarray) -> None:
    """Add each band's mean |d|, max(d, 0)², d² and d⁴ to `out[difference, group of bands]`.

    The differences d are taken over time at each of `TIME_LAGS`, and then between adjacent bands.
    """
    for band in range(len(levels)):
        row, group = levels[band, :frame_count], band * out.shape[1] // len(levels)
        for index, lag in enumerate(TIME_LAGS):
            _add_moments(row[lag:], row, out[index, group])
        _add_moments(row, levels[max(band - 1, 0)], out[len(TIME_LAGS), group])


@kernel((MATRIX, INT, MATRIX, MATRIX))
def compute_change_covariance(levels: np.ndarray, frame_count: int, differences: np.ndarray, out: np.ndarray) -> None:
    """Write the second moments of the frame differences of `len(out)` band groups. `differences` is scratch."""
    group_size = len(levels) // len(out)
    differences.fill(0)
    for band in range(len(levels)):
        previous_levels = levels[band]
        next_levels = levels[band, 1:frame_count]
        group_differences = differences[band // group_size]
        for t in range(len(next_levels)):
            group_differences[t] += next_levels[t] - previous_levels[t]
    for row in range(len(out)):
        for column in range(row + 1):
            product_sum = f32(0)
            for t in range(differences.shape[1]):
                product_sum += differences[row, t] * differences[column, t]
            out[row, column] = out[column, row] = product_sum / f32((frame_count - 1) * group_size * group_size)


@kernel((ARRAY_3D, FLOAT, FLOAT, types.UniTuple(_PATCH_PLAN, 2), ARRAY_3D, INT, _STATISTICS))
def compute_segment_statistics(
    mel_powers: np.ndarray,
    relative_floor: float,
    min_floor: float,
    patch_plans: tuple[PatchPlan, PatchPlan],
    scratch: np.ndarray,
    segment_index: int,
    out: tuple[np.ndarray, ...],
) -> None:
    """Write row `segment_index` of each array in `out`: both patch sizes' cells, the moments and the covariance."""
    levels, differences, frame_count = scratch[0], scratch[1], len(mel_powers) * LANE_COUNT
    slow_cells, fast_cells, moments, covariances = out
    compute_levels(mel_powers, relative_floor, min_floor, levels)
    sum_cell_powers(levels, patch_plans[0], slow_cells[segment_index])
    sum_cell_powers(levels, patch_plans[1], fast_cells[segment_index])
    sum_difference_moments(levels, frame_count, moments[segment_index])
    compute_change_covariance(levels, frame_count, differences[: covariances.shape[1]], covariances[segment_index])
