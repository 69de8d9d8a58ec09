"""The key, and transposition-invariant pitch class statistics."""

lazy import numpy as np

from ...extractor.feature_set import combine_names, generate_numbered_names
from ...extractor.interface import BuiltInExtractor
lazy from ...audio import chroma, key

_MAJOR_SCALE = (0, 2, 4, 5, 7, 9, 11)


def _get_pitch_classes(values: np.ndarray) -> np.ndarray:
    """Return 12 flags for each key's scale and 12 for its tonic chord, so that related keys are near each other."""
    tonic, is_minor = values[:, :1], values[:, 1:2] > 0.5
    intervals = (np.arange(12) - tonic) % 12
    is_in_scale = np.isin((intervals - 3 * is_minor) % 12, _MAJOR_SCALE)
    is_in_chord = np.isin(intervals, (0, 7)) | (intervals == 4 - is_minor)
    return np.where(np.isnan(tonic), np.nan, np.hstack([is_in_scale, is_in_chord])).astype(np.float32)


def _compute_key_features(chromagrams: list[chroma.Chromagram]) -> np.ndarray:
    return key.compute_key_features(chromagrams)


def _estimate_key(key_features: np.ndarray) -> np.ndarray:
    return key.estimate_key(key_features)


def _compute_chroma_statistics(chromagrams: list[chroma.Chromagram]) -> np.ndarray:
    return chroma.compute_chroma_statistics(chromagrams)


KEY = BuiltInExtractor(
    "key",
    _compute_key_features,
    "audio",
    ("tonic", "minor", "strength", "tuning"),
    needs="chroma",
    revision=2,
    pooling="summary",
    summary=_estimate_key,
    used_by=("extract",),
    to_coordinates=_get_pitch_classes,
)
CHROMA = BuiltInExtractor(
    "chroma",
    _compute_chroma_statistics,
    "audio",
    (
        *combine_names(["profile"], generate_numbered_names("rank", 12)),
        *combine_names(["scale", "chord_mean", "chord_deviation"], generate_numbered_names("interval", 6)),
        *combine_names(["move"], generate_numbered_names("up", 11)),
        *("change.mean", "change.deviation", "in_tune"),
    ),
    needs="chroma",
    pooling="mean",
    used_by=(),
)
