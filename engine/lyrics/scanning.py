"""Runs the text kernel over cleaned lyrics, a batch at a time."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...kernels.lyrics import GROUP_SLICES, ROW_SIZE, Scanner, StringPool
from . import lexicon
from .pronunciation import guess_pronunciations

_MAX_BATCH_BYTES, _MAX_BATCH_SONGS = 2**20, 1024


@dataclass(frozen=True)
class TermCounts:
    """The word counts of a batch of songs."""

    offsets: np.ndarray  # the start offset of each song's terms
    words: np.ndarray  # indices into `spellings`
    counts: np.ndarray
    spellings: StringPool

    def to_dicts(self) -> list[dict[str, int]]:
        terms, counts = [self.spellings[word_id] for word_id in self.words.tolist()], self.counts.tolist()
        term_ranges = pairwise(self.offsets.tolist())
        return [dict(zip(terms[start:stop], counts[start:stop], strict=True)) for start, stop in term_ranges]


@dataclass(frozen=True)
class ScanResult:
    """The results for a batch of songs. `scanner` holds their words until this thread's next scan."""

    values: np.ndarray  # one row per song; `GROUP_SLICES` gives the columns of each value group
    has_words: np.ndarray
    is_english: np.ndarray
    no_line_break_indices: list[int]  # the indices of songs with no line breaks
    scanner: Scanner

    def get_group_values(self, group: str, line_based_columns: Sequence[int]) -> np.ndarray:
        """Return the columns of `group`. `line_based_columns` are set to NaN for texts with no line breaks."""
        values = self.values[:, GROUP_SLICES[group]]
        if self.no_line_break_indices:
            values[np.ix_(np.array(self.no_line_break_indices), np.array(line_based_columns, int))] = np.nan
        return values

    def get_term_counts(self) -> TermCounts:
        offsets = np.array(self.scanner.term_offsets[: len(self.values) + 1])
        words, counts = (
            np.array(buffer[: offsets[-1]]) for buffer in (self.scanner.term_word_ids, self.scanner.term_counts)
        )
        return TermCounts(offsets, words, counts, self.scanner.spellings)

    def get_notes(self) -> list[tuple[str, ...]]:
        song_flags = zip(self.has_words.tolist(), self.is_english.tolist(), strict=True)
        notes: list[tuple[str, ...]] = [
            (() if is_english else ("not English",)) if has_words else ("no words",)
            for has_words, is_english in song_flags
        ]
        for song_index in self.no_line_break_indices:
            notes[song_index] += ("no line breaks",)
        return notes


class _ScannerCache(threading.local):
    scanner: Scanner | None = None
    profanity: tuple[str, ...] | None = None


_scanner_cache = _ScannerCache()


def clear_scanner_cache() -> None:
    _scanner_cache.scanner = None


def _acquire_scanner(byte_count: int, profanity: tuple[str, ...] | None) -> Scanner:
    """Remove this thread's scanner from the cache, so that it is not reused after an interrupted scan."""
    scanner, _scanner_cache.scanner = _scanner_cache.scanner, None
    if scanner is None or scanner.is_full or scanner.max_bytes < byte_count or _scanner_cache.profanity != profanity:
        return Scanner(lexicon.load_lexicon(profanity), max(byte_count, _MAX_BATCH_BYTES), _MAX_BATCH_SONGS)
    return scanner


def _iter_batches(texts: Sequence[str]) -> Iterator[tuple[list[bytes], int]]:
    batch: list[bytes] = []
    byte_count = 0
    for text in texts:
        encoded = text.encode()
        if batch and (byte_count + len(encoded) >= _MAX_BATCH_BYTES or len(batch) == _MAX_BATCH_SONGS):
            yield batch, byte_count
            batch, byte_count = [], 0
        batch.append(encoded)
        byte_count += len(encoded) + 1
    if batch:
        yield batch, byte_count


def scan_batches(
    texts: Sequence[str], durations: np.ndarray, groups: Sequence[str], profanity: tuple[str, ...] | None
) -> Iterator[ScanResult]:
    """`durations` holds each song's length in seconds as float64, or NaN.

    Expensive groups are computed only if `groups` lists them.
    """
    offset = 0
    for batch, byte_count in _iter_batches(texts):
        scanner = _acquire_scanner(byte_count, profanity)
        spellings = scanner.spellings
        for word_id in scanner.tokenize(batch):
            word = spellings[word_id]
            scanner.set_pronunciation(
                word_id,
                guess_pronunciations(word),
                "*" in word and bool(lexicon.find_profanity_matches(word, profanity)),
            )
        values, flags = np.empty((len(batch), ROW_SIZE), np.float32), np.empty((3, len(batch)), np.uint8)
        scanner.compute_rows(durations[offset : offset + len(batch)], values, flags[0], flags[1], flags[2], groups)
        offset += len(batch)
        _scanner_cache.scanner, _scanner_cache.profanity = scanner, profanity
        yield ScanResult(values, flags[0].view(bool), flags[1].view(bool), flags[2].nonzero()[0].tolist(), scanner)
