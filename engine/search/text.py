"""Search of a store's lyrics for a text query."""

import numpy as np
from scipy import sparse

from ..base.errors import ParameterError, StoreError
from ..base.labels import fold_name
from ..base.matrices import normalize_rows
from ..dataset.tfidf import apply_tfidf, compute_idf
from ..extractor.feature_set import TERMS
from ..features import embeddings
from ..features.built_in.terms import TERM_COUNTS_EXTRACTOR
from ..identity.extraction_config import ExtractionConfig
from ..lyrics import lexicon
from ..run.in_memory import extract_texts
from ..store.reader import StoreReader

_MIN_EMBEDDING_SIMILARITY = 0.1  # the cosine similarity of unrelated texts


def _score_by_embedding(store: StoreReader, text: str) -> np.ndarray:
    extractor = embeddings.restore_extractor(store.sets[embeddings.LYRICS_EMBEDDING])
    extractor.prepare()
    query_vector = normalize_rows(extractor.compute(text, is_query=True, **extractor.parameters)[None])[0]
    cosines = store.map_rows([embeddings.LYRICS_EMBEDDING], lambda block: normalize_rows(block) @ query_vector)
    return np.where(cosines >= _MIN_EMBEDDING_SIMILARITY, cosines, 0)


def _fold_accents(word: str) -> str:
    return word if word.isascii() else fold_name(word)


def _score_by_keywords(store: StoreReader, words: list[str]) -> np.ndarray:
    """Return TF-IDF cosine similarities. Unlike in training, a word unique to one song has the highest weight."""
    words = list(set(words) - set(lexicon.load_words("weak"))) or words  # nearly every song has "and" or "the"
    terms, column_by_word = store.read_term_counts(), dict[str, int]()
    folded_columns = [column_by_word.setdefault(_fold_accents(word), len(column_by_word)) for word in terms.words]
    if not (columns := sorted({column_by_word[word] for word in map(_fold_accents, words) if word in column_by_word})):
        return np.zeros(len(store))
    counts = terms.counts @ sparse.csr_array((np.ones(len(terms.words)), (range(len(terms.words)), folded_columns)))
    idf = compute_idf(np.bincount(counts.indices, minlength=counts.shape[1]), len(store))
    return apply_tfidf(counts, idf)[:, columns] @ normalize_rows(idf[None, columns])[0]


def compute_text_distances(store: StoreReader, text: str) -> np.ndarray:
    """Return each song's distance, from 0 to 1. The distance is infinite if the similarity to `text` is 0."""
    if TERMS not in store.sets or not store.count_present(TERMS):
        raise StoreError("the store has no lyrics to search; extract songs with lyrics")
    terms = extract_texts([text], ExtractionConfig.from_extractors([TERM_COUNTS_EXTRACTOR], store.settings)).terms
    if terms is None or not terms.words:
        raise ParameterError(f"the query text {text!r:.60} has no words")
    has_embeddings = embeddings.LYRICS_EMBEDDING in store.sets and embeddings.LYRICS_EMBEDDING not in store.incomplete
    cosines = _score_by_embedding(store, text) if has_embeddings else _score_by_keywords(store, terms.words)
    return np.where(cosines > 0, np.sqrt(np.maximum(1 - cosines, 0)), np.inf)
