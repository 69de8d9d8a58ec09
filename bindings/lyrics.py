"""Lyrics features of one song."""

from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np

from .engine.base.errors import ParameterError
from .engine.base.settings import validate_word_list
from .engine.features.catalog import FeatureSelection
from .engine.features.plugins import resolve_supported_extractors
from .engine.lyrics import analysis, texts


def lyrics_features(
    text: str | bytes | BinaryIO,
    *,
    features: FeatureSelection | None = None,
    duration: float | None = None,
    profanity: Iterable[str] | None = None,
) -> dict[str, Any]:
    r"""Compute the features of one song's lyrics.

    Parameters
    ----------
    text : str, bytes or binary file
        The raw lyrics: web page boilerplate, LRC time stamps and [section headers] are removed.
    features : str, Extractor or list
        By default all sets of a fixed size. "terms" gives a dict of word counts.
    duration : float
        The song's length in seconds. If omitted, the words-per-minute value is NaN.
    profanity : list of str
        The profane words, instead of the built-in list.

    Returns
    -------
    dict
        A float32 vector for each set. All values are NaN for a text with no words, and the English-specific values are
        NaN for a text in another language.

    Examples
    --------
    >>> mm.lyrics_features("The sky\nA lie", features="rhyme")["rhyme"].tolist()
    [1.0, 0.0, 0.0, 0.0, 100.0, 1.0]
    """
    if texts.is_missing(text):
        raise ParameterError(f"lyrics must be a str, not {text!r}")
    extractors = resolve_supported_extractors(
        "lyrics" if features is None else features, "lyrics", shapes=("vector", "counts")
    )
    durations = np.array([texts.validate_duration(duration)])
    lyrics_result = analysis.analyse_lyrics(
        texts.clean_texts([text]), durations, extractors, validate_word_list(profanity)
    ).raise_on_error()
    return {
        extractor.name: lyrics_result.features[extractor.name][0]
        if extractor.values
        else lyrics_result.terms[0].to_dicts()[0]
        for extractor in extractors
    }
