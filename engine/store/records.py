"""Store metadata: each row's provenance (`Record`), and the songs whose extraction failed (`Failure`)."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from ..inputs.song import get_source_key

ATTACHED_ORIGIN = "<attached>"  # sentinel origin: the value was set by `attach`
UNKNOWN = "<unknown>"  # sentinel for an origin or a hash that was not recorded
ANY_FIELD = "*"  # wildcard key in the `given_by` of a record in store format 1
NOT_COMPUTED, OUTDATED = 0, -1  # sentinel revisions


class Record(NamedTuple):
    """A row's provenance. Serialized as a JSON list, so the field order is part of the store format."""

    id: str
    origin: str  # the input that lists the song
    row: str | None = None  # the key of a table row that its file paths do not identify
    audio: str | None = None
    audio_size: int | None = None  # sizes and mtimes (`_time`, in ns) are None if the file could not be read or decoded
    audio_time: int | None = None
    audio_hash: str | None = None
    lyrics: str | None = None
    lyrics_size: int | None = None
    lyrics_time: int | None = None
    lyrics_hash: str | None = None  # the hash of the lyrics file, or of the lyrics text in a table cell
    encoding: str | None = None
    label: str | None = None  # label, artist, title, duration and album are from the inputs, not from tags
    artist: str | None = None
    title: str | None = None
    duration: float | None = None
    revisions: str = ""  # space-separated, in `Manifest.computed_sets` order; omits sets that were added later
    seconds: float | None = None  # the audio duration
    audio_notes: Any = ()  # a sequence of strings
    lyrics_notes: Any = ()
    album: str | None = None
    cells_hash: str | None = None  # the hash of the song's cells in the table's user-defined columns
    given_by: Any = None  # maps each field provided by an input other than `origin` to the provider's origin
    track: Any = None  # (start, stop, genre) of a cue sheet track
    # The hash of the audio file without tags; None if `audio_hash` covers only some byte ranges.
    payload_hash: str | None = None

    @property
    def key(self) -> str:
        return get_source_key(self.origin, self.row, self.audio or self.lyrics, self.track)


def join_revisions(revisions: Iterable[int]) -> str:
    return " ".join(map(str, revisions))


@lru_cache(maxsize=256)
def split_revisions(revisions: str, set_names: tuple[str, ...]) -> dict[str, int]:
    return dict.fromkeys(set_names, NOT_COMPUTED) | dict(zip(set_names, map(int, revisions.split()), strict=False))


class Failure(NamedTuple):
    """A song that could not be extracted.

    Attributes
    ----------
    id, path, reason : str
    """

    id: str
    path: str
    reason: str
    # The state of the song's files at the failure; the song is retried when it changes, or in every run if None.
    stamp: str | None = None
