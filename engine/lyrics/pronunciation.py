"""Pronunciations for out-of-dictionary words, in the encoding of `phonemes`."""

import re
import unicodedata
from functools import lru_cache

from . import lexicon
from .phonemes import CODES, encode, is_stressed
from .spelling import MAX_SUFFIX_LENGTH, get_rime_length

_look_up_word, _SUFFIXES = lexicon.load_table("pronunciations").get, lexicon.load_table("suffixes")
_MAX_WORD_LENGTH = 64  # longer words are truncated to their last characters
_SIBILANTS, _VOICELESS = encode("S Z SH ZH CH JH"), encode("P T K F TH S SH CH")
_IZ, _S, _Z, _ING = map(encode, ("IH0 Z", "S", "Z", "IH0 NG"))
_ES_PLURAL_ENDINGS = ("se", "ze", "xe", "she", "che", "oe")
_CLITICS = {"'ll": encode("L"), "'d": encode("D"), "'ve": encode("V"), "'re": encode("ER0"), "'m": encode("M")}
_NUMBERS_BELOW_20 = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth", "nine": "ninth", "twelve": "twelfth"}
_LETTER_RULES = (
    "tch CH,sch SH,ch CH,sh SH,th TH,ph F,wh W,ck K,ng NG,qu K W,gh G,ee IY1,ea IY1,ie IY1,oo UW1,ou AW1,ow OW1,oa OW1,"
    "ai EY1,ay EY1,ei EY1,ey EY1,oi OY1,oy OY1,au AO1,aw AO1,ew UW1,ue UW1,ar AA1 R,or AO1 R,er ER1,ir ER1,ur ER1,"
    "a AE1,e EH1,i IH1,o AA1,u AH1,y IH1,c K,h HH,j JH,q K,x K S,"
    + ",".join(f"{letter} {letter.upper()}" for letter in "bdfgklmnprstvwz")
)
_LETTER_PHONEMES = {
    letters: encode(pronunciation)
    for letters, _, pronunciation in (rule.partition(" ") for rule in _LETTER_RULES.split(","))
}
# A doubled consonant is one phoneme: the second letter is matched but not captured.
_LETTER_GROUPS = re.compile(f"({'|'.join(_LETTER_PHONEMES)})(?:(?<![aeiou])\\1)?")
_TO_UNSTRESSED = str.maketrans({code: CODES[name[:2] + "0"] for name, code in CODES.items() if name[-1] in "12"})
_TO_STRESSED = str.maketrans({code: CODES[name[:2] + "1"] for name, code in CODES.items() if name[-1] == "0"})
_LETTER_RUN = re.compile(r"(.)\1\1+")
_TOKEN = re.compile(r"[0-9]+(?:(?:st|nd|rd|th|'?s)$)?|[a-z]+(?:'[a-z]+)*")
_VOWEL = re.compile("[0-`]")


def _spell_number(number: int) -> list[str]:
    if number < 20:
        return [_NUMBERS_BELOW_20[number]]
    if number < 100:
        return [_TENS[number // 10 - 2], *(_spell_number(number % 10) if number % 10 else [])]
    if 1100 <= number < 2100 and number % 100 >= 10:  # a year
        return _spell_number(number // 100) + _spell_number(number % 100)
    unit, unit_name = next(
        scale for scale in ((10**6, "million"), (1000, "thousand"), (100, "hundred")) if number >= scale[0]
    )
    return [*_spell_number(number // unit), unit_name, *(_spell_number(number % unit) if number % unit else [])]


def _pronounce_number(token: str) -> str:
    digits = token.rstrip("'stndrh")
    is_digit_sequence = len(digits) > 9 or digits.startswith("0")
    words = [_NUMBERS_BELOW_20[int(digit)] for digit in digits] if is_digit_sequence else _spell_number(int(digits))
    if token.endswith(("st", "nd", "rd", "th")):
        words[-1] = _ORDINALS.get(words[-1]) or re.sub("t?$", "th", re.sub("y$", "ie", words[-1]), count=1)
    pronunciation = "".join(_get_first_variant(_pronounce_ascii_word(word)) for word in words)
    return _add_plural_suffix(pronunciation) if token.endswith("s") else pronunciation


def _get_first_variant(pronunciations: str) -> str:
    return pronunciations.partition(",")[0]


def _add_plural_suffix(pronunciation: str) -> str:
    last_phoneme = pronunciation[-1:] or " "
    return pronunciation + (_IZ if last_phoneme in _SIBILANTS else _S if last_phoneme in _VOICELESS else _Z)


def _apply_letter_rules(letters: str) -> str:
    return "".join([_LETTER_PHONEMES[group] for group in _LETTER_GROUPS.findall(letters)])


@lru_cache(maxsize=2**14)
def _pronounce_prefix(letters: str) -> tuple[str, str]:
    """Return the phonemes of a word's leading syllables, before a stressed and before an unstressed last syllable."""
    pronunciation = _apply_letter_rules(letters)
    vowel_match = _VOWEL.search(pronunciation)
    if not vowel_match:
        return pronunciation, ""
    vowel_end = vowel_match.end()
    return pronunciation, pronunciation[:vowel_end] + pronunciation[vowel_end:].translate(_TO_UNSTRESSED)


def _pronounce_from_spelling(word: str) -> str:
    """Pronounce the last syllable from the longest matching dictionary suffix, and the rest by letter rules."""
    rime_length = get_rime_length(word)
    if not rime_length:
        return _apply_letter_rules(word)
    rime_phonemes = _SUFFIXES.find_longest_suffix(word, rime_length, MAX_SUFFIX_LENGTH) or _apply_letter_rules(
        word[-rime_length:]
    )
    prefix, stressed_prefix = _pronounce_prefix(word[:-rime_length])
    if not stressed_prefix:
        return prefix + rime_phonemes.translate(_TO_STRESSED)
    return (prefix if is_stressed(rime_phonemes[0]) else stressed_prefix) + rime_phonemes


def _derive_pronunciations(word: str) -> str | None:
    """Look up `word`, or derive its pronunciations from those of its stem."""
    if pronunciations := _look_up_word(word):
        return pronunciations
    if word.endswith(("s", "z")):
        stem = word[:-1].removesuffix("'")
        if len(stem) > 1 and (
            pronunciations := _look_up_word(stem)
            or (_look_up_word(stem[:-1]) if stem.endswith(_ES_PLURAL_ENDINGS) else None)
        ):
            return ",".join(map(_add_plural_suffix, pronunciations.split(",")))
    if word.endswith(("in", "ing")):
        stem = word[: word.rindex("in")]
        undoubled_stem = stem[:-1] if stem[-1:] == stem[-2:-1] else stem
        if len(stem) > 2 and (
            pronunciations := _look_up_word(stem + "e") or _look_up_word(stem) or _look_up_word(undoubled_stem)
        ):
            return _get_first_variant(pronunciations) + _ING
    return None


def _pronounce_ascii_word(word: str) -> str:
    """`word` must consist of ASCII letters, with no leading or trailing apostrophe."""
    if pronunciations := _derive_pronunciations(word):
        return pronunciations
    if _LETTER_RUN.search(word):
        # Reduce each letter run to one or two letters. Two are tried first only for o and e: ooooh, but not nooo.
        single_spelling, double_spelling = _LETTER_RUN.sub(r"\1", word), _LETTER_RUN.sub(r"\1\1", word)
        mixed_spelling = _LETTER_RUN.sub(lambda run: run[1] * (1 + (run[1] in "oe")), word)
        candidates = (
            (mixed_spelling, single_spelling, double_spelling)
            if word.startswith("ooo") or single_spelling in ("god", "to", "wo", "fel", "ben")
            else (single_spelling, mixed_spelling, double_spelling)
        )
        if not get_rime_length(word):  # mmmm and shhh, which the dictionary would spell out
            return _apply_letter_rules(single_spelling)
        return next(filter(None, map(_derive_pronunciations, candidates)), None) or _pronounce_from_spelling(
            mixed_spelling.replace("'", "")
        )
    if "'" in word:
        stem, apostrophe, clitic = word.rpartition("'")
        if clitic == "s":
            return _add_plural_suffix(_get_first_variant(_pronounce_ascii_word(stem)))
        if apostrophe + clitic in _CLITICS:
            return _get_first_variant(_pronounce_ascii_word(stem)) + _CLITICS[apostrophe + clitic]
        return _pronounce_ascii_word(word.replace("'", ""))
    return _pronounce_from_spelling(word)


def _select_likeliest_word(words: list[str]) -> str | None:
    return max(
        words, key=lambda word: (lexicon.load_tagger().is_known_word(word), bool(_look_up_word(word))), default=None
    )


def guess_pronunciations(word: str) -> str:
    """Return the comma-separated pronunciations of a lower-case `word`. A non-Latin word has no phonemes."""
    word = word[-_MAX_WORD_LENGTH:]
    if word.isascii() and word.isalpha():
        return _pronounce_ascii_word(word)
    if "*" in word:
        word = _select_likeliest_word(lexicon.find_profanity_matches(word, None)) or word.replace("*", "")
    if word.endswith("in'"):
        word = word[:-1] + "g"
    tokens = _TOKEN.findall(unicodedata.normalize("NFKD", word).encode("ascii", "ignore").decode().lower())
    pronunciations = [
        _pronounce_number(token) if token[0].isdigit() else _pronounce_ascii_word(token)
        for token in tokens[-_MAX_WORD_LENGTH:]
    ]
    return pronunciations[0] if len(pronunciations) == 1 else "".join(map(_get_first_variant, pronunciations))
