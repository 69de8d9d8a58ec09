"""Predict labels for songs in a store or in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..base.errors import MusicError, StoreError
from ..base.labels import get_class_key
from ..base.log import logger
from ..base.result import Result
from ..base.settings import Settings
from ..dataset.songs import SongFeatures, get_modality_masks
from ..duplicates.sketches import Sketches, select_digest_set
from ..extractor.feature_set import get_stored_set_names
from ..features import plugins
from ..store.reader import StoreReader
from .data.labels import parse_labels, read_cells
from .data.tasks import TASK_CLASS_BY_TYPE
from .explanation import explain_song
from .model import TrainedModel

HELD_OUT_NOTE, TRAINING_SONG_NOTE, OUTLIER_NOTE = "held-out training song", "training song", "unlike the training songs"
_BATCH_SIZE = 50_000
# A song's label, probabilities and notes, and the explanation if `explain` is set.
type LabelResult = tuple[Any, dict[str, float], list[str], dict[str, Any] | None]


class Prediction(Result):
    """One song's label: a dict whose keys are also attributes.

    Attributes
    ----------
    id : str
    path : str or None
        The path of the audio file, or else of the lyrics file.
    label : str, list of str, float or None
        The class, the tags or the number. None if the song cannot be labelled.
    probabilities : dict
        For each class or tag.
    notes : list of str
        Such as "damaged", "not English", "held-out training song" or "unlike the training songs".
    given : like `label`
        The song's existing label. Present only if the model was trained on that label.
    error : str or None
        The reason that the song has no label, or that one of its files failed. Present only in those cases.
    features : dict or None
        From `Model.predict_song` only: the values of each set that the model uses.
    explanation : dict or None
        With `explain`: "modalities" has each modality's own "label" and "probabilities". "sets" and "words" list the
        sets and words whose removal changes the prediction most, each with its "effect" on the log odds of the most
        probable label, or on the number. "nearest" lists training songs, with their "id", "label" and "distance".

    Examples
    --------
    >>> song = mm.train(songs).predict("examples/metal/iron-tide.mp3")[0]
    >>> song.label, song["label"]
    ('metal', 'metal')
    """

    id: str
    path: str | None
    label: Any
    given: Any
    probabilities: dict[str, float]
    notes: list[str]
    error: str | None
    features: dict[str, Any] | None
    explanation: dict[str, Any] | None

    def __repr__(self) -> str:
        with np.printoptions(threshold=8, edgeitems=1):  # `features` has thousands of values
            return super().__repr__()


def build_failed_prediction(song_id: str, path: str | None, notes: Sequence[str], reason: str) -> Prediction:
    return Prediction(id=song_id, path=path, label=None, probabilities={}, notes=list(notes), error=reason)


def _get_predictable_mask(model: TrainedModel, modality_masks: Mapping[str, np.ndarray]) -> np.ndarray:
    return (np.any if model.classifier == "auto" else np.all)(list(modality_masks.values()), axis=0)


def _mask_silent_audio(
    modality_masks: Mapping[str, np.ndarray], notes: Sequence[Sequence[str]]
) -> dict[str, np.ndarray]:
    is_silent = np.array(["silent" in song_notes for song_notes in notes], bool)
    return {modality: mask & ~is_silent if modality == "audio" else mask for modality, mask in modality_masks.items()}


def _predict_batch(
    model: TrainedModel,
    songs: SongFeatures,
    modality_masks: Mapping[str, np.ndarray],
    sketches: Sketches,
    explain: bool,
) -> list[LabelResult]:
    """Return one result per song. `modality_masks` and `sketches` must be aligned with `songs`."""
    values = {
        name: block if mask.all() else np.where(mask[:, None], block, np.float32(np.nan))
        for name, block in songs.values.items()
        for mask in [modality_masks[songs.sets.get_modality(name)]]
    }
    songs, task = replace(songs, values=values), TASK_CLASS_BY_TYPE[model.task](model.classes, np.zeros(0))
    scores, notes = model.decision_function(songs), [list[str]() for _ in range(len(songs))]
    if training_index := model.memory:
        training_rows = training_index.sketches.find_matching_rows(sketches, len(songs))
        is_held_out = (training_rows >= 0) & ~np.isnan(training_index.held_out[training_rows, 0])
        scores[is_held_out] = training_index.held_out[training_rows[is_held_out]]
        for row in np.flatnonzero((training_rows >= 0) | training_index.detect_outliers(songs)):
            notes[row].append(
                OUTLIER_NOTE if training_rows[row] < 0 else HELD_OUT_NOTE if is_held_out[row] else TRAINING_SONG_NOTE
            )
    labels = task.decode_labels(task.predict_labels(scores, model.thresholds))
    probabilities = task.compute_probabilities(scores).tolist()
    probability_dicts = (dict(zip(model.classes, row, strict=False)) for row in probabilities)
    explanations = (
        explain_song(model, songs.take_rows(np.array([row])), scores[row]) if explain else None
        for row in range(len(songs))
    )
    return list(zip(labels, probability_dicts, notes, explanations, strict=True))


def _build_predictions(
    metadata: Sequence[tuple[str, str | None, Sequence[str]]],
    results: Mapping[int, LabelResult],
    modality_masks: Mapping[str, np.ndarray],
    display_names: Mapping[str, str],
) -> list[Prediction]:
    """Build a prediction per (id, path, notes) in `metadata`. `display_names` names modalities in error messages."""

    def build_prediction(row: int, song_id: str, path: str | None, notes: Sequence[str]) -> Prediction:
        if row in results:
            label, probabilities, model_notes, explanation = results[row]
            prediction = Prediction(
                id=song_id, path=path, label=label, probabilities=probabilities, notes=[*notes, *model_notes]
            )
            return Prediction(prediction, explanation=explanation) if explanation else prediction
        missing_names = " or ".join(
            display_names[modality] for modality, mask in modality_masks.items() if not mask[row]
        )
        is_silent = "silent" in notes and "audio" in modality_masks
        return build_failed_prediction(
            song_id, path, notes, "silent audio" if is_silent else f"no {missing_names}, which the model requires"
        )

    return [build_prediction(row, *song) for row, song in enumerate(metadata)]


def predict_songs(
    model: TrainedModel,
    songs: SongFeatures,
    modality_masks: Mapping[str, np.ndarray],
    metadata: Sequence[Any],
    *,
    explain: bool = False,
) -> list[Prediction]:
    """Predict labels for `songs`, which may lack whole modalities and include sets that the model does not use."""
    modalities = model.catalog.get_modalities(model.features)
    masks = {modality: modality_masks.get(modality, np.zeros(len(songs), bool)) for modality in modalities}
    masks = _mask_silent_audio(masks, [notes for _, _, notes in metadata])
    results = {}
    if len(rows := np.flatnonzero(_get_predictable_mask(model, masks))):
        selected_songs = songs.select_sets(
            name for name in model.features if model.catalog.get_modality(name) in modality_masks
        )[rows]
        sketches = Sketches.from_features(songs.values, songs.terms, _get_digest_set(model))
        label_results = _predict_batch(
            model, selected_songs, {modality: masks[modality][rows] for modality in masks}, sketches[rows], explain
        )
        results = dict(zip(rows.tolist(), label_results, strict=True))
    display_names = {modality: modality for modality in modalities} | {"attached": _join_attached_names(model)}
    return _build_predictions(metadata, results, masks, display_names)


def _get_digest_set(model: TrainedModel) -> str | None:
    return select_digest_set(model.catalog, model.features)


def _join_attached_names(model: TrainedModel) -> str:
    return "+".join(name for name in model.features if model.catalog.get_modality(name) == "attached")


def _select_available_sets(model: TrainedModel, store: StoreReader) -> list[str]:
    """Return the sets to read. `auto` skips a modality whose sets the store lacks."""
    missing_modalities = model.catalog.get_modalities(name for name in model.catalog if name not in store.sets)
    available_sets = [name for name in model.features if model.catalog.get_modality(name) not in missing_modalities]
    set_names = available_sets if available_sets and model.classifier == "auto" else model.features
    for name in get_stored_set_names(set_names):
        if name not in store.sets and not model.catalog[name].is_built_in:
            raise StoreError(f"the model needs the set {name}, which the store lacks")
    return set_names


def _check_features_match(model: TrainedModel, store: StoreReader, set_names: list[str]) -> None:
    model_settings, store_settings = Settings(**model.settings), store.settings
    if "audio" not in model.catalog.get_modalities(set_names):
        store_settings = replace(model_settings, profanity=store_settings.profanity)
    if "profanity" not in set_names:
        store_settings = replace(store_settings, profanity=model_settings.profanity)
    custom_sets = [
        name
        for name in store.require_sets(set_names)
        if not (model.catalog[name].is_built_in and store.sets[name].is_built_in)
    ]
    set_differences = [
        f"{name}'s {set_difference}"
        for name in custom_sets
        if (set_difference := plugins.describe_differences(model.catalog[name], store.sets[name]))
    ]
    if difference := store_settings.describe_differences(model_settings) or "; ".join(set_differences):
        raise StoreError(f"the store's features differ from the model's: {difference}; pass the files to `predict`")
    if outdated_count := store.count_outdated(set_names)[0]:
        logger.warning(
            "%s songs have features of an older revision; run `mmengine extract` again.", f"{outdated_count:,}"
        )


def predict_store(model: TrainedModel, store: StoreReader, *, explain: bool = False) -> list[Prediction]:
    set_names = _select_available_sets(model, store)
    _check_features_match(model, store, set_names)
    notes, paths = store.read_column("notes"), store.find_source_paths(store.ids)
    modality_masks = _mask_silent_audio(get_modality_masks(store, set_names), notes)
    rows = np.flatnonzero(_get_predictable_mask(model, modality_masks))
    results: dict[int, LabelResult] = {}
    for batch_rows in np.array_split(rows, len(rows) // _BATCH_SIZE + 1) if len(rows) else []:
        masks = {modality: mask[batch_rows] for modality, mask in modality_masks.items()}
        songs = SongFeatures.read(store, set_names, batch_rows)
        sketches = Sketches.read(store, batch_rows, _get_digest_set(model), songs.terms) if model.memory else Sketches()
        results.update(zip(batch_rows.tolist(), _predict_batch(model, songs, masks, sketches, explain), strict=True))
    metadata = [(song_id, paths.get(song_id), song_notes) for song_id, song_notes in zip(store.ids, notes, strict=True)]
    predictions = _build_predictions(
        metadata,
        results,
        modality_masks,
        {modality: store.format_missing_sets(set_names, modality) for modality in modality_masks},
    )
    for prediction, label in zip(predictions, _read_existing_labels(model, store), strict=True):
        prediction |= {} if label is None else {"given": label}
    return predictions


def _read_existing_labels(model: TrainedModel, store: StoreReader) -> list[Any]:
    """Return the stored labels, spelled as in `model.classes`. Labels that the model lacks are dropped."""
    try:
        cells = read_cells(store, model.training["label"])
    except MusicError:  # the directory names in `label` may still match `model.classes`
        cells = read_cells(store, "label") if model.task == "class" else [None] * len(store)
    labels, class_by_key = parse_labels(cells, model.task), {get_class_key(name): name for name in model.classes}
    if model.task == "tags":
        tags = [
            None
            if song_tags is None
            else [class_by_key[key] for key in map(get_class_key, song_tags) if key in class_by_key]
            for song_tags in labels
        ]
        return tags if any(tags) else [None] * len(tags)
    if model.task == "class":
        class_by_label = {label: class_by_key.get(get_class_key(label or "")) for label in set(labels)}
        return [class_by_label[label] for label in labels]
    return labels


def score_predictions(model: TrainedModel, predictions: Sequence[Prediction]) -> dict[str, Any]:
    """Return the task's metrics over the songs that have an existing label, and the count of those songs."""
    labelled_predictions = [
        prediction
        for prediction in predictions
        if prediction.get("given") is not None and prediction["label"] is not None
    ]
    if not labelled_predictions:
        return {"songs": 0}
    true_task, predicted_task = (
        TASK_CLASS_BY_TYPE[model.task].from_labels(
            model.classes, [prediction[key] for prediction in labelled_predictions]
        )
        for key in ("given", "label")
    )
    metrics = true_task.compute_metrics(
        predicted_task.y, np.array([list(prediction["probabilities"].values()) for prediction in labelled_predictions])
    )
    return {"songs": len(labelled_predictions), **{name: metrics[name] for name in true_task.metric_names}}
