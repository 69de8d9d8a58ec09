"""The audio files that a store records as single songs. If unchanged, they need no search for embedded cue sheets."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ..base.errors import MusicError
from ..base.paths import is_table
from ..base.song_files import stat_file
from ..extractor.feature_set import SONG_FINGERPRINT
from ..store.reader import StoreReader
from ..store.records import split_revisions


class KnownFiles:
    def __init__(self, store: Path) -> None:
        self._store = store

    @cached_property
    def _stat_by_path(self) -> dict[str | None, tuple[int | None, int | None]]:
        with suppress(MusicError):  # the store is new or corrupt; the writer reports corruption
            reader = StoreReader.open(self._store)
            return {
                record.audio: (record.audio_size, record.audio_time)
                for record in reader.iter_records()
                if not record.track and not is_table(record.origin)
                # Releases that predate `SONG_FINGERPRINT` did not search files for cue sheets.
                if split_revisions(record.revisions, reader.manifest.computed_sets).get(SONG_FINGERPRINT)
            }
        return {}

    def is_unchanged(self, path: str) -> bool:
        with suppress(OSError):
            return path in self._stat_by_path and self._stat_by_path[path] == stat_file(path)
        return False
