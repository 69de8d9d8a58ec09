"""Open audio with FFmpeg's libraries, through PyAV."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from io import BytesIO, FileIO
from typing import Any, NamedTuple

import av
import numpy as np

from ...base.raw_files import read_at
from ..channels import ChannelLayout
from ..containers import ogg
from ..containers.file_window import Readable, open_window
from ..containers.id3v2 import find_leading_tags, get_tag_size
from .decoder import DecodeError

# FFmpeg gets no file name and only self-contained formats, so a file cannot make it open other files or URLs.
_ALLOWED_FORMATS = (
    "wav,w64,aiff,au,caf,flac,mp3,ogg,mov,aac,asf,wv,ape,matroska,tta,tak,mpc,mpc8,shn,dsf,iff,ac3,eac3,dts,dtshd,spdif,"
    "truehd,mlp,amr,avi,flv,mpeg,mpegts,rm,oma,voc,loas,nistsphere,ircam,sox,xwma,qoa"
)
SAMPLE_TYPES = {"flt": np.float32, "s16": np.int16, "s32": np.int32}
_TAG_MAGIC_NUMBERS = (b"ID3", b"TAG", b"LYRICS")
# A frame header, its side information, and a Xing, Info or VBRI header up to its frame count.
_LENGTH_FRAME_PATTERN = re.compile(rb"(?s)\xff[\xe0-\xff].{11,36}?(?:(?:Xing|Info).{4}|VBRI.{10})(.{4})")
_MAX_MP3_FRAME_SIZE = 1441
_FORMATS_WITHOUT_LENGTH = (
    "aac",
    "ac3",
    "eac3",
    "dts",
    "spdif",
    "amr",
    "mpeg",
    "mpegts",
    "loas",
    "truehd",
    "mlp",
    "wav",
    "asf",
)


def build_container_options(*, probe_bitstream: bool = False) -> dict[str, str]:
    """Unless `probe_bitstream`, FFmpeg skips the 25 ms probe for a compressed bitstream inside a WAV file."""
    return {
        "protocol_whitelist": "fd",
        "format_whitelist": _ALLOWED_FORMATS,
        "max_probe_packets": "2500" if probe_bitstream else "4",
    }


def _detect_format(window: Readable) -> str | None:
    """Detect common formats by magic number: FFmpeg's probing takes 5% of a short clip's total time."""
    window.seek(0)
    prefix = window.read(10) or b""
    format_name = "flac" if prefix.startswith(b"fLaC") else None
    if tag_size := get_tag_size(prefix):
        window.seek(tag_size)
        format_name = "mp3" if window.read(2) == b"\xff\xfb" else None
    window.seek(0)
    return format_name


@contextmanager
def open_audio_stream(
    window: Readable, *, probe_bitstream: bool = False, buffer_size: int = 2**15
) -> Iterator[av.AudioStream]:
    try:
        format_name = _detect_format(window)
        container_options = build_container_options(probe_bitstream=probe_bitstream)
        with av.open(
            window, "r", format_name, container_options=container_options, buffer_size=buffer_size
        ) as container:
            stream = container.streams.best("audio")
            if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
                raise DecodeError("no decodable audio stream")
            stream.codec_context.thread_count = 1
            yield stream
    except av.FFmpegError as error:
        raise DecodeError(error.strerror) from error


def get_container(stream: av.AudioStream) -> av.container.InputContainer:
    assert isinstance(stream.container, av.container.InputContainer)
    return stream.container


def get_frame_samples(frame: av.AudioFrame) -> np.ndarray:
    channel_count = frame.layout.nb_channels
    plane: Any = frame.planes[0]  # PyAV's stubs do not declare the buffer protocol
    return np.frombuffer(plane, SAMPLE_TYPES[frame.format.name], frame.samples * channel_count).reshape(
        -1, channel_count
    )


def get_frame_layout(frame: av.AudioFrame) -> ChannelLayout:
    return tuple(channel.name for channel in frame.layout.channels) if frame.layout.nb_channels > 2 else None


def is_metadata_packet(packet: av.Packet) -> bool:
    """Return whether `packet` is a tag. Tags between or after concatenated MP3s fail to decode, but lose no audio."""
    data = bytes(packet)
    return not data.startswith(b"\xff") and any(magic in data for magic in _TAG_MAGIC_NUMBERS)


class PacketInfo(NamedTuple):
    offset: int = 0
    sample_count: int = 0
    prefix: bytes = b""


class StreamHeader:
    def __init__(self, file: FileIO, *, probe_bitstream: bool = False) -> None:
        self._file = file
        head_and_tail = (
            ogg.read_head_and_tail(file) if read_at(file, len(ogg.CAPTURE_PATTERN), 0) == ogg.CAPTURE_PATTERN else None
        )
        source = nullcontext(BytesIO(head_and_tail)) if head_and_tail else open_window(file)
        with source as window, open_audio_stream(window, probe_bitstream=probe_bitstream, buffer_size=2**13) as stream:
            self.metadata = {**stream.metadata, **stream.container.metadata}
            self.rate: int = stream.codec_context.sample_rate
            self.index, self.format, self.codec = stream.index, stream.container.format.name, stream.codec_context.name
            self.bit_rate = stream.codec_context.bit_rate or 0
            self.profile = stream.codec_context.profile if self.codec == "aac" else None
            self.has_encoder_padding = self.codec in ("mp3float", "aac", "opus", "vorbis")  # so the length is inexact
            self.declared_sample_count = round((stream.duration or 0) * (stream.time_base or 0) * self.rate)
            self.seconds = self.declared_sample_count / max(self.rate, 1)
            if not self.declared_sample_count and len(stream.container.streams.audio) == len(stream.container.streams):
                self.seconds = (get_container(stream).duration or 0) / av.time_base
            self.first_packet = PacketInfo()
            with suppress(av.FFmpegError, StopIteration):
                if self.format in ("flac", "mp3"):  # FFmpeg has already buffered the first packet
                    packet = next(get_container(stream).demux(stream))
                    sample_count = round((packet.duration or 0) * packet.time_base * self.rate)
                    self.first_packet = PacketInfo(packet.pos or 0, sample_count, bytes(packet)[:4])

    def has_declared_length(self) -> bool:
        """Return whether the header declares the length. Otherwise FFmpeg estimates it from the first packets."""
        return self.format not in _FORMATS_WITHOUT_LENGTH and (
            self.format != "mp3" or self.read_declared_frame_count() is not None
        )

    def read_declared_frame_count(self) -> int | None:
        """Return an MP3's frame count from the Xing, Info or VBRI frame before its first audio frame."""
        first_packet_offset = self.first_packet.offset
        with open_window(self._file, 0, first_packet_offset) as window:
            start = max(
                [first_packet_offset - _MAX_MP3_FRAME_SIZE, 0, *(tag.stop for tag in find_leading_tags(window))]
            )
        match = _LENGTH_FRAME_PATTERN.search(read_at(self._file, max(first_packet_offset - start, 0), start))
        return int.from_bytes(match[1]) if match else None

    def has_audio_after(self, seconds: float) -> bool:
        """Return whether a packet exists after `seconds`, regardless of the declared duration."""
        with open_window(self._file) as window, suppress(DecodeError), open_audio_stream(window) as stream:
            get_container(stream).seek(int(seconds * av.time_base))
            for packet in get_container(stream).demux(stream):
                if packet.pts is not None and (packet.pts - (stream.start_time or 0)) * packet.time_base > seconds:
                    return True
        return False

    def count_tag_packets(self) -> int:
        with open_window(self._file) as window, open_audio_stream(window) as stream:
            return sum(map(is_metadata_packet, get_container(stream).demux(stream)))
