"""Derives the manifest that a store needs for new sets and columns."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..base import column_types
from ..base.errors import ParameterError
from ..extractor.feature_set import FeatureSet
from ..extractor.frame_extractor import SPECTRUM
from ..features import embeddings
from ..features.catalog import Catalog
from ..features.plugins import describe_differences
from .layout import Manifest

MAX_COLUMN_COUNT = 20_000


def add_sets(manifest: Manifest, sets: Iterable[FeatureSet], *, force: bool = False) -> tuple[Manifest, set[str]]:
    """Return the new manifest and the names of the sets to clear. Incompatible stored values require `force`."""
    sets_by_name, cleared_sets = dict(manifest.sets), set()
    for new_set in sets:
        if new_set.name in map(str.casefold, manifest.columns):
            raise ParameterError(f"set name {new_set.name!r} conflicts with a column of the store")
        old_set = sets_by_name.get(new_set.name, new_set)
        if (old_set.modality == "attached", old_set.is_built_in) != (
            new_set.modality == "attached",
            new_set.is_built_in,
        ):
            raise ParameterError(f"the store has a different type of set named {new_set.name!r}; choose another name")
        if embeddings.is_pretrained(new_set.name) and describe_differences(old_set, new_set):
            if not force:
                has_same_weights = old_set.parameters["weights"] == new_set.parameters["weights"]
                raise ParameterError(
                    f"the store's {new_set.name} is from {old_set.parameters['model']}, "
                    f"and {new_set.parameters['model']} has "
                    f"{'a different precision' if has_same_weights else 'different weights'}; "
                    "use a new store, or pass `force=True` to drop the stored values"
                )
            cleared_sets.add(new_set.name)
        elif SPECTRUM in (old_set.parameters.get("needs"), new_set.parameters.get("needs")):
            if difference := describe_differences(replace(old_set, values=()), replace(new_set, values=())):
                if not force:
                    raise ParameterError(
                        f"the store's {new_set.name} has different parameters: {difference}; "
                        "choose another name, or pass `force=True` to drop the stored values"
                    )
                cleared_sets.add(new_set.name)
        elif (
            new_set.modality != "attached"
            and old_set.revision == new_set.revision
            and (difference := describe_differences(old_set, new_set))
        ):
            raise ParameterError(f"the extractor {new_set.name} has changed: {difference}; increment its revision")
        if (len(old_set.values), old_set.modality, old_set.shape) != (
            len(new_set.values),
            new_set.modality,
            new_set.shape,
        ):
            if not force:
                raise ParameterError(
                    f"the store's {new_set.name} has {len(old_set.values):,} values of {old_set.modality}, "
                    f"not {len(new_set.values):,} of {new_set.modality}; "
                    "choose another name, or pass `force=True` to drop the stored values"
                )
            cleared_sets.add(new_set.name)
        sets_by_name[new_set.name] = new_set
    return replace(manifest, sets=Catalog(sets_by_name.values())), cleared_sets


def add_columns(manifest: Manifest, columns: Mapping[str, str | None]) -> Manifest:
    """Return `manifest` with `columns` added. Existing columns' types are promoted to fit the new values."""
    type_by_column, spelling_by_folded_name = dict(manifest.columns), dict[str, str]()
    for column, type_name in columns.items():
        name = manifest.resolve_column_name(column)
        name = spelling_by_folded_name.setdefault(name.casefold(), name)
        if promoted_type := column_types.promote_types(type_by_column.get(name), type_name):
            type_by_column[name] = promoted_type
    if len(type_by_column) > max(MAX_COLUMN_COUNT, len(manifest.columns)):
        raise ParameterError(
            f"the store would have {len(type_by_column):,} columns, and the limit is {MAX_COLUMN_COUNT:,}; "
            "attach the numeric columns as one named feature set"
        )
    return replace(manifest, columns=type_by_column)
