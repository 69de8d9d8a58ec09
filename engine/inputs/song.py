"""A song as an input describes it, before any of its files is opened."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

# The song fields that a table can provide, and their default column names.
COLUMNS = {
    "id": ("id",),
    "audio": ("audio", "path"),
    "lyrics": ("lyrics", "text"),
    "label": ("label", "genre"),
    "artist": ("artist",),
    "title": ("title",),
    "album": ("album",),
    "duration": ("duration",),
}
ROW_NUMBER_PREFIX = "\0"  # prefix of `Song.row` for a table row that has neither an id nor a file


@dataclass(frozen=True)
class InputOptions:
    """How to read an input."""

    lyrics_dir: str | None = None
    layout: str | None = None
    encoding: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    separator: str | None = None


class Track(NamedTuple):
    """The time range of a cue sheet's track within a file."""

    start: float  # in seconds
    stop: float | None
    genre: str | None = None


class Song(NamedTuple):
    id: str
    origin: str  # the real path of the input that lists the song
    audio: str | None = None  # `audio` and `lyrics` are real paths
    lyrics: str | None = None
    text: str | None = None  # inline lyrics from a table
    row: str | None = None  # the key of a table row that is not identified by its file paths
    label: str | None = None
    artist: str | None = None
    title: str | None = None
    album: str | None = None
    duration: float | None = None
    encoding: str | None = None
    missing_fields: tuple[str, ...] = ("label", "lyrics")  # fields that the input cannot provide
    cells: Mapping[str, Any] | None = None  # the values of the table's extra columns
    given_by: Mapping[str, str] | None = None  # the origin of each field that another input provided
    keeps_lyrics: bool = False  # keep the stored lyrics features, because their source is unavailable
    track: Track | None = None
    problem: str | None = None  # the error message if the song is unreadable
    aliases: tuple[str, ...] = ()  # the cells of an unparsable table row; any of them may be the song's id or path

    @property
    def key(self) -> str:
        return get_source_key(self.origin, self.row, self.audio or self.lyrics, self.track)


@dataclass(frozen=True)
class Input:
    origin: str
    songs: Iterable[Song]
    estimated_song_count: int
    warning: str | None = None  # describes the ignored parts of the input
    columns: Mapping[str, str | None] = field(default_factory=dict)  # a table's extra columns, and their types
    dangling_targets: tuple[str, ...] = ()  # targets of the input's broken symlinks
    is_damaged: bool = False  # true for an archive that could be listed only partially
    metadata_tables: Sequence[str] = ()  # in a directory, the tables that may describe its audio files
    skipped: Counter[str] = field(default_factory=Counter)  # counts by category; updated while `songs` is iterated


def get_source_key(origin: str, row: str | None, path: str | None, track: Sequence[Any] | None) -> str:
    if track:
        return f"{path}\0{track[0]}"
    return path or origin if row is None else f"{origin}\0{row}"


def hash_track(file_hash: str, track: Sequence[Any] | None) -> str:
    return f"{file_hash} {track[0]} {track[1]}" if track else file_hash


def is_numbered_row(row: str | None) -> bool:
    return row is not None and row.startswith(ROW_NUMBER_PREFIX)
