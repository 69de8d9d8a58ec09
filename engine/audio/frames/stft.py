"""Split a stream of mono samples into frames, and compute their power spectra in chunks that fit in the cache."""

import math
import threading
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import fft, signal

from ....kernels.fft import FftPlan, allocate_aligned_zeros, create_fft_plan, factorize
from ....kernels.lanes import LANE_COUNT
from ....kernels.pcm import to_read_only
from ....kernels.stft import compute_stft_powers
from ...extractor.frame_extractor import StftConfig

_VALUES_PER_CHUNK = 2**16


class SpectrumChunk(NamedTuple):
    """The spectra of consecutive frames. The arrays are valid until the same thread computes the next chunk."""

    powers: np.ndarray  # [block, bin, frame]; unused lanes repeat the last frame
    frame_count: int
    samples: np.ndarray
    signal_range: range  # the part of `samples` that is not padding


def create_window(window: Any, win_length: int) -> np.ndarray:
    """`window` is a tuple of `win_length` weights, or an argument of SciPy's `get_window`."""
    if window == "hann" and win_length > 1:  # scipy.signal takes half a second to import
        return np.hanning(win_length + 1)[:-1]
    if isinstance(window, tuple) and not isinstance(window[0], str):
        return np.array(window)
    return signal.get_window(window, win_length)


class _Workspace:
    def __init__(self, config: StftConfig) -> None:
        fft_size, self._hop_length = config.n_fft, config.hop_length
        self._window = np.zeros(fft_size, np.float32)
        self._window[(fft_size - config.win_length) // 2 :][: config.win_length] = create_window(
            config.window, config.win_length
        )
        self._plan: FftPlan | None = None
        if fft_size % 4 == 0 and fft_size >= 16 and math.prod(factorize(fft_size)) == fft_size:
            self._plan = create_fft_plan(self._window / 2)  # the kernel squares twice the spectrum
        block_count = max(_VALUES_PER_CHUNK // max(fft_size // 2, self._hop_length // 2) // LANE_COUNT, 4)
        self.frame_capacity = block_count * LANE_COUNT
        self._powers = allocate_aligned_zeros(block_count, fft_size // 2 + 1, LANE_COUNT)

    def compute_powers(self, samples: np.ndarray, frame_count: int) -> np.ndarray:
        powers = self._powers[: -(-frame_count // LANE_COUNT)]
        if self._plan:
            compute_stft_powers(samples, frame_count, self._hop_length, self._plan, powers)
        else:  # a size that the kernel does not support
            starts = np.minimum(np.arange(len(powers) * LANE_COUNT), frame_count - 1) * self._hop_length
            spectra = fft.rfft(
                np.lib.stride_tricks.sliding_window_view(samples, len(self._window))[starts] * self._window
            )
            powers[:] = (spectra.real**2 + spectra.imag**2).reshape(len(powers), LANE_COUNT, -1).swapaxes(1, 2)
        return powers


class _Workspaces(threading.local):
    def __init__(self) -> None:
        self.get = lru_cache(maxsize=8)(_Workspace)


_workspaces = _Workspaces()


class StreamingStft:
    def __init__(self, config: StftConfig) -> None:
        self._config, self._frames_per_chunk = config, _workspaces.get(config).frame_capacity
        self._padding_length = config.n_fft // 2 * config.center
        # A full buffer holds one chunk's hops and one more frame, which the padding at the end may reflect.
        self._capacity = self._frames_per_chunk * config.hop_length + config.n_fft
        self._buffer = np.empty(self._capacity + self._padding_length, np.float32)
        self._length = self._signal_start = self._padding_length
        self._is_start_padded = not self._padding_length

    def feed(self, samples: np.ndarray) -> Iterator[SpectrumChunk]:
        while len(samples):
            sample_count = min(self._capacity - self._length, len(samples))
            self._buffer[self._length : self._length + sample_count] = samples[:sample_count]
            self._length, samples = self._length + sample_count, samples[sample_count:]
            if self._length == self._capacity:
                if not self._is_start_padded:
                    self._fill_padding(is_end=False)
                yield self._compute_chunk(0, self._frames_per_chunk)
                self._buffer[: self._config.n_fft] = self._buffer[self._length - self._config.n_fft : self._length]
                self._signal_start = max(self._signal_start - self._length + self._config.n_fft, 0)
                self._length = self._config.n_fft

    def finish(self) -> Iterator[SpectrumChunk]:
        self._fill_padding(is_end=True)
        frame_count = self._config.count_padded_frames(self._length + self._padding_length)
        for first_frame_index in range(0, frame_count, self._frames_per_chunk):
            yield self._compute_chunk(
                first_frame_index * self._config.hop_length,
                min(frame_count - first_frame_index, self._frames_per_chunk),
            )

    def _fill_padding(self, *, is_end: bool) -> None:
        start = 0 if self._is_start_padded else self._padding_length
        stop = self._length + self._padding_length * is_end
        if self._config.pad_mode == "constant":
            self._buffer[:start] = self._buffer[self._length : stop] = 0
        else:
            mode: Any = self._config.pad_mode
            self._buffer[:stop] = np.pad(self._buffer[start : self._length], (start, stop - self._length), mode)
        self._is_start_padded = True

    def _compute_chunk(self, offset: int, frame_count: int) -> SpectrumChunk:
        samples = to_read_only(self._buffer[offset:])
        powers = _workspaces.get(self._config).compute_powers(samples, frame_count)
        signal_range = range(max(self._signal_start - offset, 0), max(self._length - offset, 0))
        return SpectrumChunk(powers, frame_count, samples, signal_range)
