"""Converts interleaved samples to sanitized mono float32."""

import numpy as np
from numba import types
from numpy import float32 as f32

from .jit import FLOAT, INT, MATRIX, NAN_SAFE_FASTMATH, SAMPLES, VECTOR, inline, kernel

SAMPLE_TYPES = ("int16", "int32", "float32", "float64")
BLOCK_TYPES = [types.Array(getattr(types, name), 2, "C", readonly=True) for name in SAMPLE_TYPES]
MAX_AMPLITUDE = 100.0  # decoders overshoot full scale a little; 40 dB over it is not audio
_MIN_AMPLITUDE = 1e-10  # far below the sonogram's floor; squares of smaller values would be slow denormals
_MAX_AMPLITUDE_BITS, _MIN_AMPLITUDE_BITS = np.array([MAX_AMPLITUDE, _MIN_AMPLITUDE], f32).view(np.int32)


def get_full_scale(samples: np.ndarray) -> int:
    return 2 ** (8 * samples.itemsize - 1) if samples.dtype.kind == "i" else 1


def to_read_only(samples: np.ndarray) -> np.ndarray:
    """Return a read-only view, as the kernel signatures require."""
    if samples.flags.writeable:
        samples = samples.view()
        samples.setflags(write=False)
    return samples


@inline
def _sanitize_sample(value: f32, invalid_count: np.int32) -> tuple[f32, np.int32]:
    bits = f32(value).view(np.int32)
    magnitude_bits = np.int32(bits & 0x7FFFFFFF)  # ordered like the magnitudes, with NaN above them all
    is_too_large = magnitude_bits > _MAX_AMPLITUDE_BITS
    result_bits = np.int32(0) if is_too_large | (magnitude_bits < _MIN_AMPLITUDE_BITS) else bits
    return np.int32(result_bits).view(f32), np.int32(invalid_count + np.int32(is_too_large))


@kernel(*[(block, FLOAT, MATRIX, VECTOR, VECTOR) for block in BLOCK_TYPES], fastmath=NAN_SAFE_FASTMATH)
def mix_channels(samples: np.ndarray, scale: float, weights: np.ndarray, mid: np.ndarray, side: np.ndarray) -> int:
    """Write two weighted sums of each row. For one channel, or two with an empty `side`, write only `mid`.

    NaN, infinity and values above `MAX_AMPLITUDE` become 0. Return the number of such values in `mid`.
    """
    frame_count, channel_count = samples.shape
    invalid_count = unused_count = np.int32(0)
    # Mono and stereo have dedicated loops, whose constant stride lets them vectorise.
    if channel_count == 1:
        for i in range(frame_count):
            mid[i], invalid_count = _sanitize_sample(f32(samples[i, 0]) * scale, invalid_count)
    elif channel_count == 2 and not len(side):
        mid_gain = scale * weights[0, 0]
        for i in range(frame_count):
            mid[i], invalid_count = _sanitize_sample(
                (f32(samples[i, 0]) + f32(samples[i, 1])) * mid_gain, invalid_count
            )
    elif channel_count == 2:
        mid_gain, side_gain = scale * weights[0, 0], scale * weights[1, 0]
        for i in range(frame_count):
            left, right = f32(samples[i, 0]), f32(samples[i, 1])
            mid[i], invalid_count = _sanitize_sample((left + right) * mid_gain, invalid_count)
            side[i], _ = _sanitize_sample((left - right) * side_gain, unused_count)
    else:
        for i in range(frame_count):
            mid_sum = side_sum = f32(0)
            for channel in range(channel_count):
                mid_sum += weights[0, channel] * f32(samples[i, channel])
                side_sum += weights[1, channel] * f32(samples[i, channel])
            mid[i], invalid_count = _sanitize_sample(mid_sum * scale, invalid_count)
            side[i], _ = _sanitize_sample(side_sum * scale, unused_count)
    return int(invalid_count)


@kernel((SAMPLES,))
def is_sanitized(samples: np.ndarray) -> bool:
    """Whether `mix_channels` would return `samples` unchanged."""
    max_bits, min_bits = np.uint32(0), np.uint32(_MAX_AMPLITUDE_BITS)
    for i in range(len(samples)):
        magnitude_bits = np.uint32(f32(samples[i]).view(np.uint32) & 0x7FFFFFFF)
        max_bits = max(max_bits, magnitude_bits)
        min_bits = min(min_bits, np.uint32(magnitude_bits - 1))  # 0 wraps to the maximum, so it is accepted
    return max_bits <= _MAX_AMPLITUDE_BITS and min_bits >= _MIN_AMPLITUDE_BITS


@kernel((VECTOR, INT, INT))
def sum_strided_squares(samples: np.ndarray, stride: int, window_size: int) -> float:
    """Sum the squares over windows of `window_size` samples that start every `stride` samples."""
    square_sum = 0.0
    for start in range(0, len(samples), stride):
        window, window_sum = samples[start : start + window_size], f32(0)
        for i in range(len(window)):
            window_sum += window[i] * window[i]
        square_sum += float(window_sum)
    return square_sum


@kernel(*[(block, INT, INT) for block in BLOCK_TYPES], fastmath=NAN_SAFE_FASTMATH)
def sum_probe_energies(stereo_samples: np.ndarray, stride: int, window_size: int) -> tuple[float, float]:
    """Like `sum_strided_squares`, for the channels' sum and difference."""
    mid_energy = side_energy = f32(0)
    for start in range(0, len(stereo_samples), stride):
        window = stereo_samples.reshape(stereo_samples.size)[2 * start : 2 * (start + window_size)]
        for i in range(len(window) // 2):
            left, right = f32(window[2 * i]), f32(window[2 * i + 1])
            mid_energy, side_energy = mid_energy + (left + right) ** 2, side_energy + (left - right) ** 2
    return float(mid_energy), float(side_energy)


@kernel((types.uint8[::1], types.int32[::1]))
def widen_24_bit(packed_bytes: np.ndarray, out: np.ndarray) -> None:
    """Convert little-endian three-byte samples to full-scale int32."""
    for i in range(len(out)):
        out[i] = (
            (np.int32(packed_bytes[3 * i]) << 8)
            | (np.int32(packed_bytes[3 * i + 1]) << 16)
            | (np.int32(packed_bytes[3 * i + 2]) << 24)
        )


@kernel((types.Array(types.uint32, 1, "C", readonly=True), types.uint32[::1]))
def count_sync_words(sample_pairs: np.ndarray, sync_words: np.ndarray) -> int:
    """Return the highest count of any of `sync_words` in the 8,192 sample pairs after any leading silence."""
    start = max_count = 0
    while start < len(sample_pairs) and not sample_pairs[start]:
        start += 1
    window = sample_pairs[start : start + 2**13]
    for word in sync_words:
        match_count = 0
        for i in range(len(window)):
            match_count += window[i] == word
        max_count = max(max_count, match_count)
    return max_count
