"""Column statistics, and feature scaling for distance computations."""

from dataclasses import dataclass

import numpy as np

from ..base.matrices import split_rows


def compute_column_means(values: np.ndarray) -> np.ndarray:
    """Return the column means, ignoring NaN. The mean of an all-NaN column is 0."""
    is_valid = ~np.isnan(values)
    return (np.sum(values, axis=0, where=is_valid, dtype=np.float64) / np.maximum(is_valid.sum(axis=0), 1)).astype(
        np.float32
    )


def compute_inverse_scale(dispersion: np.ndarray) -> np.ndarray:
    """Return 1 / `dispersion`, or 0 for a constant column, so that the column is also ignored in new songs."""
    return np.divide(1, dispersion, out=np.zeros(len(dispersion), np.float32), where=dispersion > 1e-12)


@dataclass
class LogScaler:
    """Applies a signed logarithm (loudness values and counts are heavy-tailed), then standardises and clips."""

    unit: np.ndarray  # the per-column factor applied before the logarithm
    mean: np.ndarray
    scale: np.ndarray

    _MAX_SAMPLED_ROW_COUNT, _MAX_Z_SCORE = 20_000, 4

    @classmethod
    def fit(cls, values: np.ndarray) -> LogScaler:
        sampled_rows = values[:: len(values) // cls._MAX_SAMPLED_ROW_COUNT + 1]
        unit = 2 * compute_inverse_scale(compute_column_means(np.abs(sampled_rows)))
        log_values = np.copysign(np.log1p(np.abs(sampled_rows) * unit), sampled_rows)
        mean = compute_column_means(log_values)
        standard_deviation = np.sqrt(compute_column_means((log_values - mean) ** 2))
        return cls(unit, mean, compute_inverse_scale(standard_deviation * (standard_deviation > 1e-5)))

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Scale `values` so that two unrelated songs are at a distance of about √2, for any column count."""
        scaled_values = np.empty_like(values)
        for rows in split_rows(len(values), 16 * values.shape[1]):
            log_values = np.copysign(np.log1p(np.abs(values[rows]) * self.unit), values[rows])
            z_scores = np.clip((log_values - self.mean) * self.scale, -self._MAX_Z_SCORE, self._MAX_Z_SCORE)
            scaled_values[rows] = np.where(np.isnan(z_scores), 0, z_scores) / np.float32(np.sqrt(values.shape[1]))
        return scaled_values
