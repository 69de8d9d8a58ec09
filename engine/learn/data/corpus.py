"""The labelled songs of a store that an experiment can use, and the counts of excluded songs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...base.errors import MusicError, ParameterError, StoreError, format_list
from ...dataset.artists import get_lead_artist, read_lead_artists
from ...dataset.songs import SongFeatures, get_modality_masks, get_silent_mask
from ...duplicates.sketches import Sketches, select_digest_set
from ...extractor.feature_set import SONG_FINGERPRINT, TERMS, get_stored_set_names
from ...store.reader import StoreReader
from . import labels as label_parsing
from .grouping import Grouping, build_grouping
from .splitting import NO_PARTITION, TEST, VALIDATION, count_groups_per_label, parse_partitions
from .tasks import TASK_CLASS_BY_TYPE, LearningTask

_MAX_FEATURE_BYTES, _TERM_BYTES_PER_SONG = 2**31, 1200
_MAX_LABEL_COUNT, _NUMERIC_HINT_CLASS_COUNT, _MAX_LISTED_RARE_CLASS_COUNT = 500, 20, 5


@dataclass(frozen=True)
class TargetSpec:
    """The prediction target, and how the songs are split."""

    label: str = "label"
    task: str | None = None
    split: str = "artist"
    group: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.group and self.split == "random":
            raise ParameterError('`group` cannot be combined with `split="random"`, which ignores groups')

    @property
    def is_split_predefined(self) -> bool:
        return self.split not in ("artist", "random")


@dataclass(frozen=True)
class Corpus:
    ids: list[str]
    songs: SongFeatures
    task: LearningTask
    grouping: Grouping
    sketches: Sketches
    partitions: np.ndarray | None  # set if the split is predefined by a column
    exclusion_counts: dict[str, int]
    label_notes: list[str]
    split_notes: list[str]


class _SongSelection:
    def __init__(self, song_count: int) -> None:
        self.is_included, self.exclusion_counts = np.ones(song_count, bool), dict[str, int]()

    def exclude(self, reason: str, selector: np.ndarray) -> None:
        """`selector` is a boolean mask or an index array."""
        if excluded_count := int(np.count_nonzero(self.is_included[selector])):
            self.exclusion_counts[reason] = excluded_count
        self.is_included[selector] = False


def _read_labels(store: StoreReader, target: TargetSpec, notes: list[str]) -> tuple[str, list[Any]]:
    column, cells = store.resolve_column_name(target.label), label_parsing.read_cells(store, target.label)
    task_type = target.task or label_parsing.infer_task_type(cells, column)
    labels = label_parsing.parse_labels(cells, task_type)
    if all(cell is None for cell in cells):
        hint = 'extract the parent of the class directories, or a table with labels, or try `label="genre_tag"`'
        raise StoreError(f"no song in the store has a {column}; {hint if column == 'label' else 'try another `label`'}")
    if all(label is None for label in labels):
        raise StoreError(f'the column {column!r} contains no numbers; omit `task="number"`')
    if task_type == "class" and not target.task and column != "artist":
        if multi_label_count := sum(map(label_parsing.has_multiple_labels, cells)):
            notes.append(
                f"Songs with several labels ({multi_label_count:,}) get a class per label combination; "
                '`task="tags"` splits them.'
            )
        if len(set(labels)) > _NUMERIC_HINT_CLASS_COUNT and all(
            label.lstrip("-").isdigit() for label in filter(None, labels)
        ):
            notes.append('Integer labels are treated as classes; use `task="number"` for regression.')
    return task_type, labels


def _read_partitions(store: StoreReader, column: str, *, for_training: bool) -> np.ndarray:
    try:
        cells = label_parsing.read_cells(store, column)
    except MusicError as error:
        valid_splits = ", ".join(["artist", "random", *store.manifest.columns])
        raise ParameterError(f"unknown split {column!r}; choose from {valid_splits}, or attach a column") from error
    return parse_partitions(cells, column, for_training=for_training)


def _exclude_unusable_songs(
    store: StoreReader, set_names: Sequence[str], selection: _SongSelection, seed: int, *, allows_any_modality: bool
) -> None:
    modality_masks = get_modality_masks(store, set_names)
    selection.exclude("silent", get_silent_mask(store))
    if allows_any_modality:
        missing_names = " or ".join(store.format_missing_sets(set_names, modality) for modality in modality_masks)
        selection.exclude(f"no {missing_names}", ~np.any(list(modality_masks.values()), axis=0))
    for modality, mask in () if allows_any_modality else modality_masks.items():
        selection.exclude(f"no {store.format_missing_sets(set_names, modality)}", ~mask)
    row_bytes = sum(
        _TERM_BYTES_PER_SONG if name == TERMS else 4 * len(store.sets[name].values)
        for name in get_stored_set_names(set_names)
    )
    excess_rows = np.random.default_rng(seed).permutation(np.flatnonzero(selection.is_included))[
        _MAX_FEATURE_BYTES // row_bytes :
    ]
    selection.exclude("beyond a random sample of 2 GB", excess_rows)


def _check_labels_not_artists(labels: Sequence[str], artists: Sequence[str | None]) -> None:
    lead_artist_by_label = {label: get_lead_artist(label) for label in set(labels)}
    matches = [lead_artist_by_label[label] == artist for label, artist in zip(labels, artists, strict=True) if artist]
    if matches and np.mean(matches) > 0.6:
        raise StoreError(
            "the labels match the artist names, as in an Artist/Album directory layout; "
            'use `label="genre_tag"`, or extract with `layout`'
        )


def _build_task(task_type: str, labels: Sequence[Any], column: str, notes: list[str]) -> LearningTask:
    if task_type == "number":
        return TASK_CLASS_BY_TYPE[task_type].from_labels([column], labels)
    label_counts = Counter(labels if task_type == "class" else (tag for tags in labels for tag in tags))
    if len(label_counts) > _MAX_LABEL_COUNT:
        if task_type == "class":
            hint = 'try `task="number"`' if all(name.isdigit() for name in label_counts) else "check the `label` column"
            raise StoreError(f"the class count {len(label_counts):,} exceeds the limit of {_MAX_LABEL_COUNT}; {hint}")
        notes.append(f"Of {len(label_counts):,} tags, the {_MAX_LABEL_COUNT} most frequent are used.")
    return TASK_CLASS_BY_TYPE[task_type].from_labels(
        sorted(name for name, _ in label_counts.most_common(_MAX_LABEL_COUNT)), labels
    )


def _check_labels_vary(task: LearningTask, exclusion_counts: dict[str, int], column: str, hint: str) -> None:
    if len(task) and (task.y != task.y[0]).any():
        return
    requirements = {
        "class": "at least two classes are",
        "tags": "at least two distinct tag sets are",
        "number": "at least two distinct numbers are",
    }
    label_description = (
        f"every usable song is labelled {task.decode_labels(task.y[:1])[0]!r}" if len(task) else "no song can be used"
    )
    reasons = ", ".join(f"{reason} ({song_count:,})" for reason, song_count in list(exclusion_counts.items())[:5])
    if not hint and len(task) and not exclusion_counts and column == "label":
        hint = '; if the classes are one directory deeper, run the same `extract` with `layout="_/label"`'
    if not hint and exclusion_counts.keys() & {"no audio", "no lyrics"}:
        hint = "; every entry of `features` needs songs that have it: mayer needs lyrics, and ssd needs audio"
    raise StoreError(
        f"{requirements[task.task_type]} required, but {label_description}{reasons and f'; excluded: {reasons}'}{hint}"
    )


def _build_grouping_notes(grouping: Grouping, target: TargetSpec) -> list[str]:
    notes = []
    if (
        target.split == "artist"
        and target.label != "artist"
        and (ungrouped_count := np.count_nonzero(~grouping.has_owner))
    ):
        missing_key = f"no {target.group}" if target.group else "no artist, album or directory to group by"
        subject = (
            f"The songs have {missing_key}. They"
            if ungrouped_count == len(grouping.group_ids)
            else f"Songs with {missing_key} ({ungrouped_count:,})"
        )
        notes.append(f"{subject} are split individually, which may inflate the scores.")
    if placeholder_count := np.count_nonzero(grouping.has_placeholder):
        notes.append(f"Songs with placeholder lyrics or audio ({placeholder_count:,}) are not treated as duplicates.")
    return notes


def load_labelled_corpus(
    store: StoreReader,
    set_names: Sequence[str],
    target: TargetSpec,
    *,
    allows_any_modality: bool,
    for_training: bool = False,
) -> Corpus:
    """Load the usable songs. With `allows_any_modality`, a song needs only one of the modalities of `set_names`.

    With `for_training`, the validation and test songs of a predefined split are excluded. For cross-validation,
    classes and tags that occur in only one group are excluded.
    """
    notes, selection = list[str](), _SongSelection(len(store))
    task_type, labels = _read_labels(store, target, notes)
    selection.exclude("no label", np.array([label is None for label in labels]))
    partitions = (
        _read_partitions(store, target.split, for_training=for_training) if target.is_split_predefined else None
    )
    if partitions is not None:
        selection.exclude(f"no {target.split}", partitions == NO_PARTITION)
        selection.exclude("for validation", (partitions == VALIDATION) & (for_training or TEST in partitions))
        selection.exclude("for testing", (partitions == TEST) & for_training)
    _exclude_unusable_songs(store, set_names, selection, target.seed, allows_any_modality=allows_any_modality)

    rows, column = np.flatnonzero(selection.is_included), store.resolve_column_name(target.label)
    labels = [labels[row] for row in rows]
    if task_type == "class" and column != "artist":
        _check_labels_not_artists(labels, read_lead_artists(store, rows))
    task = _build_task(task_type, labels, column, notes)
    _check_labels_vary(task, selection.exclusion_counts, column, "")
    songs = SongFeatures.read(store, set_names, rows)
    sketches = Sketches.read(store, rows, select_digest_set(store.sets, set_names), songs.terms)
    groups_by_owner = target.split != "random" and (column != "artist" or bool(target.group))
    classes = labels if task_type == "class" else [None] * len(rows)
    group_column = target.group and store.resolve_column_name(target.group)
    grouping = build_grouping(store, rows, sketches, classes, column=group_column, groups_by_owner=groups_by_owner)

    if partitions is None and not for_training and grouping.is_album.any():
        selection.exclude("containing songs of several artists", rows[grouping.is_album])
        kept_indices = np.flatnonzero(~grouping.is_album)
        labels = [labels[index] for index in kept_indices]
        task = _build_task(task_type, labels, column, [])
        rows = rows[kept_indices]
        songs = songs[kept_indices]
        sketches = sketches[kept_indices]
        grouping = grouping[kept_indices]
    if task_type != "number" and partitions is None and not for_training:
        group_noun, is_rare = grouping.key_name or "song", count_groups_per_label(task, grouping.group_ids) < 2
        rare_names = np.array(task.names, object)[is_rare].tolist()
        if task_type == "class" and len(rare_names) > _MAX_LISTED_RARE_CLASS_COUNT:
            selection.exclude(f"in {len(rare_names):,} classes with only one {group_noun}", rows[is_rare[task.y]])
        for name in rare_names if task_type == "class" else ():
            selection.exclude(f"class {name} has only one {group_noun}", rows[task.y == task.names.index(name)])
        if rare_names and task_type == "tags":
            notes.append(f"Tags that occur in only one {group_noun} are excluded: {format_list(rare_names, 12)}.")
        elif rare_names and grouping.key_name:
            notes.append(f'`split="random"` would keep the classes that have only one {group_noun}.')
        kept_indices = np.flatnonzero(selection.is_included[rows])
        task = task.from_labels(sorted(set(task.names) - set(rare_names)), [labels[index] for index in kept_indices])
        _check_labels_vary(task, selection.exclusion_counts, column, '; try `split="random"`' * bool(grouping.key_name))
        rows = rows[kept_indices]
        songs = songs[kept_indices]
        sketches = sketches[kept_indices]
        grouping = grouping[kept_indices]
    if "audio" in store.sets.get_modalities(set_names) and SONG_FINGERPRINT not in store.sets:
        notes.append("Run `mmengine extract` again, to add the fingerprints that detect trimmed copies and excerpts.")
    ids, partitions = [store.ids[row] for row in rows], None if partitions is None else partitions[rows]
    return Corpus(
        ids,
        songs,
        task,
        grouping,
        sketches,
        partitions,
        selection.exclusion_counts,
        notes,
        _build_grouping_notes(grouping, target),
    )
