"""A song's tempo, key and loudness in human-readable form."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..base.result import Result
from ..base.settings import SILENT_LUFS
from .keys import format_key
lazy from ..store.reader import StoreReader

SET_BY_FIELD = {"bpm": "tempo", "key": "key", "lufs": "loudness"}
DESCRIPTION_SETS = tuple(SET_BY_FIELD.values())
DESCRIPTION_FIELDS = ("id", "path", "artist", "title", "duration", "bpm", "key", "lufs", "notes")
MIN_CONFIDENCE = 0.005
MIN_PROBABILITY = 0.7  # at least 85% of the tempo and key estimates with this confidence or more are correct


class Description(Result):
    """A song's tempo, key and loudness, from `describe`: a dict whose keys are also attributes.

    Attributes
    ----------
    id : str
    path, artist, title : str or None
    duration : float or None
        In seconds.
    bpm : float or None
        None if no beat is detected.
    key : str or None
        Such as "A minor", or "8A" in Camelot notation. None if no key is detected.
    lufs : float or None
        The integrated loudness. None for silence.
    notes : list of str
        The store's notes, and "unsure of the tempo" or "unsure of the key".
    error : str or None
        The reason that the song's file failed. Present only on failure.

    Examples
    --------
    >>> song = mm.describe("examples/dance/last-tram.mp3")[0]
    >>> song.bpm == song["bpm"]
    True
    """

    id: str
    path: str | None
    artist: str | None
    title: str | None
    duration: float | None
    bpm: float | None
    key: str | None
    lufs: float | None
    notes: list[str]
    error: str | None


def format_duration(seconds: float | None) -> str:
    return "" if seconds is None else "{}:{:02}".format(*divmod(round(seconds), 60))


def format_lufs(lufs: float | None) -> str:
    return "" if lufs is None else f"{lufs:.1f} LUFS"


def build_description(
    features: Mapping[str, Any], notes: Sequence[str], key_notation: str = "standard", **metadata: Any
) -> Description:
    """`features` holds a subset of `DESCRIPTION_SETS`, and is empty for a song without audio."""
    description = Description(dict.fromkeys(DESCRIPTION_FIELDS), **metadata, notes=[*notes])
    if description["duration"] is not None:
        description["duration"] = round(description["duration"], 3)
    if not features and "error" not in description:
        description["notes"].append("no audio")
    confidences = {}
    if "tempo" in features:
        bpm, confidences["tempo"] = map(float, features["tempo"])
        description["bpm"] = round(bpm, 1) if confidences["tempo"] >= MIN_CONFIDENCE else None
    if "key" in features:
        tonic, is_minor, confidences["key"], _ = map(float, features["key"])
        if confidences["key"] >= MIN_CONFIDENCE:
            description["key"] = format_key(tonic, is_minor, key_notation)
    if "loudness" in features and (lufs := float(features["loudness"][0])) > SILENT_LUFS:
        description["lufs"] = round(lufs, 2)
    description["notes"] += [
        f"unsure of the {name}"
        for name, confidence in confidences.items()
        if MIN_CONFIDENCE <= confidence < MIN_PROBABILITY
    ]
    return description


def describe_store(store: StoreReader, key_notation: str = "standard") -> list[Description]:
    store.require_sets(DESCRIPTION_SETS)
    paths = store.find_source_paths(store.ids)
    songs = store.to_arrow(["id", "artist", "title", "duration", "notes", *DESCRIPTION_SETS]).to_pylist()
    descriptions = []
    for song in songs:
        features = {name: song.pop(name) for name in DESCRIPTION_SETS}
        descriptions.append(
            build_description(
                features if all(features.values()) else {},
                path=paths.get(song["id"]),
                key_notation=key_notation,
                **song,
            )
        )
    return descriptions
