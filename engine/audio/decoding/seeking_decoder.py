"""Decode only the samples that segments need, in formats whose timestamps are exact after a seek."""

from collections.abc import Iterator
from io import FileIO

import av
import numpy as np

from ..segmenter import Segmenter
from . import ffmpeg
from .decoder import DecodeError
from .graph_decoder import SAMPLES_PER_BLOCK, GraphDecoder, GraphFilters
from .seek_points import create_seek_points

_SEEK_BY_TIME, _SEEK_BY_BYTE = 1, 2  # FFmpeg's AVSEEK_FLAG_BACKWARD and AVSEEK_FLAG_BYTE
_MP4_FORMAT = "mov,mp4,m4a,3gp,3g2,mj2"
# The number of samples to discard after a seek until the output is exact, by format and codec.
_PREROLL_SAMPLE_COUNTS = {
    **dict.fromkeys((("flac", "flac"), ("wv", "wavpack"), ("tta", "tta"), ("ape", "ape")), 0),
    (_MP4_FORMAT, "alac"): 0,
    (_MP4_FORMAT, "aac"): 2048,
    ("ogg", "vorbis"): 4096,
    ("ogg", "opus"): 12_000,  # each frame's energy is predicted from the previous frame; the error decays
    ("mp3", "mp3float"): 11 * 1152,  # the bit reservoir is 511 bytes, and each frame holds at least 60 bytes
}
_SAMPLES_PER_SMALL_BLOCK = 2**12  # for samples that no segment needs
_MAX_PACKETS_PER_PAGE = 255
_SCANNED_FORMATS = ("mp3", "wv")  # with no index, FFmpeg reads all the data that it skips


def get_preroll_sample_count(header: ffmpeg.StreamHeader) -> int | None:
    """Return the number of samples to discard after a seek, or None if exact seeking is unsupported."""
    if header.format == "mp3" and header.rate <= 24_000:
        return 90 * 576  # the bit reservoir is 255 bytes, and a frame may hold only 3 bytes
    default_sample_count = (
        _PREROLL_SAMPLE_COUNTS.get((header.format, header.codec)) if header.declared_sample_count else None
    )
    return default_sample_count and (
        2 * header.rate if header.codec == "aac" and header.profile != "LC" else default_sample_count
    )


class SeekingDecoder(GraphDecoder):
    _block_size = _SAMPLES_PER_SMALL_BLOCK

    def __init__(self, file: FileIO, header: ffmpeg.StreamHeader) -> None:
        super().__init__(file, header, is_strict=True)
        self.expected_length, self._preroll_length = header.declared_sample_count, get_preroll_sample_count(header) or 0
        self._seek_points = create_seek_points(file, header)
        if header.format == "mp3" and not self._seek_points:
            declared_sample_count = (header.read_declared_frame_count() or 0) * header.first_packet.sample_count
            # A scan would count embedded tags as frames.
            if abs(declared_sample_count - header.declared_sample_count) > header.rate / 10:
                raise DecodeError(
                    f"possibly concatenated MP3 files: the length header declares {declared_sample_count} samples, "
                    f"but FFmpeg reports {header.declared_sample_count}"
                )
        self._options |= {} if header.format in _SCANNED_FORMATS and not self._seek_points else {"blocksize": "4096"}
        self._pending_timestamp_offset: int | None = None  # the origin of timestamps after the pending seek

    def _iter_samples(
        self, frames: Iterator[av.AudioFrame], filters: GraphFilters, segmenter: Segmenter
    ) -> Iterator[np.ndarray]:
        """Yield the samples that `segmenter` needs, and the end of the file to verify the length."""
        origin, is_seeking, has_seeked, block_size = 0, False, False, self._block_size
        first_stable_sample_index = self._seek_points.first_stable_sample_index if self._seek_points else 0
        end_position = self._seek_points.end_sample_index if self._seek_points else None
        for timestamp, frame in self._add_timestamps(frames):
            origin = origin if has_seeked else timestamp - segmenter.length
            overlap_length = segmenter.length - (timestamp - origin)
            if is_seeking and overlap_length >= frame.samples:
                continue
            if overlap_length < 0 or (overlap_length and not is_seeking):
                raise DecodeError(f"discontinuous timestamps at sample {segmenter.length}")
            yield ffmpeg.get_frame_samples(frame)[
                overlap_length : end_position and max(end_position - (timestamp - origin), 0)
            ]
            if segmenter.length == end_position:
                return
            next_position = segmenter.find_next_needed_sample(
                self._header.declared_sample_count - 2 * _SAMPLES_PER_SMALL_BLOCK
            )
            is_seeking = (
                timestamp >= first_stable_sample_index
                and next_position > segmenter.length + self._preroll_length + SAMPLES_PER_BLOCK
            )
            if is_seeking:
                # Do not merge frames from before and after the seek. The commands apply after the next frame.
                filters.block_filter.process_command("enable", "0")
                filters.block_filter.process_command("n", str(block_size := 1))
                next(frames, None)
                self._seek(filters, origin + segmenter.length, origin + next_position - self._preroll_length, origin)
                segmenter.skip_to(next_position)
                has_seeked = True
                continue
            stop = segmenter.find_needed_end(segmenter.length + SAMPLES_PER_BLOCK)
            if block_size != (
                block_size := _SAMPLES_PER_SMALL_BLOCK if next_position > segmenter.length else stop - segmenter.length
            ):
                filters.block_filter.process_command("enable", "1")
                filters.block_filter.process_command("n", str(block_size))
        if is_seeking:
            raise DecodeError(f"the file ends before the declared {self._header.declared_sample_count} samples")

    def _add_timestamps(self, frames: Iterator[av.AudioFrame]) -> Iterator[tuple[int, av.AudioFrame]]:
        """Yield `(timestamp in samples, frame)`. A missing timestamp is derived from a later frame's."""
        pending_frames, timestamp_offset, previous_timestamp = [], 0, 0
        for frame in frames:
            pending_frames.append(frame)
            if frame.pts is None or frame.time_base is None:
                if len(pending_frames) > _MAX_PACKETS_PER_PAGE:
                    raise DecodeError(f"no timestamp in {len(pending_frames)} consecutive frames")
                continue
            timestamp = frame.pts * frame.time_base.numerator * self.rate // frame.time_base.denominator
            if timestamp < previous_timestamp and self._pending_timestamp_offset is not None:
                timestamp_offset, self._pending_timestamp_offset = self._pending_timestamp_offset, None
            previous_timestamp = timestamp
            timestamp = (
                timestamp + timestamp_offset - sum(pending_frame.samples for pending_frame in pending_frames[:-1])
            )
            for pending_frame in pending_frames:
                yield timestamp, pending_frame
                timestamp += pending_frame.samples
            pending_frames.clear()

    def _seek(self, filters: GraphFilters, current_position: int, target_position: int, origin: int) -> None:
        if self._seek_points is None:
            filters.source.process_command("seek", f"-1|{target_position * 1_000_000 // self.rate}|{_SEEK_BY_TIME}")
        elif (point := self._seek_points.find_point_before(target_position, origin)).sample_index > current_position:
            filters.source.process_command("seek", f"-1|{point.offset}|{_SEEK_BY_BYTE}")
            self._pending_timestamp_offset = point.sample_index if self._seek_points.resets_timestamps else None
