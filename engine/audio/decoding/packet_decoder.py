"""A slower packet loop that recovers all decodable audio from chained files, files with gaps, and files whose rate
or channels change mid-stream.
"""

from collections.abc import Iterator, Sequence
from io import FileIO
from itertools import chain, groupby, pairwise

import av
import numpy as np

from ..containers.file_window import Readable, open_window
from ..segmenter import Segmenter
from . import ffmpeg
from .decoder import DecodeError, is_truncated

_SAMPLES_PER_BLOCK = 2**14


class PacketDecoder:
    expected_length: int | None = None

    def __init__(
        self,
        file: FileIO,
        header: ffmpeg.StreamHeader,
        chained_stream_offsets: Sequence[int] = (0,),
        *,
        probe_bitstream: bool = False,
    ) -> None:
        self._file, self._header = file, header
        self._chained_stream_offsets, self._probe_bitstream = chained_stream_offsets, probe_bitstream
        self.rate = header.rate or 44100
        self.is_damaged = False

    def decode_blocks(self, segmenter: Segmenter) -> Iterator[np.ndarray]:
        for start, stop in pairwise([*self._chained_stream_offsets, None]):
            try:
                with open_window(self._file, start or 0, stop) as window:
                    yield from self._decode_window(window, segmenter)
            except DecodeError:
                if not segmenter.length:
                    raise
                self.is_damaged = True
        if len(self._chained_stream_offsets) == 1 and is_truncated(segmenter.length / self.rate, self._header.seconds):
            self.is_damaged |= self._header.has_declared_length()

    def _decode_window(self, window: Readable, segmenter: Segmenter) -> Iterator[np.ndarray]:
        with ffmpeg.open_audio_stream(window, probe_bitstream=self._probe_bitstream) as stream:
            frames = self._decode_frames(stream, window)
            for _, same_format_frames in groupby(
                frames, lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)
            ):
                options = {"filter_size": "192", "cutoff": "0.955"}
                resampler = av.AudioResampler("flt", None, self.rate, _SAMPLES_PER_BLOCK, options=options)
                for frame in chain(same_format_frames, [None]):
                    for block in resampler.resample(frame):
                        segmenter.layout = ffmpeg.get_frame_layout(block)
                        yield ffmpeg.get_frame_samples(block)

    def _decode_frames(self, stream: av.AudioStream, window: Readable) -> Iterator[av.AudioFrame]:
        failure_count = 0
        while failure_count < 2:  # failures at one offset; the first may only consume FFmpeg's buffer
            position = window.tell()
            try:
                for packet in ffmpeg.get_container(stream).demux(stream):
                    try:
                        yield from stream.decode(packet)
                    except av.FFmpegError:
                        self.is_damaged |= not ffmpeg.is_metadata_packet(packet)
                return
            except av.FFmpegError:
                self.is_damaged, failure_count = True, (failure_count + 1) * (window.tell() == position)
