"""Decode with soundfile, which is ten times as fast as FFmpeg for PCM, and accepts Vorbis that FFmpeg rejects."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO

import numpy as np
import soundfile

from ..containers.file_window import FileWindow
from ..segmenter import Segmenter
from .decoder import UNKNOWN_SIZE_THRESHOLD, DecodeError, is_truncated, iter_block_buffers

_DATA_SIZE_PATTERN = re.compile(r"(?:data|SSND|Data Size) *: (\d+) \(should be (\d+)\)")
_VORBIS_LAYOUTS = {6: ("FL", "FC", "FR", "BL", "BR", "LFE"), 8: ("FL", "FC", "FR", "SL", "SR", "BL", "BR", "LFE")}
_SAMPLE_TYPES = {
    **dict.fromkeys(("PCM_S8", "PCM_U8", "PCM_16", "ULAW", "ALAW"), "int16"),
    **dict.fromkeys(("PCM_24", "PCM_32"), "int32"),
    **dict.fromkeys(("FLOAT", "DOUBLE", "VORBIS"), "float32"),
}


class SoundFileDecoder:
    def __init__(self, file: FileIO, *, seek: bool = True) -> None:
        self._window = FileWindow(file)
        with self._translate_errors():
            self._sound_file = sound_file = soundfile.SoundFile(self._window)
        if sound_file.subtype not in _SAMPLE_TYPES or not sound_file.frames:
            raise DecodeError(f"no readable samples: subtype={sound_file.subtype}, frames={sound_file.frames}")
        if sound_file.channels > 2 and sound_file.format in ("WAVEX", "RF64"):
            raise DecodeError("libsndfile does not report the channel layout")
        self.rate = sound_file.samplerate
        size_match, seconds = _DATA_SIZE_PATTERN.search(sound_file.extra_info), sound_file.frames / self.rate
        declared_size, actual_size = map(int, size_match.groups()) if size_match else (0, 0)
        self.is_damaged = actual_size < declared_size < UNKNOWN_SIZE_THRESHOLD and is_truncated(
            seconds, seconds * declared_size / max(actual_size, 1)
        )
        # For PCM, libsndfile reports the actual sample count, not the declared count.
        self.expected_length = sound_file.frames if seek and sound_file.subtype != "VORBIS" else None

    def decode_blocks(self, segmenter: Segmenter) -> Iterator[np.ndarray]:
        sound_file, dtype, position = self._sound_file, _SAMPLE_TYPES[self._sound_file.subtype], 0
        is_vorbis = sound_file.subtype == "VORBIS"
        segmenter.layout = _VORBIS_LAYOUTS.get(sound_file.channels) if is_vorbis else None
        for block in iter_block_buffers(
            segmenter, None if is_vorbis else sound_file.frames, sound_file.channels, dtype, 4
        ):
            with self._translate_errors():
                if position != segmenter.length:
                    sound_file.seek(segmenter.length)
                if not (sample_count := sound_file.buffer_read_into(block, dtype)):
                    return
            position = segmenter.length + sample_count
            yield block[:sample_count]

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except soundfile.LibsndfileError as error:
            raise DecodeError(error.error_string) from error
        finally:
            self._window.check_error()
