"""Read the features and tags of an audio file, trying the decoders in order of speed."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from io import FileIO

import numpy as np

from ...kernels.pcm import count_sync_words, to_read_only
from ..base.errors import InputError
from .analysis import AudioResult, MissingSegmentsError, SampleSink
from .containers import ogg
from .containers.tags import AudioTags, read_tags
from .decoding.adts_decoder import AdtsDecoder
from .decoding.decoder import DecodeError, Decoder
from .decoding.excerpt import ExcerptDecoder
from .decoding.ffmpeg import StreamHeader
from .decoding.graph_decoder import GraphDecoder
from .decoding.packet_decoder import PacketDecoder
from .decoding.seeking_decoder import SeekingDecoder, get_preroll_sample_count
from .decoding.wave import WaveDecoder
from .samples import SinkFactory
lazy from .decoding.libsndfile import SoundFileDecoder

_PCM_MAGIC_NUMBERS = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b".snd")
_MAX_IN_MEMORY_FILE_BYTES = 2**28
MAX_HOURS = 24
_MAX_SECONDS = MAX_HOURS * 3600
_TOO_LONG_MESSAGE = f"duration exceeds the limit of {MAX_HOURS} hours; split the file"
# The first two 16-bit words of each frame of DTS, in its 14- and 16-bit forms, and of an S/PDIF burst.
_SYNC_WORDS = np.frombuffer(bytes.fromhex("ff1f00e8 1fffe800 fe7f0180 7ffe8001 72f81f4e"), "<u4").copy()


class _BitstreamError(DecodeError):
    """The PCM data is actually a compressed surround bitstream."""


class AudioFile:
    """An open audio file. The format is detected from the content, never from the file name."""

    def __init__(self, file: FileIO) -> None:
        self._file = file
        file.seek(0)
        self._prefix = file.read(512)
        # FFmpeg would decode the MP3s in an uncompressed archive as one song.
        if self._prefix.startswith(b"PK\3\4") or self._prefix[257:262] == b"ustar":
            raise InputError(
                "expected audio, got an archive; pass the archive to `extract`, with the suffix .zip or .tar"
            )
        self._direct_decoder: Decoder | None = None
        self._create_direct_decoder: Callable[..., Decoder] = WaveDecoder
        self._header: StreamHeader | None = None
        self._error_message = "empty file"
        with suppress(DecodeError):
            self._direct_decoder = WaveDecoder(file) if self._prefix.startswith(b"RIFF") else None
        if self._direct_decoder is None and self._prefix.startswith(_PCM_MAGIC_NUMBERS):
            self._open_with_soundfile()
        if self._prefix and self._direct_decoder is None:
            try:
                self._header = StreamHeader(file)
            except DecodeError as error:
                is_markup = self._prefix[:64].lstrip().startswith(b"<")
                self._error_message = (
                    "expected audio, got a web page or other markup"
                    if is_markup
                    else f"not audio in a supported format ({error})"
                )
                if self._prefix.startswith(b"OggS"):
                    self._open_with_soundfile()
        if self._direct_decoder is None and self._header is None:
            raise InputError(self._error_message)

    def _open_with_soundfile(self) -> None:
        with suppress(DecodeError):
            self._direct_decoder, self._create_direct_decoder = SoundFileDecoder(self._file), SoundFileDecoder

    @property
    def has_sample_rate(self) -> bool:
        """Whether a sample rate is known. FFmpeg misdetects many non-audio files as MP3s with no sample rate."""
        return bool(self._direct_decoder or (self._header and self._header.rate))

    def read_tags(self, encoding: str | None = None) -> AudioTags:
        def read_ffmpeg_tags() -> dict[str, str]:
            try:
                return (self._header or StreamHeader(self._file)).metadata
            except DecodeError:
                return {}

        return read_tags(self._file, encoding, read_ffmpeg_tags, is_mp4=self._prefix[4:8] == b"ftyp")

    def iter_decoders(self, *, seek: bool = False, is_excerpt: bool = False) -> Iterator[Decoder]:
        if self._direct_decoder:
            if (self._direct_decoder.expected_length or 0) > _MAX_SECONDS * self._direct_decoder.rate:
                raise InputError(_TOO_LONG_MESSAGE)
            yield self._direct_decoder
            yield self._create_direct_decoder(self._file, seek=False)
        header = self._header or StreamHeader(self._file)
        if header.seconds > _MAX_SECONDS and header.has_audio_after(_MAX_SECONDS):
            raise InputError(_TOO_LONG_MESSAGE)
        if seek and header.rate and get_preroll_sample_count(header) is not None:
            with suppress(DecodeError):
                yield SeekingDecoder(self._file, header)
        if is_excerpt and header.format == "aac" and header.rate:
            with suppress(DecodeError):
                yield AdtsDecoder(self._file, header)
        chained_stream_offsets = ogg.find_chained_stream_offsets(self._file) if header.format == "ogg" else [0]
        if header.rate and len(chained_stream_offsets) == 1:
            # FLAC files are large, so skip the in-memory copy and verify the decoded length instead.
            if header.declared_sample_count and header.format == "flac":
                yield GraphDecoder(self._file, header, is_strict=True)
            if os.fstat(self._file.fileno()).st_size <= _MAX_IN_MEMORY_FILE_BYTES:
                yield GraphDecoder(self._file, header)
        yield PacketDecoder(self._file, header, chained_stream_offsets)

    def analyse(
        self,
        create_sink: SinkFactory,
        *,
        seek: bool = False,
        span: tuple[float, float | None] | None = None,
        raise_if_cancelled: Callable[[], None] = lambda: None,
    ) -> AudioResult:
        """`seek` enables seeking past unneeded segments. `span` is the time range to analyse, in seconds.

        `raise_if_cancelled` is called after each block, and may raise to cancel.
        """
        error_message, decoders = "", self.iter_decoders(seek=seek or bool(span), is_excerpt=bool(span))
        try:
            while decoder := next(decoders, None):
                try:
                    decoder = ExcerptDecoder(decoder, *span) if span else decoder
                    return _decode_into_sink(
                        decoder, create_sink(decoder.rate, decoder.expected_length), raise_if_cancelled
                    )
                except _BitstreamError as error:
                    header, error_message = StreamHeader(self._file, probe_bitstream=True), str(error)
                    is_bitstream_detected = header.format == "wav" and not header.codec.startswith("pcm")
                    decoders = iter(
                        [PacketDecoder(self._file, header, probe_bitstream=True)] if is_bitstream_detected else []
                    )
                except (DecodeError, MissingSegmentsError) as error:
                    error_message = str(error)
        except DecodeError as error:
            error_message = str(error)
        raise InputError(f"audio decoding failed: {error_message}")


def _is_bitstream(block: np.ndarray) -> bool:
    if block.shape[1] != 2:
        return False
    return count_sync_words(to_read_only(block.view(np.uint32).ravel()), _SYNC_WORDS) > 2


def _decode_into_sink(decoder: Decoder, sink: SampleSink, raise_if_cancelled: Callable[[], None]) -> AudioResult:
    segmenter, is_bitstream_checked = sink.segmenter, False
    for block in decoder.decode_blocks(segmenter):
        if not is_bitstream_checked and block.dtype == np.int16 and block[::61].any():
            if _is_bitstream(block):
                raise _BitstreamError("expected PCM samples, got a DTS or Dolby bitstream")
            is_bitstream_checked = True
        sink.feed(block)
        raise_if_cancelled()
        if segmenter.length > _MAX_SECONDS * segmenter.rate:
            raise InputError(_TOO_LONG_MESSAGE)
    if 2 * segmenter.invalid_count > segmenter.length:
        raise InputError("more than half of the samples are NaN, infinite or far beyond full scale")
    result = sink.compute_result()
    return (
        replace(result, notes=(*result.notes, "damaged")) if decoder.is_damaged or segmenter.invalid_count else result
    )
