"""Split a song into contiguous chunks of frames for the built-in sets, including a final partial chunk."""

from collections.abc import Iterator

import numpy as np

from .psychoacoustics import FRAMES_PER_SEGMENT
from .resampling import ANALYSIS_RATE
from .segmenter import Segmenter

FRAME_SECONDS = 512 / ANALYSIS_RATE
type Chunk = tuple[np.ndarray, int]  # (samples, frame count)


class ChunkFramer:
    def __init__(self, rate: int) -> None:
        self.segmenter = Segmenter(rate, lambda index: True)
        self._hop_length, self._pending_samples = self.segmenter.frame_size // 2, np.zeros(0, np.float32)

    def feed(self, block: np.ndarray) -> Iterator[Chunk]:
        for _ in self.segmenter.feed(block):
            yield from self._iter_chunks(min_frame_count=FRAMES_PER_SEGMENT)

    def finish(self) -> Iterator[Chunk]:
        return self._iter_chunks(min_frame_count=1)

    def _iter_chunks(self, min_frame_count: int) -> Iterator[Chunk]:
        self._pending_samples = np.concatenate([self._pending_samples, self.segmenter.get_samples()])
        while (
            frame_count := min(len(self._pending_samples) // self._hop_length - 1, FRAMES_PER_SEGMENT)
        ) >= min_frame_count:
            yield self._pending_samples[: (frame_count + 1) * self._hop_length], frame_count
            self._pending_samples = self._pending_samples[frame_count * self._hop_length :]
