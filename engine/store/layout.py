"""The layout of a store directory: its manifest, its failures and the schema of its Parquet files."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..base import column_types
from ..base.atomic import replace_atomically
from ..base.errors import StoreError, to_printable
from ..base.paths import META_DIRECTORY, is_store
from ..base.settings import Settings
from ..features.catalog import Catalog, is_reserved
from ..inputs.song import InputOptions
from .migration import migrate_manifest
from .records import Failure

FORMAT_VERSION = 2
TEXT_COLUMNS = ("id", "label", "artist", "title", "genre_tag", "album")
VECTOR = pa.list_(pa.field("element", pa.float32(), nullable=False))
TERM_COUNTS_TYPE = pa.map_(pa.string(), pa.int32())
SEGMENTS = pa.list_(pa.field("element", pa.struct([("time", pa.float64()), ("values", VECTOR)])))
FRAME_REFERENCE = pa.struct([("file", pa.string()), ("offset", pa.int64()), ("frames", pa.int64())])
CODES = pa.list_(pa.field("element", pa.uint32(), nullable=False))
SET_TYPES = {
    "codes": CODES,
    "vector": VECTOR,
    "counts": TERM_COUNTS_TYPE,
    "segments": SEGMENTS,
    "frames": FRAME_REFERENCE,
}
METADATA_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in TEXT_COLUMNS[:-1]),
        ("duration", pa.float64()),
        ("notes", column_types.to_arrow("text list")),
        ("album", pa.string()),
    ]
)


def _write_json(path: Path, content: Any) -> None:
    with replace_atomically(path) as file:
        file.write(json.dumps(content, indent=1).encode())


@dataclass(frozen=True)
class Manifest:
    sets: Catalog
    settings: Settings
    columns: Mapping[str, str] = field(default_factory=dict)  # user-defined columns, and their types
    inputs: Mapping[str, InputOptions] = field(default_factory=dict)  # default options for later runs, by origin
    staged: tuple[str, ...] = ()  # records file names of the committed staged parts, which override the published parts
    format_version: int = FORMAT_VERSION

    @cached_property
    def schema(self) -> pa.Schema:
        sets = [(name, SET_TYPES[feature_set.shape]) for name, feature_set in self.sets.items()]
        user_columns = [(name, column_types.to_arrow(type_name)) for name, type_name in self.columns.items()]
        return pa.schema([*METADATA_SCHEMA, *sets, *user_columns])

    @cached_property
    def computed_sets(self) -> tuple[str, ...]:
        """The sets that `extract` computes, in the order of `Record.revisions`."""
        return tuple(name for name, feature_set in self.sets.items() if feature_set.modality != "attached")

    @cached_property
    def frame_sets(self) -> tuple[str, ...]:
        return tuple(name for name, feature_set in self.sets.items() if feature_set.shape == "frames")

    @cached_property
    def attached_names(self) -> tuple[str, ...]:
        """The user-supplied sets and columns, which cannot be recomputed."""
        return (*(name for name in self.sets if name not in self.computed_sets), *self.columns)

    @cached_property
    def _columns_by_folded_name(self) -> dict[str, str]:
        return {column.casefold(): column for column in self.columns}

    def resolve_column_name(self, name: str) -> str:
        """Return a table column's stored name, ignoring case. A reserved name or a set name gets a suffix."""
        stored_names = self._columns_by_folded_name
        if name.casefold() not in stored_names and (is_reserved(name.lower()) or name.lower() in self.sets):
            name += "_column"
        return stored_names.get(name.casefold(), name)

    def save(self, store: Path) -> None:
        manifest_json = {
            "format_version": self.format_version,
            "sets": self.sets.to_json(),
            "settings": asdict(self.settings),
            "columns": self.columns,
            "inputs": {origin: asdict(options) for origin, options in self.inputs.items()},
            "staged": self.staged,
        }
        _write_json(store / META_DIRECTORY / "store.json", manifest_json)

    @classmethod
    def load(cls, store: Path) -> Manifest:
        printable_path = to_printable(str(store))
        if not is_store(store):
            problem = "is not a feature store" if os.path.exists(store) else "does not exist"
            raise StoreError(f"{printable_path} {problem}; specify a directory that `mmengine extract` has written")
        try:
            manifest_json = json.loads((store / META_DIRECTORY / "store.json").read_bytes())
            if (version := manifest_json["format_version"]) == 1:
                manifest_json = migrate_manifest(manifest_json)
            if version <= FORMAT_VERSION and (sets := Catalog.from_json(manifest_json["sets"])) is not None:
                inputs = {origin: InputOptions(**options) for origin, options in manifest_json["inputs"].items()}
                manifest = cls(
                    sets,
                    Settings(**manifest_json["settings"]),
                    manifest_json["columns"],
                    inputs,
                    (*manifest_json["staged"],),
                    version,
                )
                manifest.schema  # noqa: B018  # validates the column types
                return manifest
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise StoreError(
                f"{printable_path}/{META_DIRECTORY}/store.json is damaged; "
                "restore the file from a backup, or extract into a new store"
            ) from error
        raise StoreError(
            f"{printable_path} was written by a newer mmengine-music (store format {version}); upgrade the package"
        )


def load_failures(store: Path) -> dict[str, Failure]:
    try:
        failures_json = json.loads((store / META_DIRECTORY / "failures.json").read_bytes())
        failures = {key: Failure(*fields) for key, fields in failures_json.items() if isinstance(fields, list)}
    except FileNotFoundError, ValueError, TypeError, AttributeError:
        return {}  # without a valid file, failed songs are retried
    return {key: failure for key, failure in failures.items() if all(isinstance(value, str) for value in failure[:3])}


def save_failures(store: Path, failures: dict[str, Failure]) -> None:
    _write_json(store / META_DIRECTORY / "failures.json", failures)
