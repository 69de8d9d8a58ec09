"""The strength of the twelve pitch classes over time. The frames are longer than those of the other features."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...kernels import pitch
from ...kernels.fft import allocate_aligned_zeros, create_fft_plan
from ...kernels.lanes import LANE_COUNT
from ...kernels.pcm import to_read_only
from ...kernels.resample import DECIMATOR_TAP_COUNT
from .psychoacoustics import SEGMENT_SAMPLES

_MAX_DECIMATED_LENGTH = SEGMENT_SAMPLES // 8
_SHORT_FRAMES_PER_HOP = pitch.HOP_LENGTH // 64  # the other features' frames per chroma hop
_CHANGE_LAG_FRAME_COUNT = 3  # 0.56 s: the lag over which harmonic change is measured
ROTATIONS = (np.arange(12)[:, None] + np.arange(12)) % 12  # [root, interval]


class Chromagram(NamedTuple):
    strengths: np.ndarray  # [frame, register, pitch class from C]
    tuning: complex  # as returned by `pitch.accumulate_pitch_classes`
    short_frame_count: int


class _Workspace(threading.local):
    def __init__(self) -> None:
        self.plan = create_fft_plan(np.hanning(pitch.FRAME_SIZE))
        self.buffers = (
            allocate_aligned_zeros(_MAX_DECIMATED_LENGTH),
            allocate_aligned_zeros(pitch.BIN_COUNT, LANE_COUNT),
            allocate_aligned_zeros(4, pitch.BIN_COUNT),
            np.empty((3, _MAX_DECIMATED_LENGTH // pitch.HOP_LENGTH * pitch.MAX_PEAKS_PER_FRAME), np.float32),
        )


_workspace = _Workspace()


@cache
def _design_low_pass(decimation_factor: int) -> np.ndarray:
    """Flat to 2.1 kHz, and 45 dB down at all frequencies that would alias below 2.1 kHz."""
    tap_count = DECIMATOR_TAP_COUNT * decimation_factor
    taps = np.sinc((np.arange(tap_count) - (tap_count - 1) / 2) / decimation_factor) * np.kaiser(tap_count, 4.2)
    return (taps / taps.sum()).astype(np.float32)


def compute_chromagram(samples: np.ndarray, frame_size: int) -> Chromagram:
    """`samples` is at most one segment, at a sample rate that the kernels support."""
    decimation_factor, workspace = frame_size // 128, _workspace
    length = len(samples) // decimation_factor
    strengths = np.empty((max(length // pitch.HOP_LENGTH - 2, 1), pitch.REGISTER_COUNT, 12), np.float32)
    tuning = pitch.compute_pitch_classes(
        to_read_only(samples), _design_low_pass(decimation_factor), workspace.plan, workspace.buffers, strengths
    )
    return Chromagram(strengths, tuning, length // 64 - 1)


def upsample_chromagram(chromagram: Chromagram) -> np.ndarray:
    """Resample to the other features' frame rate. The strongest pitch class is scaled to 1; silence is 0."""
    class_strengths = chromagram.strengths.sum(axis=1)
    scaled_strengths = class_strengths / np.maximum(class_strengths.max(axis=1, keepdims=True), np.float32(0.1))
    return scaled_strengths[
        ((np.arange(chromagram.short_frame_count) + 1) // _SHORT_FRAMES_PER_HOP - 1).clip(0, len(scaled_strengths) - 1)
    ]


def normalize_frames(strengths: np.ndarray) -> np.ndarray:
    """Return [segment, frame, pitch class], with each frame of unit norm, or 0 in silence."""
    class_strengths = strengths.sum(axis=2)
    return class_strengths / (
        np.sqrt((class_strengths * class_strengths).sum(axis=2, keepdims=True)) + np.float32(1e-3)
    )


def compute_chroma_statistics(chromagrams: Sequence[Chromagram]) -> np.ndarray:
    """Return one row of transposition-invariant values per segment."""
    frames = normalize_frames(np.array([chromagram.strengths for chromagram in chromagrams]))
    profile, interval_magnitudes = frames.mean(axis=1), np.abs(np.fft.rfft(frames)[..., 1:])
    lag = min(_CHANGE_LAG_FRAME_COUNT, frames.shape[1] - 1)
    differences = frames[:, lag:] - frames[:, : frames.shape[1] - lag]
    decreases = np.maximum(-differences, 0)
    increases = np.maximum(differences, 0)
    difference_norms = np.sqrt((differences * differences).sum(axis=2))
    transitions = np.fft.irfft((np.fft.rfft(decreases).conj() * np.fft.rfft(increases)).mean(axis=1))[:, 1:]
    column_groups = (
        *(
            -np.sort(-profile),
            np.abs(np.fft.rfft(profile)[:, 1:]),
            interval_magnitudes.mean(axis=1),
            interval_magnitudes.std(axis=1),
        ),
        *(
            transitions,
            difference_norms.mean(axis=1),
            difference_norms.std(axis=1),
            [abs(chromagram.tuning) for chromagram in chromagrams],
        ),
    )
    return np.column_stack(column_groups).astype(np.float32)
