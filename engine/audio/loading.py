"""Decode a file to an array of samples."""

import math
from functools import partial
from typing import Any

import numpy as np
import soxr

from ..base.errors import InputError, ParameterError
from ..base.sources import is_file, open_source
from .audio_file import AudioFile
from .frames.sinks import WaveformSink


def load_samples(
    source: Any, target_rate: int | None, offset: float, duration: float | None, *, mono: bool
) -> tuple[np.ndarray, int]:
    if not is_file(source):
        raise ParameterError(f"source must be a path, bytes or an open file, not {source!r:.60}")
    for name, seconds in ("offset", offset), ("duration", 0 if duration is None else duration):
        if not isinstance(seconds, int | float | np.number) or not 0 <= seconds < math.inf:
            raise ParameterError(f"{name} must be 0 or more seconds, not {seconds!r:.40}")
    time_range = (offset, None if duration is None else offset + duration) if offset or duration is not None else None
    with open_source(source) as file:
        features = AudioFile(file).analyse(partial(WaveformSink, mono=mono), span=time_range).features
        samples, rate = features["samples"], int(features["sample_rate"])
        if not len(samples):
            raise InputError(f"no audio at offset={offset:g} and duration={duration}")
    if target_rate and target_rate != rate:
        length = math.ceil(len(samples) * (target_rate / rate))
        samples = soxr.resample(samples, rate, target_rate)[:length]
        samples = np.pad(samples, ((0, length - len(samples)), (0, 0)))
    return samples[:, 0] if samples.shape[1] == 1 else samples, target_rate or rate
