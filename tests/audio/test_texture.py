import numpy as np
import pytest
import soxr
from factories import synthesize_music
from hypothesis import given
from hypothesis import strategies as st
from reference import texture as reference

import mmengine_music as mm
from mmengine_music.engine.audio import texture
from mmengine_music.kernels import texture as kernels


def compute_texture(samples, rate):
    return mm.audio_features(samples, rate, features="texture")["texture"]


@given(st.integers(0, 1000), st.integers(10, 128))
def test_the_moment_and_covariance_kernels_match_the_reference(seed, frame_count):
    levels = np.random.default_rng(seed).standard_normal((96, 128), np.float32)
    moments, covariance = np.zeros((3, 12, 4), np.float32), np.zeros((16, 16), np.float32)
    kernels.sum_difference_moments(levels, frame_count, moments)
    kernels.compute_change_covariance(levels, frame_count, np.zeros((16, 128), np.float32), covariance)
    np.testing.assert_allclose(moments, reference.sum_difference_moments(levels[:, :frame_count], 12), rtol=1e-4)
    np.testing.assert_allclose(covariance, reference.compute_change_covariance(levels[:, :frame_count], 16), atol=1e-5)


def test_levels_and_their_summaries_equal_numpy():
    mel = np.random.default_rng(0).exponential(1, (5, 96, 8)).astype(np.float32)
    levels, statistics = np.empty((96, 128), np.float32), np.empty((2, 96), np.float32)
    kernels.compute_levels(mel, 0.1, 0.01, levels)
    expected = np.log1p(np.tile(np.hstack(mel), 4)[:, :128] / (0.1 * mel.mean() + 0.01))
    np.testing.assert_allclose(levels, expected - expected.mean(), atol=1e-4)
    kernels.summarise_logarithms(np.exp(levels), 0, statistics)
    np.testing.assert_allclose(statistics, [levels.mean(axis=1), levels.std(axis=1)], atol=1e-4)


@pytest.mark.parametrize("patch_index", range(len(texture.PATCH_SPECS)))
def test_modulation_equals_the_two_dimensional_fft(patch_index):
    patch_spec = texture.PATCH_SPECS[patch_index]
    levels = np.random.default_rng(0).standard_normal((96, 512), np.float32)
    expected = np.moveaxis(reference.compute_modulation(levels, *patch_spec), 0, 3)
    powers = np.zeros(expected.shape, np.float32)
    kernels.sum_cell_powers(levels, texture.create_patch_plan(*patch_spec), powers)
    np.testing.assert_allclose(powers, expected, rtol=1e-4)


def test_texture_does_not_depend_on_the_sample_rate_or_the_level():
    samples = synthesize_music(13, 44100)
    expected, other_song_texture = (
        compute_texture(samples, 44100),
        compute_texture(synthesize_music(13, 44100, seed=5), 44100),
    )
    assert len(expected) == len(mm.feature_names("texture")) == 910
    np.testing.assert_allclose(compute_texture(samples / 8, 44100), expected, atol=0.01)
    for rate in 22050, 48000:
        resampled_texture = compute_texture(soxr.resample(samples, 44100, rate), rate)
        assert np.linalg.norm(resampled_texture - expected) < 0.1 * np.linalg.norm(other_song_texture - expected)


@pytest.mark.parametrize("samples", [np.zeros(22050 * 7), np.ones(22050 * 7), np.sin(np.arange(22050))])
def test_texture_is_finite_for_silence_and_short_clips(samples):
    assert np.isfinite(compute_texture(samples, 22050)).all()
