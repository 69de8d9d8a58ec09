"""Decode inside an FFmpeg filter graph, which needs no GIL.

The graph reports a read error as EOF. It therefore reads from disk only if the decoded length can be verified against
the header. Otherwise it reads an in-memory copy of the file.
"""

import os
from collections.abc import Iterator
from contextlib import closing, nullcontext
from io import FileIO
from typing import NamedTuple

import av
import numpy as np
from av.filter import Graph
from av.filter.context import FilterContext

from ..containers.file_window import copy_to_memory_file
from ..segmenter import Segmenter
from . import ffmpeg
from .decoder import DecodeError, is_truncated

SAMPLES_PER_BLOCK = 2**15  # smaller blocks add call overhead, and larger blocks exceed the cache
_MAX_CONSECUTIVE_ERROR_COUNT = 10_000


class GraphFilters(NamedTuple):
    source: FilterContext
    block_filter: FilterContext  # concatenates the codec's small frames


class GraphDecoder:
    expected_length: int | None = None
    _block_size = SAMPLES_PER_BLOCK

    def __init__(self, file: FileIO, header: ffmpeg.StreamHeader, *, is_strict: bool = False) -> None:
        """With `is_strict`, any decoding error or length mismatch raises `DecodeError`."""
        self._file, self._header, self._is_strict = file, header, is_strict
        self._options = ffmpeg.build_container_options()
        self.rate = header.rate
        self.is_damaged = False
        self._error_count = 0

    def decode_blocks(self, segmenter: Segmenter) -> Iterator[np.ndarray]:
        header = self._header
        with nullcontext(self._file) if self._is_strict else closing(copy_to_memory_file(self._file)) as file:
            yield from self._decode_file(file, segmenter)
            is_short = is_truncated(segmenter.length / self.rate, header.seconds)
            has_stopped_early = is_short and file.tell() < os.fstat(file.fileno()).st_size
        if self._is_strict:
            if abs(segmenter.length - header.declared_sample_count) > (
                self.rate / 10 if header.has_encoder_padding else 0
            ):
                raise DecodeError(
                    f"decoded {segmenter.length} samples, but the header declares {header.declared_sample_count}"
                )
            return
        if is_short:
            if has_stopped_early:
                raise DecodeError("decoding stopped before the end of the file")
            self.is_damaged = header.has_declared_length()
        if self._error_count:
            self.is_damaged |= header.format not in ("mp3", "aac") or self._error_count > header.count_tag_packets()

    def _decode_file(self, file: FileIO, segmenter: Segmenter) -> Iterator[np.ndarray]:
        graph = Graph()
        graph.threads = 1
        file.seek(0)
        options = ":".join(f"{key}={value}" for key, value in ({"fd": file.fileno()} | self._options).items())
        try:
            # Passing the format avoids a second probe, which would hold the GIL.
            stream_options = {"format_name": self._header.format.partition(",")[0], "si": str(self._header.index)}
            source = graph.add("amovie", filename="fd:", dec_threads="1", format_opts=options, **stream_options)
            sink = graph.add("abuffersink")
            format_filter = graph.add("aformat", sample_fmts="|".join(ffmpeg.SAMPLE_TYPES))
            block_filter = graph.add("asetnsamples", n=str(self._block_size), p="0")
            graph.link_nodes(source, block_filter, format_filter, sink).configure()
            yield from self._iter_samples(
                self._pull_frames(sink, segmenter), GraphFilters(source, block_filter), segmenter
            )
        except av.FFmpegError as error:
            raise DecodeError(error.strerror) from error

    def _pull_frames(self, sink: FilterContext, segmenter: Segmenter) -> Iterator[av.AudioFrame]:
        previous_error_count = 0
        while True:
            try:
                frame = sink.pull()
            except av.EOFError:
                return
            except av.FFmpegError as error:
                self._error_count += 1  # the invalid packet is dropped, and the next pull resumes after it
                has_format_changed = isinstance(error, av.PatchWelcomeError)
                if (
                    has_format_changed
                    or self._is_strict
                    or self._error_count - previous_error_count > _MAX_CONSECUTIVE_ERROR_COUNT
                ):
                    raise
                continue
            assert isinstance(frame, av.AudioFrame)
            if frame.sample_rate != self.rate:
                raise DecodeError(f"a frame has sample_rate={frame.sample_rate}, but the header declares {self.rate}")
            if not segmenter.length:
                segmenter.layout = ffmpeg.get_frame_layout(frame)
            previous_error_count = self._error_count
            yield frame

    def _iter_samples(
        self, frames: Iterator[av.AudioFrame], filters: GraphFilters, segmenter: Segmenter
    ) -> Iterator[np.ndarray]:
        return map(ffmpeg.get_frame_samples, frames)
