"""Plain NumPy versions of the texture and beat kernels."""

from itertools import pairwise

import numpy as np


def compute_modulation(levels, patch_length, patch_width, rate_edges, scale_edges):
    """`levels` is `[band, frame]`. Return `[patch, register, scale, rate]`, from the full 2-D FFT of each patch."""
    patches = levels.reshape(-1, patch_width, levels.shape[1] // patch_length, patch_length).transpose(2, 0, 1, 3)
    powers = np.abs(np.fft.fft2(patches)) ** 2
    scales = np.arange(patch_width // 2 + 1)
    symmetric_powers = ((powers[:, :, scales] + powers[:, :, -scales]) / 2)[..., : patch_length // 2 + 1]
    cells = [
        [symmetric_powers[:, :, low:high, start:stop].mean(axis=(2, 3)) for start, stop in pairwise(rate_edges)]
        for low, high in pairwise(scale_edges)
    ]
    return np.moveaxis(cells, (0, 1), (2, 3))


def sum_difference_moments(levels, group_count):
    differences = (
        levels[:, 1:] - levels[:, :-1],
        levels[:, 4:] - levels[:, :-4],
        np.diff(levels, axis=0, prepend=levels[:1]),
    )
    moments = [np.stack([np.abs(d), np.maximum(d, 0) ** 2, d**2, d**4], -1).mean(axis=1) for d in differences]
    return np.reshape(moments, (3, group_count, -1, 4)).sum(axis=2)


def compute_change_covariance(levels, group_count):
    differences = np.diff(levels.reshape(group_count, -1, levels.shape[1]).mean(axis=1))
    return differences @ differences.T / differences.shape[1]


def score_beat_paths(onsets, period, tightness):
    scores = []
    for frame, onset in enumerate(onsets):
        intervals = range(int(0.7 * period), min(int(1.4 * period), frame) + 1)
        candidates = [scores[frame - interval] - tightness * np.log(interval / period) ** 2 for interval in intervals]
        scores.append(onset + max(candidates + [0] * (frame < period)))
    return np.array(scores)
