"""The interface through which every feature set is computed, built-in or user-defined."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

lazy import numpy as np

from ..base.errors import InputError, ParameterError
from .feature_set import SEGMENTS_SUFFIX, STATISTICS, FeatureSet, combine_names
lazy from .code_hash import compute_code_hash

# Aliases, so that the dataclasses do not load NumPy when they evaluate their annotations.
type ArrayFunction = Callable[[np.ndarray], np.ndarray]
type Reduction = Callable[[np.ndarray, int], np.ndarray]
PER_SEGMENT_POOLING = "each"  # the pooling that keeps every segment
TIMELINE_POOLING = "timeline"  # the pooling over all decoded audio, including the start and end that `skip` excludes
_POOLED_STATISTICS: dict[str | None, tuple[str, ...]] = {"statistics": STATISTICS, "mean_std": ("mean", "std")}
_POOLED_SHAPES: dict[str | None, str] = {PER_SEGMENT_POOLING: "segments", TIMELINE_POOLING: "codes"}


def _do_nothing() -> None:
    pass


class ExtractorError(InputError):
    """An extractor's function failed on one song."""


@dataclass(frozen=True, eq=False, repr=False)
class Extractor:
    """A feature set and how to compute it. `docs/extending.md` describes the fields."""

    name: str
    compute: Callable[..., Any]
    modality: Literal["audio", "lyrics"]
    values: tuple[str, ...]  # the names of `compute`'s outputs, before pooling
    needs: str
    revision: int = 1
    sample_rate: int | None = None
    pooling: str | None = None  # None: `compute` receives the whole song
    family: str | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    batched: bool = False  # `compute` takes a stack of segments, and returns a row for each
    # Called before the first song that needs this set. An exception aborts the run instead of failing every song.
    prepare: Callable[[], object] = field(default_factory=lambda: _do_nothing)
    frame_rate: float | None = None  # if set, the result has one row per frame; 0 means irregular frame times

    def __repr__(self) -> str:
        return f"<Extractor {self.name}: {self.modality}, {len(self.values)} values, revision {self.revision}>"

    @cached_property
    def feature_set(self) -> FeatureSet:
        statistics = _POOLED_STATISTICS.get(self.pooling)
        values = combine_names(statistics, self.values) if statistics else self.values
        input_parameters: dict[str, Any] = {
            "needs": self.needs,
            "sample_rate": self.sample_rate,
            "pooling": self.pooling,
        }
        shape: Any = _POOLED_SHAPES.get(self.pooling, "vector" if values else "counts")
        if self.frame_rate is not None:
            input_parameters["frame_rate"], shape = self.frame_rate, "frames"
        return FeatureSet(
            self.name,
            self.modality,
            values,
            self.revision,
            self.family or self.name,
            input_parameters | dict(self.parameters),
            shape,
            isinstance(self, BuiltInExtractor),
            None if self._is_library_function else compute_code_hash(self.compute),
        )

    @property
    def _is_library_function(self) -> bool:
        """Whether the function belongs to this library, which increments `revision` when it changes."""
        function = getattr(self.compute, "func", self.compute)
        return isinstance(self, BuiltInExtractor) or str(getattr(function, "__module__", "")).startswith(
            "mmengine_music.engine."
        )

    def replace_fields(self, **changes: Any) -> Extractor:
        return Extractor(**{name: getattr(self, name) for name in Extractor.__dataclass_fields__} | changes)

    def apply_preset(self, preset: str) -> Extractor:
        return self

    def to_per_segment(self) -> Extractor:
        """Return a variant of this set that keeps each segment's values."""
        is_whole_song = (
            self.needs in ("channels", "meter") or self.pooling == TIMELINE_POOLING or self.frame_rate is not None
        )
        if self.modality != "audio" or is_whole_song or self.pooling in _POOLED_STATISTICS:
            raise ParameterError(f"the set {self.name!r} has no per-segment values")
        return self.replace_fields(name=self.name + SEGMENTS_SUFFIX, pooling=PER_SEGMENT_POOLING)

    def apply(self, data: Any, *args: Any) -> np.ndarray:
        """Call `compute` on a copy of `data`, which it may mutate, and validate the result."""
        expected_shape = (len(data), len(self.values)) if self.batched else (len(self.values),)
        try:
            output = self.compute(data if isinstance(data, str) else data.copy(), *args, **self.parameters)
        except (Exception, SystemExit) as error:
            raise ExtractorError(f"the extractor {self.name} raised {type(error).__name__}: {error!s:.300}") from error
        try:
            values = np.atleast_1d(output)
        except TypeError, ValueError, RuntimeError:
            values = np.array([None])
        if values.dtype.kind not in "biuf":
            raise ExtractorError(f"the extractor {self.name} returned {output!r:.60}, expected a numeric vector")
        if self.frame_rate is not None:
            values = values[:, None] if values.ndim == 1 and len(self.values) == 1 else values
            expected_shape = (len(values), len(self.values))
        if values.shape != expected_shape:
            raise ExtractorError(f"the extractor {self.name} returned shape {values.shape}, expected {expected_shape}")
        if (np.abs(values.astype(np.float64)) > np.finfo(np.float32).max).any():
            raise ExtractorError(
                f"the extractor {self.name} returned an infinite value; return NaN for a missing value"
            )
        return values.astype(np.float32)

    def apply_to_segments(self, segments: np.ndarray) -> np.ndarray:
        return self.apply(segments) if self.batched else np.array([self.apply(segment) for segment in segments])


@dataclass(frozen=True, eq=False, repr=False)
class BuiltInExtractor(Extractor):
    """A built-in extractor. Its output is not validated. `used_by` lists the consumers that select it by default."""

    batched: bool = True
    group: str | None = None
    weight: float = 1  # the family's weight in `auto`, relative to the other families of the same modality
    used_by: tuple[str, ...] = ("extract", "auto", "similar")
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # the fields that a preset changes
    # Reduces a segment's spectra blocks and frame count to an array that is buffered until the song's level is known.
    # The array is then scaled by the normalization gain, so it must be proportional to power.
    reduction: Reduction | None = None
    # For the pooling "summary": maps the intermediate rows from `compute`, for any number of segments, to the values.
    summary: ArrayFunction | None = None
    # Maps rows of values to the coordinates that `similar` compares, such as values that ignore the song's level.
    to_coordinates: ArrayFunction = lambda values: values
    # Maps a value name to the name of a group of interchangeable values, whose importance is measured together.
    value_group: Callable[[str], str] = lambda value_name: value_name.partition(".")[0]

    def replace_fields(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def apply_preset(self, preset: str) -> Self:
        changes = dict(self.presets.get(preset, {}))
        if self.pooling == PER_SEGMENT_POOLING:
            changes.pop("pooling", None)
        return self.replace_fields(**changes) if changes else self

    def apply(self, data: Any, *args: Any) -> Any:
        return self.compute(data, *args)
