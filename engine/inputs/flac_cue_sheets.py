"""A cue sheet inside a FLAC file, as the tag CUESHEET or as a metadata block."""

import struct
from contextlib import suppress
from itertools import pairwise
from typing import IO

from ..audio.containers.id3v2 import get_tag_size
from ..base.errors import MusicError
from ..base.song_files import open_stream
from ..lyrics.decoding import decode_text
from .cue_sheets import CueTrack, parse_cue_sheet
from .song import Track

_STREAM_INFO_BLOCK, _COMMENT_BLOCK, _CUE_SHEET_BLOCK, _MAX_BLOCK_COUNT = 0, 4, 5, 64
_TRACK_STRUCT, _INDEX_STRUCT = struct.Struct(">QB12xB13xB"), struct.Struct(">QB3x")
_TRACK_COUNT_OFFSET, _DATA_TRACK_FLAG = 395, 0x80


def _read_blocks(stream: IO[bytes]) -> dict[int, bytes]:
    stream.seek(get_tag_size(stream.read(10)))
    blocks = {}
    for _ in range(_MAX_BLOCK_COUNT if stream.read(4) == b"fLaC" else 0):
        (header,) = struct.unpack(">I", stream.read(4))
        if (block_type := header >> 24 & 0x7F) in (_STREAM_INFO_BLOCK, _COMMENT_BLOCK, _CUE_SHEET_BLOCK):
            blocks[block_type] = stream.read(header & 0xFFFFFF)
        elif not header >> 31:
            stream.seek(header & 0xFFFFFF, 1)
        if header >> 31:
            break
    return blocks


def _parse_cue_sheet_comment(comments: bytes, encoding: str | None) -> list[CueTrack]:
    if (start := comments.lower().find(b"cuesheet=")) < 4:
        return []
    content = comments[start : start + int.from_bytes(comments[start - 4 : start], "little")].partition(b"=")[2]
    tracks_by_file = parse_cue_sheet(decode_text(content, None if _is_utf8(content) else encoding))
    return next(iter(tracks_by_file.values())) if len(tracks_by_file) == 1 else []


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content


def _parse_cue_sheet_block(block: bytes, sample_rate: int) -> list[CueTrack]:
    byte_offset, start_times = _TRACK_COUNT_OFFSET + 1, []
    for _ in range(block[_TRACK_COUNT_OFFSET] - 1):  # the last track is the lead-out
        track_sample_offset, _, flags, index_count = _TRACK_STRUCT.unpack_from(block, byte_offset)
        byte_offset += _TRACK_STRUCT.size + index_count * _INDEX_STRUCT.size
        index_points = _INDEX_STRUCT.iter_unpack(block[byte_offset - index_count * _INDEX_STRUCT.size : byte_offset])
        if not flags & _DATA_TRACK_FLAG:
            start_times.append(
                (track_sample_offset + next((index_offset for index_offset, number in index_points if number == 1), 0))
                / sample_rate
            )
    numbered_ranges = enumerate(pairwise([*start_times, None]), 1)
    return [CueTrack(number, Track(start or 0, stop), None, None, None) for number, (start, stop) in numbered_ranges]


def read_embedded_tracks(path: str, encoding: str | None) -> list[CueTrack]:
    """Return the embedded cue sheet's tracks, if there are several. The audio decoder reports read errors later."""
    with suppress(OSError, MusicError, struct.error, IndexError, ZeroDivisionError):
        with open_stream(path) as stream:
            blocks = _read_blocks(stream)
        (packed_fields,) = struct.unpack_from(">Q", blocks.get(_STREAM_INFO_BLOCK, b""), 10)
        sample_rate, sample_count = packed_fields >> 44, packed_fields & (2**36 - 1)
        tracks = _parse_cue_sheet_comment(blocks.get(_COMMENT_BLOCK, b""), encoding) or _parse_cue_sheet_block(
            blocks.get(_CUE_SHEET_BLOCK, b""), sample_rate
        )
        # A single track that was split from an album often keeps the album's sheet.
        if len(tracks) > 1 and (not sample_count or tracks[-1].track.start < sample_count / sample_rate):
            return tracks
    return []
