"""Read PCM WAV files directly: for a short file, library overhead would cost more than reading the samples."""

import os
import struct
import sys
from collections.abc import Iterator
from io import FileIO

import numpy as np

from ....kernels import pcm
from ..segmenter import Segmenter
from .decoder import UNKNOWN_SIZE_THRESHOLD, DecodeError, is_truncated, iter_block_buffers

_FORMAT_STRUCT, _EXTENSIBLE_FORMAT_TAG = struct.Struct("<HHIIHH"), 0xFFFE
_SAMPLE_TYPES = {(1, 16): np.int16, (1, 24): np.int32, (1, 32): np.int32, (3, 32): np.float32}  # by format and bits
_CHANNEL_NAMES = "FL FR FC LFE BL BR FLC FRC BC SL SR TC TFL TFC TFR TBL TBC TBR".split()  # the bits of a channel mask
_MAX_CHUNK_COUNT, _PREFIX_SIZE = 64, 4096


class WaveDecoder:
    def __init__(self, file: FileIO, *, seek: bool = True) -> None:
        self._file, file_size = file, os.fstat(file.fileno()).st_size
        format_chunk, self._data_offset, declared_size = _read_wave_header(file)
        fields = _FORMAT_STRUCT.unpack_from(format_chunk)
        format_tag, self._channel_count, self.rate, _, self._bytes_per_frame, self._bit_depth = fields
        channel_mask, format_tag = (
            struct.unpack_from("<IH", format_chunk, 20) if format_tag == _EXTENSIBLE_FORMAT_TAG else (0, format_tag)
        )
        is_supported = (format_tag, self._bit_depth) in _SAMPLE_TYPES
        if not is_supported or not 0 < 8 * self._bytes_per_frame == self._channel_count * self._bit_depth:
            raise DecodeError(f"unsupported WAV encoding: format_tag={format_tag}, bits_per_sample={self._bit_depth}")
        self._dtype = _SAMPLE_TYPES[format_tag, self._bit_depth]
        self._layout = tuple(name for bit_index, name in enumerate(_CHANNEL_NAMES) if channel_mask >> bit_index & 1)
        actual_size = file_size - self._data_offset
        self._length = (
            actual_size if declared_size in (2**32 - 1, 2**31 - 1) else min(declared_size, actual_size)
        ) // self._bytes_per_frame
        if not self._length or not self.rate or sys.byteorder != "little":
            raise DecodeError(f"no readable samples: length={self._length}, sample_rate={self.rate}")
        self.expected_length = self._length if seek else None
        seconds, declared_seconds = self._length / self.rate, declared_size / self._bytes_per_frame / self.rate
        self.is_damaged = declared_size < UNKNOWN_SIZE_THRESHOLD and is_truncated(seconds, declared_seconds)

    def decode_blocks(self, segmenter: Segmenter) -> Iterator[np.ndarray]:
        segmenter.layout = self._layout
        # 24-bit samples also need a packed buffer.
        bytes_per_sample = np.dtype(self._dtype).itemsize + 3 * (self._bit_depth == 24)
        for block in iter_block_buffers(segmenter, self._length, self._channel_count, self._dtype, bytes_per_sample):
            self._file.seek(self._data_offset + segmenter.length * self._bytes_per_frame)
            read_buffer = np.empty((*block.shape, 3), np.uint8) if self._bit_depth == 24 else block
            if not (sample_count := self._file.readinto(read_buffer.data) // self._bytes_per_frame):
                raise DecodeError(f"the file was truncated during reading, at sample {segmenter.length}")
            if self._bit_depth == 24:
                pcm.widen_24_bit(read_buffer.ravel(), block[:sample_count].ravel())
            yield block[:sample_count]


def _read_wave_header(file: FileIO) -> tuple[bytes, int, int]:
    """Return the format chunk's content, and the offset and declared size of the samples."""
    file.seek(0)
    prefix, offset, format_chunk = file.read(_PREFIX_SIZE), 12, b""
    for _ in range(_MAX_CHUNK_COUNT if prefix[:4] + prefix[8:12] == b"RIFFWAVE" else 0):
        if len(chunk := prefix[offset : offset + 48]) < 48:
            file.seek(offset)
            chunk = file.read(48).ljust(48, b"\0")
        chunk_size = int.from_bytes(chunk[4:8], "little")
        if chunk.startswith(b"data") and format_chunk:
            return format_chunk, offset + 8, chunk_size
        format_chunk = chunk[8:] if chunk.startswith(b"fmt ") else format_chunk
        offset += 8 + chunk_size + chunk_size % 2
    raise DecodeError("not a RIFF WAVE file with fmt and data chunks")
