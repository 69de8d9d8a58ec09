"""Confidence intervals and significance tests."""

import numpy as np
from scipy.special import stdtr

SIGNIFICANCE_LEVEL = 0.05
_RESAMPLE_COUNT, _MAX_CLUSTER_COUNT = 2000, 2000


class Bootstrap:
    """Resamples whole clusters, such as artists, since the errors on one artist's songs are correlated."""

    def __init__(self, cluster_ids: np.ndarray, seed: int) -> None:
        rng, cluster_ids = np.random.default_rng(seed), np.unique(cluster_ids, return_inverse=True)[1]
        # Merging clusters into random buckets preserves the variance and bounds the cost.
        self._cluster_ids = rng.permutation(cluster_ids.max() + 1)[cluster_ids] % _MAX_CLUSTER_COUNT
        cluster_count = self._cluster_ids.max() + 1
        self._draw_counts = rng.multinomial(
            cluster_count, np.full(cluster_count, 1 / cluster_count), _RESAMPLE_COUNT
        ).astype(float)
        self._resample_sizes = self._draw_counts @ np.bincount(self._cluster_ids)

    def compute_interval(self, values: np.ndarray) -> list[float]:
        """Return the 95% confidence interval of the mean of `values`."""
        return np.quantile(
            self._draw_counts @ np.bincount(self._cluster_ids, values) / self._resample_sizes,
            [SIGNIFICANCE_LEVEL / 2, 1 - SIGNIFICANCE_LEVEL / 2],
        ).tolist()


def run_corrected_t_test(differences: np.ndarray, test_train_ratio: float) -> tuple[float, float]:
    """Return Nadeau and Bengio's t and two-sided p from per-fold `differences` and the test/train size ratio."""
    mean, variance = float(np.mean(differences)), float(np.var(differences, ddof=1))
    if variance < 1e-24:
        return (0.0, 1.0) if abs(mean) < 1e-12 else (float(np.copysign(np.inf, mean)), 0.0)
    t_statistic = mean / np.sqrt((1 / len(differences) + test_train_ratio) * variance)
    return float(t_statistic), float(2 * stdtr(len(differences) - 1, -abs(t_statistic)))
