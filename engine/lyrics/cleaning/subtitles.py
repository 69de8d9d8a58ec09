"""Converts SubRip, WebVTT, SBV, SubStation and TTML to text.

The format is detected from the content, because lyrics from audio file tags have no file extension.
"""

import re
from collections.abc import Iterator
from typing import Any
lazy from xml.etree import ElementTree

from .translations import remove_translation

_TIME = r"(?:\d{1,2}:)?\d{1,2}:\d\d[.,]\d{1,3}"
_TIMING = re.compile(rf"[ \t]*{_TIME}(?: *--> *|,){_TIME}.*")
_TIMING_LINE = re.compile(rf"(?m)^{_TIMING.pattern}$")
_STYLE_OVERRIDE = re.compile(r"\{\\[^{}]{0,200}\}")
_TTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:\w+:)?tt[\s>]")
_HEADER_LENGTH = 2000  # leading characters used to detect the format


def _parse_cues(text: str) -> list[list[str]]:
    lines, is_in_cue, cues = text.split("\n"), False, list[list[str]]()
    for line, next_line in zip(lines, [*lines[1:], ""], strict=True):
        if _TIMING.fullmatch(line):
            is_in_cue = True
            cues.append([])
        elif not line.strip() or (line.strip().isdecimal() and _TIMING.fullmatch(next_line)):
            is_in_cue = False
        elif is_in_cue:
            cues[-1].append(_STYLE_OVERRIDE.sub("", line))
    return cues


def _parse_dialogue_events(text: str) -> list[list[str]]:
    events = (line.split(",", 9) for line in text.split("\n") if line.startswith("Dialogue:"))
    lines_by_start_time: dict[str, list[str]] = {}
    for fields in sorted((fields for fields in events if len(fields) == 10), key=lambda fields: fields[1]):
        lines_by_start_time.setdefault(fields[1], []).extend(
            re.split(r"\\[Nn]", _STYLE_OVERRIDE.sub("", fields[9]).replace("\\h", " "))
        )
    return list(lines_by_start_time.values())


def _iter_ttml_text(element: Any, *, is_in_paragraph: bool = False) -> Iterator[str]:
    tag_name = element.tag.rpartition("}")[2]
    roles = [value for name, value in element.attrib.items() if name.endswith("role")]
    if tag_name == "head" or {"x-translation", "x-roman"} & set(roles):
        return
    is_in_paragraph |= tag_name == "p"
    yield "\n" if tag_name == "br" else re.sub(r"\s+", " ", element.text or "") * is_in_paragraph
    for child in element:
        yield from _iter_ttml_text(child, is_in_paragraph=is_in_paragraph)
        yield re.sub(r"\s+", " ", child.tail or "") * is_in_paragraph
    yield "\n" * (tag_name in ("p", "div"))


def to_plain_text(text: str) -> str:
    header = text[:_HEADER_LENGTH]
    if "<" in header and _TTML.match(header):
        try:
            return "".join(_iter_ttml_text(ElementTree.fromstring(text.strip())))
        except ElementTree.ParseError, RecursionError:  # `remove_markup` removes the XML tags later
            return text
    if header.lstrip().startswith("[Script Info]"):
        return "\n".join(remove_translation(_parse_dialogue_events(text)))
    if ("-->" in header or header[:1].isdecimal()) and _TIMING_LINE.search(header):
        return "\n".join(remove_translation(_parse_cues(text)))
    return text
