"""The mel, cosine and chroma filter banks, with librosa's definitions."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
lazy from scipy import fft

from ....kernels.filter_bank import apply_filter_bank
from ....kernels.lanes import LANE_COUNT

# Slaney's mel scale is linear up to 1 kHz, and logarithmic above.
_HZ_PER_MEL, _BREAK_HZ, _LOG_STEP = 200 / 3, 1000, np.log(6.4) / 27
A0_HZ = 27.5


class FilterBank(NamedTuple):
    """Each filter's weights, without leading and trailing zeros."""

    first_bins: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> FilterBank:
        matrix = np.where(np.abs(matrix) < 1e-20, 0, matrix)  # denormal products are slow
        rows = [np.trim_zeros(row) for row in matrix]
        offsets = np.cumsum([0, *map(len, rows)])
        return cls((matrix != 0).argmax(axis=1), offsets, np.concatenate(rows).astype(np.float32))

    def apply(self, blocks: np.ndarray) -> np.ndarray:
        output = np.empty((len(blocks), len(self.first_bins), LANE_COUNT), np.float32)
        apply_filter_bank(blocks, *self, output)
        return output


def normalize_vectors(values: np.ndarray, order: float | str | None, axis: int) -> np.ndarray:
    if order is None:
        return values
    norms = np.linalg.norm(values.astype(np.float64), float(order), axis, keepdims=True)
    return (values / np.where(norms < np.finfo(values.dtype).tiny, 1, norms)).astype(values.dtype)


def compute_mel_edges(edge_count: int, fmin: float, fmax: float, htk: bool) -> np.ndarray:
    limits_hz = np.array([fmin, fmax], float)
    if htk:
        min_mel, max_mel = np.log1p(limits_hz / 700)
        return 700 * np.expm1(np.linspace(min_mel, max_mel, edge_count))
    break_mel = _BREAK_HZ / _HZ_PER_MEL
    min_mel, max_mel = (
        np.minimum(limits_hz, _BREAK_HZ) / _HZ_PER_MEL + np.log(np.maximum(limits_hz / _BREAK_HZ, 1)) / _LOG_STEP
    )
    mels = np.linspace(min_mel, max_mel, edge_count)
    return np.where(mels < break_mel, mels * _HZ_PER_MEL, _BREAK_HZ * np.exp(_LOG_STEP * (mels - break_mel)))


@lru_cache(maxsize=32)
def create_mel_filters(
    sample_rate: int, n_fft: int, n_mels: int, fmin: float, fmax: float | None, htk: bool, norm: float | str | None
) -> FilterBank:
    edges = compute_mel_edges(n_mels + 2, fmin, fmax or sample_rate / 2, htk)
    frequencies = np.fft.rfftfreq(n_fft, 1 / sample_rate)
    triangles = np.array(
        [np.interp(frequencies, edges[band_index : band_index + 3], [0, 1, 0]) for band_index in range(n_mels)]
    )
    if norm == "slaney":
        return FilterBank.from_matrix(triangles * (2 / (edges[2:] - edges[:-2]))[:, None])
    return FilterBank.from_matrix(normalize_vectors(triangles, norm, axis=1))


@lru_cache(maxsize=32)
def create_cosine_filters(n_mels: int, n_mfcc: int, dct_type: int, norm: str | None, lifter: float) -> FilterBank:
    matrix = fft.dct(np.eye(n_mels), dct_type, axis=0, norm=norm)[:n_mfcc]
    gains = 1 + lifter / 2 * np.sin(np.pi * np.arange(1, n_mfcc + 1) / lifter) if lifter else np.ones(n_mfcc)
    return FilterBank.from_matrix(matrix * gains[:, None])


@lru_cache(maxsize=128)
def create_chroma_filters(
    sample_rate: int, n_fft: int, n_chroma: int, tuning: float, ctroct: float, octwidth: float | None, base_c: bool
) -> FilterBank:
    """Create filters that map each bin to nearby pitch classes, with a Gaussian at least one class wide."""
    pitches = n_chroma * np.log2(np.arange(1, n_fft // 2 + 2) * sample_rate / n_fft / A0_HZ) - tuning
    pitches = np.concatenate([[pitches[0] - 1.5 * n_chroma], pitches])  # 0 Hz counts as 1.5 octaves below bin 1
    widths, pitches, half_octave = np.maximum(np.diff(pitches), 1), pitches[:-1], round(n_chroma / 2)
    distances = (pitches - np.arange(n_chroma)[:, None] + half_octave) % n_chroma - half_octave
    matrix = normalize_vectors(np.exp(-2 * (distances / widths) ** 2), 2, axis=0)
    if octwidth is not None:
        matrix *= np.exp(-0.5 * ((pitches / n_chroma - ctroct) / octwidth) ** 2)
    return FilterBank.from_matrix(np.roll(matrix, -3 * (n_chroma // 12) * base_c, axis=0))
