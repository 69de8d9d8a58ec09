"""File system queries for merge, match and decide. Results are cached, so all steps see a consistent snapshot."""

import os
from contextlib import suppress
from typing import NamedTuple

from ..base import hashing
from ..base.errors import MusicError, StoreError
from ..base.song_files import MEMORY_CONTAINERS, open_song_file, stat_file
from ..inputs.song import Song, Track, hash_track
from ..store.records import Record
lazy from ..audio.containers.payload import compute_payload_hash

type FileStat = tuple[int, int] | tuple[None, None]  # size and mtime


class SourceState(NamedTuple):
    """A song, and the state of its sources."""

    song: Song
    audio: FileStat
    lyrics: FileStat
    text_hash: str | None


def _stat_file(path: str | None) -> FileStat:
    return (None, None) if path is None else stat_file(path)


def stat_sources(song: Song) -> SourceState:
    text_hash = None if song.text is None else hashing.hash_text(song.text)
    return SourceState(song, _stat_file(song.audio), _stat_file(song.lyrics), text_hash)


def is_missing_or_empty(path: str) -> bool:
    """Return whether `path` is missing or an empty directory, like the mount point of an unmounted disk."""
    try:
        with os.scandir(path) as entries:
            return all(entry.name.startswith(".") for entry in entries)
    except OSError as error:
        return isinstance(error, FileNotFoundError)


class FileSystemCache:
    def __init__(self, *, reads_partially: bool = False) -> None:
        """`reads_partially` is passed to `hashing.is_sampled`."""
        self._reads_partially = reads_partially
        self._is_missing_by_path: dict[str, bool] = {}
        self._hashes_by_path: dict[str, str] = {}
        self.payload_hashes: dict[str, str | None] = {}

    def is_missing(self, path: str) -> bool:
        """Return whether `path` does not exist. A permission error does not count as missing."""
        if path not in self._is_missing_by_path:
            try:
                if path not in MEMORY_CONTAINERS:
                    stat_file(path)
                self._is_missing_by_path[path] = False
            except OSError as error:
                self._is_missing_by_path[path] = isinstance(error, FileNotFoundError | NotADirectoryError)
            except UnicodeEncodeError as error:
                raise StoreError(f"the locale cannot encode the stored path {path!a}; set PYTHONUTF8=1") from error
        return self._is_missing_by_path[path]

    def is_sampled(self, path: str, size: int) -> bool:
        return hashing.is_sampled(path, size, reads_partially=self._reads_partially)

    def has_same_payload(self, path: str, record: Record) -> bool:
        """Return whether the file at `path` equals the file of `record`, ignoring tags."""
        return bool(record.payload_hash) and self.get_payload_hash(path) == record.payload_hash

    def get_payload_hash(self, path: str) -> str | None:
        if path not in self.payload_hashes:
            digest = None
            with suppress(MusicError), open_song_file(path) as file:
                digest = compute_payload_hash(file)
            self.payload_hashes[path] = digest
        return self.payload_hashes[path]

    def get_audio_hash(self, path: str, size: int, track: Track | None) -> str:
        return hash_track(self.get_file_hash(path, size, reads_partially=self._reads_partially), track)

    def get_file_hash(self, path: str, size: int, *, reads_partially: bool = False) -> str:
        """Return the file's hash. OSError propagates, so that an unreadable file is not treated as a new file."""
        if path not in self._hashes_by_path:
            self._hashes_by_path[path] = hashing.hash_path(path, size, reads_partially=reads_partially)
        return self._hashes_by_path[path]
