"""Removes a translation that has the same timestamps as the original and is in another script.

Without timestamps, a translation is indistinguishable from a song that alternates between two languages, and is kept.
"""

import re
from collections.abc import Sequence

_LATIN, _NON_LATIN = re.compile(r"[a-zA-Z]"), re.compile(r"[^\W\d_\x00-\u024f\u1e00-\u1eff]")
_MARKUP = re.compile(r"<[^<>]*>")
_MIN_PAIR_COUNT = 4


def _is_latin(line: str) -> bool:
    line = _MARKUP.sub("", line)
    return len(_NON_LATIN.findall(line)) * 3 <= len(_LATIN.findall(line))


def remove_translation(cues: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of all `cues`, without translated lines. Each cue holds the lines of one timestamp."""
    originals = [[line for line in cue if not line.strip() or _is_latin(line) == _is_latin(cue[0])] for cue in cues]
    pair_count = sum(len(original) < len(cue) for original, cue in zip(originals, cues, strict=True))
    is_translated = pair_count >= max(_MIN_PAIR_COUNT, 0.8 * sum(bool("".join(cue).strip()) for cue in cues))
    return [line for cue in (originals if is_translated else cues) for line in cue]
