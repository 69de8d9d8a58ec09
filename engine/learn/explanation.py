"""Explain a prediction by ablating each modality, set and word, and by listing similar training songs."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..dataset.songs import SongFeatures
from ..extractor.feature_set import TERMS
from .data.tasks import TASK_CLASS_BY_TYPE
from .model import TrainedModel

_MAX_LISTED_COUNT, _MAX_ABLATED_WORD_COUNT, _MIN_EFFECT = 5, 400, 1e-4


def _compute_outputs(model: TrainedModel, songs: SongFeatures) -> np.ndarray:
    """Return `[song, label]`: log odds for classes and tags, or the predicted number."""
    scores = model.decision_function(songs)
    return scores - np.log(-np.expm1(np.minimum(scores, -1e-12))) if model.task == "class" else scores


def _ablate_sets(song: SongFeatures) -> SongFeatures:
    """Return copies of `song` where row `i` has NaN for set `i`. Estimators impute NaN with the training mean."""
    ablated_songs = song.take_rows(np.zeros(len(song.values), int))
    for row, values in enumerate(ablated_songs.values.values()):
        values[row] = np.nan
    return ablated_songs


def _ablate_words(song: SongFeatures) -> tuple[list[str], SongFeatures]:
    assert song.terms is not None
    counts = song.terms.counts
    columns = counts.indices[np.argsort(-counts.data, kind="stable")[:_MAX_ABLATED_WORD_COUNT]]
    ablated_songs = song.take_rows(np.zeros(len(columns), int))
    assert ablated_songs.terms is not None
    remaining_counts = sparse.csr_array(ablated_songs.terms.counts, copy=True)
    remaining_counts.data[remaining_counts.indices == np.repeat(columns, np.diff(remaining_counts.indptr))] = 0
    remaining_counts.eliminate_zeros()
    return [song.terms.words[column] for column in columns], replace(
        ablated_songs, terms=replace(ablated_songs.terms, counts=remaining_counts)
    )


def _rank_effects(name_key: str, names: list[str], effects: np.ndarray) -> list[dict[str, Any]]:
    order = np.argsort(-np.abs(effects), kind="stable")[:_MAX_LISTED_COUNT]
    return [
        {name_key: names[index], "effect": float(effects[index])}
        for index in order
        if abs(effects[index]) > _MIN_EFFECT
    ]


def _predict_per_modality(model: TrainedModel, song: SongFeatures, modalities: list[str]) -> dict[str, Any]:
    """Return the prediction from each modality alone. Of the multimodal models, only `auto` supports this."""
    task = TASK_CLASS_BY_TYPE[model.task](model.classes, np.zeros(0))
    names = [*song.values, *[TERMS] * (song.terms is not None)]
    prediction_by_modality = {}
    for modality in modalities if model.classifier == "auto" or len(modalities) == 1 else ():
        scores = model.decision_function(
            song.select_sets(name for name in names if song.sets.get_modality(name) == modality)
        )
        probabilities = dict(zip(model.classes, task.compute_probabilities(scores)[0].tolist(), strict=False))
        prediction_by_modality[modality] = {
            "label": task.decode_labels(task.predict_labels(scores, model.thresholds))[0],
            "probabilities": probabilities,
        }
    return prediction_by_modality


def explain_song(model: TrainedModel, song: SongFeatures, scores: np.ndarray) -> dict[str, Any]:
    """Explain the label with the highest value in `scores`. `song` must have exactly one row."""
    modalities = [
        modality for modality in model.catalog.get_modalities(model.features) if song.has_modality(modality)[0]
    ]
    label_index = int(scores.argmax())
    baseline_output = _compute_outputs(model, song)[0, label_index]
    set_effects = (
        baseline_output - _compute_outputs(model, _ablate_sets(song))[:, label_index] if song.values else np.zeros(0)
    )
    words, word_effects = list[str](), np.zeros(0)
    if song.terms is not None and song.terms.counts.nnz:
        words, ablated_songs = _ablate_words(song)
        word_effects = baseline_output - _compute_outputs(model, ablated_songs)[:, label_index]
    return {
        "modalities": _predict_per_modality(model, song, modalities),
        "sets": _rank_effects("name", list(song.values), set_effects),
        "words": _rank_effects("word", words, word_effects),
        "nearest": model.memory.find_nearest(song, _MAX_LISTED_COUNT) if model.memory else [],
    }
