"""Map the columns and cells of a table to song fields."""

import operator
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ..base.column_types import sanitize_text
from ..base.errors import InputError, MusicError, format_list, to_printable
from ..base.paths import (
    LYRICS_SUFFIXES,
    MAX_PATH_LENGTH,
    METADATA_TABLE_NAMES,
    get_suffix,
    is_lyrics_path,
    reject_url,
    resolve_origin,
)
from ..base.unique_ids import make_unique_id
from .cell_parsers import CELL_PARSERS, parse_duration
from .directories import DirectoryScanner, describe_read_error
from .formats import open_table
from .formats.raw_table import EmbeddedFile, RawTable, UnreadableRow
from .song import COLUMNS, ROW_NUMBER_PREFIX, Input, InputOptions, Song

AUDIO_PATH_COLUMN = "<audio path>"  # for tables that this package builds
_FILE_NAME_COLUMN = "file name"


def normalize_column_name(name: str) -> str:
    return " ".join(name.replace("_", " ").replace("\ufeff", "").casefold().split())


def _find_role_columns(header: Sequence[str], column_overrides: Mapping[str, str]) -> dict[str, list[int]]:
    normalized_header = [normalize_column_name(name) for name in header]
    indices_by_role = {}
    for role, default_names in COLUMNS.items():
        for name in (column_overrides[role],) if role in column_overrides else default_names:
            if indices := [
                index
                for index, header_name in enumerate(normalized_header)
                if header_name == normalize_column_name(name)
            ]:
                indices_by_role[role] = indices
                break
    return indices_by_role


def _validate_role_columns(header: Sequence[str], column_overrides: Mapping[str, str]) -> dict[str, int]:
    indices_by_role = _find_role_columns(header, column_overrides)
    header_description = "the columns are " + ", ".join(repr(name[:40]) for name in header[:30])
    for role, name in column_overrides.items():
        if role not in indices_by_role:
            raise InputError(f"no column {name!r}; {header_description}")
    if "audio" not in indices_by_role and "lyrics" not in indices_by_role:
        raise InputError(
            f"no column audio, path, lyrics or text; {header_description}; "
            "select a column with `columns`, or set `separator`"
        )
    for first_index, *duplicate_indices in indices_by_role.values():
        if duplicate_indices:
            raise InputError(
                f"{len(duplicate_indices) + 1} columns are named {header[first_index]!r}; rename all but one"
            )
    return {role: first_index for role, (first_index, *_) in indices_by_role.items()}


def find_extra_columns(table: RawTable, used_indices: Container[int]) -> dict[str, int]:
    """Return the indices of the columns that are stored unchanged, by name. A pandas index is excluded."""
    index_by_name: dict[str, int] = {}
    used_names: set[str] = set()
    for index, raw_name in enumerate(table.header):
        name = sanitize_text(raw_name.replace("\ufeff", "").strip())
        if (
            index not in used_indices
            and index not in table.unsupported_indices
            and not re.fullmatch(r"|Unnamed: \d+|__index_level_\d+__", name)
        ):
            name = make_unique_id(name, name, lambda name: name.casefold() in used_names)
            used_names.add(name.casefold())
            index_by_name[name] = index
    return index_by_name


def _match_unicode_form(path: str) -> str:
    """Return `path` in the Unicode form that exists on disk. macOS stores NFD, and most programs write NFC."""
    directory, name = os.path.split(path)
    directory = directory if directory.isascii() or os.path.lexists(directory) else _match_unicode_form(directory)
    candidate_paths = (
        os.path.join(directory, unicodedata.normalize(unicode_form, name)) for unicode_form in ("NFC", "NFD")
    )
    return next(filter(os.path.lexists, candidate_paths), os.path.join(directory, name))


def resolve_cell_path(directory: str, cell: str, resolve_directory: Callable[[str], str] = os.path.realpath) -> str:
    """Return the real path that `cell` refers to, relative to `directory`."""
    if "\0" in cell or len(cell) > MAX_PATH_LENGTH:
        raise InputError(f"{cell[:40]!r} is not a path")
    if ":/" in cell:
        reject_url(cell)
    path = os.path.join(directory, cell)
    if "\\" in cell and not os.path.lexists(path):
        path = os.path.join(directory, cell.replace("\\", "/"))
    if not path.isascii() and not os.path.lexists(path):
        path = _match_unicode_form(path)
    directory, name = os.path.split(path)
    return os.path.realpath(path) if os.path.islink(path) else os.path.join(resolve_directory(directory), name)


def _is_song_row(cells: Mapping[str, str | None]) -> bool:
    """Return False for empty rows, and for a spreadsheet's rows of units and totals."""
    if cells.get("lyrics") or cells.get("audio"):
        return True
    return any(text and role != "duration" and text.casefold().rstrip("s:") != "total" for role, text in cells.items())


class _RowParser:
    def __init__(self, path: str, table_name: str, options: InputOptions, index_by_role: Mapping[str, int]) -> None:
        self._path = resolve_origin(path)
        self._table_name = table_name
        self._options = options
        self._index_by_role = index_by_role
        self._missing_fields = tuple(role for role in COLUMNS if role not in index_by_role and role != "id")
        self._scanner = DirectoryScanner(has_multiple_inputs=False)
        self._directory = os.path.dirname(os.path.abspath(path))
        self._resolve_directory = lru_cache(maxsize=1024)(os.path.realpath)
        self.skipped: Counter[str] = Counter()
        self._id_counts: Counter[str] = Counter()

    def _make_unique_id(self, song_id: str) -> str:
        self._id_counts[song_id] += 1
        return (
            song_id if self._id_counts[song_id] == 1 else self._make_unique_id(f"{song_id}#{self._id_counts[song_id]}")
        )

    def _parse_song(self, row_number: int, cells: Mapping[str, Any], extra_cells: dict[str, Any] | None) -> Song:
        audio, lyrics = cells.get("audio"), cells.get("lyrics")
        explicit_id, label, artist, title, album = map(cells.get, ("id", "label", "artist", "title", "album"))
        if embedded_file := audio if isinstance(audio, EmbeddedFile) else None:
            audio = (embedded_file.name or f"{self._table_name}:{row_number}")[:MAX_PATH_LENGTH]
        if audio and len(audio) > MAX_PATH_LENGTH:
            problem = (
                f"the audio cell has {len(audio):,} characters, which exceeds the path limit of {MAX_PATH_LENGTH:,}"
            )
            song_id = self._make_unique_id(explicit_id) if explicit_id else f"{self._table_name}:{row_number}"
            return Song(
                song_id, self._path, row=song_id if explicit_id else f"{ROW_NUMBER_PREFIX}{row_number}", problem=problem
            )
        if audio and not lyrics and not embedded_file and get_suffix(audio) in LYRICS_SUFFIXES:
            audio, lyrics = None, audio
        lyrics_path = lyrics if lyrics and is_lyrics_path(lyrics) else None
        listed_path = (audio or lyrics_path) and sanitize_text(audio or lyrics_path or "").replace("\\", "/")
        if proposed_id := explicit_id or (listed_path and listed_path.removeprefix("./")):
            song_id = self._make_unique_id(proposed_id)
            row_key = song_id if explicit_id or embedded_file or song_id != proposed_id else None
            if embedded_file and not explicit_id and not embedded_file.name:
                row_key = f"{ROW_NUMBER_PREFIX}{row_number}"
        else:
            song_id, row_key = f"{self._table_name}:{row_number}", f"{ROW_NUMBER_PREFIX}{row_number}"
        try:
            if embedded_file:
                audio = f"{self._path}/{embedded_file.member}"
            elif audio:
                audio = resolve_cell_path(self._directory, audio, self._resolve_directory)
            lyrics_path = lyrics_path and resolve_cell_path(self._directory, lyrics_path, self._resolve_directory)
            text = None if lyrics_path else lyrics or (None if audio else "")
            if audio and "lyrics" in self._missing_fields and not embedded_file:
                lyrics_path = self._scanner.find_lyrics(audio, (listed_path or "").split("/")[:-1], self._options)
        except MusicError as error:
            return Song(song_id, self._path, row=row_key or song_id, problem=str(error))
        except OSError as error:
            return Song(song_id, self._path, audio, row=row_key, problem=describe_read_error(error))
        try:
            duration = parse_duration(duration_cell) if (duration_cell := cells.get("duration")) else None
        except ValueError:
            duration = None
            self.skipped["durations that are neither seconds nor a time such as 3:45"] += 1
        source_fields = self._path, audio, lyrics_path, text, row_key
        return Song(
            song_id,
            *source_fields,
            label,
            artist,
            title,
            album,
            duration,
            self._options.encoding,
            self._missing_fields,
            extra_cells,
        )

    def iter_songs(
        self, table: RawTable, extra_columns: Mapping[str, int], type_names: Sequence[str | None]
    ) -> Iterator[Song]:
        row_number = 0
        role_count = len(self._index_by_role)
        parsers = [CELL_PARSERS[role] for role in self._index_by_role]
        indices = [*self._index_by_role.values(), *extra_columns.values()]
        audio_index = self._index_by_role.get("audio")
        try:
            for row in (
                table.read_rows_with_files(indices, audio_index)
                if table.read_rows_with_files and audio_index is not None and audio_index in table.file_indices
                else table.read_rows(indices)
            ):
                if isinstance(row, UnreadableRow):
                    row_number += 1
                    aliases = tuple(cell.strip().replace("\\", "/").removeprefix("./") for cell in row.cells)
                    song_id, row_key = f"{self._table_name}:{row_number}", f"{ROW_NUMBER_PREFIX}{row_number}"
                    yield Song(song_id, self._path, row=row_key, problem=row.reason, aliases=aliases)
                elif _is_song_row(
                    cells := dict(zip(self._index_by_role, map(operator.call, parsers, row, strict=False), strict=True))
                ):
                    row_number += 1
                    extra_cells = (
                        dict(
                            zip(
                                extra_columns,
                                map(table.convert_cell, row[role_count:], type_names, strict=False),
                                strict=True,
                            )
                        )
                        if extra_columns
                        else None
                    )
                    yield self._parse_song(row_number, cells, extra_cells)
        except (MusicError, OSError) as error:
            yield Song(self._table_name, self._path, problem=f"the rows after row {row_number} were not read: {error}")


def _open_song_table(path: str, options: InputOptions) -> RawTable:
    def score_header(row: Sequence[str]) -> int:
        return len(_find_role_columns(row, options.columns)) + (_FILE_NAME_COLUMN in map(normalize_column_name, row))

    return open_table(path, options.encoding, score_header, options.separator)


def has_file_name_column(path: str, options: InputOptions) -> bool:
    try:
        return _FILE_NAME_COLUMN in map(normalize_column_name, _open_song_table(path, options).header)
    except MusicError, OSError, UnicodeError:
        return False


def _find_audio_column(path: str, table: RawTable, column_overrides: Mapping[str, str]) -> dict[str, str]:
    """Return a column override if the audio column is `file_name`, or is the only column with embedded files."""
    indices_by_role = _find_role_columns(table.header, column_overrides)
    normalized_header = list(map(normalize_column_name, table.header))
    is_audio_folder = os.path.basename(path).lower().startswith(METADATA_TABLE_NAMES)
    if "audio" in indices_by_role or (("lyrics" in indices_by_role) and not is_audio_folder):
        return {}
    if _FILE_NAME_COLUMN in normalized_header:
        return {"audio": _FILE_NAME_COLUMN}
    return {"audio": normalized_header[table.file_indices[0]]} if len(table.file_indices) == 1 else {}


def read_table_input(path: str, options: InputOptions, *, with_columns: bool = True) -> Input:
    return parse_table(path, lambda: _open_song_table(path, options), options, with_columns)


def parse_table(path: str, open_raw_table: Callable[[], RawTable], options: InputOptions, with_columns: bool) -> Input:
    table_name = to_printable(os.path.basename(path))
    try:
        raw_table = open_raw_table()
        options = replace(options, columns=_find_audio_column(path, raw_table, options.columns) | {**options.columns})
        index_by_role = _validate_role_columns(raw_table.header, options.columns)
        extra_columns = find_extra_columns(raw_table, index_by_role.values()) if with_columns else {}
        type_names = raw_table.infer_types(list(extra_columns.values()))
    except (MusicError, OSError, UnicodeError) as error:
        raise InputError(f"the table {to_printable(path)} cannot be used: {error}") from error
    unsupported_names = [
        repr(raw_table.header[index][:40])
        for index in raw_table.unsupported_indices
        if with_columns and index not in index_by_role.values()
    ]
    warnings = [
        raw_table.warning,
        f"binary and struct columns are not stored: {format_list(unsupported_names, 12)}"
        if unsupported_names
        else None,
    ]
    warning = f"In {table_name}, {'; '.join(filter(None, warnings))}." if any(warnings) else None
    row_parser = _RowParser(path, table_name, options, index_by_role)
    type_by_column = dict(zip(extra_columns, type_names, strict=True))
    return Input(
        resolve_origin(path),
        row_parser.iter_songs(raw_table, extra_columns, type_names),
        raw_table.estimated_row_count,
        warning,
        type_by_column,
        skipped=row_parser.skipped,
    )
