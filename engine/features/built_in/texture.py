"""Spectro-temporal modulation, which extends the Rhythm Pattern's modulation over time to modulation over frequency."""

from itertools import combinations_with_replacement

lazy import numpy as np

from ...extractor.feature_set import combine_names, generate_numbered_names
from ...extractor.interface import BuiltInExtractor
lazy from ...audio import texture


def _generate_cell_names(statistic: str, register_count: int, scale_count: int, rate_count: int) -> tuple[str, ...]:
    cell_names = combine_names(
        generate_numbered_names("scale", scale_count), generate_numbered_names("rate", rate_count)
    )
    return combine_names([statistic], combine_names(generate_numbered_names("register", register_count), cell_names))


def _reduce_to_mel(spectra: np.ndarray, frame_count: int) -> np.ndarray:
    return texture.reduce_to_mel(spectra, frame_count)


def _compute_texture(mel_segments: list[np.ndarray]) -> np.ndarray:
    return texture.compute_texture(mel_segments)


_DIFFERENCE_NAMES = combine_names(("lag1", "lag4", "adjacent"), generate_numbered_names("bands", 12))
_BAND_PAIRS = combinations_with_replacement(generate_numbered_names("bands", 16), 2)
TEXTURE = BuiltInExtractor(
    "texture",
    _compute_texture,
    "audio",
    (
        *_generate_cell_names("slow", 3, 7, 10),
        *_generate_cell_names("fast", 6, 5, 7),
        *_generate_cell_names("fast_deviation", 6, 5, 7),
        *combine_names(("change", "sparsity", "asymmetry", "kurtosis"), _DIFFERENCE_NAMES),
        *(f"covariance.{first_band}.{second_band}" for first_band, second_band in _BAND_PAIRS),
    ),
    needs="spectra",
    pooling="mean",
    reduction=_reduce_to_mel,
    weight=3,
)
