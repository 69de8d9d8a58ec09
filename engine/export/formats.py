"""Selection of the format and the feature sets of an export."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ..base.errors import ParameterError, StoreError, to_printable
from ..base.outputs import check_replaceable, open_output
from ..base.paths import resolve_origin
from ..features.catalog import AUDIO_SETS, FeatureSelection
from ..store.reader import StoreReader
from . import binary, text
from .selection import ExportSelection, find_non_empty_sets

_RP_EXTRACT_SETS = ("rp", "ssd", "rh")


def export_store(
    store: StoreReader,
    output_path: Path,
    features: FeatureSelection | None,
    columns: Sequence[str],
    *,
    ids: bool,
    force: bool,
) -> int:
    writers: dict[str, Callable[[ExportSelection, BinaryIO], int]] = {
        "csv": text.write_csv,
        "arff": partial(text.write_arff, include_ids=ids),
        "npz": binary.write_npz,
        "parquet": binary.write_parquet,
    }
    extension, display_path = output_path.suffix[1:].lower(), to_printable(str(output_path))
    if extension not in writers and extension not in AUDIO_SETS:
        raise ParameterError(
            f"{display_path} has no known extension; use .csv, .arff, .npz or .parquet, or .rp for rp_extract's layout"
        )
    if columns and extension not in ("csv", "parquet"):
        raise ParameterError(f"only .csv and .parquet support additional columns, not .{extension}")
    if output_path.exists() and resolve_origin(str(output_path)) in (record.origin for record in store.iter_records()):
        raise ParameterError(f"{display_path} is an input table of the store; choose another output path")
    check_replaceable(output_path, force=force)
    if extension in writers:
        set_names = find_non_empty_sets(store) if features is None else store.sets.parse(features)
        if not set_names:
            raise StoreError("no song in the store has features of a fixed size")
        selection = ExportSelection(store, set_names, columns)
        with open_output(output_path) as file:
            return writers[extension](selection, file)
    default_sets = [extension, *(name for name in _RP_EXTRACT_SETS if name in store.sets)]
    set_names, row_count = store.sets.parse(features or default_sets), 0
    if invalid_set := next((set_name for set_name in set_names if set_name not in AUDIO_SETS), None):
        raise ParameterError(f"the set {invalid_set!r} cannot be used here; choose from {', '.join(AUDIO_SETS)}")
    if extension not in set_names:
        raise ParameterError(
            f"{display_path}: the set {extension!r} is not selected; use the extension .{set_names[0]}"
        )
    for set_name in set_names:
        check_replaceable(output_path.with_suffix(f".{set_name}"), force=force)
    for selection in [ExportSelection(store, [name]) for name in set_names]:
        with open_output(output_path.with_suffix(f".{selection.set_names[0]}")) as file:
            row_count = max(text.write_rp_extract(selection, file), row_count)
    return row_count
