"""In-memory audio and lyrics sources."""

import io
import logging
import subprocess
import sys
import tempfile

import numpy as np
import pytest
from factories import EXAMPLES, VERSE, assert_same_bits, write_song, write_text

import mmengine_music as mm

CLIP_PATH = EXAMPLES / "metal/iron-tide.mp3"
READ_ONLY_SCRIPT = """
import os, sys
import mmengine_music as mm
model, path = mm.load_model(sys.argv[1]), sys.argv[2]
mm.audio_features(path)
def reject_writes(event, arguments):
    is_write_open = event == "open" and isinstance(arguments[0], str) and arguments[2] & 3
    if is_write_open or event in ("os.mkdir", "tempfile.mkstemp"):
        raise PermissionError(arguments[0])
sys.dont_write_bytecode = True
sys.addaudithook(reject_writes)
content = open(path, "rb").read()
print(model.predict_song(content).label, model.predict(path)[0].label)
print(model.predict_lyrics(["steel thunder ashes"])[0].label)
print(*(mm.similar(sys.argv[3], song, 1, by="sound", keep_copies=True)[0].id for song in (content, path)))
"""


class UnseekableStream:
    def __init__(self, content):
        self.read = io.BytesIO(content).read


@pytest.fixture(scope="module")
def model(examples_store):
    return mm.train(examples_store)


@pytest.mark.parametrize("extension", ["mp3", "m4a", "wav", "flac"])
@pytest.mark.parametrize("source_type", [bytes, bytearray, memoryview, io.BytesIO, UnseekableStream])
def test_an_in_memory_file_matches_the_file_on_disk(tmp_path, extension, source_type):
    path = write_song(tmp_path / f"a.{extension}")
    assert_same_bits(mm.audio_features(source_type(path.read_bytes())), mm.audio_features(path))


def test_bytes_are_never_interpreted_as_samples():
    for consume_bytes in lambda data: mm.audio_features(data, 44100), mm.AudioStream(44100).feed:
        with pytest.raises(mm.MusicError, match="bytes"):
            consume_bytes(bytearray(CLIP_PATH.read_bytes()))
    with CLIP_PATH.open() as file, pytest.raises(mm.MusicError, match="not binary"):
        mm.audio_features(file)


def test_every_function_accepts_every_source_type(model, examples_store, tmp_path):
    content, extensionless_path = CLIP_PATH.read_bytes(), tmp_path / "no-extension"
    extensionless_path.write_bytes(content)
    with CLIP_PATH.open("rb") as file:
        predictions = model.predict([extensionless_path, content, file, b"invalid"])
        assert [(prediction.id, prediction.path, prediction.label) for prediction in predictions] == [
            *(
                ("no-extension", str(extensionless_path), "metal"),
                ("1", None, "metal"),
                ("2", str(CLIP_PATH), "metal"),
                ("3", None, None),
            ),
        ]
        assert predictions[0].probabilities == pytest.approx(predictions[1].probabilities)
        assert "not audio" in predictions[3].error
        assert (
            len(
                {
                    row.tobytes()
                    for row in mm.AudioFeatures(sample_rate=8000).transform([extensionless_path, content, file])
                }
            )
            == 1
        )
        assert {
            mm.similar(examples_store, source, 1, keep_copies=True)[0].id
            for source in (extensionless_path, content, file)
        } == {"metal/iron-tide.mp3"}
    assert len(mm.plots(UnseekableStream(content))) == 5
    assert_same_bits(mm.lyrics_features(VERSE.encode("utf-16")), mm.lyrics_features(VERSE))


def test_predict_song_matches_predict(model, tmp_path):
    (expected,) = model.predict(CLIP_PATH)
    prediction = model.predict_song(CLIP_PATH.read_bytes(), CLIP_PATH.with_suffix(".txt").read_text())
    assert (prediction.keys() - expected.keys(), prediction.label, prediction.notes) == (
        {"features"},
        "metal",
        expected.notes,
    )
    assert prediction.probabilities == pytest.approx(expected.probabilities, rel=1e-4)
    assert prediction.features.keys() == set(model.features)
    np.testing.assert_array_equal(prediction.features["ssd"], mm.audio_features(CLIP_PATH)["ssd"])
    tagged_path = write_song(tmp_path / "a.flac", tags={"lyrics": VERSE})
    assert model.predict_song(tagged_path).probabilities == pytest.approx(
        model.predict(tagged_path)[0].probabilities, rel=1e-4
    )
    with pytest.raises(mm.InputError, match="silent audio"):
        model.predict_song(np.zeros(88200), sample_rate=44100)
    with pytest.raises(mm.InputError, match="cannot be labelled"):
        model.predict_song(lyrics="...")


@pytest.mark.parametrize("lyrics", [VERSE.replace("\n", "\\n"), VERSE + "12Embed", VERSE.replace("\n", "<br>")])
def test_a_text_is_cleaned_identically_in_memory_and_in_a_file(model, tmp_path, lyrics):
    expected = pytest.approx(model.predict(write_text(tmp_path / "a.txt"))[0].probabilities, rel=1e-4)
    assert model.predict(write_text(tmp_path / "a.txt", lyrics))[0].probabilities == expected
    assert model.predict_lyrics([lyrics])[0].probabilities == expected
    assert model.predict_song(lyrics=lyrics).probabilities == expected


def test_predictions_and_queries_write_no_files(model, examples_store, tmp_path):
    model.save(tmp_path / "model")
    command = [sys.executable, "-c", READ_ONLY_SCRIPT, tmp_path / "model", CLIP_PATH, examples_store]
    assert (
        subprocess.run(command, capture_output=True, text=True).stdout.split()
        == ["metal"] * 3 + ["metal/iron-tide.mp3"] * 2
    )


def test_runs_and_failures_are_logged(tmp_path, store, caplog):
    with caplog.at_level(logging.INFO, "mmengine_music"):
        mm.extract(write_text(tmp_path / "a.mp3", ""), store)
    assert caplog.messages == ["Failed: a.mp3: empty file", f"{store}: 0 added, 0 updated, 1 failed"]


def test_mp3_bytes_need_no_temporary_directory(examples_store, tmp_path, monkeypatch):
    model = mm.train(examples_store, tmp_path / "genres.model")
    expected_features, expected_label = mm.audio_features(CLIP_PATH), model.predict_song(CLIP_PATH).label
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert_same_bits(mm.audio_features(CLIP_PATH.read_bytes()), expected_features)
    assert model.predict_song(CLIP_PATH.read_bytes()).label == expected_label
