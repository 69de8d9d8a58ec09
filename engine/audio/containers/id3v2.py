"""Parse an ID3v2 tag into frames and serialize it again, preserving the bytes of each frame."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .file_window import Readable

HEADER_SIZE = 10
_UNSYNCHRONISED, _EXTENDED_HEADER, _FOOTER = 0x80, 0x40, 0x10
_FRAME_ID_PATTERN = re.compile(rb"[A-Z0-9]{3}[A-Z0-9 \0]?")  # some taggers pad a v2.2 id to four bytes
_PADDING_PATTERN = re.compile(rb"\0*")
TEXT_ENCODINGS = ("latin-1", "utf-16", "utf-16-be", "utf-8")  # indexed by a text frame's first byte


class Frame(NamedTuple):
    """A frame with its header. Padding and unparsed bytes have an empty name."""

    name: str
    data: bytes


def decode_syncsafe(data: bytes) -> int:
    return sum(byte << 7 * index for index, byte in enumerate(reversed(data)))


def encode_syncsafe(size: int) -> bytes:
    return bytes(size >> shift & 0x7F for shift in (21, 14, 7, 0))


def get_tag_size(header: bytes) -> int:
    """Return the size of the tag that starts with `header`, or 0 if `header` is not an ID3v2 header."""
    if not header.startswith(b"ID3") or len(header) < HEADER_SIZE:
        return 0
    has_footer = header[3] == 4 and bool(header[5] & _FOOTER)
    return HEADER_SIZE * (1 + has_footer) + decode_syncsafe(header[6:HEADER_SIZE])


def find_leading_tags(file: Readable) -> Iterator[range]:
    """Yield the byte range of each consecutive tag at the start of `file`."""
    start = file.seek(0)
    while size := get_tag_size(file.read(HEADER_SIZE) or b""):
        yield range(start, start + size)
        start = file.seek(start + size)


def _split_frames(body: bytes, version: int, decode_size: Callable[[bytes], int]) -> tuple[list[Frame], bool]:
    """Return the frames, and whether they and zero padding account for all of `body`."""
    id_size, header_size = (3, 6) if version == 2 else (4, 10)
    frames, offset = list[Frame](), 0
    while offset < len(body):
        if padding := _PADDING_PATTERN.match(body, offset)[0]:  # type: ignore[index]  # the pattern always matches
            name, stop = "", offset + len(padding)
        else:
            frame_id = body[offset : offset + id_size]
            stop = offset + header_size + decode_size(body[offset + id_size : offset + 2 * id_size])
            if not _FRAME_ID_PATTERN.fullmatch(frame_id) or stop > len(body):
                # Data after padding may be stale bytes of an older tag, so keep only the frames before the padding.
                frame_count = next((index for index, frame in enumerate(frames) if not frame.name), len(frames))
                parsed_size = sum(len(frame.data) for frame in frames[:frame_count])
                return [*frames[:frame_count], Frame("", body[parsed_size:])], False
            name = frame_id.decode().rstrip(" \0")
        frames.append(Frame(name, body[offset:stop]))
        offset = stop
    return frames, True


@dataclass(frozen=True)
class Id3Tag:
    version: int  # 2, 3 or 4
    flags: int
    frames: list[Frame]
    has_syncsafe_sizes: bool = False

    @classmethod
    def parse(cls, data: bytes) -> Id3Tag:
        """Parse `data`, discarding the extended header and the footer. Raise `ValueError` if the tag is invalid."""
        if not HEADER_SIZE <= get_tag_size(data) <= len(data):
            raise ValueError(f"truncated ID3v2 tag: only {len(data)} bytes")
        version, flags, body = data[3], data[5], data[HEADER_SIZE : HEADER_SIZE + decode_syncsafe(data[6:HEADER_SIZE])]
        if version not in (2, 3, 4) or (
            version == 2 and flags & _EXTENDED_HEADER
        ):  # in v2.2, this bit means compression
            raise ValueError(f"unsupported ID3v2 tag: version={version}, flags={flags:#x}")
        if version < 4 and flags & _UNSYNCHRONISED:  # in v2.4, unsynchronisation is applied per frame
            if re.search(rb"\xff[\xe0-\xff]", body):
                raise ValueError("the ID3v2 tag has the unsynchronisation flag, but its bytes are not unsynchronised")
            body, flags = body.replace(b"\xff\0", b"\xff"), flags & ~_UNSYNCHRONISED
        if flags & _EXTENDED_HEADER and not _FRAME_ID_PATTERN.match(body):
            body = body[decode_syncsafe(body[:4]) if version == 4 else 4 + int.from_bytes(body[:4]) :]
        flags &= ~(_EXTENDED_HEADER | _FOOTER)
        candidates = []
        for is_syncsafe in (True, False) if version == 4 else (False,):  # iTunes wrote non-syncsafe v2.4
            frames, is_complete = _split_frames(body, version, decode_syncsafe if is_syncsafe else int.from_bytes)
            if is_complete:
                return cls(version, flags, frames, is_syncsafe)
            candidates.append(cls(version, flags, frames, is_syncsafe))
        return max(candidates, key=lambda tag: len(tag.frames))

    def serialize(self, frames: Iterable[Frame]) -> bytes:
        """Return the bytes of a tag with `frames`, `self.version` and `self.flags`."""
        body = b"".join(frame.data for frame in frames)
        return b"ID3" + bytes([self.version, 0, self.flags]) + encode_syncsafe(len(body)) + body

    def create_text_frame(self, name: str, values: list[str]) -> Frame:
        text = "\0".join(values)
        # UTF-8 has no byte 0xFF, so it is the same with and without v2.4's unsynchronisation.
        encoding_id = 0 if text.isascii() else 3 if self.version == 4 else 1
        terminator = b"\0\0" if encoding_id == 1 else b"\0"
        payload = bytes([encoding_id]) + terminator.join(value.encode(TEXT_ENCODINGS[encoding_id]) for value in values)
        encoded_size = encode_syncsafe(len(payload)) if self.has_syncsafe_sizes else len(payload).to_bytes(4)
        return Frame(
            name, name.encode() + (encoded_size[1:] if self.version == 2 else encoded_size + b"\0\0") + payload
        )

    def get_payload(self, frame: Frame) -> bytes:
        """Return the frame's content. Raise `ValueError` if the frame is compressed, encrypted or grouped."""
        if self.version == 2:
            return frame.data[6:]
        format_flags, payload = frame.data[9], frame.data[10:]
        if format_flags & (0x4C if self.version == 4 else 0xE0):
            raise ValueError(f"unsupported flags {format_flags:#x} in the ID3v2 frame {frame.name}")
        if self.version == 3:
            return payload
        if format_flags & 0x02 or self.flags & _UNSYNCHRONISED:
            payload = payload.replace(b"\xff\0", b"\xff")
        return payload[4:] if format_flags & 0x01 else payload  # after the data length indicator

    def decode_text(self, frame: Frame, legacy_encoding: str = "latin-1") -> list[str]:
        """Return a text frame's values. Raise `ValueError` if the frame's flags or encoding are unsupported."""
        payload = self.get_payload(frame)
        if not payload[1:].strip(b"\0"):
            return []
        if payload[0] >= len(TEXT_ENCODINGS):
            raise ValueError(f"unknown text encoding {payload[0]} in the ID3v2 frame {frame.name}")
        is_odd_utf16 = payload[0] in (1, 2) and len(payload) % 2 == 0  # the text has a one-byte terminator
        text = payload[1 : -1 if is_odd_utf16 else None].decode(
            (payload[0] and TEXT_ENCODINGS[payload[0]]) or legacy_encoding
        )
        return [value.removeprefix("\ufeff") for value in text.rstrip("\0").split("\0")]
