"""Collect the rows of a set with the pooling "timeline", whose function maps band powers to rows over time."""

from collections.abc import Iterable
from typing import Any

import numpy as np


class Timeline:
    def __init__(self, extractor: Any, gain: float) -> None:
        self.name, self._extractor, self._gain = extractor.name, extractor, np.float32(gain)
        self._rows_by_segment: dict[int, np.ndarray] = {}

    def add_segment(self, index: int, bands: np.ndarray, frame_count: int) -> None:
        """Store the rows of segment `index`, replacing any rows from when it was incomplete."""
        self._rows_by_segment[index] = self._extractor.compute(bands[None, :, :frame_count])[0]

    def summarise(self, length_in_segments: float, indices: Iterable[int] | None) -> np.ndarray:
        """Summarise the segments at `indices`, or all if it is None. The rows of other segments are NaN."""
        if indices is None:
            return self._extractor.summary(np.concatenate(list(self._rows_by_segment.values())) * self._gain)
        rows_per_segment, column_count = self._rows_by_segment[min(self._rows_by_segment)].shape
        rows = np.full((int(length_in_segments * rows_per_segment), column_count), np.nan, np.float32)
        for index in indices:
            rows[index * rows_per_segment :][:rows_per_segment] = self._rows_by_segment[index]
        return self._extractor.summary(rows * self._gain)
