"""The sets computed from a segment's modulation spectrum, [segment, frequency, band]."""

from functools import partial

lazy import numpy as np
lazy from numpy import ndarray

from ...extractor.feature_set import STATISTICS, combine_names, generate_numbered_names
from ...extractor.interface import BuiltInExtractor
from .ssd import BAND_NAMES
lazy from ....kernels.modulation import compute_smoothed_gradient, get_smoothing_matrices
lazy from ...audio.pooling import compute_seven_statistics
lazy from ...audio.psychoacoustics import FLUCTUATION_WEIGHTS

_FREQUENCY_NAMES = generate_numbered_names("mod", 60)  # the spectrum has a 61st bin, for the gradient
_FREQUENCY_COUNT = len(_FREQUENCY_NAMES)


def _apply_fluctuation_weights(spectra: ndarray) -> ndarray:
    return spectra * FLUCTUATION_WEIGHTS


def _compute_raw_pattern(spectra: ndarray) -> ndarray:
    return _apply_fluctuation_weights(spectra)[:, :_FREQUENCY_COUNT]


def _compute_smoothed_pattern(spectra: ndarray) -> ndarray:
    pattern = np.empty((len(spectra), _FREQUENCY_COUNT, len(BAND_NAMES)), np.float32)
    compute_smoothed_gradient(
        _apply_fluctuation_weights(spectra),
        *get_smoothing_matrices(_FREQUENCY_COUNT),
        np.empty_like(pattern[0]),
        pattern,
    )
    return pattern


def _compute_histogram(spectra: ndarray) -> ndarray:
    return spectra[:, :_FREQUENCY_COUNT].sum(axis=2)


def _compute_band_statistics(spectra: ndarray) -> ndarray:
    return compute_seven_statistics(spectra[:, :_FREQUENCY_COUNT])


def _normalize_level(values: ndarray) -> ndarray:
    return values / values.mean(axis=1, keepdims=True).clip(1e-12)


def _get_value_group(value_name: str) -> str:
    prefix = value_name.partition(".")[0]
    if prefix in STATISTICS:
        return prefix
    start_index = _FREQUENCY_NAMES.index(prefix) // 10 * 10
    return f"{_FREQUENCY_NAMES[start_index]} to {start_index + 10}"


_create_rhythm_extractor = partial(
    BuiltInExtractor, modality="audio", needs="modulation", revision=2, family="rhythm", value_group=_get_value_group
)

RP = _create_rhythm_extractor(
    "rp",
    _compute_smoothed_pattern,
    values=combine_names(_FREQUENCY_NAMES, BAND_NAMES),
    pooling="median",
    used_by=("extract",),
    to_coordinates=_normalize_level,
    presets={"rp_extract": {"compute": _compute_raw_pattern}},
)
RP_RAW = RP.replace_fields(name="rp_raw", compute=_compute_raw_pattern, used_by=("extract", "auto"), presets={})
RH = _create_rhythm_extractor(
    "rh",
    _compute_histogram,
    values=_FREQUENCY_NAMES,
    pooling="median",
    used_by=("extract", "similar"),
    to_coordinates=_normalize_level,
)
MVD = _create_rhythm_extractor(
    "mvd",
    _compute_band_statistics,
    values=combine_names(STATISTICS, _FREQUENCY_NAMES),
    pooling="mean",
    used_by=("extract", "auto"),
)
TRH = RH.replace_fields(name="trh", pooling="statistics", used_by=(), to_coordinates=lambda values: values)
