"""The package's exception types, and formatting helpers for error messages."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

_MAX_LISTED_ENTRIES = 20


class MusicError(ValueError):
    """An invalid call or an unusable input. The message names the cause and, where there is one, the fix.

    Examples
    --------
    >>> try:
    ...     mm.audio_features("nowhere.mp3")
    ... except mm.MusicError as error:
    ...     print(error)
    nowhere.mp3: No such file or directory
    """


class ParameterError(MusicError):
    """An argument has an invalid type or value.

    Examples
    --------
    >>> try:
    ...     mm.audio_features(np.zeros(44100))
    ... except mm.ParameterError as error:
    ...     print(str(error)[:23])
    sample_rate is required
    """


class InputError(MusicError):
    """A song, a table or a model file is unusable. In a web service, report this as a client error (HTTP 4xx).

    Examples
    --------
    >>> try:
    ...     mm.audio_features(b"")
    ... except mm.InputError as error:
    ...     print(error)
    the file in memory: empty file
    """


class StoreError(MusicError):
    """A store is missing, damaged or locked, or lacks the songs or sets that the call needs.

    Examples
    --------
    >>> try:
    ...     mm.open_store("nowhere")
    ... except mm.StoreError as error:
    ...     print(str(error)[:22])
    nowhere does not exist
    """


def to_printable(name: str) -> str:
    r"""Escape the bytes of `name` that are not valid UTF-8 as \xNN."""
    return name if name.isascii() else os.fsencode(name).decode("utf-8", "backslashreplace")


def format_list(names: Sequence[str], max_count: int) -> str:
    return ", ".join(names[:max_count]) + " and more" * (len(names) > max_count)


def format_counts(counts: Mapping[str, int]) -> str:
    entries = [f"{name} {count:,}" for name, count in list(counts.items())[:_MAX_LISTED_ENTRIES]]
    omitted_count = len(counts) - len(entries)
    return ", ".join(entries) + (f" and {omitted_count:,} more" if omitted_count else "") or "none"


@contextmanager
def prefix_errors(path: str) -> Iterator[None]:
    """Re-raise `MusicError` and `OSError` with a message that starts with `path`."""
    try:
        yield
    except (MusicError, OSError) as error:
        error_type = ParameterError if isinstance(error, ParameterError) else InputError
        raise error_type(f"{to_printable(path)}: {getattr(error, 'strerror', None) or error}") from error
