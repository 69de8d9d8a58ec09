"""The K-weighted power and the peak of each block of samples, for EBU R128.

A recursive filter is bound by latency, so eight consecutive blocks are filtered at once, one in each lane. Each lane
starts from a zero state half a block early, which leaves an error below -80 dB. A block's power therefore does not
depend on how the samples were split into calls.
"""

from typing import Any

import numpy as np
from numpy import float32 as f32

from .fft import get_frame_starts
from .intrinsics import prefetch
from .jit import FLOAT, INT, MATRIX, VECTOR, inline, kernel
from .lanes import LANE_COUNT, broadcast, load_columns, store
from .pcm import BLOCK_TYPES, MAX_AMPLITUDE

# In silence, these keep the filters' state and the sum of squares from decaying into slow denormals.
_DC_OFFSET, _MIN_ENERGY = f32(1e-15), f32(1e-30)
_PREFETCH_BYTES = 43  # per filtered frame; in total, one group of blocks of float32 stereo


def allocate_buffer(pair_count: int, block_size: int) -> np.ndarray:
    """A row holds a pair of channels, interleaved: one block for the warm-up, a group of blocks, and padding."""
    return np.zeros((pair_count, 2 * (LANE_COUNT + 1) * block_size + 2), f32)


@inline
def _update_peak(peak_bits: np.int32, sample: f32) -> np.int32:
    """Magnitudes sort like their bit patterns, with NaN above them all, and integer comparisons vectorise."""
    return max(peak_bits, np.int32(f32(sample).view(np.int32) & 0x7FFFFFFF))


@inline
def _copy_pair(
    samples: np.ndarray, channel_count: int, pair_index: int, gains: np.ndarray, out: np.ndarray
) -> np.int32:
    """Copy a channel pair to `out`, scaled by `gains`, and return the bit pattern of the unscaled peak."""
    first_gain, second_gain, peak_bits = gains[2 * pair_index], gains[2 * pair_index + 1], np.int32(0)
    # Mono and stereo have dedicated loops, whose constant stride lets them vectorise.
    if channel_count == 2 and first_gain == second_gain:
        for i in range(len(samples)):
            sample = f32(samples[i])
            out[i], peak_bits = sample * first_gain + _DC_OFFSET, _update_peak(peak_bits, sample)
    elif channel_count == 1:
        for i in range(len(samples)):
            sample = f32(samples[i])
            out[2 * i], out[2 * i + 1] = sample * first_gain + _DC_OFFSET, _DC_OFFSET
            peak_bits = _update_peak(peak_bits, sample)
    else:
        first_channel = min(2 * pair_index, channel_count - 1)
        second_channel = min(2 * pair_index + 1, channel_count - 1)
        for i in range(len(samples) // channel_count):
            left = f32(samples[i * channel_count + first_channel])
            right = f32(samples[i * channel_count + second_channel])
            out[2 * i], out[2 * i + 1] = left * first_gain + _DC_OFFSET, right * second_gain + _DC_OFFSET
            peak_bits = _update_peak(_update_peak(peak_bits, left), right)
    return peak_bits


@inline
def _filter_sample(sample: Any, state: tuple[Any, ...], coefficients: tuple[Any, ...]) -> tuple[Any, ...]:
    """The shelf is a biquad in direct form II. The high-pass is two integrators, which stay accurate in float32."""
    w1, w2, level, slope, energy = state
    b1, b2, a1, a2, level_gain, slope_gain = coefficients
    w = a1 * w1 + (a2 * w2 + sample)
    output = b1 * w1 + (b2 * w2 + w) - level
    return w, w1, level_gain * output + (level + slope), slope_gain * output + slope, output * output + energy


@inline
def _reset_energy(state: tuple[Any, ...]) -> tuple[Any, ...]:
    return state[0], state[1], state[2], state[3], broadcast(_MIN_ENERGY)


@inline
def _filter_frames(
    row: np.ndarray, block_size: int, frame_range: Any, states: Any, coefficients: Any, address: int
) -> Any:
    """Return the pair's states after `frame_range` of each lane, with the energy of only those frames."""
    (start, stop), starts = frame_range, get_frame_starts(0, 2 * block_size, len(row))
    first_state, second_state = _reset_energy(states[0]), _reset_energy(states[1])
    for frame in range(start, stop - 1, 2):
        a, b, c, d = load_columns(row, starts, 2 * frame)
        prefetch(address + frame * _PREFETCH_BYTES)
        first_state = _filter_sample(c, _filter_sample(a, first_state, coefficients), coefficients)
        second_state = _filter_sample(d, _filter_sample(b, second_state, coefficients), coefficients)
    if (stop - start) % 2:
        a, b, _, _ = load_columns(row, starts, 2 * (stop - 1))
        first_state = _filter_sample(a, first_state, coefficients)
        second_state = _filter_sample(b, second_state, coefficients)
    return first_state, second_state


@kernel((MATRIX, VECTOR, INT, INT, VECTOR), fastmath=False)
def compute_group_powers(
    buffer: np.ndarray, coefficient_values: np.ndarray, block_size: int, next_address: int, out: np.ndarray
) -> None:
    """Write the power of the eight blocks in `buffer`. `coefficient_values` is ordered as in `_filter_sample`.

    The next samples are prefetched from `next_address`, since reading them from memory takes as long as filtering.
    """
    b1, b2 = broadcast(coefficient_values[0]), broadcast(coefficient_values[1])
    a1, a2 = broadcast(coefficient_values[2]), broadcast(coefficient_values[3])
    coefficients = (b1, b2, a1, a2, broadcast(coefficient_values[4]), broadcast(coefficient_values[5]))
    energy = broadcast(f32(0))
    zero_state, address = (energy, energy, energy, energy, energy), next_address - block_size // 2 * _PREFETCH_BYTES
    for row in buffer:
        states = _filter_frames(
            row, block_size, (block_size // 2, block_size), (zero_state, zero_state), coefficients, address
        )
        states = _filter_frames(row, block_size, (block_size, 2 * block_size), states, coefficients, address)
        energy = energy + states[0][4] + states[1][4]
    store(out, 0, energy * broadcast(f32(1 / block_size)))


@kernel(
    *[(block_type, FLOAT, VECTOR, MATRIX, VECTOR, INT, INT, MATRIX) for block_type in BLOCK_TYPES],
    fastmath={"contract"},
)
def update_blocks(
    samples: np.ndarray,
    scale: float,
    gains: np.ndarray,
    buffer: np.ndarray,
    coefficients: np.ndarray,
    block_size: int,
    position: int,
    out: np.ndarray,
) -> int:
    """Add `samples`, from the frame `position` on, to `buffer`. Update `out[(power, peak), block]`.

    A power is written when its group of blocks is complete. `gains` has a value for each channel of `buffer`. Return
    the number of frames processed. Processing stops before a block that contains NaN or exceeds `MAX_AMPLITUDE`.
    """
    channel_count, flat_samples, frame_count = samples.shape[1], samples.reshape(samples.size), 0
    while frame_count < len(samples):
        block_index, offset = divmod(position + frame_count, block_size)
        chunk = flat_samples[frame_count * channel_count : (frame_count + block_size - offset) * channel_count]
        start, peak_bits = 2 * ((block_index % LANE_COUNT + 1) * block_size + offset), np.int32(0)
        for pair_index in range(len(buffer)):
            peak_bits = max(peak_bits, _copy_pair(chunk, channel_count, pair_index, gains, buffer[pair_index, start:]))
        peak = np.int32(peak_bits).view(f32) * scale
        if not peak <= MAX_AMPLITUDE:
            break
        out[1, block_index] = max(out[1, block_index], peak)
        frame_count += len(chunk) // channel_count
        if (position + frame_count) % (LANE_COUNT * block_size) == 0:
            next_address = np.int64(samples[frame_count:].ctypes.data)
            compute_group_powers(buffer, coefficients, block_size, next_address, out[0, block_index + 1 - LANE_COUNT :])
            for row in buffer:
                warm_up, last_block = row[block_size // 2 * 2 : 2 * block_size], row[2 * LANE_COUNT * block_size :]
                for i in range(len(warm_up)):
                    warm_up[i] = last_block[block_size // 2 * 2 + i]
    return frame_count
