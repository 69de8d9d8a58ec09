"""Removes annotation lines from lyrics: directions, chords, credits and website notices.

Each rule requires a property that sung lines lack, such as a colon, brackets, or a position at the start or end. The
longer patterns are compiled on demand, because compiling all of them takes longer than cleaning a thousand songs.
"""

import re
from functools import lru_cache

from ....kernels.lyrics import Table, find_annotation_candidates

_UNAMBIGUOUS_SECTIONS = {*"chorus prechorus postchorus verse bridge intro outro refrain interlude instrumental".split()}
# The additional names mark a section only with a number or a delimiter.
_SECTIONS = _UNAMBIGUOUS_SECTIONS | {*"hook coda ending breakdown break solo spoken".split()}
_SECTION_PREFIXES = {*"pre post first second third last final guitar piano sax drum bass".split()}
_NUMBER_WORDS = {*"one two three four five i ii iii iv v vi twice times".split()}
_REPEAT_WORDS = {*"the and to til till until fade end line lines".split()}
_CREDIT_TERMS = {
    *"lyrics words music text written composed produced arranged performed published transcribed translated".split(),
    *"synced submitted corrected edited recorded mixed mastered subtitles lrc".split(),
}
_CREDIT_ROLES = {
    *"songwriter songwriters writer writers composer composers lyricist producer producers arranger author".split(),
    *"artist singer title album source publisher copyright".split(),
}
_CREDIT_WORDS = _CREDIT_TERMS | _CREDIT_ROLES | {"by", "and", "s"}
_NOTICE_WORDS = {*"repeat capo lyric submit thanks www visit downloaded taken".split()}
# The kernel selects the lines that start with one of these words, or match another heuristic in `lines.pxi`.
_LEADING_WORDS = Table(
    "".join(
        f"{word}\n"
        for word in {
            *_SECTIONS,
            *_SECTION_PREFIXES,
            *_CREDIT_TERMS,
            *_CREDIT_ROLES,
            *_NOTICE_WORDS,
            "st",
            "nd",
            "rd",
            "th",
        }
    ).encode()
)

_WORD = re.compile(r"\w+")
_COUNT_TOKEN = re.compile(r"[x×]?\d\d?(?:[x×]|st|nd|rd|th)?|x")
_REPEAT_COUNT = re.compile(r"(?:^|\s+)(?:[x×]\d\d?|\d\d?[x×]|\(([^()]{2,40})\))$")
_BRACKETS, _DELIMITERS = "({<*_=#~-", " ({<>})*_=#~-:."
_CJK_CREDIT = (
    r"(?:作?[词詞曲]|[编編]曲|[制製]作人?|演唱|歌手|原唱|混音|母[带帶]|[录錄]音|[监監][制製]|出品|和[声聲]|작사|작곡|편곡)"
    r"\w{0,3}(?: [a-z ]{2,20})? ?[:：]"
)
_NOTICE = (
    r".{0,60}this lyrics is not for commercial use.*|\(\d{10,16}\)|submit corrections|\{\"t\":-?\d+,\"c\":.*"
    r"|(?:lyrics?|copyright) ?(?:©|\(c\) ).*|lyrics (?:licensed|provided|powered) (?:by|and|from)\b.*|[©℗].*"
    r"|thanks to .{1,200} for (?:adding|correcting) these lyrics\.?"
    r"|(?:(?:lyrics|source|visit|more|from|downloaded|taken|read)\b[\w ]{0,30}:? )?(?:https?://|www\.)\S+"
    r"|(?:lyrics|source|downloaded|taken)\b[\w ]{0,30} [\w.-]+\.(?:com|net|org)\S*"
    r"|[a-g][#b]? ?[|:][-\d|/\\~hpbrx*() ]{8,}|\{\w{1,20}:[^{}]*\}|\{[se]o[cvbt]\}"  # tablature, and ChordPro
)
_NOTICE_PREFILTER = re.compile(
    r"\(\d{10}|submit|copyright|[©℗{]|[a-g].?.?[|:].*--|.*(?:lyrics|lyric ?[©(]|www\.|://|\.com|\.net|\.org)"
)
_CHORD = r"[A-H][#b♯♭]?(?:maj|min|dim|aug|sus|add|[mM°ø+]|[-#b]?\d\d?|\([#b+-]?\w{1,5}\)){0,4}(?:/[A-H][#b♯♭]?|/\d)?\*?"
_CHORD_LINE = rf"[ \t|:(/-]*(?:(?:{_CHORD}|N\.?C\.?)(?:[ \t|:()/%-]+|$))+"
_UNAMBIGUOUS_CHORD = r"[#♯♭/|\d]|\S {2,}\S|\t|[B-G]m\b|maj|sus|dim"
_PLAYING_INSTRUCTION = r"capo\b.{0,30}|(?:tuning|key|tempo|chords|strumming)(?: \w+)? ?:.{0,60}"
_PLACEHOLDER = (
    r"(?s)\W*(?:n/?a|nan|null|none|tb[ad]|not (?:found|available)|unknown|(?:this (?:song|track|music) is (?:an? )?)?"
    r"instrumental(?: (?:song|track|version|only))?(?:\W+no lyrics)?"
    r"|(?:sorry\W+)?no lyrics?(?: (?:found|available|yet))?"
    r"|lyrics? (?:are )?(?:not (?:yet )?(?:found|available)|unavailable|missing|coming soon)|coming soon"
    r"|(?:the )?lyrics for this song have yet to be (?:released|transcribed).*"
    r"|.{0,30}we(?: are|'re) not (?:licensed|authorized|in a position) to (?:display|show) .*"
    r"|.{0,30}we (?:don't|do not) have (?:the |these )?lyrics.*"
    r"|.{0,20}[纯純]音[乐樂].{0,10}|暂无歌词)\W*"
)
_LICENCE_NOTICE = (
    r"(?i)(?:(?:unfortunately|sorry)\W{1,3})?(?:we(?: are not|'re not| aren't)\s+(?:licen[cs]ed|authori[sz]ed|allowed|"
    r"in\s+a\s+position)\s+to\s+(?:display|show)\s+(?:\w+\s+){0,3}lyrics"
    r"|(?:(?:the|these|full) ){0,2}lyrics(?: for this song)? (?:are|is) not\s+licen[cs]ed\s+for\s+display)"
    r".*(?:\n.{0,60}(?:at the moment|hopefully we|until then|random page).*)*"
)
_BOUNDARY_LINE_COUNT, _MAX_PLACEHOLDER_LENGTH, _MAX_ANNOTATION_LENGTH = 4, 300, 400


def is_placeholder(text: str) -> bool:
    is_short = len(text) < _MAX_PLACEHOLDER_LENGTH and text.strip().count("\n") < _BOUNDARY_LINE_COUNT
    return is_short and re.fullmatch(_PLACEHOLDER, text.lower()) is not None


def remove_licence_notice(text: str) -> str:
    """Remove the notice that websites append to a licensed excerpt."""
    return re.sub(_LICENCE_NOTICE, "", text)


def _is_direction(words: list[str], *, is_delimited: bool) -> bool:
    """Match e.g. "second chorus", "verse 2", "repeat chorus to fade" and, in brackets or before a colon, "hook"."""
    if _SECTIONS.isdisjoint(words) and "repeat" not in words:
        return False
    keywords = [word for word in words if word not in _NUMBER_WORDS and not _COUNT_TOKEN.fullmatch(word)]
    if keywords[:1] == ["repeat"]:
        is_known = all(word in _SECTIONS or word in _SECTION_PREFIXES or word in _REPEAT_WORDS for word in keywords[1:])
        return is_known and (is_delimited or len(words) > 1)
    if (
        not keywords
        or keywords[-1] not in _SECTIONS
        or not _SECTION_PREFIXES.issuperset(keywords[:-1])
        or len(words) > len(keywords) + 3
    ):
        return False
    return is_delimited or keywords[-1] in _UNAMBIGUOUS_SECTIONS or words[-1][-1].isdecimal()


def _is_repeat_count(words: list[str]) -> bool:
    has_multiplier = words[-1:] in (["times"], ["twice"]) or any(word.strip("x×") != word for word in words)
    is_numeric = all(word in _NUMBER_WORDS or _COUNT_TOKEN.fullmatch(word) for word in words)
    return (is_numeric and has_multiplier) or (words[:1] == ["repeat"] and _is_direction(words, is_delimited=True))


@lru_cache(maxsize=1024)  # the same directions occur in many songs
def _strip_annotations(line: str) -> tuple[str | None, bool]:
    """Return `line` without annotations (None to delete it entirely), and whether it could be a chord line."""
    lowercase_line = line.lower()
    before_colon, colon, after_colon = lowercase_line.partition(":")
    words, is_bracketed = _WORD.findall(before_colon), lowercase_line[0] in _BRACKETS
    is_credit = colon and words and _CREDIT_WORDS.issuperset(words) and words[0] not in ("by", "and", "s")
    if is_credit or (not line.isascii() and re.match(_CJK_CREDIT, lowercase_line)):
        return None, False
    if (
        _NOTICE_PREFILTER.match(lowercase_line)
        and re.fullmatch(_NOTICE, lowercase_line)
        and not _is_direction(words, is_delimited=True)
    ):
        return None, False
    is_voice_label = len(words) == 1 and colon and words[0][0] == "v" and words[0][1:].isdecimal()
    if is_voice_label or _is_direction(
        words, is_delimited=bool(colon) or (is_bracketed and lowercase_line[-1] in _DELIMITERS)
    ):
        if not after_colon.strip(_DELIMITERS) or (is_bracketed and not is_voice_label and after_colon[-1] in ")}>*"):
            return "", False
        if is_voice_label or words[-1] not in _SECTIONS - _UNAMBIGUOUS_SECTIONS - {"hook"}:
            remainder, is_chord_line = _strip_annotations(line.partition(":")[2].strip())
            return remainder if remainder or not is_voice_label else "", is_chord_line
    count_match = _REPEAT_COUNT.search(lowercase_line[-48:]) if lowercase_line[-1] in "0123456789x×)" else None
    if count_match and (count_match[1] is None or _is_repeat_count(_WORD.findall(count_match[1].replace("×", "x")))):
        remainder = line[: len(line) - len(count_match[0])].strip()
        return _strip_annotations(remainder) if remainder else (None, False)
    return line, line.lstrip(" \t|:(/-")[:1] in "ABCDEFGHN" and re.fullmatch(_CHORD_LINE, line) is not None


def _is_boundary_credit(line: str, line_index: int, lines: list[str]) -> bool:
    """Match e.g. "Words and music by Ann Mill", but not the lyric "Music by the sea"."""
    role_text, separator, name_text = line.strip("()").replace(" By ", " by ").replace(" BY ", " by ").partition(" by ")
    if (
        not separator
        or not _CREDIT_WORDS.issuperset(_WORD.findall(role_text.lower()) or ["?"])
        or len(name_words := name_text.split()) < 2
    ):
        return False
    preceding_lines = lines[max(line_index - 4 * _BOUNDARY_LINE_COUNT, 0) : line_index]
    following_lines = lines[line_index + 1 : line_index + 1 + 4 * _BOUNDARY_LINE_COUNT]
    are_names = name_words[0] != "The" and all(
        not name.islower() or name in ("and", "de", "van", "von") for name in name_words
    )
    return are_names and min(sum(map(bool, preceding_lines)), sum(map(bool, following_lines))) < _BOUNDARY_LINE_COUNT


def _are_chord_lines(candidates: list[str], lines: list[str]) -> bool:
    """Lyrics that spell words also have lines such as "A B C", but only a few, and no unambiguous chords."""
    unambiguous_count = sum(re.search(_UNAMBIGUOUS_CHORD, line) is not None for line in candidates)
    return unambiguous_count >= 2 or (len(candidates) >= 3 and 5 * len(candidates) >= 2 * sum(map(bool, lines)))


def remove_annotations(text: str) -> str:
    """A direction becomes an empty line, which ends a verse. Other annotation lines are deleted."""
    if not (candidates := find_annotation_candidates(text, _LEADING_WORDS)):
        return text
    replacements: dict[int, str | None] = {}
    chord_lines: dict[int, str] = {}
    credit_lines: dict[int, str] = {}
    for line_index, raw_line in candidates:
        if not (line := raw_line.strip()) or len(line) > _MAX_ANNOTATION_LENGTH:
            continue
        stripped_line, is_chord_line = _strip_annotations(line)
        if stripped_line != line:
            replacements[line_index] = stripped_line
        elif " by " in line.lower():
            credit_lines[line_index] = line
        if is_chord_line:
            chord_lines[line_index] = line
    if not (replacements or credit_lines or len(chord_lines) > 1):
        return text
    lines = text.split("\n")
    replacements |= {
        line_index: None for line_index, line in credit_lines.items() if _is_boundary_credit(line, line_index, lines)
    }
    if len(chord_lines) > 1 and _are_chord_lines(list(chord_lines.values()), lines):
        instruction_indices = (
            index for index, line in candidates if re.fullmatch(_PLAYING_INSTRUCTION, line.strip().lower())
        )
        replacements |= dict.fromkeys([*chord_lines, *instruction_indices])
    if not replacements:
        return text
    for line_index, replacement in replacements.items():
        lines[line_index] = "\0" if replacement is None else replacement  # NULs were removed in an earlier step
    return "\n".join(lines).replace("\0\n", "").removesuffix("\0")
