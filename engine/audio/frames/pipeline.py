"""Stream a song through frame extractors. Extractors with equal parameters share resampling and spectra."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
lazy import soxr

from ....kernels import pcm
from ....kernels.filter_bank import transpose_blocks
from ....kernels.lanes import LANE_COUNT
from ...base.errors import InputError
from ...extractor.frame_extractor import FrameExtractor, StftConfig
from ...extractor.interface import ExtractorError
from ..channels import compute_mix_weights
from .buffer import FrameBuffer
from .stft import SpectrumChunk, StreamingStft
from .transforms import create_transform

_MIX_CHUNK_LENGTH = 2**17  # small enough that the mono samples stay in the cache
_MAX_FLOAT16 = float(np.finfo(np.float16).max)


class _FrameCollector:
    def __init__(self, extractor: FrameExtractor, expected_frame_count: int, *, may_use_disk: bool) -> None:
        self._extractor, self._may_use_disk = extractor, may_use_disk
        self._transform = create_transform(extractor.stft_config, extractor.parameters)
        self._expected_row_count, self._frame_count = expected_frame_count + LANE_COUNT, 0
        self._first_pass_buffer: FrameBuffer | None = None
        dtype = np.float32 if extractor.pooling else extractor.parameters["dtype"]
        self._output = FrameBuffer(len(extractor.values), dtype, self._expected_row_count, may_use_disk=may_use_disk)

    def add_chunk(self, chunk: SpectrumChunk) -> None:
        blocks = self._transform.transform(chunk)
        self._frame_count += chunk.frame_count
        if not self._transform.needs_second_pass:
            self._append_output(blocks)
            return
        if self._first_pass_buffer is None:
            self._first_pass_buffer = FrameBuffer(
                blocks.shape[1], np.float32, self._expected_row_count, may_use_disk=self._may_use_disk
            )
        self._first_pass_buffer.allocate(len(blocks) * LANE_COUNT).reshape(blocks.shape)[:] = blocks

    def finish(self) -> np.ndarray:
        if not self._frame_count:
            raise InputError(f"the audio is shorter than one frame of {self._extractor.name}, which has center=False")
        for rows in self._first_pass_buffer.iter_chunks() if self._first_pass_buffer else ():
            self._append_output(self._transform.finalize(rows.reshape(-1, rows.shape[1], LANE_COUNT)))
        return self._compute_mean_and_std() if self._extractor.pooling else self._output.to_array(self._frame_count)

    def _append_output(self, blocks: np.ndarray) -> None:
        rows = self._output.allocate(len(blocks) * LANE_COUNT)
        if rows.dtype == np.float32:
            transpose_blocks(blocks, rows)
            return
        if blocks.max() > _MAX_FLOAT16:
            raise ExtractorError(f"{self._extractor.name} exceeds the range of float16; use scale='db' or float32")
        transpose_blocks(blocks, float32_rows := np.empty(rows.shape, np.float32))
        rows[:] = float32_rows

    def _compute_mean_and_std(self) -> np.ndarray:
        moment_sums, remaining_frame_count = np.zeros((2, len(self._extractor.values))), self._frame_count
        for chunk in self._output.iter_chunks():
            rows = chunk[:remaining_frame_count].astype(np.float64)
            moment_sums += rows.sum(axis=0), np.einsum("ij,ij->j", rows, rows)
            remaining_frame_count -= len(rows)
        mean, mean_square = moment_sums / self._frame_count
        return np.concatenate([mean, np.sqrt(np.maximum(mean_square - mean**2, 0))]).astype(np.float32)


class _Resampler:
    """A streaming resampler whose output equals that of `librosa.resample`."""

    def __init__(self, source_rate: int, target_rate: int) -> None:
        self._stream = soxr.ResampleStream(source_rate, target_rate, 1)
        self._rate_ratio, self._input_length, self._output_length = target_rate / source_rate, 0, 0

    def resample(self, samples: np.ndarray, *, is_last: bool) -> np.ndarray:
        output = self._stream.resample_chunk(samples, last=is_last)
        self._input_length += len(samples)
        self._output_length += len(output)
        if not is_last:
            return output
        length = max(len(output) + math.ceil(self._input_length * self._rate_ratio) - self._output_length, 0)
        return np.pad(output[:length], (0, max(length - len(output), 0)))


class FramePipeline:
    def __init__(
        self,
        extractors: Sequence[FrameExtractor],
        rate: int,
        expected_length: int | None,
        *,
        gain: float = 1,
        may_use_disk: bool = False,
    ) -> None:
        """With `may_use_disk`, long outputs are stored in a temporary file."""
        self._gain, self._length = gain, 0
        self._collectors: dict[str, _FrameCollector] = {}
        self._branches: dict[StftConfig, tuple[StreamingStft, list[_FrameCollector]]] = {}
        for extractor in extractors:
            config = extractor.stft_config
            expected_frame_count = (expected_length or 0) * config.sample_rate // rate // config.hop_length + 2
            collector = _FrameCollector(extractor, expected_frame_count, may_use_disk=may_use_disk)
            self._collectors[extractor.name] = collector
            if config not in self._branches:
                self._branches[config] = StreamingStft(config), []
            self._branches[config][1].append(collector)
        rates = {config.sample_rate for config in self._branches} - {rate}
        self._resamplers = {target_rate: _Resampler(rate, target_rate) for target_rate in rates}

    def feed(self, block: np.ndarray) -> int:
        """Consume `(n, channels)` samples. Return the number of invalid samples, which are replaced by 0."""
        block, invalid_count = pcm.to_read_only(block), 0
        weights = compute_mix_weights(block.shape[1], None, as_stereo=False)  # the mean, as in librosa
        scale, mono = (
            self._gain / pcm.get_full_scale(block),
            np.empty((2, min(len(block), _MIX_CHUNK_LENGTH)), np.float32),
        )
        for start in range(0, len(block), _MIX_CHUNK_LENGTH):
            chunk = block[start : start + _MIX_CHUNK_LENGTH]
            side = mono[1] if block.shape[1] > 2 else mono[1, :0]
            invalid_count += pcm.mix_channels(chunk, scale, weights, mono[0], side)
            self._feed_mono(mono[0, : len(chunk)], is_last=False)
        self._length += len(block)
        return invalid_count

    def finish(self) -> dict[str, np.ndarray]:
        """Call once, after the last block."""
        if not self._length:
            raise InputError("the audio has no samples")
        self._feed_mono(np.zeros(0, np.float32), is_last=True)
        for stft, collectors in self._branches.values():
            _distribute_chunks(stft.finish(), collectors)
        return {name: collector.finish() for name, collector in self._collectors.items()}

    def _feed_mono(self, samples: np.ndarray, *, is_last: bool) -> None:
        samples_by_rate = {
            rate: resampler.resample(samples, is_last=is_last) for rate, resampler in self._resamplers.items()
        }
        for config, (stft, collectors) in self._branches.items():
            _distribute_chunks(stft.feed(samples_by_rate.get(config.sample_rate, samples)), collectors)


def _distribute_chunks(chunks: Iterable[SpectrumChunk], collectors: Sequence[_FrameCollector]) -> None:
    for chunk in chunks:
        for collector in collectors:
            collector.add_chunk(chunk)
