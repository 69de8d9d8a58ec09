"""Export of a store's features to the file formats of other tools."""

import pathlib
from collections.abc import Sequence

from .engine.base.paths import Path, validate_path
from .engine.export.formats import export_store
from .engine.features.catalog import FeatureSelection
from .stores import Store, get_reader


def export(
    store: Path | Store,
    out: Path,
    *,
    features: FeatureSelection | None = None,
    columns: str | Sequence[str] = (),
    ids: bool = False,
    force: bool = False,
    where: str | None = None,
) -> int:
    """Write a store's features with one named column per value.

    Parameters
    ----------
    store : path or Store
    out : path
        The output path. Its extension selects the format: .csv, .arff, .npz or .parquet. With .rp, .ssd or .rh, one
        file per set is written in rp_extract's format: NAME.rp, NAME.ssd and NAME.rh.
    features : str or list
        By default, every set of a fixed size that some song has. `bowN` and `genre_words` are fitted on all songs.
    columns : str or list of str
        For CSV and Parquet: additional columns to put before the values, such as "album,split".
    ids : bool
        For ARFF: write the ids as a string attribute instead of as comments. The attribute must be removed before
        running a WEKA classifier.
    force : bool
        Overwrite an output file even if mmengine did not write it, or it was modified since.
    where : str, optional
        Use only the songs that match this filter, as for `open_store`.

    Returns
    -------
    int
        The number of songs written.

    Examples
    --------
    >>> mm.export(songs, "songs.npz", features="ssd")
    12
    """
    extra_columns = [name.strip() for name in columns.split(",")] if isinstance(columns, str) else list(columns)
    return export_store(
        get_reader(store, where), pathlib.Path(validate_path(out)), features, extra_columns, ids=ids, force=force
    )
