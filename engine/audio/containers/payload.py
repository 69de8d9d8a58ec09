"""Hash an audio file without its tags, to distinguish a tag edit from a change to the audio.

All bytes not known to be tags are hashed, so an unrecognised layout costs only a redundant decode.
"""

import io
import struct
from collections.abc import Iterator
from io import FileIO

import xxhash

from . import ogg
from .apev2 import ID3V1_SIZE, read_ape_footer
from .file_window import Readable, open_window
from .id3v2 import get_tag_size

_CHUNK_SIZE, _EDIT_LIST_SIZE = 2**18, 36


def _read_at(window: Readable, offset: int, byte_count: int) -> bytes:
    window.seek(max(offset, 0))
    return window.read(byte_count) or b""


def _iter_chunks(window: Readable, start: int, stop: int) -> Iterator[bytes]:
    return (_read_at(window, offset, min(_CHUNK_SIZE, stop - offset)) for offset in range(start, stop, _CHUNK_SIZE))


def _iter_bytes_between_tags(window: Readable, size: int) -> Iterator[bytes]:
    start = get_tag_size(_read_at(window, 0, 10))
    if _read_at(window, start, 4) == b"fLaC":
        start += 4
        while block_header := _read_at(window, start, 4):
            start += 4 + int.from_bytes(block_header[1:])
            if block_header[0] >= 0x80 or not any(block_header):  # the last block, or a corrupt file
                break
    if _read_at(window, size - ID3V1_SIZE, 3) == b"TAG":
        size -= ID3V1_SIZE
    return _iter_chunks(window, start, read_ape_footer(window, size).tag_start)


def _iter_mp4_payload(window: Readable, size: int) -> Iterator[bytes]:
    """Yield the samples, and the edit list that selects which of them are played."""
    offset = 0
    while offset < size:
        header = _read_at(window, offset, 16)
        box_size = int.from_bytes(header[8:] if header.startswith(b"\0\0\0\1") else header[:4])
        stop = min(offset + box_size, size) if box_size >= 8 else size
        if header[4:8] == b"moov":
            yield _read_at(window, offset, stop - offset).partition(b"elst")[2][:_EDIT_LIST_SIZE]
        elif header[4:8] not in (b"free", b"skip"):
            yield from _iter_chunks(window, offset, stop)
        offset = stop


def _iter_riff_payload(window: Readable, size: int) -> Iterator[bytes]:
    """Yield the non-tag chunks of a WAV or AIFF file."""
    offset, size_format = 12, "<I" if _read_at(window, 0, 4) == b"RIFF" else ">I"
    while len(header := _read_at(window, offset, 8)) == 8:
        (chunk_size,) = struct.unpack(size_format, header[4:])
        stop = min(offset + 8 + chunk_size, size) if chunk_size else size
        if header[:4] not in (b"id3 ", b"ID3 ", b"LIST"):
            yield from _iter_chunks(window, offset, stop)
        offset = stop + chunk_size % 2


def _iter_ogg_payload(window: Readable, size: int) -> Iterator[bytes]:
    """Yield the bodies of the first page and the audio pages. Page numbers in headers depend on the tag size."""
    offset, is_audio, buffer = 0, False, b""
    for chunk in _iter_chunks(window, 0, size):
        buffer, start, bodies = buffer + chunk, 0, []
        while buffer.startswith(ogg.CAPTURE_PATTERN, start):
            page = ogg.OggPage.parse(buffer[start : start + ogg.MAX_HEADER_SIZE])
            if start + page.size > len(buffer):
                break
            is_audio |= page.granule_position > 0
            if is_audio or not offset:
                bodies.append(buffer[start + page.header_size : start + page.size])
            start, offset = start + page.size, offset + page.size
        yield b"".join(bodies)
        if not ogg.CAPTURE_PATTERN.startswith((buffer := buffer[start:])[: len(ogg.CAPTURE_PATTERN)]):
            break
    yield from _iter_chunks(window, offset, size)


_PAYLOAD_ITERATORS_BY_MAGIC = {
    ogg.CAPTURE_PATTERN[:4]: _iter_ogg_payload,
    b"RIFF": _iter_riff_payload,
    b"FORM": _iter_riff_payload,
}


def compute_payload_hash(file: FileIO) -> str | None:
    hasher, hashed_size = xxhash.xxh3_64(), 0
    with open_window(file) as window:
        prefix, size = _read_at(window, 0, 8), window.seek(0, io.SEEK_END)
        iter_payload = (
            _iter_mp4_payload
            if prefix[4:] == b"ftyp"
            else _PAYLOAD_ITERATORS_BY_MAGIC.get(prefix[:4], _iter_bytes_between_tags)
        )
        for chunk in iter_payload(window, size):
            hasher.update(chunk)
            hashed_size += len(chunk)
    return hasher.hexdigest() if hashed_size else None
