"""The store's rows at the start of a run, indexed by every key that can identify a song."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from ..inputs.song import Song, is_numbered_row
from ..store.records import Record

type ContentKey = tuple[int | None, str | None]  # the size and hash of the audio, or of the lyrics if there is no audio


def get_content_key(record: Record) -> ContentKey:
    return (record.audio_size, record.audio_hash) if record.audio else (record.lyrics_size, record.lyrics_hash)


def is_same_track_span(song: Song, record: Record) -> bool:
    return (song.track and [*song.track[:2]]) == (record.track and [*record.track[:2]])


def get_source_path(record: Record) -> str:
    return record.audio or record.lyrics or record.origin


class StoreIndex:
    def __init__(self, records_by_part: Iterable[tuple[str, list[Record]]] = ()) -> None:
        self.by_id: dict[str, Record] = {}
        self.part_name_by_id: dict[str, str] = {}
        for part_name, records in records_by_part:
            self.by_id.update((record.id, record) for record in records)
            self.part_name_by_id.update((record.id, part_name) for record in records)
        self.by_key = {record.key: record for record in self.by_id.values()}
        self._missing_audio: dict[str | None, list[Record]] | None = None

    def find_missing_audio(self, is_missing: Callable[[str], bool]) -> dict[str | None, list[Record]]:
        """Return the rows whose audio file is missing, by payload hash."""
        if self._missing_audio is None:
            self._missing_audio = {}
            for path, record in self.by_audio.items():
                if path and record.payload_hash and is_missing(path):
                    self._missing_audio.setdefault(record.payload_hash, []).append(record)
        return self._missing_audio

    @cached_property
    def by_audio(self) -> dict[str | None, Record]:
        return {record.audio: record for record in self.by_id.values() if record.audio and not record.track}

    @cached_property
    def by_lyrics(self) -> dict[str | None, Record]:
        """Lyrics-only rows take precedence over rows with audio."""
        records = sorted(
            (record for record in self.by_id.values() if record.lyrics), key=lambda record: not record.audio
        )
        return {record.lyrics: record for record in records}

    @cached_property
    def sizes_and_text_hashes(self) -> set[int | str | None]:
        """The size of each row's primary file, or the hash of a text in a table."""
        return {size or digest for size, digest in map(get_content_key, self.by_id.values())}

    @cached_property
    def numbered_rows(self) -> dict[tuple[str | None, ...], list[Record]]:
        """Table rows identified only by row number, keyed by text hash, title and artist, in reverse row order."""
        records_by_text: dict[tuple[str | None, ...], list[Record]] = defaultdict(list)
        numbered_records = (
            record for record in self.by_id.values() if is_numbered_row(record.row) and not record.audio
        )
        for record in sorted(numbered_records, key=lambda record: -int((record.row or "")[1:])):
            records_by_text[record.lyrics_hash, record.title, record.artist].append(record)
        return records_by_text

    @cached_property
    def row_count_by_origin(self) -> Counter[str]:
        return Counter(record.origin for record in self.by_id.values())
