"""The names of musical keys. A key index is the tonic's pitch class (0 for C), plus 12 for a minor key."""

import re

from ..base.errors import ParameterError

KEY_NOTATIONS = ("standard", "camelot")
PITCH_CLASSES = "C C# D Eb E F F# G Ab A Bb B".split()
# The tonic names of major and minor keys, spelled with the fewest accidentals.
_TONIC_NAMES_BY_MODE = "C Db D Eb E F F# G Ab A Bb B".split(), "C C# D Eb E F F# G G# A Bb B".split()
_KEY_NAME_PATTERN = re.compile(r"([a-g]) ?([#♯b♭]?)(?: ?(m|min|minor)| ?(?:maj|major))?")


def validate_key_notation(notation: object) -> str:
    if notation not in KEY_NOTATIONS:
        raise ParameterError(f"key_notation must be {' or '.join(map(repr, KEY_NOTATIONS))}, not {notation!r:.40}")
    return str(notation)


def format_key(tonic: float, is_minor: float, notation: str = "standard", *, is_short: bool = False) -> str:
    """Return a name such as "A minor", "Am" if `is_short`, or Camelot's "8A"."""
    if notation == "camelot":
        return f"{(7 * (int(tonic) + 3 * int(is_minor)) + 7) % 12 + 1}{'A' if is_minor else 'B'}"
    return (
        _TONIC_NAMES_BY_MODE[int(is_minor)][int(tonic)]
        + (("", "m") if is_short else (" major", " minor"))[int(is_minor)]
    )


def parse_key(name: str) -> int:
    text = name.strip().lower()
    if match := _KEY_NAME_PATTERN.fullmatch(text):
        accidental = (match[2] in ("#", "♯")) - (match[2] in ("b", "♭"))
        return ("c d ef g a b".index(match[1]) + accidental) % 12 + 12 * bool(match[3])
    for key_index in range(24):
        if format_key(key_index % 12, key_index // 12, "camelot").lower() == text.lstrip("0"):
            return key_index
    raise ParameterError(f"invalid key {name!r:.40}; expected a name such as 'A minor', 'Am' or '8A'")
