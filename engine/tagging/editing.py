"""Apply proposed values to the tags of a store's files, and undo those edits."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

from ..audio.decoding.decoder import DecodeError
from ..base.errors import InputError, MusicError
from ..base.result import Result
from ..base.song_files import is_in_container
from ..identity.decide import has_same_audio
from ..identity.disk import FileSystemCache, stat_sources
from ..inputs.song import Song
from ..store.reader import StoreReader
from ..store.records import Failure, Record
from .fields import find_populated_fields, load_tag, translate_tag_errors
from .formats.base import Values
from .journal import Edit, TagJournal
from .proposals import Proposals
from .rewriting import check_writable, rewrite_file

_FILE_MISSING_MESSAGE = "file not found; if it was moved, run `mmengine extract` first"


class TagChange(Result):
    """A change to one field of one file: a dict whose keys are also attributes.

    Attributes
    ----------
    id, path : str
    field : {"bpm", "key", "genre"}
    old, new : str or None

    Examples
    --------
    >>> [change.new for change in mm.tag(songs).changes if change.id == "dance/last-tram.mp3"]
    ['123']
    """

    id: str
    path: str
    field: str
    old: str | None
    new: str | None


class Tagging(Result):
    """The result of `tag`, or of its dry run: a dict whose keys are also attributes.

    Attributes
    ----------
    written : bool
    changes : list of TagChange
    failures : list
        The files that could not be edited, each with an `id`, a `path` and a `reason`.
    kept, unsure : int
        The number of fields that kept their existing value, and the number not written because of low probability.
    unsure_songs : int
        The number of songs with a field counted in `unsure`.

    Examples
    --------
    >>> mm.tag(songs).written
    False
    """

    written: bool
    changes: list[TagChange]
    failures: list[Failure]
    kept: int
    unsure: int
    unsure_songs: int


def _read_tag_values(path: str) -> Values:
    with open(path, "rb") as source, translate_tag_errors():
        return load_tag(source).get_values()


class TagEditor:
    def __init__(self, store: StoreReader, on_progress: Callable[[int, int], None], *, write: bool) -> None:
        """Without `write`, this is a dry run."""
        assert store.path
        self._store, self._on_progress, self._should_write = store, on_progress, write
        self._journal = TagJournal(store.path)
        self._records = sorted(
            (record for record in store.iter_records() if record.audio), key=lambda record: record.id
        )
        self._paths_by_hash: dict[str | None, set[str]] = defaultdict(set)
        for record in self._records:
            if record.payload_hash:
                self._paths_by_hash[record.payload_hash].add(record.audio or "")
        self._result = Tagging(changes=[], failures=[], kept=0, unsure=0, unsure_songs=0, written=write)

    def fill_fields(self, proposals: Proposals, *, overwrite: bool) -> Tagging:
        record_by_path = {record.audio or "": record for record in reversed(self._records)}
        file_system = FileSystemCache(reads_partially=self._store.settings.reads_partially)
        with self._journal.lock_for_writing(record_by_path) if self._should_write else nullcontext():
            for completed_count, (path, record) in enumerate(reversed(record_by_path.items())):
                self._on_progress(completed_count, len(record_by_path))
                with self._capture_failure(record.id, path):
                    self._update_file(record, path, proposals.get(record.id, {}), file_system, overwrite=overwrite)
        return self._result

    def _update_file(
        self, record: Record, path: str, proposed_values: Values, file_system: FileSystemCache, *, overwrite: bool
    ) -> None:
        if is_in_container(path):
            raise InputError("files inside an archive or a table are not writable")
        if record.track:
            raise InputError("files that a cue sheet splits into tracks cannot be tagged")
        file_stat = os.stat(path)
        with open(path, "rb") as source, translate_tag_errors():
            tag = load_tag(source)
            old_values = tag.get_values()
            proposed_values = {name: tag.format_values(values) for name, values in proposed_values.items()}
            kept_fields = set() if overwrite else find_populated_fields(source, tag) & set(proposed_values)
        self._result["kept"] += len(kept_fields)
        low_confidence_count = sum(not values for name, values in proposed_values.items() if name not in kept_fields)
        self._result["unsure"] += low_confidence_count
        self._result["unsure_songs"] += bool(low_confidence_count)
        if new_values := {
            name: values
            for name, values in proposed_values.items()
            if values and values != old_values[name] and name not in kept_fields
        }:
            if not has_same_audio(stat_sources(Song(record.id, record.origin, path)), record, file_system):
                raise InputError("the audio has changed since it was extracted; run `mmengine extract` again")
            has_duplicate = len(self._paths_by_hash.get(record.payload_hash, ())) > 1
            # Hashing reads the whole file, and only the journal needs the hash.
            payload_hash = file_system.get_payload_hash(path) if self._should_write else None
            edit = Edit(
                record.id,
                path,
                payload_hash,
                {name: old_values[name] for name in new_values},
                new_values,
                has_duplicate,
            )
            self._apply_edit(edit, file_stat, partial(self._journal.append_edit, edit))

    def undo_edits(self, *, skips_unlisted_songs: bool) -> Tagging:
        """Restore each field only if it still has the value that was written.

        With `skips_unlisted_songs`, the edits of files that the editor's store does not list are kept for a later call.
        """
        path_by_id = {record.id: record.audio or "" for record in self._records}
        file_system, store_audio_paths = FileSystemCache(), set(path_by_id.values())
        remaining_edits = list[Edit]()
        with self._journal.lock_for_writing(path_by_id.values()) if self._should_write else nullcontext():
            edits_by_path: dict[str, list[Edit]] = defaultdict(list)
            for edit in (recorded_edits := self._journal.read_edits()):
                remaining_edits.append(edit)
                if skips_unlisted_songs and edit.id not in path_by_id and edit.payload_hash not in self._paths_by_hash:
                    continue
                with self._capture_failure(edit.id, edit.path):
                    path = self._locate_file(edit, path_by_id.get(edit.id), file_system)
                    if not skips_unlisted_songs or path in store_audio_paths:
                        edits_by_path[path].append(edit)
                        remaining_edits.pop()
            for completed_count, (path, edits) in enumerate(edits_by_path.items()):
                self._on_progress(completed_count, len(edits_by_path))
                remaining_edits += edits
                with self._capture_failure(edits[-1].id, path):
                    self._undo_file_edits(path, edits)
                    del remaining_edits[-len(edits) :]
            if self._should_write and recorded_edits:
                self._journal.replace_edits(remaining_edits)
        return self._result

    def _locate_file(self, edit: Edit, record_path: str | None, file_system: FileSystemCache) -> str:
        """Return the edited file's current path. `edit.path` may now refer to a different song."""
        matching_paths = self._paths_by_hash.get(edit.payload_hash, set())
        for path in filter(
            None, (edit.path, record_path, *(matching_paths if len(matching_paths) == 1 and not edit.has_twin else ()))
        ):
            if not file_system.is_missing(path) and file_system.get_payload_hash(path) == edit.payload_hash:
                return path
        raise InputError(_FILE_MISSING_MESSAGE)

    def _undo_file_edits(self, path: str, edits: list[Edit]) -> None:
        file_stat, current_values = os.stat(path), _read_tag_values(path)
        restored_values = dict(current_values)
        for edit in reversed(edits):
            restored_values |= {
                name: edit.old[name] for name, new_value in edit.new.items() if restored_values[name] == new_value
            }
        original_values = {name: old_value for edit in reversed(edits) for name, old_value in edit.old.items()}
        self._result["kept"] += sum(restored_values[name] != old_value for name, old_value in original_values.items())
        if new_values := {name: value for name, value in restored_values.items() if value != current_values[name]}:
            self._apply_edit(edits[-1]._replace(path=path, old=current_values, new=new_values), file_stat, lambda: None)

    def _apply_edit(self, edit: Edit, file_stat: os.stat_result, before_replace: Callable[[], None]) -> None:
        check_writable(edit.path)
        if self._should_write:
            rewrite_file(edit.path, file_stat, edit.new, self._journal.get_temporary_path(edit.path), before_replace)
        for name, new_value in edit.new.items():
            display_values = {"old": "; ".join(edit.old[name]) or None, "new": "; ".join(new_value) or None}
            self._result.changes.append(TagChange(id=edit.id, path=edit.path, field=name, **display_values))

    @contextmanager
    def _capture_failure(self, song_id: str, path: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            self._result.failures.append(Failure(song_id, path, _FILE_MISSING_MESSAGE))
        except (MusicError, OSError, DecodeError) as error:
            self._result.failures.append(Failure(song_id, path, getattr(error, "strerror", None) or str(error)))
