"""Two fingerprints are of the same recording if their profiles are close and their curves correlate at some offset."""

import numpy as np
from scipy import fft

from .built_in.fingerprint import CURVE_COUNT, POINT_COUNT, PROFILE_SIZE

# Duplicates have a profile difference of 1 to 7 per value, and a curve correlation of at least 0.8.
# Unrelated songs have a difference of about 13, and a correlation of at most 0.6.
RADIUS, _MIN_CORRELATION = 9 * PROFILE_SIZE**0.5, 0.74
_MIN_OVERLAP_FRACTION, _MIN_OVERLAP_POINTS, _PAIRS_PER_CHUNK = 0.45, 14, 2048


def get_profiles(fingerprints: np.ndarray) -> np.ndarray:
    return fingerprints[:, :PROFILE_SIZE].astype(np.float32)


def _compute_spectra(fingerprints: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the spectra of the curves, of their power, and of their non-zero mask."""
    curves = fingerprints[:, PROFILE_SIZE:].reshape(-1, CURVE_COUNT, POINT_COUNT).astype(np.float32)
    power = (curves * curves).sum(axis=1)
    return (
        fft.rfft(curves, 2 * POINT_COUNT),
        fft.rfft(power, 2 * POINT_COUNT),
        fft.rfft(np.sign(power), 2 * POINT_COUNT),
    )


def _compute_max_correlations(first_fingerprints: np.ndarray, second_fingerprints: np.ndarray) -> np.ndarray:
    (first_curves, first_power, first_mask), (second_curves, second_power, second_mask) = (
        _compute_spectra(first_fingerprints),
        _compute_spectra(second_fingerprints),
    )
    products = fft.irfft((first_curves * second_curves.conj()).sum(axis=1))
    power_products = fft.irfft(first_power * second_mask.conj()) * fft.irfft(first_mask * second_power.conj())
    min_overlap = np.maximum(
        _MIN_OVERLAP_FRACTION * np.minimum(first_mask[:, :1].real, second_mask[:, :1].real), _MIN_OVERLAP_POINTS
    )
    overlaps = fft.irfft(first_mask * second_mask.conj())
    return (products / np.sqrt(np.maximum(power_products, 1)) * (overlaps >= min_overlap - 0.5)).max(axis=1)


def filter_matching_pairs(
    pairs: np.ndarray, first_fingerprints: np.ndarray, second_fingerprints: np.ndarray
) -> np.ndarray:
    """Return the `pairs` of (row of `first_fingerprints`, row of `second_fingerprints`) whose curves match."""
    chunks = np.array_split(pairs, len(pairs) // _PAIRS_PER_CHUNK + 1) if len(pairs) else []
    matching_chunks = [
        chunk[
            _compute_max_correlations(first_fingerprints[chunk[:, 0]], second_fingerprints[chunk[:, 1]])
            >= _MIN_CORRELATION
        ]
        for chunk in chunks
    ]
    return np.vstack([pairs[:0], *matching_chunks])


def is_same_recording(first_fingerprint: np.ndarray, second_fingerprint: np.ndarray) -> bool:
    """Compare two fingerprints, each passed as a one-row matrix."""
    is_near = np.linalg.norm(get_profiles(first_fingerprint) - get_profiles(second_fingerprint)) <= RADIUS
    return bool(
        is_near
        and first_fingerprint.any()
        and (
            np.array_equal(first_fingerprint, second_fingerprint)
            or len(filter_matching_pairs(np.zeros((1, 2), int), first_fingerprint, second_fingerprint))
        )
    )
