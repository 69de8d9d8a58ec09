"""Decode a time range of a file, such as a cue sheet's track, as a separate song."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from ..channels import ChannelLayout
from ..segmenter import Segmenter
from .decoder import Decoder


class _OffsetSegmenter:
    """A proxy for the excerpt's segmenter that translates positions to and from positions in the whole file."""

    layout: ChannelLayout = None

    def __init__(self, segmenter: Segmenter, start: int, stop: int) -> None:
        self._segmenter, self._start, self._stop, self.length = segmenter, start, stop, 0

    def find_next_needed_sample(self, limit: int) -> int:
        limit = min(limit, self._stop - 1)  # decoding the last sample verifies that the file is long enough
        return max(min(self._start + self._segmenter.find_next_needed_sample(limit - self._start), limit), self.length)

    def find_needed_end(self, limit: int) -> int:
        return self._start + self._segmenter.find_needed_end(limit - self._start)

    def skip_to(self, position: int) -> None:
        self.length = position
        self._segmenter.skip_to(max(position - self._start, 0))


class ExcerptDecoder:
    def __init__(self, decoder: Decoder, start: float, stop: float | None) -> None:
        """`start` and `stop` are in seconds."""
        self._decoder, self.rate = decoder, decoder.rate
        self._start, self._stop = round(start * self.rate), 2**62 if stop is None else round(stop * self.rate)
        self.expected_length = decoder.expected_length and max(
            min(decoder.expected_length, self._stop) - self._start, 1
        )
        self.is_damaged = False

    def decode_blocks(self, segmenter: Segmenter) -> Iterator[np.ndarray]:
        proxy = _OffsetSegmenter(segmenter, self._start, self._stop)
        for block in self._decoder.decode_blocks(cast(Segmenter, proxy)):
            segmenter.layout, block_start = proxy.layout, proxy.length
            proxy.length += len(block)
            yield block[max(self._start - block_start, 0) : max(self._stop - block_start, 0)]
            if proxy.length >= self._stop:
                return
        self.is_damaged = self._decoder.is_damaged
