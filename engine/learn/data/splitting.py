"""Grouped folds, and predefined splits read from a column."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ...base.errors import StoreError, format_list
from .labels import to_text
from .tasks import ClassificationTask, LearningTask

type Split = tuple[np.ndarray, np.ndarray]  # training and test rows

TRAIN, VALIDATION, TEST, NO_PARTITION = -1, -2, -3, -4  # any other partition value is a fold number
_PARTITION_BY_NAME = {
    **dict.fromkeys(("train", "training", "tr", "trn"), TRAIN),
    **dict.fromkeys(("validation", "validate", "valid", "val", "va", "dev", "development"), VALIDATION),
    **dict.fromkeys(("test", "testing", "te", "tst", "eval", "evaluation", "holdout"), TEST),
}
_FOLD_PATTERN = re.compile(r"(?:fold|split)?(\d{1,9})")
_MAX_FOLD_COUNT, _LARGE_CORPUS_SIZE = 1000, 10_000


def parse_partitions(cells: Sequence[Any], column: str, *, for_training: bool = False) -> np.ndarray:
    def parse_partition(text: str) -> int | None:
        normalized_text = re.sub(r"[\s_]|(?<=\w)-", "", text.lower()).removesuffix("set")
        if fold_match := _FOLD_PATTERN.fullmatch(normalized_text):
            return int(fold_match[1])
        return _PARTITION_BY_NAME.get(normalized_text) if normalized_text else NO_PARTITION

    texts = [to_text(cell) or "" for cell in cells]
    partition_by_text = {text: parse_partition(text) for text in dict.fromkeys(texts)}
    if unknown_values := [repr(text) for text, partition in partition_by_text.items() if partition is None]:
        raise StoreError(
            f"the column {column!r} contains {format_list(unknown_values, 3)}, "
            "but a split column must contain train, validation and test, "
            f'or fold numbers; to keep equal values in one fold, use `group="{column}"`'
        )
    used_partitions = {
        partition for partition in partition_by_text.values() if partition is not None and partition != NO_PARTITION
    }
    fold_numbers = {partition for partition in used_partitions if partition >= 0}
    if fold_numbers and fold_numbers != used_partitions:
        raise StoreError(f"the column {column!r} mixes fold numbers with train, validation or test")
    has_fold_names = re.search("fold|cv", " ".join([column, *partition_by_text]).lower())
    if fold_numbers and not has_fold_names and (for_training or fold_numbers <= {0, 1}):
        raise StoreError(
            f"the column {column!r} contains {format_list([str(fold) for fold in sorted(fold_numbers)], 4)}, "
            "which does not identify the test songs; use train, validation and test, or fold0, fold1 and so on"
        )
    if len(fold_numbers) > _MAX_FOLD_COUNT:
        raise StoreError(
            f'the column {column!r} has over {_MAX_FOLD_COUNT:,} fold numbers; did you mean `group="{column}"`?'
        )
    return np.array([partition_by_text[text] for text in texts])


def build_predefined_splits(partitions: np.ndarray, column: str) -> list[Split]:
    """Return the splits of `partitions`. Validation songs are never trained on; they replace an empty test set."""
    if partitions.max() >= 0:
        splits = [
            (np.flatnonzero(partitions != fold), np.flatnonzero(partitions == fold)) for fold in np.unique(partitions)
        ]
    else:
        splits = [
            (
                np.flatnonzero(partitions == TRAIN),
                np.flatnonzero(partitions == (TEST if TEST in partitions else VALIDATION)),
            )
        ]
    for partition_name, rows in zip(("training", "test"), splits[0], strict=True):
        if not len(rows):
            raise StoreError(f"the column {column!r} selects no usable {partition_name} song")
    return splits


def build_stratified_splits(task: LearningTask, group_ids: np.ndarray, fold_count: int, seed: int) -> list[Split]:
    """Return stratified folds of whole groups; fewer than `fold_count` if there are fewer groups.

    Groups are assigned largest first, each to the fold with the fewest songs of the group's strata. scikit-learn's
    StratifiedGroupKFold takes a minute for 100,000 songs, and rejects classes smaller than `fold_count`.
    """
    _, first_rows, group_ids = np.unique(group_ids, return_index=True, return_inverse=True)
    # Renumber the groups by first row, so that the folds do not depend on the values of `group_ids`.
    group_ids, strata = np.argsort(np.argsort(first_rows))[group_ids], task.compute_strata()[1]
    song_indices, columns = np.nonzero(np.column_stack([strata, ~strata.any(axis=1)]))
    group_stratum_counts = sparse.csr_array((np.ones(len(song_indices)), (group_ids[song_indices], columns)))
    rng = np.random.default_rng(seed)
    group_sizes = np.bincount(group_ids)
    # The sizes are jittered, so that `seed` changes the order even if no two groups have the same size.
    group_order = np.argsort(-group_sizes * rng.uniform(0.75, 1.25, len(group_sizes)))
    stratum_sizes = np.maximum(np.bincount(columns), 1)
    fold_fractions, fold_by_group = np.zeros((fold_count, len(stratum_sizes))), np.empty(len(group_sizes), int)
    for group_id in group_order:
        group_slice = slice(group_stratum_counts.indptr[group_id], group_stratum_counts.indptr[group_id + 1])
        group_strata = group_stratum_counts.indices[group_slice]
        fractions = group_stratum_counts.data[group_slice] / stratum_sizes[group_strata]
        fold_by_group[group_id] = fold = np.argmin(
            fold_fractions[:, group_strata] @ fractions + 1e-9 * (fold_fractions @ stratum_sizes) / len(task)
        )
        fold_fractions[fold, group_strata] += fractions
    return [
        (np.flatnonzero(fold_by_group[group_ids] != fold), np.flatnonzero(fold_by_group[group_ids] == fold))
        for fold in np.unique(fold_by_group)
    ]


def count_groups_per_label(task: LearningTask, group_ids: np.ndarray) -> np.ndarray:
    """Count the groups that contain each class or tag."""
    song_indices, label_indices = np.nonzero(task.to_matrix())
    return np.bincount(
        np.unique(group_ids[song_indices] * len(task.names) + label_indices) % len(task.names),
        minlength=len(task.names),
    )


def build_inner_splits(task: LearningTask, group_ids: np.ndarray, duplicate_ids: np.ndarray, seed: int) -> list[Split]:
    """Return inner folds. A class with one group is split by song, so that every training set contains the class."""
    if isinstance(task, ClassificationTask):
        group_ids = np.where(
            count_groups_per_label(task, group_ids)[task.y] < 2, group_ids.max() + 1 + duplicate_ids, group_ids
        )
    return build_stratified_splits(task, group_ids, 5 if len(task) < _LARGE_CORPUS_SIZE else 3, seed)
