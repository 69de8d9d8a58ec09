"""A song's rhyme scheme, for display."""

import re
from collections import Counter
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np

from .scanning import scan_batches

_LOOKBACK_LINE_COUNT = 8
# Matched on the reversed line: the trailing punctuation, then the last word.
_LAST_WORD = re.compile(r"([\W_]*)([\w'*]*)")


@dataclass(frozen=True)
class AnnotatedLine:
    before: str
    last_word: str
    after: str
    letter: str
    colour: int | None  # the rhyme group's index; None if the line rhymes with no other line


def _format_group_label(group_index: int) -> str:
    return ascii_uppercase[group_index % 26] + (str(group_index // 26 + 1) if group_index >= 26 else "")


def annotate_rhyme_scheme(cleaned_text: str) -> list[list[AnnotatedLine]]:
    """Return the annotated lines of each verse. Letters restart in each verse; non-English lyrics have none."""
    (scan,) = scan_batches([cleaned_text], np.array([np.nan]), (), None)
    texts = [
        line.strip()
        for line in cleaned_text.split("\n")
        if any(character.isalpha() or character.isdecimal() for character in line)
    ]
    lines_by_verse: list[list[tuple[str, frozenset[int]]]] = []
    for text, (starts_verse, rhyme_keys) in zip(texts, scan.scanner.get_line_endings(), strict=False):
        if starts_verse:
            lines_by_verse.append([])
        lines_by_verse[-1].append((text, rhyme_keys))
    return [_annotate_verse(verse, is_english=bool(scan.is_english[0])) for verse in lines_by_verse]


def _annotate_verse(verse: list[tuple[str, frozenset[int]]], *, is_english: bool) -> list[AnnotatedLine]:
    group_indices: list[int] = []
    group_sizes: Counter[int] = Counter()
    for index, (_, rhyme_keys) in enumerate(verse):
        matching_groups = (
            group_indices[earlier_index]
            for earlier_index in reversed(range(max(index - _LOOKBACK_LINE_COUNT, 0), index))
            if verse[earlier_index][1] & rhyme_keys
        )
        group_indices.append(next(matching_groups, len(group_sizes)))
        group_sizes[group_indices[-1]] += 1
    lines = []
    for (text, _), group_index in zip(verse, group_indices, strict=True):
        match = _LAST_WORD.match(text[::-1])
        assert match
        start, stop = len(text) - match.end(), len(text) - match.end(1)
        colour = group_index if is_english and group_sizes[group_index] > 1 else None
        lines.append(
            AnnotatedLine(
                text[:start], text[start:stop], text[stop:], _format_group_label(group_index) * is_english, colour
            )
        )
    return lines
