"""Converts band powers to sone: masking, decibel, phon and sone in one pass."""

import numpy as np
from numpy import float32 as f32

from .jit import ARRAY_3D, FLOAT, MATRIX, kernel
from .spectrum import BAND_COUNT
from .vector_math import exp2, log2

FLOOR_PHON = 3
KNEE_COUNT = 5
_LOG2_TO_DECIBELS = f32(10 * np.log10(2))


@kernel((ARRAY_3D, FLOAT, MATRIX, MATRIX, MATRIX, ARRAY_3D))
def convert_to_sone(
    powers: np.ndarray, gain: float, masking: np.ndarray, knees: np.ndarray, slope_changes: np.ndarray, out: np.ndarray
) -> None:
    """Write `out[segment, band, frame]`. A band's dB-to-phon slope changes by `slope_changes` at `knees`, in dB."""
    frame_count = powers.shape[2]
    for index in range(len(out) * BAND_COUNT):
        segment, band = index // BAND_COUNT, index % BAND_COUNT
        row, band_powers = out[segment, band], powers[segment]
        for t in range(frame_count):
            row[t] = 0
        for first_band in range(0, BAND_COUNT, 4):
            for t in range(frame_count):
                masked_power = row[t]
                for offset in range(4):
                    masked_power += masking[band, first_band + offset] * band_powers[first_band + offset, t]
                row[t] = masked_power
        # Short loops let the processor overlap the long dependency chains of successive iterations.
        for t in range(frame_count):
            row[t] = _LOG2_TO_DECIBELS * log2(max(row[t] * gain, f32(1)))
        for t in range(frame_count):
            phon = f32(FLOOR_PHON)
            for k in range(KNEE_COUNT):
                phon += slope_changes[band, k] * max(row[t] - knees[band, k], f32(0))
            row[t] = phon
        for t in range(frame_count):
            phon = row[t]
            low_level_exponent = f32(2.642) * log2(phon * f32(1 / 40))
            row[t] = phon * f32(0.1) - f32(4) if phon >= f32(40) else low_level_exponent
        for t in range(frame_count):
            row[t] = exp2(row[t])
