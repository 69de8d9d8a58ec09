"""Downmix channels to mono."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ...kernels.pcm import sum_probe_energies, sum_strided_squares

type ChannelLayout = tuple[str, ...] | None  # FFmpeg's channel names, if the file declares them

_DEFAULT_LAYOUTS = {6: ("FL", "FR", "FC", "LFE", "BL", "BR"), 8: ("FL", "FR", "FC", "LFE", "BL", "BR", "SL", "SR")}
_HALF_POWER = 0.5**0.5
# In 942 segments of music, the side-to-mid power ratio of wide stereo is at most 2.6.
_OPPOSITE_PHASE_RATIO = 3.0
_IN_PHASE_RATIO = 1.5  # the side-to-mid power ratio over the probes; 1 for uncorrelated channels
_PROBE_COUNT, _PROBE_LENGTH = 32, 256


def _get_stereo_gains(channel_name: str) -> tuple[float, float]:
    """Return the left and right gains of ITU-R BS.775: centre and surround at -3 dB, and no LFE."""
    if channel_name.startswith("LFE"):
        return 0, 0
    gain = 1.0 if channel_name in ("FL", "FR", "FLC", "FRC", "DL", "DR") else _HALF_POWER
    side = channel_name[1] if channel_name in ("FLC", "FRC") else channel_name[-1]
    return (
        (gain, 0) if side == "L" else (0, gain) if side == "R" else (_HALF_POWER if channel_name == "FC" else 0.5,) * 2
    )


def get_channel_names(channel_count: int, layout: ChannelLayout) -> Sequence[str] | None:
    return (
        layout
        if layout and len(layout) == channel_count and {"FL", "FR"} <= set(layout)
        else _DEFAULT_LAYOUTS.get(channel_count)
    )


@lru_cache(maxsize=32)
def compute_mix_weights(channel_count: int, layout: ChannelLayout, *, as_stereo: bool) -> np.ndarray:
    """Return each channel's weight in the mid and side signals. Unknown channels are averaged."""
    if not as_stereo or not (names := ("FL", "FR") if channel_count == 2 else get_channel_names(channel_count, layout)):
        return np.array([np.full(channel_count, 1 / channel_count), np.zeros(channel_count)], np.float32)
    left, right = np.array([_get_stereo_gains(name) for name in names]).T
    return np.array([left + right, left - right], np.float32) / 2


def is_probably_in_phase(stereo: np.ndarray) -> bool:
    """Run the fast check of `is_in_opposite_phase` on a whole segment before it is mixed."""
    mid_energy, side_energy = sum_probe_energies(stereo, len(stereo) // _PROBE_COUNT, _PROBE_LENGTH)
    return side_energy < _IN_PHASE_RATIO * mid_energy


def is_in_opposite_phase(mid: np.ndarray, side: np.ndarray) -> bool:
    """Return whether a segment's channels cancel. For nearly all music, a few probes suffice to return False."""
    stride = max(len(mid) // _PROBE_COUNT, _PROBE_LENGTH)
    mid_energy, side_energy = (sum_strided_squares(signal, stride, _PROBE_LENGTH) for signal in (mid, side))
    if side_energy < _IN_PHASE_RATIO * mid_energy:
        return False
    return sum_strided_squares(side, 1024, 1024) > _OPPOSITE_PHASE_RATIO * sum_strided_squares(mid, 1024, 1024)
