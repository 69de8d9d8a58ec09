"""Tests of the API features that a long-running service uses: uploads, error types, JSON results and streams."""

import io
import json
import re
import tracemalloc

import numpy as np
import pytest
import soundfile
from factories import EXAMPLES, ROOT, assert_same_bits, synthesize_music
from signals import synthesize_drums

import mmengine_music as mm

UPLOAD_BYTES = (EXAMPLES / "metal/iron-tide.mp3").read_bytes()


@pytest.fixture(scope="module")
def model(examples_store):
    return mm.train(examples_store)


def test_the_documented_wsgi_application_labels_valid_uploads_and_rejects_invalid_uploads(model, tmp_path, monkeypatch):
    code = re.search(r"## A web service.*?```python\n(.*?)```", (ROOT / "docs/embedding.md").read_text(), re.S)[1]
    assert len(code.splitlines()) <= 20
    monkeypatch.chdir(tmp_path)
    model.save("genres.model")
    exec(code, namespace := {})

    def post_upload(content):
        statuses, environment = [], {"wsgi.input": io.BytesIO(content), "CONTENT_LENGTH": str(len(content))}
        body = b"".join(namespace["application"](environment, lambda status, headers: statuses.append(status)))
        return statuses[0][:3], json.loads(body)

    soundfile.write(silence := io.BytesIO(), np.zeros(99_999), 22050, format="wav")
    status, response_body = post_upload(UPLOAD_BYTES)
    assert (status, response_body["label"]) == ("200", "metal")
    assert [post_upload(content)[0] for content in (b"", b"<html>", silence.getvalue())] == ["400"] * 3


@pytest.mark.parametrize(
    ("invalid_call", "error_type"),
    [
        (lambda: mm.audio_features(UPLOAD_BYTES, features="rhythm"), mm.ParameterError),
        (lambda: mm.audio_features(np.zeros(99_999)), mm.ParameterError),
        (lambda: mm.lyrics_features(3), mm.ParameterError),
        (lambda: mm.audio_features(np.zeros(9), 44100), mm.InputError),
        (lambda: mm.lyrics_features("a" * 2_000_000), mm.InputError),
        (lambda: mm.audio_features("nowhere.mp3"), mm.InputError),
        (lambda: mm.similar("nowhere", "a"), mm.StoreError),
    ],
)
def test_each_invalid_call_raises_the_expected_error_type(invalid_call, error_type):
    with pytest.raises(error_type):
        invalid_call()


def test_results_convert_to_json(model, examples_store, store):
    results = [
        model.predict_song(UPLOAD_BYTES, "iron and ashes", explain=True),
        mm.extract([EXAMPLES / "folk/ferry-bell.txt", ROOT / "LICENSE"], store),
        mm.track_beats(UPLOAD_BYTES),
        mm.tag(examples_store),
        mm.evaluate(examples_store, features="rh", folds=2),
        mm.open_store(examples_store).info(),
    ]
    for result in results:
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
    results[0].label = "edited"
    assert results[0]["label"] == "edited"


def test_a_windowed_stream_tracks_a_tempo_change_in_constant_memory():
    stream, memory_sizes = mm.AudioStream(22050, window=30), []
    tracemalloc.start()
    for bpm in 117, 91:
        for block in np.array_split(synthesize_drums(bpm, 40), 50):
            stream.feed(block)
        assert stream.features()["tempo"][0] == pytest.approx(bpm, abs=0.3)
        memory_sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert memory_sizes[1] < memory_sizes[0] + 100_000
    stream.reset()
    with pytest.raises(mm.InputError, match="at least 1 s"):
        stream.features()


@pytest.mark.parametrize("block_count", [1, 7, 100])
def test_a_windowed_stream_returns_the_features_of_the_last_samples(block_count):
    samples, stream = np.int16(synthesize_music(20, 22050) * 30000), mm.AudioStream(22050, features="ssd", window=8)
    for block in np.array_split(samples, block_count):
        stream.feed(block)
    with pytest.raises(mm.InputError):
        stream.feed(np.full((9, 2), np.nan))
    assert_same_bits(stream.features(), mm.audio_features(samples[-8 * 22050 :], 22050, features="ssd"))


def test_predict_song_accepts_stream_features_only_with_matching_settings_and_sets(model):
    samples, rate = mm.load_audio(UPLOAD_BYTES, None)
    streams = mm.AudioStream(rate, window=30), mm.AudioStream(rate, window=30, normalize=True), mm.AudioStream(rate)
    for stream in streams:
        stream.feed(samples)
    assert model.predict_song(features=streams[0].features()).label == "metal"
    for stream, expected_message in zip(streams[1:], ("normalize=False", "lacks rp_raw"), strict=True):
        with pytest.raises(mm.ParameterError, match=expected_message):
            model.predict_song(features=stream.features())
