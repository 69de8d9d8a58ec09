"""Removes the artifacts of scraping a Genius page."""

import re

from ....kernels.lyrics import contains

_CONTRIBUTOR_COUNT = re.compile(r"\s{0,9}\d{1,6} ?Contributors?")
# The title may itself contain "Lyrics"; the page's own suffix has no space after it.
_TITLE = re.compile(r".{0,2000} Lyrics(?=[^ a-z]|$)|.{0,2000}? ?Lyrics")
_HEADER_LINES = re.compile(r"\n+(?:Translations\n(?:[^\n]{0,40}\n){1,40}?)?[^\[\n]{1,200} Lyrics(?=\n)")
_UNSPACED_TITLE = re.compile(r"[^\[\n]{1,200} Lyrics(?=[\[\nA-Z(])")
_DESCRIPTION = re.compile(r"(?s)[^\[]{0,2000}?\.\.\.\s{0,2}Read More ?")
_TITLE_LINE = re.compile(r"\s{0,9}[^\[\n]{1,200}? Lyrics")
_FOOTER = re.compile(r"(?:\d{1,3}\.\dK|\d{1,6}K?)?Embed(?:Share URLCopyEmbedCopy)?$")
_SUGGESTION = "You might also like"
_ADVERT = re.compile(
    r"See (?:(?!See ).){1,120}?Live\s?Get tickets as low as [$£€]\d{1,3}(?:,\d{3}|\d)?(?:You might also like)?\n?"
)
# If a space or punctuation follows, the phrase is part of the lyrics.
_UNSPACED_SUGGESTION = re.compile(_SUGGESTION + r"(?![ ,.!?;:]|[sd]\b|ly\b)\n?")


def _get_replacement(match: re.Match[str]) -> str:
    """Return a replacement for `match` that neither merges two lines nor ends a verse."""
    return "" if match.start() == 0 or match.string[match.start() - 1] == "\n" else "\n"


def remove_scraping_artifacts(text: str) -> str:
    contributor_match = _CONTRIBUTOR_COUNT.match(text)
    text_tail = text[-60:].rstrip()
    footer_match = _FOOTER.search(text_tail) if "Embed" in text_tail else None
    if footer_match and (contributor_match or footer_match[0] != "Embed" or not text_tail.endswith(" Embed")):
        text = text.rstrip().removesuffix(footer_match[0])
    header_match = footer_match and _UNSPACED_TITLE.match(text)
    if contributor_match:
        header_match = _TITLE.match(text, contributor_match.end()) or _HEADER_LINES.match(text, contributor_match.end())
    if header_match:
        description_match = _DESCRIPTION.match(text, header_match.end())
        text = text[(description_match or header_match).end() :]
    elif contains(text, "Read More") and (title_match := _TITLE_LINE.match(text)):
        text = (
            text[description_match.end() :]
            if (description_match := _DESCRIPTION.match(text, title_match.end()))
            else text
        )
    if contains(text, "Get tickets"):
        text = _ADVERT.sub(_get_replacement, text)
    return _UNSPACED_SUGGESTION.sub(_get_replacement, text) if contains(text, _SUGGESTION) else text
