"""Key estimation. A transposition-equivariant network detects chords and bass notes, and scores each tonic."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ...kernels.pitch import REGISTER_COUNT
from .calibration import Evidence
from .chroma import ROTATIONS, Chromagram, normalize_frames
from .framing import FRAME_SECONDS
from .networks import apply_dense_layer, apply_linear_ramp, load_weights, softmax

_EXTRA_COLUMN_COUNT = 4  # after a segment's profiles: its tuning (real, imaginary), harmonic change and seconds


@cache
def _build_chord_layer() -> tuple[np.ndarray, np.ndarray]:
    """Return each unit's weights and bias, rotated to every root."""
    weights = load_weights("key")
    intervals = (np.arange(12) - np.arange(12)[:, None]) % 12
    weights_by_root = weights["chords"][:, :, intervals]  # [unit, register, root, class]
    matrix = weights_by_root.transpose(1, 3, 0, 2).reshape(weights_by_root.shape[1] * 12, -1)
    return np.ascontiguousarray(matrix), np.repeat(weights["chord_biases"], 12)


def compute_key_features(chromagrams: Sequence[Chromagram]) -> np.ndarray:
    """Return a row per segment: the mean profile of each register and each hidden unit, then the extra columns."""
    strengths = np.array([chromagram.strengths for chromagram in chromagrams])
    frames = strengths.reshape(*strengths.shape[:2], -1)
    frames = frames / (np.sqrt((frames * frames).mean(axis=2, keepdims=True)) + np.float32(1e-3))
    activations = apply_dense_layer(frames.reshape(-1, frames.shape[2]), *_build_chord_layer()).reshape(
        *frames.shape[:2], -1
    )
    harmonic_change = normalize_frames(strengths).var(axis=1).sum(axis=1)
    tunings = np.array([chromagram.tuning for chromagram in chromagrams], np.complex64).view(np.float32).reshape(-1, 2)
    seconds = np.array([chromagram.short_frame_count * FRAME_SECONDS for chromagram in chromagrams], np.float32)
    return np.column_stack([frames.mean(axis=1), activations.mean(axis=1), tunings, harmonic_change, seconds])


def pool_profiles(rows: np.ndarray) -> tuple[np.ndarray, complex]:
    """Return `[segment, profile, pitch class]` in the song's tuning, and the mean tuning phasor."""
    phasors = rows[:, -4] + 1j * rows[:, -3]
    profiles = rows[:, :-_EXTRA_COLUMN_COUNT].reshape(len(rows), -1, 12)
    # Near a quarter tone, one segment may have rounded its pitches up and another down.
    shifts = np.round((np.angle(phasors.mean()) - np.angle(phasors)) / (2 * np.pi)).astype(int)
    return np.take_along_axis(profiles, ROTATIONS[shifts % 12, None], 2) if shifts.any() else profiles, phasors.mean()


def _standardize_profiles(profiles: np.ndarray) -> np.ndarray:
    centred_profiles = profiles - profiles.mean(axis=1, keepdims=True)
    return centred_profiles / (np.sqrt((centred_profiles * centred_profiles).mean()) + 1e-3)


def compute_predictors(profiles: np.ndarray) -> np.ndarray:
    """Return `[key, predictor]`: the network's score, the mode, and for each mode the bass and upper pitch classes."""
    weights = load_weights("key")
    scores = (
        np.einsum("mui,uri->mr", weights["keys"], _standardize_profiles(profiles)[:, ROTATIONS])
        + weights["key_biases"][:, None]
    )
    bass_profile, *upper_profiles = _standardize_profiles(profiles[:REGISTER_COUNT])
    predictors = np.zeros((24, 2 + 48))
    predictors[:, 0], predictors[12:, 1] = scores.ravel(), 1
    predictors[:12, 2:26] = predictors[12:, 26:] = np.hstack(
        [bass_profile[ROTATIONS], np.sum(upper_profiles, axis=0)[ROTATIONS]]
    )
    return predictors


def find_key(rows: np.ndarray, weights: np.ndarray) -> tuple[int, float, Evidence]:
    """Return the key, as its tonic plus 12 for minor, and the tuning in cents."""
    segment_profiles, phasor = pool_profiles(rows)
    profiles = segment_profiles.mean(axis=0)
    probabilities = softmax(compute_predictors(profiles) @ weights)
    key_index = int(probabilities.argmax())
    tonality = _compute_tonality(profiles[:REGISTER_COUNT].sum(axis=0), abs(phasor), rows[:, -2].mean())
    evidence = Evidence(probabilities[key_index], tonality, (), rows[:, -1].sum())
    return key_index, 100 * np.angle(phasor) / (2 * np.pi), evidence


def estimate_key(rows: np.ndarray) -> np.ndarray:
    """Return the tonic, whether the mode is minor, the probability that both are correct, and the tuning in cents."""
    weights = load_weights("calibration")
    key_index, cents, evidence = find_key(rows, weights["key_profiles"])
    return np.array([key_index % 12, key_index // 12, evidence.compute_confidence(weights["key"]), cents], np.float32)


def _compute_tonality(pitch_classes: np.ndarray, tuning_stability: float, harmonic_change: float) -> float:
    """Return a score from 0 to 1. It is low for unstable tuning, no harmonic change, or fewer than three notes."""
    third_class_ratio = np.sort(pitch_classes)[-3] / (pitch_classes.max() + 1e-9)
    return (
        apply_linear_ramp(tuning_stability, 0.06, 0.25) ** 2
        * apply_linear_ramp(harmonic_change, 0.02, 0.1)
        * apply_linear_ramp(third_class_ratio, 0.1, 0.35)
    )
