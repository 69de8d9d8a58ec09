"""Internal and near rhyme, alliteration, stress and repetition."""

from .scanned import create_scan_extractor

FLOW = create_scan_extractor(
    "flow",
    "/internal_rhyme /aligned_syllables /multi_syllable_rhyme /near_rhyme /consonance /alliteration "
    "/stress_alternation stressed_syllables /repeated_lines /longest_repeat /top_line "
    "/repeated_verses repeated_pairs",
)
