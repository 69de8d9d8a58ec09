"""Find the byte offset at which to resume decoding a file that has no index.

FFmpeg's own search reads 5% of an Ogg or FLAC file per seek, and all the skipped data of an MP3.
"""

import os
import re
from bisect import bisect
from collections.abc import Iterator
from io import FileIO
from typing import NamedTuple

from ...base.raw_files import read_at
from ..containers import ogg
from .decoder import DecodeError
from .ffmpeg import StreamHeader

_CHUNK_SIZE = 2048
_MAX_PROBE_COUNT, _MAX_INTERPOLATION_COUNT = 200, 6


class SeekPoint(NamedTuple):
    offset: int
    sample_index: int


class SeekPoints:
    first_stable_sample_index = 0  # from this sample on, timestamps are the same with and without a seek
    resets_timestamps = False  # after a seek, timestamps count from the seek point
    end_sample_index: int | None = None  # the length, if the decoder does not trim its padding after a seek

    def find_point_before(self, sample_index: int, origin: int) -> SeekPoint:
        """Return the last point at or before `sample_index`, in a stream whose first sample is numbered `origin`."""
        raise NotImplementedError


class _SearchedSeekPoints(SeekPoints):
    """Interpolation search. A point is only a hint: the decoder's timestamps give the actual position."""

    def __init__(self, file: FileIO, header: StreamHeader) -> None:
        self._file, self._first_offset = file, header.first_packet.offset
        self._end_point = SeekPoint(os.fstat(file.fileno()).st_size, header.declared_sample_count)
        self._scan_distance = header.rate / 2  # in samples: shorter distances are scanned linearly

    def find_point_before(self, sample_index: int, origin: int) -> SeekPoint:
        low = SeekPoint(self._first_offset, origin)
        high = SeekPoint(self._end_point.offset, origin + self._end_point.sample_index)
        for probe_index in range(_MAX_PROBE_COUNT):
            start, scan_distance = low.offset, self._scan_distance
            if sample_index - low.sample_index > scan_distance:
                fraction = (
                    (sample_index - scan_distance / 2 - low.sample_index) / (high.sample_index - low.sample_index)
                    if probe_index < _MAX_INTERPOLATION_COUNT
                    else 0.5
                )
                start += int(fraction * (high.offset - low.offset))
            point = self._find_point_after(start, low, high)
            if point and point.sample_index <= sample_index:
                low = point
            elif start == low.offset:
                break
            else:
                high = SeekPoint(start, point.sample_index if point else high.sample_index)
        return low

    def _find_point_after(self, start: int, low: SeekPoint, high: SeekPoint) -> SeekPoint | None:
        raise NotImplementedError

    def _iter_headers(self, pattern: re.Pattern[bytes], start: int, stop: int) -> Iterator[tuple[int, bytes]]:
        for offset in range(start, stop, _CHUNK_SIZE):
            chunk = read_at(self._file, min(_CHUNK_SIZE, stop - offset) + ogg.MAX_HEADER_SIZE, offset)
            for match in pattern.finditer(chunk):
                if match.start() < _CHUNK_SIZE:
                    yield offset + match.start(), chunk[match.start() :].ljust(ogg.MAX_HEADER_SIZE, b"\0")


class OggSeekPoints(_SearchedSeekPoints):
    """Seek points at the end of each page."""

    _SYNC_PATTERN = re.compile(ogg.CAPTURE_PATTERN)

    def __init__(self, file: FileIO, header: StreamHeader) -> None:
        super().__init__(file, header)
        self._scan_distance *= 16
        self._serial_number = ogg.OggPage.parse(read_at(self._file, ogg.MAX_HEADER_SIZE, 0)).serial_number
        self._visited_points: list[SeekPoint] = []
        for quarter_index in range(1, 4):  # concatenated files can share a serial number
            self._find_point_after(quarter_index * self._end_point.offset // 4, SeekPoint(0, 0), self._end_point)
        if header.codec == "vorbis":  # FFmpeg keeps the samples that the first page marks for trimming
            self.first_stable_sample_index = (
                self._find_point_after(0, SeekPoint(0, 0), self._end_point) or self._end_point
            ).sample_index

    def _find_point_after(self, start: int, low: SeekPoint, high: SeekPoint) -> SeekPoint | None:
        for offset, header in self._iter_headers(
            self._SYNC_PATTERN, start, start + 1 if start == low.offset > 0 else high.offset
        ):
            page = ogg.OggPage.parse(header)
            point = SeekPoint(offset + page.size, page.granule_position)
            is_last_page = (page.flags | int.from_bytes(read_at(self._file, 1, point.offset + 5))) & ogg.END_OF_STREAM
            if page.serial_number != self._serial_number or not self._is_in_order(point):
                raise DecodeError(f"multiple Ogg streams: unexpected page at offset={offset}")
            if is_last_page:
                return None  # FFmpeg needs the previous page to find the last page's first sample
            if point.sample_index > 0:
                self._scan_distance = 8 * page.size * self._end_point.sample_index / self._end_point.offset
                return point
        return None

    def _is_in_order(self, point: SeekPoint) -> bool:
        if point.sample_index <= 0:
            return point.sample_index < 0 or all(
                visited_point.offset > point.offset for visited_point in self._visited_points
            )
        self._visited_points.insert(index := bisect(self._visited_points, point), point)
        adjacent_sample_indices = [
            visited_point.sample_index for visited_point in self._visited_points[max(index - 1, 0) : index + 2]
        ]
        return adjacent_sample_indices == sorted(adjacent_sample_indices)


class FlacSeekPoints(_SearchedSeekPoints):
    """Seek points at the start of each frame. Fixed-size frames share a prefix, followed by a UTF-8-coded number."""

    def __init__(self, file: FileIO, header: StreamHeader) -> None:
        super().__init__(file, header)
        self._sync_pattern = re.compile(re.escape(header.first_packet.prefix[:3]))
        self._samples_per_frame = header.first_packet.sample_count

    def _find_point_after(self, start: int, low: SeekPoint, high: SeekPoint) -> SeekPoint | None:
        for offset, frame_header in self._iter_headers(self._sync_pattern, start + 1, high.offset):
            frame_number = frame_header[4:8].decode(errors="surrogateescape")[0]
            sample_index = ord(frame_number) * self._samples_per_frame
            if low.sample_index < sample_index <= high.sample_index and not "\udc80" <= frame_number <= "\udcff":
                return SeekPoint(offset, sample_index)
        return None


class Mp3SeekPoints(SeekPoints):
    """At a constant bit rate, a frame's offset follows from its number, to within a byte."""

    resets_timestamps = True

    def __init__(self, file: FileIO, header: StreamHeader) -> None:
        self._file, self._first_packet = file, header.first_packet
        self._bytes_per_frame = self._first_packet.sample_count * header.bit_rate / 8 / header.rate
        self.end_sample_index = header.declared_sample_count if header.has_declared_length() else None
        frame_count = header.declared_sample_count // self._first_packet.sample_count
        offsets = [
            self._find_frame_offset(frame_number)
            for frame_number in (frame_count // 3, frame_count // 2, frame_count - 2, frame_count + 5)
        ]
        self.has_constant_bit_rate = all(offsets[:-1]) and not offsets[-1]

    def find_point_before(self, sample_index: int, origin: int) -> SeekPoint:
        frame_number = sample_index // self._first_packet.sample_count
        if not (offset := self._find_frame_offset(frame_number)):
            raise DecodeError(f"variable bit rate: frame {frame_number} is not at the expected offset")
        return SeekPoint(offset, frame_number * self._first_packet.sample_count)

    def _find_frame_offset(self, frame_number: int) -> int | None:
        start = max(self._first_packet.offset + int(frame_number * self._bytes_per_frame) - 1, 0)
        prefix = self._first_packet.prefix
        data = read_at(self._file, 5, start)
        for offset in range(len(data) - 2):
            # The shift discards the padding bit.
            if data[offset : offset + 2] == prefix[:2] and data[offset + 2] >> 2 == prefix[2] >> 2:
                return start + offset
        return None


def create_seek_points(file: FileIO, header: StreamHeader) -> SeekPoints | None:
    if header.format == "flac" and header.first_packet.prefix.startswith(b"\xff\xf8"):
        return FlacSeekPoints(file, header)
    if (
        header.format == "mp3"
        and header.first_packet.sample_count
        and (mp3_points := Mp3SeekPoints(file, header)).has_constant_bit_rate
    ):
        return mp3_points
    return OggSeekPoints(file, header) if header.format == "ogg" else None
