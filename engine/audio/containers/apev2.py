"""Locate an APEv2 tag and split it into items. Neither tinytag nor FFmpeg reads APEv2 tags in an MP3."""

import io
import struct
from typing import NamedTuple

from .file_window import Readable

ID3V1_SIZE, FOOTER = 128, struct.Struct("<8sIIII8x")
_MAX_TAG_SIZE, _ITEM_HEADER_SIZE = 2**24, 8


class ApeFooter(NamedTuple):
    tag_start: int
    items_range: range
    item_count: int = 0
    version: int = 2000


class ApeTag(NamedTuple):
    byte_range: range  # if there is no tag, an empty range at the offset where a tag would be inserted
    items: list[tuple[str, bytes]]  # each item's key and raw bytes
    is_intact: bool = True


def read_ape_footer(file: Readable, tag_stop: int) -> ApeFooter:
    """Return the footer of the tag that ends at `tag_stop`, or of an empty tag if there is none."""
    file.seek(max(items_stop := tag_stop - FOOTER.size, 0))
    magic, version, size, item_count, flags = FOOTER.unpack((file.read(FOOTER.size) or b"").ljust(FOOTER.size))
    if magic != b"APETAGEX" or not FOOTER.size <= size <= min(tag_stop, _MAX_TAG_SIZE):
        return ApeFooter(tag_stop, range(0))
    header_size = FOOTER.size * (flags >> 31)
    return ApeFooter(max(tag_stop - size - header_size, 0), range(tag_stop - size, items_stop), item_count, version)


def read_ape_tag(file: Readable) -> ApeTag:
    """Read the tag at the end of `file`, or before a trailing ID3v1 tag."""
    stop = file.seek(0, io.SEEK_END)
    if (footer := read_ape_footer(file, stop)).tag_start == stop:
        file.seek(max(stop - ID3V1_SIZE, 0))
        if file.read(3) == b"TAG":
            footer = read_ape_footer(file, stop := max(stop - ID3V1_SIZE, 0))
    file.seek(footer.items_range.start)
    data, offset, items = file.read(len(footer.items_range)) or b"", 0, list[tuple[str, bytes]]()
    while len(items) < footer.item_count and (key_stop := data.find(b"\0", offset + _ITEM_HEADER_SIZE)) > 0:
        item_stop = key_stop + 1 + int.from_bytes(data[offset : offset + 4], "little")
        items.append((data[offset + _ITEM_HEADER_SIZE : key_stop].decode("latin-1"), data[offset:item_stop]))
        offset = item_stop
    is_complete = len(items) == footer.item_count and offset <= len(data) and not data[offset:].strip(b"\0")
    return ApeTag(range(footer.tag_start, stop), items, is_complete and footer.version == 2000)


def get_item_value(item: bytes) -> bytes | None:
    """Return the UTF-8 text of an item, or None for a binary item or a link."""
    return None if item[4] & 0b110 else item[_ITEM_HEADER_SIZE:].partition(b"\0")[2]
