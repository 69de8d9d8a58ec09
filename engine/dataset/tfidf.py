"""TF-IDF of a song's words and of their character n-grams, which match inflections and spelling variants.

scikit-learn's vectorizers validate their input and vocabulary on every call, which is slower than transforming a song.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, chain, repeat

import numpy as np
from scipy import sparse

from ..base.matrices import apply_sublinear_tf, normalize_rows
from ..store.terms import TermCounts

_MAX_WORD_COUNT, _MAX_NGRAM_COUNT = 2**15, 2**15
_MAX_WORD_LENGTH = 30


def _select_most_frequent(document_frequencies: np.ndarray, max_count: int) -> np.ndarray:
    ranked_indices = np.argsort(-document_frequencies, kind="stable")[:max_count]
    return np.sort(ranked_indices[document_frequencies[ranked_indices] >= 2])


def compute_idf(document_frequencies: np.ndarray, song_count: int) -> np.ndarray:
    return (1 + np.log((1 + song_count) / (1 + document_frequencies))).astype(np.float32)


def apply_tfidf(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    """Return the L2-normalized TF-IDF rows of `counts`, which is overwritten."""
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    return normalize_rows(counts)


@lru_cache(maxsize=2**16)  # every fold processes the same words three times
def _extract_ngrams(word: str) -> tuple[str, ...]:
    """Return the 3-grams and 4-grams of `word`, padded with spaces."""
    padded_word = f" {word[:_MAX_WORD_LENGTH].lower()} "
    windows = ((offset, size) for size in (3, 4) for offset in range(max(len(padded_word) - size + 1, size == 3)))
    return tuple(sys.intern(padded_word[offset : offset + size]) for offset, size in windows)


def _flatten_ngrams(words: list[str]) -> tuple[list[str], list[int]]:
    """Return the concatenated n-grams of `words`, and the start offset of each word's n-grams."""
    ngrams_by_word = list(map(_extract_ngrams, words))
    return list(chain.from_iterable(ngrams_by_word)), list(accumulate(map(len, ngrams_by_word), initial=0))


def _build_token_matrix(
    token_indices: Iterator[int], start_offsets: list[int] | np.ndarray, token_count: int
) -> sparse.csr_array:
    """Return a [word, token] indicator matrix. A token index of -1 is ignored."""
    indices = np.fromiter(token_indices, np.int32)
    valid_counts = np.concatenate([[0], np.cumsum(indices >= 0)]).astype(np.int32)
    return sparse.csr_array(
        (np.ones(valid_counts[-1], np.float32), indices[indices >= 0], valid_counts[start_offsets]),
        (len(start_offsets) - 1, token_count),
    )


def _count_ngrams(terms: TermCounts, index_by_ngram: dict[str, int]) -> sparse.csr_array:
    used_mask = terms.get_document_frequencies() > 0
    ngrams, start_offsets = _flatten_ngrams(
        [word if is_used else "" for word, is_used in zip(terms.words, used_mask.tolist(), strict=True)]
    )
    return apply_sublinear_tf(terms.counts) @ _build_token_matrix(
        map(index_by_ngram.get, ngrams, repeat(-1)), start_offsets, len(index_by_ngram)
    )


@dataclass
class WordTfidf:
    words: list[str]
    idf: np.ndarray

    @classmethod
    def fit(cls, terms: TermCounts) -> WordTfidf:
        document_frequencies = terms.get_document_frequencies()
        selected_indices = _select_most_frequent(document_frequencies, _MAX_WORD_COUNT)
        return cls(
            [terms.words[index] for index in selected_indices],
            compute_idf(document_frequencies[selected_indices], len(terms)),
        )

    @cached_property
    def _index_by_token(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    def transform(self, terms: TermCounts) -> sparse.csr_array:
        indices = map(self._index_by_token.get, terms.words, repeat(-1))
        return apply_tfidf(
            terms.counts @ _build_token_matrix(indices, np.arange(len(terms.words) + 1), len(self.words)), self.idf
        )


@dataclass
class CharacterTfidf:
    ngrams: list[str]
    idf: np.ndarray

    @classmethod
    def fit(cls, terms: TermCounts) -> CharacterTfidf:
        ngrams = sorted(
            {*_flatten_ngrams([terms.words[index] for index in np.flatnonzero(terms.get_document_frequencies())])[0]}
        )
        counts = _count_ngrams(terms, {ngram: index for index, ngram in enumerate(ngrams)})
        document_frequencies = np.bincount(counts.indices, minlength=len(ngrams))
        selected_indices = _select_most_frequent(document_frequencies, _MAX_NGRAM_COUNT)
        return cls(
            [ngrams[index] for index in selected_indices],
            compute_idf(document_frequencies[selected_indices], len(terms)),
        )

    @cached_property
    def _index_by_token(self) -> dict[str, int]:
        return {ngram: index for index, ngram in enumerate(self.ngrams)}

    def transform(self, terms: TermCounts) -> sparse.csr_array:
        return apply_tfidf(_count_ngrams(terms, self._index_by_token), self.idf)
