"""Spectro-temporal modulation: the 2-D spectrum of patches of a log-mel spectrogram, and related statistics."""

import threading
from collections.abc import Sequence

import numpy as np

from ...kernels import texture
from ...kernels.fft import allocate_aligned_zeros, create_fft_plan
from ...kernels.lanes import LANE_COUNT
from ...kernels.spectrum import BIN_HZ
from ...kernels.timbre import POWER_FLOOR
from .frames.filters import FilterBank, compute_mel_edges
from .psychoacoustics import FRAMES_PER_SEGMENT

BAND_COUNT, MAX_HZ = 96, 9500  # so that audio at 22,050 Hz has the same values
RELATIVE_FLOOR = 1e-4  # a fraction of the segment's mean power, so it masks codec noise at any level
# A patch's frame count and band count, and the edges of its cells in cycles per patch over time and over frequency.
PATCH_SPECS = (
    (128, 32, (0, 1, 2, 3, 4, 6, 10, 16, 26, 41, 65), (0, 1, 2, 3, 4, 7, 11, 17)),
    (32, 16, (0, 1, 2, 3, 4, 7, 11, 17), (0, 1, 2, 4, 6, 9)),
)
MOMENT_GROUP_COUNT, COVARIANCE_GROUP_COUNT = 12, 16
EPSILON = np.float32(1e-3)
_UPPER_TRIANGLE = np.triu_indices(COVARIANCE_GROUP_COUNT)


def _build_mel_filters() -> FilterBank:
    frequencies = np.arange(np.ceil(MAX_HZ / BIN_HZ)) * BIN_HZ
    edges = compute_mel_edges(BAND_COUNT + 2, 0, MAX_HZ, True)
    low_edges, centres = np.minimum(edges[:-2], edges[1:-1] - BIN_HZ), edges[1:-1]  # at least one bin wide on each side
    corners = np.column_stack([low_edges, centres, np.maximum(edges[2:], centres + BIN_HZ)])
    triangles = np.array([np.interp(frequencies, corner, [0, 1, 0]) for corner in corners])
    return FilterBank.from_matrix(triangles / triangles.sum(axis=1, keepdims=True))


_MEL_FILTERS = _build_mel_filters()


def create_patch_plan(
    length: int, width: int, rate_edges: Sequence[int], scale_edges: Sequence[int]
) -> texture.PatchPlan:
    """Upward and downward sweeps are added, so the 2-D power is the sum of the powers of the cosine and sine rows.

    Phases are measured from the patch's centre, which makes the cosines symmetric and the sines antisymmetric.
    """
    cycles = np.r_[0 : width // 2, 1 : width // 2 + 1]
    angles = 2 * np.pi / width * np.outer(np.arange(width // 2) - (width - 1) / 2, cycles)
    basis = np.where(np.arange(width) < width // 2, np.cos(angles), np.sin(angles)) / 2  # the FFT doubles amplitudes
    scale_indices = np.repeat(np.arange(len(scale_edges) - 1), np.diff(scale_edges))[cycles]
    return (
        create_fft_plan(np.ones(length)),
        basis.astype(np.float32),
        np.array(rate_edges),
        scale_indices,
        (1 / np.diff(scale_edges)[scale_indices]).astype(np.float32),
        allocate_aligned_zeros(width * length),
        allocate_aligned_zeros(length // 2 + 1, LANE_COUNT),
    )


class _Workspace(threading.local):
    def __init__(self) -> None:
        self.patch_plans = tuple(create_patch_plan(*patch_spec) for patch_spec in PATCH_SPECS)
        self.scratch = allocate_aligned_zeros(2 * BAND_COUNT * (FRAMES_PER_SEGMENT + 1))


_workspace = _Workspace()


def reduce_to_mel(spectra: np.ndarray, frame_count: int) -> np.ndarray:
    """Return `[block, band, frame]`. This stage is linear in power, so a gain can be applied later."""
    return _MEL_FILTERS.apply(spectra[: -(-frame_count // LANE_COUNT)])


def _summarise_cells(cells: np.ndarray) -> np.ndarray:
    """From `[segment, register, scale, rate, patch]` to `[(mean, deviation), segment, cell]`."""
    statistics = np.empty((2, cells.size // cells.shape[-1]), np.float32)
    texture.summarise_logarithms(cells.reshape(-1, cells.shape[-1]), EPSILON, statistics)
    return statistics.reshape(2, len(cells), -1)


def compute_texture(mel_segments: Sequence[np.ndarray]) -> np.ndarray:
    segment_count, frame_count = len(mel_segments), len(mel_segments[0]) * LANE_COUNT
    padded_frame_count, workspace = frame_count + -frame_count % PATCH_SPECS[0][0], _workspace
    scratch = workspace.scratch[: 2 * BAND_COUNT * padded_frame_count].reshape(2, BAND_COUNT, padded_frame_count)
    slow_cells, fast_cells = (
        np.zeros(
            (
                segment_count,
                BAND_COUNT // width,
                len(scale_edges) - 1,
                len(rate_edges) - 1,
                padded_frame_count // length,
            ),
            np.float32,
        )
        for length, width, rate_edges, scale_edges in PATCH_SPECS
    )
    moments = np.zeros((segment_count, len(texture.TIME_LAGS) + 1, MOMENT_GROUP_COUNT, 4), np.float32)
    covariances = np.empty((segment_count, COVARIANCE_GROUP_COUNT, COVARIANCE_GROUP_COUNT), np.float32)
    outputs = slow_cells, fast_cells, moments, covariances
    for index, mel in enumerate(mel_segments):
        texture.compute_segment_statistics(
            mel, RELATIVE_FLOOR, POWER_FLOOR / 100, workspace.patch_plans, scratch, index, outputs
        )
    modulation = _summarise_cells(slow_cells)[0], *_summarise_cells(fast_cells)
    mean_absolute, mean_positive_square, mean_square, mean_fourth_power = np.moveaxis(
        moments * np.float32(MOMENT_GROUP_COUNT / BAND_COUNT) + EPSILON**2, 3, 0
    )
    shape_statistics = (
        mean_absolute,
        mean_square / mean_absolute**2,
        mean_positive_square / np.maximum(mean_square - mean_positive_square, EPSILON**2),
        mean_fourth_power / mean_square**2,
    )
    eigenvalues, eigenvectors = np.linalg.eigh(covariances)
    log_covariances = np.einsum("sik,sjk->sij", eigenvectors * np.log(eigenvalues + EPSILON)[:, None], eigenvectors)
    column_groups = (
        *modulation,
        np.log(shape_statistics).swapaxes(0, 1).reshape(segment_count, -1),
        log_covariances[:, *_UPPER_TRIANGLE],
    )
    return np.hstack(column_groups, dtype=np.float32)
