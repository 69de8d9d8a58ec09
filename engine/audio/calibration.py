"""Compute the probability that a tempo or key estimate is correct. `tools/calibrate.py` fits the weights."""

import math
from typing import NamedTuple

import numpy as np

from .psychoacoustics import SEGMENT_SECONDS

_MAX_CALIBRATED_SECONDS = 30  # the length of the annotated clips; longer durations are clamped to it
# Tempo and key are defined over bars and cadences, so a clip shorter than a segment is never certain.
_MAX_SHORT_CLIP_PROBABILITY = 0.6


class Evidence(NamedTuple):
    probability: float  # the network's uncalibrated output
    clarity: float  # from 0 for noise, speech and drones to 1 for clear music
    support: tuple[float, ...]  # other predictors of a correct estimate
    seconds: float  # of analysed audio

    def to_predictors(self) -> np.ndarray:
        probability = min(max(self.probability, 0.01), 0.999)
        inverse_root_seconds = 1 / math.sqrt(min(self.seconds, _MAX_CALIBRATED_SECONDS))
        log_odds = math.log(probability / (1 - probability))
        return np.array([1, log_odds, inverse_root_seconds, log_odds * inverse_root_seconds, *self.support])

    def compute_confidence(self, weights: np.ndarray) -> float:
        max_probability = 1 if self.seconds > 0.9 * SEGMENT_SECONDS else _MAX_SHORT_CLIP_PROBABILITY
        return min(1 / (1 + math.exp(-self.to_predictors() @ weights)), max_probability) * self.clarity
