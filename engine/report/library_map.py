"""The HTML map of a store's songs. It contains no absolute paths and no lyrics, so it is safe to share."""

import ntpath
import os
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ..base.errors import StoreError, to_printable
from ..base.labels import canonicalize_labels
from ..dataset.description import DESCRIPTION_SETS, describe_store, format_duration, format_lufs
from ..search.graph import build_neighbour_graph
from ..search.space import select_sets
from ..store.reader import StoreReader
from .pages import write_page

MAX_SONG_COUNT, _LISTED_NEIGHBOUR_COUNT, _GRID_SIZE = 500_000, 8, 20_000


def _read_columns(store: StoreReader) -> dict[str, list[Any]]:
    columns = {name: store.read_column(name) for name in ("id", "artist", "title", "album", "label")}
    columns["id"] = [
        ntpath.basename(song_id) if PureWindowsPath(song_id).anchor else song_id for song_id in columns["id"]
    ]
    columns |= {"genre": canonicalize_labels(store.read_column("genre_tag")), "notes": store.read_column("notes")}
    paths = store.find_source_paths(store.ids)
    file_names = (to_printable(os.path.basename(paths.get(song_id) or "")) for song_id in store.ids)
    columns["file"] = [name * (name not in song_id) for name, song_id in zip(file_names, columns["id"], strict=True)]
    columns["length"] = list(map(format_duration, store.read_column("duration")))
    if set(DESCRIPTION_SETS) <= set(store.sets) and store.count_present("audio"):
        songs = describe_store(store)
        columns |= {name: [song[name] for song in songs] for name in ("bpm", "key", "notes")}
        columns["loudness"] = [format_lufs(song.lufs) for song in songs]
    columns["notes"] = list(map(", ".join, columns["notes"]))
    return {name: values for name, values in columns.items() if any(values)}


def write_map(store: StoreReader, output_path: Path) -> None:
    if not 0 < len(store) <= MAX_SONG_COUNT:
        raise StoreError(f"a map requires 1 to {MAX_SONG_COUNT:,} songs, but the store has {len(store):,}")
    positions, neighbours, neighbour_distances = build_neighbour_graph(store, select_sets(store, "both", None))
    positions -= (positions.min(axis=0) + positions.max(axis=0)) / 2
    x, y = np.rint(positions * (_GRID_SIZE / 2 / (np.abs(positions).max() or 1))).astype(int).T.tolist()
    listed_neighbours = np.where(np.isfinite(neighbour_distances), neighbours, -1)[:, :_LISTED_NEIGHBOUR_COUNT]
    songs = _read_columns(store) | {"x": x, "y": y, "neighbours": listed_neighbours.tolist()}
    write_page(
        "map.html", output_path, title=to_printable(os.path.basename(os.path.abspath(store.path or ""))), songs=songs
    )
