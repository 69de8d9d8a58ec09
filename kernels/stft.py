"""Short-time power spectra at any hop, for sizes that are a multiple of 4 and have only the factors 2, 3 and 5."""

import numpy as np
from numpy import float32 as f32

from . import fft
from .fft import FFT_PLAN, FftPlan, load_point, store_point, store_twiddled
from .jit import ARRAY_3D, INT, SAMPLES, inline, kernel
from .lanes import LANE_COUNT, broadcast, load, store

_SIN_60 = f32(np.sin(np.pi / 3))
_COS_72, _COS_144, _SIN_72, _SIN_144 = (f32(function(k * 0.4 * np.pi)) for function in (np.cos, np.sin) for k in (1, 2))


@inline
def _run_radix2_stage(work: np.ndarray, point_count: int, stage_size: int, twiddles: np.ndarray) -> None:
    step, stride = stage_size // 2, len(twiddles) // stage_size
    for start in range(0, point_count, stage_size):
        for k in range(step):
            (a_re, a_im), (b_re, b_im) = load_point(work, start + k), load_point(work, start + k + step)
            store_point(work, start + k, a_re + b_re, a_im + b_im)
            store_twiddled(work, start + k + step, a_re - b_re, a_im - b_im, twiddles, k * stride)


@inline
def _run_radix3_stage(work: np.ndarray, point_count: int, stage_size: int, twiddles: np.ndarray) -> None:
    step, stride, half, sin = stage_size // 3, len(twiddles) // stage_size, broadcast(f32(0.5)), broadcast(_SIN_60)
    for start in range(0, point_count, stage_size):
        for k in range(step):
            index = start + k
            a_re, a_im = load_point(work, index)
            (b_re, b_im), (c_re, c_im) = load_point(work, index + step), load_point(work, index + 2 * step)
            even_re, even_im = a_re - half * (b_re + c_re), a_im - half * (b_im + c_im)
            odd_re, odd_im = sin * (b_im - c_im), sin * (c_re - b_re)
            store_point(work, index, a_re + b_re + c_re, a_im + b_im + c_im)
            store_twiddled(work, index + step, even_re + odd_re, even_im + odd_im, twiddles, k * stride)
            store_twiddled(work, index + 2 * step, even_re - odd_re, even_im - odd_im, twiddles, 2 * k * stride)


@inline
def _run_radix5_stage(work: np.ndarray, point_count: int, stage_size: int, twiddles: np.ndarray) -> None:
    step, stride = stage_size // 5, len(twiddles) // stage_size
    cos1, cos2, sin1, sin2 = broadcast(_COS_72), broadcast(_COS_144), broadcast(_SIN_72), broadcast(_SIN_144)
    for start in range(0, point_count, stage_size):
        for k in range(step):
            index = start + k
            a_re, a_im = load_point(work, index)
            (b_re, b_im), (e_re, e_im) = load_point(work, index + step), load_point(work, index + 4 * step)
            (c_re, c_im), (d_re, d_im) = load_point(work, index + 2 * step), load_point(work, index + 3 * step)
            outer_re, outer_im, inner_re, inner_im = b_re + e_re, b_im + e_im, c_re + d_re, c_im + d_im
            outer_diff_re, outer_diff_im = b_im - e_im, e_re - b_re  # times -i
            inner_diff_re, inner_diff_im = c_im - d_im, d_re - c_re
            store_point(work, index, a_re + outer_re + inner_re, a_im + outer_im + inner_im)
            even_re, even_im = a_re + cos1 * outer_re + cos2 * inner_re, a_im + cos1 * outer_im + cos2 * inner_im
            odd_re, odd_im = sin1 * outer_diff_re + sin2 * inner_diff_re, sin1 * outer_diff_im + sin2 * inner_diff_im
            store_twiddled(work, index + step, even_re + odd_re, even_im + odd_im, twiddles, k * stride)
            store_twiddled(work, index + 4 * step, even_re - odd_re, even_im - odd_im, twiddles, 4 * k * stride)
            even_re, even_im = a_re + cos2 * outer_re + cos1 * inner_re, a_im + cos2 * outer_im + cos1 * inner_im
            odd_re, odd_im = sin2 * outer_diff_re - sin1 * inner_diff_re, sin2 * outer_diff_im - sin1 * inner_diff_im
            store_twiddled(work, index + 2 * step, even_re + odd_re, even_im + odd_im, twiddles, 2 * k * stride)
            store_twiddled(work, index + 3 * step, even_re - odd_re, even_im - odd_im, twiddles, 3 * k * stride)


@inline
def _run_mixed_radix_fft(samples: np.ndarray, starts: tuple[int, ...], plan: FftPlan) -> None:
    window, twiddles, _, work = plan
    stage_size = point_count = len(window) // 2
    for index in range(0, point_count, 2):
        a, b, c, d = fft.load_windowed(samples, starts, window, 2 * index)
        store_point(work, index, a, b)
        store_point(work, index + 1, c, d)
    while stage_size % 5 == 0:
        _run_radix5_stage(work, point_count, stage_size, twiddles)
        stage_size //= 5
    while stage_size % 3 == 0:
        _run_radix3_stage(work, point_count, stage_size, twiddles)
        stage_size //= 3
    if not stage_size & 0x55555555:  # not a power of 4
        _run_radix2_stage(work, point_count, stage_size, twiddles)
        stage_size //= 2
    for start in range(0, point_count if stage_size > 1 else 0, stage_size):
        fft.run_radix4_fft(work, start, stage_size, twiddles)


@kernel((SAMPLES, INT, INT, FFT_PLAN, ARRAY_3D))
def compute_stft_powers(samples: np.ndarray, frame_count: int, hop: int, plan: FftPlan, out: np.ndarray) -> None:
    """Write four times the power to `out[block, bin, frame]`. Unused lanes repeat the last frame."""
    fft_size, max_offset = len(plan[0]), (frame_count - 1) * hop
    for block in range(len(out)):
        offset, powers = block * LANE_COUNT * hop, out[block]
        if fft_size & (fft_size - 1):
            _run_mixed_radix_fft(samples, fft.get_frame_starts(offset, hop, max_offset), plan)
            fft.store_powers(plan, powers)
        else:
            fft.compute_power_spectra(samples, offset, hop, max_offset, plan, powers)
        store(powers, 0, broadcast(f32(2)) * load(powers, 0))  # the first bin was halved
