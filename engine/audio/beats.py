"""Beat tracking: estimate a tempo per six-second chunk, then find the beats that best fit the tempos and onsets."""

import numpy as np

from ...kernels.beats import MAX_INTERVAL, find_beat_path, measure_variation
from . import tempo
from .analysis import AudioResult, validate_duration
from .framing import FRAME_SECONDS
from .networks import apply_linear_ramp
from .psychoacoustics import FRAMES_PER_SEGMENT
from .segmenter import Segmenter
from .transforms import compute_band_powers

# Weights of the tempo network's onset curves. The weighted sum peaks on the beats.
_CURVE_WEIGHTS = np.array([-0.4, 0, -0.6, 1, 0, 0.6], np.float32)
_FRAMES_PER_CHUNK = FRAMES_PER_SEGMENT + 1  # a segment's frames, plus the frame that overlaps the next segment
_SMOOTHING_KERNEL = np.exp(-0.5 * (np.arange(-5, 6) / 1.5) ** 2).astype(np.float32)
_TIGHTNESS = 100  # the cost of an interval, per squared logarithm of its ratio to the period
_CONTEXT_RADIUS = 2  # in chunks
_MIN_CHUNK_FRAME_COUNT, _MIN_TEMPO_FRAME_COUNT = 4, 256
# Costs of a change of tempo between chunks, in units of log probability.
_STEP_COST, _JUMP_COST, _METRICAL_JUMP_COST = 0.25, 5.0, 14.0
_MIN_PROBABILITY = 1e-3
_MIN_MUSIC_PROMINENCE, _MIN_NON_MUSIC_PROMINENCE = 0.025, 0.13
_MAX_PAUSE_FRACTION, _MIN_VARIATION, _DYNAMICS_BAND_COUNT = 0.1, 0.35, 20
_PAUSE_LEVEL_RATIO, _MIN_LEVEL_RATIO = 0.03, 1e-5  # of the mean power
_LOG_TABLE = np.log(np.arange(int(MAX_INTERVAL * tempo.FRAMES_PER_MINUTE / 45)).clip(1)).astype(np.float32)


def _build_transition_costs() -> np.ndarray:
    """Return the cost of each tempo change. Ratios of 1.5, 2 and 3 are usually metrical errors, so they cost more."""
    log_ratios = np.abs(np.log(tempo.CANDIDATES[:, None] / tempo.CANDIDATES))
    is_metrical = np.abs(log_ratios[:, :, None] - np.log([1.5, 2, 3])).min(axis=2) < 0.035
    return np.minimum(_STEP_COST * log_ratios / np.log(1.01), np.where(is_metrical, _METRICAL_JUMP_COST, _JUMP_COST))


_TRANSITION_COSTS = _build_transition_costs().astype(np.float32)


def _compute_context_means(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of each full window of chunks, and the index of the window nearest to each chunk."""
    window_size = min(2 * _CONTEXT_RADIUS + 1, len(values))
    means = np.lib.stride_tricks.sliding_window_view(values, window_size, axis=0).mean(axis=-1)
    return means, (np.arange(len(values)) - _CONTEXT_RADIUS).clip(0, len(means) - 1)


def _track_tempo(autocorrelations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each chunk's BPM, by the Viterbi algorithm, and the prominence of its beat."""
    contexts, context_indices = _compute_context_means(autocorrelations)
    local_probabilities, context_probabilities = (
        np.array(list(map(tempo.compute_probabilities, rows))) for rows in (autocorrelations, contexts)
    )
    emissions = (
        np.log(local_probabilities + _MIN_PROBABILITY)
        + np.log(context_probabilities + 30 * _MIN_PROBABILITY)[context_indices]
    )
    scores, backpointers = emissions[0], []
    for emission in emissions[1:]:
        transition_scores = scores - _TRANSITION_COSTS
        backpointers.append(transition_scores.argmax(axis=1))
        scores = transition_scores.max(axis=1) + emission
    path = [scores.argmax()]
    for chunk_backpointers in reversed(backpointers):
        path.append(chunk_backpointers[path[-1]])
    refined_tempos = map(tempo.refine_tempo, autocorrelations, tempo.CANDIDATES[path[::-1]], strict=True)
    bpms, prominences = np.array(list(refined_tempos)).T
    return bpms, prominences * [apply_linear_ramp(rows[-1, 0], *tempo.ONSET_RANGE) for rows in autocorrelations]


def _measure_dynamics(bands: np.ndarray, powers: np.ndarray) -> tuple[float, float]:
    """Return the fraction of frames that are pauses, and the bands' mean coefficient of variation."""
    pause_count = np.count_nonzero(powers < _PAUSE_LEVEL_RATIO * powers.sum() / len(powers))
    return float(pause_count / len(powers)), measure_variation(bands[:_DYNAMICS_BAND_COUNT], len(powers) // 16, 16)


def _compute_pulse_mask(prominences: np.ndarray, dynamics: np.ndarray) -> np.ndarray:
    """Return a mask of chunks with a pulse. The threshold is higher for audio with many pauses or little variation."""
    means, indices = _compute_context_means(np.column_stack([prominences, dynamics]))
    prominence, pause_fraction, variation = means[indices].T
    is_music = (pause_fraction < _MAX_PAUSE_FRACTION) & (variation > _MIN_VARIATION)
    return prominence > np.where(is_music, _MIN_MUSIC_PROMINENCE, _MIN_NON_MUSIC_PROMINENCE)


def _find_beat_frames(onsets: np.ndarray, bpms: np.ndarray) -> np.ndarray:
    # A tempo may change anywhere within a chunk, so its neighbours' periods are allowed too.
    padded_periods = np.pad(tempo.FRAMES_PER_MINUTE / bpms, 1, "edge")
    periods = np.column_stack([padded_periods[1:-1], padded_periods[:-2], padded_periods[2:]]).astype(np.float32)
    periods = np.where(np.abs(periods / periods[:, :1] - 1) < 0.02, periods[:, :1], periods)
    scores, predecessors = np.empty(len(onsets), np.float32), np.empty(len(onsets), np.int64)
    find_beat_path(onsets, periods, _FRAMES_PER_CHUNK, _LOG_TABLE, _TIGHTNESS, scores, predecessors)
    last_start = max(len(scores) - int(periods[-1, 0]), 0)
    frame_indices = [last_start + int(scores[last_start:].argmax())]
    while (frame_index := predecessors[frame_indices[-1]]) >= 0:
        frame_indices.append(frame_index)
    return np.array(frame_indices[::-1])


class BeatTracker:
    """A sample sink whose result has the features "beats", of shape (n, 1) in seconds, and "tempo"."""

    def __init__(self, rate: int, expected_length: int | None = None) -> None:
        self.segmenter = Segmenter(rate, lambda index: True)
        self._autocorrelations: list[np.ndarray] = []
        self._onsets: list[np.ndarray] = []
        self._powers: list[np.ndarray] = []
        self._dynamics: list[tuple[float, float]] = []

    def feed(self, block: np.ndarray) -> None:
        for _ in self.segmenter.feed(block):
            self._add_chunk()

    def _add_chunk(self) -> None:
        samples, frame_size = self.segmenter.get_samples(), self.segmenter.frame_size
        if (frame_count := len(samples) // (frame_size // 2) - 1) < _MIN_CHUNK_FRAME_COUNT:
            return
        bands = compute_band_powers(samples, frame_size, frame_count, keep_spectra=False)[0]
        curves = np.empty((1, len(_CURVE_WEIGHTS), frame_count), np.float32)
        autocorrelations = tempo.compute_autocorrelations(bands[None, :, :frame_count], curves)[0]
        frame_indices = np.minimum(np.arange(frame_count + 1), frame_count - 1)
        self._onsets.append(np.einsum("c,ct->t", _CURVE_WEIGHTS, curves[0])[frame_indices])
        self._powers.append(bands.sum(axis=0)[frame_indices])
        if frame_count >= _MIN_TEMPO_FRAME_COUNT or not self._autocorrelations:
            self._autocorrelations.append(autocorrelations)
            self._dynamics.append(_measure_dynamics(bands, self._powers[-1]))

    def compute_result(self) -> AudioResult:
        """Call once, after the last block."""
        seconds = validate_duration(self.segmenter)
        self._add_chunk()
        autocorrelations = np.array(self._autocorrelations)
        onsets, powers = np.concatenate(self._onsets), np.concatenate(self._powers)
        bpms, prominences = _track_tempo(autocorrelations)
        smoothed_onsets = np.convolve(onsets, _SMOOTHING_KERNEL / _SMOOTHING_KERNEL.sum(), "same") / (
            onsets.std() + np.float32(1e-9)
        )
        frame_indices = _find_beat_frames(smoothed_onsets, bpms)
        has_pulse = _compute_pulse_mask(prominences, np.array(self._dynamics))
        chunk_indices = np.minimum(frame_indices // _FRAMES_PER_CHUNK, len(bpms) - 1)
        frame_indices = frame_indices[
            has_pulse[chunk_indices]
            & _compute_audible_mask(powers, frame_indices, tempo.FRAMES_PER_MINUTE / bpms[chunk_indices])
        ]
        features = {
            "beats": ((frame_indices[:, None] + 1) * FRAME_SECONDS).astype(np.float32),
            "tempo": tempo.estimate_tempo(autocorrelations),
        }
        return AudioResult(features, seconds, ())


def _compute_audible_mask(powers: np.ndarray, frame_indices: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """Return whether each beat has signal within half a period, or lies between two beats that do."""
    cumulative_counts = np.concatenate([[0], np.cumsum(powers > _MIN_LEVEL_RATIO * powers.mean())])
    starts, stops = ((frame_indices + sign * periods / 2).astype(int).clip(0, len(powers)) for sign in (-1, 1))
    has_signal = np.pad(cumulative_counts[stops] > cumulative_counts[starts], 1)
    return has_signal[1:-1] | (has_signal[:-2] & has_signal[2:])
