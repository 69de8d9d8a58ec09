"""Sidecar metadata: a Hugging Face AudioFolder's table, and a WebDataset sample's .json and .cls files."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..base import column_types
from ..base.errors import InputError, MusicError, to_printable
from ..base.song_files import file_exists, open_song_file
from ..lyrics.decoding import decode_text
from . import tables
from .formats.json_tables import from_objects
from .song import Input, InputOptions, Song

_MERGED_FIELDS = ("label", "artist", "title", "album", "duration", "cells")


def _merge_rows(source: Input, metadata_inputs: Iterable[Input], *, keeps_labels: bool) -> Input:
    """Merge the rows of `metadata_inputs` into `source.songs` by audio path, preserving the songs' ids."""
    row_by_path: dict[str | None, Song] = {}
    type_by_column: dict[str, str | None] = {}
    failed_rows = []
    for table in metadata_inputs:
        for name, type_name in table.columns.items():
            type_by_column[name] = column_types.promote_types(type_by_column.get(name), type_name)
        for row in table.songs:
            if row.problem:
                failed_rows.append(row)
            else:
                row_by_path.setdefault(row.audio, row)

    def merge_song(song: Song) -> Song:
        if not song.audio or (row := row_by_path.get(song.audio)) is None or song.track:
            return song
        changes: dict[str, Any] = {name: value for name in _MERGED_FIELDS if (value := getattr(row, name)) is not None}
        lyrics_changes: dict[str, Any] = {"lyrics": row.lyrics, "text": row.text} if row.lyrics or row.text else {}
        has_labels = "label" not in row.missing_fields
        return song._replace(label=song.label if keeps_labels and not has_labels else None)._replace(
            **changes, **lyrics_changes
        )

    return replace(source, songs=[*map(merge_song, source.songs), *failed_rows], columns=type_by_column)


def add_directory_metadata(source: Input, options: InputOptions, *, with_columns: bool) -> Input:
    """Merge the metadata tables that have the column `file_name`. The others stay counted in `source.skipped`."""
    metadata_inputs = [
        tables.read_table_input(path, options, with_columns=with_columns)
        for path in source.metadata_tables
        if tables.has_file_name_column(path, options)
    ]
    source.skipped["tables"] -= len(metadata_inputs)
    return _merge_rows(source, metadata_inputs, keeps_labels=True) if metadata_inputs else source


def _read_webdataset_sample(song: Song, options: InputOptions) -> dict[str, Any]:
    directory, name = os.path.split(song.audio or "")
    sample_prefix, sample = f"{directory}/{name.partition('.')[0]}", dict[str, Any]()
    for suffix in ".json", ".cls":
        if not file_exists(sample_prefix + suffix):
            continue
        try:
            with open_song_file(sample_prefix + suffix) as file:
                text = decode_text(file.readall(), options.encoding)
            values = json.loads(text) if suffix == ".json" else {options.columns.get("label", "label"): text.strip()}
            if not isinstance(values, dict):
                raise InputError(f"expected a JSON object, not {type(values).__name__}")
        except (ValueError, OSError, RecursionError) as error:
            raise InputError(
                f"{to_printable(os.path.basename(sample_prefix))}{suffix} cannot be read: {error}"
            ) from error
        sample |= values if suffix == ".json" or "label" not in options.columns else {"cls": text.strip()}
    return sample


def add_webdataset_metadata(source: Input, options: InputOptions, *, with_columns: bool) -> Input:
    """Merge each sample's .json and .cls files into the songs of `source`, which is a tar archive."""
    songs, samples = list(source.songs), []
    for index, song in enumerate(songs):
        try:
            if song.audio and not song.problem and (sample := _read_webdataset_sample(song, options)):
                samples.append(sample | {tables.AUDIO_PATH_COLUMN: song.audio})
        except MusicError as error:
            songs[index] = song._replace(problem=str(error))
    source = replace(source, songs=songs)
    if not samples:
        return source
    source.skipped["tables"] = max(source.skipped["tables"] - len(samples), 0)
    sample_options = replace(options, columns={**options.columns, "audio": tables.AUDIO_PATH_COLUMN})
    table = tables.parse_table(source.origin, lambda: from_objects(lambda: iter(samples)), sample_options, with_columns)
    return _merge_rows(source, [table], keeps_labels=not any("/" not in song.id for song in songs))
