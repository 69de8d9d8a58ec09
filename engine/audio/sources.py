"""Analyse audio passed directly: a path, bytes, an open file, or samples and their rate."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ..base.errors import ParameterError
from ..base.settings import Settings
from ..base.sources import is_file, open_source
from ..extractor.interface import Extractor
from .analysis import AudioAnalysis, AudioResult
from .containers.tags import AudioTags
from .samples import SinkFactory, analyse_samples
lazy from .audio_file import AudioFile  # samples need no decoder


def analyse_with_sink(
    source: Any,
    rate: Any,
    create_sink: SinkFactory,
    *,
    seek: bool = False,
    with_tags: bool = False,
    encoding: str | None = None,
) -> tuple[AudioResult, AudioTags]:
    if not is_file(source):
        return analyse_samples(source, rate, create_sink, seek=seek), AudioTags()
    if rate is not None:
        raise ParameterError("sample_rate applies only to an array of samples; omit it for a file or its bytes")
    with open_source(source) as file:
        audio_file = AudioFile(file)
        return audio_file.analyse(create_sink, seek=seek), audio_file.read_tags(encoding) if with_tags else AudioTags()


def analyse_audio(source: Any, rate: Any, extractors: Sequence[Extractor], settings: Settings) -> AudioResult:
    create_sink = partial(AudioAnalysis, extractors, settings)
    return analyse_with_sink(source, rate, create_sink, seek=settings.reads_partially)[0]


def analyse_with_tags(
    source: Any, rate: Any, extractors: Sequence[Extractor], settings: Settings, encoding: str | None
) -> tuple[AudioResult, AudioTags]:
    create_sink = partial(AudioAnalysis, extractors, settings)
    return analyse_with_sink(
        source, rate, create_sink, seek=settings.reads_partially, with_tags=True, encoding=encoding
    )
