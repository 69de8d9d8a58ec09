"""Find songs whose label contradicts the held-out prediction of `auto`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..base.errors import ParameterError
from ..base.result import Result
from ..search.space import select_sets
from ..store.reader import StoreReader
from .data import corpus
from .data.corpus import Corpus, TargetSpec
from .data.splitting import count_groups_per_label
from .estimators.classifiers import ClassifierSpec
from .estimators.kernel_ridge import MAX_LANDMARK_COUNT
from .estimators.pipeline import FeatureNames, Fold
from .feature_rows import get_default_row, resolve_features
from .parallel import FoldExecutor

_MIN_ERROR_PROBABILITY = 0.8
_MIN_SONGS_PER_LABEL = 3  # the minimum for learning a label while one of its songs is held out
_LARGE_STORE_SIZE = 20_000  # larger stores are checked in partitions and with fewer sets, to bound time and memory


class Suspect(Result):
    """A song whose label `check` suspects is wrong: a dict whose keys are also attributes.

    Attributes
    ----------
    id : str
    label, suggested : str
        The song's current label, and the label predicted while the song was held out.
    probability : float
        The probability that `label` is wrong.

    Examples
    --------
    >>> [song.suggested for song in mm.check(songs).suspect_labels]
    []
    """

    id: str
    label: str
    suggested: str
    probability: float


def _apply_artist_prior(probabilities: np.ndarray, has_label: np.ndarray, group_ids: np.ndarray) -> np.ndarray:
    """Weight by the label fractions of the artist's other songs. Counts would overweight a mislabelled album."""
    artist_label_counts = np.zeros((group_ids.max() + 1, has_label.shape[1]))
    np.add.at(artist_label_counts, group_ids, has_label)
    other_song_counts = artist_label_counts[group_ids] - has_label
    probabilities = probabilities * (
        has_label.mean(axis=0) + other_song_counts / np.maximum(other_song_counts.sum(axis=1, keepdims=True), 1)
    )
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def _find_suspects_in_rows(
    labelled_corpus: Corpus, rows: np.ndarray, set_names: FeatureNames, seed: int
) -> list[Suspect]:
    task, grouping = labelled_corpus.task[rows], labelled_corpus.grouping[rows]
    model, held_out_scores = Fold(labelled_corpus, rows, seed).fit_auto(set_names)
    probabilities, has_label = task.compute_probabilities(held_out_scores), task.to_matrix() > 0
    is_contradicted = ~has_label[np.arange(len(has_label)), probabilities.argmax(axis=1)]
    if task.task_type == "class":
        probabilities = _apply_artist_prior(probabilities / np.exp(model.priors), has_label, grouping.group_ids)
    suggested_indices = np.where(has_label, 0, probabilities).argmax(axis=1)
    error_probabilities = 1 - (probabilities * has_label).max(axis=1)
    is_learnable = (has_label & (count_groups_per_label(task, grouping.duplicate_ids) >= _MIN_SONGS_PER_LABEL)).any(
        axis=1
    )
    return [
        Suspect(
            id=labelled_corpus.ids[rows[index]],
            label="; ".join(task.names[label_index] for label_index in np.flatnonzero(has_label[index])),
            suggested=task.names[suggested_indices[index]],
            probability=float(error_probabilities[index]),
        )
        for index in np.flatnonzero(is_learnable & is_contradicted & (error_probabilities >= _MIN_ERROR_PROBABILITY))
    ]


def _partition_rows(group_ids: np.ndarray) -> list[np.ndarray]:
    """Return equal-sized partitions of the rows, ordered randomly by group so that few groups span two partitions."""
    order = np.argsort(np.random.default_rng(0).permutation(group_ids.max() + 1)[group_ids], kind="stable")
    return list(
        map(
            np.sort,
            np.array_split(order, 1 if len(order) <= _LARGE_STORE_SIZE else -(-len(order) // MAX_LANDMARK_COUNT)),
        )
    )


def find_suspect_labels(store: StoreReader, target: TargetSpec, executor: FoldExecutor) -> list[Suspect]:
    feature_row = (
        get_default_row(store, for_auto=True) if len(store) <= _LARGE_STORE_SIZE else select_sets(store, "both", None)
    )
    set_names = resolve_features(store, feature_row, ClassifierSpec("auto"))
    labelled_corpus = corpus.load_labelled_corpus(store, set_names, target, allows_any_modality=True, for_training=True)
    if labelled_corpus.task.task_type == "number":
        raise ParameterError(f"the column {target.label!r} is numeric; only classes and tags can be checked")

    def check_partition(rows: np.ndarray, report_step: Callable[[], None]) -> list[Suspect]:
        return _find_suspects_in_rows(labelled_corpus, rows, set_names, target.seed)

    partitions = _partition_rows(labelled_corpus.grouping.group_ids)
    suspects_by_partition = executor.map(
        check_partition, partitions, 1, replace(labelled_corpus, songs=labelled_corpus.songs[partitions[0]])
    )
    return sorted(
        (suspect for partition in suspects_by_partition for suspect in partition),
        key=lambda suspect: -suspect.probability,
    )
