"""Read an audio file's tags with tinytag, falling back to FFmpeg for formats that tinytag does not support."""

import io
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from io import FileIO

lazy from tinytag import TinyTag, TinyTagException

from ...base.labels import join_classes, join_names
from ...base.raw_files import HEADER_BUFFER_SIZE
from .apev2 import get_item_value, read_ape_tag
from .chunks import CHUNK_HEADERS, ID3_CHUNK_NAMES, read_chunks
from .file_window import Readable, open_window
from .id3v2 import Id3Tag, find_leading_tags

type TagFields = Mapping[str, list[str]]  # by lower-case name
_PLACEHOLDER_PATTERN = re.compile(r"(?i)\W*(?:unknown(?: (?:artist|genre|album))?|other|none|n/a|genre|255)\W*")
_GENRE_REFERENCE_PATTERN = re.compile(r"(?:^|(?<=\)))\((\d{1,3}|RX|CR)\)")
_GENRE_KEYWORDS = {"RX": "Remix", "CR": "Cover"}
_LYRICS_FIELD_PATTERN = re.compile(r"(?:wm/|(?:un)?synced ?)?lyrics(?:[-:].*)?")


@dataclass(frozen=True)
class AudioTags:
    artist: str | None = None
    title: str | None = None
    album: str | None = None
    genre: str | None = None
    lyrics: str | None = None

    def to_track_tags(self, genre: str | None) -> AudioTags:
        """Return the tags for one track of the file, without the file's title and lyrics."""
        return AudioTags(self.artist, None, self.album, join_classes(_split_values([genre or ""])) or self.genre)


def _split_values(values: Iterable[str]) -> list[str]:
    parts = (part.strip() for value in values for part in re.split("[;\0]", value))
    return [part for part in parts if part and not _PLACEHOLDER_PATTERN.fullmatch(part)]


def parse_tag_fields(fields: TagFields) -> AudioTags:
    def get_first_value(name: str) -> str | None:
        return next(filter(None, (value.partition("\0")[0].strip() for value in fields.get(name, ()))), None)

    artists = _split_values(fields.get("artist", ())) or _split_values(
        fields.get("albumartist") or fields.get("album_artist", ())
    )
    lyrics = (
        value for name in sorted(fields, key=len) if _LYRICS_FIELD_PATTERN.fullmatch(name) for value in fields[name]
    )
    album = get_first_value("album")
    return AudioTags(
        join_names(artists),
        get_first_value("title"),
        None if _PLACEHOLDER_PATTERN.fullmatch(album or "") else album,
        join_classes(_split_values(fields.get("genre", ()))),
        next((text for text in lyrics if text.strip()), None),
    )


def _read_ape_fields_and_size(file: Readable, size: int) -> tuple[TagFields, int]:
    """Return the APEv2 text fields, and the file size without a trailing APEv2 tag."""
    tag = read_ape_tag(file)
    values = {name.lower().replace(" ", ""): get_item_value(item) for name, item in tag.items}
    fields = {name: [] if value is None else [value.decode(errors="replace")] for name, value in values.items()}
    return fields, tag.byte_range.start if tag.byte_range.stop == size else size


def read_ape_fields(file: FileIO) -> TagFields:
    with open_window(file) as window:
        return _read_ape_fields_and_size(window, window.seek(0, io.SEEK_END))[0]


def _get_legacy_encoding(encoding: str | None) -> str:
    """Return the encoding of frames declared as Latin-1, which taggers often wrote in the system code page."""
    return encoding if encoding and not encoding.startswith("utf") else "cp1252"


def _read_id3_genres(file: Readable, encoding: str | None) -> list[str]:
    """Return all genres of an ID3v2 frame such as "(4)Eurodisco" or "(17)(8)". tinytag keeps only the first."""
    file.seek(0)
    if file.read(4) in CHUNK_HEADERS:
        byte_ranges = [chunk.content for chunk in read_chunks(file) if chunk.name in ID3_CHUNK_NAMES]
    else:
        byte_ranges = list(find_leading_tags(file))
    genres: list[str] = []
    for byte_range in byte_ranges:
        file.seek(byte_range.start)
        with suppress(ValueError):
            tag = Id3Tag.parse(file.read(len(byte_range)) or b"")
            frames = [frame for frame in tag.frames if frame.name in ("TCON", "TCO")]
            genres += [text for frame in frames for text in tag.decode_text(frame, _get_legacy_encoding(encoding))]
    if not any(map(_GENRE_REFERENCE_PATTERN.match, genres)):
        return []
    genre_parts = [part for text in genres for part in _GENRE_REFERENCE_PATTERN.split(text) if part]
    # tinytag maps genre numbers to names, for each value of a v2.4 frame.
    tag = Id3Tag(version=4, flags=0, frames=[], has_syncsafe_sizes=True)
    frame = tag.create_text_frame("TCON", [_GENRE_KEYWORDS.get(part, part) for part in genre_parts])
    genre_names = TinyTag.get(file_obj=io.BytesIO(tag.serialize([frame])), duration=False).as_dict().get("genre")
    return genre_names if isinstance(genre_names, list) else []


def _read_with_tinytag(file: FileIO, encoding: str | None) -> TagFields | None:
    with open_window(file) as window:
        prefix, size = window.read(6) or b"", window.seek(0, io.SEEK_END)
        ape_fields, size = (
            _read_ape_fields_and_size(window, size) if prefix.startswith((b"ID3", b"\xff")) else ({}, size)
        )
        if prefix.startswith(b"ID3") and prefix[5:] >= b"\x80":  # unsynchronised, which tinytag does not decode
            return None
        window.truncate(size)
        window.seek(0)
        try:
            buffered_reader = io.BufferedReader(window, HEADER_BUFFER_SIZE)
            tag = TinyTag.get(file_obj=buffered_reader, duration=False, encoding=_get_legacy_encoding(encoding))
        except TinyTagException:
            return ape_fields or None
    fields = {name: value for name, value in tag.as_dict().items() if isinstance(value, list)}
    return {**ape_fields, **fields} if prefix.startswith(b"ID3") else {**fields, **ape_fields}  # ID3v1 truncates values


def read_tags(
    file: FileIO, encoding: str | None, read_ffmpeg_tags: Callable[[], Mapping[str, str]], *, is_mp4: bool
) -> AudioTags:
    """Read the tags. If `is_mp4`, also use FFmpeg: tinytag skips all fields after an empty one, such as a cover."""
    fields = _read_with_tinytag(file, encoding)
    if fields is None or fields.get("genre"):
        with open_window(file) as window:
            genres = _read_id3_genres(window, encoding)
    else:
        genres = []
    overrides = {"genre": genres} if genres else {}
    if fields is not None and not is_mp4 and "\ufffd" not in repr(tags := parse_tag_fields({**fields, **overrides})):
        return tags

    def decode_legacy_text(value: str) -> str:
        """Decode `value` again if it has lone surrogates, which PyAV uses for bytes that are not UTF-8."""
        is_legacy = re.search("[\udc80-\udcff]", value)
        return (
            value.encode(errors="surrogateescape").decode(_get_legacy_encoding(encoding), "replace")
            if is_legacy
            else value
        )

    ffmpeg_fields = {name.lower(): [decode_legacy_text(value)] for name, value in read_ffmpeg_tags().items()}
    valid_fields = {
        name: values
        for name, values in (fields or {}).items()
        if "\ufffd" not in "".join(values) or name not in ffmpeg_fields
    }
    return parse_tag_fields(ffmpeg_fields | valid_fields | overrides)
