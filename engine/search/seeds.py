"""Resolution of ids, titles, files, directories and playlists to seed songs."""

import os
import pathlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ..base.errors import InputError, MusicError, ParameterError, format_list, to_printable
from ..base.labels import get_class_key
from ..base.log import logger
from ..base.paths import AUDIO_SUFFIXES, LYRICS_SUFFIXES, get_suffix, is_archive, is_table, validate_path
from ..base.sources import is_in_memory, is_sample_array, split_by_modality
from ..dataset.artists import get_lead_artist
from ..dataset.songs import SongFeatures
from ..duplicates.groups import CopyFinder
from ..duplicates.sketches import Sketches
from ..extractor.feature_set import FINGERPRINTS, TERMS
from ..features import plugins
from ..identity.extraction_config import ExtractionConfig
from ..inputs.directories import DirectoryScanner
from ..inputs.discovery import discover_inputs
from ..inputs.song import InputOptions, Song
from .nearest import Seeds, SongSearch
lazy from ..run.in_memory import extract_song


@dataclass
class _Query:
    options: InputOptions
    rows: list[int] = field(default_factory=list)
    extracted_seeds: list[Seeds] = field(default_factory=list)


class SeedResolver:
    def __init__(self, search: SongSearch) -> None:
        self._store, self._set_names, self._space = search.store, search.set_names, search.space

    def resolve_seeds(
        self, sources: Sequence[Any], sample_rate: float | None, options: InputOptions
    ) -> tuple[np.ndarray, list[Seeds]]:
        """Return the rows of the seeds that are in the store, and the seeds that were extracted from other sources."""
        query = _Query(options)
        for source in sources:
            if sample_rate is not None or is_sample_array(source):
                query.extracted_seeds.append(self._extract_seed(source, None, None, sample_rate))
            else:
                self._add_source(source, query)
        return np.unique(np.array(query.rows, int)), query.extracted_seeds

    @cached_property
    def _row_by_id(self) -> dict[str, int]:
        return {song_id: row for row, song_id in enumerate(self._store.ids)}

    @cached_property
    def _rows_by_path(self) -> dict[str | None, list[int]]:
        rows_by_path: dict[str | None, list[int]] = {}
        for record in self._store.iter_records():
            rows_by_path.setdefault(record.audio or record.lyrics, []).append(self._row_by_id[record.id])
        return rows_by_path

    @cached_property
    def _extraction_config(self) -> ExtractionConfig:
        sets = self._store.sets
        if attached_sets := [name for name in self._set_names if sets.get_modality(name) == "attached"]:
            raise ParameterError(
                f"attached set {attached_sets[0]} cannot be extracted from a file; pass a stored song's id"
            )
        duplicate_detection_extractors = plugins.resolve_extractors(
            [name for name in (*FINGERPRINTS, TERMS) if name in sets]
        )
        return ExtractionConfig.from_extractors(
            (
                *plugins.resolve_declared_extractors((sets[name] for name in self._set_names), "the store"),
                *duplicate_detection_extractors,
            ),
            self._store.settings,
        )

    def _add_source(self, source: Any, query: _Query) -> None:
        if is_in_memory(source):
            query.extracted_seeds.append(self._extract_seed(*split_by_modality(source), query.options.encoding))
        elif to_printable(path := validate_path(source)) in self._row_by_id:
            query.rows.append(self._row_by_id[to_printable(path)])
        elif os.path.isdir(path) or is_archive(path) or (os.path.isfile(path) and is_table(path)):
            self._add_collection(path, query)
        elif os.path.isfile(path):
            self._add_file(DirectoryScanner(has_multiple_inputs=False).scan_file(path, query.options), query)
        else:
            query.rows += self._find_rows_in_directory(to_printable(path)) or self._find_rows_by_title(
                to_printable(path)
            )

    def _add_collection(self, path: str, query: _Query) -> None:
        previous_seed_count = len(query.rows) + len(query.extracted_seeds)
        for song in discover_inputs([path], lambda origin: query.options, with_columns=False)[0].songs:
            try:
                if song.problem:
                    raise InputError(f"{song.id}: {song.problem}")
                if rows := self._rows_by_path.get(song.audio or song.lyrics or ""):
                    query.rows += rows
                else:
                    self._add_file(song, query)
            except MusicError as error:
                logger.warning("Skipped seed: %s", error)
        if len(query.rows) + len(query.extracted_seeds) == previous_seed_count:
            raise InputError(f"{to_printable(path)} contains no usable seed song")

    def _add_file(self, song: Song, query: _Query) -> None:
        """Extract `song` as a seed. A file under one of the store's inputs defaults to that input's encoding."""
        inputs, path = self._store.manifest.inputs, song.audio or song.lyrics or ""
        input_encoding = next(
            (
                input_options.encoding
                for origin, input_options in inputs.items()
                if (path + os.sep).startswith(origin + os.sep)
            ),
            None,
        )
        seed = self._extract_seed(
            song.audio,
            pathlib.Path(song.lyrics) if song.lyrics else song.text,
            query.options.encoding or input_encoding,
        )
        query.extracted_seeds.append(seed)

    def _extract_seed(self, audio: Any, lyrics: Any, encoding: str | None, sample_rate: float | None = None) -> Seeds:
        extracted_features = extract_song(audio, sample_rate, lyrics, self._extraction_config, encoding)
        songs = SongFeatures(1, self._store.sets, extracted_features.values, extracted_features.terms)
        sketches = Sketches.from_features(extracted_features.values, extracted_features.terms)
        return Seeds(self._space.compute_points(songs), sketches, [get_lead_artist(extracted_features.artist)])

    def _find_rows_in_directory(self, directory: str) -> list[int]:
        return [row for song_id, row in self._row_by_id.items() if song_id.startswith(directory.rstrip("/") + "/")]

    @cached_property
    def _title_keys(self) -> list[list[str]]:
        store = self._store
        keys = []
        for song_id, artist, title in zip(
            store.ids, store.read_column("artist"), store.read_column("title"), strict=True
        ):
            is_file = get_suffix(song_id) in AUDIO_SUFFIXES or get_suffix(song_id) in LYRICS_SUFFIXES
            titles = filter(None, (title, os.path.splitext(os.path.basename(song_id))[0] if is_file else None))
            keys.append(
                [get_class_key(text) for candidate in titles for text in (candidate, f"{artist or ''} {candidate}")]
            )
        return keys

    def _find_rows_by_title(self, text: str) -> list[int]:
        """Match normalized titles and file names, with or without the artist. Fall back to a substring match."""
        store, query_key, keys = self._store, get_class_key(text), self._title_keys
        rows = [row for row, song_keys in enumerate(keys) if query_key in song_keys]
        rows = rows or [
            row for row, song_keys in enumerate(keys) if query_key and any(query_key in key for key in song_keys)
        ]
        if not rows:
            similar_ids = (
                other_id for other_id in store.ids if os.path.basename(text).casefold() in other_id.casefold()
            )
            example_id = next(chain(similar_ids, store.ids), "rock/a.mp3")
            raise ParameterError(
                f"{text} matches no id or title in the store, and is not a file; example id: {example_id}"
            )
        if len(rows) > 1 and len(np.unique(CopyFinder.read(store, np.array(rows)).find_copies()[0])) > 1:
            raise ParameterError(
                f"{text} matches several songs; pass one of {format_list([store.ids[row] for row in rows], 8)}"
            )
        return rows
