"""Collects the rows that a prune would remove or partially clear, and the songs postponed until after the prune."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from ..base.paths import is_table
from ..inputs.song import Input, Song
from ..store.records import Record
from .disk import FileSystemCache, SourceState
from .index import StoreIndex
from .merge import merge_stored_fields, merge_stored_state
from .prune_policy import InputCoverage


@dataclass
class PruneCandidates:
    deleted_rows: list[Record] = field(default_factory=list)
    out_of_scope_rows: list[Record] = field(default_factory=list)  # deleted from inputs outside this run
    partially_cleared_rows: list[Record] = field(default_factory=list)  # lyrics or table cells are cleared


class PrunePlanner:
    def __init__(self, inputs: Sequence[Input], index: StoreIndex, file_system: FileSystemCache) -> None:
        self._index, self._file_system = index, file_system
        self._columns_by_origin = {source.origin: source.columns for source in inputs}
        broken_link_targets = {path for source in inputs for path in source.dangling_targets}
        self.coverage = InputCoverage(set(self._columns_by_origin), broken_link_targets=broken_link_targets)
        self.candidates = PruneCandidates()
        self.pending_songs: list[tuple[int, SourceState, Record]] = []  # merged once moved origins are known
        self.postponed_songs: list[tuple[int, Song, SourceState, Record | None]] = []  # planned after the backup

    def merge_or_postpone(self, song_index: int, state: SourceState, stored_record: Record) -> SourceState | None:
        """Return the song's state after the prune, or None if the prune clears values that need a backup first."""
        unpruned_song = merge_stored_fields(state.song, stored_record, self._file_system)
        pruned_state = merge_stored_state(state, stored_record, self._file_system, self.coverage)
        had_lyrics, has_lyrics = (song.lyrics or song.keeps_lyrics for song in (unpruned_song, pruned_state.song))
        is_removed_from_table = is_table(unpruned_song.origin) and unpruned_song.origin != pruned_state.song.origin
        if (has_lyrics or not had_lyrics) and not is_removed_from_table:
            return pruned_state
        self.candidates.partially_cleared_rows.append(stored_record)
        if not is_table(pruned_state.song.origin):  # the song was removed from its table, so clear the cells
            cells = dict.fromkeys(
                self._columns_by_origin.get(self.coverage.resolve_origin(stored_record.origin) or "", ())
            )
            pruned_state = pruned_state._replace(song=pruned_state.song._replace(cells=cells or None))
        self.postponed_songs.append((song_index, state.song, pruned_state, stored_record))
        return None

    def collect_deleted_rows(self, claimed_ids: Container[str]) -> None:
        for record in self._index.by_id.values():
            if record.id not in claimed_ids and self.coverage.is_deleted(record, self._file_system):
                is_in_scope = self.coverage.find_origin(record) or self.coverage.is_merged_into_audio(record)
                (self.candidates.deleted_rows if is_in_scope else self.candidates.out_of_scope_rows).append(record)
