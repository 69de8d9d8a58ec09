"""Framed Hann FFT and Bark band sums, fused over blocks of frames that stay in cache."""

import numpy as np
from numpy import float32 as f32

from .fft import FFT_PLAN, FftPlan, compute_power_spectra
from .jit import ARRAY_3D, INT, MATRIX, SAMPLES, kernel
from .lanes import LANE_COUNT, broadcast, load, store

BARK_EDGES_HZ = (
    *(0, 100, 200, 300, 400, 510, 630, 770, 920, 1080, 1270, 1480, 1720),
    *(2000, 2320, 2700, 3150, 3700, 4400, 5300, 6400, 7700, 9500, 12000, 15500),
)
BIN_HZ = 44100 / 1024
BAND_COUNT = len(BARK_EDGES_HZ) - 1
_EDGE_BINS = np.ceil(np.array(BARK_EDGES_HZ) / BIN_HZ).astype(np.int64)
BIN_COUNT = int(_EDGE_BINS[-1])


@kernel((SAMPLES, INT, FFT_PLAN, ARRAY_3D, MATRIX))
def compute_band_powers(
    samples: np.ndarray, frame_count: int, plan: FftPlan, spectra: np.ndarray, out: np.ndarray
) -> None:
    """Write `out[band, frame]` for half-overlapping frames, zero-padded to a multiple of eight frames.

    `spectra[block, bin, frame]` receives the power spectra. Block `i` is written to `spectra[i % len(spectra)]`.
    """
    hop = len(plan[0]) // 2
    for first_frame in range(0, frame_count, LANE_COUNT):
        block = spectra[first_frame // LANE_COUNT % len(spectra)]
        compute_power_spectra(samples, first_frame * hop, hop, (frame_count - 1) * hop, plan, block)
        for band in range(BAND_COUNT):
            band_power = broadcast(f32(0))
            for k in range(_EDGE_BINS[band], _EDGE_BINS[band + 1]):
                band_power = band_power + load(block, k * LANE_COUNT)
            store(out, band * out.shape[1] + first_frame, band_power)
    for band in range(BAND_COUNT):
        for t in range(frame_count, -(-frame_count // LANE_COUNT) * LANE_COUNT):
            out[band, t] = 0
