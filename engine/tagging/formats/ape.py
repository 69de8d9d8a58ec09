"""APEv2 tags, at the end of a WavPack, Monkey's Audio, Musepack, TAK or TTA file."""

import struct
from typing import Any, BinaryIO, override

from ...audio.containers.apev2 import FOOTER, get_item_value, read_ape_tag
from .base import EditableTag, Entry, copy_with_replacement

_VERSION, _HAS_HEADER_FLAG, _IS_HEADER_FLAG = 2000, 1 << 31, 1 << 29


class ApeItems(EditableTag):
    ENTRY_NAMES = frozendict(bpm=("BPM",), key=("INITIALKEY",), genre=("GENRE",))

    def __init__(self, source: Any) -> None:
        tag = read_ape_tag(source)
        if not tag.is_intact:
            raise ValueError("damaged APEv2 tag, or unsupported APEv1 tag")
        self._source, self._byte_range = source, tag.byte_range
        self.entries = [(name.upper(), item) for name, item in tag.items]

    @override
    def decode_entry(self, entry: Entry) -> list[str]:
        if (value := get_item_value(entry[1])) is None:
            raise ValueError(f"the APE item {entry[0]} is not text")
        return value.decode(errors="surrogateescape").split("\0")

    @override
    def encode_field(self, field: str, values: list[str]) -> list[Entry]:
        (name,), value = self.ENTRY_NAMES[field], "\0".join(values).encode(errors="surrogateescape")
        return [(name, struct.pack("<II", len(value), 0) + name.encode() + b"\0" + value)]

    @override
    def write_file(self, target: BinaryIO, new_entries: list[Entry], other_entries: list[Entry]) -> None:
        entries = other_entries + new_entries
        items = b"".join(item for _, item in entries)
        header, footer = (
            FOOTER.pack(b"APETAGEX", _VERSION, len(items) + FOOTER.size, len(entries), flags)
            for flags in (_HAS_HEADER_FLAG | _IS_HEADER_FLAG, _HAS_HEADER_FLAG)
        )
        copy_with_replacement(self._source, target, self._byte_range, header + items + footer if entries else b"")
