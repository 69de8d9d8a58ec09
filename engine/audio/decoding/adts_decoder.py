"""Decode raw AAC from any position. The format has no index, so the frame offsets are scanned once for each file."""

import os
from collections.abc import Iterator
from io import BufferedReader, FileIO
from threading import Lock

import numpy as np

from ..containers import id3v2
from ..containers.file_window import FileWindow, open_window
from ..segmenter import Segmenter
from . import ffmpeg
from .decoder import DecodeError
from .packet_decoder import PacketDecoder

_HEADER_SIZE, _SAMPLES_PER_FRAME, _PREROLL_FRAME_COUNT, _MAX_TRAILING_BYTES = 7, 1024, 48, 2**16
_SAMPLE_RATES = (96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350, 0, 0, 0)
# The result of `_scan_frames` for the latest file only, since a file's cue sheet tracks are decoded consecutively.
_cache: dict[tuple[int, ...], tuple[np.ndarray, int]] = {}
_cache_lock = Lock()


def _scan_frames(file: FileIO) -> tuple[np.ndarray, int]:
    """Return the frames' offsets and their sample rate.

    The rate is 0 unless all frames start with the same 3 bytes, hold one data block each, and extend to within
    `_MAX_TRAILING_BYTES` of the end of the file.
    """
    window = FileWindow(file)
    offsets = [max((tag.stop for tag in id3v2.find_leading_tags(window)), default=0)]
    reader = BufferedReader(window, 2**20)
    reader.seek(offsets[0])
    first_header = header = reader.read(_HEADER_SIZE)
    while len(header) == _HEADER_SIZE and header[:3] == first_header[:3] and not header[6] & 3:
        offsets.append(offsets[-1] + max(int.from_bytes(header[3:6]) >> 5 & 0x1FFF, _HEADER_SIZE))
        reader.seek(offsets[-1])
        header = reader.read(_HEADER_SIZE)
    window.check_error()
    is_uniform = (
        len(offsets) > 1 and first_header.startswith(b"\xff") and window.size - offsets[-1] < _MAX_TRAILING_BYTES
    )
    return np.array(offsets[:-1]), _SAMPLE_RATES[first_header[2] >> 2 & 15] if is_uniform else 0


class AdtsDecoder(PacketDecoder):
    def __init__(self, file: FileIO, header: ffmpeg.StreamHeader) -> None:
        super().__init__(file, header)
        file_stat = os.fstat(file.fileno())
        with _cache_lock:
            if (key := (file_stat.st_dev, file_stat.st_ino, file_stat.st_size, file_stat.st_mtime_ns)) not in _cache:
                _cache.clear()
                _cache[key] = _scan_frames(file)
            self._frame_offsets, core_rate = _cache[key]
        if not core_rate:
            raise DecodeError(f"inconsistent ADTS frame header after {len(self._frame_offsets)} frames")
        self._samples_per_frame = _SAMPLES_PER_FRAME * self.rate // core_rate  # HE-AAC doubles the rate

    def decode_blocks(self, segmenter: Segmenter) -> Iterator[np.ndarray]:
        first_sample_index = segmenter.find_next_needed_sample((len(self._frame_offsets) - 1) * self._samples_per_frame)
        first_frame_index = max(first_sample_index // self._samples_per_frame - _PREROLL_FRAME_COUNT, 0)
        segmenter.skip_to(first_frame_index * self._samples_per_frame)
        with open_window(self._file, int(self._frame_offsets[first_frame_index])) as window:
            yield from self._decode_window(window, segmenter)
