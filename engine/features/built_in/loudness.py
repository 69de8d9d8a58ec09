"""The loudness of the song as mastered, according to EBU R128."""

lazy import numpy as np

from ...extractor.interface import BuiltInExtractor
lazy from ...audio import loudness


def _summarise_loudness(blocks: np.ndarray) -> np.ndarray:
    return loudness.summarise_loudness(blocks)


LOUDNESS = BuiltInExtractor(
    "loudness",
    _summarise_loudness,
    "audio",
    ("integrated", "range", "peak"),
    needs="meter",
    used_by=("extract",),
)
