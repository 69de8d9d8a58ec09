"""Computation of any combination of librosa-compatible, user-defined and built-in frame features for one song."""

from functools import partial
from typing import Any

import numpy as np

from ..audio.frames.sinks import FrameSink
from ..audio.sources import analyse_audio, analyse_with_sink
from ..base.errors import ParameterError
from ..base.settings import Settings
from ..base.sources import buffer_source
from ..extractor.frame_extractor import FrameExtractor
from ..extractor.interface import Extractor
from .catalog import FeatureSelection, split_features
from .plugins import resolve_extractors
lazy from ..audio.beats import BeatTracker
lazy from .frames import analyse_frames, compute_normalization_gain

_MAX_BEAT_SECONDS = 2


def _compute_times(extractor: Extractor, frame_count: int) -> np.ndarray:
    if not isinstance(extractor, FrameExtractor):
        return np.arange(frame_count) / (extractor.frame_rate or 1)
    config = extractor.stft_config
    offset = 0 if config.center else config.n_fft // 2
    return np.arange(offset, offset + frame_count * config.hop_length, config.hop_length) / config.sample_rate


def _average_by_beat(frames: np.ndarray, frame_times: np.ndarray, beat_times: np.ndarray) -> np.ndarray:
    """Average the frames of each beat. The last beat, and a beat before a pause, span the median interval."""
    intervals = np.diff(beat_times, append=np.inf)
    median_interval = np.median(intervals[:-1]) if len(intervals) > 1 else np.inf
    end_times = np.where(
        intervals > _MAX_BEAT_SECONDS, beat_times + median_interval, np.r_[beat_times[1:], 0][: len(beat_times)]
    )
    frame_times = frame_times + 1e-3  # the beats' times are rounded to float32
    starts = np.searchsorted(frame_times, beat_times).clip(0, len(frames) - 1)
    stops = np.maximum(np.searchsorted(frame_times, end_times), starts + 1)
    means = [frames[start:stop].mean(axis=0, dtype=np.float64) for start, stop in zip(starts, stops, strict=True)]
    return np.array(means, frames.dtype).reshape(len(beat_times), frames.shape[1])


def compute_frames(
    source: Any, sample_rate: Any, features: FeatureSelection, *, normalize: bool, sync: str | None
) -> dict[str, np.ndarray]:
    """Return the frames by feature name, plus the frame times.

    The key "time" holds the first feature's times. A feature with different times also gets the key "NAME_time".
    """
    if sync not in (None, "beats"):
        raise ParameterError(f'sync must be "beats" or None, not {sync!r:.40}')
    items, source = split_features(features), buffer_source(source)
    built_in_names = [item for item in items if isinstance(item, str)]
    extractors = (
        resolve_extractors(extractor_items)
        if (extractor_items := [item for item in items if item not in built_in_names])
        else ()
    )
    for extractor in extractors:
        if extractor.frame_rate is None or extractor.name in built_in_names:
            problem = (
                "is listed twice in `features`"
                if extractor.name in built_in_names
                else "has no frames; pass it to `audio_features`"
            )
            raise ParameterError(f"the set {extractor.name!r} {problem}")
    power_gain = compute_normalization_gain(source, sample_rate) if normalize else 1.0
    frames, times = {}, {}
    if built_in_names:
        result = analyse_frames(source, sample_rate, built_in_names, power_gain=power_gain)
        frames, times = result.features, dict.fromkeys(built_in_names, result.times)
    if spectral_extractors := [extractor for extractor in extractors if isinstance(extractor, FrameExtractor)]:
        frames |= analyse_with_sink(source, sample_rate, partial(FrameSink, spectral_extractors, power_gain**0.5))[
            0
        ].features
    if custom_extractors := [extractor for extractor in extractors if extractor not in spectral_extractors]:
        frames |= analyse_audio(source, sample_rate, custom_extractors, Settings(skip=0, normalize=normalize)).features
    times |= {extractor.name: _compute_times(extractor, len(frames[extractor.name])) for extractor in extractors}
    first_name, *other_names = ordered_names = list(
        dict.fromkeys(item if isinstance(item, str) else item.name for item in items)
    )
    if sync:
        beat_times = analyse_with_sink(source, sample_rate, BeatTracker)[0].features["beats"][:, 0].astype(float)
        return {
            "time": beat_times,
            **{name: _average_by_beat(frames[name], times[name], beat_times) for name in ordered_names},
        }
    other_times = {
        f"{name}_time": times[name] for name in other_names if not np.array_equal(times[name], times[first_name])
    }
    return {"time": times[first_name], **{name: frames[name] for name in ordered_names}, **other_times}
