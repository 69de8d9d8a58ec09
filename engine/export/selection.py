"""The columns to export, read in batches of rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.errors import ParameterError, StoreError
from ..base.labels import find_canonical_spellings
from ..base.log import logger
from ..extractor.feature_set import TERMS, is_fitted
from ..store.reader import StoreReader
from ..store.rows import to_matrix
lazy from ..learn.estimators.vocabularies import create_vocabulary  # scikit-learn
lazy from ..store.terms import TermCounts

METADATA_COLUMNS = ("id", "label", "artist", "title", "genre_tag", "duration")
_VALUES_PER_BATCH = 2**21


def find_non_empty_sets(store: StoreReader) -> tuple[str, ...]:
    """Return the fixed-size sets that at least one song has."""
    return tuple(name for name in store.sets.get_vector_sets() if store.count_present(name))


class ExportSelection:
    def __init__(self, store: StoreReader, set_names: Sequence[str], columns: Sequence[str] = ()) -> None:
        if TERMS in set_names:
            raise ParameterError("the set 'terms' has no fixed columns; export a bag of words, such as bow1000")
        self.store, self.set_names, self._stored_sets = store, set_names, store.require_sets(set_names)
        self.metadata_columns = list(dict.fromkeys([*METADATA_COLUMNS, *map(store.resolve_column_name, columns)]))
        if invalid_column := next((name for name in self.metadata_columns if name in store.sets), None):
            raise ParameterError(f"{invalid_column} is a feature set, not a metadata column; pass it in `features`")
        if empty_sets := [name for name in self._stored_sets if not store.count_present(name)]:
            logger.warning("No song has %s, so those columns are empty.", "+".join(empty_sets))
        if vector_sets := [name for name in self._stored_sets if name != TERMS]:
            store.require_fixed_size_sets(vector_sets)
        self.vocabularies = self._fit_vocabularies([name for name in set_names if is_fitted(name)])
        self.feature_names: list[str] = [
            column
            for name in set_names
            for column in (
                self.vocabularies[name].get_feature_names_out()
                if name in self.vocabularies
                else store.sets.get_columns([name])
            )
        ]

    def _fit_vocabularies(self, set_names: Sequence[str]) -> dict[str, Any]:
        if not set_names:
            return {}
        terms, labels = self.store.read_term_counts(), np.array(self.store.read_column("label"), object)
        labelled_rows = np.flatnonzero([label is not None for label in labels])
        if "genre_words" in set_names and not len(labelled_rows):
            raise StoreError("the set 'genre_words' requires labels, but the store has no labelled song")
        rows_by_set = {name: labelled_rows if name == "genre_words" else slice(None) for name in set_names}
        return {
            name: create_vocabulary(name).fit(terms[rows_by_set[name]], labels[rows_by_set[name]]) for name in set_names
        }

    def iter_batches(self) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """Yield each batch's metadata and feature values, with NaN for a missing modality."""
        canonical_labels = find_canonical_spellings(Counter(self.store.to_arrow(["label"])[0].drop_null().to_pylist()))
        for batch in self.store.iter_batches(
            [*self.metadata_columns, *self._stored_sets], max(_VALUES_PER_BATCH // max(len(self.feature_names), 1), 1)
        ):
            labels = pa.array(map(canonical_labels.get, batch["label"].to_pylist()), pa.string())
            batch = batch.set_column(self.metadata_columns.index("label"), "label", labels)
            yield (
                batch.select(self.metadata_columns),
                np.hstack([self._get_values(batch, name) for name in self.set_names]),
            )

    def _get_values(self, batch: pa.Table, set_name: str) -> np.ndarray:
        if set_name not in self.vocabularies:
            return to_matrix(batch[set_name], len(self.store.sets[set_name].values))
        values = self.vocabularies[set_name].transform_counts(TermCounts.from_arrow([batch[TERMS]])).toarray()
        values[batch[TERMS].is_null().to_numpy()] = np.nan
        return values
