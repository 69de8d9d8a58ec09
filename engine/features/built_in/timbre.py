"""MFCCs and the shape of the spectrum."""

lazy import numpy as np
lazy from numpy import ndarray

from ...extractor.feature_set import combine_names, generate_numbered_names
from ...extractor.interface import BuiltInExtractor
lazy from ....kernels.timbre import summarise_rows
lazy from ...audio import filter_bank
lazy from ...audio.filter_bank import compute_descriptors

_DESCRIPTOR_NAMES = (
    *generate_numbered_names("mfcc", 20),
    *generate_numbered_names("contrast", 6),
    "centroid",
    "spread",
    "flatness",
    "flux",
)


def _summarise_segments(segments: list[ndarray]) -> ndarray:
    summaries = np.empty((len(segments), 3, len(_DESCRIPTOR_NAMES)), np.float32)
    for segment, summary in zip(segments, summaries, strict=True):
        summarise_rows(compute_descriptors(segment), segment.shape[1], summary)
    return summaries


def _drop_level(values: ndarray) -> ndarray:
    """Drop the mean of the first MFCC, the only value that depends on the level."""
    return values[:, 1:]


def _get_descriptor_group(value_name: str) -> str:
    statistic, _, descriptor = value_name.partition(".")
    return f"{descriptor.rstrip('0123456789')} ({statistic})"


def _apply_filter_bank(spectra: np.ndarray, frame_count: int) -> np.ndarray:
    return filter_bank.apply_filters(spectra, frame_count)


TIMBRE = BuiltInExtractor(
    "timbre",
    _summarise_segments,
    "audio",
    combine_names(("mean", "deviation", "change"), _DESCRIPTOR_NAMES),
    needs="spectra",
    revision=2,
    pooling="mean",
    reduction=_apply_filter_bank,
    to_coordinates=_drop_level,
    value_group=_get_descriptor_group,
)
