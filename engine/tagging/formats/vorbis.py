"""Vorbis comments, in a FLAC metadata block or in the second packet of an Ogg stream."""

import shutil
from typing import BinaryIO, override

from mutagen.ogg import OggPage

from .base import EditableTag, Entry, copy_with_replacement, read_range

_COMMENT_BLOCK_TYPE, _LAST_BLOCK_FLAG, _MAX_BLOCK_SIZE = 4, 0x80, 2**24 - 1
# Maps the magic bytes of the first packet to the offset of the comments in the second packet.
_OGG_PREFIX_SIZES = {b"\x01vorbis": 7, b"OpusHead": 8, b"Speex   ": 0, b"\x7fFLAC": 4}


def _encode_size(size: int) -> bytes:
    return size.to_bytes(4, "little")


def _create_flac_block(type_and_flag: int, content: bytes) -> bytes:
    if len(content) > _MAX_BLOCK_SIZE:
        raise ValueError("the comments would exceed the FLAC metadata block limit of 16 MiB")
    return bytes([type_and_flag]) + len(content).to_bytes(3) + content


class _VorbisComments(EditableTag):
    ENTRY_NAMES = frozendict(bpm=("BPM",), key=("INITIALKEY",), genre=("GENRE",))

    def __init__(self, data: bytes) -> None:
        count_offset = 4 + int.from_bytes(data[:4], "little")
        self._vendor, self.entries, offset = data[:count_offset], [], count_offset + 4
        for _ in range(int.from_bytes(data[count_offset:offset], "little")):
            stop = offset + 4 + int.from_bytes(data[offset : offset + 4], "little")
            if stop > len(data):
                raise ValueError("truncated Vorbis comments")
            comment, offset = data[offset + 4 : stop], stop
            self.entries.append((comment.partition(b"=")[0].upper().decode("latin-1"), comment))
        self._trailer = data[offset:]  # a framing bit, padding, or Opus's binary data

    @override
    def decode_entry(self, entry: Entry) -> list[str]:
        return [entry[1].partition(b"=")[2].decode(errors="surrogateescape")]

    @override
    def encode_field(self, field: str, values: list[str]) -> list[Entry]:
        (name,) = self.ENTRY_NAMES[field]
        return [(name, f"{name}={value}".encode(errors="surrogateescape")) for value in values]

    def _serialize(self, entries: list[Entry]) -> bytes:
        comments = b"".join(_encode_size(len(comment)) + comment for _, comment in entries)
        return self._vendor + _encode_size(len(entries)) + comments + self._trailer


class FlacComments(_VorbisComments):
    def __init__(self, source: BinaryIO, stream_start: int) -> None:
        self._source, offset = source, stream_start + len(b"fLaC")
        while len(header := read_range(source, range(offset, offset + 4))) == 4:
            self._block_range, self._block_type = range(offset, offset + 4 + int.from_bytes(header[1:])), header[0]
            self._has_comments = self._block_type & ~_LAST_BLOCK_FLAG == _COMMENT_BLOCK_TYPE
            if self._has_comments or self._block_type & _LAST_BLOCK_FLAG:
                super().__init__(read_range(source, self._block_range[4:]) if self._has_comments else bytes(8))
                return
            offset = self._block_range.stop
        raise ValueError("truncated FLAC metadata")

    @override
    def write_file(self, target: BinaryIO, new_entries: list[Entry], other_entries: list[Entry]) -> None:
        block_type = _COMMENT_BLOCK_TYPE | self._block_type & _LAST_BLOCK_FLAG
        blocks = _create_flac_block(block_type, self._serialize(other_entries + new_entries))
        if not self._has_comments:  # append the comment block after the last metadata block
            content = read_range(self._source, self._block_range[4:])
            blocks = _create_flac_block(self._block_type & ~_LAST_BLOCK_FLAG, content) + blocks
        copy_with_replacement(self._source, target, self._block_range, blocks)


class OggComments(_VorbisComments):
    def __init__(self, source: BinaryIO) -> None:
        source.seek(0)
        self._source, first_page, self._pages = source, OggPage(source), list[OggPage]()
        header = b"".join(first_page.packets[:1])
        prefix_size = next((size for magic, size in _OGG_PREFIX_SIZES.items() if header.startswith(magic)), None)
        if prefix_size is None or len(first_page.packets) > 1:
            raise ValueError("the first Ogg stream is not Vorbis, Opus, Speex or FLAC")
        while not self._pages or not (self._pages[-1].complete or len(self._pages[-1].packets) > 1):
            if (page := OggPage(source)).serial == first_page.serial:
                self._pages.append(page)
        packet, *self._next_packets = OggPage.to_packets(self._pages)
        self._prefix, self._is_flac = packet[:prefix_size], header.startswith(b"\x7fFLAC")
        super().__init__(packet[prefix_size:])

    @override
    def write_file(self, target: BinaryIO, new_entries: list[Entry], other_entries: list[Entry]) -> None:
        comments = self._serialize(other_entries + new_entries)
        packet = _create_flac_block(self._prefix[0], comments) if self._is_flac else self._prefix + comments
        self._source.seek(0)
        shutil.copyfileobj(self._source, target)
        OggPage.replace(
            target, self._pages, OggPage.from_packets([packet, *self._next_packets], self._pages[0].sequence)
        )
