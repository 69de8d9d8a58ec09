"""Nearest-neighbour search for similar songs."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .engine.base.errors import ParameterError
from .engine.base.paths import Path
from .engine.base.sources import Source, is_file, is_sample_array
from .engine.base.validation import validate_integer
from .engine.dataset.row_filter import RowFilter
from .engine.export.playlist import validate_playlist_path, write_playlist
from .engine.features.catalog import FeatureSelection
from .engine.inputs.discovery import validate_input_options
from .engine.search.nearest import LoadedSongSearch, Neighbour, Seeds, SongSearch
from .engine.search.seeds import SeedResolver
from .engine.search.space import select_sets
from .engine.store.reader import StoreReader
from .stores import Store, get_reader
lazy from .engine.search.text import compute_text_distances


def _list_queries(song: Any, sample_rate: float | None) -> list[Any]:
    is_single_query = (
        sample_rate is not None or is_sample_array(song) or is_file(song) or not isinstance(song, Iterable)
    )
    return [] if song is None else [song] if is_single_query else list(song)


class SimilarityIndex:
    """An in-memory index of a store, for repeated similarity searches. It is thread-safe.

    The index does not reflect later changes to the store. With the default sets it uses about 10 kB per song.

    Parameters
    ----------
    store, by, features
        As for `similar`.

    Examples
    --------
    >>> index = mm.SimilarityIndex(songs, by="sound")
    >>> index.search("folk/ferry-bell.mp3", 3) == mm.similar(songs, "folk/ferry-bell.mp3", 3, by="sound")
    True
    """

    def __init__(self, store: Path | Store, *, by: str = "both", features: FeatureSelection | None = None) -> None:
        reader = get_reader(store)
        search = LoadedSongSearch(reader, select_sets(reader, by, features))
        self._set_search(search)

    def _set_search(self, search: SongSearch) -> None:
        self._search, self._resolver = search, SeedResolver(search)
        self._get_filter_mask = lru_cache(maxsize=64)(RowFilter(search.store).compute_mask)

    def search(
        self,
        song_or_id: Any,
        k: int = 10,
        where: str | None = None,
        *,
        sample_rate: float | None = None,
        other_artists: bool = False,
        keep_copies: bool = False,
        lyrics_dir: Path | None = None,
        encoding: str | None = None,
    ) -> list[Neighbour]:
        """Find the songs that are nearest to one or more songs.

        Parameters
        ----------
        song_or_id, k, where, sample_rate, other_artists, keep_copies, lyrics_dir, encoding
            As for `similar`.

        Returns
        -------
        list of Neighbour
        """
        if not (queries := _list_queries(song_or_id, sample_rate)):
            raise ParameterError(f"song_or_id must name a song, not {song_or_id!r}")
        options = validate_input_options(lyrics_dir, None, encoding, None)
        seed_row_indices, new_seeds = self._resolver.resolve_seeds(queries, sample_rate, options)
        distances, seeds = self._search.compute_distances(seed_row_indices, new_seeds, other_artists=other_artists)
        return self._list_nearest(distances, seeds, k, where, keep_copies=keep_copies)

    def _list_nearest(
        self, distances: np.ndarray, seeds: list[Seeds], k: int, where: str | None, *, keep_copies: bool
    ) -> list[Neighbour]:
        if where is not None:
            distances[~self._get_filter_mask(where if isinstance(where, str) else repr(where))] = np.inf
        matches = self._search.select_nearest(distances, seeds, validate_integer("k", k, 1), keep_copies=keep_copies)
        return [Neighbour(id=self._search.store.ids[row_index], distance=distance) for row_index, distance in matches]


class _StreamedIndex(SimilarityIndex):
    """An index for a single search, which streams the store instead of loading it into memory."""

    def __init__(self, reader: StoreReader, set_names: Sequence[str]) -> None:
        self._set_search(SongSearch(reader, set_names))


def similar(
    store: Path | Store,
    song: Source | ArrayLike | Iterable[Source] | None = None,
    k: int = 10,
    *,
    sample_rate: float | None = None,
    where: str | None = None,
    text: str | None = None,
    by: str = "both",
    features: FeatureSelection | None = None,
    other_artists: bool = False,
    keep_copies: bool = False,
    playlist: Path | None = None,
    force: bool = False,
    lyrics_dir: Path | None = None,
    encoding: str | None = None,
) -> list[Neighbour]:
    """Find the songs of a store that are nearest to one or more songs, or whose lyrics best match `text`.

    Parameters
    ----------
    store : path or Store
    song : source or list of sources
        The query songs (seeds). Each is an id or a title in the store; a directory or a playlist; or an audio or lyrics
        file, as a path, bytes or an open binary file, which is extracted with the store's settings.
    k : int
        The maximum number of results.
    sample_rate : int
        If given, `song` is the samples of one song, as for `audio_features`.
    where : str, optional
        List only songs that match this filter, as for `open_store`. A seed need not match.
    text : str
        Instead of `song`: a query for the lyrics. The search is semantic if the store has `lyrics_embedding`, and
        otherwise by keywords. Songs that do not match at all are excluded.
    by : {"sound", "lyrics", "both"}
        The modality to compare. "both" uses each modality that the seed has.
    features : str or list
        The sets to compare, instead of texture, timbre, ssd, rh, all lyrics sets and your own extractors.
    other_artists : bool
        Exclude songs by the seeds' artists.
    keep_copies : bool
        Also list copies of the seeds, and several copies of one song.
    playlist : path
        The output path of an M3U playlist of the results that have audio.
    force : bool
        Overwrite an output file even if mmengine did not write it, or it was modified since.
    lyrics_dir, encoding
        For a seed that is a file, as in `extract`. A file inside an input of the store defaults to that input's
        encoding.

    Returns
    -------
    list of Neighbour
        Sorted by distance to the nearest seed, which is 0 for the same song and about 1 for an unrelated song.

    Examples
    --------
    >>> mm.similar(songs, "Ferry Bell", 1)[0]["id"]
    'folk/winter-wool.mp3'
    """
    reader = get_reader(store)
    playlist_path = None if playlist is None else validate_playlist_path(playlist, force=force)
    if bool(queries := _list_queries(song, sample_rate)) == (text is not None):
        raise ParameterError("pass either a song or `text`, but not both")
    if text is not None and (not isinstance(text, str) or by == "sound" or features is not None or other_artists):
        raise ParameterError(
            '`text` must be a str, and cannot be combined with `by="sound"`, `features` or `other_artists=True`'
        )
    index = _StreamedIndex(reader, select_sets(reader, by, features) if text is None else ())
    if text is None:
        options: dict[str, Any] = {"sample_rate": sample_rate, "lyrics_dir": lyrics_dir, "encoding": encoding}
        neighbours = index.search(
            song if sample_rate else queries, k, where, other_artists=other_artists, keep_copies=keep_copies, **options
        )
    else:
        neighbours = index._list_nearest(compute_text_distances(reader, text), [], k, where, keep_copies=keep_copies)
    if playlist_path:
        ids = [neighbour.id for neighbour in neighbours]
        write_playlist(map(reader.find_records(ids).__getitem__, ids), playlist_path)
    return neighbours
