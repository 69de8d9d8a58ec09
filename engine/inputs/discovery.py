"""A run's inputs, as streams of songs."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from ..base.errors import InputError, ParameterError, prefix_errors, to_printable
from ..base.paths import (
    AUDIO_SUFFIXES,
    LYRICS_SUFFIXES,
    Path,
    Paths,
    get_suffix,
    is_archive,
    is_table,
    resolve_origin,
    validate_path,
)
from ..base.song_files import file_exists
from ..lyrics.decoding import validate_encoding
from . import file_kinds, tables
from .directories import DirectoryScanner, parse_layout
from .listing import get_stem
from .sample_metadata import add_directory_metadata, add_webdataset_metadata
from .song import Input, InputOptions


def validate_paths(inputs: Paths, *, allow_missing: bool = False) -> list[str]:
    is_collection = isinstance(inputs, Iterable) and not isinstance(inputs, str | bytes)
    if isinstance(inputs, Mapping):
        raise ParameterError("the inputs must be a path or a list of paths, not a dict")
    paths = list(map(validate_path, inputs)) if is_collection else [validate_path(inputs)]  # type: ignore[arg-type]
    if not paths:
        raise ParameterError("no inputs; pass a directory, a file or a table")
    for path in paths:
        if not allow_missing and not file_exists(path):
            raise InputError(f"no file or directory {to_printable(path)[:200]}")
    return paths


def validate_separator(separator: str | None) -> str | None:
    if separator is not None and (not isinstance(separator, str) or not separator or set(separator) & set('"\r\n')):
        raise ParameterError(
            f"the separator must be a string such as ';' or 'tab', with no quotation mark, not {separator!r}"
        )
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(separator.lower(), separator) if separator else None


def validate_input_options(
    lyrics_dir: Path | None,
    layout: str | None,
    encoding: str | None,
    columns: dict[str, str] | None,
    separator: str | None = None,
) -> InputOptions:
    if lyrics_dir is not None and not os.path.isdir(validate_path(lyrics_dir)):
        raise ParameterError(f"the lyrics directory {to_printable(validate_path(lyrics_dir))} is not a directory")
    parse_layout(layout)
    if not isinstance(columns or {}, Mapping) or not all(isinstance(name, str) for name in (columns or {}).values()):
        raise ParameterError(f"columns must be a dict such as {{'label': 'mood'}}, not {columns!r:.60}")
    for role in columns or {}:
        if role not in tables.COLUMNS:
            raise ParameterError(f"columns has an unknown key {role!r}; choose from {', '.join(tables.COLUMNS)}")
    real_lyrics_dir = None if lyrics_dir is None else os.path.realpath(lyrics_dir)
    return InputOptions(
        real_lyrics_dir, layout, validate_encoding(encoding), dict(columns or {}), validate_separator(separator)
    )


def discover_inputs(
    paths: list[str],
    get_options: Callable[[str], InputOptions],
    *,
    with_columns: bool = True,
    is_single_song: Callable[[str], bool] = lambda path: False,
) -> list[Input]:
    """Directories are scanned eagerly. Tables have their header validated now, and their rows read lazily.

    If two inputs contain the same file, the first takes precedence, so inputs with more metadata are sorted first.
    """
    scanner = DirectoryScanner(has_multiple_inputs=len(paths) > 1, is_single_song=is_single_song)
    ranked_inputs = []
    for path in paths:
        origin, suffix = resolve_origin(path), get_suffix(path)
        options = get_options(origin)
        if not file_exists(path):  # listed only so that its rows are pruned
            ranked_inputs.append((3, Input(origin, [], 0)))
        elif category := _get_skip_category(path) if len(paths) > 1 else None:
            ranked_inputs.append((3, Input(origin, [], 0, skipped=Counter([category]))))
        elif os.path.isdir(path) or is_archive(path):
            source = (scanner.scan_archive if is_archive(path) else scanner.scan_directory)(path, options)
            if is_archive(path) and suffix != ".zip":
                source = add_webdataset_metadata(source, options, with_columns=with_columns)
            ranked_inputs.append((1, add_directory_metadata(source, options, with_columns=with_columns)))
        elif re.search(r"(?i)\.(rar|7z|tar\.\w+|t[bx]z2?)$", path):
            raise InputError(f"{to_printable(path)} is not a .zip, .tar or .tar.gz archive; unpack the archive first")
        elif is_table(path):
            ranked_inputs.append((0, tables.read_table_input(path, options, with_columns=with_columns)))
        elif suffix == ".cue":
            with prefix_errors(path):
                ranked_inputs.append((1, scanner.scan_cue_sheet(path, options)))
        else:
            songs = scanner.scan_tracks(path, options)
            ranked_inputs.append((2, Input(origin, songs, len(songs))))
    return [source for _, source in sorted(ranked_inputs, key=lambda entry: entry[0])]


def _get_skip_category(path: str) -> str | None:
    """Return the skip category of `path`, or None. A glob such as `corpus/*` also matches images and READMEs."""
    name = os.path.basename(path)
    if os.path.isdir(path):
        return file_kinds.SYSTEM if file_kinds.is_system_directory(name) else None
    if is_table(path) or is_archive(path) or get_suffix(name) == ".cue":
        return None
    if get_suffix(name) in LYRICS_SUFFIXES:
        return file_kinds.READMES if file_kinds.is_readme_name(get_stem(name)) else None
    if get_suffix(name) in AUDIO_SUFFIXES or file_kinds.contains_audio(path):
        return None
    return file_kinds.classify_by_name(name) or file_kinds.OTHER


def count_skipped(inputs: Iterable[Input]) -> dict[str, int]:
    return dict(sum((source.skipped for source in inputs), Counter()).most_common())
