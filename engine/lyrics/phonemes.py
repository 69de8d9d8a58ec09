"""The kernel's encoding of ARPAbet, with one character per phoneme. Also used by the lexicon build."""

_VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW".split()
_CONSONANTS = "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH".split()
CODES = {
    **{f"{vowel}{stress}": chr(48 + 3 * index + stress) for index, vowel in enumerate(_VOWELS) for stress in range(3)},
    **{consonant: chr(97 + index) for index, consonant in enumerate(_CONSONANTS)},
}


def encode(arpabet: str) -> str:
    return "".join(CODES[phoneme] for phoneme in arpabet.split())


def is_vowel(code: str) -> bool:
    return code < "a"


def is_stressed(code: str) -> bool:
    return is_vowel(code) and (ord(code) - 48) % 3 != 0
