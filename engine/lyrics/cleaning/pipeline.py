"""Converts raw lyrics to plain text with only the sung words. Each step is guarded by a cheap check."""

import html
import re
import unicodedata

from ....kernels.lyrics import contains, remove_brackets
from ...base.errors import InputError
from ..limits import check_text_size
from . import annotation_filter, genius, lrc

# These modules are rarely needed, so their patterns are compiled on first use.
lazy from . import (
    azlyrics,
    chordpro,
    markup,
    subtitles,
    ultrastar,
)

_CHARACTER_REPLACEMENTS = {
    **dict.fromkeys("‘’‚‛′ʼ´`＇", "'"),
    **dict.fromkeys("“”„‟″«»", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
    **dict.fromkeys("\x0b\x0c\x85\u2028\u2029", "\n"),
    **dict.fromkeys("\xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))), " "),
    **dict.fromkeys("\xad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", ""),
    **dict.fromkeys("♪♫♬♩", ""),
    "…": "...",
}
_REPLACEABLE_CHARACTER = re.compile(f"[{''.join(_CHARACTER_REPLACEMENTS)}\ud800-\udfff]")
_HOMOGLYPHS = str.maketrans("аеорсухіјѕАВЕКМНОРСТХІЈЅ", "aeopcyxijsABEKMHOPCTXIJS")
_CYRILLIC, _LATIN, _WORD = re.compile("[\u0400-\u04ff]"), re.compile("[a-zA-Z]"), re.compile(r"[\w']+")
# Bounded matches, because normalising a long run of combining marks takes quadratic time.
_NON_ASCII_RUN = re.compile(r".?[^\x00-\x7f]{1,200}")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f]")
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#x[0-9a-fA-F]{1,6}|[a-zA-Z]{2,8});")
_CARRIAGE_RETURN = re.compile(r"\r\r?\n|\r")


def _replace_homoglyphs(match: re.Match[str]) -> str:
    latin_word = match[0].translate(_HOMOGLYPHS)
    return latin_word if _LATIN.search(match[0]) and not _CYRILLIC.search(latin_word) else match[0]


def _normalize_line(line: str) -> str:
    line = _REPLACEABLE_CHARACTER.sub(lambda match: _CHARACTER_REPLACEMENTS.get(match[0], ""), line)
    if not unicodedata.is_normalized("NFC", line):
        line = _NON_ASCII_RUN.sub(lambda match: unicodedata.normalize("NFC", match[0]), line)
    return _WORD.sub(_replace_homoglyphs, line) if not line.isascii() and _CYRILLIC.search(line) else line


def _normalize_characters(text: str) -> str:
    text = text.replace("’", "'").replace("`", "'").replace("\x0b", "\n").replace("\x0c", "\n")
    if text.isascii():
        return text
    return "\n".join([line if line.isascii() else _normalize_line(line) for line in text.split("\n")])


def _normalize_line_endings(text: str) -> str:
    if "\r" in text:
        text = _CARRIAGE_RETURN.sub("\n", text)
    if "\\" in text and "\n" not in text.strip():
        text = text.replace("\\r\\n", "\n").replace("\\n", "\n")
    return text


def _restore_line_breaks(text: str) -> str:
    """Replace slashes or vertical bars that separate lines, as in quoted verse, with line feeds."""
    for separator in "/|":
        if separator in text and text.count(f" {separator} ") > 2 * text.strip().count("\n"):
            text = re.sub(rf"(?<= )\{separator}(?= |$)", "\n", text.replace(f" {separator}{separator} ", "\n\n"))
    return text


def _remove_nuls(text: str) -> str:
    control_count = len(_CONTROL_CHARACTER.findall(content := text.rstrip("\0") or text))
    if control_count > 1 + len(content) / 50:
        raise InputError("binary data, not lyrics; for text in an encoding such as UTF-16, specify the encoding")
    return text.replace("\0", "")


def _may_be_subtitles(text: str) -> bool:
    return text[0].isdecimal() or text.lstrip("\ufeff \n").startswith(("1\n", "0", "WEBVTT", "[Script Info]"))


def clean_lyrics(text: str) -> str:
    check_text_size(text)
    text = _normalize_line_endings(_remove_nuls(text) if "\0" in text else text)
    if "\x1b" in text:  # ANSI colour codes, in text saved from a terminal
        text = re.sub(r"\x1b\[[\d;]{0,30}m", "", text)
    if ("<" in text and ("<tt" in text or ":tt" in text)) or (":" in text and _may_be_subtitles(text)):
        text = subtitles.to_plain_text(text.removeprefix("\ufeff"))
    if "#" in text and text.lstrip("\ufeff \n").startswith("#"):
        text = ultrastar.to_plain_text(text.lstrip("\ufeff"))
    if "{" in text:
        text = chordpro.remove_directives(text.lstrip("\ufeff"))
    if "&" in text:
        text = _normalize_line_endings(_ENTITY.sub(lambda match: html.unescape(match[0]), text))
    if "<" in text:
        text = markup.remove_markup(text)
    text = genius.remove_scraping_artifacts(_normalize_characters(text))
    if contains(text, "Submit Corrections") or contains(text[:1200], '" lyrics'):
        text = azlyrics.remove_page_text(text)
    if "[" in text:
        text = remove_brackets(lrc.expand_timestamps(text))
    if "<" in text:
        text = lrc.WORD_TIMING.sub("", text)
    text = annotation_filter.remove_annotations(_restore_line_breaks(text) if "/" in text or "|" in text else text)
    if contains(text, " display") or contains(text, "icensed") or contains(text, "uthorized"):
        text = annotation_filter.remove_licence_notice(text)
    return "" if annotation_filter.is_placeholder(text) else text
