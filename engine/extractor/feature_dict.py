"""A song's feature vectors, with the extraction settings and notes that a model needs for prediction."""

from typing import Any

from ..base.settings import Settings


class AudioFeatureDict(dict[str, Any]):
    settings: Settings
    notes: tuple[str, ...]

    @classmethod
    def from_result(cls, result: Any, settings: Settings) -> AudioFeatureDict:
        features = cls(result.features)
        features.settings, features.notes = settings, result.notes
        return features
