import json
import pickle
import re
import zipfile

import numpy as np
import pytest
from factories import DATA, EXAMPLES, THEMES, create_labelled_store, write_table, write_text

import mmengine_music as mm


@pytest.mark.parametrize("classifier", ["auto", "svm", "knn3", "nb", "tree", "forest", "rbf", "mlp", "xgboost"])
def test_a_saved_model_predicts_the_same_labels_from_files_and_from_a_store(examples_store, tmp_path, classifier):
    trained_model = mm.train(
        examples_store, tmp_path / "model", classifier=classifier, features="rh+timbre+rhyme+bow20+genre_words"
    )
    predictions = mm.load_model(tmp_path / "model").predict(EXAMPLES)
    assert predictions == trained_model.predict(examples_store)
    with zipfile.ZipFile(tmp_path / "model") as archive:  # no module paths, so that classes can be moved
        assert not re.search(rb"sklearn|mmengine_music", archive.read("mmengine.json"))
    trained_model._trained_model.memory = None  # disable held-out predictions: use the fit on all 12 songs
    assert [song.label for song in trained_model.predict(examples_store)] == [song.given for song in predictions]
    for song in predictions:
        assert song["label"] == max(song["probabilities"], key=song["probabilities"].get)
        assert sum(song["probabilities"].values()) == pytest.approx(1)


def test_auto_uses_the_available_modalities(corpus, store):
    for index, path in enumerate(sorted(corpus.glob("*/*.mp3"))):
        if index % 4 < 2:
            path.with_suffix([".txt", ".mp3"][index % 4]).unlink()
    mm.extract(corpus, store)
    model = mm.train(store)
    assert model.training["songs"] == 12
    assert [song["label"] for song in model.predict(corpus)] == mm.open_store(store).labels
    assert [song["label"] for song in model.predict_lyrics(["thunder and ashes, steel and darkness", None, " a.txt "])][
        :2
    ] == ["metal", None]


@pytest.mark.parametrize("features", ["audio", "lyrics"])
def test_auto_predicts_from_a_store_with_only_one_modality(examples_store, store, features):
    mm.extract(EXAMPLES, store, features=features)
    assert [song["label"] for song in mm.train(examples_store).predict(store)] == mm.open_store(store).labels


def test_lyrics_do_not_change_the_probability_of_a_class_trained_without_lyrics(corpus, store):
    for path in corpus.glob("folk/*.txt"):
        path.unlink()
    mm.extract(corpus, store)
    model = mm.train(store)
    assert model.training["classes_without"] == {"lyrics": ["folk"]}
    audio_predictions, combined_predictions = (
        [song["probabilities"]["folk"] for song in model.predict(root / "folk")] for root in (corpus, EXAMPLES)
    )
    assert combined_predictions == pytest.approx(audio_predictions)
    for path in corpus.glob("dance/*.txt"):
        path.unlink()
    mm.extract(corpus, store)
    assert mm.train(store).predict(EXAMPLES / "folk/ferry-bell.txt")[0]["label"] is None


@pytest.mark.parametrize("classifier", ["auto", "svm", "knn1"])
def test_training_songs_are_predicted_correctly_with_one_song_per_class(corpus, store, classifier):
    for path in corpus.glob("*/*"):
        if path.stem not in ("last-tram", "ferry-bell", "iron-tide"):
            path.unlink()
    mm.extract(corpus, store)
    predictions = mm.train(store, classifier=classifier).predict(store)
    assert [song["label"] for song in predictions] == ["dance", "folk", "metal"]


def test_auto_ignores_words_outside_the_bow_vocabulary(lyrics_store):
    model = mm.train(lyrics_store, features="bow5")
    words = mm.BagOfWords(5).fit(mm.open_store(lyrics_store).column("terms")).words_
    excluded_words = [word for word in THEMES["folk"].split() if word not in words]
    base_prediction, extended_prediction = model.predict_lyrics([" ".join(words), " ".join(words + excluded_words)])
    assert base_prediction["probabilities"] == extended_prediction["probabilities"]


def test_a_path_is_rejected_as_lyrics(lyrics_store):
    for entry_point in mm.train(lyrics_store).predict_lyrics, mm.LyricsFeatures().fit_transform, mm.BagOfWords().fit:
        for path in "My Music/a.TXT", EXAMPLES / "folk/ferry-bell.txt":
            with pytest.raises(mm.MusicError, match="is a path"):
                entry_point([path])


@pytest.mark.parametrize("classifier", ["auto", "svm", "knn1"])
def test_a_model_trained_on_shuffled_labels_has_low_confidence(tmp_path, lyrics_store, classifier):
    (tmp_path / "new").mkdir()
    unseen_store = create_labelled_store(tmp_path / "new", 240)
    predictions = mm.train(create_labelled_store(tmp_path, is_shuffled=True), classifier=classifier).predict(
        unseen_store
    )
    assert np.mean([max(song["probabilities"].values()) for song in predictions]) < 0.5


def test_songs_that_cannot_be_labelled_report_the_cause(examples_store, tmp_path):
    write_text(tmp_path / "in/words.txt")
    write_text(tmp_path / "in/broken.mp3", "")
    predictions = mm.train(examples_store, features="ssd", classifier="svm").predict(tmp_path / "in")
    assert [(song["label"], song["error"]) for song in predictions] == [
        (None, "empty file"),
        (None, "no audio, which the model requires"),
    ]


def test_a_model_extracts_with_its_settings_and_rejects_a_store_with_different_settings(examples_store, store):
    mm.extract(EXAMPLES, store, normalize=True)
    model = mm.train(store)
    assert model.predict(EXAMPLES) == model.predict(store)
    with pytest.raises(mm.MusicError, match="normalize is False, not True"):
        model.predict(examples_store)
    assert len(mm.train(store, features="lyrics").predict(examples_store)) == 12


def write_model_archive(path, content, version=2):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mmengine.json", json.dumps({"format_version": version, "model": content}))
        archive.writestr("schema.json", json.dumps(content))
    return path


def test_invalid_model_files_are_rejected_and_other_files_are_not_overwritten(examples_store, tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps(print))
    forest_model = mm.train(examples_store, classifier="forest", features="rh")
    forest_model._trained_model.predictor.scorer.children[0, 0] = 10**6
    forest_model.save(tmp_path / "tree")
    malicious_node = {"__loader__": "ObjectNode", "__module__": "subprocess", "__class__": "Popen"}
    path_by_message = {
        "not a model": tmp_path / "pickle",
        "unknown kind 'os.system'": write_model_archive(tmp_path / "code", {"kind": "os.system", "fields": {}}),
        "unknown kind 'Popen'": write_model_archive(tmp_path / "old-code", malicious_node, 1),
        "newer": write_model_archive(tmp_path / "newer", {}, 3),
        "index out of range": tmp_path / "tree",
    }
    for expected_message, path in path_by_message.items():
        with pytest.raises(mm.MusicError, match=expected_message):
            mm.load_model(path)
    with pytest.raises(mm.MusicError, match="exists, and is not an unmodified"):
        mm.train(examples_store, write_table(tmp_path / "songs.csv", [["a"]]))


@pytest.mark.parametrize("path", sorted(DATA.glob("models-v1/*.model")), ids=lambda path: path.stem)
def test_format_1_models_load_and_return_the_expected_probabilities(examples_store, path):
    expected = json.loads((path.parent / "expected.json").read_text())[path.stem]
    actual = [list(song["probabilities"].values()) for song in mm.load_model(path).predict(examples_store)]
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_the_repr_of_a_prediction_abbreviates_its_features(examples_store):
    prediction = mm.train(examples_store, features="ssd").predict_song(EXAMPLES / "folk/ferry-bell.mp3")
    assert (len(prediction.features["ssd"]), len(repr(prediction)) < 500) == (168, True)
