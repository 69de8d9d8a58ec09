"""The `Decoder` protocol, and helpers shared by its implementations."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from ..segmenter import Segmenter

_BLOCK_BYTES = 2**21  # with smaller blocks, threads contend for the GIL
UNKNOWN_SIZE_THRESHOLD = 2**31 - 2**20  # in bytes: programs that write to a pipe declare a size near the maximum


class DecodeError(Exception):
    """This decoder cannot decode the file. Another decoder may succeed."""


def is_truncated(seconds: float, declared_seconds: float) -> bool:
    """Return whether `seconds` is below `declared_seconds` by more than encoder padding and rounding explain."""
    return declared_seconds - seconds > max(0.5, declared_seconds / 200)


class Decoder(Protocol):
    rate: int
    expected_length: int | None  # the length in samples, if needed for skipping
    is_damaged: bool

    def decode_blocks(self, segmenter: Segmenter) -> Iterator[np.ndarray]:
        """Yield `(n, channels)` blocks, each valid until the next. Samples not needed by `segmenter` are optional."""


def iter_needed_ranges(segmenter: Segmenter, length: int, max_range_length: int) -> Iterator[tuple[int, int]]:
    """Skip to and yield each sample range that `segmenter` needs. Feed each range before requesting the next."""
    while True:
        segmenter.skip_to(segmenter.find_next_needed_sample(length))
        if segmenter.length >= length:
            return
        yield segmenter.length, segmenter.find_needed_end(min(segmenter.length + max_range_length, length))


def iter_block_buffers(
    segmenter: Segmenter, length: int | None, channel_count: int, dtype: DTypeLike, bytes_per_sample: int
) -> Iterator[np.ndarray]:
    """For random-access decoders: yield a buffer for the next samples, which start at `segmenter.length`.

    If `length` is None, nothing is skipped and the iterator is infinite.
    """
    buffer = np.empty(
        (min(max(_BLOCK_BYTES // (channel_count * bytes_per_sample), 1), length or 2**30), channel_count), dtype
    )
    while length is None:
        yield buffer
    for start, stop in iter_needed_ranges(segmenter, length, len(buffer)):
        yield buffer[: stop - start]
