"""Lists a store's parts, including those left by a killed process or renamed by a sync tool."""

import os
from contextlib import suppress
from pathlib import Path

from . import parts
from .layout import Manifest
from .parts import STAGED_DIRECTORY, CorruptPartError, Part


def list_readable_parts(directory: Path, store: Path) -> list[Part]:
    readable_parts = []
    for path in parts.list_part_paths(directory) if directory.exists() else ():
        with suppress(CorruptPartError):
            readable_parts.append(Part(path, store))
    return readable_parts


def find_part_copies(store: Path) -> dict[Path, str]:
    """Map files such as a sync tool's "conflicted copy" to the name of the original part."""
    name_matches = (
        (name, parts.PART_NAME_PATTERN.search(name)) for name in sorted(os.listdir(store)) if name.endswith(".parquet")
    )
    return {
        store / name: f"{match[0]}.parquet"
        for name, match in name_matches
        if match and name != f"{match[0]}.parquet" and not name.startswith(".")
    }


def find_orphaned_copies(store: Path) -> dict[str, Part]:
    """Return the copies whose original part is missing, except for merged parts, which have no records file."""
    orphans: dict[str, Part] = {}
    for path, original_name in find_part_copies(store).items():
        with suppress(CorruptPartError):
            if not (store / original_name).exists() and (part := Part(path, store)).records_path.exists():
                orphans.setdefault(original_name, part)
    return orphans


def list_committed_parts(store: Path, manifest: Manifest) -> list[Part]:
    """Return the staged parts of a multi-part change that is committed but not yet published."""
    staged_parts = list_readable_parts(store / STAGED_DIRECTORY, store) if manifest.staged else []
    return [part for part in staged_parts if part.records_name in manifest.staged]


def list_current_parts(store: Path, manifest: Manifest) -> list[Part]:
    parts_by_name = find_orphaned_copies(store) | {
        path.name: Part(path, store) for path in parts.list_part_paths(store)
    }
    parts_by_name |= {part.path.name: part for part in list_committed_parts(store, manifest)}
    # The parts that a merge replaced still exist only if the merge was interrupted.
    merged_names = {name for part in parts_by_name.values() for name in part.replaced_part_names}
    return [part for name, part in sorted(parts_by_name.items()) if name not in merged_names]
