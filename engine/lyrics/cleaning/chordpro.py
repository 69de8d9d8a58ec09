"""Removes ChordPro directives. Chords are in square brackets, which a later step removes."""

import re

_DIRECTIVE = re.compile(r"(?m)^[ \t]*\{([a-zA-Z_]{1,30})(?:-!?\w+)?(?:[: ][^{}\n]*)?\}[ \t]*(?:\n|$)")
_UNAMBIGUOUS_DIRECTIVE_NAME = re.compile(
    r"title|t|subtitle|st|artist|key|capo|comment|c|ci|(?:start|end)_of_\w+|[se]o[cvbtg]"
)
_NON_LYRIC_SECTION = re.compile(
    r"(?ims)^[ \t]*\{(?:start_of_(?:tab|grid|abc|ly)|so[tg])\b(?:(?!\{(?:start_of_|so[tg])).)*?"
    r"\{(?:end_of_(?:tab|grid|abc|ly)|eo[tg])\}"
)
_SECTION_BOUNDARY = re.compile(r"(?:start|end)_of_\w+|[se]o[cvb]|chorus")


def remove_directives(text: str) -> str:
    """Remove directives, and end a verse at each section boundary. Non-ChordPro text is returned unchanged."""
    if not any(_UNAMBIGUOUS_DIRECTIVE_NAME.fullmatch(name.lower()) for name in _DIRECTIVE.findall(text)):
        return text
    text = re.sub(
        r"(?m)^(?:#|CCLI (?:Song|Licen[cs]e) ?#|For use solely with the SongSelect).*\n?",
        "",
        _NON_LYRIC_SECTION.sub("", text),
    )
    return _DIRECTIVE.sub(lambda match: "\n" if _SECTION_BOUNDARY.fullmatch(match[1].lower()) else "", text)
