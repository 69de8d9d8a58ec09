"""Normalize the case, accents and punctuation of labels and artist names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

_AND_PATTERN = re.compile(r"\s*&\s*|\band\b|'n'?|\bn'")
# Matches punctuation between a letter and a letter or digit. In "-1", "1.5", "A-" and "C#", punctuation is significant.
_SEPARATOR_PATTERN = re.compile(r"(?<=[^\W\d])[ ./'’‐–-]+(?=\w)|(?<=\d)[ ./'’‐–-]+(?=[^\W\d])")


def fold_name(name: str | None) -> str:
    decomposed_name = unicodedata.normalize("NFKD", name or "")
    return " ".join(re.sub("[\u0300-\u036f]", "", decomposed_name).casefold().replace("_", " ").split())


def get_class_key(label: str) -> str:
    """Return the same key for "Hip-Hop", "Hip Hop" and "hiphop", and for "R&B" and "RnB"."""
    return _SEPARATOR_PATTERN.sub("", " ".join(_AND_PATTERN.sub(" n ", fold_name(label)).split()))


def find_canonical_spellings(label_counts: Mapping[str, int]) -> dict[str, str]:
    """Map each label to the most frequent spelling of its class."""
    spelling_by_key: dict[str, str] = {}
    key_by_label = {label: get_class_key(label) for label in label_counts}
    for label in sorted(label_counts, key=lambda label: (-label_counts[label], label)):
        spelling_by_key.setdefault(key_by_label[label], label)
    return {label: spelling_by_key[key] for label, key in key_by_label.items()}


def canonicalize_labels(labels: Iterable[str | None]) -> list[str | None]:
    label_list = list(labels)
    canonical_spellings = find_canonical_spellings(Counter(filter(None, label_list)))
    return [canonical_spellings.get(label or "") for label in label_list]


def join_names(names: Iterable[str]) -> str | None:
    """Concatenate `names` in their original order, because the first is the primary artist."""
    return "; ".join(dict.fromkeys(names)) or None


def join_classes(labels: Iterable[str]) -> str | None:
    """Concatenate `labels` in sorted order, because their order is not significant and differs between formats."""
    return join_names(sorted(labels, key=lambda label: (label.casefold(), label)))
