"""The set `terms`: a song's term counts, as a sparse vector of variable length."""

from operator import methodcaller

from ...extractor.feature_set import TERMS
from .scanned import create_scan_extractor

TERM_COUNTS_EXTRACTOR = create_scan_extractor(TERMS, "").replace_fields(
    compute=methodcaller("get_term_counts"), family=TERMS
)
