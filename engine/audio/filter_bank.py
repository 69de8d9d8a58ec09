"""Mel and octave filters. They end at 9.5 kHz, so that a 22,050 Hz copy of a song has the same values."""

import numpy as np

from ...kernels import timbre
from ...kernels.spectrum import BIN_HZ
from .psychoacoustics import FRAMES_PER_SEGMENT

_MAX_HZ, _MEL_COUNT, _MFCC_COUNT = 9500, 32, 20
_BIN_FREQUENCIES = np.arange(np.ceil(_MAX_HZ / BIN_HZ)) * BIN_HZ
_OCTAVE_EDGES = np.searchsorted(_BIN_FREQUENCIES, [1, 300, 600, 1200, 2400, 4800, _MAX_HZ]).astype(np.int64)
_CONTRAST_COUNT = len(_OCTAVE_EDGES) - 1


def _build_filters() -> np.ndarray:
    edges_hz = 700 * np.expm1(np.linspace(0, np.log1p(_MAX_HZ / 700), _MEL_COUNT + 2))
    triangles = np.array(
        [np.interp(_BIN_FREQUENCIES, edges_hz[mel_index : mel_index + 3], [0, 1, 0]) for mel_index in range(_MEL_COUNT)]
    )
    moments = [(_BIN_FREQUENCIES / 1000) ** exponent for exponent in range(timbre.SHAPE_ROW_COUNT)]
    return np.vstack([triangles / triangles.sum(axis=1, keepdims=True), *moments]).astype(np.float32)


_FILTERS = _build_filters()
_FILTER_BIN_RANGES = np.array([np.flatnonzero(weights)[[0, -1]] + [0, 1] for weights in _FILTERS]).ravel()
_DCT_MATRIX = (
    np.cos(np.pi / _MEL_COUNT * np.outer(np.arange(_MFCC_COUNT), np.arange(_MEL_COUNT) + 0.5)) / _MEL_COUNT
).astype(np.float32)


def apply_filters(spectra: np.ndarray, frame_count: int) -> np.ndarray:
    """Return [filter, frame]. This stage is linear in power, so a gain can be applied later."""
    output = np.empty((len(_FILTERS) + 2 * _CONTRAST_COUNT, FRAMES_PER_SEGMENT + 1), np.float32)
    timbre.reduce_spectra(
        spectra[: -(-frame_count // spectra.shape[2])], _FILTERS, _FILTER_BIN_RANGES, _OCTAVE_EDGES, output
    )
    return output[:, :frame_count]


def compute_descriptors(powers: np.ndarray) -> np.ndarray:
    """Return rows of MFCCs, contrasts, centroid, spread, flatness and flux from `apply_filters` output, end-padded."""
    # Whole SIMD vectors, with no scalar remainder loop.
    padded_powers, levels, output = np.empty((3, len(powers), FRAMES_PER_SEGMENT + 1), np.float32)
    padded_powers[:, : powers.shape[1]], padded_powers[:, powers.shape[1] :] = powers, 0
    descriptors = output[: _MFCC_COUNT + _CONTRAST_COUNT + 4]
    timbre.compute_frame_descriptors(padded_powers, _CONTRAST_COUNT, _DCT_MATRIX, levels, descriptors)
    return descriptors


def compute_mel_levels(powers: np.ndarray) -> np.ndarray:
    return 10 * np.log10(powers[:_MEL_COUNT].T + np.float32(timbre.POWER_FLOOR))


def compute_mfccs(powers: np.ndarray) -> np.ndarray:
    return compute_descriptors(powers)[:_MFCC_COUNT, : powers.shape[1]].T
