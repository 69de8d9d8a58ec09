"""Frame features, compared with librosa's."""

import librosa
import numpy as np
import pytest
import soundfile
from factories import compute_relative_error, synthesize_music, write_song
from hypothesis import given, settings
from hypothesis import strategies as st

import mmengine_music as mm
from mmengine_music.engine.audio.frames import buffer
from mmengine_music.engine.audio.frames.pipeline import FramePipeline

pytestmark = pytest.mark.filterwarnings("ignore:Empty filters", "ignore:n_fft=")
SAMPLES = synthesize_music(6, 22050, "metal")[:, 0].copy()
FEATURE_CLASSES = mm.Spectrogram, mm.MelSpectrogram, mm.MFCC, mm.Chromagram, mm.SpectralDescriptors


@st.composite
def stft_cases(draw, fft_sizes=(16, 36, 400, 441, 480, 512, 800, 1024, 1102, 2048)):
    n_fft = draw(st.sampled_from(fft_sizes))
    options = {
        "n_fft": n_fft,
        "hop_length": draw(st.integers(n_fft // 8, 2 * n_fft)),
        "win_length": draw(st.none() | st.integers(n_fft // 2, n_fft)),
        "window": draw(st.sampled_from(["hann", "hamming", ("kaiser", 4.0)])),
        "center": draw(st.booleans()),
        "pad_mode": draw(st.sampled_from(["constant", "reflect", "edge"])),
    }
    samples = SAMPLES[: draw(st.sampled_from([n_fft, 5000, len(SAMPLES)]))]
    return samples, draw(st.sampled_from([16000, 22050, 44100])), options


def compute_frames(feature_class, samples, rate, **options):
    extractor = feature_class(sample_rate=rate, **options)
    return mm.audio_frames(samples, rate, features=extractor)[extractor.name].T


@given(stft_cases(), st.sampled_from([1, 2, 0.5]))
def test_spectrogram_matches_librosa(stft_case, power):
    samples, rate, options = stft_case
    expected = np.abs(librosa.stft(samples, **options)) ** power
    assert (
        compute_relative_error(compute_frames(mm.Spectrogram, samples, rate, power=power, **options), expected) < 1e-4
    )


MEL_OPTIONS = {
    "n_mels": st.integers(20, 128),
    "fmin": st.floats(0, 1500),
    "fmax": st.none() | st.floats(4000, 8000),
    "htk": st.booleans(),
}


@given(stft_cases(), st.fixed_dictionaries(MEL_OPTIONS | {"norm": st.sampled_from(["slaney", None, 1, np.inf])}))
def test_mel_matches_librosa(stft_case, mel_options):
    samples, rate, options = stft_case
    expected = librosa.feature.melspectrogram(y=samples, sr=rate, **options, **mel_options)
    for scale, expected_values in ("power", expected), ("db", librosa.power_to_db(expected, top_db=None)):
        actual = compute_frames(mm.MelSpectrogram, samples, rate, scale=scale, **options, **mel_options)
        assert compute_relative_error(actual, expected_values) < 1e-4


@given(
    stft_cases(),
    st.fixed_dictionaries(
        MEL_OPTIONS | {"n_mfcc": st.integers(1, 20), "dct_type": st.integers(1, 3), "lifter": st.sampled_from([0, 22])}
    ),
)
def test_mfcc_matches_librosa(stft_case, mfcc_options):
    samples, rate, options = stft_case
    expected = librosa.feature.mfcc(y=samples, sr=rate, **options, **mfcc_options)
    assert compute_relative_error(compute_frames(mm.MFCC, samples, rate, **options, **mfcc_options), expected) < 1e-4


@given(stft_cases((400, 512, 1102, 2048)), st.none() | st.floats(-0.5, 0.5), st.sampled_from([np.inf, 2, None]))
def test_chromagram_matches_librosa(stft_case, tuning, norm):
    samples, rate, options = stft_case
    expected = librosa.feature.chroma_stft(y=samples, sr=rate, tuning=tuning, norm=norm, **options)
    actual = compute_frames(mm.Chromagram, samples, rate, tuning=tuning, norm=norm, **options)
    assert compute_relative_error(actual, expected) < 1e-4


@settings(max_examples=25)
@given(stft_cases((400, 441, 1024, 2048)))
def test_descriptors_match_librosa(stft_case):
    samples, rate, options = stft_case
    feature, framing_options = librosa.feature, {"hop_length": options["hop_length"], "center": options["center"]}
    expected = np.vstack(
        [
            feature.spectral_centroid(y=samples, sr=rate, **options),
            feature.spectral_bandwidth(y=samples, sr=rate, **options),
            feature.spectral_rolloff(y=samples, sr=rate, **options),
            feature.spectral_flatness(y=samples, **options),
            feature.rms(y=samples, frame_length=options["n_fft"], pad_mode=options["pad_mode"], **framing_options),
            feature.zero_crossing_rate(samples, frame_length=options["n_fft"], **framing_options),
            feature.spectral_contrast(y=samples, sr=rate, **options),
        ]
    )
    actual = compute_frames(mm.SpectralDescriptors, samples, rate, **options)
    assert np.mean(np.abs(actual[2] - expected[2]) > 0.1) <= 0.001
    for row_index in 0, 1, 3, 4, 5:
        assert np.linalg.norm(actual[row_index] - expected[row_index]) <= 1e-4 * np.linalg.norm(expected[row_index])
    assert compute_relative_error(actual[6:], expected[6:]) < 1e-4


def test_frames_of_silence_match_librosa():
    frames = mm.audio_frames(np.zeros(4000), 22050, features=[mm.Chromagram(), mm.SpectralDescriptors()])
    assert not frames["chromagram"].any()
    np.testing.assert_allclose(frames["spectral"], np.tile(np.eye(13)[3], (8, 1)), atol=1e-4)


@pytest.mark.parametrize("file_name", ["a.mp3", "a.opus", "a.flac"])
def test_a_file_at_another_rate_matches_librosa_load(tmp_path, file_name):
    expected_samples, rate = librosa.load(path := write_song(tmp_path / file_name, 5))
    expected = librosa.power_to_db(librosa.feature.melspectrogram(y=expected_samples), top_db=None).T
    frames = mm.audio_frames(path, features=mm.MelSpectrogram(scale="db"))
    assert np.abs(frames["mel"] - expected).mean() < 0.1
    np.testing.assert_allclose(frames["time"], librosa.times_like(expected.T))
    samples, actual_rate = mm.load_audio(path)
    assert (actual_rate, compute_relative_error(samples, expected_samples) < 1e-2) == (rate, True)


def test_load_audio_returns_the_requested_time_range_of_each_channel(tmp_path):
    expected = soundfile.read(path := write_song(tmp_path / "a.flac", 5), dtype="float32")[0][44100:110250]
    np.testing.assert_array_equal(mm.load_audio(path, None, mono=False, offset=1, duration=1.5)[0], expected)
    with pytest.raises(mm.MusicError, match="no audio at offset=9"):
        mm.load_audio(path, offset=9)


@pytest.mark.parametrize("block_size", [997, 50_000])
def test_frames_are_independent_of_block_size_and_spilling_to_disk(monkeypatch, block_size):
    stereo = synthesize_music(8)
    extractors = [feature_class(pad_mode="reflect") for feature_class in FEATURE_CLASSES]
    expected = mm.audio_frames(stereo, 44100, features=extractors)
    monkeypatch.setattr(buffer, "_MAX_MEMORY_BYTES", 2**13)
    pipeline = FramePipeline(extractors, 44100, None, may_use_disk=True)
    for start in range(0, len(stereo), block_size):
        pipeline.feed(stereo[start : start + block_size])
    for name, frames in pipeline.finish().items():
        np.testing.assert_array_equal(frames, expected[name])


def test_pooling_returns_the_mean_and_standard_deviation():
    frames = compute_frames(mm.MFCC, SAMPLES, 22050).astype(float)
    pooled_values = mm.audio_features(SAMPLES, 22050, features=["rh", mm.MFCC(pooling="mean_std")])["mfcc"]
    assert compute_relative_error(pooled_values, np.r_[frames.mean(axis=1), frames.std(axis=1)]) < 1e-6


def test_features_with_different_frame_times_have_a_separate_time_key():
    frames = mm.audio_frames(SAMPLES, 22050, features=[mm.MFCC(), "chroma", mm.Chromagram()])
    assert list(frames) == ["time", "mfcc", "chroma", "chromagram", "chroma_time"]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"sr": 16000}, "parameter sr; use sample_rate"),
        ({"S": 1}, "parameter S"),
        ({"pad_mode": "wrap"}, "pad_mode must be"),
        ({"win_length": 4096}, "win_length=4096 must not exceed n_fft=2048"),
        ({"window": "none"}, "window='none' is invalid"),
        ({"fmin": 12000}, "fmin=12000 must be below"),
        ({"n_mels": 1.5}, "n_mels must be"),
    ],
)
def test_an_unsupported_parameter_is_rejected_by_name(options, expected_message):
    with pytest.raises(mm.MusicError, match=expected_message):
        mm.MelSpectrogram(**options)


def test_an_overflow_of_float16_is_an_error():
    with pytest.raises(mm.MusicError, match="range of float16"):
        compute_frames(mm.Spectrogram, np.sin(np.arange(9000.0)), 22050, dtype="float16")
