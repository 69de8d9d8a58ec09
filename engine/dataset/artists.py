"""Normalize artist names to keys that ignore case, accents, punctuation and guest artists."""

import re

import numpy as np

from ..base.labels import fold_name
from ..store.reader import StoreReader

_COLLABORATION_SEPARATOR = re.compile(r"\s+[(\[]?(?:feat|ft|featuring|with|vs|and|x)\b\.?\s|\s*[&,;]|\s+[/+]\s")


_UNKNOWN_NAME_PATTERN = re.compile(
    r"[<(\[]?(|unknown( artist| album)?|various( artists)?|v[./]?a\.?|n/a|no (artist|album))[>)\]]?"
)


# Content that more artists than this share is a placeholder, such as "lyrics not available".
_MAX_ARTISTS_PER_CONTENT = 5


def get_name_key(name: str | None) -> str | None:
    return None if _UNKNOWN_NAME_PATTERN.fullmatch(normalized_name := fold_name(name)) else normalized_name


def get_lead_artist(name: str | None) -> str | None:
    """Return the normalized first artist of a collaboration."""
    normalized_name = get_name_key(name)
    return normalized_name and (
        _COLLABORATION_SEPARATOR.split(normalized_name, maxsplit=1)[0].removeprefix("the ") or normalized_name
    )


def read_lead_artists(store: StoreReader, rows: np.ndarray) -> list[str | None]:
    artists = store.read_column("artist")
    names = [artists[row] for row in rows]
    lead_artist_by_name = {name: get_lead_artist(name) for name in set(names)}
    return [lead_artist_by_name[name] for name in names]


def detect_placeholders(content_ids: np.ndarray, owner_ids: np.ndarray, has_owner: np.ndarray) -> np.ndarray:
    content_id_per_owner = np.unique(np.column_stack([content_ids, owner_ids])[has_owner], axis=0)[:, 0]
    return np.bincount(content_id_per_owner, minlength=len(content_ids))[content_ids] > _MAX_ARTISTS_PER_CONTENT
