"""Changing a store without extracting."""

import os
import pathlib
import re
from collections.abc import Mapping
from typing import Any

from .engine.base.paths import Path, get_suffix, validate_path
from .engine.features.catalog import validate_set_name
from .engine.inputs import attachments
from .engine.inputs.discovery import validate_separator
from .engine.lyrics.decoding import validate_encoding
from .engine.store import attaching, pruning
from .engine.store.attaching import Attached
from .engine.store.writer import keep_manifest, open_writer
from .stores import Store, open_store


def attach(
    store: Path | Store,
    data: Any,
    *,
    name: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    force: bool = False,
) -> Attached:
    """Add your own values to a store's songs. Later runs preserve them.

    An empty cell or NaN leaves the stored value unchanged. If a song's file is replaced by a different song, the row's
    attached sets are cleared, and its attached columns are kept.

    Parameters
    ----------
    store : path or Store
        A `Store` that is open must be reopened to read the new values.
    data : path, DataFrame or dict
        An .npz file or a dict with the arrays "ids" and "X", and optionally "feature_names", becomes a feature set.
        A table or a DataFrame with an "id" or "path" column adds its other columns.
    name : str
        The set's name; by default the name of the .npz file. If `name` is passed with a table, the table's columns
        are stored as one feature set.
    encoding, separator : str
        For a table, as in `extract`.
    force : bool
        Drop the stored values of a set that has this name but different value names.

    Returns
    -------
    Attached
        How many songs matched, and the ids that matched none.

    Examples
    --------
    >>> _ = mm.extract("examples/folk", "folk-songs")
    >>> _ = pathlib.Path("splits.csv").write_text("id,split\\nferry-bell.mp3,test\\n")
    >>> mm.attach("folk-songs", "splits.csv").matched
    1
    >>> mm.open_store("folk-songs").column("split")
    ['test', None, None, None]
    """
    path = open_store(store).path
    if isinstance(data, Mapping):
        attachment, name = attachments.from_arrays(data), validate_set_name(name)
    elif hasattr(data, "columns") and hasattr(data, "index"):
        attachment = attachments.from_data_frame(data, as_set=name is not None)
    else:
        data_path = validate_path(data)
        if name is None and get_suffix(data_path) == ".npz":
            name = re.sub(r"[^a-z0-9]+", "_", os.path.basename(data_path)[:-4].lower())
        attachment = attachments.from_file(
            data_path, validate_encoding(encoding), validate_separator(separator), as_set=name is not None
        )
    return attaching.attach_values(path, attachment, None if name is None else validate_set_name(name), force=force)


def restore(store: Path | Store) -> int:
    """Restore the rows that the last prune removed, and the lyrics features that it removed from other rows.

    Parameters
    ----------
    store : path or Store

    Returns
    -------
    int
        The number of restored rows; 0 if there is nothing to restore.

    Examples
    --------
    >>> mm.restore("songs")
    0
    """
    with open_writer(pathlib.Path(open_store(store).path), keep_manifest) as writer:
        return pruning.restore_rows(writer)
