"""Select the tag format from a file's content, and find the fields that have a value in any of the file's tags."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import mutagen

from ..audio.audio_file import AudioFile
from ..audio.containers import id3v2
from ..audio.containers.apev2 import ID3V1_SIZE, read_ape_tag
from ..audio.containers.tags import read_ape_fields
from ..audio.decoding.ffmpeg import StreamHeader
from ..base.errors import InputError, MusicError
from ..base.raw_files import open_regular_file
from .formats.ape import ApeItems
from .formats.base import EditableTag, read_range
from .formats.id3 import ChunkId3, LeadingId3
from .formats.mp4 import Mp4Items
from .formats.vorbis import FlacComments, OggComments

_EMPTY_VALUE = re.compile(r"[\s0.]*")  # some taggers write a tempo of 0
# The names that taggers use, in lower case and without separators.
_ALIASES_BY_FIELD = {
    "bpm": {"bpm", "tbpm", "tbp", "tmpo", "tempo", "fbpm", "beatsperminute"},
    "key": {"key", "tkey", "tke", "initialkey", "musicalkey"},
    "genre": {"genre", "tcon", "tco"},
}


@contextmanager
def translate_tag_errors() -> Iterator[None]:
    try:
        yield
    except (mutagen.MutagenError, ValueError, OverflowError, EOFError, IndexError, struct.error) as error:
        if isinstance(error, MusicError):
            raise
        if isinstance(cause := error.__cause__ or error.__context__, OSError) and cause.errno:
            raise cause from None
        raise InputError(f"cannot edit the tags: {error}") from error


def get_field_name(tag_name: str) -> str | None:
    """Return the field of which `tag_name` is an alias, or None."""
    normalized_name = re.sub(r"[\W_]", "", tag_name.lower())
    return next((field for field, aliases in _ALIASES_BY_FIELD.items() if normalized_name in aliases), None)


def load_tag(stream: Any) -> EditableTag:
    """Return the editable tag of `stream`, a file object whose `name` is its path."""
    id3_ranges = list(id3v2.find_leading_tags(stream))
    stream_start = id3_ranges[-1].stop if id3_ranges else 0
    with open_regular_file(stream.name) as file:
        container_format = StreamHeader(file).format.partition(",")[0]
    match container_format, read_range(stream, range(stream_start, stream_start + 4)):
        case "flac", b"fLaC":
            return FlacComments(stream, stream_start)
        case "tta", _ if not id3_ranges and read_ape_tag(stream).byte_range:
            return ApeItems(stream)
        case "mp3" | "aac" | "tta", _:
            return LeadingId3(stream, id3_ranges[0] if id3_ranges else range(0))
        case "wv" | "ape" | "mpc" | "mpc8" | "tak", _:
            return ApeItems(stream)
        case _ if id3_ranges:
            raise InputError(f"tags cannot be written to the format {container_format} with a leading ID3 tag")
        case "wav" | "aiff", b"RIFF" | b"FORM":
            return ChunkId3(stream)
        case "ogg", _:
            return OggComments(stream)
        case "mov", _:
            return Mp4Items(stream)
        case _, magic:
            raise InputError(f"tags cannot be written to the format {'RF64' if magic == b'RF64' else container_format}")


def _read_id3_texts(stream: Any) -> Iterator[tuple[str, str]]:
    """Yield the text frames of all leading ID3v2 tags, and of an appended ID3v2 tag."""
    byte_ranges, file_size = list(id3v2.find_leading_tags(stream)), stream.seek(0, io.SEEK_END)
    for stop in file_size, file_size - ID3V1_SIZE:
        footer = read_range(stream, range(max(stop - id3v2.HEADER_SIZE, 0), stop))
        if footer.startswith(b"3DI"):
            byte_ranges.append(range(max(stop - id3v2.get_tag_size(b"ID3" + footer[3:]), 0), stop))
    for byte_range in byte_ranges:
        tag = id3v2.Id3Tag.parse(read_range(stream, byte_range))
        for frame in tag.frames:
            with suppress(ValueError):
                if frame.name.startswith("T") and (texts := tag.decode_text(frame)):
                    name = texts.pop(0) if frame.name in ("TXXX", "TXX") else frame.name
                    yield name, "".join(texts)


def find_populated_fields(stream: Any, tag: EditableTag) -> set[str]:
    """Return the fields that have a value in any tag and under any alias, such as BPM in an MP3's APEv2 tag."""
    with open_regular_file(stream.name) as file:
        has_genre = bool(AudioFile(file).read_tags().genre)
        texts = [*StreamHeader(file).metadata.items(), *_read_id3_texts(stream)]
        texts += [
            (name, "".join(values)) for name, values in (*read_ape_fields(file).items(), *tag.get_values().items())
        ]
    populated_fields = {get_field_name(name) for name, text in texts if not _EMPTY_VALUE.fullmatch(text)}
    # The genre comes from the tag reader, which filters out placeholders such as "Unknown".
    return {field for field in populated_fields if field in ("bpm", "key")} | ({"genre"} if has_genre else set())
