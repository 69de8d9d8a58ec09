"""The description of a feature set in a store or a model. It is plain data, so loading it runs no code."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ..base.errors import ParameterError

STATISTICS = ("mean", "variance", "skewness", "kurtosis", "median", "min", "max")
TERMS = "terms"  # the word counts from which bags of words are built
# The fingerprints of a song's start and of the whole song, for duplicate detection.
# They belong to no group, and are hidden from set listings.
FINGERPRINT, SONG_FINGERPRINT = FINGERPRINTS = "fingerprint", "song_fingerprint"
EMBEDDING = "embedding"  # the family of a pretrained model's sets
SEGMENTS_SUFFIX = "_segments"
MAX_VALUE_COUNT = 1_000_000


@dataclass(frozen=True)
class FeatureSet:
    name: str
    modality: Literal["audio", "lyrics", "attached"]
    values: tuple[str, ...]
    revision: int = 1
    family: str = ""  # the sets of one family share one weight in `auto` and `similar`
    parameters: dict[str, Any] = field(default_factory=dict)  # all other settings that affect the feature values
    shape: Literal["vector", "counts", "segments", "frames", "codes"] = "vector"
    is_built_in: bool = False
    code_hash: str | None = None  # the hash of a user-defined extractor's function

    @property
    def columns(self) -> list[str]:
        return [f"{self.name}.{value}" for value in self.values]


def combine_names(outer_names: Iterable[str], inner_names: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{outer}.{inner}" for outer in outer_names for inner in inner_names)


def generate_numbered_names(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number:0{max(len(str(count)), 2)}}" for number in range(1, count + 1))


def is_fitted(name: str) -> bool:
    """Return whether the set is built from `terms` with a vocabulary fitted on the training songs."""
    return name == "genre_words" or re.fullmatch(r"bow[1-9][0-9]{0,6}", name) is not None


def get_stored_set_names(names: Iterable[str]) -> tuple[str, ...]:
    """Return the store columns that the sets in `names` are read from."""
    return tuple(dict.fromkeys(TERMS if is_fitted(name) else name for name in names))


def validate_value_names(values: object) -> tuple[str, ...]:
    if isinstance(values, int) and not isinstance(values, bool) and 0 < values <= MAX_VALUE_COUNT:
        return generate_numbered_names("value", values)
    names = tuple(values) if isinstance(values, Iterable) and not isinstance(values, str) else ()
    if not 0 < len(names) <= MAX_VALUE_COUNT or not all(isinstance(name, str) and name for name in names):
        raise ParameterError(
            f"values must be a list of names or their count, up to {MAX_VALUE_COUNT:,}, not {values!r:.60}"
        )
    if len(set(names)) < len(names):
        raise ParameterError(f"values contains duplicate names: {names!r:.60}")
    return tuple(map(str, names))
