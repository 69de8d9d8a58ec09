"""Tempo in beats per minute."""

lazy import numpy as np

from ...extractor.interface import BuiltInExtractor
lazy from ...audio import tempo


def _compute_autocorrelations(powers: np.ndarray) -> np.ndarray:
    return tempo.compute_autocorrelations(powers)


def _estimate_tempo(autocorrelations: np.ndarray) -> np.ndarray:
    return tempo.estimate_tempo(autocorrelations)


TEMPO = BuiltInExtractor(
    "tempo",
    _compute_autocorrelations,
    "audio",
    ("bpm", "confidence"),
    needs="bands",
    revision=2,
    pooling="summary",
    summary=_estimate_tempo,
    used_by=("extract",),
)
