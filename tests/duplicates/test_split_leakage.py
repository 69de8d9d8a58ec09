"""When labels depend only on song or artist identity, a split without leakage scores at chance level."""

import numpy as np
import pytest
import soundfile
from factories import EXAMPLES, compute_relative_error, synthesize_music, write_audio, write_table, write_text
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import music as reference
from signals import synthesize_melody

import mmengine_music as mm
from mmengine_music.engine.bench.synthesis import synthesize_lyrics
from mmengine_music.engine.dataset.neighbours import find_close_pairs
from mmengine_music.engine.features.built_in import fingerprint

SAMPLE_RATE, LABELS = 22050, "abcd"


def compute_accuracy(store, **options):
    return mm.evaluate(store, folds=5, **options).best.accuracy


def are_groups_disjoint(folds, get_group):
    return not any(
        {get_group(song_id) for song_id in training_ids} & {get_group(song_id) for song_id in test_ids}
        for training_ids, test_ids in folds
    )


@pytest.fixture(scope="module")
def texts():
    return synthesize_lyrics(360)


def test_lyrics_that_differ_by_a_line_are_not_split_across_folds(tmp_path, store, texts):
    rows = []
    for index, lyrics in enumerate(texts[:120]):
        lines = lyrics.splitlines()
        for copy_index in range(3):
            changed_lines = [
                *lines[: copy_index + 1],
                texts[-1 - index].splitlines()[copy_index + 1],
                *lines[copy_index + 2 :],
            ]
            rows.append([f"{index}-{copy_index}", "\n".join(changed_lines), LABELS[index % 4]])
    mm.extract(write_table(tmp_path / "a.csv", [["id", "lyrics", "label"], *rows]), store)
    folds = mm.folds(store)
    assert are_groups_disjoint(folds, lambda song_id: song_id.partition("-")[0])
    assert {len(test_ids) for _, test_ids in folds} == {36}
    assert compute_accuracy(store) < 0.36


@pytest.fixture(scope="module")
def recordings_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("recordings")
    for index in range(32):
        (label_directory := directory / "music" / LABELS[index % 4]).mkdir(parents=True, exist_ok=True)
        soundfile.write(label_directory / f"{index}-first.wav", samples := synthesize_melody(index), SAMPLE_RATE)
        audio_format = (("mp3", "libmp3lame", SAMPLE_RATE, "fltp"), ("ipod", "aac", SAMPLE_RATE, "fltp"))[
            index // 4 % 2
        ]
        write_audio(
            label_directory / f"{index}-other.mp3", samples[SAMPLE_RATE * index // 32 :, None] / 2, audio_format
        )
    mm.extract(directory / "music", directory / "store", features="ssd")
    return directory


def test_untagged_re_encodings_are_not_split_across_folds(recordings_directory):
    folds = mm.folds(recordings_directory / "store", folds=32)
    assert are_groups_disjoint(folds, lambda song_id: song_id.partition("-")[0])
    assert [len(test_ids) for _, test_ids in folds] == [2] * 32
    assert compute_accuracy(recordings_directory / "store") < 0.45


def test_a_model_detects_another_encoding_of_a_training_song(recordings_directory, tmp_path):
    model = mm.train(recordings_directory / "store")
    write_audio(
        tmp_path / "a.flac",
        np.repeat(synthesize_melody(3), 2)[9000:, None] / 3,
        ("flac", "flac", 2 * SAMPLE_RATE, "s16"),
    )
    prediction, (held_out_prediction,) = (
        model.predict_song(tmp_path / "a.flac"),
        model.predict(recordings_directory / "music/d/3-first.wav"),
    )
    assert prediction.notes == held_out_prediction.notes == ["held-out training song"]
    assert prediction.probabilities == pytest.approx(held_out_prediction.probabilities, abs=0.05)
    assert model.predict_song(synthesize_melody(99), sample_rate=SAMPLE_RATE).notes == []


@pytest.mark.parametrize("grouped_by", ["folder", "album", "random"])
def test_unknown_artists_do_not_inflate_the_score(tmp_path, store, texts, grouped_by):
    songs = [
        (index // 6, f"{lyrics}\n" + f"zork{index // 6} blip{index // 6}\n" * 4)
        for index, lyrics in enumerate(texts[:192])
    ]
    if grouped_by == "folder":
        for index, (artist_index, lyrics) in enumerate(songs):
            write_text(tmp_path / "in" / LABELS[artist_index % 4] / f"artist {artist_index}" / f"{index}.txt", lyrics)
    else:
        rows = [
            [lyrics, LABELS[artist_index % 4], "Various Artists", f"album {artist_index}"]
            for artist_index, lyrics in songs
        ]
        header = ["lyrics", "label", "artist", "album" if grouped_by == "album" else "disc"]
        write_table(tmp_path / "in.csv", [header, *rows])
    mm.extract(tmp_path / ("in" if grouped_by == "folder" else "in.csv"), store)
    evaluation = mm.evaluate(store, folds=4, features="bow2000", classifier="svm")
    assert evaluation.split == grouped_by
    if grouped_by == "random":
        assert (evaluation.best.accuracy > 0.6, "may inflate" in evaluation.notes[0]) == (True, True)
        evaluation = mm.evaluate(store, folds=4, features="bow2000", classifier="svm", group="disc")
    assert (evaluation.best.accuracy < 0.36, evaluation.notes) == (True, [])


def test_a_single_subdirectory_per_class_is_not_treated_as_an_artist(tmp_path, store, texts):
    for index, lyrics in enumerate(texts[:12]):
        write_text(tmp_path / "in" / LABELS[index % 2] / "clips" / f"{index}.txt", lyrics)
    mm.extract(tmp_path / "in", store)
    assert len(mm.folds(store, folds=6)) == 6


def test_a_placeholder_does_not_merge_artist_groups(tmp_path, store, texts):
    placeholder = "We are not allowed to show these lyrics at the moment\nPlease come back another day"
    rows = [
        [lyrics if index % 10 else placeholder, LABELS[index // 9 % 4], f"band {index // 9}"]
        for index, lyrics in enumerate(texts)
    ]
    mm.extract(write_table(tmp_path / "a.csv", [["lyrics", "label", "artist"], *rows]), store)
    assert {len(test_ids) for _, test_ids in mm.folds(store)} == {36}
    assert "held-out training song" not in mm.train(store, features="counts").predict_lyrics([placeholder])[0].notes


@pytest.mark.parametrize("classifier", ["auto", "knn1"])
def test_a_model_returns_held_out_predictions_for_its_training_songs(tmp_path, store, texts, classifier):
    rows = [[lyrics, LABELS[index % 4]] for index, lyrics in enumerate(texts[:160])]
    mm.extract(write_table(tmp_path / "a.csv", [["lyrics", "label"], *rows]), store)
    mm.train(store, tmp_path / "model", classifier=classifier)
    model = mm.load_model(tmp_path / "model")
    predictions = model.predict(store)
    assert model.score(predictions).accuracy < 0.38
    assert {note for song in predictions for note in song.notes} == {"held-out training song"}
    known_prediction, unseen_prediction = model.predict_lyrics([texts[0].upper() + "\nand one line more", texts[200]])
    assert (known_prediction.probabilities, unseen_prediction.notes) == (predictions[0].probabilities, [])


def test_predictions_have_notes_for_outliers_and_damaged_audio(examples_store, tmp_path, texts):
    model = mm.train(examples_store)
    assert model.predict_song(synthesize_melody(0), sample_rate=SAMPLE_RATE).notes == ["unlike the training songs"]
    assert model.predict_lyrics(texts[:1])[0].notes == ["unlike the training songs"]
    mp3_bytes = (EXAMPLES / "dance/last-tram.mp3").read_bytes()
    assert "damaged" in model.predict_song(mp3_bytes[: len(mp3_bytes) // 2]).notes
    assert model.predict_song(synthesize_music(18, SAMPLE_RATE, seed=77)[:, 0], sample_rate=SAMPLE_RATE).notes == []


@settings(max_examples=20)
@given(segment_count=st.integers(1, 4), frame_count=st.integers(85, 511), gain=st.floats(1e-3, 1e6))
def test_the_fingerprint_kernels_match_the_reference(segment_count, frame_count, gain):
    powers = np.float32(gain * np.random.default_rng(frame_count).gamma(0.05, size=(segment_count, 24, frame_count)))
    assert (
        compute_relative_error(
            fingerprint.summarise_points(fingerprint.compute_points(powers)), reference.compute_fingerprint(powers)
        )
        < 0.02
    )


def test_close_pairs_are_found_among_many_points():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((6000, 38), np.float32)
    pairs = find_close_pairs(np.vstack([points, points[:500] + 0.1 * rng.standard_normal((500, 38), np.float32)]), 2)
    assert (np.diff(pairs) == 6000).all()
    assert len(pairs) == 500
