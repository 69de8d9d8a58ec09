"""The expert of `auto` for vector sets: audio sets and attached sets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...base.matrices import compute_squared_norms, split_rows
from ...dataset.scaling import LogScaler
from ...dataset.songs import SongFeatures
from .kernel_ridge import TrainingData, compute_gaussian_kernel, fit_kernel_ridge


@dataclass
class VectorExpert:
    """Ridge regression on a mean of Gaussian kernels, one per set, with equal weight for each family of sets."""

    scalers: dict[str, LogScaler]
    landmarks: dict[str, np.ndarray]
    weights: dict[str, float]
    coefficients: np.ndarray
    sharpness: float = 1.0  # a factor for all distances

    @classmethod
    def fit(
        cls, songs: SongFeatures, training_data: TrainingData, *, sharpness: float = 1, kernel_scale: float = 1
    ) -> tuple[VectorExpert, np.ndarray]:
        """Return the expert and its held-out scores. `kernel_scale` is equivalent to dividing the ridge penalty."""
        landmark_rows = training_data.sample_landmarks()
        scalers = {name: LogScaler.fit(values) for name, values in songs.values.items()}
        landmarks = {
            name: sharpness * scalers[name].transform(values[landmark_rows]) for name, values in songs.values.items()
        }
        weights = {name: kernel_scale * weight for name, weight in songs.sets.compute_weights([*songs.values]).items()}
        expert = cls(scalers, landmarks, weights, np.empty((len(landmark_rows), 0)), sharpness)
        expert.coefficients, held_out_scores = fit_kernel_ridge(
            expert._compute_kernel(songs), landmark_rows, training_data
        )
        return expert, held_out_scores

    @property
    def feature_count(self) -> int:
        return sum(len(scaler.mean) for scaler in self.scalers.values())

    @cached_property
    def _squared_norms(self) -> dict[str, np.ndarray]:
        return {name: compute_squared_norms(landmarks) for name, landmarks in self.landmarks.items()}

    def _compute_kernel(self, songs: SongFeatures) -> np.ndarray:
        kernel = np.zeros((len(songs), len(self.coefficients)), np.float32)
        for rows in split_rows(*kernel.shape):
            for name, scaler in self.scalers.items():
                scaled_values = self.sharpness * scaler.transform(songs.values[name][rows])
                kernel[rows] += self.weights[name] * compute_gaussian_kernel(
                    scaled_values, self.landmarks[name], self._squared_norms[name]
                )
        return kernel

    def decision_function(self, songs: SongFeatures) -> np.ndarray:
        return np.tensordot(self._compute_kernel(songs), self.coefficients, 1)
