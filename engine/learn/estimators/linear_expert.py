"""The linear expert of `auto`, for tags and numbers, which may be linear in the features."""

from dataclasses import dataclass

import numpy as np

from ...dataset.songs import SongFeatures
from .encoding import FeatureEncoder
from .kernel_ridge import TrainingData, fit_linear_ridge

_RIDGE_PENALTIES = (0.003, 0.1, 3)  # multiplied by the column count
_MAX_Z_SCORE, _MAX_COLUMN_COUNT = 8, 5000


@dataclass
class LinearExpert:
    encoders: list[FeatureEncoder]
    coefficients: np.ndarray

    @staticmethod
    def is_applicable(songs: SongFeatures) -> bool:
        return 0 < songs.sets.get_width(songs.values) <= _MAX_COLUMN_COUNT

    @classmethod
    def fit(cls, songs: SongFeatures, training_data: TrainingData) -> tuple[LinearExpert, np.ndarray]:
        expert = cls([FeatureEncoder.fit(name, songs, None, standardise=True)[0] for name in songs.values], np.empty(0))
        values = expert._encode_songs(songs)
        # The lower bound keeps the float32 factorization stable.
        penalties = [max(penalty, 1e-6 * len(songs)) * values.shape[1] for penalty in _RIDGE_PENALTIES]
        expert.coefficients, held_out_scores = fit_linear_ridge(values, training_data, penalties)
        return expert, held_out_scores

    @property
    def feature_count(self) -> int:
        return 0  # the other experts already count these columns

    def _encode_songs(self, songs: SongFeatures) -> np.ndarray:
        return np.hstack([encoder.transform(songs) for encoder in self.encoders]).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)

    def decision_function(self, songs: SongFeatures) -> np.ndarray:
        return np.tensordot(self._encode_songs(songs), self.coefficients, 1)
