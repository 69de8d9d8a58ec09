"""Validate and analyse in-memory samples."""

from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from ...kernels import pcm
from ..base.errors import InputError, ParameterError
from ..base.sources import is_file
from .analysis import AudioResult, MissingSegmentsError, SampleSink
from .decoding.decoder import iter_needed_ranges
from .psychoacoustics import SEGMENT_SAMPLES
from .segmenter import validate_rate_range

type SinkFactory = Callable[[int, int | None], SampleSink]  # takes the sample rate and the length in samples, if known
MAX_CHANNEL_COUNT = 64
_SAMPLES_PER_CHUNK = 2**16  # small enough that a converted copy stays in cache


def validate_sample_rate(rate: Any) -> int:
    if rate is None:
        raise ParameterError("sample_rate is required with an array of samples, such as sample_rate=44100")
    if not isinstance(rate, Real) or not float(rate).is_integer():
        raise ParameterError(f"sample_rate must be an integer in Hz, not {rate!r}")
    return validate_rate_range(int(float(rate)))


def validate_samples(samples: Any) -> np.ndarray:
    """Return `samples` as an `(n, channels)` array."""
    if isinstance(samples, Iterator | Mapping):
        raise ParameterError(
            f"audio cannot be a {type(samples).__name__}; pass one array, or feed blocks to an AudioStream"
        )
    if is_file(samples):
        raise ParameterError("samples cannot be bytes or a file; for raw PCM, pass np.frombuffer(data, np.int16)")
    try:
        array = np.asarray(samples)
    except ValueError as error:
        raise ParameterError(f"cannot convert the samples to an array: {error}") from error
    if array.dtype.kind in "OSU":
        raise ParameterError(
            f"audio must be a path, the bytes of a file, an open file or an array of numbers, not {repr(samples)[:60]}"
        )
    if array.dtype.kind != "f" and array.dtype.name not in ("uint8", "int8", "uint16", "int16", "int32"):
        raise ParameterError(
            f"samples of type {array.dtype} have no known full scale; pass floats from -1 to 1, or int16 or int32 PCM"
        )
    if array.ndim not in (1, 2) or array.shape[1:] == (0,):
        raise ParameterError(f"samples must have the shape (n,) or (n, channels), not {array.shape}")
    if array.ndim == 2 and array.shape[1] > MAX_CHANNEL_COUNT:
        raise ParameterError(
            f"samples of shape {array.shape} appear to be channels-first, or exceed {MAX_CHANNEL_COUNT} channels; "
            "pass (n, channels), such as samples.T"
        )
    return array[:, None] if array.ndim == 1 else array


def validate_channel_count(previous_count: int | None, block: np.ndarray) -> int | None:
    """Return the stream's channel count. A changed count or a short, wide block indicates channels-first data."""
    length, channel_count = block.shape
    if length and (
        channel_count != (previous_count or channel_count)
        or (previous_count is None and length <= 2 and channel_count > 8)
    ):
        raise ParameterError(
            f"a block of shape {block.shape} appears to be channels-first, or changes the channel count; "
            "pass (n, channels)"
        )
    return channel_count if length else previous_count


def iter_mixable_chunks(samples: np.ndarray) -> Iterator[np.ndarray]:
    if samples.dtype in pcm.SAMPLE_TYPES and samples.flags.c_contiguous and samples.flags.aligned:
        # A segment at a time, so that the loudness meter and the mixer read it from memory only once.
        yield from (samples[start : start + SEGMENT_SAMPLES] for start in range(0, len(samples), SEGMENT_SAMPLES))
        return
    for start in range(0, len(samples), _SAMPLES_PER_CHUNK):
        chunk = samples[start : start + _SAMPLES_PER_CHUNK]
        if not chunk.flags.c_contiguous:
            chunk = np.ascontiguousarray(np.column_stack(list(chunk.T)))  # the fastest way to transpose
        if chunk.dtype.kind in "iu" and chunk.dtype not in pcm.SAMPLE_TYPES:
            full_scale = 2 ** (8 * chunk.itemsize - 1)
            chunk = chunk.astype(np.float64) / full_scale - (chunk.dtype.kind == "u")
        elif chunk.dtype not in pcm.SAMPLE_TYPES:
            chunk = chunk.astype(np.float64)
        yield chunk if chunk.flags.aligned else chunk.copy()


def feed_samples(sink: SampleSink, samples: np.ndarray) -> None:
    """Feed validated samples. After an invalid sample value, every later call raises too."""
    for chunk in iter_mixable_chunks(samples):
        sink.feed(chunk)
        check_sample_values(sink)


def create_invalid_samples_error() -> InputError:
    return InputError(
        f"the samples contain NaN, infinity or values beyond ±{pcm.MAX_AMPLITUDE:g}; floats must range from -1 to 1"
    )


def check_sample_values(sink: SampleSink) -> None:
    if sink.segmenter.invalid_count:
        raise create_invalid_samples_error()


def analyse_samples(samples: Any, rate: Any, create_sink: SinkFactory, *, seek: bool = False) -> AudioResult:
    """With `seek`, samples that no selected segment needs are not read."""
    array = validate_samples(samples)

    def run_analysis(expected_length: int | None) -> AudioResult:
        sink = create_sink(validate_sample_rate(rate), expected_length)
        for start, stop in iter_needed_ranges(sink.segmenter, len(array), len(array)) if seek else [(0, len(array))]:
            feed_samples(sink, array[start:stop])
        return sink.compute_result()

    try:
        return run_analysis(len(array))
    except MissingSegmentsError:
        return run_analysis(None)
