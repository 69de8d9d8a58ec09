import json
import shutil

import numpy as np
import pytest
import soundfile
import soxr
from factories import DATA, run_command, write_table
from hypothesis import given
from hypothesis import strategies as st
from signals import synthesize_babble, synthesize_melody

import mmengine_music as mm
from mmengine_music.engine.audio.codes import SECONDS_PER_CODE
from mmengine_music.engine.duplicates.containment import CodeSequences

SAMPLE_RATE = 22050


def extract_songs(directory, songs, **options):
    """Write `songs`, a mapping from name to samples, as FLAC files. Extract them, and return the store's path."""
    for name, samples in songs.items():
        (path := directory / "music" / f"{name}.flac").parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, soxr.resample(samples, SAMPLE_RATE, 11025), 11025)
    mm.extract(directory / "music", directory / "store", features="rh", **options)
    return directory / "store"


def synthesize_mix():
    return np.mean([synthesize_melody(seed, 70) for seed in range(2, 8)], axis=0)


def create_voice(song):
    """Return a voice signal that starts at 30 s and has the RMS level of `song`."""
    voice = synthesize_babble(41)[: 40 * SAMPLE_RATE]
    return np.pad(voice * song.std() / voice.std(), (30 * SAMPLE_RATE, 0))


def test_a_version_with_an_added_voice_is_not_a_duplicate(tmp_path):
    song = synthesize_mix()
    store = extract_songs(tmp_path, {"song": song, "vocal": (song + create_voice(song)) / 2})
    assert mm.check(store, labels=False).duplicates == []


@given(st.integers(0, 1000), st.integers(0, 300), st.integers(40, 100))
def test_a_subsequence_is_found_at_its_offset(seed, start, length):
    source_codes, unrelated_codes = np.random.default_rng(seed).integers(1, 2**32 - 1, (2, 400), np.uint32)
    half_shared_codes = np.r_[source_codes[:200], unrelated_codes[:200]]
    sequences = CodeSequences.concatenate(
        [source_codes, source_codes[start : start + length], unrelated_codes[::-1], np.pad(source_codes, 50)]
    )
    expected = [(0, 3, 50, True), (1, 0, start, False), (1, 3, start + 50, False), (3, 0, -50, True)]
    matches = sequences.find_containments(sequences)
    assert [
        (*containment[:2], round(containment.offset / SECONDS_PER_CODE), containment.is_duplicate)
        for containment in matches
    ] == expected
    assert CodeSequences.concatenate([half_shared_codes]).find_containments(sequences) == []


@pytest.mark.parametrize(
    ("case_name", "group_count", "expected_excerpts"),
    [
        ("shared_intro_duplicate", 0, []),
        ("low_rate_duplicate", 1, []),
        ("offset_duplicate", 0, [("excerpt.mp3", "full.mp3")]),
    ],
)
def test_reported_regressions_have_the_expected_duplicates_and_excerpts(
    store, case_name, group_count, expected_excerpts
):
    mm.extract(DATA / "reported" / case_name, store, features="rh")
    check_result = mm.check(store, labels=False)
    assert len(check_result.duplicates) == group_count
    assert [(item["id"], item["source_id"]) for item in check_result.excerpts] == expected_excerpts


def test_duplicates_excerpts_and_partial_matches_are_distinguished(tmp_path):
    song, unrelated_melody = synthesize_mix(), synthesize_melody(1, 40)
    voice = create_voice(song)
    songs = {
        "song": song,
        "padded": np.pad(song / 4, (33_333, 20 * SAMPLE_RATE)),
        "preview": song[int(35.3 * SAMPLE_RATE) :][: 30 * SAMPLE_RATE],
        "same intro": np.r_[song[: 30 * SAMPLE_RATE], unrelated_melody],
        "vocal": (song + 3 * voice) / 4,
    }
    store = extract_songs(tmp_path, songs)
    check_result = json.loads(run_command("check", store, "--no-labels", "--json").stdout)
    assert list(map(sorted, check_result["duplicates"])) == [["padded.flac", "song.flac"]]
    assert check_result["excerpts"] == [
        {"id": "preview.flac", "source_id": "padded.flac", "offset": pytest.approx(36.8, abs=0.2)},
        {"id": "preview.flac", "source_id": "song.flac", "offset": pytest.approx(35.3, abs=0.2)},
    ]
    assert "Excerpts, which are not duplicates: 2" in run_command("check", store, "--no-labels").stdout
    assert {item.id for item in mm.similar(store, "song.flac")} == {"same intro.flac", "vocal.flac"}


@pytest.mark.parametrize(("segment_count", "expected"), [(4, [["copy.flac", "song.flac"]]), (1, [])])
def test_only_confirmed_pairs_are_duplicates_when_segments_are_read(tmp_path, segment_count, expected):
    song = synthesize_melody(0, 90)
    songs = {"song": song, "copy": song / 3, "same half": np.r_[song[: 55 * SAMPLE_RATE], synthesize_melody(1, 35)]}
    check_result = mm.check(extract_songs(tmp_path, songs, segments=segment_count), labels=False)
    assert (list(map(sorted, check_result.duplicates)), check_result.excerpts) == (expected, [])


def test_trimmed_copies_and_excerpts_with_random_labels_score_at_chance_level(tmp_path):
    songs = {}
    for index in range(40):
        song, name = synthesize_melody(index, 30), f"{'abcd'[index % 4]}/{index}"
        songs |= {
            f"{name}-whole": song,
            f"{name}-trimmed": song[15 * SAMPLE_RATE :],
            f"{name}-part": song[99_999:400_000],
        }
    store = extract_songs(tmp_path, songs)
    for training_ids, test_ids in mm.folds(store, folds=5):
        assert {name.partition("-")[0] for name in training_ids}.isdisjoint(name.partition("-")[0] for name in test_ids)
    assert mm.evaluate(store, folds=5, classifier="knn1").best.accuracy < 0.4
    excerpt = soxr.resample(songs["a/0-whole"][5 * SAMPLE_RATE : 25 * SAMPLE_RATE], SAMPLE_RATE, 44100)
    assert mm.train(store).predict_song(excerpt, sample_rate=44100).notes == ["held-out training song"]


def test_an_album_file_does_not_merge_artist_groups(tmp_path, store):
    songs = {str(index): synthesize_melody(index, 8) for index in range(12)}
    extract_songs(tmp_path, songs | {"album": np.concatenate([songs[str(index)] for index in range(5)])})
    rows = [(f"music/{name}.flac", "ab"[index % 2], f"band {name}") for index, name in enumerate([*songs, "album"])]
    shutil.rmtree(store)
    mm.extract(write_table(tmp_path / "songs.csv", [("path", "label", "artist"), *rows]), store, features="rh")
    assert [len(test_ids) for _, test_ids in mm.folds(store, folds=6)] == [2] * 6
    assert mm.evaluate(store, folds=6).left_out == {"containing songs of several artists": 1}
