"""Parses UltraStar karaoke files: a header, and then a line for each syllable."""

import re

_NOTE = re.compile(r"[:*FRG][ \t]+-?\d+[ \t]+\d+[ \t]+-?\d+(?:[ \t](.*))?")
_SINGER = re.compile(r"P ?\d")


def to_plain_text(text: str) -> str:
    """Concatenate the syllables into lines. Non-UltraStar text is returned unchanged."""
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith("#")]
    notes = [_NOTE.fullmatch(line) for line in lines]
    if 2 * sum(note is not None for note in notes) < len(lines) - 1 or not any(notes):
        return text
    syllables = []
    for line, note in zip(lines, notes, strict=True):
        if line.strip() == "E":
            break
        syllables.append((note[1] or "").replace("~", "") if note else "\n\n" if _SINGER.match(line) else "\n")
    return "\n".join(" ".join(line.split()) for line in "".join(syllables).strip().split("\n"))
