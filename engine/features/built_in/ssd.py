"""The Statistical Spectrum Descriptor: seven statistics of each band of the sonogram."""

lazy import numpy as np
lazy from numpy import ndarray

from ...extractor.feature_set import STATISTICS, combine_names, generate_numbered_names
from ...extractor.interface import BuiltInExtractor
lazy from ...audio.pooling import compute_seven_statistics

BAND_NAMES = generate_numbered_names("band", 24)


def _compute_statistics(sonograms: ndarray) -> ndarray:
    return compute_seven_statistics(sonograms.swapaxes(1, 2))


def _normalize_level(values: ndarray) -> ndarray:
    """Remove the effect of gain, which scales loudness in sone. Skewness and kurtosis are already gain-invariant."""
    exponents = np.repeat(np.array([1, 2, 0, 0, 1, 1, 1], np.float32), len(BAND_NAMES))
    return values / values[:, : len(BAND_NAMES)].mean(axis=1, keepdims=True) ** exponents


SSD = BuiltInExtractor(
    "ssd",
    _compute_statistics,
    "audio",
    combine_names(STATISTICS, BAND_NAMES),
    needs="sonogram",
    revision=2,
    pooling="median",
    family="sonogram",
    to_coordinates=_normalize_level,
    presets={"rp_extract": {"pooling": "mean"}},
)
TSSD = SSD.replace_fields(
    name="tssd", pooling="statistics", presets={}, used_by=(), to_coordinates=lambda values: values
)
