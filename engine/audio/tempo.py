"""Tempo estimation. A network scores each candidate by the onset autocorrelation at simple ratios of its beat."""

import numpy as np

from ...kernels import combs, onsets
from .calibration import Evidence
from .networks import apply_dense_layer, apply_linear_ramp, load_weights, softmax
from .psychoacoustics import SEGMENT_SECONDS

LAG_COUNT, FRAMES_PER_MINUTE = 384, 60 * 44100 / 512
CANDIDATES = 50 * 1.01 ** np.arange(148)  # up to 216 BPM
OCTAVES = np.log2(CANDIDATES / 110).astype(np.float32)
RATIOS = np.array([1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 1, 4 / 3, 3 / 2, 2, 3, 4, 6, 8])  # in beats
_REFINEMENT_FACTORS = 1 + np.linspace(-0.02, 0.02, 101)
_STATIONARY_VARIANCE = 0.005  # onset curves with less variance are the ripple of a stationary signal
# The beat correlation of one noise segment, and the excess for full confidence.
_NOISE_CORRELATION, _CONFIDENT_MARGIN = 0.06, 0.06
ONSET_RANGE = 0.3, 0.6  # of the flux's normalised variance, from a stationary signal to clear onsets
_NO_CURVES = np.zeros((0, 0, 0), np.float32)


_RATIO_LAGS = FRAMES_PER_MINUTE / CANDIDATES[:, None] * RATIOS
# The floor of each lag, and the interpolation weights of its floor and ceiling. Out-of-range lags have weight 0.
FLOOR_LAGS = np.minimum(_RATIO_LAGS, LAG_COUNT - 2).astype(int)
FLOOR_WEIGHTS, CEILING_WEIGHTS = (
    np.array([FLOOR_LAGS + 1 - _RATIO_LAGS, _RATIO_LAGS - FLOOR_LAGS]) * (_RATIO_LAGS < LAG_COUNT - 2)
).astype(np.float32)


def compute_autocorrelations(powers: np.ndarray, curves: np.ndarray = _NO_CURVES) -> np.ndarray:
    """Return each onset curve's autocorrelation, normalised by its variance, from `powers[segment, band, frame]`.

    `curves[segment, curve, frame]` receives the curves themselves.
    """
    weights = load_weights("tempo")
    onset_weights, curve_weights = weights["onsets"], weights["curves"]
    scratch = np.zeros((onsets.BAND_COUNT + len(onset_weights) + 2, powers.shape[2] + 64), np.float32)
    output = np.zeros((len(powers), len(curve_weights) + 1, LAG_COUNT), np.float32)
    onsets.compute_onset_autocorrelations(
        np.ascontiguousarray(powers), onset_weights, weights["onset_biases"], curve_weights, scratch, curves, output
    )
    return output / (
        output[:, :, :1] + np.array([1e-6] * len(curve_weights) + [_STATIONARY_VARIANCE], np.float32)[:, None]
    )


def compute_probabilities(curves: np.ndarray) -> np.ndarray:
    """Return the probability that the tempo is within 2% of each candidate."""
    return np.convolve(_score_candidates(curves[:-1]), np.ones(5), "same")


def find_tempo(rows: np.ndarray) -> tuple[float, Evidence]:
    """Return the BPM, which is 0 for audio without onsets, and the evidence for it."""
    curves = rows.mean(axis=0).reshape(-1, LAG_COUNT)
    probabilities = compute_probabilities(curves)
    bpm, prominence = refine_tempo(curves, CANDIDATES[probabilities.argmax()])
    noise_level, onset_score = _NOISE_CORRELATION / np.sqrt(len(rows)), apply_linear_ramp(curves[-1, 0], *ONSET_RANGE)
    clarity = apply_linear_ramp(prominence, noise_level, noise_level + _CONFIDENT_MARGIN) * onset_score
    # A clip shorter than a segment has lags only up to three quarters of its length.
    seconds = SEGMENT_SECONDS * len(rows) * max(int(curves.any(axis=0).sum()), 1) / LAG_COUNT
    octave = np.log2(bpm / 110)
    return bpm if onset_score else 0, Evidence(probabilities.max(), clarity, (prominence, octave, octave**2), seconds)


def estimate_tempo(rows: np.ndarray) -> np.ndarray:
    """Return the BPM, and the probability that it is within 4% of the tempo that a listener would tap."""
    bpm, evidence = find_tempo(rows)
    return np.array([bpm, evidence.compute_confidence(load_weights("calibration")["tempo"])], np.float32)


def _score_candidates(curves: np.ndarray) -> np.ndarray:
    weights = load_weights("tempo")
    inputs = np.zeros((len(CANDIDATES), len(weights["combs"])), np.float32)
    inputs[:, -1] = OCTAVES
    combs.sample_combs(curves, FLOOR_LAGS, FLOOR_WEIGHTS, CEILING_WEIGHTS, 0.02, inputs)
    hidden_activations = apply_dense_layer(
        apply_dense_layer(inputs, weights["combs"], weights["comb_biases"]), weights["mix"], weights["mix_biases"]
    )
    return softmax(np.einsum("cu,u->c", hidden_activations, weights["score"].ravel()))


def refine_tempo(curves: np.ndarray, bpm: float) -> tuple[float, float]:
    """Return the tempo near `bpm` whose beat multiples best match the peaks, and their prominence."""
    beat_count = int((LAG_COUNT - 2) * bpm * _REFINEMENT_FACTORS[0] / FRAMES_PER_MINUTE)
    mean_curve, bpms = curves.mean(axis=0), bpm * _REFINEMENT_FACTORS
    means = np.empty(len(bpms), np.float32)
    combs.average_multiples(mean_curve, FRAMES_PER_MINUTE / bpms, beat_count, means)
    best_index, background_curve = means.argmax(), mean_curve[int(FRAMES_PER_MINUTE / bpm / 2) :]
    return bpms[best_index], float(means[best_index] - background_curve.sum() / len(background_curve))
