"""Thompson's hand-crafted lyrics sets."""

from .scanned import create_scan_extractor

_COUNT_NAMES = (
    "words distinct_words characters distinct_characters punctuation distinct_punctuation digits letters "
    "/lines /words_per_line word_length"
)

SETS = (
    create_scan_extractor("counts", _COUNT_NAMES, "thompson"),
    create_scan_extractor("syllables", "total per_word /per_line /reading_ease", "thompson"),
    create_scan_extractor("assonance", "/aa /aabb /abab /abba /aaaa /quatrains /rhyme_factor", "thompson"),
    create_scan_extractor("profanity", "words distinct_words ratio", "thompson"),
    create_scan_extractor(
        "structure", "/line_similarity /syllables_mean /syllables_deviation /similar_verses", "thompson"
    ),
)
