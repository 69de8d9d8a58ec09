"""Resolves each input's options. The requested options override the stored options."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

from ..base.errors import MusicError, ParameterError, to_printable
from ..base.paths import is_table, resolve_origin
from ..base.song_files import file_exists, stat_file
from ..inputs.song import InputOptions
from ..store import layout
from ..store.reader import StoreReader

type FileSampler = Callable[[str], list[tuple[str, int | None]]]
_SAMPLE_FILE_COUNT = 100


def _sample_stored_files(store: Path, origin: str) -> list[tuple[str, int | None]]:
    """Return the relative paths and sizes of a sample of the files stored for `origin`."""
    files = []
    with suppress(MusicError):  # the writer reports damaged parts
        for record in islice(
            (record for record in StoreReader.open(store).iter_records() if record.origin == origin), _SAMPLE_FILE_COUNT
        ):
            path, size = (record.audio, record.audio_size) if record.audio else (record.lyrics, record.lyrics_size)
            files.append((os.path.relpath(path or origin, origin), size))
    return files


def _has_moved(old_origin: str, new_origin: str, sample_files: FileSampler) -> bool:
    """Return whether `old_origin` moved to `new_origin`. Compare tables by file name, directories by sampled files."""
    if is_table(old_origin) or is_table(new_origin):
        return os.path.basename(old_origin) == os.path.basename(new_origin)
    candidates = ((os.path.normpath(os.path.join(new_origin, path)), size) for path, size in sample_files(old_origin))
    return any(file_exists(path) and stat_file(path)[0] == size for path, size in candidates)


def _find_stored_options(
    origin: str, stored_options: Mapping[str, InputOptions], sample_files: FileSampler
) -> InputOptions:
    if origin in stored_options:
        return stored_options[origin]
    for old_origin, options in stored_options.items():
        if not os.path.exists(old_origin) and _has_moved(old_origin, origin, sample_files):
            if options.lyrics_dir and not os.path.isdir(options.lyrics_dir):
                moved_directory = os.path.normpath(
                    os.path.join(origin, os.path.relpath(options.lyrics_dir, old_origin))
                )
                return replace(options, lyrics_dir=moved_directory)
            return options
    return InputOptions()


def resolve_input_options(paths: list[str], requested_options: InputOptions, store: Path) -> dict[str, InputOptions]:
    """Return each input's options, keyed by the input's real path."""
    stored_options = layout.Manifest.load(store).inputs if layout.is_store(store) else {}
    sample_files = cache(partial(_sample_stored_files, store))  # `corpus/*` can be thousands of inputs
    overrides = {name: value for name, value in vars(requested_options).items() if value}
    options_by_origin = {
        origin: replace(_find_stored_options(origin, stored_options, sample_files), **overrides)
        for origin in map(resolve_origin, paths)
    }
    for origin, options in options_by_origin.items():
        if os.path.exists(origin) and options.lyrics_dir and not os.path.isdir(options.lyrics_dir):
            raise ParameterError(
                f"the input's lyrics directory {to_printable(options.lyrics_dir)} no longer exists; "
                "set `lyrics_dir` to the new directory, or to the input directory if there is no lyrics directory"
            )
    return options_by_origin
