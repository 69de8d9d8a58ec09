"""Compute one song's audio features: process each segment as it is completed, then pool the segments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Protocol

import numpy as np

from ...kernels.pcm import to_read_only
from ..base.errors import InputError
from ..base.settings import Settings
from ..extractor.frame_extractor import FrameExtractor, check_not_normalized
from ..extractor.interface import TIMELINE_POOLING, Extractor
from .pooling import pool_segments
from .psychoacoustics import FULL_SCALE, SEGMENT_SECONDS
from .recording import SongBuffer
from .segment import Segment, SegmentBatch
from .segmenter import Segmenter, validate_rate_range
from .selection import SegmentSelection
from .silence import exclude_silence
from .timeline import Timeline
from .transforms import compute_band_powers
lazy from .frames.pipeline import FramePipeline
lazy from .loudness import LoudnessMeter  # loads a kernel that only the loudness set needs

SEGMENT_BATCH_SIZE = 8
# The band power of a signal at -20 dBFS RMS, the target of `normalize`.
_TARGET_POWER = (0.1 * FULL_SCALE) ** 2 * 512 / np.pi


@dataclass(frozen=True)
class AudioResult:
    features: dict[str, np.ndarray]
    seconds: float
    notes: tuple[str, ...]
    times: np.ndarray = field(default_factory=lambda: np.zeros(0))  # row timestamps of unpooled sets
    level: float = 1  # the power gain that `normalize` applied


class SampleSink(Protocol):
    """A consumer of a song's samples, block by block."""

    segmenter: Segmenter

    def feed(self, block: np.ndarray) -> None: ...

    def compute_result(self) -> AudioResult: ...


class MissingSegmentsError(Exception):
    """Required segments were skipped, because the audio had an unexpected length or was partly silent."""


def validate_duration(segmenter: Segmenter) -> float:
    seconds = segmenter.length / segmenter.rate
    if seconds < 1:
        raise InputError(f"the audio is {int(seconds * 1000) / 1000:g} s long; at least 1 s is required")
    return seconds


class AudioAnalysis:
    def __init__(
        self,
        extractors: Sequence[Extractor],
        settings: Settings,
        rate: int,
        expected_length: int | None = None,
        *,
        may_use_disk: bool = False,
    ) -> None:
        """If `expected_length` (in samples) is passed, segments that will not be selected are never processed."""
        self._settings = settings
        self._extractor_names = [extractor.name for extractor in extractors]
        self._frame_pipeline = None
        if frame_extractors := [extractor for extractor in extractors if isinstance(extractor, FrameExtractor)]:
            check_not_normalized(frame_extractors, settings)
            self._frame_pipeline = FramePipeline(
                frame_extractors, validate_rate_range(rate), expected_length, may_use_disk=may_use_disk
            )
        # For an extractor with needs="stream", `compute` returns a sink.
        self._sinks: dict[str, SampleSink] = {
            extractor.name: extractor.compute(rate) for extractor in extractors if extractor.needs == "stream"
        }
        self._extractors = [
            extractor.apply_preset(settings.preset)
            for extractor in extractors
            if extractor not in frame_extractors
            and extractor.name not in self._sinks
            and extractor.pooling != TIMELINE_POOLING
        ]
        self._segment_extractors = [extractor for extractor in self._extractors if extractor.pooling]
        self._meter_extractors = [extractor for extractor in self._extractors if extractor.needs == "meter"]
        whole_song_extractors = [
            extractor
            for extractor in self._extractors
            if not extractor.pooling and extractor not in self._meter_extractors
        ]
        self._song_buffer = SongBuffer(whole_song_extractors) if whole_song_extractors else None
        self._selection = SegmentSelection(validate_rate_range(rate), settings, expected_length)
        self._meter = None
        if self._meter_extractors:
            self._meter = LoudnessMeter(rate)
        timeline_extractors = [extractor for extractor in extractors if extractor.pooling == TIMELINE_POOLING]
        self._needs_all_samples = needs_all_samples = bool(
            whole_song_extractors
            or frame_extractors
            or self._sinks
            or ((self._meter or timeline_extractors) and not self._selection.skips_segments)
        )
        # Not a bound method: a reference cycle would retain each song's buffers until garbage collection.
        is_needed = (
            self._selection.may_select if extractors and not needs_all_samples else lambda index: needs_all_samples
        )
        self.segmenter = Segmenter(rate, is_needed, as_stereo=settings.preset == "paper")
        self._gain = self.segmenter.frame_gain if settings.preset == "paper" else 1.0
        self._timelines = [Timeline(extractor, self.segmenter.frame_gain) for extractor in timeline_extractors]
        self._pending_segments: dict[int, Segment] = {}  # awaiting a full batch or, with `normalize`, the song's level
        self._segment_features: dict[int, dict[str, np.ndarray]] = {}
        self._audible_masks: dict[int, np.ndarray] = {}  # a flag for each frame

    def feed(self, block: np.ndarray) -> None:
        block = to_read_only(block)
        if self._frame_pipeline:
            self._frame_pipeline.feed(block)
        for sink in self._sinks.values():
            sink.segmenter.layout = self.segmenter.layout
            sink.feed(block)
        if self._meter:
            self._meter.feed(block, self.segmenter.length, self.segmenter.layout)
        for index in self.segmenter.feed(block):
            self._enqueue_segment(index)
            if self._song_buffer:
                self._song_buffer.add_mono(self.segmenter.get_source_samples())
        if self._song_buffer:
            self._song_buffer.add_channels(block)

    def compute_result(self) -> AudioResult:
        """Return the features of the audio so far. Without frame extractors, more blocks may be fed afterwards."""
        seconds, length = validate_duration(self.segmenter), self.segmenter.length
        notes = [] if self._selection.count_segments(length) else ["short"]
        if not self._extractor_names:
            return AudioResult({}, seconds, tuple(notes))
        for index in self.segmenter.iter_incomplete_indices():
            self._enqueue_segment(index)
        selected_indices = self._select_index_per_partition(length) or self._select_non_silent_indices(
            self._selection.select_indices(length)
        )
        level = 1.0
        if not any(self._audible_masks[index].any() for index in selected_indices):
            notes.append("silent")  # skip normalisation, which would only amplify dither
        elif self._settings.normalize:
            mean_power = (
                np.mean([self._pending_segments[index].compute_mean_power() for index in selected_indices])
                * self.segmenter.frame_gain
            )
            level = float(_TARGET_POWER / mean_power)
        if self._settings.normalize:
            self._compute_features(selected_indices, level)
        values_by_name = (
            self._song_buffer.compute_features(self.segmenter.get_source_samples(), self.segmenter.rate, level)
            if self._song_buffer
            else {}
        )
        values_by_name |= {
            extractor.name: extractor.apply(self._get_loudness_blocks(selected_indices))
            for extractor in self._meter_extractors
        }
        for extractor in self._segment_extractors:
            values_by_name[extractor.name] = pool_segments(
                np.array([self._segment_features[index][extractor.name] for index in selected_indices]), extractor
            )
        values_by_name |= self._summarise_timelines(selected_indices)
        values_by_name |= self._frame_pipeline.finish() if self._frame_pipeline else {}
        values_by_name |= {name: sink.compute_result().features[name] for name, sink in self._sinks.items()}
        features = {name: values_by_name[name] for name in self._extractor_names}
        return AudioResult(features, seconds, tuple(notes), np.array(selected_indices) * SEGMENT_SECONDS, level)

    def _summarise_timelines(self, selected_indices: Sequence[int]) -> dict[str, np.ndarray]:
        length, is_sparse = self.segmenter.length, self._selection.is_sparse(self.segmenter.length)
        if self._timelines and not is_sparse:
            if not self._needs_all_samples:
                raise MissingSegmentsError
            self._extend_timelines(self.segmenter.index)
        length_in_segments = length / self.segmenter.rate / SEGMENT_SECONDS
        return {
            timeline.name: timeline.summarise(length_in_segments, selected_indices if is_sparse else None)
            for timeline in self._timelines
        }

    def _extend_timelines(self, index: int) -> None:
        """Add the segmenter's current segment, which is not selected, to the timelines."""
        samples, frame_size = self.segmenter.get_samples(), self.segmenter.frame_size
        if (frame_count := len(samples) // (frame_size // 2) - 1) < 1:
            return
        bands = compute_band_powers(samples, frame_size, frame_count, keep_spectra=False)[0]
        for timeline in self._timelines:
            timeline.add_segment(index, bands, frame_count)

    def _get_loudness_blocks(self, selected_indices: Sequence[int]) -> np.ndarray:
        """Return all loudness blocks, or only the blocks of `selected_indices` if the selection is sparse."""
        assert self._meter
        length = self.segmenter.length
        if self._selection.is_sparse(length):
            return self._meter.get_blocks_within(map(self._selection.get_sample_range, selected_indices))
        if not self._needs_all_samples:
            raise MissingSegmentsError
        return self._meter.get_blocks(length)

    def _select_index_per_partition(self, length: int) -> Sequence[int]:
        """Select one segment from each partition that is not entirely silent."""
        partitions = self._selection.partition_indices(length)
        non_silent_partitions = (
            (index for index in partition if self._get_audible_masks([index])[index].any()) for partition in partitions
        )
        selected_indices = [index for partition in non_silent_partitions for index in islice(partition, 1)]
        return selected_indices or [partition[0] for partition in partitions]

    def _select_non_silent_indices(self, selected_indices: Sequence[int]) -> Sequence[int]:
        """Return the segment indices that remain after excluding silence."""
        settings, audible_masks = self._settings, self._get_audible_masks(selected_indices)
        non_silent_count = sum(frame_mask.any() for frame_mask in audible_masks.values())
        if non_silent_count == len(selected_indices) or settings.preset == "rp_extract":
            return selected_indices
        if not non_silent_count:  # the skipped start or end may still be audible
            candidate_indices = self._selection.get_candidate_indices(self.segmenter.length)
            return [
                index for index, frame_mask in self._get_audible_masks(candidate_indices).items() if frame_mask.any()
            ] or selected_indices
        kept_indices = exclude_silence(selected_indices, audible_masks, settings.skip, settings.step)
        return [index for index, frame_mask in self._get_audible_masks(kept_indices).items() if frame_mask.any()]

    def _get_audible_masks(self, indices: Sequence[int]) -> dict[int, np.ndarray]:
        """Return a mask per index. Flush pending segments, unless `normalize` defers them until the level is known."""
        if not all(index in self._segment_features or index in self._pending_segments for index in indices):
            raise MissingSegmentsError
        if self._settings.normalize:
            for batch_indices, batch in self._iter_batches(
                [index for index in indices if index in self._pending_segments], 1
            ):
                self._audible_masks.update(zip(batch_indices, batch.compute_audible_mask(), strict=True))
        elif any(index in self._pending_segments for index in indices):
            self._flush_pending_segments()
        return {index: self._audible_masks[index] for index in indices}

    def _enqueue_segment(self, index: int) -> None:
        if not self._selection.may_select(index):
            if self._timelines and not self._selection.skips_segments:
                self._extend_timelines(index)
            return
        segmenter = self.segmenter
        self._pending_segments[index] = segment = Segment(
            segmenter.get_samples(),
            segmenter.frame_size,
            self._segment_extractors,
            segmenter.get_source_samples(),
            segmenter.rate,
        )
        for timeline in self._timelines:
            timeline.add_segment(index, segment.bands, segment.frame_count)
        if self._selection.has_fallback(index) and not SegmentBatch([segment], self._gain).compute_audible_mask().any():
            self._selection.schedule_fallback(index)
        if len(self._pending_segments) >= SEGMENT_BATCH_SIZE and not self._settings.normalize:
            self._flush_pending_segments()

    def _flush_pending_segments(self) -> None:
        self._compute_features(list(self._pending_segments), 1)
        self._pending_segments.clear()

    def _iter_batches(self, indices: Sequence[int], level: float) -> Iterator[tuple[Sequence[int], SegmentBatch]]:
        for start in range(0, len(indices), SEGMENT_BATCH_SIZE):
            batch_indices = indices[start : start + SEGMENT_BATCH_SIZE]
            yield (
                batch_indices,
                SegmentBatch([self._pending_segments[index] for index in batch_indices], self._gain, level),
            )

    def _compute_features(self, indices: Sequence[int], level: float) -> None:
        for batch_indices, batch in self._iter_batches(indices, level):
            rows_by_name = {
                extractor.name: batch.apply_extractor(extractor).reshape(len(batch_indices), -1)
                for extractor in self._segment_extractors
            }
            for row_index, index in enumerate(batch_indices):
                self._segment_features[index] = {name: values[row_index] for name, values in rows_by_name.items()}
            self._audible_masks.update(zip(batch_indices, batch.compute_audible_mask(), strict=True))
