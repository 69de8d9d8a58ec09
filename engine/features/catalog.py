"""The feature sets of a store, a model or a call, and the parsing of set names."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ..base.errors import MusicError, ParameterError
from ..extractor.feature_set import FINGERPRINTS, SEGMENTS_SUFFIX, TERMS, FeatureSet, is_fitted
from ..extractor.interface import Extractor
from . import embeddings
from .built_in import BUILT_IN_EXTRACTORS

FeatureSelection = str | Extractor | Sequence[str | Extractor]

_VECTOR_EXTRACTORS = [
    extractor
    for extractor in BUILT_IN_EXTRACTORS.values()
    if extractor.feature_set.shape == "vector" and extractor.name not in FINGERPRINTS
]
AUDIO_SETS, LYRICS_SETS = (
    tuple(extractor.name for extractor in _VECTOR_EXTRACTORS if extractor.modality == modality)
    for modality in ("audio", "lyrics")
)
_MODALITIES_BY_GROUP = {"audio": ("audio",), "lyrics": ("lyrics",), "all": ("audio", "lyrics", "attached")}
GROUPS = {
    **{
        group: tuple(extractor.name for extractor in _VECTOR_EXTRACTORS if extractor.group == group)
        for group in dict.fromkeys(extractor.group for extractor in _VECTOR_EXTRACTORS if extractor.group)
    },
    "audio": AUDIO_SETS,
    "lyrics": LYRICS_SETS,
    "all": (*AUDIO_SETS, *LYRICS_SETS),
}
DEFAULT_SETS = tuple(name for name, extractor in BUILT_IN_EXTRACTORS.items() if "extract" in extractor.used_by)
# The store's built-in columns, and the column names that the store's readers add to their results.
_RESERVED_NAMES = ("id", "path", "label", "artist", "title", "album", "genre_tag", "duration", "notes", "time")


def split_features(features: FeatureSelection) -> list[str | Extractor]:
    """Split `features` into extractors and single names. Names are separated by `+` or commas."""
    is_sequence = isinstance(features, Iterable) and not isinstance(features, str | Mapping)
    parts: list[Any] = list(features) if is_sequence else [features]  # type: ignore[arg-type]
    if not all(isinstance(part, str | Extractor) for part in parts):
        raise ParameterError(f"features must be names such as 'ssd+rh', or Extractors, not {features!r:.80}")
    items: list[str | Extractor] = []
    for part in parts:
        items += re.findall(r"[^+,\s]+", part.lower()) if isinstance(part, str) else [part]
    if not items:
        raise ParameterError("features is empty; pass set names such as 'ssd+rh'")
    return items


def split_feature_names(features: FeatureSelection) -> list[str]:
    return [item if isinstance(item, str) else item.name for item in split_features(features)]


def is_reserved(name: str) -> bool:
    return (
        name in (*BUILT_IN_EXTRACTORS, *embeddings.MODALITIES, *GROUPS, *_RESERVED_NAMES)
        or is_fitted(name)
        or name.endswith(SEGMENTS_SUFFIX)
    )


def validate_set_name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name):
        raise ParameterError(
            f"a set name must consist of lower-case letters, digits and _, such as 'rolloff', not {name!r:.80}"
        )
    if is_reserved(name):
        raise ParameterError(f"the name {name!r} is reserved for a built-in set or column; choose another name")
    return name


def create_unknown_set_error(name: str, custom_names: Iterable[str]) -> MusicError:
    known_names = ", ".join(
        name
        for name in dict.fromkeys(
            [
                *BUILT_IN_EXTRACTORS,
                *embeddings.MODALITIES,
                *custom_names,
                "bowN (such as bow500)",
                "genre_words",
                *GROUPS,
            ]
        )
        if name not in FINGERPRINTS
    )
    return ParameterError(f"no feature set {name!r}; choose from {known_names}")


def find_built_in(name: str) -> Extractor | None:
    base_extractor = BUILT_IN_EXTRACTORS.get(name.removesuffix(SEGMENTS_SUFFIX))
    return base_extractor.to_per_segment() if base_extractor and name.endswith(SEGMENTS_SUFFIX) else base_extractor


class Catalog(Mapping[str, FeatureSet]):
    """Feature sets by name, in insertion order."""

    def __init__(self, sets: Iterable[FeatureSet]) -> None:
        self._sets = {feature_set.name: feature_set for feature_set in sets}

    def __getitem__(self, name: str) -> FeatureSet:
        return self._sets[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._sets)

    def __len__(self) -> int:
        return len(self._sets)

    def parse(self, features: FeatureSelection) -> tuple[str, ...]:
        """Return unique set names in the order given. `audio`, `lyrics` and `all` expand to this catalog's sets."""
        names = dict.fromkeys(name for token in split_feature_names(features) for name in self._expand_group(token))
        for name in names:
            if (
                name not in self._sets
                and name not in (*BUILT_IN_EXTRACTORS, *embeddings.MODALITIES)
                and not is_fitted(name)
            ):
                raise create_unknown_set_error(name, self)
        return tuple(names)

    def _expand_group(self, token: str) -> Sequence[str]:
        if token not in _MODALITIES_BY_GROUP:
            return GROUPS.get(token, (token,))
        available_sets = [name for name in self.get_vector_sets() if self[name].modality in _MODALITIES_BY_GROUP[token]]
        return [*(name for name in GROUPS[token] if name in available_sets), *available_sets] or GROUPS[token]

    def get_vector_sets(self) -> list[str]:
        return [name for name in self.get_visible_sets() if self[name].shape == "vector"]

    def get_visible_sets(self) -> list[str]:
        return [name for name in self._sets if name not in FINGERPRINTS]

    def get_modality(self, name: str) -> str:
        return (self._sets.get(name) or BUILT_IN_EXTRACTORS.get(name) or BUILT_IN_EXTRACTORS[TERMS]).modality

    def get_modalities(self, names: Iterable[str]) -> list[str]:
        return sorted(set(map(self.get_modality, names)))

    def get_columns(self, names: Iterable[str]) -> list[str]:
        return [column for name in names for column in self[name].columns]

    def get_width(self, names: Iterable[str]) -> int:
        return sum(len(self[name].values) for name in names)

    def get_default_sets(self, consumer: str) -> list[str]:
        """Return the default sets of `consumer` ("auto" or "similar"), without attached sets, which new songs lack."""
        computed_sets = [
            name for name in self if self[name].shape in ("vector", "counts") and self[name].modality != "attached"
        ]
        return [
            name
            for name in computed_sets
            if not self[name].is_built_in or consumer in BUILT_IN_EXTRACTORS[name].used_by
        ]

    def get_fallback_sets(self) -> list[str]:
        """Return the audio sets to use if the defaults are missing: those in the default families, or else all."""
        default_families = {
            extractor.feature_set.family for extractor in _VECTOR_EXTRACTORS if "auto" in extractor.used_by
        }
        audio_sets = [
            name for name in self.get_vector_sets() if self[name].modality == "audio" and self[name].is_built_in
        ]
        return [name for name in audio_sets if self[name].family in default_families] or audio_sets

    def compute_weights(self, names: Sequence[str]) -> dict[str, float]:
        """Return weights that sum to 1. A family's weight is divided equally among its sets."""
        families = [self[name].family for name in names]
        weight_by_family = {
            self[name].family: BUILT_IN_EXTRACTORS[name].weight if self[name].is_built_in else 1 for name in names
        }
        total_weight = sum(weight_by_family.values())
        return {
            name: weight_by_family[family] / (families.count(family) * total_weight)
            for name, family in zip(names, families, strict=True)
        }

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {"name": feature_set.name, "revision": feature_set.revision}
            if feature_set.is_built_in
            else asdict(feature_set)
            for feature_set in self.values()
        ]

    @classmethod
    def from_json(cls, set_descriptions: Iterable[Mapping[str, Any]]) -> Catalog | None:
        """Restore a catalog. Return None if a built-in set is unknown or has a newer revision than this version's."""
        sets = []
        for description in set_descriptions:
            if "modality" in description:
                sets.append(FeatureSet(**{**description, "values": tuple(description["values"])}))
            elif (extractor := find_built_in(description["name"])) and extractor.revision >= description["revision"]:
                sets.append(extractor.feature_set)
            else:
                return None
        return cls(sets)
