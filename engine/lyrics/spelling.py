"""Syllable boundaries in English spelling. Also used by the lexicon build."""

import re

MAX_SUFFIX_LENGTH = 7
# Matched on the reversed word: an optional silent e with its suffix, then consonants, then the vowel's letters.
_LAST_SYLLABLE = re.compile(
    r"(?:(?:de(?![td])|se(?![sxzcg]|h[sc])|e)(?!l[^aeiouyl]|r[^aeiouyr])(?=[^aeiouy]+[aeiouy]))?[^aeiouy]*[aeiouy]+"
)


def get_rime_length(word: str) -> int:
    """Return the number of letters from the last vowel to the end of `word`, or 0 if it has no vowel."""
    match = _LAST_SYLLABLE.match(word[::-1])
    return match.end() if match else 0
