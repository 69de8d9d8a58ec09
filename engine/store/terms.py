"""Word counts as a sparse matrix."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse


@dataclass(frozen=True)
class TermCounts:
    counts: sparse.csr_array  # one row per song, one column per word
    words: list[str]  # sorted, so that tie-breaking between words does not depend on the order of the songs
    index_by_word: Mapping[str, int]

    def __len__(self) -> int:
        return self.counts.shape[0]

    def __getitem__(self, rows: Any) -> TermCounts:
        return TermCounts(self.counts[rows], self.words, self.index_by_word)

    def to_dict(self, row_index: int) -> dict[str, int]:
        entry_slice = slice(*self.counts.indptr[row_index : row_index + 2])
        pairs = zip(self.counts.indices[entry_slice].tolist(), self.counts.data[entry_slice].tolist(), strict=True)
        return {self.words[index]: int(count) for index, count in pairs}

    def get_document_frequencies(self) -> np.ndarray:
        return np.bincount(self.counts.indices, minlength=len(self.words))

    def get_word_columns(self, words: Sequence[str]) -> sparse.csr_array:
        """Return one column per item of `words`. The column of an out-of-vocabulary word is zero."""
        indices = np.array([self.index_by_word.get(word, -1) for word in words], np.int32)
        known_word_indices = np.flatnonzero(indices >= 0).astype(np.int32)
        selection_matrix = sparse.csr_array(
            (np.ones(len(known_word_indices), np.float32), (indices[known_word_indices], known_word_indices)),
            (len(self.words), len(words)),
        )
        return self.counts @ selection_matrix

    def select_words(self, words: list[str]) -> TermCounts:
        """Return the counts of `words`, which must be sorted."""
        return TermCounts(self.get_word_columns(words), words, {word: index for index, word in enumerate(words)})

    @classmethod
    def from_arrow(cls, columns: Iterable[pa.ChunkedArray]) -> TermCounts:
        word_ids: dict[str, int] = {}
        chunk_arrays = [(np.zeros(1, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))]
        for chunk in (chunk for column in columns for chunk in column.chunks):
            offsets = chunk.offsets.to_numpy()
            entry_slice = slice(int(offsets[0]), int(offsets[-1]))
            keys = pc.dictionary_encode(chunk.keys[entry_slice])
            chunk_word_ids = np.array(
                [word_ids.setdefault(word, len(word_ids)) for word in keys.dictionary.to_pylist()], np.int32
            )
            chunk_arrays.append(
                (
                    np.diff(offsets),
                    chunk_word_ids[keys.indices.to_numpy()],
                    chunk.items[entry_slice].to_numpy().astype(np.float32),
                )
            )
        lengths, indices, counts = map(np.concatenate, zip(*chunk_arrays, strict=True))
        words = sorted(word_ids)
        index_by_word = {word: index for index, word in enumerate(words)}
        sorted_indices = np.array([index_by_word[word] for word in word_ids], np.int32)
        indptr = np.cumsum(lengths, dtype=np.int32 if len(counts) < 2**31 else np.int64)
        matrix = sparse.csr_array((counts, sorted_indices[indices], indptr), (len(indptr) - 1, len(words)))
        matrix.sort_indices()
        return cls(matrix, words, index_by_word)
