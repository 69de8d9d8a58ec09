"""Runs feature extractors on cleaned lyrics."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ..extractor.feature_set import TERMS
from ..extractor.interface import Extractor, ExtractorError
from .scanning import TermCounts, scan_batches


@dataclass(frozen=True)
class LyricsResult:
    features: dict[str, np.ndarray]  # one row per song; NaN for a song with no words
    terms: list[TermCounts]  # one item per batch of songs, if terms were requested
    has_words: np.ndarray
    notes: list[tuple[str, ...]]
    errors: dict[int, ExtractorError]  # keyed by song index

    def raise_on_error(self, start_index: int | None = None) -> LyricsResult:
        """Raise the first error, if any. `start_index` is the index of the first text in the caller's list."""
        for index, error in self.errors.items():
            raise (
                error if start_index is None else ExtractorError(f"text {start_index + index}: {error}")
            ) from error.__cause__
        return self


def analyse_lyrics(
    texts: Sequence[str],
    durations: np.ndarray,
    extractors: Sequence[Extractor],
    profanity: tuple[str, ...] | None,
    skipped_sets: Sequence[Collection[str]] = (),
) -> LyricsResult:
    """Extract features from one or more `texts`.

    `durations` holds each song's length in seconds as float64, or NaN. `skipped_sets` names the sets to skip per song.
    """
    scan_extractors = {extractor.name: extractor for extractor in extractors if extractor.needs == "scan"}
    batches, word_masks, terms, notes = [], [], [], []
    for scan in scan_batches(texts, durations, list(scan_extractors), profanity):
        batches.append(outputs := {name: extractor.compute(scan) for name, extractor in scan_extractors.items()})
        terms += [outputs.pop(TERMS)] if TERMS in outputs else []
        word_masks.append(scan.has_words)
        notes += scan.get_notes()
    features, has_words = batches[0], word_masks[0]
    if len(batches) > 1:
        features = {name: np.concatenate([batch[name] for batch in batches]) for name in features}
        has_words = np.concatenate(word_masks)
    result = LyricsResult(features, terms, has_words, notes, {})
    for extractor in [extractor for extractor in extractors if extractor.needs == "text"]:
        features[extractor.name] = np.full((len(texts), len(extractor.values)), np.nan, np.float32)
        for index in np.flatnonzero(result.has_words).tolist():
            try:
                if not (skipped_sets and extractor.name in skipped_sets[index]):
                    features[extractor.name][index] = extractor.apply(texts[index])
            except ExtractorError as error:
                result.errors.setdefault(index, error)
    return result
