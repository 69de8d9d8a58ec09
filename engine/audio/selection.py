"""Select the segments of a song to analyse."""

from collections.abc import Sequence
from itertools import chain, pairwise

from ..base.settings import WHOLE_SONG_SECONDS, Settings
from .psychoacoustics import SEGMENT_SAMPLES
from .resampling import ANALYSIS_RATE

_MAX_CLIP_SEGMENT_COUNT = WHOLE_SONG_SECONDS * ANALYSIS_RATE // SEGMENT_SAMPLES


class SegmentSelection:
    def __init__(self, rate: int, settings: Settings, expected_length: int | None) -> None:
        """`expected_length` is the song's length in samples, if known in advance."""
        self._rate, self._skip, self._step = rate, settings.skip, settings.step
        self._max_segment_count = settings.segments
        partitions = self.partition_indices(expected_length) if expected_length else []
        self._planned_indices = {partition[0] for partition in partitions} or (
            set(self.select_indices(expected_length)) if expected_length else None
        )
        self._fallback_indices = {
            index: next_index
            for partition in partitions
            for index, next_index in pairwise(partition)
            if next_index > index
        }
        self.skips_segments = bool(expected_length and self.is_sparse(expected_length))

    def count_segments(self, length: int) -> int:
        return length * ANALYSIS_RATE // self._rate // SEGMENT_SAMPLES

    def get_sample_range(self, index: int) -> tuple[int, int]:
        """Return the segment's sample range at the original rate."""
        return (
            index * SEGMENT_SAMPLES * self._rate // ANALYSIS_RATE,
            (index + 1) * SEGMENT_SAMPLES * self._rate // ANALYSIS_RATE,
        )

    def select_indices(self, length: int) -> Sequence[int]:
        """Return the segment indices that remain after applying `skip` and `step`."""
        segment_count = self.count_segments(length)
        if length < WHOLE_SONG_SECONDS * self._rate:
            return range(max(segment_count, 1))
        return range(self._skip, segment_count - self._skip, self._step) or [segment_count // 2]

    def partition_indices(self, length: int) -> list[list[int]]:
        """Split the indices into `segments` equal partitions, or return [] if there are at most `segments` indices.

        The first non-silent segment of each partition is selected. A partition starts with its middle index, followed
        by the later indices, which need no backward seek, and then the earlier indices in reverse.
        """
        indices, partition_count = self.select_indices(length), self._max_segment_count
        if not partition_count or len(indices) <= partition_count:
            return []
        edges = [half_index * len(indices) // (2 * partition_count) for half_index in range(2 * partition_count + 1)]
        middles = [min(middle, stop - 1) for middle, stop in zip(edges[1::2], edges[2::2], strict=True)]
        return [
            list(chain(indices[middle:stop], reversed(indices[start:middle])))
            for start, middle, stop in zip(edges[::2], middles, edges[2::2], strict=False)
        ]

    def is_sparse(self, length: int) -> bool:
        """Return whether segments other than those at the song's ends are skipped."""
        is_strided = self._step > 1 and length >= WHOLE_SONG_SECONDS * self._rate
        return is_strided or len(self.select_indices(length)) > (self._max_segment_count or length)

    def may_select(self, index: int) -> bool:
        return self._is_candidate(index) if self._planned_indices is None else index in self._planned_indices

    def has_fallback(self, index: int) -> bool:
        return index in self._fallback_indices

    def schedule_fallback(self, index: int) -> None:
        assert self._planned_indices is not None
        self._planned_indices.add(self._fallback_indices[index])

    def get_candidate_indices(self, length: int) -> Sequence[int]:
        """Return all indices that are processed when the length is unknown."""
        return list(filter(self._is_candidate, range(max(self.count_segments(length), 1))))

    def _is_candidate(self, index: int) -> bool:
        return index < max(_MAX_CLIP_SEGMENT_COUNT, self._skip) or (index - self._skip) % self._step == 0
