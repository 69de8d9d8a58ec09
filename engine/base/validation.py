"""Argument validation."""

import os
import re
from collections.abc import Callable, Mapping, Sequence, Set
from numbers import Integral
from typing import Any
lazy from concurrent.futures import ThreadPoolExecutor

from .errors import ParameterError
from .sources import is_file


def validate_integer(name: str, value: Any, min_value: int, max_value: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not min_value <= int(value) <= max_value:
        raise ParameterError(f"{name} must be an integer from {min_value} to {max_value:,}, not {value!r}")
    return int(value)


def resolve_thread_count(threads: int | None) -> int:
    if threads is not None:
        return validate_integer("threads", threads, 1, 1024)
    return os.process_cpu_count() or 1


def map_in_threads(function: Callable[[Any], Any], items: Sequence[Any], thread_count: int) -> list[Any]:
    if thread_count == 1 or len(items) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(thread_count) as pool:
        return list(pool.map(function, items))


def validate_shard(shard: Any) -> tuple[int, int] | None:
    if shard is None:
        return None
    text = "/".join(map(str, shard)) if isinstance(shard, tuple | list) else str(shard)
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or int(match[1]) >= int(match[2]):
        raise ParameterError(f"shard must be I/N with I from 0 to N - 1, such as 0/4, not {shard!r}")
    return int(match[1]), int(match[2])


def to_song_list(X: Any) -> list[Any]:
    """Return one item per song, from a sequence or a single-column table."""
    if is_file(X) or not hasattr(X, "__iter__"):
        raise ParameterError("expected a list of songs; wrap a single song in a list")
    if isinstance(X, Mapping | Set):
        hint = "pass list(songs.values())" if isinstance(X, Mapping) else "sets are unordered, so pass sorted(songs)"
        raise ParameterError(f"expected a list of songs, not a {type(X).__name__}; {hint}")
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) == 2 and shape[1] == 1:
        return list(X.to_numpy()[:, 0] if hasattr(X, "columns") else X[:, 0])
    if hasattr(X, "columns"):
        raise ParameterError(f"the table has {len(X.columns)} columns; select the one that contains the songs")
    return X.tolist() if len(shape) == 1 and hasattr(X, "tolist") else list(X)
