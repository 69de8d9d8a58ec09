"""Decoding alone: the upper bound on extraction throughput."""

from typing import cast

from ..audio.audio_file import AudioFile
from ..audio.segmenter import Segmenter
from ..base.raw_files import open_regular_file


class _SampleCounter:
    """A `Segmenter` stub that requests every sample and discards it."""

    length, layout = 0, None

    def find_next_needed_sample(self, limit: int) -> int:
        return self.length

    def find_needed_end(self, limit: int) -> int:
        return limit

    def skip_to(self, position: int) -> None:
        self.length = position


def decode_file(path: str) -> float:
    """Decode `path` with the fastest available decoder, and return its duration in seconds."""
    with open_regular_file(path) as file:
        decoder, counter = next(AudioFile(file).iter_decoders()), _SampleCounter()
        for block in decoder.decode_blocks(cast(Segmenter, counter)):
            counter.length += len(block)
        return counter.length / decoder.rate
