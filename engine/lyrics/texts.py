"""Validates and cleans lyrics that the caller passes directly."""

import math
import os
from collections.abc import Sequence
from numbers import Real
from typing import Any

from ..base.errors import MusicError, ParameterError
from ..base.paths import is_lyrics_path
from ..base.sources import is_in_memory, open_source, read_content
from .cleaning.pipeline import clean_lyrics
from .decoding import decode_text, read_bounded


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value)) or type(value).__name__ == "NAType"


def check_not_path(text: Any) -> None:
    if is_lyrics_path(text) if isinstance(text, str) else isinstance(text, os.PathLike):
        raise ParameterError(f"{str(text)[-80:]!r} is a path; pass the contents of the file instead")


def load_lyrics(lyrics: Any, encoding: str | None) -> str:
    """Return cleaned lyrics from a text or a file. A str is always treated as text, never as a path."""
    if isinstance(lyrics, os.PathLike):
        with open_source(lyrics) as file:
            return clean_lyrics(decode_text(read_bounded(file, os.fstat(file.fileno()).st_size), encoding))
    return clean_texts([lyrics], encoding=encoding)[0]


def _clean_value(text: Any, encoding: str | None = None) -> str:
    """A missing value is treated as an empty text."""
    if isinstance(text, str):
        return clean_lyrics(text)
    if is_in_memory(text):
        return clean_lyrics(decode_text(bytes(read_content(text)), encoding))
    if not is_missing(text):
        raise ParameterError(f"lyrics must be a str, the bytes of a file or an open file, not {type(text).__name__}")
    return ""


def clean_texts(texts: Sequence[Any], start_index: int | None = None, encoding: str | None = None) -> list[str]:
    """`start_index` is the index of the first text in the caller's list, for error messages."""
    cleaned_texts: list[str] = []
    try:
        for text in texts:
            check_not_path(text)
            cleaned_texts.append(_clean_value(text, encoding))
    except MusicError as error:
        raise type(error)(
            f"{'the text' if start_index is None else f'text {start_index + len(cleaned_texts)}'} "
            f"cannot be used: {error}"
        ) from error
    return cleaned_texts


def clean_texts_collecting_errors(texts: Sequence[Any]) -> tuple[list[str], dict[int, MusicError]]:
    """Return the cleaned texts, with "" for each invalid text, and the errors by index."""
    cleaned_texts, errors = [""] * len(texts), {}
    for index, text in enumerate(texts):
        check_not_path(text)
        try:
            cleaned_texts[index] = _clean_value(text)
        except MusicError as error:
            errors[index] = error
    return cleaned_texts, errors


def validate_duration(duration: Any) -> float:
    if is_missing(duration):
        return math.nan
    if not isinstance(duration, Real) or not 0 < float(duration) < math.inf:
        raise ParameterError(f"duration must be a positive number of seconds, not {duration!r}")
    return float(duration)
