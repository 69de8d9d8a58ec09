"""Plans a run's extraction tasks, and counts the songs that need no task.

For each song, `merge` combines its fields from all inputs, `match` finds its stored row, and `decide` selects the
`Action`: add, update, move, skip or fail.
"""

import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ..base.errors import InputError, to_printable
from ..base.paths import is_table
from ..inputs.song import Input, Song
from ..store.locks import Shard
from ..store.records import Failure, Record
from .decide import Action, ExtractionTask, create_failure, decide_task
from .disk import FileSystemCache, SourceState, is_missing_or_empty, stat_sources
from .extraction_config import ExtractionConfig
from .ids import IdAllocator
from .index import StoreIndex, get_content_key
from .match import DEFERRED, find_moved_origins, has_same_content, match_deferred_songs, match_song
from .merge import merge_inputs, merge_stored_state
from .prune_planner import PrunePlanner

type IndexedState = tuple[int, SourceState]  # (song index in this run, source state)


@dataclass(frozen=True)
class RunPolicy:
    shard: Shard | None = None
    retry_failed: bool = False
    prune: bool = False


class Planner:
    def __init__(
        self, index: StoreIndex, config: ExtractionConfig, failures: Mapping[str, Failure], policy: RunPolicy
    ) -> None:
        self.skip_counts: Counter[str] = Counter()  # songs that need no task, by reason
        self.failures: dict[str, Failure] = {}  # detected without opening a file
        self.claimed_ids: set[str] = set()  # ids of the rows that this run's songs matched
        self.config, self._index, self._known_failures, self._policy = config, index, failures, policy
        self._file_system = FileSystemCache(reads_partially=config.settings.reads_partially)
        # The number of matched rows per (stored origin, current origin), where they differ. Detects moved inputs.
        self._origin_move_counts = Counter[tuple[str, str]]()
        self.id_allocator = IdAllocator(index.by_id)
        self.prune_planner = PrunePlanner([], index, self._file_system)

    def plan_tasks(self, inputs: Sequence[Input], raise_if_cancelled: Callable[[], None]) -> Iterator[ExtractionTask]:
        self.prune_planner = PrunePlanner(inputs, self._index, self._file_system)
        deferred_songs: list[IndexedState] = []
        seen_paths: set[str] = set()
        for song_index, song in enumerate(merge_inputs(inputs)):
            raise_if_cancelled()
            if song is None:
                self.skip_counts["repeated"] += not self._policy.shard or not self._policy.shard.shard_index
            elif song.problem:
                self._record_failure(song, song.problem)
            elif not song.audio and not self.config.lyrics_sets:
                self._count_song(song, "without audio")
            else:
                seen_paths.add(song.audio or song.lyrics or "")
                try:
                    state = stat_sources(song)
                    stored_record = match_song(
                        state, self._index, self.claimed_ids, self._file_system, follow_swaps=not self._policy.shard
                    )
                    if stored_record == DEFERRED:
                        deferred_songs.append((song_index, state))
                    elif task := self._plan_song(song_index, state, stored_record):
                        yield task
                except OSError as error:
                    self._record_read_error(song, error)
        yield from self._plan_deferred_songs(deferred_songs, seen_paths)

    def plan_tasks_after_prune(self) -> Iterator[ExtractionTask]:
        for song_index, song, state, stored_record in self.prune_planner.postponed_songs:
            if task := self._create_task(song_index, song, state, stored_record):
                yield task

    def _plan_deferred_songs(
        self, deferred_songs: list[IndexedState], seen_paths: set[str]
    ) -> Iterator[ExtractionTask]:
        index, coverage = self._index, self.prune_planner.coverage
        try:
            states = [state for _, state in deferred_songs]
            matched_records = match_deferred_songs(
                states,
                index,
                self.claimed_ids,
                self._file_system,
                seen_paths=seen_paths,
                origins=coverage.origins,
                move_counts=self._origin_move_counts,
            )
        except OSError as error:
            raise InputError(
                f"{to_printable(str(error.filename))} cannot be read: {error.strerror}; retry the run"
            ) from error
        unpaired_lyrics = []  # lyrics files that have no audio in this run, but are paired with audio in a stored row
        for (song_index, state), stored_record in zip(deferred_songs, matched_records, strict=True):
            if (
                not stored_record
                and not state.song.audio
                and not state.song.row
                and state.song.lyrics in index.by_lyrics
            ):
                unpaired_lyrics.append((song_index, state))
                continue
            with self._catch_read_errors(state.song):
                if (
                    stored_record
                    and get_content_key(stored_record)[0] in coverage.unreadable_sizes
                    and not has_same_content(state, stored_record, self._file_system)
                ):
                    self._record_failure(
                        state.song, "the matching row may belong to another file that is currently unreadable"
                    )
                elif task := self._plan_song(song_index, state, stored_record):
                    yield task
        coverage.moved_origins = find_moved_origins(self._origin_move_counts, index)
        for song_index, state, stored_record in self.prune_planner.pending_songs:
            with self._catch_read_errors(state.song):
                merged_state = self.prune_planner.merge_or_postpone(song_index, state, stored_record)
                if merged_state and (task := self._create_task(song_index, state.song, merged_state, stored_record)):
                    yield task
        self.prune_planner.collect_deleted_rows(self.claimed_ids)
        pruned_ids = (
            {record.id for record in self.prune_planner.candidates.deleted_rows} if self._policy.prune else set()
        )
        for song_index, state in unpaired_lyrics:
            paired_record = index.by_lyrics[state.song.lyrics]
            if state.song.lyrics in coverage.paired_lyrics or (
                paired_record.id not in self.claimed_ids and paired_record.id not in pruned_ids
            ):
                self._count_song(state.song, "repeated")
            elif self._policy.prune:
                self.prune_planner.postponed_songs.append((song_index, state.song, state, None))
            elif task := self._create_task(song_index, state.song, state, None):
                yield task

    def _plan_song(self, song_index: int, state: SourceState, stored_record: Record | None) -> ExtractionTask | None:
        song = state.song
        if stored_record is None:
            return self._create_task(song_index, song, state, None)
        self.claimed_ids.add(stored_record.id)
        if stored_record.origin != song.origin:
            self._origin_move_counts[stored_record.origin, song.origin] += 1
        if not _has_all_fields(song, stored_record):
            if self._policy.prune:
                self.prune_planner.pending_songs.append((song_index, state, stored_record))
                return None
            state = merge_stored_state(state, stored_record, self._file_system)
        return self._create_task(song_index, song, state, stored_record)

    def _create_task(
        self, song_index: int, proposed_song: Song, state: SourceState, stored_record: Record | None
    ) -> ExtractionTask | None:
        song = state.song
        if song.audio and song.lyrics:
            self.prune_planner.coverage.paired_lyrics.add(song.lyrics)
        # Every shard assigns an id to every song, so that all shards resolve id collisions identically.
        may_release_ids = self._policy.prune and song.origin in self.prune_planner.coverage.origins
        if (
            song_id := self.id_allocator.assign_id(song_index, song, stored_record, always_request=may_release_ids)
        ) != song.id:
            state = state._replace(song=song._replace(id=song_id))
        if not self._is_in_shard(proposed_song):
            self.skip_counts["others"] += 1
            return None
        failure = self._known_failures.get(song.key) if self._known_failures and song.key not in self.failures else None
        part_name = self._index.part_name_by_id[stored_record.id] if stored_record else ""
        task = decide_task(
            state,
            stored_record,
            part_name,
            self.config,
            failure,
            self._file_system,
            retry_failed=self._policy.retry_failed,
        )
        if task.action is Action.FAIL and failure:
            self.failures[song.key] = failure
        if task.action is not Action.FAIL and task.action is not Action.SKIP:
            return task
        self.skip_counts[task.action.value] += 1
        return None

    def _is_in_shard(self, song: Song) -> bool:
        shard = self._policy.shard
        return shard is None or zlib.crc32(song.id.encode()) % shard.shard_count == shard.shard_index

    def _count_song(self, song: Song, reason: str) -> None:
        self.skip_counts[reason if self._is_in_shard(song) else "others"] += 1

    @contextmanager
    def _catch_read_errors(self, song: Song) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._record_read_error(song, error)

    def _record_read_error(self, song: Song, error: OSError) -> None:
        path = error.filename or song.audio or song.lyrics
        # A missing file that a table lists counts as deleted, so its row may be pruned. In a directory input, a
        # missing file is usually the target of a broken symlink. It counts as deleted unless its parent directory is
        # missing or empty, which indicates an unmounted disk. After any other error, the row is protected.
        is_deleted = isinstance(error, FileNotFoundError | NotADirectoryError) and (
            is_table(song.origin) or not is_missing_or_empty(os.path.dirname(path or ""))
        )
        if not is_deleted:
            self.prune_planner.coverage.add_unreadable_file(song)
        self._record_failure(
            song, f"{to_printable(path or '')} cannot be read: {error.strerror}", protect_row=not is_deleted
        )

    def _record_failure(self, song: Song, reason: str, *, protect_row: bool = True) -> None:
        self.prune_planner.coverage.add_failure(song, protect_row=protect_row)
        if self._is_in_shard(song):
            self.failures[song.key] = create_failure(song, song.audio or song.lyrics, reason)
        self._count_song(song, "failed")


def _has_all_fields(song: Song, stored_record: Record) -> bool:
    """Return whether the stored row adds no field to `song`, which is the common case."""
    return (
        (song.id, song.origin, song.lyrics, song.encoding)
        == (stored_record.id, stored_record.origin, stored_record.lyrics, stored_record.encoding)
        and (song.label or not stored_record.label or is_table(song.origin))
        and (song.lyrics or song.text is not None or not stored_record.lyrics_hash)
        and song.given_by == stored_record.given_by
    )
