import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from reference.texture import score_beat_paths
from signals import synthesize_babble, synthesize_clicks, synthesize_drums, synthesize_noise

import mmengine_music as mm
from mmengine_music.kernels import combs
from mmengine_music.kernels.beats import find_beat_path, measure_variation

RATE = 22050


def compute_recall(times, expected):
    return np.mean(np.abs(times[:, None] - expected).min(axis=0) < 0.05)


@given(st.integers(0, 1000), st.integers(10, 40))
def test_the_beat_path_kernel_matches_the_reference(seed, half_period):
    onsets, period = np.random.default_rng(seed).standard_normal(200, np.float32), half_period + 0.25
    scores, log_table = np.empty(200, np.float32), np.log(np.arange(99, dtype=np.float32).clip(1))
    find_beat_path(onsets, np.float32([[period]]), 511, log_table, 100, scores, np.empty(200, np.int64))
    np.testing.assert_allclose(scores, score_beat_paths(onsets, period, 100), atol=1e-3)


@given(st.integers(0, 1000))
def test_the_comb_and_variation_kernels_equal_numpy(seed):
    rng = np.random.default_rng(seed)
    curves, weights = rng.random((3, 64), np.float32), rng.random((2, 5, 4), np.float32)
    lags, samples = rng.integers(63, size=(5, 4)), np.zeros((5, 12), np.float32)
    combs.sample_combs(curves, lags, *weights, 0.02, samples)
    expected = np.hstack(curves[:, lags] * weights[0] + curves[:, lags + 1] * weights[1])
    np.testing.assert_allclose(samples, expected / (np.sqrt((expected**2).mean()) + 0.02), rtol=1e-5)
    periods, means = rng.uniform(5, 15, 7), np.zeros(7, np.float32)
    combs.average_multiples(curves[0], periods, 4, means)
    period_multiples = np.outer(periods, np.arange(1, 5))
    adjacent_lags = np.rint(period_multiples).astype(int) + np.arange(-2, 3)[:, None, None]
    expected = np.average(curves[0][adjacent_lags], 0, np.exp(-((adjacent_lags - period_multiples) ** 2))).mean(axis=1)
    np.testing.assert_allclose(means, expected, rtol=1e-5)
    blocks = curves.reshape(3, 4, 16).sum(axis=2)
    assert measure_variation(curves, 4, 16) == pytest.approx((blocks.std(axis=1) / blocks.mean(axis=1)).mean(), 1e-3)


@pytest.mark.parametrize("bpm", [84, 100, 128])
def test_beat_times_match_the_drum_onsets(bpm):
    beats, expected = mm.track_beats(synthesize_drums(bpm), RATE), np.arange(0.0, 19.9, 60 / bpm)[1:]
    assert compute_recall(beats.times, expected) == 1
    assert len(beats.times) <= len(expected) + 2
    assert beats.bpm == pytest.approx(bpm, abs=0.5)
    assert beats.confidence > 0.5


def test_beats_follow_a_change_of_tempo():
    times = mm.track_beats(np.r_[synthesize_drums(117, 30), synthesize_drums(91, 30)], RATE).times
    assert compute_recall(times, np.r_[np.arange(1, 58) * 60 / 117, 30 + np.arange(45) * 60 / 91]) > 0.97


def test_beats_follow_a_drifting_tempo():
    expected = np.cumsum(60 / np.linspace(95, 125, 110))
    samples = np.zeros(int((expected[-1] + 0.3) * RATE), np.float32)
    samples[(expected * RATE).astype(int)[:, None] + np.arange(400)] = synthesize_clicks(60, 1)[:400]
    times = mm.track_beats(samples, RATE).times
    assert min(compute_recall(times, expected), compute_recall(expected, times)) > 0.97


@pytest.mark.parametrize(
    "samples",
    [np.zeros(RATE * 9), synthesize_noise(), synthesize_noise(is_brown=True), synthesize_babble(), synthesize_noise(1)],
    ids=["silence", "white noise", "brown noise", "speech", "one second"],
)
def test_no_beats_are_detected_without_a_pulse(samples):
    beats = mm.track_beats(samples, RATE)
    assert (len(beats.times), beats.bpm, beats.confidence) == (0, None, 0)


def test_no_beats_are_detected_in_leading_or_trailing_silence():
    times = mm.track_beats(np.pad(synthesize_clicks(100, 10), 10 * RATE), RATE).times
    assert (times[0], times[-1], len(times)) == pytest.approx((10, 19.6, 17), abs=0.05)


def test_stored_beats_and_beat_synchronous_frames_match_track_beats(tmp_path):
    for name, samples in ("drums", synthesize_drums(100)), ("noise", synthesize_noise()):
        soundfile.write(tmp_path / f"{name}.wav", samples, RATE)
    mm.extract(tmp_path, tmp_path / "store", features="beats")
    store, times = mm.open_store(tmp_path / "store"), mm.track_beats(tmp_path / "drums.wav").times
    np.testing.assert_array_equal(store.get_frames("drums.wav", "beats"), np.float32(times)[:, None])
    assert store.get_frames("noise.wav", "beats").shape == (0, 1)
    frames, rows = (mm.audio_frames(tmp_path / "drums.wav", features="mel", sync=sync) for sync in (None, "beats"))
    np.testing.assert_allclose(rows["time"], times)
    is_in_beat = (frames["time"] >= times[3] - 1e-4) & (frames["time"] < times[4] - 1e-4)
    np.testing.assert_allclose(rows["mel"][3], frames["mel"][is_in_beat].mean(axis=0), atol=1e-3)
    assert mm.audio_frames(tmp_path / "noise.wav", features="mel", sync="beats")["mel"].shape == (0, 32)
