"""Select the stored and predicted values whose confidence is high enough to be written to tags."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable

from ..dataset.description import MIN_CONFIDENCE, MIN_PROBABILITY, SET_BY_FIELD
from ..dataset.keys import format_key
from ..store.reader import StoreReader
lazy from ..learn.prediction import OUTLIER_NOTE, Prediction

type Proposals = dict[str, dict[str, list[str]]]  # by id and field
_MIN_GENRE_PROBABILITY = 0.6


def _format_bpm(bpm: float, confidence: float) -> tuple[str, float]:
    return f"{round(bpm, 1):.0f}", confidence  # round to 0.1 first, to agree with `describe`


def _format_key(values: list[float], notation: str) -> tuple[str, float]:
    tonic, is_minor, strength, _ = values
    return format_key(tonic, is_minor, notation, is_short=True), strength


def _select_genres(prediction: Prediction, min_probability: float) -> list[str]:
    genres = [] if prediction.label is None or OUTLIER_NOTE in prediction.notes else prediction.label
    return [
        genre
        for genre in ([genres] if isinstance(genres, str) else genres)
        if prediction.probabilities[genre] >= min_probability
    ]


def build_proposals(
    store: StoreReader,
    fields: Collection[str],
    predictions: Iterable[Prediction],
    min_probability: float | None,
    key_notation: str,
) -> Proposals:
    """Return the proposed values by song id and field. A field with low confidence maps to an empty list."""
    values_by_id: Proposals = defaultdict(dict)
    audio_threshold, genre_threshold = (
        (MIN_PROBABILITY, _MIN_GENRE_PROBABILITY) if min_probability is None else (min_probability,) * 2
    )
    audio_fields = [field for field in fields if field != "genre"]
    if audio_fields:
        store.require_sets([SET_BY_FIELD[field] for field in audio_fields])
    for field in audio_fields:
        for song_id, values in zip(store.ids, store.read_matrix(SET_BY_FIELD[field]).tolist(), strict=True):
            if not math.isnan(values[0]):
                text, probability = _format_bpm(*values) if field == "bpm" else _format_key(values, key_notation)
                values_by_id[song_id][field] = [text] if probability >= max(audio_threshold, MIN_CONFIDENCE) else []
    for prediction in predictions:
        values_by_id[prediction.id]["genre"] = _select_genres(prediction, genre_threshold)
    return values_by_id
