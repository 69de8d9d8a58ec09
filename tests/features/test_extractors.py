"""User-defined extractors."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
from factories import (
    EXAMPLES,
    PLUGIN,
    VERSE,
    assert_same_bits,
    get_outcome_counts,
    read_rows,
    run_command,
    synthesize_music,
    write_song,
    write_text,
)

import mmengine_music as mm
from mmengine_music.engine.features import plugins


@pytest.fixture(autouse=True)
def empty_extractor_registry(monkeypatch):
    monkeypatch.setattr(plugins, "_registry", {})


def create_level_extractor(compute=lambda samples: [samples.std()], **options):
    return mm.Extractor("level", compute, **{"modality": "audio", "values": 1} | options)


def test_compute_receives_the_same_samples_as_librosa_load():
    for sample_rate in 48000, 44100, 22050:
        samples, waveforms = synthesize_music(13.3, sample_rate), []
        mm.audio_features(
            samples,
            sample_rate,
            features=[create_level_extractor(lambda waveform: waveforms.append(waveform) or 0), "ssd"],  # noqa: B023
        )
        expected = soxr.resample(samples.mean(axis=1), sample_rate, 22050)
        assert waveforms[0].dtype == np.float32
        np.testing.assert_allclose(waveforms[0][: len(expected)], expected, atol=1e-6)
        assert len(waveforms[0]) == np.ceil(len(samples) * 22050 / sample_rate)


@pytest.mark.parametrize(
    ("needs", "expected_shape"),
    [("waveform", (131072,)), ("spectra", (511, 361)), ("sonogram", (511, 24)), ("modulation", (61, 24))],
)
@pytest.mark.parametrize("sample_rate", [44100, 48000])
def test_compute_can_receive_segments(needs, expected_shape, sample_rate):
    received_shapes, samples = [], synthesize_music(13, sample_rate)

    def compute_mean_and_clear(segment):
        received_shapes.append(segment.shape)
        mean = segment.mean()
        segment[:] = 0
        return mean

    extractor = create_level_extractor(compute_mean_and_clear, needs=needs, pooling="median")
    features = mm.audio_features(samples, sample_rate, features=[extractor, "audio"])
    assert received_shapes == [expected_shape] * 2
    assert features.pop("level") == pytest.approx(
        mm.audio_segments(samples, sample_rate, features=extractor)["level"].mean()
    )
    assert_same_bits(features, mm.audio_features(samples, sample_rate, features="audio"))


def test_extractors_support_channels_parameters_normalize_and_missing_values():
    samples = (synthesize_music(13) * [1, 0.5] * 2**15).astype(np.int16)
    channel_extractor = create_level_extractor(
        lambda waveform, sample_rate, scale: [*waveform.std(axis=0) * scale, sample_rate],
        needs="channels",
        values=3,
        parameters={"scale": 2},
    )
    expected = [*samples.std(axis=0) / 2**14, 44100]
    np.testing.assert_allclose(
        mm.audio_features(samples, 44100, features=channel_extractor)["level"], expected, rtol=1e-3
    )
    for extractor in create_level_extractor(), create_level_extractor(pooling="mean"):
        assert mm.audio_features(samples, 44100, features=extractor, normalize=True)["level"] == pytest.approx(0.1, 0.1)
    segment_results = iter([[np.nan, 1, np.nan], [4, 3, np.nan]])
    nan_extractor = create_level_extractor(lambda waveform: next(segment_results), pooling="mean", values=3)
    np.testing.assert_array_equal(mm.audio_features(samples, 44100, features=nan_extractor)["level"], [4, 2, np.nan])


def test_a_custom_extractor_works_from_extract_to_predict(store, tmp_path):
    size_extractor = mm.Extractor("size", lambda text: [len(text)], modality="lyrics", values=["characters"])
    assert mm.extract(EXAMPLES, store, features=["rh", create_level_extractor(), size_extractor], threads=2).added == 12
    opened_store, path = mm.open_store(store), EXAMPLES / "dance/glitter-shoes.mp3"
    assert opened_store.sets == ("rh", "level", "size", "terms")
    assert opened_store.matrix("level+size")[0].tolist() == [
        mm.AudioFeatures("level").transform([path])[0, 0],
        mm.LyricsFeatures(size_extractor).transform([path.with_suffix(".txt").read_text()])[0, 0],
    ]
    mm.export(store, tmp_path / "a.npz")
    assert list(np.load(tmp_path / "a.npz")["feature_names"][-2:]) == ["level.value01", "size.characters"]
    assert mm.evaluate(store, folds=2, report=tmp_path / "a.html").best.features == "rh+level+size+terms"
    mm.train(store, tmp_path / "model")
    model = mm.load_model(tmp_path / "model")
    assert {"level", "size"} < set(model.features)
    assert model.predict(EXAMPLES) == model.predict(store)
    assert mm.similar(store, path, 1, keep_copies=True)[0].distance == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("failing_function", "reason"),
    [
        (lambda: 1 / 0, "raised ZeroDivisionError"),
        (sys.exit, "raised SystemExit"),
        (lambda: [1, 2], "returned shape (2,), expected (1,)"),
        (lambda: None, "returned None"),
        (lambda: [np.inf], "returned an infinite value"),
    ],
)
@pytest.mark.parametrize("modality", ["audio", "lyrics"])
def test_an_extractor_error_affects_only_one_song_which_is_retried(tmp_path, store, failing_function, reason, modality):
    for name, seconds in ("a", 2), ("b", 3), ("c", 2):
        write_text(
            write_song(tmp_path / f"in/{name}.wav", seconds).with_suffix(".txt"),
            VERSE * (seconds == 2) + "la " * 20_000 * (seconds == 3),
        )
    extractor = create_level_extractor(lambda data: failing_function() if len(data) > 50_000 else 1, modality=modality)
    summary = mm.extract(tmp_path / "in", store, features=["rh", "counts", extractor])
    assert (list(read_rows(store)), [failure.id for failure in summary.failures]) == (["a.wav", "c.wav"], ["b.wav"])
    assert f"the extractor level {reason}" in summary.failures[0].reason
    create_level_extractor(lambda data: 1, modality=modality)
    assert get_outcome_counts(mm.extract(tmp_path / "in", store)) == {
        "added": 1,
        "updated": 2,
    }  # the code hash has changed


def test_a_new_revision_is_computed_only_for_available_sources(corpus, store):
    calls = []
    size_extractor = mm.Extractor("size", lambda text: calls.append(1) or 1, modality="lyrics", values=1)
    mm.extract(corpus, store, features=["rh", create_level_extractor(lambda waveform: 1), size_extractor])
    moved_directory = (corpus / "folk").rename(corpus.parent / "moved")
    summary = mm.extract(corpus, store, features=create_level_extractor(lambda waveform: 2, revision=2))
    opened_store = mm.open_store(store)
    assert (get_outcome_counts(summary), summary.outdated, len(calls)) == ({"updated": 8, "gone": 4}, 4, 12)
    assert opened_store.matrix("level+size").tolist() == [[2, 1]] * 4 + [[1, 1]] * 4 + [[2, 1]] * 4
    assert (opened_store.info().outdated, opened_store.info().outdated_features) == (4, {"level": 4})
    assert "4 songs: level 4" in run_command("info", store).stdout
    assert "older revision: 4" in run_command("evaluate", store, "--folds", 2).stdout
    assert mm.evaluate(store, features="rh", folds=2).outdated == 0
    moved_directory.rename(corpus / "folk")
    assert (mm.extract(corpus, store).outdated, set(mm.open_store(store).matrix("level").ravel())) == (0, {2})


def test_a_changed_definition_is_rejected_under_the_same_revision(corpus, store):
    mm.extract(corpus / "folk", store, features=create_level_extractor())
    mm.extract(corpus / "metal", store)
    with pytest.raises(mm.MusicError, match="sample_rate was 22050, and is now 8000; increment its revision"):
        mm.extract(corpus, store, features=create_level_extractor(sample_rate=8000))
    wider_extractor = create_level_extractor(lambda waveform: [1, 2], values=2, revision=2)
    with pytest.raises(mm.MusicError, match="force=True"):
        mm.extract(corpus, store, features=wider_extractor)
    mm.extract(corpus / "folk", store, features=wider_extractor, force=True)
    assert np.isnan(mm.open_store(store).matrix("level")).sum() == 8
    mm.extract(corpus, store)
    assert mm.open_store(store).matrix("level").tolist() == [[1, 2]] * 12


@pytest.mark.slow
def test_commands_handle_a_loaded_and_a_missing_plugin(corpus, store, tmp_path):
    plugin_path, model_path = write_text(tmp_path / "custom_plugin.py", PLUGIN), tmp_path / "model"
    for shard in "0/2", "1/2":
        assert (
            run_command(
                "extract", corpus, "-o", store, "--plugin", plugin_path, "--features", "rh", "--shard", shard
            ).returncode
            == 0
        )
    assert mm.open_store(store).sets == ("rh", "level", "size", "terms")
    for arguments in (
        ("extract", corpus, "-o", store),
        ("evaluate", store),
        ("train", store, "-o", model_path),
        ("predict", model_path, store),
    ):
        assert run_command(*arguments).returncode == 0
    write_song(corpus / "folk/new.wav")
    for arguments in ("extract", corpus, "-o", store), ("predict", model_path, corpus / "folk/new.wav"):
        assert "needs the extractor level; load the plug-in file with --plugin" in run_command(*arguments).stderr
        assert run_command(*arguments, "--plugin", plugin_path).returncode == 0
    newer_plugin_path = write_text(tmp_path / "newer.py", PLUGIN.replace("values=1", "values=1, revision=2"))
    assert (
        "definition of size: revision was 1"
        in run_command("predict", model_path, corpus, "--plugin", newer_plugin_path).stderr
    )


def test_an_installed_extractor_is_imported_only_for_extraction(store, tmp_path):
    write_text(tmp_path / "site/custom_plugin.py", PLUGIN + "print('imported')")
    write_text(tmp_path / "site/custom_plugin-1.dist-info/METADATA", "Name: custom_plugin\nVersion: 1\n")
    write_text(
        tmp_path / "site/custom_plugin-1.dist-info/entry_points.txt",
        "[mmengine.extractors]\nlevel = custom_plugin:level\n",
    )
    options = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "cwd": tmp_path}
    assert "imported" in run_command("extract", EXAMPLES, "-o", store, "--features", "level", **options).stdout
    code = "import mmengine_music as mm; mm.train('store', 'model'); mm.load_model('model').predict('store')"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, **options).stdout == b""
    output = run_command("predict", "model", EXAMPLES / "metal/iron-tide.mp3", "--json", **options).stdout
    assert json.loads(output.removeprefix("imported"))[0]["id"] == "iron-tide.mp3"


@pytest.mark.parametrize(
    ("name", "options", "expected_message"),
    [
        ("ssd", {}, "reserved"),
        ("My Set", {}, "lower-case"),
        ("a", {"values": "mean"}, "values must be"),
        ("a", {"modality": "video"}, "modality"),
        ("a", {"needs": "sonogram"}, "without pooling"),
        ("a", {"modality": "lyrics", "sample_rate": 8000}, "sample_rate"),
        ("a", {"parameters": {"window": np.hanning}}, "JSON"),
    ],
)
def test_an_invalid_extractor_is_rejected(name, options, expected_message):
    with pytest.raises(mm.MusicError, match=expected_message):
        mm.Extractor(name, len, **{"modality": "audio", "values": 1} | options)


def test_pooled_and_stored_values_match_the_segment_values(tmp_path, store):
    for index, seconds in enumerate([50, 13, 2]):
        soundfile.write(tmp_path / f"{index}.wav", synthesize_music(seconds, 11025, seed=index), 11025)
    paths = [*sorted(tmp_path.glob("*.wav")), write_text(tmp_path / "words.txt")]
    segment_values = mm.audio_segments(paths[0], features="ssd+timbre")
    np.testing.assert_allclose(segment_values["time"], np.arange(1, 7) * 2**18 / 44100)
    np.testing.assert_allclose(np.median(segment_values["ssd"], axis=0), mm.audio_features(paths[0])["ssd"], rtol=1e-6)
    mm.extract(paths, store, features="rh+counts")
    mm.extract(paths, store, keep_segments="ssd+timbre")
    opened_store = mm.open_store(store)
    stored_segments = dict(opened_store.segments("ssd+timbre"))
    for path in paths[:3]:
        assert_same_bits(stored_segments.pop(path.name), mm.audio_segments(path))
    assert not stored_segments
    assert (
        sorted(name for shard_index in range(2) for name, _ in opened_store.segments("ssd", shard=(shard_index, 2)))
        == opened_store.ids[:3]
    )
    assert opened_store.matrix("all").shape == (4, 71)
    with pytest.raises(mm.MusicError, match='keep_segments="rh"'):
        opened_store.segments("rh")


@pytest.mark.parametrize("sample_rate", [22050, 44100, 48000])
def test_frames_cover_the_song_and_match_the_segment_values(sample_rate):
    samples = synthesize_music(13, sample_rate)
    frames = mm.audio_frames(samples, sample_rate, features="sonogram+mfcc+mel+chroma")
    frame_count = 13 * 44100 // 512 - 1
    assert {name: values.shape[1:] for name, values in frames.items() if len(values) == frame_count} == {
        "time": (), "sonogram": (24,), "mfcc": (20,), "mel": (32,), "chroma": (12,),
    }  # fmt: skip
    segment_values = mm.audio_segments(samples, sample_rate)
    np.testing.assert_allclose(frames["sonogram"][512:1023].mean(axis=0), segment_values["ssd"][1, :24], rtol=1e-4)
    np.testing.assert_allclose(frames["mfcc"][512:1023].mean(axis=0), segment_values["timbre"][1, :20], atol=1e-3)
    np.testing.assert_allclose(frames["mel"].mean(axis=1), frames["mfcc"][:, 0], atol=1e-3)
