"""Generation of unique ids."""

import itertools
from collections.abc import Callable


def make_unique_id(preferred_id: str, fallback_id: str, is_taken: Callable[[str], bool]) -> str:
    numbered_ids = (f"{fallback_id}#{number}" for number in itertools.count(2))
    return next(itertools.filterfalse(is_taken, itertools.chain([preferred_id, fallback_id], numbered_ids)))
