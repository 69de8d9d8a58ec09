"""Loads the tables that were generated when the package was built."""

from collections import defaultdict
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from ...kernels.lyrics import Lexicon, Table, Tagger

_DATA_DIRECTORY = Path(__file__).parent / "data"


@cache
def load_table(name: str) -> Table:
    return Table((_DATA_DIRECTORY / "lexicon" / f"{name}.tsv").read_bytes())


def load_words(name: str) -> list[str]:
    return [
        line.partition("\t")[0]
        for line in (_DATA_DIRECTORY / "lexicon" / f"{name}.tsv").read_text("utf-8").splitlines()
    ]


def load_treebank_words() -> list[str]:
    with np.load(_DATA_DIRECTORY / "tagger.npz") as archive:
        return [feature[1:].decode() for feature in archive["features"].tobytes().split() if feature.startswith(b"0")]


@cache
def load_tagger() -> Tagger:
    with np.load(_DATA_DIRECTORY / "tagger.npz") as archive:
        return Tagger(archive["features"].tobytes().split(), archive["weights"].astype(np.int16))


@lru_cache(maxsize=8)
def _format_profanity_table(profanity: tuple[str, ...] | None) -> str:
    if profanity is None:
        profanity = tuple(load_words("profane"))
    return "".join(f"{word}\n" for word in profanity if word.split() == [word])


@lru_cache(maxsize=8)
def _build_profanity_index(profanity: tuple[str, ...] | None) -> dict[tuple[str, int], list[str]]:
    words_by_initial_and_length = defaultdict(list)
    for word in _format_profanity_table(profanity).split():
        words_by_initial_and_length[word[0], len(word)].append(word)
    return words_by_initial_and_length


def find_profanity_matches(word: str, profanity: tuple[str, ...] | None) -> list[str]:
    """Return the profane words that match a masked `word` such as f**k."""
    pattern = word.strip("'")
    return [
        candidate
        for candidate in _build_profanity_index(profanity).get((pattern[:1], len(pattern)), [])
        if all(
            pattern_char in ("*", candidate_char)
            for pattern_char, candidate_char in zip(pattern, candidate, strict=True)
        )
    ]


@lru_cache(maxsize=8)
def load_lexicon(profanity: tuple[str, ...] | None) -> Lexicon:
    return Lexicon(
        pronunciations=load_table("pronunciations"),
        treebank_tokens=load_table("tokens"),
        elisions=load_table("elisions"),
        function_words=load_table("weak"),
        language_neutral_words=load_table("neutral"),
        profane_words=Table(_format_profanity_table(profanity).encode()),
        tagger=load_tagger(),
        character_classes=(_DATA_DIRECTORY / "lexicon" / "characters.bin").read_bytes(),
    )
