"""Read access to a store, on disk or in memory."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.errors import ParameterError, StoreError, to_printable
from ..base.labels import canonicalize_labels, find_canonical_spellings
from ..extractor.feature_set import FINGERPRINTS, SEGMENTS_SUFFIX, TERMS, get_stored_set_names
from ..features.catalog import FeatureSelection
from . import layout, listing
from .layout import METADATA_SCHEMA, Manifest
from .parts import FilteredPart, InMemoryPart, ReadablePart
from .records import NOT_COMPUTED, Failure, Record, split_revisions
from .rows import to_matrix
lazy from .terms import TermCounts

_MAX_SORTED_BYTES, _SAMPLED_PART_COUNT = 2**25, 32


class StoreReader:
    """A snapshot of a store at the time it was opened. Whole-store results are sorted by id."""

    def __init__(self, manifest: Manifest, parts: Sequence[ReadablePart], path: Path | None = None) -> None:
        self.manifest, self.path, self.sets, self.settings = manifest, path, manifest.sets, manifest.settings
        self._parts = [part for part in parts if part.row_count]

    @classmethod
    def open(cls, path: Path) -> StoreReader:
        manifest = Manifest.load(path)
        return cls(manifest, listing.list_current_parts(path, manifest), path)

    @classmethod
    def from_table(cls, manifest: Manifest, table: pa.Table, records: list[Record]) -> StoreReader:
        return cls(manifest, [InMemoryPart(table, records, manifest)])

    def select_rows(self, mask: np.ndarray) -> StoreReader:
        """Return a reader of the songs that `mask` selects. `mask` is aligned with `ids`."""
        storage_mask = np.zeros(len(self), bool)
        storage_mask[self._sort_indices] = mask
        masks = np.split(storage_mask, np.cumsum([part.row_count for part in self._parts], dtype=int))
        parts = [
            part if part_mask.all() else FilteredPart(part, part_mask, self.manifest)
            for part, part_mask in zip(self._parts, masks, strict=False)
            if part_mask.any()
        ]
        return StoreReader(self.manifest, parts, self.path)

    def __len__(self) -> int:
        return sum(part.row_count for part in self._parts)

    @cached_property
    def ids(self) -> list[str]:
        return self.read_column("id")

    @property
    def failures(self) -> list[Failure]:
        return sorted(layout.load_failures(self.path).values(), key=lambda failure: failure.id) if self.path else []

    def resolve_column_name(self, name: str) -> str:
        """Return the stored spelling of the column `name`."""
        column_names = self.manifest.schema.names
        for spelling in (name, name.lower(), self.manifest.resolve_column_name(name)) if isinstance(name, str) else ():
            if spelling in column_names:
                return spelling
        raise ParameterError(f"the store has no column {name!r}; available columns: {', '.join(column_names)}")

    def read_column(self, name: str) -> list[Any]:
        values = self.to_arrow([name])[0].to_pylist()
        if name == "label":
            return canonicalize_labels(values)
        return [None if pairs is None else dict(pairs) for pairs in values] if name == TERMS else values

    def read_matrix(self, features: FeatureSelection, *, rows: np.ndarray | None = None) -> np.ndarray:
        """Read the feature matrix. `rows` are distinct indices into `ids`, and default to all songs."""
        set_names = self.require_fixed_size_sets(features)
        feature_matrix = np.empty(
            (len(self) if rows is None else len(rows), self.sets.get_width(set_names)), np.float32
        )
        for table, indices in self._iter_selected_rows(set_names, rows):
            feature_matrix[indices] = self.to_matrix(table, set_names)
        return feature_matrix

    def sample_rows(self, set_names: Sequence[str], max_row_count: int) -> np.ndarray:
        """Return at most about `max_row_count` feature vectors, sampled from evenly spaced parts."""
        if len(self) <= max_row_count:
            return self.read_matrix(set_names)
        sampled_parts = self._parts[:: max(len(self._parts) // _SAMPLED_PART_COUNT, 1)]
        stride = sum(part.row_count for part in sampled_parts) // max_row_count + 1
        return np.vstack(
            [self.to_matrix(self._read_part(part, set_names), set_names)[::stride] for part in sampled_parts]
        )

    def map_rows(self, set_names: Sequence[str], function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return one number per song by applying `function` to each part's matrix, one part at a time."""
        return np.concatenate([function(self.to_matrix(table, set_names)) for table in self.iter_tables(set_names)])[
            self._sort_indices
        ]

    def get_row_batches(self, batch_size: int) -> list[np.ndarray]:
        """Return sorted batches of at most `batch_size` indices into `ids`, each contiguous in storage order."""
        indices = np.argsort(self._sort_indices)
        return [np.sort(indices[start : start + batch_size]) for start in range(0, len(self), batch_size)]

    def get_presence_mask(self, name: str) -> np.ndarray:
        """Return a boolean mask of the songs that have the set `name`."""
        (stored_name,) = self.require_sets(name)
        part_masks = [
            np.full(part.row_count, bool(non_null_count))
            if (non_null_count := part.non_null_counts.get(stored_name, 0)) in (0, part.row_count)
            else self._read_part(part, [stored_name])[0].is_valid().to_numpy()
            for part in self._parts
        ]
        return np.concatenate([np.zeros(0, bool), *part_masks])[self._sort_indices]

    def count_present(self, name: str) -> int:
        """Count the songs that have the set `name`, or any set of the modality `name`."""
        set_names = [set_name for set_name in self.sets if name in (set_name, self.sets[set_name].modality)]
        return sum(
            max((part.non_null_counts.get(set_name, 0) for set_name in set_names), default=0) for part in self._parts
        )

    @cached_property
    def incomplete(self) -> dict[str, int]:
        """The song count of each set that is null for some songs of the set's modality."""
        song_counts_by_modality = {
            "audio": self.count_present("audio"),
            "lyrics": self.count_present("lyrics"),
            "attached": len(self),
        }
        return {
            name: song_count
            for name in self.sets.get_visible_sets()
            if (song_count := self.count_present(name)) < song_counts_by_modality[self.sets[name].modality]
        }

    def count_outdated(self, set_names: Sequence[str] | None = None) -> tuple[int, dict[str, int]]:
        """Return the number of songs with an outdated revision in `set_names`: in total, and per set."""
        song_count, counts_by_set = 0, Counter[str]()
        requested_sets = self.manifest.computed_sets if set_names is None else get_stored_set_names(set_names)
        for revisions, has_audio, has_lyrics, row_count in (
            revision_count for part in self._parts for revision_count in part.count_revisions()
        ):
            has_modality = {"audio": has_audio, "lyrics": has_lyrics}
            outdated_sets = [
                name
                for name, revision in split_revisions(revisions, self.manifest.computed_sets).items()
                if name in requested_sets and name not in FINGERPRINTS and has_modality[self.sets[name].modality]
                if revision not in (NOT_COMPUTED, self.sets[name].revision)
            ]
            song_count += row_count * bool(outdated_sets)
            counts_by_set.update(dict.fromkeys(outdated_sets, row_count))
        return song_count, dict(counts_by_set)

    def format_missing_sets(self, set_names: Sequence[str], modality: str) -> str:
        """Format the incomplete sets among `set_names` for a message. Return `modality` if all are complete."""
        modality_sets = (name for name in get_stored_set_names(set_names) if self.sets.get_modality(name) == modality)
        return "+".join(name for name in modality_sets if name in self.incomplete) or modality

    def iter_batches(self, columns: Sequence[str], batch_size: int) -> Iterator[pa.Table]:
        """Yield batches of at most `batch_size` rows, sorted by id only if the store is below `_MAX_SORTED_BYTES`."""
        tables = [self.to_arrow(columns)] if self._get_total_bytes() < _MAX_SORTED_BYTES else self.iter_tables(columns)
        return (table.slice(start, batch_size) for table in tables for start in range(0, len(table), batch_size))

    def iter_segments(
        self, set_names: Sequence[str], shard_slice: slice
    ) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
        """Yield each song's stored segments, for the shard of the songs that `shard_slice` selects."""
        columns = [name + SEGMENTS_SUFFIX for name in set_names]
        if missing_sets := "+".join(name for name in set_names if name + SEGMENTS_SUFFIX not in self.sets):
            raise StoreError(
                f'the store has no segments of {missing_sets}; extract again with `keep_segments="{missing_sets}"`'
            )
        widths = [len(self.sets[column].values) for column in columns]

        def iter_songs(table: pa.Table) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
            for row_index, song_id in enumerate(table["id"].to_pylist()):
                if all(cells := [table[column][row_index].values for column in columns]):
                    values = (to_matrix(cell.field("values"), width) for cell, width in zip(cells, widths, strict=True))
                    arrays = {"time": cells[0].field("time").to_numpy(), **dict(zip(set_names, values, strict=True))}
                    yield song_id, {key: array.copy() for key, array in arrays.items()}

        if len(self._parts) >= 4 * shard_slice.step:  # shard by part, so that no part is read by two readers
            return (
                song
                for part in self._parts[shard_slice]
                for song in iter_songs(self._read_part(part, ["id", *columns]))
            )
        shards = (table.take(np.arange(len(table))[shard_slice]) for table in self.iter_tables(["id", *columns]))
        return (song for table in shards for song in iter_songs(table))

    def read_term_counts(self, rows: np.ndarray | None = None) -> TermCounts:
        indices = [np.zeros(0, int)]

        def iter_columns() -> Iterator[pa.ChunkedArray]:
            for table, part_indices in self._iter_selected_rows(self.require_sets(TERMS), rows):
                indices.append(part_indices)
                yield table[0]

        return TermCounts.from_arrow(iter_columns())[np.argsort(np.concatenate(indices))]

    def read_codes(self, name: str, rows: np.ndarray) -> list[np.ndarray]:
        """Read each song's values of a set with the shape "codes". A song that lacks the set gets an empty array."""
        sequences = [np.zeros(0, np.uint32)] * len(rows)
        for table, indices in self._iter_selected_rows([name], rows):
            column = table[0].combine_chunks()
            codes, offsets = column.values.to_numpy(), column.offsets.to_pylist()
            for index, (start, stop) in zip(indices.tolist(), pairwise(offsets), strict=True):
                sequences[index] = codes[start:stop]
        return sequences

    def iter_records(self) -> Iterator[Record]:
        """Yield each row's record, in storage order."""
        return (record for part in self._parts for record in part.read_records())

    def to_arrow(self, columns: Sequence[str]) -> pa.Table:
        return self._read_all_parts(columns).take(self._sort_indices)

    def get_info(self) -> dict[str, Any]:
        columns = ["label", "duration", "notes"]
        # The totals need no consistent snapshot, so parts that a concurrent run has rewritten are accepted.
        empty_table = METADATA_SCHEMA.empty_table().select(columns)
        table = pa.concat_tables([empty_table, *(part.read(columns, allow_rewritten=True) for part in self._parts)])
        outdated_count, outdated_sets = self.count_outdated()
        return {
            "path": to_printable(str(self.path)),
            "format_version": self.manifest.format_version,
            "songs": len(table),
            "with_audio": self.count_present("audio"),
            "with_lyrics": self.count_present("lyrics"),
            "hours": (pc.sum(table["duration"]).as_py() or 0) / 3600,
            "bytes": self._get_total_bytes(),
            "features": self.sets.get_visible_sets(),
            "revisions": {
                name: self.sets[name].revision for name in self.manifest.computed_sets if name not in FINGERPRINTS
            },
            "incomplete": dict(self.incomplete),
            "outdated": outdated_count,
            "outdated_features": outdated_sets,
            "columns": dict(self.manifest.columns),
            "settings": asdict(self.settings),
            "labels": _sum_by_class(_count_values(table["label"])),
            "unlabelled": table["label"].null_count,
            "notes": _count_values(pc.list_flatten(table["notes"])),
            "failed": len(self.failures),
        }

    def find_records(self, ids: Sequence[str]) -> dict[str, Record]:
        requested_ids, records = set(ids), dict[str, Record]()
        for part, table in zip(self._parts, self.iter_tables(["id"]), strict=True):
            if not requested_ids.isdisjoint(table["id"].to_pylist()):
                records |= {record.id: record for record in part.read_records() if record.id in requested_ids}
        return records

    def find_source_paths(self, ids: Sequence[str]) -> dict[str, str | None]:
        """Return each song's audio path, or else its lyrics path, by id."""
        return {song_id: record.audio or record.lyrics for song_id, record in self.find_records(ids).items()}

    def require_sets(self, features: FeatureSelection) -> tuple[str, ...]:
        """Return the columns that `features` are read from, or raise `StoreError` if a column is missing."""
        set_names = get_stored_set_names(self.sets.parse(features))
        if missing_sets := "+".join(name for name in set_names if name not in self.sets):
            raise StoreError(f'the store has no {missing_sets}; run `extract` again with `features="{missing_sets}"`')
        return set_names

    def require_fixed_size_sets(self, features: FeatureSelection) -> tuple[str, ...]:
        set_names = self.require_sets(features)
        if TERMS in set_names:
            raise ParameterError(
                "word counts have no fixed columns; fit BagOfWords or GenreWords on store.column('terms')"
            )
        if frame_set := next((name for name in set_names if name in self.manifest.frame_sets), None):
            raise ParameterError(f"{frame_set} has a row for each frame; read it with store.get_frames")
        if segment_set := next((name for name in set_names if self.sets[name].shape == "segments"), None):
            raise ParameterError(f"{segment_set} has a row for each segment; read it with store.segments")
        return set_names

    def iter_tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Yield each part's rows, in storage order."""
        return (self._read_part(part, columns) for part in self._parts)

    def to_matrix(self, table: pa.Table, set_names: Sequence[str]) -> np.ndarray:
        return np.hstack([to_matrix(table[name], len(self.sets[name].values)) for name in set_names])

    def _read_part(self, part: ReadablePart, columns: Sequence[str]) -> pa.Table:
        try:
            table = part.read([name for name in columns if name in part.columns])
        except FileNotFoundError as error:
            raise StoreError("a run modified the store after it was opened; reopen the store") from error
        schema = self.manifest.schema  # a format 1 part lacks some of the schema's columns
        arrays = [
            table[name] if name in part.columns else pa.nulls(part.row_count, schema.field(name).type)
            for name in columns
        ]
        return pa.table(arrays, names=list(columns))

    def _iter_selected_rows(
        self, columns: Sequence[str], rows: np.ndarray | None
    ) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """For each part, yield the table of the songs that `rows` selects, and each song's index in `rows`."""
        storage_indices = self._sort_indices if rows is None else self._sort_indices[rows]
        indices = np.full(len(self), -1)
        indices[storage_indices] = np.arange(len(storage_indices))
        indices_by_part = np.split(indices, np.cumsum([part.row_count for part in self._parts], dtype=int))
        for part, part_indices in zip(self._parts, indices_by_part, strict=False):
            if (mask := part_indices >= 0).any():
                table = self._read_part(part, columns)
                yield (table, part_indices) if mask.all() else (table.filter(mask), part_indices[mask])

    def _get_total_bytes(self) -> int:
        return sum(part.size for part in self._parts)

    def _read_all_parts(self, columns: Sequence[str]) -> pa.Table:
        if not self._parts:
            return self.manifest.schema.empty_table().select(columns)
        return pa.concat_tables(self.iter_tables(columns))

    @cached_property
    def _sort_indices(self) -> np.ndarray:
        return pc.sort_indices(self._read_all_parts(["id"])["id"].combine_chunks()).to_numpy()


def _sum_by_class(label_counts: dict[str, int]) -> dict[str, int]:
    class_counts: Counter[str] = Counter()
    for label, canonical_label in sorted(find_canonical_spellings(label_counts).items(), key=lambda pair: pair[1]):
        class_counts[canonical_label] += label_counts[label]
    return dict(class_counts.most_common())


def _count_values(column: pa.ChunkedArray) -> dict[str, int]:
    value_counts = pc.value_counts(column.drop_null())
    return dict(
        Counter(
            dict(sorted(zip(value_counts.field(0).to_pylist(), value_counts.field(1).to_pylist(), strict=True)))
        ).most_common()
    )
