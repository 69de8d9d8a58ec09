"""`bowN` and `genre_words`: the sets whose words are learned from training songs."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ...base.errors import ParameterError
from ...base.validation import to_song_list, validate_integer
from ...features.built_in.terms import TERM_COUNTS_EXTRACTOR
from ...store.layout import TERM_COUNTS_TYPE
from ...store.rows import build_word_count_column
from ...store.terms import TermCounts
lazy from ...lyrics.analysis import analyse_lyrics  # loads the dictionary
lazy from ...lyrics.texts import clean_texts

_WORDS_PER_CLASS = 50


def _to_term_counts(X: Any) -> TermCounts:
    if isinstance(X, TermCounts):
        return X
    songs = to_song_list(X)
    if any(isinstance(song, Mapping | list) for song in songs):
        return TermCounts.from_arrow([pa.chunked_array([pa.array(songs, TERM_COUNTS_TYPE, from_pandas=True)])])
    if not songs:
        return TermCounts.from_arrow([])
    analysis = analyse_lyrics(
        clean_texts(songs, start_index=0), np.full(len(songs), np.nan), [TERM_COUNTS_EXTRACTOR], None
    )
    return TermCounts.from_arrow([build_word_count_column(analysis.terms, analysis.has_words)])


class _TermTransformer(TransformerMixin, BaseEstimator):
    words_: list[str]

    def fit_transform(self, X: Any, y: Any = None) -> sparse.csr_array:
        terms = _to_term_counts(X)  # scan the lyrics once, not twice
        return self._convert_output(self.fit(terms, y).transform_counts(terms))

    def transform(self, X: Any) -> sparse.csr_array:
        check_is_fitted(self)
        return self._convert_output(self.transform_counts(_to_term_counts(X)))

    def transform_counts(self, terms: TermCounts) -> sparse.csr_array:
        raise NotImplementedError

    def _convert_output(self, values: sparse.csr_array) -> Any:
        """Convert `values` to dense for data frame output, which scikit-learn builds only from dense arrays."""
        output_format = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        return values if output_format == "default" else values.toarray()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


class BagOfWords(_TermTransformer):
    """`bowN`: the `size` words of highest document frequency df ≤ songs / 2, weighted tf · ln(songs / df).

    Accepts lyrics as text, or the word counts of a store's `terms` column, and returns a sparse matrix.

    Parameters
    ----------
    size : int

    Attributes
    ----------
    words_ : list of str

    Examples
    --------
    >>> mm.BagOfWords(1).fit(["all rain", "all rain", "all sun", "all moon"]).words_
    ['rain']
    """

    def __init__(self, size: int = 1000) -> None:
        self.size = size

    def fit(self, X: Any, y: Any = None) -> Self:
        terms = _to_term_counts(X)
        song_count = np.count_nonzero(np.diff(terms.counts.indptr))
        document_frequencies = terms.get_document_frequencies()
        candidate_indices = np.flatnonzero((document_frequencies > 0) & (2 * document_frequencies <= song_count))
        selected_indices = candidate_indices[
            np.argsort(-document_frequencies[candidate_indices], kind="stable")[
                : validate_integer("size", self.size, 1)
            ]
        ]
        self.words_ = [terms.words[index] for index in selected_indices]
        self.weights_ = np.log(song_count / document_frequencies[selected_indices]).astype(np.float32)
        return self

    def transform_counts(self, terms: TermCounts) -> sparse.csr_array:
        values = terms.get_word_columns(self.words_)
        values.data *= self.weights_[values.indices]
        return values.sorted_indices()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"bow{self.size}.{word}" for word in self.words_], object)


class GenreWords(_TermTransformer):
    """Thompson's `genre_words`: for each class's 50 highest-weighted words, their presence and counts in a song.

    Accepts lyrics as text, or the word counts of a store's `terms` column, and returns a sparse matrix.
    Fitting requires labels.

    Attributes
    ----------
    words_, classes_ : list of str

    Examples
    --------
    >>> mm.GenreWords().fit(["iron", "iron", "reed", "reed"], ["metal", "metal", "folk", "folk"]).words_
    ['iron', 'reed']
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        terms = _to_term_counts(X)
        if y is None or len(y) != len(terms):
            raise ParameterError("genre_words needs a label for each song")
        document_frequencies = terms.get_document_frequencies()
        song_count = np.count_nonzero(np.diff(terms.counts.indptr))
        min_frequency = 50 if song_count >= 17_000 else max(math.ceil(3 * song_count / 1000), 2)
        common_indices = np.flatnonzero(
            (document_frequencies >= min_frequency) & (2 * document_frequencies <= song_count)
        )
        candidate_indices = [
            index for index in common_indices if 3 <= len(terms.words[index]) <= 12 and terms.words[index].isalpha()
        ]
        weighted_counts = (
            terms.counts[:, candidate_indices]
            .multiply(np.log(song_count / document_frequencies[candidate_indices]))
            .tocsr()
        )
        norms = np.sqrt(weighted_counts.multiply(weighted_counts).sum(axis=1))
        classes, class_indices = np.unique(np.asarray(y), return_inverse=True)
        memberships = sparse.csr_array((1 / np.maximum(norms, 1e-12), (class_indices, np.arange(len(terms)))))
        # Within a class, ranking words by sum is equivalent to ranking them by mean.
        class_weight_sums = (memberships @ weighted_counts).toarray()
        is_top_word = np.zeros(class_weight_sums.shape, bool)
        np.put_along_axis(
            is_top_word, np.argsort(-class_weight_sums, axis=1, kind="stable")[:, :_WORDS_PER_CLASS], True, axis=1
        )
        is_top_word &= class_weight_sums > 0
        selected_indices = np.flatnonzero(is_top_word.any(axis=0))
        self.words_ = [terms.words[candidate_indices[index]] for index in selected_indices]
        self.classes_, self.lists_ = classes.tolist(), is_top_word[:, selected_indices]
        return self

    def transform_counts(self, terms: TermCounts) -> sparse.csr_array:
        counts = terms.get_word_columns(self.words_)
        counts_by_class = counts @ self.lists_.T.astype(np.float32)
        frequencies = counts_by_class / np.maximum(terms.counts.sum(axis=1), 1)[:, None]
        blocks = [counts > 0, sparse.csr_array(counts_by_class), sparse.csr_array(frequencies)]
        return sparse.hstack(blocks, "csr", np.float32).sorted_indices()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        class_columns = [f"{statistic}.{name}" for statistic in ("count", "frequency") for name in self.classes_]
        return np.array(
            [f"genre_words.{name}" for name in [*(f"has.{word}" for word in self.words_), *class_columns]], object
        )


def create_vocabulary(name: str) -> BagOfWords | GenreWords:
    return GenreWords() if name == "genre_words" else BagOfWords(int(name.removeprefix("bow")))
