import itertools
import json
import re
import shutil

import numpy as np
import pytest
import signals
import soundfile
from factories import EXAMPLES, run_command, write_song, write_table, write_text

import mmengine_music as mm
from mmengine_music.engine.bench.synthesis import synthesize_lyrics
from mmengine_music.engine.lyrics.scheme import annotate_rhyme_scheme
from mmengine_music.engine.search import graph
from mmengine_music.kernels import layout


def get_ids(neighbours):
    return [neighbour["id"] for neighbour in neighbours]


def test_neighbours_are_sorted_by_distance_and_written_to_a_playlist(examples_store, tmp_path):
    neighbours = mm.similar(examples_store, "folk/ferry-bell.mp3", 3, playlist=tmp_path / "near.m3u")
    assert set(get_ids(neighbours)) == {"folk/lantern-lane.mp3", "folk/orchard-wall.mp3", "folk/winter-wool.mp3"}
    assert [neighbour["distance"] for neighbour in neighbours] == sorted(
        neighbour["distance"] for neighbour in neighbours
    )
    assert (tmp_path / "near.m3u").read_text().splitlines() == [
        "#EXTM3U",
        *(str((EXAMPLES / name).resolve()) for name in get_ids(neighbours)),
    ]


def test_the_by_argument_selects_the_modality(examples_store, corpus):
    (corpus / "metal/iron-tide.txt").replace(corpus / "folk/ferry-bell.txt")
    for by, expected in ("sound", "folk/ferry-bell.mp3"), ("lyrics", "metal/iron-tide.mp3"):
        assert mm.similar(examples_store, corpus / "folk/ferry-bell.mp3", 1, by=by, keep_copies=True) == [
            {"id": expected, "distance": pytest.approx(0, abs=1e-3)}
        ]
    with pytest.raises(mm.MusicError, match="no audio"):
        mm.similar(examples_store, corpus / "folk/ferry-bell.txt", by="sound")
    with pytest.raises(mm.MusicError, match="matches no id"):
        mm.similar(examples_store, "ferry-ball")


def test_with_normalize_the_original_is_nearest_to_a_quieter_copy(store, tmp_path):
    mm.extract(EXAMPLES, store, normalize=True)
    samples, rate = soundfile.read(EXAMPLES / "dance/last-tram.mp3")
    soundfile.write(tmp_path / "quiet.wav", samples / 2, rate)
    assert mm.similar(store, tmp_path / "quiet.wav", 1, keep_copies=True) == [
        {"id": "dance/last-tram.mp3", "distance": pytest.approx(0, abs=0.05)}
    ]


@pytest.mark.parametrize(
    "transform_samples",
    [lambda samples: samples / 2, lambda samples: samples @ [[1, 0, 0.5, 0.5, 1, 0], [0, 1, 0.5, 0.5, 0, 1]]],
    ids=["quieter", "upmixed"],
)
def test_gain_and_upmixing_do_not_change_the_nearest_song(examples_store, tmp_path, transform_samples):
    for name in mm.open_store(examples_store).ids:
        samples, rate = soundfile.read(EXAMPLES / name, always_2d=True)
        soundfile.write(tmp_path / "a.wav", transform_samples(samples[:, [0, -1]]), rate, "FLOAT")
        assert get_ids(mm.similar(examples_store, tmp_path / "a.wav", 1, keep_copies=True)) == [name]


def test_other_artists_excludes_the_seed_artists(tmp_path, store):
    rows = [
        ["1", "rain on the mill", "Mill"],
        ["2", "rain on the long grey road", "MILL & Reed"],
        ["3", "sun", "Reed"],
        ["4", "moon", ""],
    ]
    mm.extract(write_table(tmp_path / "a.csv", [["id", "lyrics", "artist"], *rows]), store)
    assert get_ids(mm.similar(store, "1"))[0] == "2"
    assert sorted(get_ids(mm.similar(store, "1", other_artists=True))) == ["3", "4"]


def test_several_seeds_return_the_same_result_in_every_input_form(examples_store, tmp_path):
    seeds = ["folk/ferry-bell.mp3", "metal/iron-tide.mp3"]
    single_seed_distances = [dict(map(dict.values, mm.similar(examples_store, seed, 11))) for seed in seeds]
    expected = {
        name: min(single_seed_distances[0][name], single_seed_distances[1][name])
        for name in single_seed_distances[0]
        if name not in seeds
    }
    playlist = write_text(tmp_path / "a.m3u", "\n".join(str(EXAMPLES / name) for name in seeds))
    for name in seeds:
        for suffix in ".mp3", ".txt":
            shutil.copy((EXAMPLES / name).with_suffix(suffix), tmp_path)
    for query in seeds, ["FERRY BELL", "iron-tide"], playlist, tmp_path:
        assert dict(map(dict.values, mm.similar(examples_store, query))) == pytest.approx(expected, abs=1e-3)
    assert not any(name.startswith("folk/") for name in get_ids(mm.similar(examples_store, "folk")))
    with pytest.raises(mm.MusicError, match="matches several songs"):
        mm.similar(examples_store, "er")


def test_duplicates_of_the_seed_and_of_each_other_are_excluded(corpus, store):
    for name in "folk/ferry-bell", "folk/winter-wool":
        samples, rate = soundfile.read(corpus / f"{name}.mp3")
        soundfile.write(corpus / f"{name}.flac", samples / 2, rate)
    mm.extract(corpus, store)
    stems = [name.partition(".")[0] for name in get_ids(mm.similar(store, "folk/ferry-bell.mp3", 3))]
    assert sorted(stems) == ["folk/lantern-lane", "folk/orchard-wall", "folk/winter-wool"]
    assert get_ids(mm.similar(store, "folk/ferry-bell.mp3", 1, keep_copies=True)) == ["folk/ferry-bell.flac"]
    assert len(mm.similar(store, text="ferry")) == len(mm.similar(store, text="ferry", keep_copies=True)) - 1 == 1
    (corpus / "folk/winter-wool.mp3").unlink()
    (corpus / "folk/ferry-bell.flac").unlink()
    assert {"folk/winter-wool.flac", "folk/ferry-bell.mp3"} < set(get_ids(mm.similar(store, "Lantern Lane", 3)))


def render_map(store, output_path):
    mm.show(store, output_path)
    page = output_path.read_text("utf-8")
    return page, json.loads(re.search('id="songs">(.*?)</script>', page)[1])


def test_map_neighbours_match_similar(examples_store, tmp_path):
    page, songs = render_map(examples_store, tmp_path / "map.html")
    coordinates, labels = np.column_stack([songs["x"], songs["y"]]), np.array(songs["label"])
    distances, has_same_label = np.linalg.norm(coordinates[:, None] - coordinates, axis=2), labels[:, None] == labels
    assert distances[has_same_label].mean() < distances[~has_same_label].mean() / 1.5
    for song_id, neighbour_indices in zip(songs["id"], songs["neighbours"], strict=True):
        assert [songs["id"][row] for row in neighbour_indices] == get_ids(mm.similar(examples_store, song_id, 8))
    assert str(EXAMPLES) not in page and "default-src 'none'" in page


@pytest.mark.parametrize("song_count", [1, 2, 3])
def test_the_map_escapes_user_text(tmp_path, store, song_count):
    title = "</script><!--<img src=x>"
    mm.extract(write_table(tmp_path / "a.csv", [["lyrics", "title"], *[["la la", title]] * song_count]), store)
    page, songs = render_map(store, tmp_path / "map.html")
    assert (songs["title"], "<img" in page, "innerHTML" in page) == ([title] * song_count, False, False)


def test_the_map_contains_no_absolute_paths(tmp_path, store):
    mm.extract(write_text(tmp_path / "a.m3u", str(EXAMPLES / "folk/ferry-bell.mp3")), store)
    assert render_map(store, tmp_path / "map.html")[1]["id"] == ["ferry-bell.mp3"]


def test_a_large_map_finds_most_neighbours(lyrics_store, tmp_path, monkeypatch):
    exact_neighbours = render_map(lyrics_store, tmp_path / "a.html")[1]["neighbours"]
    monkeypatch.setattr(graph, "_LEAF_SIZE", 20)
    approximate_neighbours = render_map(lyrics_store, tmp_path / "b.html")[1]["neighbours"]
    assert (
        0.6
        < np.mean(
            [
                len({*exact_row} & {*approximate_row}) / 8
                for exact_row, approximate_row in zip(exact_neighbours, approximate_neighbours, strict=True)
            ]
        )
        < 1
    )


def test_the_layout_kernel_matches_the_reference():
    rng = np.random.default_rng(0)
    coordinates, (heads, tails) = rng.normal(0, 1, (9, 2)).astype(np.float32), rng.integers(9, size=(2, 12))
    weights, negative_samples = rng.random(12, np.float32), rng.permutation(9)
    expected, negative_indices = coordinates.astype(float), iter(np.tile(negative_samples, 12))
    for head, tail, step_size in zip(heads, tails, 0.1 * weights, strict=True):
        head_position = expected[head].copy()
        attraction = (
            2 * step_size * (head_position - expected[tail]) / (1 + np.sum((head_position - expected[tail]) ** 2))
        )
        expected[tail] += attraction
        offsets = head_position - expected[[next(negative_indices) for _ in range(5)]]
        squared_distances = np.sum(offsets**2, axis=1, keepdims=True)
        expected[head] = (
            head_position
            - attraction
            + step_size
            * np.clip(2 * offsets / (0.001 + squared_distances) / (1 + squared_distances), -4, 4).sum(axis=0)
        )
    layout.apply_layout_forces(coordinates, heads, tails, weights, negative_samples, 0.1)
    np.testing.assert_allclose(coordinates, expected, atol=1e-4)


def test_rhyme_scheme_letters_restart_in_each_verse():
    first_verse, second_verse = annotate_rhyme_scheme("at night,\nso dark\nthe light!\n\n...\nsky\nlie")
    assert [(line.last_word, line.letter, line.colour) for line in first_verse] == [
        ("night", "A", 0),
        ("dark", "B", None),
        ("light", "A", 0),
    ]
    assert [line.letter for line in second_verse] == ["A", "A"]


def test_a_song_page_escapes_user_text(tmp_path):
    write_text(tmp_path / "a.txt", "<script>the sky\nA lie")
    mm.show(write_song(tmp_path / "a.flac", tags={"title": "<i>Sky"}), tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert (page.count('src="data:image/png'), page.count("<mark"), "<script>" in page, "&lt;i&gt;Sky" in page) == (
        5,
        2,
        False,
        True,
    )


def test_words_are_searched_by_keywords_without_an_embedding(examples_store):
    assert [song.id for song in mm.similar(examples_store, text="FERRY, zzz!")] == ["folk/ferry-bell.mp3"]
    result = run_command("similar", examples_store, "--text", "zzz")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "No lyrics match those words.\n")
    for options, expected_message in (
        ({"text": "..."}, "no words"),
        ({}, "either a song or"),
        ({"text": "a", "by": "sound"}, "cannot be combined"),
    ):
        with pytest.raises(mm.MusicError, match=expected_message):
            mm.similar(examples_store, **options)


def test_a_missing_pretrained_extra_is_named_in_the_error(store, monkeypatch):
    monkeypatch.setattr("mmengine_music.engine.features.pretrained.files.find_spec", lambda name: None)
    with pytest.raises(mm.MusicError, match="`pretrained` extra"):
        mm.extract(EXAMPLES, store, features="ssd+audio_embedding")
    assert not store.exists()


def test_the_nearest_key_to_a_minor_key_is_its_relative_major(tmp_path, store):
    for tonic, is_minor in itertools.product(range(12), (False, True)):
        soundfile.write(
            tmp_path / f"{tonic}-{is_minor}.wav", signals.synthesize_cadence(tonic, is_minor, rate=22050), 22050
        )
    mm.extract(tmp_path.glob("*.wav"), store, features="key")
    assert mm.similar(store, "11-True.wav", 1, features="key", keep_copies=True)[0].id == "2-False.wav"


def test_text_search_ignores_accents_and_returns_k_results_despite_duplicates(tmp_path, store):
    best_match, *weaker_matches = (
        f"{lyric}\n{'corazón ' * repeat_count}"
        for lyric, repeat_count in zip(synthesize_lyrics(3), (40, 2, 1), strict=True)
    )
    mm.extract(
        write_table(
            tmp_path / "a.csv", [["lyrics"], *[[best_match]] * 30, *([weaker_match] for weaker_match in weaker_matches)]
        ),
        store,
    )
    assert len(mm.similar(store, text="corazon", k=3)) == 3


def test_keyword_search_ignores_function_words_unless_the_query_has_no_others(examples_store):
    assert mm.similar(examples_store, text="the ferry and") == mm.similar(examples_store, text="ferry")
    assert (mm.similar(examples_store, text="zzz and qqq"), len(mm.similar(examples_store, text="and", k=3))) == ([], 3)
