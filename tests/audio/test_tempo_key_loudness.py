import csv
import io
import json

import numpy as np
import pytest
import signals
import soundfile
from factories import (
    DATA,
    EXAMPLES,
    assert_same_bits,
    compute_relative_error,
    run_command,
    synthesize_music,
    write_song,
    write_text,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import music as reference
from scipy import signal

import mmengine_music as mm
from mmengine_music.engine.audio import chroma, loudness, networks, tempo, transforms
from mmengine_music.kernels.pcm import to_read_only

RATE = 22050
STYLES = st.sampled_from(["folk", "dance", "metal"])


def compute_feature(name, samples, rate=RATE, **options):
    return mm.audio_features(samples, rate, features=name, **options)[name]


@settings(max_examples=15)
@given(seconds=st.floats(1.01, 5.9), gain_db=st.floats(-40, 6), style=STYLES)
def test_the_onset_kernel_matches_the_reference(seconds, gain_db, style):
    samples = synthesize_music(seconds, RATE, style)[:, 0] * np.float32(10 ** (gain_db / 20))
    frame_count = len(samples) // 256 - 1
    powers = transforms.compute_band_powers(samples, 512, frame_count, keep_spectra=False)[0][:, :frame_count]
    expected = reference.compute_autocorrelations(powers, networks.load_weights("tempo"))
    expected /= expected[:, :1] + np.array([1e-6] * 6 + [0.005])[:, None]
    assert (
        compute_relative_error(tempo.compute_autocorrelations(powers[None])[0, :, : expected.shape[1]], expected) < 1e-4
    )


@settings(max_examples=15)
@given(frame_size=st.sampled_from([256, 512, 1024]), seconds=st.floats(1.01, 5.9), cents=st.floats(-45, 45))
def test_the_pitch_kernels_match_the_reference(frame_size, seconds, cents):
    rate = 44100 * frame_size // 1024
    samples = (
        signals.synthesize_cadence(2, 1, cents, rate=rate)[: int(seconds * rate)]
        + signals.synthesize_noise(seconds, rate) / 9
    )
    actual = chroma.compute_chromagram(samples, frame_size)
    strengths, tuning_phasor = reference.compute_chromagram(samples, frame_size // 128)
    # The kernel rounds a peak's tuning to 1/64 of a semitone.
    assert compute_relative_error(actual.strengths, strengths) < 0.01
    assert abs(actual.tuning - tuning_phasor) < 0.05


@given(st.integers(1, 9), st.integers(1, 5), st.integers(8, 40))
def test_a_dense_layer_matches_numpy(row_count, input_group_count, unit_count):
    rng = np.random.default_rng(row_count)
    inputs, weights, biases = (
        rng.standard_normal(shape, np.float32)
        for shape in ((row_count, 6 * input_group_count), (6 * input_group_count, unit_count), unit_count)
    )
    assert networks.apply_dense_layer(inputs, weights, biases) == pytest.approx(
        np.maximum(inputs @ weights + biases, 0), abs=1e-5
    )


@pytest.mark.parametrize("weights", [[1], [1, 1], [1, 1, 1], [1, 1, 1, 0, 1.41, 1.41]])
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_loudness_matches_the_reference(weights, dtype):
    samples = np.column_stack([synthesize_music(9.05, 48000, seed=seed)[:, 0] for seed in range(len(weights))])
    samples *= np.repeat(np.float32([0, 1, 0.2, 0.01, 0.6]), len(samples) // 5)[:, None]
    typed_samples = samples if dtype is np.float32 else np.int16(samples * 2**15)
    expected = reference.compute_loudness(typed_samples / (1 if dtype is np.float32 else 2**15), weights)
    assert compute_feature("loudness", typed_samples, 48000) == pytest.approx(expected, abs=0.01)


def measure_blocks(chunks, rate):
    meter, position = loudness.LoudnessMeter(rate), 0
    for chunk in chunks:
        meter.feed(to_read_only(chunk), position, None)
        position += len(chunk)
    return meter.get_blocks(position)[:-1]


@given(st.integers(0, 1000), st.integers(1, 3))
def test_block_powers_equal_a_continuous_filter_in_float64(seed, channel_count):
    white_noise = np.random.default_rng(seed).standard_normal((20 * 4800, channel_count))
    samples = np.float32(signal.lfilter([0.01], [1, -0.999], white_noise, axis=0))  # most of the power is below 38 Hz
    expected = (signal.sosfilt(reference.K_WEIGHTING, np.float64(samples), axis=0) ** 2).reshape(20, -1).sum(axis=1)
    blocks = measure_blocks([samples], 48000)
    np.testing.assert_allclose(blocks[:, 0], expected / 4800, rtol=2e-4)
    np.testing.assert_array_equal(blocks[:, 1], np.abs(samples).reshape(20, -1).max(axis=1))


@given(st.lists(st.integers(0, 3 * RATE), max_size=8), st.sampled_from([1000, 11025, RATE]))
def test_block_powers_do_not_depend_on_the_chunk_sizes(offsets, rate):
    samples = np.random.default_rng(0).uniform(-1, 1, (3 * RATE, 2))
    np.testing.assert_array_equal(
        measure_blocks(np.split(samples, sorted(offsets)), rate), measure_blocks([samples], rate)
    )


def test_block_powers_scale_with_a_changing_channel_count():
    tone = np.sin(2 * np.pi * 997 * np.arange(24000) / 48000)[:, None]
    powers = measure_blocks([np.tile(tone, channel_count) for channel_count in (1, 3, 2)], 48000)[:, 0]
    assert powers[[2, 7, 12]] / powers[2] == pytest.approx([1, 3, 2], rel=1e-3)


@pytest.mark.parametrize("rate", [11025, 44100, 48000, 192_000])
def test_loudness_conforms_to_ebu_tech_3341_and_3342(rate):
    def synthesize_tone(*levels):
        times = np.arange(20 * rate) / rate
        return np.concatenate([10 ** (level / 20) * np.sin(2 * np.pi * 1000 * times) for level in levels])[:, None] * [
            1,
            1,
        ]

    assert compute_feature("loudness", synthesize_tone(-23), rate) == pytest.approx([-23, 0, -23], abs=0.1)
    assert compute_feature("loudness", synthesize_tone(-20, -30), rate)[1] == pytest.approx(10, abs=0.1)


def test_loudness_uses_the_original_channels_and_the_skipped_segments():
    samples = np.repeat(synthesize_music(50, RATE)[:, :1], 2, axis=1) / 4
    samples[-5] = 0.9
    baseline = compute_feature("loudness", samples)
    assert baseline[2] == pytest.approx(20 * np.log10(0.9))
    assert_same_bits({"": compute_feature("loudness", samples * np.float32([1, -1]), normalize=True)}, {"": baseline})
    assert compute_feature("loudness", samples[:, 0])[0] == pytest.approx(baseline[0] - 3.01, abs=0.01)


def test_loudness_treats_invalid_samples_in_a_file_as_silence(tmp_path):
    samples = synthesize_music(4, RATE)
    samples[[9000, 50_000], [0, 1]] = 0
    expected = compute_feature("loudness", samples)
    samples[[9000, 50_000], [0, 1]] = np.nan, 1e30
    soundfile.write(tmp_path / "a.wav", samples, RATE, "FLOAT")
    assert compute_feature("loudness", tmp_path / "a.wav", None) == pytest.approx(expected)


@pytest.mark.parametrize("synthesize", [signals.synthesize_clicks, signals.synthesize_drums])
def test_a_constant_tempo_is_estimated_within_half_a_bpm_ignoring_octave_errors(synthesize):
    for bpm in np.linspace(60, 180, 38):
        estimated_bpm, confidence = compute_feature("tempo", synthesize(bpm, 12))
        assert min(abs(estimated_bpm * octave - bpm) for octave in (0.5, 1, 2)) < 0.5
        assert confidence > 0.4


@pytest.mark.parametrize("cents", [0, -30, 30])
def test_the_key_of_every_cadence_is_detected(cents):
    for is_minor, tonic in np.ndindex(2, 12):
        *key, confidence, tuning = compute_feature(
            "key", signals.synthesize_cadence(tonic, is_minor, cents, repeat_count=1)
        )
        assert (key, confidence > 0.5, tuning) == ([tonic, is_minor], True, pytest.approx(cents, abs=3))


def test_segments_detuned_by_a_quarter_tone_pool_to_one_key():
    samples = np.concatenate(
        [signals.synthesize_cadence(0, 0, cents, repeat_count=1)[: 2**17] for cents in (44, 53, 44, 53)]
    )
    tonic, is_minor, confidence, tuning = compute_feature("key", samples)
    assert (tonic, is_minor, confidence > 0.8, round(tuning / 5)) == (0, 0, True, 10)


@pytest.mark.parametrize(
    "synthesize",
    [
        signals.synthesize_noise,
        signals.synthesize_babble,
        lambda: signals.synthesize_noise(is_brown=True),
        lambda: signals.synthesize_chord([45], 13, overtone_count=12, decay=0),
        lambda: signals.synthesize_chord([45, 52, 57], 13, overtone_count=8, decay=0),
        lambda: np.zeros(13 * RATE),
    ],
    ids=["noise", "speech", "rumble", "drone", "fifth", "silence"],
)
def test_confidence_is_near_zero_without_a_beat_or_a_key(synthesize):
    samples = synthesize()
    assert compute_feature("tempo", samples)[1] < 0.05
    assert compute_feature("key", samples)[2] < 0.05


def test_chroma_is_transposition_invariant_and_distinguishes_modes():
    major_chroma = compute_feature("chroma", signals.synthesize_cadence(0, 0))
    minor_chroma = compute_feature("chroma", signals.synthesize_cadence(0, 1))
    transposition_error = max(
        compute_relative_error(compute_feature("chroma", signals.synthesize_cadence(tonic, 0, 20)), major_chroma)
        for tonic in (1, 3, -2)
    )
    # The residual error comes from overtones outside the pitch range.
    assert 2 * transposition_error < compute_relative_error(minor_chroma, major_chroma)


def test_tempo_and_key_changes_are_detected_per_segment():
    segments = [
        (signals.synthesize_drums(bpm, 6) + signals.synthesize_cadence(tonic, 0, repeat_count=1))[: 2**17]
        for bpm, tonic in ((100, 0), (130, 4))
    ]
    segment_values = mm.audio_segments(np.concatenate(segments), RATE, features="tempo+key")
    assert (segment_values["tempo"][:, 0].round().tolist(), segment_values["key"][:, 0].tolist()) == (
        [100, 130],
        [0, 4],
    )


@pytest.fixture(scope="module")
def music_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("library")
    soundfile.write(
        directory / "beat.flac", (signals.synthesize_drums(128, 12) + signals.synthesize_cadence(9, 1)) / 2, RATE
    )
    soundfile.write(directory / "silent.wav", np.zeros(7 * RATE), RATE)
    write_song(directory / "tagged.mp3", tags={"title": "=1+1", "artist": "A, B"})
    return directory


def test_describe_is_identical_for_files_a_store_and_bytes(music_directory, store):
    beat_song, silent_song, tagged_song = descriptions = mm.describe(music_directory)
    assert (beat_song.id, beat_song.path, beat_song.bpm, beat_song.key, beat_song.duration) == (
        "beat.flac",
        str(music_directory / "beat.flac"),
        128,
        "A minor",
        12,
    )
    assert (silent_song.bpm, silent_song.key, silent_song.lufs, silent_song.notes) == (None, None, None, ["silent"])
    mm.extract(music_directory, store)
    assert mm.describe(store) == descriptions
    assert mm.describe((music_directory / "tagged.mp3").read_bytes()) == [tagged_song | {"id": "0", "path": None}]


def test_the_describe_command_prints_text_json_and_csv(music_directory, tmp_path):
    result = run_command("describe", music_directory, write_text(tmp_path / "bad.mp3"))
    assert (result.returncode, "bad.mp3" in result.stderr) == (1, True)
    assert all(
        word in result.stdout.splitlines()[1]
        for word in ("128.0", "A minor", " LUFS", str(music_directory / "beat.flac"))
    )
    assert json.loads(run_command("describe", music_directory, "--json").stdout) == mm.describe(music_directory)
    last_row = list(csv.DictReader(io.StringIO(run_command("describe", music_directory, "--csv").stdout)))[-1]
    assert list(last_row) == "id path artist title duration bpm key lufs notes".split()
    assert (last_row["artist"], last_row["title"]) == ("A, B", "'=1+1")


def test_describe_reports_the_feature_sets_missing_from_a_store(store):
    mm.extract(EXAMPLES / "folk", store, features="ssd")
    with pytest.raises(mm.MusicError, match=r'features="tempo\+key\+loudness"'):
        mm.describe(store)


def test_five_channels_without_a_mask_have_the_loudness_of_ebu_3341_case_6():
    values = mm.audio_features(DATA / "reported/surround_wav_without_mask/five-channels.wav", features="loudness")
    assert values["loudness"][0] == pytest.approx(-23, abs=0.1)


@pytest.mark.parametrize(
    "weights",
    [(1, 1, 1.41, 1.41), (1, 1, 1, 0, 1.41, 1.41), (1, 1, 1, 0, 1, 1.41, 1.41), (1, 1, 1, 0, 1, 1, 1.41, 1.41)],
)
def test_channel_weights_are_those_of_bs_1770_4(weights):
    tone = 0.1 * np.sin(2 * np.pi * 997 * np.arange(96000) / 48000)
    for channel_index, weight in enumerate(weights):
        samples = np.zeros((len(tone), len(weights)))
        samples[:, channel_index] = tone
        expected = -23.01 + 10 * np.log10(weight) if weight else -70
        assert mm.audio_features(samples, 48000, features="loudness")["loudness"][0] == pytest.approx(
            expected, abs=0.05
        )
