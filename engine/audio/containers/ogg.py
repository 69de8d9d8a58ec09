"""Parse Ogg page headers to locate streams and pages."""

import os
import re
import struct
from io import FileIO
from itertools import pairwise
from typing import NamedTuple

from ...base.raw_files import read_at

CAPTURE_PATTERN, MAX_HEADER_SIZE = b"OggS\0", 282
END_OF_STREAM = 4  # the flag of a stream's last page
_PAGE_HEADER = struct.Struct("<5xBqI8xB")
_CHUNK_SIZE, _TAIL_CHUNK_SIZE, _MAX_PAGE_SIZE, _MAX_HEADER_PAGE_COUNT = 2**20, 2**12, 65_307, 64
_FIRST_PAGE_PATTERN = re.compile(CAPTURE_PATTERN + b"\x02\0\0\0\0\0\0\0\0")
_MAX_FIRST_PAGE_SIZE = 256  # the first pages of multiplexed streams lie within this many bytes


class OggPage(NamedTuple):
    flags: int
    granule_position: int  # 0 in header pages, and -1 if no packet ends in the page
    serial_number: int
    size: int
    header_size: int

    @classmethod
    def parse(cls, header: bytes) -> OggPage:
        flags, granule_position, serial_number, segment_count = _PAGE_HEADER.unpack_from(
            header.ljust(_PAGE_HEADER.size, b"\0")
        )
        return cls(
            flags,
            granule_position,
            serial_number,
            _PAGE_HEADER.size + segment_count + sum(header[_PAGE_HEADER.size :][:segment_count]),
            _PAGE_HEADER.size + segment_count,
        )


def find_chained_stream_offsets(file: FileIO) -> list[int]:
    """Return the start offset of each stream of a chained file, such as a radio recording with a stream per song."""
    starts: list[int] = []
    offset, overlap = 0, b""
    file.seek(0)
    while chunk := file.read(_CHUNK_SIZE):
        starts += [offset - len(overlap) + match.start() for match in _FIRST_PAGE_PATTERN.finditer(overlap + chunk)]
        offset, overlap = offset + len(chunk), chunk[-13:]
    return [
        0,
        *(
            next_start
            for previous_start, next_start in pairwise(starts)
            if next_start - previous_start > _MAX_FIRST_PAGE_SIZE
        ),
    ]


def read_head_and_tail(file: FileIO) -> bytes | None:
    """Return the first pages and the last page of a complete single-stream file: enough for FFmpeg's metadata."""
    offset, tail = 0, b""
    file_size, first_page = os.fstat(file.fileno()).st_size, OggPage.parse(read_at(file, MAX_HEADER_SIZE, 0))
    for _ in range(_MAX_HEADER_PAGE_COUNT):
        page = OggPage.parse(header := read_at(file, MAX_HEADER_SIZE, offset))
        if not header.startswith(CAPTURE_PATTERN) or page.serial_number != first_page.serial_number:
            return None
        offset += page.size
        if page.granule_position > 0:
            break
    if page.granule_position <= 0 or file_size < offset + 2 * _MAX_PAGE_SIZE:
        return None
    while (
        CAPTURE_PATTERN not in tail
        and len(tail) < _MAX_PAGE_SIZE
        and (chunk := read_at(file, _TAIL_CHUNK_SIZE, file_size - len(tail) - _TAIL_CHUNK_SIZE))
    ):
        tail = chunk + tail
    last_page = OggPage.parse(tail := tail[tail.rfind(CAPTURE_PATTERN) :])
    is_complete = (
        last_page.flags == END_OF_STREAM
        and last_page.serial_number == first_page.serial_number
        and last_page.size == len(tail)
    )
    return read_at(file, offset, 0) + tail if is_complete else None
