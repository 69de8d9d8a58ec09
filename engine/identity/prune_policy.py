"""Finds the rows that no song of a run matched, and decides which of those rows a prune may remove.

An unavailable source is not a deleted source, so a row is removed only if its input was passed to the run.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from ..base.errors import InputError, to_printable
from ..base.paths import MEMORY_TABLE_SUFFIX, is_table
from ..base.song_files import stat_file
from ..inputs.song import Song, get_source_key
from ..store.records import UNKNOWN, Record
from .disk import FileSystemCache
from .index import StoreIndex, get_content_key, get_source_path


@dataclass
class InputCoverage:
    """The inputs of a run, and the files and rows in them that could not be read."""

    origins: set[str]
    moved_origins: Mapping[str, str] = field(default_factory=dict)  # previous origin -> current origin
    partial_origins: set[str] = field(default_factory=set)  # origins that were only partially readable
    protected_keys: set[str] = field(default_factory=set)  # keys and candidate ids of unreadable songs
    broken_link_targets: set[str] = field(default_factory=set)  # targets of broken symlinks
    unreadable_sizes: set[int | None] = field(default_factory=set)  # an unreadable file may match any row of its size
    paired_lyrics: set[str | None] = field(default_factory=set)  # lyrics files that are paired with audio

    def __contains__(self, origin: object) -> bool:
        return (
            isinstance(origin, str) and origin not in self.partial_origins and self.resolve_origin(origin) is not None
        )

    def add_unreadable_file(self, song: Song) -> None:
        with suppress(OSError):
            self.unreadable_sizes.add(stat_file(song.audio or song.lyrics or "")[0])

    def add_failure(self, song: Song, *, protect_row: bool) -> None:
        if song.key == song.origin or (song.audio and not is_table(song.origin) and os.path.isdir(song.audio)):
            self.partial_origins.add(song.origin)
        if protect_row:
            keys = (get_source_key(song.origin, name, None, None) for name in (song.id, *song.aliases))
            self.protected_keys.update([song.key], keys)

    def resolve_origin(self, path: str) -> str | None:
        """Return this run's origin that equals `path`, was moved from `path`, or is an ancestor of `path`."""
        if path in self.origins or path in self.moved_origins or is_table(path):
            return path if path in self.origins else self.moved_origins.get(path)
        return _find_enclosing_directory(path, self.origins)

    def find_origin(self, record: Record) -> str | None:
        is_in_directory = not is_table(record.origin) and record.origin != UNKNOWN
        return self.resolve_origin(record.origin) or (
            _find_enclosing_directory(get_source_path(record), self.origins) if is_in_directory else None
        )

    def is_merged_into_audio(self, record: Record) -> bool:
        return not record.audio and not record.row and record.lyrics in self.paired_lyrics

    def is_deleted(self, record: Record, file_system: FileSystemCache) -> bool:
        if self.is_merged_into_audio(record):
            return True
        if record.origin == UNKNOWN or get_content_key(record)[0] in self.unreadable_sizes:
            return False
        if self.broken_link_targets and _find_enclosing_directory(get_source_path(record), self.broken_link_targets):
            return False
        if not self.protected_keys.isdisjoint(
            (record.key, get_source_key(record.origin, record.row or record.id, None, None))
        ):
            return False
        path = get_source_path(record)
        is_in_memory = record.origin.endswith(MEMORY_TABLE_SUFFIX) and path.startswith(record.origin)
        return (file_system.is_missing(path) and not is_in_memory) or record.origin in self


def _find_enclosing_directory(path: str, directories: Collection[str]) -> str | None:
    while path not in directories:
        if path == (path := os.path.dirname(path)):
            return None
    return path


def check_prune_fraction(candidate_records: Iterable[Record], index: StoreIndex, coverage: InputCoverage) -> None:
    """Raise if more than half of an input's rows would be pruned, which suggests an unmounted or truncated input."""
    candidate_counts = Counter(
        coverage.find_origin(record) for record in candidate_records if not coverage.is_merged_into_audio(record)
    )
    row_counts = Counter(map(coverage.find_origin, index.by_id.values()) if candidate_counts else ())
    for origin, candidate_count in candidate_counts.items():
        if origin and 2 * candidate_count > row_counts[origin]:
            raise InputError(
                f"nothing was pruned, because {candidate_count:,} of the {row_counts[origin]:,} songs "
                f"of {to_printable(origin)} are missing or have missing lyrics; "
                "if that is intended and all disks are mounted, rerun with `force=True`"
            )
