"""Reading a store."""

import pathlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pandas

from .engine.base.errors import ParameterError, StoreError
from .engine.base.paths import Path, validate_path
from .engine.base.result import Result
from .engine.base.validation import validate_integer, validate_shard
from .engine.features.catalog import FeatureSelection, split_feature_names
from .engine.store.layout import METADATA_SCHEMA
from .engine.store.reader import StoreReader
from .engine.store.records import Failure
lazy from .engine.dataset.row_filter import filter_store
lazy from .engine.store.frame_reader import FrameReader


class StoreInfo(Result):
    """A summary of a store: a dict whose keys are also attributes.

    Attributes
    ----------
    songs, with_audio, with_lyrics, unlabelled, failed : int
    features : list of str
    revisions : dict
        Each computed set's current revision.
    outdated : int
        The number of songs with values of an older revision; `outdated_features` counts them by set.
    columns : dict
        The type of each column from a table or from `attach`.
    labels, notes, incomplete : dict
        The number of songs with each label, with each note, and with each set that only some songs have.

    Examples
    --------
    >>> songs.info().with_audio
    12
    """

    path: str
    format_version: int
    songs: int
    with_audio: int
    with_lyrics: int
    unlabelled: int
    failed: int
    hours: float
    bytes: int
    features: list[str]
    revisions: dict[str, int]
    outdated: int
    outdated_features: dict[str, int]
    incomplete: dict[str, int]
    columns: dict[str, str]
    settings: dict[str, Any]
    labels: dict[str, int]
    notes: dict[str, int]


class Store:
    """A snapshot of a feature store, taken when it was opened. Whole-store results have their rows sorted by id.

    Parameters
    ----------
    path : path
    where : str, optional
        As for `open_store`.

    Attributes
    ----------
    ids, labels : list
    sets : tuple of str
        The names of the stored feature sets.
    columns : tuple of str
        The names of the columns that are not feature sets, including columns from tables and from `attach`.
    settings : Settings
        The extraction settings of the stored features.
    failures : list
        The songs that failed, each with an `id`, a `path` and a `reason`.

    Examples
    --------
    >>> len(songs), songs.ids[0], songs.labels[0]
    (12, 'dance/glitter-shoes.mp3', 'dance')
    """

    def __init__(self, path: Path | Store, *, where: str | None = None) -> None:
        self.path: pathlib.Path = path.path if isinstance(path, Store) else pathlib.Path(validate_path(path))
        reader = path._reader if isinstance(path, Store) else StoreReader.open(self.path)
        self._reader: StoreReader = reader if where is None else filter_store(reader, where)
        self._is_filtered: bool = where is not None or (isinstance(path, Store) and path._is_filtered)
        self.sets, self.settings = tuple(reader.sets.get_visible_sets()), reader.settings
        self.columns = (*METADATA_SCHEMA.names, *reader.manifest.columns)

    def __len__(self) -> int:
        return len(self._reader)

    def __repr__(self) -> str:
        return f"<Store {str(self.path)!r}: {len(self):,} songs, {'+'.join(self.sets)}>"

    @cached_property
    def ids(self) -> list[str]:
        return list(self._reader.ids)

    @cached_property
    def labels(self) -> list[str | None]:
        return self.column("label")

    @property
    def failures(self) -> list[Failure]:
        return self._reader.failures

    def column(self, name: str) -> list[Any]:
        """Return one column's values.

        Parameters
        ----------
        name : str
            Such as "artist", "notes", "terms" or a table's "split", in any letter case.

        Returns
        -------
        list
            One value per song, or None if the song has no value.

        Examples
        --------
        >>> songs.column("terms")[-1]["serpent"] > 0
        True
        """
        return self._reader.read_column(self._reader.resolve_column_name(name))

    def matrix(
        self, features: FeatureSelection, *, rows: Iterable[int] | Iterable[bool] | slice | None = None
    ) -> np.ndarray:
        """Return the values of the sets in `features`. Only their columns are read.

        Parameters
        ----------
        features : str or list
        rows : list of int, boolean mask or slice, optional
            Selects songs, as a NumPy index into `ids`.

        Returns
        -------
        ndarray
            One float32 row per song, with NaN for the sets that the song lacks.

        Examples
        --------
        >>> songs.matrix("ssd+rhyme", rows=np.array(songs.labels) == "folk").shape
        (4, 174)
        """
        if rows is None:
            return self._reader.read_matrix(features)
        unique_indices, inverse_indices = np.unique(self._resolve_row_indices(rows), return_inverse=True)
        return self._reader.read_matrix(features, rows=unique_indices)[inverse_indices]

    def feature_names(self, features: FeatureSelection) -> list[str]:
        """Return the column names of `matrix`, including those of attached and user-defined sets.

        Parameters
        ----------
        features : str or list

        Returns
        -------
        list of str

        Examples
        --------
        >>> songs.feature_names("rhyme")[0]
        'rhyme.aa'
        """
        return self._reader.sets.get_columns(self._reader.require_fixed_size_sets(features))

    def batches(self, features: FeatureSelection, *, size: int = 4096) -> Iterator[tuple[list[str], np.ndarray]]:
        """Stream `matrix` in batches, for a store that is larger than memory.

        Parameters
        ----------
        features : str or list
        size : int
            The maximum number of songs per batch.

        Returns
        -------
        iterator of (list of str, ndarray)
            The ids and the feature matrix of each batch. The songs are sorted by id only if the store is small.

        Examples
        --------
        >>> [rows.shape for ids, rows in songs.batches("rh", size=8)]
        [(8, 60), (4, 60)]
        """
        set_names = self._reader.require_fixed_size_sets(features)
        tables = self._reader.iter_batches(["id", *set_names], validate_integer("size", size, 1))
        return ((table["id"].to_pylist(), self._reader.to_matrix(table, set_names)) for table in tables)

    def segments(
        self, features: FeatureSelection, *, shard: str | tuple[int, int] | None = None
    ) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
        """Stream the per-segment features that `extract` stored, one song at a time.

        Parameters
        ----------
        features : str or list
            Sets that were named in `keep_segments`.
        shard : (I, N), optional
            Yield only shard I of N, such as one for each worker of a data loader.

        Returns
        -------
        iterator of (str, dict)
            The id of each song that has audio, and a dict in the format of `audio_segments`, in unspecified order.

        Examples
        --------
        >>> _ = mm.extract("examples/folk", "over-time", features="ssd", keep_segments="ssd")
        >>> song_id, segments = next(mm.open_store("over-time").segments("ssd"))
        >>> segments["ssd"].shape[1:]
        (168,)
        """
        shard_index, shard_count = validate_shard(shard) or (0, 1)
        return self._reader.iter_segments(split_feature_names(features), slice(shard_index, None, shard_count))

    def get_frames(self, song_id: str, name: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Read a range of one song's stored frames, without reading the remaining frames.

        Parameters
        ----------
        song_id : str
        name : str
            A frame set, or a set that was named in `keep_segments`.
        start, stop : int
            Frame indices, as in a slice.

        Returns
        -------
        array of shape (frames, values)

        Examples
        --------
        >>> _ = mm.extract("examples/folk", "folk-frames", features=mm.MFCC())
        >>> mm.open_store("folk-frames").get_frames("ferry-bell.mp3", "mfcc", 100, 150).shape
        (50, 20)
        """
        if name not in self._frame_readers:
            self._frame_readers[name] = FrameReader(self._reader, name)
        ids = self._reader.ids  # sorted by code point
        if not isinstance(song_id, str) or ids[(row_index := bisect_left(ids, song_id)) : row_index + 1] != [song_id]:
            raise ParameterError(f"the store has no song with the id {song_id!r:.80}")
        if not self._frame_readers[name].is_present[row_index]:
            raise StoreError(f"{song_id} has no frames of {name}")
        return self._frame_readers[name].read(row_index)[start:stop].copy()

    @cached_property
    def _frame_readers(self) -> dict[str, FrameReader]:
        return {}

    def to_arrow(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Return the store's columns as an Arrow table.

        Parameters
        ----------
        columns : list of str, optional
            By default all.

        Returns
        -------
        pyarrow.Table

        Examples
        --------
        >>> songs.to_arrow(["id", "rh"]).shape
        (12, 2)
        """
        column_names = (
            self._reader.manifest.schema.names
            if columns is None
            else [columns]
            if isinstance(columns, str)
            else columns
        )
        return self._reader.to_arrow(list(map(self._reader.resolve_column_name, column_names)))

    def to_pandas(self, features: FeatureSelection | None = None) -> pandas.DataFrame:
        """Return the store's columns as a DataFrame, with a list of values in each cell of a set.

        Parameters
        ----------
        features : str or list, optional
            The sets to include; by default all.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> songs.to_pandas("rh")["rh"][0].shape
        (60,)
        """
        sets = self._reader.sets if features is None else self._reader.require_sets(features)
        return self.to_arrow([*METADATA_SCHEMA.names, *sets, *self._reader.manifest.columns]).to_pandas()

    def info(self) -> StoreInfo:
        """Return the summary that `mmengine info --json` prints.

        Returns
        -------
        StoreInfo

        Examples
        --------
        >>> songs.info()["labels"]
        {'dance': 4, 'folk': 4, 'metal': 4}
        """
        return StoreInfo(self._reader.get_info())

    def _resolve_row_indices(self, rows: Any) -> np.ndarray:
        if isinstance(rows, slice):
            return np.arange(len(self))[rows]
        is_sequence = isinstance(rows, Iterable) and not isinstance(rows, str | bytes | dict | set)
        selection = np.asarray(rows if hasattr(rows, "__len__") or not is_sequence else list(rows))
        if not is_sequence or selection.ndim != 1 or (selection.size and selection.dtype.kind not in "biu"):
            raise ParameterError(f"rows must be indices into `ids` or a boolean mask, not {rows!r:.60}")
        try:
            return np.arange(len(self))[selection if selection.size else []]
        except IndexError as error:
            raise ParameterError(f"rows is out of range for the store's {len(self):,} songs: {error}") from error


def get_reader(store: Path | Store, where: str | None = None) -> StoreReader:
    reader = open_store(store, where=where)._reader
    if where is not None and not len(reader):
        raise StoreError(f"no song matches `where`: {where:.200}")
    return reader


def open_store(path: Path | Store, *, where: str | None = None) -> Store:
    """Open a feature store for reading.

    Parameters
    ----------
    path : path
        A directory that `extract` has written.
    where : str, optional
        Use only the songs that match a filter over the store's columns and "bpm", "key", "lufs" and "path", such as
        ``"bpm >= 120 and key in ('Am', '8B') and label == 'house'"``.

    Returns
    -------
    Store

    Examples
    --------
    >>> mm.open_store("songs").matrix("ssd").shape
    (12, 168)
    """
    return path if isinstance(path, Store) and where is None else Store(path, where=where)
