"""Permutation importance: the drop in a classifier's score when a feature is shuffled among the test songs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from ...dataset.songs import SongFeatures
from ...extractor.feature_set import TERMS, FeatureSet
from ...features.built_in import BUILT_IN_EXTRACTORS
from ...store.terms import TermCounts
from ..data.splitting import Split
from ..estimators.encoding import collect_vocabulary_words
from ..estimators.pipeline import ClassifierPipeline, Predictor
from ..parallel import FoldExecutor
from .outcome import ExperimentResult

_TARGET_TEST_SONG_COUNT, _MAX_SONGS_PER_FOLD, _MAX_FOLD_COUNT, _REPEAT_COUNT, _MAX_WORD_COUNT = 1000, 1500, 5, 3, 40
_MAX_GROUP_COUNT = 24
type PermutationScorer = Callable[[np.ndarray], np.ndarray]  # maps a permutation of the songs to scores


@dataclass(frozen=True)
class Importance:
    granularity: str  # "set", "value" or "component"
    name: str
    loss: float  # the drop in the task's primary metric
    error: float  # the standard error of `loss` over the songs


def _group_values(feature_set: FeatureSet) -> dict[str, list[int]]:
    """Group correlated values of a built-in set, and adjacent values of a wide user-defined set."""
    indices_by_group: dict[str, list[int]] = {}
    value_names, group_size = feature_set.values, -(-len(feature_set.values) // _MAX_GROUP_COUNT)
    for index, value_name in enumerate(value_names):
        if feature_set.is_built_in:
            value_name = BUILT_IN_EXTRACTORS[feature_set.name].value_group(value_name)
        elif group_size > 1:
            start_index = index // group_size * group_size
            value_name = (
                f"{value_names[start_index]} to {value_names[min(start_index + group_size, len(value_names)) - 1]}"
            )
        indices_by_group.setdefault(f"{feature_set.name}.{value_name}", []).append(index)
    return indices_by_group


def _score_permuted_values(
    model: Predictor, songs: SongFeatures, set_name: str, column_indices: list[int], permutation: np.ndarray
) -> np.ndarray:
    values, has_modality = songs.values[set_name].copy(), songs.has_modality(songs.sets.get_modality(set_name))
    values[np.ix_(has_modality, np.array(column_indices))] = values[
        np.ix_(permutation[has_modality[permutation]], np.array(column_indices))
    ]
    return model.decision_function(replace(songs, values={**songs.values, set_name: values}))


def _score_permuted_words(
    model: Predictor, songs: SongFeatures, word: str | None, permutation: np.ndarray
) -> np.ndarray:
    assert songs.terms is not None
    rows, has_lyrics = np.arange(len(songs)), songs.has_modality("lyrics")
    rows[has_lyrics] = permutation[has_lyrics[permutation]]
    counts = songs.terms.counts[rows]
    if word is not None:
        word_selector = sparse.csr_array(
            ([np.float32(1)], ([songs.terms.index_by_word[word]],) * 2), (counts.shape[1],) * 2
        )
        counts = songs.terms.counts + (counts - songs.terms.counts) @ word_selector
    return model.decision_function(
        SongFeatures(
            len(songs), songs.sets, songs.values, TermCounts(counts, songs.terms.words, songs.terms.index_by_word)
        )
    )


def _score_permuted_component(
    model: ClassifierPipeline, values: np.ndarray, index: int, permutation: np.ndarray
) -> np.ndarray:
    permuted_values = values.copy()
    permuted_values[:, index] = values[permutation, index]
    return model.scorer.decision_function(permuted_values)


def _select_discriminative_words(model: ClassifierPipeline, terms: TermCounts, strata: np.ndarray) -> list[str]:
    """Return the model's words whose frequency differs most between classes; permuting all would be too slow."""
    words = collect_vocabulary_words(model.encoders)
    occurrences = (terms.get_word_columns(words) > 0).astype(np.float32)
    observed_counts = occurrences.T @ strata.astype(np.float32)
    expected_counts = np.outer(occurrences.sum(axis=0), strata.mean(axis=0))
    return [
        words[index]
        for index in np.argsort(-((observed_counts - expected_counts) ** 2 / (expected_counts + 1)).sum(axis=1))[
            :_MAX_WORD_COUNT
        ]
    ]


def _iter_permutation_scorers(
    model: Predictor, songs: SongFeatures, words: list[str]
) -> Iterator[tuple[str, str, PermutationScorer]]:
    for name, values in songs.values.items():
        yield "set", name, partial(_score_permuted_values, model, songs, name, list(range(values.shape[1])))
        for group_name, indices in _group_values(songs.sets[name]).items():
            yield "value", group_name, partial(_score_permuted_values, model, songs, name, indices)
    if songs.terms is not None:
        yield "set", TERMS, partial(_score_permuted_words, model, songs, None)
        for word in words:
            yield "value", f"the word “{word}”", partial(_score_permuted_words, model, songs, word)
    if isinstance(model, ClassifierPipeline) and model.axes is not None:
        values = model.encode(songs)
        columns = [column for encoder in model.encoders for column in encoder.get_column_names(songs.sets)]
        for index, axis in enumerate(model.axes.T):
            top_columns = ", ".join(columns[column] for column in np.argsort(-np.abs(axis))[:2])
            yield "component", f"{index + 1}: {top_columns}", partial(_score_permuted_component, model, values, index)


def compute_importances(evaluation: ExperimentResult, executor: FoldExecutor) -> list[Importance]:
    """Compute importances for the best cell, refitted on enough folds to cover `_TARGET_TEST_SONG_COUNT` songs."""
    cell, corpus = evaluation.find_best_cell(), evaluation.corpus
    cumulative_sizes = np.cumsum([len(test_rows) for _, test_rows in evaluation.splits])
    folds = evaluation.splits[
        : min(int(np.searchsorted(cumulative_sizes, _TARGET_TEST_SONG_COUNT)) + 1, _MAX_FOLD_COUNT)
    ]

    def run_fold(split: Split, report_step: Callable[[], None]) -> dict[tuple[str, str], np.ndarray]:
        rng, train_rows = np.random.default_rng(evaluation.target.seed), split[0]
        test_rows = np.sort(rng.permutation(split[1])[:_MAX_SONGS_PER_FOLD])
        model = evaluation.create_fold(train_rows).fit(cell.features, cell.classifier)
        songs, test_task = corpus.songs[test_rows].select_sets(cell.features), corpus.task[test_rows]
        words = []
        if isinstance(model, ClassifierPipeline) and songs.terms is not None and corpus.songs.terms is not None:
            words = _select_discriminative_words(
                model, corpus.songs.terms[train_rows], corpus.task[train_rows].compute_strata()[1]
            )

        def compute_sample_scores(scores: np.ndarray) -> np.ndarray:
            return test_task.compute_sample_scores(test_task.predict_labels(scores), scores)

        baseline_scores = compute_sample_scores(model.decision_function(songs))
        permutations = [rng.permutation(len(test_rows)) for _ in range(_REPEAT_COUNT)]
        losses = {
            (granularity, name): baseline_scores
            - np.mean([compute_sample_scores(scorer(permutation)) for permutation in permutations], axis=0)
            for granularity, name, scorer in _iter_permutation_scorers(model, songs, words)
        }
        report_step()
        return losses

    losses_by_fold = executor.map(run_fold, folds, 1, corpus)
    importances = []
    for key in dict.fromkeys(key for losses in losses_by_fold for key in losses):
        losses = np.concatenate([fold_losses[key] for fold_losses in losses_by_fold if key in fold_losses])
        importances.append(Importance(*key, float(losses.mean()), float(losses.std() / np.sqrt(len(losses)))))
    return sorted(importances, key=lambda importance: -importance.loss)
