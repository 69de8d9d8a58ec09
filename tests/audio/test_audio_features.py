from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soxr
from factories import DATA, assert_same_bits, compute_relative_error, synthesize_music
from hypothesis import given
from hypothesis import strategies as st
from reference import audio as reference

import mmengine_music as mm
from mmengine_music.engine.audio.pooling import compute_seven_statistics, pool_rows

SEGMENT_LENGTH = 2**18


@pytest.fixture(scope="module")
def synthetic_samples():
    times = np.arange(50 * 44100) / 44100
    noise = np.random.RandomState(0).standard_normal(times.size)
    return (
        0.15 * np.sin(2 * np.pi * 220 * times) * (1 + np.sin(2 * np.pi * 2 * times))
        + 0.05 * noise * (1 + np.sin(2 * np.pi * (3 + times / 25) * times))
        + 0.2 * np.sin(2 * np.pi * (500 + 40 * times) * times)
    )


@pytest.mark.parametrize("preset", ["paper", "rp_extract"])
def test_features_match_the_golden_values(synthetic_samples, preset):
    features = mm.audio_features(synthetic_samples, 44100, features="audio", preset=preset)
    golden_features = {
        key.partition(".")[2]: values
        for key, values in np.load(DATA / "synthetic.npz").items()
        if key.startswith(preset)
    }
    assert len(golden_features) >= 6
    for name, expected in golden_features.items():
        assert features[name].dtype == np.float32
        assert len(features[name]) == len(mm.feature_names(name))
        assert compute_relative_error(features[name], expected) < (1e-3 if name in ("tssd", "trh") else 1e-4), name


@given(
    rate=st.sampled_from([11025, 22050, 44100]),
    seconds=st.floats(1.01, 8),
    gain_db=st.floats(-50, 6),
    style=st.sampled_from(["folk", "dance", "metal"]),
)
def test_kernels_match_the_reference(rate, seconds, gain_db, style):
    samples, frame_size = (
        synthesize_music(seconds, rate, style)[:, 0] * np.float32(10 ** (gain_db / 20)),
        rate * 1024 // 44100,
    )
    expected = reference.analyze_segment(samples[: 256 * frame_size], frame_size)
    for name, values in mm.audio_features(samples, rate, features=list(expected)).items():
        assert compute_relative_error(values, expected[name]) < 1e-4, name


@given(st.lists(st.integers(-3, 3) | st.integers(-(10**6), 10**6), min_size=1, max_size=70))
def test_statistics_match_the_reference(values):
    rows = np.array([values], np.float32)
    np.testing.assert_allclose(
        compute_seven_statistics(rows).ravel(),
        reference.compute_seven_statistics(rows.astype(float)),
        rtol=1e-5,
        atol=1e-6,
    )


@given(st.integers(1, 140), st.integers(0, 99))
def test_the_median_over_segments_matches_numpy(row_count, seed):
    rows = np.random.default_rng(seed).normal(0, 3, (row_count, 21)).astype(np.float32).round(seed % 3)
    assert np.array_equal(pool_rows(rows, "median"), np.median(rows, axis=0))


@pytest.mark.parametrize("fill_value", [0, 1e-30, -1e-10, 100])
def test_zero_copy_segments_are_bit_identical(fill_value):
    samples = synthesize_music(13)[:, 0].copy()
    samples[1000:200_000] = fill_value
    assert_same_bits(*(mm.audio_features(array, 44100, features="audio") for array in (samples, samples.astype(float))))
    for invalid_value in np.nan, -np.inf, 100.1:
        samples[-50_000] = invalid_value
        with pytest.raises(mm.MusicError, match="NaN"):
            mm.audio_features(samples, 44100)


@pytest.mark.parametrize(
    ("segment_count", "skip", "step", "expected_indices"),
    [
        (7.5, 1, 3, range(7)),
        (7.6, 1, 1, range(1, 6)),
        (12.2, 2, 3, [2, 5, 8]),
        (9, 0, 4, [0, 4, 8]),
        (17, 9, 2, [8]),
        (8, 4, 1, [4]),
    ],
)
def test_skip_and_step_select_the_expected_segments(segment_count, skip, step, expected_indices):
    segment_length = SEGMENT_LENGTH // 4
    samples = np.random.default_rng(0).normal(0, 1, int(segment_count * segment_length)) * np.linspace(
        0.01, 0.2, int(segment_count * segment_length)
    )
    segment_values = [
        mm.audio_features(samples[index * segment_length : (index + 1) * segment_length], 11025, features="mvd")["mvd"]
        for index in expected_indices
    ]
    stream = mm.AudioStream(11025, features="mvd", skip=skip, step=step)
    stream.feed(samples)
    for features in stream.features(), mm.audio_features(samples, 11025, features="mvd", skip=skip, step=step):
        assert compute_relative_error(features["mvd"], np.mean(segment_values, axis=0)) < 1e-6


@pytest.mark.parametrize(("rate", "normalize"), [(44100, False), (48000, False), (8000, True)])
def test_features_are_independent_of_block_size_and_intermediate_reads(rate, normalize):
    samples = synthesize_music(47.6, rate)
    expected = mm.audio_features(samples, rate, features="audio", normalize=normalize)
    rng = np.random.default_rng(0)
    for max_block_size in 700, 30_000, 10**6:
        stream, start = mm.AudioStream(rate, features="audio", normalize=normalize), 0
        while start < len(samples):
            stream.feed(samples[start : (start := start + rng.integers(0, max_block_size))])
            if start > rate and max_block_size > 700:
                stream.features()
        assert_same_bits(stream.features(), expected)


def test_resampling_includes_a_segment_that_ends_at_the_last_sample():
    samples = synthesize_music(13, 48000)[: int(np.ceil(2 * SEGMENT_LENGTH * 48000 / 44100))]
    assert mm.audio_features(samples, 48000, features="trh")["trh"][60:120].any()
    assert not mm.audio_features(samples[:-1], 48000, features="trh")["trh"][60:120].any()


def test_features_are_bit_identical_across_threads(synthetic_samples):
    expected = mm.audio_features(synthetic_samples, 44100, features="audio")
    with ThreadPoolExecutor(8) as pool:
        for features in pool.map(lambda _: mm.audio_features(synthetic_samples, 44100, features="audio"), range(16)):
            assert_same_bits(features, expected)


@pytest.mark.parametrize("rate", [8000, 11024, 16000, 24000, 32000, 48000, 88200, 96000, 192000])
def test_other_rates_match_a_high_quality_resampling(rate):
    samples = synthesize_music(13, rate, "metal")[:, 0]
    expected = mm.audio_features(soxr.resample(samples, rate, 44100, "HQ"), 44100, features="rp+ssd+rh+timbre")
    for name, values in mm.audio_features(samples, rate, features=list(expected)).items():
        assert compute_relative_error(values, expected[name]) < 0.02, name


def test_timbre_does_not_depend_on_the_rate():
    samples = synthesize_music(13, 44100, "metal")[:, 0]
    half_rate_features = mm.audio_features(soxr.resample(samples, 44100, 22050), 22050, features="timbre")
    assert (
        compute_relative_error(
            half_rate_features["timbre"], mm.audio_features(samples, 44100, features="timbre")["timbre"]
        )
        < 0.002
    )


def test_features_are_identical_across_sample_types_and_memory_layouts():
    pcm = (synthesize_music(3) * 2**7).astype(np.int8)
    expected = mm.audio_features(pcm.mean(axis=1) / 2**7, 44100)
    pcm16 = pcm.astype(np.int16) * 2**8
    integer_variants = (
        pcm,
        (pcm + np.int16(128)).astype(np.uint8),
        pcm16,
        pcm16.astype(">i2"),
        pcm.astype(np.int32) << 24,
    )
    for samples in (
        *integer_variants,
        np.asfortranarray(pcm16),
        np.float16(pcm / 2**7),
        np.hstack([pcm16, pcm16]),
        (pcm / 2**7).tolist(),
    ):
        assert_same_bits(mm.audio_features(samples, 44100.0), expected)


def test_normalized_features_are_gain_invariant():
    samples = synthesize_music(13)
    loud_features, quiet_features = (
        mm.audio_features(samples * gain, 44100, features="audio", normalize=True) for gain in (1, 0.05)
    )
    assert (
        max(
            compute_relative_error(quiet_features[name], loud_features[name])
            for name in loud_features
            if name != "loudness"
        )
        < 1e-3
    )
    assert compute_relative_error(mm.audio_features(samples * 0.05, 44100)["ssd"], loud_features["ssd"]) > 0.3


@pytest.mark.parametrize("gain", [0, 1e-30, 1e-7])
@pytest.mark.parametrize("normalize", [False, True])
def test_features_of_silence_are_finite(gain, normalize):
    features = mm.audio_features(synthesize_music(13) * gain, 44100, features="audio", normalize=normalize)
    assert all(np.isfinite(values).all() for values in features.values())
    assert features["ssd"].max() < 0.02


def test_the_rhythm_histogram_of_a_click_track_peaks_at_its_tempo():
    clicks = np.zeros(30 * 44100)
    for start in range(0, len(clicks), 22050):
        clicks[start : start + 441] = np.sin(np.arange(441) / 7) * np.hanning(441)
    bars = mm.plots(clicks, 44100)["rh"].axes[0].patches
    assert abs(max(bars, key=lambda bar: bar.get_height()).get_center()[0] - 120) < 10.1


def create_samples_with_value(value, index):
    samples = np.zeros(50 * 44100, np.float32)
    samples[index] = value
    return samples


@pytest.mark.parametrize(
    ("arguments", "options", "expected_message"),
    [
        ((create_samples_with_value(np.nan, 0), 44100), {}, "NaN"),
        ((create_samples_with_value(np.inf, -1), 44100), {}, "infinity"),
        ((create_samples_with_value(20000, 10**6), 44100), {}, "from -1 to 1"),
        ((np.zeros(50000),), {}, "sample_rate"),
        ((np.zeros(50000), 0), {}, "sample rate is 0"),
        ((np.zeros(50000), 44100.5), {}, "must be an integer"),
        ((np.zeros(44099), 44100), {}, "at least 1 s"),
        ((np.zeros((2, 50000)), 44100), {}, "channels-first"),
        ((np.zeros(50000, np.int64), 44100), {}, "int64"),
        ((np.zeros((9, 2, 2)), 44100), {}, "shape"),
        ((np.zeros(50000), 44100), {"features": "sdd"}, "no feature set 'sdd'"),
        ((np.zeros(50000), 44100), {"features": "rhyme"}, "cannot be used here"),
        ((np.zeros(50000), 44100), {"preset": "x"}, "unknown preset"),
        ((np.zeros(50000), 44100), {"step": 0}, "step"),
        (("missing.mp3",), {}, "missing.mp3: No such file"),
    ],
)
def test_invalid_arguments_raise_an_error_with_the_cause(arguments, options, expected_message):
    with pytest.raises(mm.MusicError, match=expected_message):
        mm.audio_features(*arguments, **options)


def test_a_stream_rejects_small_channels_first_blocks():
    with pytest.raises(mm.MusicError, match="channels-first"):
        mm.AudioStream(44100).feed(np.zeros((2, 32)))
