"""ID3v2 tags: at the start of an MP3, AAC or TTA file, and in a chunk of a WAV or AIFF file."""

import io
import os
from contextlib import suppress
from typing import Any, BinaryIO, override

from mutagen import id3

from ...audio.containers.chunks import CHUNK_HEADER_SIZE, CHUNK_HEADERS, ID3_CHUNK_NAMES, read_chunks
from ...audio.containers.id3v2 import Frame, Id3Tag
from .base import EditableTag, Entry, copy_with_replacement, read_range

_EMPTY_TAG = Id3Tag(version=3, flags=0, frames=[])  # more players read v2.3 than v2.4


def _convert_id3v1(source: BinaryIO) -> Id3Tag:
    """Return an ID3v2 tag with the ID3v1 fields of `source`, since players ignore ID3v1 if ID3v2 is present."""
    source.seek(0)
    with suppress(id3.ID3NoHeaderError):
        id3.ID3(source, v2_version=3).save(buffer := io.BytesIO(), v1=id3.ID3v1SaveOptions.REMOVE, v2_version=3)
        return Id3Tag.parse(buffer.getvalue())
    return _EMPTY_TAG


class LeadingId3(EditableTag):
    ENTRY_NAMES = frozendict(bpm=("TBPM", "TBP"), key=("TKEY", "TKE"), genre=("TCON", "TCO"))

    def __init__(self, source: BinaryIO, byte_range: range, tag: Id3Tag | None = None) -> None:
        """`byte_range` is empty if `source` has no tag."""
        self._source, self._byte_range = source, byte_range
        self._tag = tag or (Id3Tag.parse(read_range(source, byte_range)) if byte_range else _convert_id3v1(source))
        self.entries = [*self._tag.frames]
        frame_ids = [names[self._tag.version == 2].encode() for names in self.ENTRY_NAMES.values()]
        if any(frame_id in frame.data for frame in self._tag.frames if not frame.name for frame_id in frame_ids):
            raise ValueError("the ID3v2 tag has a BPM, key or genre frame after a damaged frame")

    @override
    def decode_entry(self, entry: Entry) -> list[str]:
        return self._tag.decode_text(Frame(*entry))

    @override
    def format_values(self, values: list[str]) -> list[str]:
        """Concatenate multiple values for versions before 2.4, in which a NUL terminates the text."""
        return ["; ".join(values)] if values and self._tag.version < 4 else values

    @override
    def encode_field(self, field: str, values: list[str]) -> list[Entry]:
        return [self._tag.create_text_frame(self.ENTRY_NAMES[field][self._tag.version == 2], values)]

    def _serialize(self, new_entries: list[Entry], other_entries: list[Entry]) -> bytes:
        # New frames come first, since readers stop at padding or at a frame that they cannot parse.
        frames = [Frame(*entry) for entry in new_entries + other_entries]
        return self._tag.serialize(frames) if frames else b""

    @override
    def write_file(self, target: BinaryIO, new_entries: list[Entry], other_entries: list[Entry]) -> None:
        copy_with_replacement(self._source, target, self._byte_range, self._serialize(new_entries, other_entries))


class ChunkId3(LeadingId3):
    def __init__(self, source: Any) -> None:
        magic, file_size = read_range(source, range(4)), source.seek(0, os.SEEK_END)
        self._header_struct = CHUNK_HEADERS[magic]
        self._magic, self._declared_size = self._header_struct.unpack(read_range(source, range(CHUNK_HEADER_SIZE)))
        declared_stop = CHUNK_HEADER_SIZE + self._declared_size
        chunks = [chunk for chunk in read_chunks(source) if chunk.start < declared_stop]
        if not chunks or declared_stop > file_size + 1 or not 0 <= chunks[-1].padded_stop - declared_stop <= 1:
            raise ValueError(
                "the header's chunk sizes do not match the file size, as when audio is written to a pipe; "
                "re-encode the file"
            )
        if chunk := next((chunk for chunk in chunks if chunk.name in ID3_CHUNK_NAMES), None):
            self._chunk_name, tag = chunk.name, Id3Tag.parse(read_range(source, chunk.content))
            byte_range = range(chunk.start, min(chunk.padded_stop, declared_stop))
        else:
            self._chunk_name, tag = ID3_CHUNK_NAMES[magic == b"FORM"], _EMPTY_TAG
            byte_range = range(min(declared_stop, file_size), declared_stop)
        super().__init__(source, byte_range, tag)

    @override
    def write_file(self, target: BinaryIO, new_entries: list[Entry], other_entries: list[Entry]) -> None:
        tag = self._serialize(new_entries, other_entries)
        chunk = self._header_struct.pack(self._chunk_name, len(tag)) + tag + bytes(len(tag) % 2) if tag else b""
        replacement = bytes(self._byte_range.start % 2) + chunk  # the previous chunk may lack its pad byte
        if (declared_size := self._declared_size + len(replacement) - len(self._byte_range)) >= 2**32:
            raise ValueError("the tagged file would exceed the format's size limit of 4 GiB")
        copy_with_replacement(self._source, target, self._byte_range, replacement)
        target.seek(0)
        target.write(self._header_struct.pack(self._magic, declared_size))
