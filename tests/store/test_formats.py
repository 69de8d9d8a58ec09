"""Backward compatibility with stores and models written by released versions."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from factories import DATA, EXAMPLES, get_outcome_counts, read_rows

import mmengine_music as mm
from mmengine_music.engine.bench.synthesis import STYLES, synthesize_music

CRASH_SCRIPT = """
import os, sys
import mmengine_music as mm
remaining_steps = [int(sys.argv[2])]
def count_step(event, _):
    if event in ("os.rename", "os.remove"):
        remaining_steps[0] -= 1
        remaining_steps[0] or os.kill(os.getpid(), 9)
sys.addaudithook(count_step)
mm.restore(sys.argv[1])
"""


def read_raw_rows(store):
    """Read the Parquet files directly, without the store's format handling."""
    rows_by_id = {row["id"]: row for path in store.glob("*.parquet") for row in pq.read_table(path).to_pylist()}
    return json.loads(json.dumps(rows_by_id, sort_keys=True), parse_constant=str)


def read_store_rows(store):
    rows_by_id = {row["id"]: row for row in mm.open_store(store).to_arrow().to_pylist()}
    assert all(row.pop("album") is None for row in rows_by_id.values())
    return json.loads(json.dumps(rows_by_id, sort_keys=True), parse_constant=str)


def test_a_store_of_format_1_can_be_read_and_updated(store):
    opened_store = mm.open_store(shutil.copytree(DATA / "store-v1", store))
    assert read_store_rows(store) == read_raw_rows(DATA / "store-v1")
    assert opened_store.ids == ["dance/last-tram.mp3", "folk/ferry-bell.mp3", "metal/iron-tide.txt"]
    assert (opened_store.settings.skip, [failure.reason for failure in opened_store.failures]) == (0, ["it is empty"])
    assert np.isnan(opened_store.matrix("all")).all(axis=0).sum() == 1  # only words_per_minute is NaN in every row
    expected = mm.audio_features(EXAMPLES / "folk/ferry-bell.mp3")["rh"]
    np.testing.assert_allclose(opened_store.matrix("rh")[1], expected, rtol=1e-3)
    assert (opened_store.matrix("counts")[2, 0], opened_store.column("terms")[2]["iron"]) == (47, 2)
    assert opened_store.info().format_version == 1
    assert get_outcome_counts(mm.extract(EXAMPLES, store)) == {"added": 10, "moved": 2, "gone": 1}
    assert (mm.open_store(store).info().format_version, len(pd.read_parquet(store))) == (2, 13)


@pytest.mark.slow
def test_sigkill_at_any_step_of_the_migration_changes_no_row(store):
    expected = read_raw_rows(DATA / "store-v1-parts")
    for kill_step in range(1, 40):
        shutil.copytree(DATA / "store-v1-parts", store)
        exit_code = subprocess.run([sys.executable, "-c", CRASH_SCRIPT, store, str(kill_step)]).returncode
        assert read_store_rows(store) == expected
        mm.restore(store)
        assert (read_store_rows(store), mm.open_store(store).info().format_version) == (expected, 2)
        assert list(pd.read_parquet(store)["album"].isna()) == [True] * len(expected)
        shutil.rmtree(store)
        if not exit_code:
            break
    assert (exit_code, kill_step > 8) == (0, True)


def test_rows_of_format_1_keep_the_values_from_another_input(tmp_path, store):
    shutil.copytree(DATA / "store-v1-parts", store)
    original_rows = read_rows(store)
    shutil.copytree(EXAMPLES / "folk", tmp_path / "music/folk")
    mm.extract(tmp_path / "music", store)
    row, original_row = read_rows(store)["k1"], original_rows["k1"]
    assert (row["artist"], row["label"], row["terms"], row["notes"]) == (
        "first band",
        "folk",
        original_row["terms"],
        original_row["notes"],
    )


def test_a_store_with_a_newer_revision_of_a_built_in_set_is_rejected(examples_store, store):
    manifest_path = shutil.copytree(examples_store, store) / "_meta/store.json"
    manifest = json.loads(manifest_path.read_text())
    manifest["sets"][0]["revision"] += 1
    manifest_path.write_text(json.dumps(manifest))
    with pytest.raises(mm.MusicError, match="newer"):
        mm.extract(EXAMPLES, store)


def test_a_store_of_format_2_can_be_read_and_updated(store):
    opened_store = mm.open_store(shutil.copytree(DATA / "store-v2", store))
    assert read_store_rows(store) == {
        song_id: row for song_id, row in read_raw_rows(DATA / "store-v2").items() if not row.pop("album")
    }
    assert (opened_store.settings.segments, [failure.reason for failure in opened_store.failures]) == (
        2,
        ["it is empty"],
    )
    assert (opened_store.matrix("shouts+mine").shape, opened_store.column("moods")[0]) == ((12, 4), ["bright", "loud"])
    assert [values["rh"].shape for _, values in opened_store.segments("rh")] == [(2, 60)] * 12
    expected = mm.audio_features(EXAMPLES / opened_store.ids[0], features="ssd", segments=2)["ssd"]
    np.testing.assert_allclose(opened_store.matrix("ssd")[0], expected, rtol=1e-3)
    assert len(mm.tag(store, undo=True).failures) == 12  # the journal lists files that do not exist here
    extractor = mm.Extractor("shouts", lambda text: [text.count("e")], modality="lyrics", values=["count"])
    assert get_outcome_counts(mm.extract(EXAMPLES, store, features=[extractor])) == {"moved": 12}
    assert mm.open_store(store).column("split") == ["train", "train", "train", "test"] * 3


@pytest.mark.parametrize(
    "path", sorted(DATA.glob("models-v[23]/*.model")), ids=lambda path: path.parent.name + path.stem
)
def test_models_of_formats_2_and_3_load_and_reproduce_their_predictions(path):
    metal_lyrics = "Iron and ashes, thunder and flame\nThe storm has no name"
    texts = metal_lyrics, "Down by the orchard the lantern is low\nOver the river we row", metal_lyrics
    model, expected = mm.load_model(path), json.loads((path.parent / "expected.json").read_text())[path.stem]
    predictions = (
        model.predict_song(synthesize_music(7, 22050, style, 5), text, sample_rate=22050)
        for style, text in zip(STYLES, texts, strict=True)
    )
    actual = [
        list(prediction.probabilities.values()) if prediction.probabilities else [prediction.label]
        for prediction in predictions
    ]
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_a_released_store_gets_the_whole_song_fingerprint_from_its_next_extraction(store):
    shutil.copytree(DATA / "store-v2", store)
    assert any("extract" in note for note in mm.check(store, labels=False).notes)
    mm.extract(EXAMPLES, store, prune=True, force=True)
    assert mm.check(store, labels=False).notes == []


def test_a_store_with_frames_and_beats_can_be_read_and_updated(store):
    opened_store = mm.open_store(shutil.copytree(DATA / "store-v2-frames", store))
    path, mel_extractor = EXAMPLES / opened_store.ids[0], mm.MelSpectrogram(n_mels=8, hop_length=4096)
    np.testing.assert_allclose(
        opened_store.matrix("texture")[0], mm.audio_features(path, features="texture")["texture"], atol=1e-3
    )
    expected_mel = mm.audio_frames(path, features=[mel_extractor])["mel"]
    np.testing.assert_allclose(opened_store.get_frames(opened_store.ids[0], "mel"), expected_mel, rtol=2e-3)
    beat_times = opened_store.get_frames(opened_store.ids[0], "beats")[:, 0]
    np.testing.assert_allclose(beat_times, mm.track_beats(path).times, atol=0.02)
    assert get_outcome_counts(mm.extract(EXAMPLES, store)) == {"moved": 12}
