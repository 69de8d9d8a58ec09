"""Frame spectra and the modulation spectrum, computed in thread-local buffers."""

import threading
from functools import cached_property

import numpy as np

from ...kernels import modulation, spectrum
from ...kernels.fft import allocate_aligned_zeros, create_fft_plan
from ...kernels.lanes import LANE_COUNT
from ...kernels.pcm import to_read_only
from .psychoacoustics import FRAMES_PER_SEGMENT, FULL_SCALE, MODULATION_COUNT


class _Framing:
    def __init__(self, frame_size: int) -> None:
        hann = np.hanning(frame_size)
        # The kernel squares twice the spectrum, hence the 4.
        self.plan = create_fft_plan(hann * FULL_SCALE / np.sqrt(4 * np.pi * np.sum(hann**2)))
        self.block_spectra = allocate_aligned_zeros(1, spectrum.BIN_COUNT + 1, LANE_COUNT)

    @cached_property
    def all_spectra(self) -> np.ndarray:
        return allocate_aligned_zeros((FRAMES_PER_SEGMENT + 1) // LANE_COUNT, spectrum.BIN_COUNT + 1, LANE_COUNT)


class _Workspace(threading.local):
    def __init__(self) -> None:
        self.framings: dict[int, _Framing] = {}
        padded_buffer = allocate_aligned_zeros(LANE_COUNT * (FRAMES_PER_SEGMENT + 1))
        powers = allocate_aligned_zeros(MODULATION_COUNT + 2, LANE_COUNT)
        self.modulation = create_fft_plan(np.ones(FRAMES_PER_SEGMENT + 1)), padded_buffer, powers


_workspace = _Workspace()


def compute_band_powers(
    samples: np.ndarray, frame_size: int, frame_count: int, *, keep_spectra: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return Bark band powers by frame, and spectra[block, bin, frame], which the thread's next call overwrites.

    The spectra are complete only with `keep_spectra`.
    """
    framings = _workspace.framings
    framing = framings.get(frame_size) or framings.setdefault(frame_size, _Framing(frame_size))
    spectra = framing.all_spectra if keep_spectra else framing.block_spectra
    # Complete segments fill every column, and np.zeros would release the GIL.
    powers = (np.empty if frame_count == FRAMES_PER_SEGMENT else np.zeros)(
        (spectrum.BAND_COUNT, FRAMES_PER_SEGMENT + 1), np.float32
    )
    spectrum.compute_band_powers(to_read_only(samples), frame_count, framing.plan, spectra, powers)
    return powers, spectra


def compute_modulation_spectra(sonograms: np.ndarray, frame_count: int) -> np.ndarray:
    """Return [segment, modulation frequency, band], with one extra frequency for the gradient."""
    output = np.empty((len(sonograms), MODULATION_COUNT + 1, spectrum.BAND_COUNT), np.float32)
    modulation.compute_modulation_spectrum(sonograms, frame_count, *_workspace.modulation, output)
    return output
