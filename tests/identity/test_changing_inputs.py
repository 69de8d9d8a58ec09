"""Store updates when inputs overlap, move and change together."""

import shutil

import pytest
from factories import VERSE, get_outcome_counts, read_rows, write_song, write_table, write_text

import mmengine_music as mm


@pytest.fixture
def audio_directory(tmp_path):
    return write_song(tmp_path / "c/rock/a.wav").parents[1]


def summarize_rows(store):
    return {
        song_id: (row["label"], row["artist"], bool(row["rp"]), bool(row["terms"]))
        for song_id, row in read_rows(store).items()
    }


def test_stored_options_apply_only_to_the_moved_input(tmp_path, store):
    write_song(tmp_path / "old/Band/rock/a.wav")
    mm.extract(tmp_path / "old", store, layout="artist/label")
    mm.extract((tmp_path / "old").rename(tmp_path / "new"), store)
    assert summarize_rows(store) == {"Band/rock/a.wav": ("rock", "Band", True, False)}
    shutil.rmtree(tmp_path / "new")
    mm.extract(write_song(tmp_path / "other/new/pop/Singer/b.wav", seed=1).parents[2], store)
    mm.extract(tmp_path / "new", store, prune=True, force=True)
    assert summarize_rows(store) == {"pop/Singer/b.wav": ("pop", None, True, False)}


def test_a_new_table_does_not_inherit_the_columns_of_a_deleted_table(tmp_path, store):
    header = ["id", "lyrics", "genre", "mood"]
    mm.extract(write_table(tmp_path / "jan.csv", [header, [1, "one", "rock", "sad"]]), store, columns={"label": "mood"})
    (tmp_path / "jan.csv").unlink()
    summary = mm.extract(write_table(tmp_path / "feb.csv", [header, [2, "two", "pop", "glad"]]), store)
    assert mm.open_store(store).labels == ["sad", "pop"]
    assert (summary.columns, mm.open_store(store).column("mood")) == ({"genre": "text", "mood": "text"}, [None, "glad"])


def test_changed_audio_keeps_the_lyrics_from_a_table(tmp_path, audio_directory, store):
    table_path = write_table(tmp_path / "t.csv", [["path", "lyrics"], ["c/rock/a.wav", VERSE]])
    mm.extract(table_path, store)
    original_rows = read_rows(store)
    assert get_outcome_counts(mm.extract(audio_directory, store, features="trh")) == {"updated": 1}
    write_song(audio_directory / "rock/a.wav", 46)
    summary = mm.extract(audio_directory, store)
    assert (get_outcome_counts(summary), summary.outdated, mm.open_store(store).column("duration")) == (
        {"updated": 1},
        1,
        [46],
    )
    assert read_rows(store)["c/rock/a.wav"]["terms"] == original_rows["c/rock/a.wav"]["terms"]
    assert mm.extract(table_path, store).outdated == 0
    assert mm.open_store(store).matrix("textstat")[0, -1] == pytest.approx(15 * 60 / 46)


@pytest.mark.parametrize(
    "run_sequence",
    ["table directory table directory", "directory table directory table", "directory+table table directory"],
)
@pytest.mark.parametrize("has_id_column", [True, False])
def test_lyrics_from_a_table_and_audio_from_a_directory_are_one_song(
    tmp_path, audio_directory, store, run_sequence, has_id_column
):
    write_text(audio_directory / "rock/a.txt")
    table_rows = [["lyrics", "genre", "artist", "id"], ["c/rock/a.txt", "X", "Y", "k1"]]
    inputs = {
        "directory": audio_directory,
        "table": write_table(tmp_path / "t.csv", [row[: 3 + has_id_column] for row in table_rows]),
    }
    for input_names in run_sequence.split():
        summary = mm.extract([inputs[name] for name in input_names.split("+")], store)
    assert get_outcome_counts(summary) == {"unchanged": 1}
    assert list(summarize_rows(store).values()) == [("X", "Y", True, True)]
    assert not has_id_column or list(summarize_rows(store)) == ["k1"]


def test_a_directory_and_a_table_in_one_run_are_merged(tmp_path, audio_directory, store):
    mm.extract([audio_directory, write_table(tmp_path / "t.csv", [["path", "artist"], ["c/rock/a.wav", "Y"]])], store)
    assert list(summarize_rows(store).values()) == [("rock", "Y", True, False)]


def test_standalone_lyrics_rows_are_pruned_once_paired_or_superseded(tmp_path, audio_directory, store):
    write_text(tmp_path / "words/rock/a.txt")
    write_text(audio_directory / "rock/b.lrc")
    mm.extract(tmp_path / "words", store)
    mm.extract(audio_directory, store)
    write_text(audio_directory / "rock/b.txt", "other words")
    assert mm.extract(audio_directory, store, lyrics_dir=tmp_path / "words", prune=True).pruned == 2
    assert summarize_rows(store) == {
        "rock/a.wav": ("rock", None, True, True),
        "rock/b.txt": ("rock", None, False, True),
    }


def test_renaming_audio_adds_its_lyrics_as_a_separate_row(audio_directory, store):
    write_text(audio_directory / "rock/a.txt")
    mm.extract(audio_directory, store)
    (audio_directory / "rock/a.wav").rename(audio_directory / "rock/b.wav")
    assert get_outcome_counts(mm.extract(audio_directory, store)) == {"moved": 1, "added": 1}


def test_a_song_that_changed_while_its_input_moved_keeps_its_id(tmp_path, audio_directory, store):
    write_song(audio_directory / "rock/b.wav", seed=1)
    mm.extract(audio_directory, store)
    moved_directory = audio_directory.rename(tmp_path / "d")
    write_song(moved_directory / "rock/a.wav", 3)
    assert get_outcome_counts(mm.extract(moved_directory, store)) == {"updated": 1, "moved": 1}
    assert (mm.open_store(store).ids, mm.open_store(store).column("duration")) == (["rock/a.wav", "rock/b.wav"], [3, 2])


def test_a_store_tracks_moved_and_deleted_symlinks(tmp_path, audio_directory, store):
    link_directory = write_text(tmp_path / "links/rock/b.txt").parents[1]
    (link_directory / "rock/a.wav").symlink_to(audio_directory / "rock/a.wav")
    mm.extract(link_directory, store)
    (link_directory / "pop").mkdir()
    (link_directory / "rock/a.wav").rename(link_directory / "pop/a.wav")
    mm.extract(link_directory, store)
    assert (mm.open_store(store).ids, mm.open_store(store).labels) == (["pop/a.wav", "rock/b.txt"], ["pop", "rock"])
    (link_directory / "pop/a.wav").unlink()
    assert get_outcome_counts(mm.extract(link_directory, store, prune=True)) == {"unchanged": 1, "pruned": 1}


def test_a_layout_without_a_label_clears_the_stored_labels(audio_directory, store):
    mm.extract(audio_directory, store)
    mm.extract(audio_directory, store, layout="artist")
    assert summarize_rows(store) == {"rock/a.wav": (None, "rock", True, False)}


def test_unused_inputs_are_reported(tmp_path, audio_directory, store):
    flat_directory = write_text(tmp_path / "flat/a.txt").parent
    summary = mm.extract([audio_directory, write_text(tmp_path / "clip.mkv")], store, lyrics_dir=flat_directory)
    assert (summary.with_audio, summary.with_lyrics) == (1, 0)
    assert ("same subdirectories" in summary.remarks[0], summary.skipped) == (True, {"other files": 1})


def test_similar_decodes_a_query_file_with_the_stored_encoding(tmp_path, store):
    for name, text in ("a", "река течёт за лесом"), ("b", "река и лес течёт"), ("c", "за окном"):
        write_text(tmp_path / f"in/{name}.txt").write_bytes(text.encode("cp1251"))
    mm.extract(tmp_path / "in", store, encoding="cp1251")
    assert mm.similar(store, tmp_path / "in/a.txt", 1, keep_copies=True) == [
        {"id": "a.txt", "distance": pytest.approx(0, abs=1e-3)}
    ]


def test_a_symlink_to_a_table_is_read_as_a_table(tmp_path, store):
    link = tmp_path / "songs.csv"
    link.symlink_to(write_table(tmp_path / "blob", [["id", "lyrics", "genre"], [1, "one", "rock"]]))
    mm.extract(link, store)
    write_table(tmp_path / "blob", [["id", "lyrics", "genre"], [1, "two", "pop"]])
    assert get_outcome_counts(mm.extract(link, store)) == {"updated": 1}
    assert (mm.open_store(store).labels, mm.open_store(store).column("terms")) == (["pop"], [{"two": 1}])
    with pytest.raises(mm.MusicError, match="input table"):
        mm.export(store, link)
