"""Removes known HTML and WebVTT tags. Unknown tags are kept, because "<3" and "<sigh>" are part of the text."""

import re

_LINE_BREAK_TAG = re.compile(r"(?i)<br ?/?>\n?|</(?:p|div|li|h\d)>")
_NON_LYRIC_ELEMENT = re.compile(r"(?is)<(head|script|style|rt|rp)\b[^<>]{0,300}>.{0,5000}?</\1>")
_TAG = re.compile(
    r"(?i)</?(?:[biusapcv]|em|strong|span|font|div|pre|ruby|small|big|center|li|ul|h\d|html|body|tt|lang)"
    r"(?:\.[\w.]+|\s[^<>]{0,300}=[^<>]{0,300}|(?<=<v)\s[^<>\n]{1,60})?\s*/?>|<[!?][^<>]{0,300}>"
)
_MAX_TAG_COUNT = 20_000  # with more tags, searching for each closing tag would take minutes


def remove_markup(text: str) -> str:
    if "</" in text and text.count("<") < _MAX_TAG_COUNT:
        text = _NON_LYRIC_ELEMENT.sub("", text)
    return _TAG.sub("", _LINE_BREAK_TAG.sub("\n", text))
