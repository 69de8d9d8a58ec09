"""Buffer a whole song in memory, for extractors that are not applied per segment."""

from collections.abc import Sequence

import numpy as np

from ...kernels.pcm import get_full_scale
from ..extractor.interface import Extractor
from .resampling import resample_to_rate


class SongBuffer:
    def __init__(self, extractors: Sequence[Extractor]) -> None:
        self._extractors, self._required_inputs = extractors, {extractor.needs for extractor in extractors}
        self._mono_blocks: list[np.ndarray] = []
        self._multichannel_blocks: list[np.ndarray] = []

    def add_mono(self, samples: np.ndarray) -> None:
        if "waveform" in self._required_inputs:
            self._mono_blocks.append(samples.copy())

    def add_channels(self, block: np.ndarray) -> None:
        if "channels" in self._required_inputs and len(block):
            scaled_block = np.nan_to_num(block / np.float32(get_full_scale(block)), copy=False, posinf=0, neginf=0)
            self._multichannel_blocks.append(scaled_block.astype(np.float32, copy=False))

    def compute_features(self, tail: np.ndarray, rate: int, level: float) -> dict[str, np.ndarray]:
        """`tail` is the mono signal after the last complete segment, and `level` is a power gain."""
        gain, mono = np.float32(np.sqrt(level)), np.concatenate([*self._mono_blocks, tail])
        rates = {extractor.sample_rate for extractor in self._extractors if extractor.needs == "waveform"}
        waveforms = {target_rate: resample_to_rate(mono, rate, target_rate) * gain for target_rate in rates}
        channels = concatenate_blocks(self._multichannel_blocks) * gain if self._multichannel_blocks else None
        return {
            extractor.name: extractor.apply(waveforms[extractor.sample_rate])
            if extractor.needs == "waveform"
            else extractor.apply(channels, rate)
            for extractor in self._extractors
        }


def concatenate_blocks(blocks: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate `blocks`, repeating the channels of any block that has fewer than the maximum channel count."""
    channel_indices = np.arange(max(block.shape[1] for block in blocks))
    return np.concatenate(
        [
            block if block.shape[1] == len(channel_indices) else block[:, channel_indices % block.shape[1]]
            for block in blocks
        ]
    )
