import json

import pytest
from factories import EXAMPLES, run_command

import mmengine_music as mm


@pytest.fixture(scope="module")
def model_path(tmp_path_factory, examples_store):
    path = tmp_path_factory.mktemp("explanation") / "genres.model"
    mm.train(examples_store).save(path)
    return path


def test_the_explanation_lists_the_most_influential_word_and_the_nearest_song(model_path):
    song = mm.load_model(model_path).predict_song(lyrics="iron iron thunder and ashes\nqwerty steel", explain=True)
    explanation = song.explanation
    assert song.label == explanation["modalities"]["lyrics"]["label"] == explanation["nearest"][0]["label"] == "metal"
    assert explanation["words"][0]["word"] in ("iron", "thunder", "ashes", "steel")
    assert explanation["words"][0]["effect"] > 0


def test_the_command_explains_both_modalities(model_path):
    path = EXAMPLES / "folk/ferry-bell.mp3"
    (song,) = json.loads(run_command("predict", model_path, path, "--explain", "--json").stdout)
    assert set(song["explanation"]["modalities"]) == {"audio", "lyrics"}
    assert song["explanation"]["nearest"][0]["id"] == "folk/ferry-bell.mp3"
    assert song["explanation"]["sets"][0]["effect"] != 0
    assert "By audio" in run_command("predict", model_path, path, "--explain").stdout
