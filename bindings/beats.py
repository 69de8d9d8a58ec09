"""The beats of one song."""

import numpy as np
from numpy.typing import ArrayLike

from .engine.audio.beats import BeatTracker
from .engine.audio.sources import analyse_with_sink
from .engine.base.result import Result
from .engine.base.sources import Source


class Beats(Result):
    """The result of `track_beats`: a dict whose keys are also attributes.

    Attributes
    ----------
    times : array
        The time of each beat, in seconds. Empty for silence, noise and speech.
    bpm : float or None
        The tempo at the median interval between the beats.
    confidence : float
        The probability that the whole song has this tempo, as in the set `tempo`.

    Examples
    --------
    >>> mm.track_beats(np.zeros(44100), 44100)
    {'times': array([], dtype=float64), 'bpm': None, 'confidence': 0.0}
    """

    times: np.ndarray
    bpm: float | None
    confidence: float


def track_beats(source: Source | ArrayLike, sample_rate: float | None = None) -> Beats:
    """Find the time of each beat. The tempo may drift or change.

    Parameters
    ----------
    source, sample_rate
        As for `audio_features`.

    Returns
    -------
    Beats

    Examples
    --------
    >>> round(mm.track_beats("examples/dance/last-tram.mp3").bpm)
    123
    """
    features = analyse_with_sink(source, sample_rate, BeatTracker)[0].features
    times, (song_bpm, confidence) = features["beats"][:, 0].astype(float), features["tempo"].tolist()
    if len(times) < 2:
        return Beats(times=times, bpm=None, confidence=0.0)
    intervals = np.diff(times)
    median_interval = np.quantile(intervals, 0.5, method="lower")
    # Beat times are quantized to frames, so average the intervals within 5% of the median for a finer resolution.
    bpm = float(60 / intervals[np.abs(intervals / median_interval - 1) < 0.05].mean())
    return Beats(times=times, bpm=bpm, confidence=confidence if abs(song_bpm / bpm - 1) < 0.04 else 0.0)
