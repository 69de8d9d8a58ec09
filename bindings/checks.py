"""Detection of duplicates and label errors."""

from typing import Any

import numpy as np

from .engine.base.errors import MusicError, ParameterError
from .engine.base.paths import Path
from .engine.base.result import Result
from .engine.base.validation import resolve_thread_count
from .engine.duplicates.groups import CopyFinder
from .engine.duplicates.ranking import get_file_info, rank_duplicate_groups
from .engine.extractor.feature_set import SONG_FINGERPRINT
from .engine.learn.label_errors import Suspect
from .engine.store.reader import StoreReader
from .stores import Store, get_reader
lazy from .engine.learn.label_errors import find_suspect_labels
lazy from .engine.learn.parallel import FoldExecutor
lazy from .training_arguments import validate_target


class Findings(Result):
    """The result of `check`: a dict whose keys are also attributes.

    Attributes
    ----------
    duplicates : list of list of str
        Groups of ids, each with its best copy first.
    excerpts : list of dict
        The song "id" is contained in the song "source_id", starting at "offset" seconds. The two are not duplicates.
    suspect_labels : list of Suspect
        Sorted by the probability that the label is wrong, highest first.
    label : str or None
        The column whose labels were checked. If no column could be checked, `notes` has the reason.
    files : dict
        The "path", "duration" in seconds and "kbps" of each song in the three lists above, keyed by id.
    notes : list of str

    Examples
    --------
    >>> mm.check(songs).duplicates
    []
    """

    duplicates: list[list[str]]
    excerpts: list[dict[str, Any]]
    suspect_labels: list[Suspect]
    label: str | None
    files: dict[str, dict[str, Any]]
    notes: list[str]


def _find_suspect_labels(store: StoreReader, label: str, thread_count: int) -> list[Suspect]:
    return find_suspect_labels(
        store,
        validate_target(label, None, "artist", None, 0),
        FoldExecutor(thread_count, lambda done_count, total_count: None),
    )


def check(
    store: Path | Store,
    *,
    label: str | None = None,
    labels: bool = True,
    threads: int | None = None,
    where: str | None = None,
) -> Findings:
    """Find the duplicates and excerpts in a store, and the songs whose label is probably wrong. Nothing is changed.

    Parameters
    ----------
    store : path or Store
    label : str, optional
        The column to check. By default it is "label", or "genre_tag" if "label" is not a usable target.
    labels : bool
        If False, search only for duplicates, which is faster.
    threads : int
        As for `extract`.
    where : str, optional
        Use only the songs that match this filter, as for `open_store`.

    Returns
    -------
    Findings

    Examples
    --------
    >>> findings = mm.check(songs)
    >>> findings.duplicates, findings.label
    ([], 'label')
    """
    reader, worker_count = get_reader(store, where), resolve_thread_count(threads)
    if label is not None and not labels:
        raise ParameterError("`label` cannot be combined with `labels=False`")
    findings = Findings(duplicates=[], excerpts=[], suspect_labels=[], label=None, files={}, notes=[])
    default_columns = [name for name in ("label", "genre_tag") if labels and any(reader.read_column(name))]
    for column in default_columns if label is None else [label]:
        try:
            findings |= {
                "suspect_labels": _find_suspect_labels(reader, column, worker_count),
                "label": column,
                "notes": [],
            }
            break
        except MusicError as error:
            if label is not None:
                raise
            findings.notes.append(f"The column {column} was not checked: {error}.")
    if labels and label is None and not default_columns:
        findings.notes.append("No song has a label or a genre tag to check.")
    if reader.count_present(SONG_FINGERPRINT) < reader.count_present("audio"):
        findings.notes.append(
            "Run `mmengine extract` again, so that whole recordings are compared, not only their start."
        )
    record_by_id = {record.id: record for record in reader.iter_records()}
    ids = reader.ids
    group_ids, excerpts = CopyFinder.read(reader, np.arange(len(ids))).find_copies(
        [record_by_id[song_id].audio_hash for song_id in ids]
    )
    findings["duplicates"] = rank_duplicate_groups(reader, record_by_id, group_ids, worker_count)
    findings["excerpts"] = [
        {"id": ids[excerpt_index], "source_id": ids[source_index], "offset": round(offset, 2)}
        for excerpt_index, source_index, offset in excerpts
    ]
    reported_ids = [
        *(song_id for duplicate_ids in findings.duplicates for song_id in duplicate_ids),
        *(excerpt[key] for excerpt in findings.excerpts for key in ("id", "source_id")),
        *(song.id for song in findings.suspect_labels),
    ]
    findings["files"] = {song_id: get_file_info(record_by_id[song_id]) for song_id in reported_ids}
    return findings
