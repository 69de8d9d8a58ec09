"""Loudness by ITU-R BS.1770 and EBU R128, from the channels as they were decoded."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from ...kernels import pcm
from ...kernels.lanes import LANE_COUNT
from ...kernels.loudness import allocate_buffer, compute_group_powers, update_blocks
from ..base.settings import SILENT_LUFS
from .channels import ChannelLayout, get_channel_names

_BLOCKS_PER_SECOND = 10
_MOMENTARY_BLOCK_COUNT, _SHORT_TERM_BLOCK_COUNT = 4, 30
_LUFS_OFFSET, _MIN_PEAK = -0.691, 1e-6
# BS.1770-4 weights loudspeakers at ear height from 60 to 120 degrees by 1.41, and all others except LFE by 1.
_SIDE_CHANNELS = ("SL", "SR", "SSL", "SSR", "SDL", "SDR", "WL", "WR")
_DEFAULT_LAYOUTS = {  # for files that declare no layout, as in FLAC and WAV
    4: ("FL", "FR", "BL", "BR"),
    5: ("FL", "FR", "FC", "BL", "BR"),
    7: ("FL", "FR", "FC", "LFE", "BC", "SL", "SR"),
}


@lru_cache(maxsize=8)
def _design_k_weighting(rate: int) -> tuple[np.ndarray, float]:
    """Return the kernel's coefficients and the gain, from the analogue forms of the standard's 48 kHz filters."""

    def compute_poles(frequency_hz: float, q_factor: float) -> tuple[np.ndarray, float]:
        k = np.tan(np.pi * min(frequency_hz / rate, 0.45))
        return np.array([1 + k / q_factor + k * k, 2 * (k * k - 1), 1 - k / q_factor + k * k]), k

    q_factor, gain = 0.7071752369554196, 10 ** (3.999843853973347 / 20)
    shelf_poles, k = compute_poles(1681.974450955533, q_factor)
    high_pass_poles, _ = compute_poles(38.13547087602444, 0.5003270373238773)
    mid_gain = gain**0.4996667741545416 * k / q_factor
    zeros = np.array([gain + mid_gain + k * k, 2 * (k * k - gain), gain - mid_gain + k * k])
    integrator_gains = 2 + high_pass_poles[1] / high_pass_poles[0], high_pass_poles.sum() / high_pass_poles[0]
    coefficients = np.array([*zeros[1:] / zeros[0], *-shelf_poles[1:] / shelf_poles[0], *integrator_gains], np.float32)
    return coefficients, float(zeros[0] / shelf_poles[0])


@lru_cache(maxsize=32)
def _get_channel_weights(channel_count: int, layout: ChannelLayout) -> np.ndarray:
    names = get_channel_names(channel_count, layout) or _DEFAULT_LAYOUTS.get(channel_count) or [""] * channel_count
    # The back pair is at 110 degrees, or at 135 or more if there is also a side pair.
    boosted_names = _SIDE_CHANNELS if "SL" in names or "SSL" in names else (*_SIDE_CHANNELS, "BL", "BR")
    return np.array([0 if name.startswith("LFE") else 1.41 if name in boosted_names else 1 for name in names], float)


class LoudnessMeter:
    """A meter that stores the K-weighted power and the peak of each 100 ms block."""

    def __init__(self, rate: int) -> None:
        (self._coefficients, self._gain), self._block_size = _design_k_weighting(rate), rate // _BLOCKS_PER_SECOND
        self._blocks = np.zeros((2, 4096), np.float32)  # [(power, peak), block]
        self._buffer, self._position = allocate_buffer(0, self._block_size), 0
        self._block_format: tuple[int, ChannelLayout, np.dtype] | None = None

    def _set_format(self, samples: np.ndarray, layout: ChannelLayout) -> None:
        channel_count, self._scale = samples.shape[1], 1 / pcm.get_full_scale(samples)
        if (missing_row_count := (channel_count + 1) // 2 - len(self._buffer)) > 0:
            new_rows = allocate_buffer(missing_row_count, self._block_size)
            self._buffer = np.vstack([self._buffer, new_rows]) if len(self._buffer) else new_rows
        self._gains = np.zeros(2 * len(self._buffer), np.float32)
        self._gains[:channel_count] = self._gain * self._scale * np.sqrt(_get_channel_weights(channel_count, layout))

    def feed(self, samples: np.ndarray, position: int, layout: ChannelLayout) -> None:
        """`samples` is `(n, channels)` and read-only. After a seek, the filters take one block to settle."""
        if (block_format := (samples.shape[1], layout, samples.dtype)) != self._block_format:
            self._block_format = block_format
            self._set_format(samples, layout)
        if position != self._position:
            self._flush_group()
        if (block_count := (position + len(samples)) // self._block_size + LANE_COUNT) > self._blocks.shape[1]:
            self._blocks = np.pad(self._blocks, ((0, 0), (0, block_count)))
        processed_count = update_blocks(
            samples,
            self._scale,
            self._gains,
            self._buffer,
            self._coefficients,
            self._block_size,
            position,
            self._blocks,
        )
        self._position = position + processed_count
        if len(remaining_samples := samples[processed_count:]):
            self.feed(
                pcm.to_read_only(np.where(np.abs(remaining_samples) < pcm.MAX_AMPLITUDE, remaining_samples, 0)),
                self._position,
                layout,
            )

    def _flush_group(self) -> None:
        """Write the powers of the current, incomplete group of blocks."""
        first_block_index = self._position // (LANE_COUNT * self._block_size) * LANE_COUNT
        compute_group_powers(self._buffer, self._coefficients, self._block_size, 0, self._blocks[0, first_block_index:])

    def get_blocks(self, length: int) -> np.ndarray:
        """Return [block, (power, peak)]. An incomplete last block has only a peak."""
        self._flush_group()
        blocks = self._blocks[:, : length // self._block_size + 1].T.astype(float)
        blocks[-1, 0] = np.nan
        return blocks

    def get_blocks_within(self, sample_ranges: Iterable[tuple[int, int]]) -> np.ndarray:
        """Like `get_blocks`, with NaN outside `sample_ranges` and while the filters settle."""
        self._flush_group()
        block_ranges = [(-(-start // self._block_size) + 1, stop // self._block_size) for start, stop in sample_ranges]
        blocks = np.full((block_ranges[-1][1], 2), np.nan)
        for start_index, stop_index in block_ranges:
            blocks[start_index:stop_index] = self._blocks[:, start_index:stop_index].T
        return blocks


def _gate_windows(powers: np.ndarray, blocks_per_window: int, relative_gate_lu: float) -> np.ndarray:
    """Return the window powers that pass the absolute gate, and the gate `relative_gate_lu` below the gated mean."""
    window_powers = (
        np.convolve(powers, np.full(blocks_per_window, 1 / blocks_per_window), "valid")
        if len(powers) >= blocks_per_window
        else powers[:0]
    )
    non_silent_powers = window_powers[window_powers > 10 ** ((SILENT_LUFS - _LUFS_OFFSET) / 10)]
    return (
        non_silent_powers[non_silent_powers > non_silent_powers.mean() * 10 ** (-relative_gate_lu / 10)]
        if len(non_silent_powers)
        else non_silent_powers
    )


def summarise_loudness(blocks: np.ndarray) -> np.ndarray:
    """Return integrated loudness (LUFS), loudness range (LU) and sample peak (dBFS). Silence is -70 LUFS."""
    momentary_powers = _gate_windows(blocks[:, 0], _MOMENTARY_BLOCK_COUNT, 10)
    short_term_powers = np.sort(_gate_windows(blocks[:, 0], _SHORT_TERM_BLOCK_COUNT, 20))
    # The ranks are rounded as in FFmpeg.
    ranks = [max(int(percentile * len(short_term_powers) * 0.01 + 0.5) - 1, 0) for percentile in (10, 95)]
    low_power, high_power = short_term_powers[ranks] if len(short_term_powers) else (1, 1)
    integrated_lufs = _LUFS_OFFSET + 10 * np.log10(momentary_powers.mean()) if len(momentary_powers) else SILENT_LUFS
    peak = max(np.fmax.reduce(blocks[:, 1]), _MIN_PEAK)
    return np.array([integrated_lufs, 10 * np.log10(high_power / low_power), 20 * np.log10(peak)], np.float32)
