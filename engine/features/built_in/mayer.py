"""Mayer and Neumayer's lyrics sets: end rhyme patterns, parts of speech and text statistics."""

from .scanned import create_scan_extractor

_PUNCTUATION_NAMES = "exclamation_marks colons apostrophes commas question_marks full_stops hyphens semicolons"
_DIGIT_NAMES = " ".join(f"digit{digit}" for digit in range(10))
_RATIO_NAMES = "/words_per_line /distinct_words_per_line distinct_words_ratio word_length words_per_minute"

SETS = (
    create_scan_extractor("rhyme", "/aa /aabb /abab /abba /percent_of_lines /distinct_words", "mayer"),
    create_scan_extractor(
        "pos", "nouns verbs pronouns relative_pronouns prepositions adverbs articles modals adjectives", "mayer"
    ),
    create_scan_extractor("textstat", f"{_PUNCTUATION_NAMES} {_DIGIT_NAMES} {_RATIO_NAMES}", "mayer"),
)
