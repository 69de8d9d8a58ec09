import json
import os
import shutil

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from factories import EXAMPLES, get_outcome_counts, read_rows, write_clips, write_song, write_text

import mmengine_music as mm


def assert_external_readers_agree(store):
    expected_frame = mm.open_store(store).to_pandas()
    for actual_frame in (
        pd.read_parquet(store),
        pl.read_parquet(store / "*.parquet").to_pandas(),
        duckdb.read_parquet(f"{store}/*.parquet").df(),
    ):
        assert list(actual_frame.columns) == list(expected_frame.columns)
        assert sorted(actual_frame["id"]) == list(expected_frame["id"])
        assert actual_frame.count().tolist() == expected_frame.count().tolist()


def test_rows_match_the_in_memory_features_for_any_thread_count(examples_store, tmp_path, small_store_parts):
    stored_rows = read_rows(examples_store)
    expected = mm.audio_features(EXAMPLES / "folk/ferry-bell.mp3") | mm.lyrics_features(
        (EXAMPLES / "folk/ferry-bell.txt").read_text()
    )
    assert all(stored_rows["folk/ferry-bell.mp3"][name] == values.tobytes() for name, values in expected.items())
    for thread_count in 1, 2, 8:
        mm.extract(EXAMPLES, tmp_path / str(thread_count), threads=thread_count)
        assert read_rows(tmp_path / str(thread_count)) == stored_rows
    assert_external_readers_agree(examples_store)


def test_a_second_run_writes_nothing(corpus, store):
    mm.extract(corpus, store)
    original_mtimes = {path: path.stat().st_mtime_ns for path in store.rglob("*.*")}
    assert get_outcome_counts(mm.extract(corpus, store)) == {"unchanged": 12}
    assert get_outcome_counts(mm.extract(corpus / "folk", store)) == {"unchanged": 4}
    assert original_mtimes == {path: path.stat().st_mtime_ns for path in store.rglob("*.*")}


def test_changes_replace_rows_and_rewrite_only_the_affected_parts(corpus, store, tmp_path, small_store_parts):
    mm.extract(corpus, store, threads=1)
    original_mtimes = {path: path.stat().st_mtime_ns for path in store.glob("*.parquet")}
    write_song(corpus / "dance/last-tram.mp3", 3)
    write_text(corpus / "dance/glitter-shoes.txt")
    (corpus / "folk/winter-wool.txt").unlink()
    os.utime(corpus / "folk/orchard-wall.mp3", (0, 0))
    summary = mm.extract(corpus, store)
    assert (get_outcome_counts(summary), summary.audio_seconds) == ({"updated": 4, "unchanged": 8}, 3)
    assert sum(path.stat().st_mtime_ns != mtime for path, mtime in original_mtimes.items()) == 2
    mm.extract(corpus, tmp_path / "fresh")
    assert read_rows(store) == read_rows(tmp_path / "fresh")
    assert_external_readers_agree(store)


def test_an_edit_in_the_middle_of_a_large_wav_is_detected(tmp_path, store):
    path = write_song(tmp_path / "a.wav", 13)
    mm.extract(path, store)
    original_rows = read_rows(store)
    with open(path, "r+b") as file:
        file.seek(20_000)
        file.write(bytes(50_000))
    mm.extract(path, store)
    assert read_rows(store) != original_rows


def test_new_audio_is_paired_with_stored_lyrics(tmp_path, store):
    mm.extract(write_text(tmp_path / "in/pop/a.txt").parents[1], store)
    write_song(tmp_path / "in/pop/a.flac")
    write_song(tmp_path / "in/pop/a.mp3")
    assert get_outcome_counts(mm.extract(tmp_path / "in", store)) == {"updated": 1, "added": 1}
    assert {song_id: bool(row["terms"] and row["rp"]) for song_id, row in read_rows(store).items()} == {
        "pop/a.flac": True,
        "pop/a.mp3": True,
    }


def test_moved_files_are_not_decoded_again(corpus, store, tmp_path):
    mm.extract(corpus, store)
    original_rows = read_rows(store)
    for suffix in ".mp3", ".txt":
        (corpus / f"folk/ferry-bell{suffix}").rename(corpus / f"metal/bell{suffix}")
    moved_store = shutil.copytree(store, tmp_path / "other-store")
    summary = mm.extract(shutil.move(corpus, tmp_path / "elsewhere"), moved_store)
    assert (get_outcome_counts(summary), summary.audio_seconds) == ({"moved": 12}, 0)
    original_rows["metal/bell.mp3"] = original_rows.pop("folk/ferry-bell.mp3") | {
        "id": "metal/bell.mp3",
        "label": "metal",
    }
    assert read_rows(moved_store) == original_rows


def test_songs_with_colliding_ids_get_unique_ids(tmp_path, store):
    for seed, directory in enumerate(["one", "two", "deep/two"]):
        write_song(tmp_path / directory / "pop/a.wav", seed=seed)
    mm.extract(tmp_path / "one", store)
    shutil.rmtree(tmp_path / "one")
    inputs = [tmp_path / "two", tmp_path / "deep/two"]
    assert get_outcome_counts(mm.extract(inputs, store)) == {"added": 2, "gone": 1}
    assert get_outcome_counts(mm.extract(inputs[::-1], store)) == {"unchanged": 2, "gone": 1}
    assert sorted(read_rows(store)) == ["pop/a.wav", "two/pop/a.wav", "two/pop/a.wav#2"]


def test_only_prune_removes_rows(corpus, store):
    mm.extract(corpus, store)
    shutil.rmtree(corpus / "folk")
    (corpus / "metal/iron-tide.mp3").unlink()
    assert mm.extract(corpus, store).gone == 5
    assert len(read_rows(store)) == 12
    assert get_outcome_counts(mm.extract(corpus, store, prune=True)) == {"unchanged": 7, "pruned": 5, "added": 1}
    assert "metal/iron-tide.txt" in read_rows(store)
    assert_external_readers_agree(store)


def test_failures_are_retried_only_on_request_or_after_a_change(tmp_path, store, monkeypatch):
    path = write_text(tmp_path / "in/a.mp3", "no audio")
    assert get_outcome_counts(mm.extract(path.parent, store)) == {"failed": 1}
    assert_external_readers_agree(store)
    attempted_paths = []
    monkeypatch.setattr(
        "mmengine_music.engine.run.isolation.DecodeJournal.record_path",
        lambda journal, path: attempted_paths.append(path),
    )
    assert (get_outcome_counts(mm.extract(path.parent, store)), attempted_paths) == ({"failed": 1}, [])
    mm.extract(path.parent, store, retry_failed=True)
    assert str(path) in attempted_paths
    write_song(path)
    assert get_outcome_counts(mm.extract(path.parent, store)) == {"added": 1}
    assert not mm.open_store(store).failures
    valid_rows = read_rows(store)
    write_text(path, "corrupt")
    assert (get_outcome_counts(mm.extract(path.parent, store)), read_rows(store)) == ({"failed": 1}, valid_rows)


def test_sets_can_be_added_to_an_existing_store(corpus, store, examples_store, small_store_parts):
    mm.extract(corpus, store, features="ssd")
    summary = mm.extract(corpus / "folk", store, features="rh,rhyme")
    assert get_outcome_counts(summary) == {"updated": 4, "incomplete": 8}
    assert summary.remarks == [f"Rows without the newest sets: 8; run again with {corpus}."]
    assert mm.open_store(store).info()["incomplete"] == {"rh": 4}
    with pytest.raises(mm.MusicError, match="no rh to compare"):
        mm.similar(store, "metal/iron-tide.mp3", features="rh")
    assert_external_readers_agree(store)
    assert get_outcome_counts(mm.extract(corpus, store)) == {"updated": 8, "unchanged": 4}
    assert mm.open_store(store).sets == ("ssd", "rh", "rhyme", "terms")
    expected = read_rows(examples_store)
    assert all(row.items() <= expected[song_id].items() for song_id, row in read_rows(store).items())


def test_settings_are_persisted_and_conflicting_settings_are_rejected(corpus, store):
    mm.extract(corpus / "folk", store, skip=0, normalize=True)
    with pytest.raises(mm.MusicError, match="skip is 0, not 1"):
        mm.extract(corpus, store, skip=1)
    mm.extract(corpus, store)
    expected = mm.audio_features(corpus / "metal/iron-tide.mp3", normalize=True)
    assert read_rows(store)["metal/iron-tide.mp3"]["ssd"] == expected["ssd"].tobytes()


def test_small_parts_are_merged(tmp_path, store, small_store_parts):
    mm.extract(write_clips(tmp_path / "in", 40), store, threads=1)
    assert (len(list(store.glob("*.parquet"))), len(list(store.glob("_meta/records/*"))), len(read_rows(store))) == (
        1,
        1,
        40,
    )
    assert get_outcome_counts(mm.extract(tmp_path / "in", store)) == {"unchanged": 40}


@pytest.mark.parametrize("path_type", ["file", "directory", "other meta"])
def test_a_path_that_is_not_a_store_is_not_modified(tmp_path, store, path_type):
    user_file = write_text(
        {"file": store, "directory": store / "data.parquet", "other meta": store / "_meta/x"}[path_type]
    )
    with pytest.raises(mm.MusicError, match="not a feature store"):
        mm.extract(EXAMPLES, store)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [user_file]


def test_a_store_with_a_newer_format_version_is_rejected(examples_store, store):
    manifest_path = shutil.copytree(examples_store, store) / "_meta/store.json"
    manifest_path.write_text(json.dumps({"format_version": 3}))
    for access_store in mm.open_store, lambda path: mm.extract(EXAMPLES, path):
        with pytest.raises(mm.MusicError, match="newer"):
            access_store(store)


def test_matrix_pandas_and_batches_return_the_same_values(examples_store):
    opened_store = mm.open_store(examples_store)
    matrix = opened_store.matrix("ssd+rhyme")
    assert (matrix.shape, matrix.dtype, opened_store.ids) == ((12, 174), np.float32, sorted(opened_store.ids))
    assert opened_store.labels == [song_id.split("/")[0] for song_id in opened_store.ids]
    np.testing.assert_array_equal(matrix[:, :168], np.stack(opened_store.to_pandas()["ssd"]))
    np.testing.assert_array_equal(opened_store.matrix("ssd+rhyme", rows=[7, 2]), matrix[[7, 2]])
    id_batches, matrix_batches = zip(*opened_store.batches("ssd+rhyme", size=5), strict=True)
    assert [len(batch_ids) for batch_ids in id_batches] == [5, 5, 2]
    np.testing.assert_array_equal(np.vstack(matrix_batches), matrix)
    with pytest.raises(mm.MusicError, match='features="tssd"'):
        opened_store.matrix("tssd")


@pytest.mark.parametrize(
    ("rows", "expected_indices"),
    [
        (np.arange(12) % 5 == 0, [0, 5, 10]),
        ([False] * 11 + [True], [11]),
        (iter([3, 1, 3]), [3, 1, 3]),
        ([-1], [11]),
        ([], []),
    ],
)
def test_rows_selects_like_numpy_indexing(examples_store, rows, expected_indices):
    opened_store = mm.open_store(examples_store)
    np.testing.assert_array_equal(opened_store.matrix("rh", rows=rows), opened_store.matrix("rh")[expected_indices])


@pytest.mark.parametrize("rows", [[True, False], [12], [1.5], {1: 2}, ["a"], 3])
def test_an_invalid_rows_argument_is_named_in_the_error(examples_store, rows):
    with pytest.raises(mm.MusicError, match="rows"):
        mm.open_store(examples_store).matrix("rh", rows=rows)
