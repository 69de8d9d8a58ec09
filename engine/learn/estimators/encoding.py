"""Encode a feature set as classifier input. All statistics are fitted on training songs only."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ...base.matrices import Matrix, to_dense
from ...dataset.scaling import compute_column_means, compute_inverse_scale
from ...dataset.songs import SongFeatures
from ...extractor.feature_set import is_fitted
from ...features.catalog import Catalog
from .vocabularies import create_vocabulary


@dataclass
class FeatureEncoder:
    """Fills NaN with the mean, then scales to [0, 1] as WEKA does, or to zero mean and unit variance."""

    name: str
    vocabulary: Any
    fill: np.ndarray  # the column means that replace NaN
    offset: np.ndarray
    scale: np.ndarray
    stays_sparse: bool

    @classmethod
    def fit(
        cls, name: str, songs: SongFeatures, labels: np.ndarray | None, *, standardise: bool
    ) -> tuple[FeatureEncoder, Matrix]:
        vocabulary: Any = create_vocabulary(name).fit(songs.terms, labels) if is_fitted(name) else None
        values = songs.values[name] if vocabulary is None else vocabulary.transform_counts(songs.terms)
        if not values.shape[1]:  # the vocabulary is empty
            values = sparse.csr_array((len(songs), 1), dtype=np.float32)
        if vocabulary is not None and not standardise:  # no offset: each word is absent from some song
            empty_array = np.zeros(0, np.float32)
            encoder = cls(
                name,
                vocabulary,
                empty_array,
                empty_array,
                compute_inverse_scale(to_dense(values.max(axis=0)).ravel()),
                True,
            )
        else:
            column_means = compute_column_means(values := to_dense(values))
            imputed_values = np.where(np.isnan(values), column_means, values)
            dispersion = np.ptp(imputed_values, axis=0)
            offset, dispersion = (
                (column_means, imputed_values.std(axis=0) * (dispersion > 0))
                if standardise
                else (imputed_values.min(axis=0), dispersion)
            )
            encoder = cls(name, vocabulary, column_means, offset, compute_inverse_scale(dispersion), False)
        return encoder, encoder.transform(songs)

    def get_unscaled_values(self, songs: SongFeatures, *, keep_nan: bool = False) -> Matrix:
        if self.vocabulary is None:
            values = songs.values[self.name]
            return values if keep_nan else np.where(np.isnan(values), self.fill, values)
        word_values = self.vocabulary.transform_counts(songs.terms)
        return word_values if word_values.shape[1] else sparse.csr_array((len(songs), 1), dtype=np.float32)

    def transform(self, songs: SongFeatures) -> Matrix:
        values = self.get_unscaled_values(songs)
        if self.stays_sparse:
            values.data *= self.scale[values.indices]
            return values
        return (to_dense(values) - self.offset) * self.scale

    def get_column_names(self, catalog: Catalog) -> list[str]:
        return (
            catalog.get_columns([self.name])
            if self.vocabulary is None
            else list(self.vocabulary.get_feature_names_out()) or [self.name]
        )


def collect_vocabulary_words(encoders: Iterable[FeatureEncoder]) -> list[str]:
    return sorted(
        {word for encoder in encoders if encoder.vocabulary is not None for word in encoder.vocabulary.words_}
    )
