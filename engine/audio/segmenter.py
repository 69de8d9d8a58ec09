"""Split a stream of sample blocks of any size into mono segments at a rate that the kernels support."""

from collections.abc import Callable, Iterator

import numpy as np

from ...kernels import pcm
from ...kernels.fft import allocate_aligned
from ..base.errors import InputError
from . import channels
from .psychoacoustics import SEGMENT_SAMPLES
from .resampling import ANALYSIS_RATE, get_resampler

_FRAME_SIZES = {44100: 1024, 22050: 512, 11025: 256}
MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 1000, 768_000


def validate_rate_range(rate: int) -> int:
    if not MIN_SAMPLE_RATE <= rate <= MAX_SAMPLE_RATE:
        raise InputError(f"the sample rate is {rate} Hz; it must be from {MIN_SAMPLE_RATE:,} to {MAX_SAMPLE_RATE:,} Hz")
    return rate


class Segmenter:
    def __init__(self, rate: int, is_needed: Callable[[int], bool], *, as_stereo: bool = True) -> None:
        """`is_needed` selects segments by index. Unless `as_stereo`, channels are averaged."""
        self.rate = validate_rate_range(rate)
        self.frame_size = _FRAME_SIZES.get(rate, _FRAME_SIZES[ANALYSIS_RATE])
        # Compensates for the lower power of shorter frames.
        self.frame_gain = _FRAME_SIZES[ANALYSIS_RATE] / self.frame_size
        self.length = 0  # the number of samples fed or skipped
        self.invalid_count = 0  # samples that were NaN, infinite or out of range, and were replaced by 0
        self.layout: channels.ChannelLayout = None  # of subsequent blocks; set by decoders
        self._is_needed, self._as_stereo = is_needed, as_stereo
        self._resampler = None if rate in _FRAME_SIZES else get_resampler(rate)
        self._segment_size = SEGMENT_SAMPLES * self.frame_size // _FRAME_SIZES[ANALYSIS_RATE]
        self.index = 0  # the index of the current segment
        self._block_format: tuple[int, channels.ChannelLayout, np.dtype] | None = None
        self._start, self._stop = self._get_source_range(0)
        # One allocation: with two, malloc would release the pages after each song, causing page faults in the next.
        self._buffer, self._side_storage = allocate_aligned(2, (self._stop - self._start) // 16 * 16 + 16)
        self._buffer[: -self._start] = 0
        self._side = self._buffer[:0]  # half the channels' difference; empty for mono
        self._signal: np.ndarray | None = None  # the mid or side signal that represents the current segment

    def find_next_needed_sample(self, limit: int) -> int:
        """Return the position of the next sample of a needed segment, at most `limit`."""
        index, start = self.index, self._start
        while start < limit and not self._is_needed(index):
            index += 1
            start = self._get_source_range(index)[0]
        return max(min(start, limit), self.length)

    def find_needed_end(self, limit: int) -> int:
        """Return the end of this segment and the consecutive needed segments after it, at most `limit`."""
        index, stop = self.index, self._stop
        while stop < limit and self._is_needed(index + 1):
            index += 1
            stop = self._get_source_range(index)[1]
        return min(stop, limit)

    def skip_to(self, position: int) -> None:
        """Skip to `position`, which must not exceed `find_next_needed_sample`."""
        self.length = position
        while self._stop <= position:
            self._advance_segment()

    def feed(self, block: np.ndarray) -> Iterator[int]:
        """Consume `(n, channels)` samples, and yield the index of each needed segment that they complete."""
        if (block_format := (block.shape[1], self.layout, block.dtype)) != self._block_format:
            self._block_format = block_format
            self._mix_parameters = (
                1 / pcm.get_full_scale(block),
                channels.compute_mix_weights(*block_format[:2], as_stereo=self._as_stereo),
            )
        block = pcm.to_read_only(block)
        if block.shape[1] > 1 and not len(self._side):
            self._side = self._side_storage
            self._side[: self.length - self._start] = 0
        while len(block):
            chunk, block = block[: self._stop - self.length], block[self._stop - self.length :]
            self._write_chunk(chunk)
            self.length += len(chunk)
            if self.length == self._stop:
                if self._is_needed(self.index):
                    yield self.index
                self._advance_segment()

    def _write_chunk(self, chunk: np.ndarray) -> None:
        offset, channel_count, (scale, weights) = self.length - self._start, chunk.shape[1], self._mix_parameters
        is_full_segment, self._signal = len(chunk) == self._segment_size and not self._resampler, None
        if is_full_segment and channel_count == 1 and chunk.dtype == np.float32 and pcm.is_sanitized(chunk.ravel()):
            self._signal = chunk.ravel()  # zero-copy
            return
        if is_full_segment and channel_count == 2 and channels.is_probably_in_phase(chunk):
            self._signal = self._buffer  # writing the side signal too would cost a seventh of the analysis
        side = self._side[offset:] if self._signal is None else self._side[:0]
        self.invalid_count += pcm.mix_channels(chunk, scale, weights, self._buffer[offset:], side)
        if channel_count == 1 and len(self._side):
            self._side[offset : offset + len(chunk)] = 0

    def iter_incomplete_indices(self) -> Iterator[int]:
        """At end of input, yield the index of a short clip, or of a segment that lacks only the resampler's margin."""
        if (self.index == 0 or self._count_output_samples() == self._segment_size) and self._is_needed(self.index):
            yield self.index

    def get_samples(self) -> np.ndarray:
        """Return the current segment so far, at the kernels' rate. Valid until the next `feed`."""
        if self._resampler is None:
            return self._get_mono()[: self._count_output_samples()]
        self._get_mono()[self.length - self._start :] = 0
        first_sample_index = self.index * self._segment_size
        return self._resampler(self._get_mono(), first_sample_index, first_sample_index + self._count_output_samples())

    def get_source_samples(self) -> np.ndarray:
        """Like `get_samples`, at the original rate. An incomplete segment extends to the last sample fed."""
        rate = self.rate if self._resampler is None else ANALYSIS_RATE
        start, stop = (index * self._segment_size * self.rate // rate for index in (self.index, self.index + 1))
        return self._get_mono()[
            start - self._start : (stop if self.length == self._stop else self.length) - self._start
        ]

    def _get_mono(self) -> np.ndarray:
        """Return the mid signal, or the side signal if the channels are in opposite phase and would cancel."""
        if self._signal is None:
            filled_slice = slice(self.length - self._start)
            is_opposite_phase = len(self._side) and channels.is_in_opposite_phase(
                self._buffer[filled_slice], self._side[filled_slice]
            )
            self._signal = self._side if is_opposite_phase else self._buffer
        return self._signal

    def _count_output_samples(self) -> int:
        output_length = self.length * ANALYSIS_RATE // self.rate if self._resampler else self.length
        return min(output_length - self.index * self._segment_size, self._segment_size)

    def _get_source_range(self, index: int) -> tuple[int, int]:
        sample_range = index * self._segment_size, (index + 1) * self._segment_size
        return self._resampler.get_source_range(*sample_range) if self._resampler else sample_range

    def _advance_segment(self) -> None:
        self.index += 1
        start, stop = self._get_source_range(self.index)
        for buffer in (self._buffer, self._side) if start < self._stop else ():
            buffer[: self._stop - start] = buffer[start - self._start : self._stop - self._start]
        self._start, self._stop, self._signal = start, stop, None
