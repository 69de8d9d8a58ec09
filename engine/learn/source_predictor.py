"""Predict the labels of songs that are not in a store, by first extracting the sets that a model needs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..base.errors import InputError, MusicError, ParameterError
from ..base.settings import Settings
from ..base.sources import get_source_name, split_by_modality
from ..dataset.songs import SongFeatures
from ..extractor.feature_set import FINGERPRINTS, TERMS
from ..features import plugins
from ..identity.extraction_config import ExtractionConfig
from ..lyrics import texts as lyrics_texts
from ..run import in_memory
from ..store.layout import METADATA_SCHEMA
from . import model, prediction
from .prediction import Prediction

_TEXT_BATCH_SIZE = 8192


class SourcePredictor:
    def __init__(self, trained_model: model.TrainedModel, *, explain: bool) -> None:
        self._trained_model, self._explain = trained_model, explain

    def _add_precomputed_features(
        self, song: in_memory.ExtractedFeatures, features: Any
    ) -> in_memory.ExtractedFeatures:
        catalog, settings = self._trained_model.catalog, Settings(**self._trained_model.settings)
        if not isinstance(features, Mapping):
            raise ParameterError(f"features must be a dict from set names to values, not {features!r:.60}")
        feature_settings = getattr(features, "settings", settings)
        if (feature_settings.preset, feature_settings.normalize) != (settings.preset, settings.normalize):
            raise ParameterError(f"the model needs preset={settings.preset!r} and normalize={settings.normalize}")
        set_names = [name for name in catalog if catalog[name].modality == "audio"]
        if missing_names := [name for name in set_names if name not in features]:
            raise ParameterError(f'features lacks {", ".join(missing_names)}; compute "{"+".join(set_names)}"')
        values = {name: np.asarray(features[name], np.float32)[None] for name in set_names}
        for name, row in values.items():
            if row.shape != (1, len(catalog[name].values)) or np.isinf(row).any() or np.isnan(row).all():
                raise ParameterError(f"features[{name!r}] must be {len(catalog[name].values):,} finite numbers")
        notes = [[*getattr(features, "notes", ()), *song.notes[0]]]
        return replace(
            song,
            values=song.values | values,
            modality_masks=song.modality_masks | {"audio": np.ones(1, bool)},
            notes=notes,
        )

    def predict_song(self, audio: Any, sample_rate: float | None, lyrics: Any, features: Any) -> Prediction:
        song = in_memory.extract_song(audio, sample_rate, lyrics, self._extraction_config)
        song = song if features is None else self._add_precomputed_features(song, features)
        path = get_source_name(audio) or (None if isinstance(lyrics, str) else get_source_name(lyrics))
        (song_prediction,) = self._predict(song, [("0", path)])
        if song_prediction.label is None:
            raise InputError(f"the song cannot be labelled: {song_prediction.error}")
        song_prediction["features"] = {
            name: values[0] for name, values in song.values.items() if name not in FINGERPRINTS
        }
        if song.terms is not None and TERMS in self._trained_model.catalog:
            song_prediction["features"][TERMS] = song.terms.to_dict(0)
        return song_prediction

    def predict_texts(self, songs: Sequence[Any]) -> list[Prediction]:
        predictions = []
        for start_index in range(0, len(songs), _TEXT_BATCH_SIZE):
            cleaned_texts, errors = lyrics_texts.clean_texts_collecting_errors(
                songs[start_index : start_index + _TEXT_BATCH_SIZE]
            )
            extracted_features = in_memory.extract_texts(cleaned_texts, self._extraction_config)
            batch_predictions = self._predict(
                extracted_features, [(str(start_index + index), None) for index in range(len(cleaned_texts))]
            )
            for index, error in {**errors, **extracted_features.errors}.items():
                batch_predictions[index] = prediction.build_failed_prediction(
                    str(start_index + index), None, (), str(error)
                )
            predictions += batch_predictions
        return predictions

    @cached_property
    def _extraction_config(self) -> ExtractionConfig:
        """The model's extractors plus `terms`, so that even an audio-only model detects a lyrics-only song."""
        catalog = self._trained_model.catalog
        computed_sets = [feature_set for feature_set in catalog.values() if feature_set.modality != "attached"]
        if len(computed_sets) < len(catalog) and (not computed_sets or self._trained_model.classifier != "auto"):
            attached_names = "+".join(name for name in catalog if catalog[name].modality == "attached")
            raise ParameterError(f"the model needs the attached set {attached_names}; pass a store that has this set")
        training_index = self._trained_model.memory
        auxiliary_sets = [
            TERMS,
            *FINGERPRINTS * bool(training_index and training_index.sketches.fingerprints is not None),
        ]
        extractors = (
            *plugins.resolve_declared_extractors(computed_sets, "the model"),
            *plugins.resolve_extractors(auxiliary_sets),
        )
        return ExtractionConfig.from_extractors(extractors, Settings(**self._trained_model.settings))

    def _predict(
        self, extracted_features: in_memory.ExtractedFeatures, ids_and_paths: list[tuple[str, str | None]]
    ) -> list[Prediction]:
        songs = SongFeatures(
            len(ids_and_paths), self._trained_model.catalog, extracted_features.values, extracted_features.terms
        )
        song_metadata = [
            (*id_and_path, notes) for id_and_path, notes in zip(ids_and_paths, extracted_features.notes, strict=True)
        ]
        return prediction.predict_songs(
            self._trained_model, songs, extracted_features.modality_masks, song_metadata, explain=self._explain
        )

    def predict_source(self, song_id: str, source: Any, encoding: str | None) -> Prediction:
        config, (audio, lyrics) = self._extraction_config, split_by_modality(source)
        try:
            song = in_memory.extract_song(audio, None, lyrics, config, encoding)
        except MusicError as error:
            return prediction.build_failed_prediction(song_id, get_source_name(source), (), str(error))
        return self._predict(song, [(song_id, get_source_name(source))])[0]

    def predict_paths(self, paths: list[str], options: Any, thread_count: int, on_progress: Any) -> list[Prediction]:
        def build_failure(song_id: str, path: str | None, reason: str) -> Prediction:
            return prediction.build_failed_prediction(song_id, path, (), reason)

        custom_label_column = (
            None if (column := self._trained_model.training["label"]) in METADATA_SCHEMA.names else column
        )
        predict_from_store = partial(prediction.predict_store, self._trained_model, explain=self._explain)
        return in_memory.collect_results(
            paths,
            self._extraction_config,
            options,
            thread_count,
            predict_from_store,
            build_failure,
            on_progress,
            custom_label_column,
        )
