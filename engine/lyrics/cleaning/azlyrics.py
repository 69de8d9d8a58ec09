"""Removes the header and footer of an AZLyrics page."""

import re

_FOOTER = re.compile(r"(?m)^[ \t]*Submit Corrections[ \t]*$")
# The page's title, then the artist's link, then the quoted title.
_HEADER = re.compile(
    r'(?sm).{0,1000}?^"([^\n]{1,200})" lyrics[ \t]*\n.{0,400}?^"\1"[ \t]*\n(?:\((?:feat\.|from )[^\n]*\n)?'
)


def remove_page_text(text: str) -> str:
    """Remove the header, and the credits, notes and track list from the link "Submit Corrections" on."""
    if (footer := _FOOTER.search(text)) and text[: footer.start()].strip():
        text = text[: footer.start()]
    return text[header.end() :] if (header := _HEADER.match(text)) else text
