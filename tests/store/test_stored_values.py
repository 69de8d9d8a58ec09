"""User-supplied values are preserved unchanged."""

import os
import shutil

import numpy as np
import pytest
from factories import (
    EXAMPLES,
    PLUGIN,
    VERSE,
    get_outcome_counts,
    read_rows,
    run_command,
    write_song,
    write_table,
    write_text,
)

import mmengine_music as mm
from mmengine_music.engine.learn.data.labels import parse_labels


@pytest.fixture
def two_song_store(tmp_path, store):
    mm.extract(write_table(tmp_path / "songs.csv", [("id", "lyrics"), ("a", VERSE), ("b", "la la la")]), store)
    return store


def attach_rows(store, *table_rows, **options):
    mm.attach(store, write_table(store.parent / "attached.csv", table_rows), **options)
    return mm.open_store(store)


def test_a_second_attach_matches_values_by_name(two_song_store):
    attach_rows(two_song_store, ("id", "x", "y"), ("a", 1, 2), name="mine")
    opened_store = attach_rows(two_song_store, ("id", "Y", "x"), ("b", 4, 3), name="mine")
    assert (opened_store.matrix("mine").tolist(), opened_store.feature_names("mine")) == (
        [[1, 2], [3, 4]],
        ["mine.x", "mine.y"],
    )
    with pytest.raises(mm.MusicError, match="rename the columns"):
        attach_rows(two_song_store, ("id", "x", "z"), ("b", 4, 3), name="mine")
    updated_store = attach_rows(two_song_store, ("id", "x", "z"), ("b", 4, 3), name="mine", force=True)
    assert np.isnan(updated_store.matrix("mine")[0]).all()


@pytest.mark.parametrize("set_name", [None, "mine"])
def test_empty_cells_keep_earlier_values(two_song_store, set_name):
    attach_rows(two_song_store, ("id", "x", "y"), ("a", 1, 2), ("b", 3, 4), name=set_name)
    opened_store = attach_rows(two_song_store, ("id", "x", "y"), ("a", "", 5), ("b", "", ""), name=set_name)
    values = (
        opened_store.matrix(set_name) if set_name else np.array([opened_store.column("x"), opened_store.column("y")]).T
    )
    assert values.tolist() == [[1, 5], [3, 4]]


def test_attached_vectors_are_kept_after_a_minor_edit_and_cleared_after_replacement(tmp_path, store):
    directory = tmp_path / "in"
    directory.mkdir()
    for name in "replaced", "encoded":
        shutil.copy(EXAMPLES / "folk/ferry-bell.mp3", directory / f"{name}.mp3")
        write_text(directory / f"{name} words.txt")
    mm.extract(directory, store, features="rh+counts")
    mm.attach(store, {"ids": (ids := mm.open_store(store).ids), "X": np.ones((4, 2))}, name="mine")
    shutil.copy(EXAMPLES / "metal/iron-tide.mp3", directory / "replaced.mp3")
    (directory / "encoded.mp3").write_bytes((directory / "encoded.mp3").read_bytes()[:-2000])
    write_text(directory / "replaced words.txt", "iron and thunder\nashes and steel")
    write_text(directory / "encoded words.txt", VERSE.replace("dark", "black"))
    assert get_outcome_counts(mm.extract(directory, store)) == {"updated": 4}
    assert [song_id for song_id in ids if read_rows(store)[song_id]["mine"]] == ["encoded words.txt", "encoded.mp3"]


def test_restore_keeps_newer_values_and_fills_null_values(tmp_path, store):
    paths = [write_text(tmp_path / "in" / f"{index}.txt", f"{VERSE} {index}") for index in range(4)]
    mm.extract(tmp_path / "in", store)
    attach_rows(store, ("id", "label", "rating", "mood"), ("0.txt", "old", 1, "calm"))
    paths[0].rename(tmp_path / "away")
    mm.extract(tmp_path / "in", store, prune=True)
    (tmp_path / "away").rename(paths[0])
    mm.extract(tmp_path / "in", store)
    attach_rows(store, ("id", "label", "rating"), ("0.txt", "new", 5))
    mm.restore(store)
    mm.extract(tmp_path / "in", store)
    assert [read_rows(store)["0.txt"][name] for name in ("label", "rating", "mood")] == ["new", 5, "calm"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["[\"rockin' 'til dawn\"]", "['a' \"b' 'c\"]"], [["rockin' 'til dawn"], ["a", "b' 'c"]]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["1.5", "1.10"], [1.5, 1.1]),
    ],
)
def test_attached_cells_are_parsed_to_the_expected_values(two_song_store, cells, expected):
    assert attach_rows(two_song_store, ("id", "x"), *zip("ab", cells, strict=True)).column("x") == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["164,479", "1,250,000", "950", "NA"], [164479, 1250000, 950, None]),
        (["164,479", "3,5"], [164.479, 3.5]),
        (["164.479", "1.250.000"], [164479, 1250000]),
        (["1 250,5", "0,125", "-.5e1", 2], [1250.5, 0.125, -5, 2]),
    ],
)
def test_the_meaning_of_a_comma_is_inferred_per_column(cells, expected):
    assert parse_labels(cells, "number") == expected


def test_an_ambiguous_comma_is_rejected():
    with pytest.raises(mm.MusicError, match=r"164479 or 164\.479"):
        parse_labels(["164,479", "950"], "number")


@pytest.mark.parametrize("split_codes", [(0, 1), (1, 2), (0, 1, 2)])
def test_training_rejects_a_numeric_split_column(lyrics_store, store, tmp_path, split_codes):
    ids = mm.open_store(shutil.copytree(lyrics_store, store)).ids
    attach_rows(
        store,
        ("id", "is_test"),
        *((song_id, split_codes[index % len(split_codes)]) for index, song_id in enumerate(ids)),
    )
    with pytest.raises(mm.MusicError, match="use train, validation and test"):
        mm.train(store, tmp_path / "model", split="is_test")


def test_a_plugin_is_recomputed_after_a_code_edit_but_not_a_comment_edit(tmp_path, store):
    path = write_song(tmp_path / "a.wav")

    def extract_with_plugin(plugin_source):
        result = run_command(
            "extract",
            path,
            "-o",
            store,
            "--features",
            "level",
            "--plugin",
            write_text(tmp_path / "p.py", plugin_source),
        )
        return (result.stdout + result.stderr).count("1 updated"), mm.open_store(store).matrix("level")[0, 0]

    _, level = extract_with_plugin(PLUGIN)
    assert extract_with_plugin(f"# A comment\n{PLUGIN}") == (0, level)
    assert extract_with_plugin(PLUGIN.replace("abs(samples)", "2 * abs(samples)")) == (1, 2 * level)


def test_a_replaced_output_file_keeps_its_permissions(two_song_store, tmp_path):
    mm.export(two_song_store, path := tmp_path / "out.csv")
    path.chmod(0o600)
    mm.export(two_song_store, path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_url_is_rejected_as_an_output_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(mm.MusicError, match="only local paths"):
        mm.extract(EXAMPLES / "folk/ferry-bell.txt", "file:///x")
    assert os.listdir() == []


def test_file_urls_in_a_playlist_are_not_truncated_at_reserved_characters(tmp_path, store):
    paths = write_song(tmp_path / "Track #1?.wav"), write_song(tmp_path / "[2020] Album/a.wav", seed=1)
    playlist = write_text(tmp_path / "a.m3u", f"file://{paths[0]}\nfile://[2020] Album/a.wav\n")
    assert get_outcome_counts(mm.extract(playlist, store, features="rh")) == {"added": 2}


def test_a_cue_track_is_exported_with_its_times(tmp_path, store):
    write_song(tmp_path / "in/album.wav", 6)
    track_entries = "".join(f"TRACK 0{index + 1} AUDIO\nINDEX 01 00:0{2 * index}:00\n" for index in range(3))
    write_text(tmp_path / "in/album.cue", f'FILE "album.wav" WAVE\n{track_entries}')
    mm.extract(tmp_path / "in", store, features="rh")
    mm.similar(store, mm.open_store(store).ids[0], keep_copies=True, playlist=tmp_path / "near.m3u")
    assert "#EXTVLCOPT:start-time=2.000\n#EXTVLCOPT:stop-time=4.000\n" in (tmp_path / "near.m3u").read_text()
