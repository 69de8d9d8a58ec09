"""An unavailable source is not treated as deleted, and outputs overwrite only files that mmengine wrote."""

import errno
import os
import pathlib
import shutil
from functools import partial

import pandas as pd
import pytest
from factories import EXAMPLES, VERSE, get_outcome_counts, read_rows, run_command, write_song, write_table, write_text

import mmengine_music as mm


def write_lyrics_directory(directory, song_count=4):
    for index in range(song_count):
        write_text(directory / f"pop/{index}.txt", f"song {index} of {directory.name}")
    return directory


def clear_directory(directory):
    shutil.rmtree(directory)
    directory.mkdir()


def test_an_empty_mount_point_is_pruned_only_by_force_and_can_be_restored(tmp_path, store):
    music_directory = write_lyrics_directory(tmp_path / "music")
    mm.extract(music_directory, store)
    mm.attach(store, {"ids": ["pop/1.txt"], "X": [7]}, name="mine")
    original_rows = read_rows(store)
    clear_directory(music_directory)
    result = run_command("extract", music_directory, "-o", store, "--prune")
    assert (result.returncode, read_rows(store)) == (2, original_rows)
    assert "nothing was pruned, because 4 of the 4 songs" in result.stderr
    assert (
        run_command("extract", music_directory, "-o", store, "--prune", "--force").returncode,
        read_rows(store),
    ) == (0, {})
    mm.extract(music_directory, store, prune=True)  # prunes nothing, so the backup rows are kept
    assert (run_command("restore", store).stdout, read_rows(store), mm.restore(store)) == (
        "Restored 4 rows\n",
        original_rows,
        0,
    )


def test_prune_affects_only_the_inputs_of_the_run(tmp_path, store):
    local_directory = write_lyrics_directory(tmp_path / "local")
    remote_directory = write_lyrics_directory(tmp_path / "nas")
    table_path = write_table(tmp_path / "songs.csv", [["id", "lyrics"], ["k", VERSE]])
    mm.extract([local_directory, remote_directory, table_path], store)
    shutil.rmtree(remote_directory)
    table_path.unlink()
    (local_directory / "pop/0.txt").unlink()
    summary = mm.extract(local_directory, store, prune=True)
    assert (get_outcome_counts(summary), summary.songs) == ({"unchanged": 3, "pruned": 1, "gone": 5}, 8)
    assert "`prune=True` and `force=True`" in summary.remarks[0]
    with pytest.raises(mm.MusicError, match="no file or directory"):
        mm.extract(table_path, store, prune=True)
    assert mm.extract(table_path, store, prune=True, force=True).pruned == 1


def test_pruning_a_table_truncated_to_its_header_requires_force(tmp_path, store):
    write_song(tmp_path / "in/a.wav")
    mm.extract(write_table(tmp_path / "a.csv", [["path", "lyrics"], ["in/a.wav", VERSE], ["", "la la"]]), store)
    original_rows = read_rows(store)
    for inputs in [write_table(tmp_path / "a.csv", [["path", "lyrics"]])], [tmp_path / "a.csv", tmp_path / "in"]:
        with pytest.raises(mm.MusicError, match="force=True"):
            mm.extract(inputs, store, prune=True)
        assert read_rows(store) == original_rows


@pytest.mark.parametrize("target", ["nas", "nas/pop/0.txt"])
def test_an_unavailable_symlink_target_is_not_pruned(tmp_path, store, target):
    music_directory = write_lyrics_directory(tmp_path / "music", 9)
    (music_directory / f"linked{pathlib.Path(target).suffix}").symlink_to(
        write_lyrics_directory(tmp_path / "nas").parent / target
    )
    song_count = mm.extract(music_directory, store).songs
    shutil.rmtree(tmp_path / "nas")
    assert mm.extract(music_directory, store, prune=True).songs == song_count


@pytest.mark.parametrize("condition", ["empty", "unreadable"])
def test_lyrics_are_kept_while_their_directory_is_unavailable(tmp_path, store, monkeypatch, condition):
    music_directory = write_song(tmp_path / "music/pop/a.wav").parents[1]
    lyrics_directory = write_text(tmp_path / "words/pop/a.txt").parents[1]
    mm.extract(music_directory, store, lyrics_dir=lyrics_directory)
    original_rows = read_rows(store)

    def deny_access(original_function, denied_path, path, **options):
        if denied_path in str(path):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return original_function(path, **options)

    if condition == "empty":
        clear_directory(lyrics_directory)
    else:
        monkeypatch.setattr(os, "scandir", partial(deny_access, os.scandir, str(lyrics_directory / "pop")))
        monkeypatch.setattr(os, "stat", partial(deny_access, os.stat, f"{lyrics_directory}/pop/"))
    assert (mm.extract(music_directory, store).with_lyrics, read_rows(store)) == (1, original_rows)
    if condition == "empty":
        with pytest.raises(mm.MusicError, match="have missing lyrics"):
            mm.extract(music_directory, store, prune=True)
        assert mm.extract(music_directory, store, prune=True, force=True).with_lyrics == 0
        assert (mm.restore(store), read_rows(store)) == (1, original_rows)


@pytest.mark.parametrize("prune", [False, True])
def test_a_directory_run_keeps_the_lyrics_of_a_deleted_table(tmp_path, store, prune):
    path = write_song(tmp_path / "music/pop/a.wav")
    mm.extract(write_table(tmp_path / "a.csv", [["id", "path", "lyrics", "genre"], ["k", path, VERSE, "folk"]]), store)
    original_row = read_rows(store)["k"]
    (tmp_path / "a.csv").unlink()
    write_song(path, 3)
    mm.extract(tmp_path / "music", store, prune=prune)
    assert [(row["id"], row["label"], row["terms"], row["duration"]) for row in read_rows(store).values()] == [
        ("k", "folk", original_row["terms"], 3)
    ]


@pytest.mark.parametrize(
    ("file_name", "command_line"),
    [
        ("songs.csv", "export {store} songs.csv"),
        ("my.ssd", "export {store} my.rp"),
        ("a.npz", "export {store} a.npz"),
        ("a.html", "show {examples}/folk/ferry-bell.txt -o a.html"),
        ("a.html", "evaluate {store} --features rh --classifier nb --folds 2 --report a.html"),
        ("a.m3u", "similar {store} folk/ferry-bell.mp3 --features rh --playlist a.m3u"),
        ("a.model", "train {store} --features rh -o a.model"),
    ],
)
def test_an_output_replaces_a_user_file_only_with_force(examples_store, tmp_path, file_name, command_line):
    arguments = [argument.format(store=examples_store, examples=EXAMPLES) for argument in command_line.split()]
    user_file = write_text(tmp_path / file_name, "id,label\nmine,pop\n")
    result = run_command(*arguments, cwd=tmp_path)
    assert (result.returncode, "--force" in result.stderr, list(tmp_path.iterdir())) == (2, True, [user_file])
    assert user_file.read_text() == "id,label\nmine,pop\n"
    assert [run_command(*arguments, *extra_flags, cwd=tmp_path).returncode for extra_flags in (["--force"], [])] == [
        0,
        0,
    ]


def test_an_edited_export_is_not_overwritten(lyrics_store, tmp_path):
    mm.export(lyrics_store, output_path := tmp_path / "a.csv")
    output_path.write_text(output_path.read_text().replace("folk", "pop"))
    with pytest.raises(mm.MusicError, match="force=True"):
        mm.export(lyrics_store, output_path)


def test_formula_escaping_skips_numbers_and_ids_in_rp_extract_files(tmp_path, store):
    write_song(tmp_path / "a.wav")
    mm.extract(write_table(tmp_path / "a.csv", [["id", "path", "label"], ["-0Gj8", "a.wav", "-1"]]), store)
    for file_name in "out.rp", "out.csv":
        mm.export(store, tmp_path / file_name)
    assert (tmp_path / "out.rp").read_text().startswith("-0Gj8,")
    assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith("'-0Gj8,-1,")


@pytest.mark.parametrize("error_code", [errno.ESTALE, errno.EIO, errno.EMFILE])
def test_a_transient_read_error_on_a_records_file_leaves_the_rows_unchanged(
    examples_store, store, monkeypatch, error_code
):
    shutil.copytree(examples_store, store)
    original_read_bytes = pathlib.Path.read_bytes

    def fail_on_records(path):
        if path.suffix == ".zst":
            raise OSError(error_code, os.strerror(error_code))
        return original_read_bytes(path)

    with monkeypatch.context() as patch, pytest.raises(mm.MusicError, match=os.strerror(error_code)):
        patch.setattr(pathlib.Path, "read_bytes", fail_on_records)
        mm.extract(EXAMPLES, store)
    assert get_outcome_counts(mm.extract(EXAMPLES, store)) == {"unchanged": 12}


@pytest.mark.parametrize("corrupt_file", [pathlib.Path.unlink, lambda path: path.write_bytes(b"?")])
def test_rows_are_kept_when_their_records_file_is_missing_or_corrupt(tmp_path, store, corrupt_file):
    music_directory = write_song(write_lyrics_directory(tmp_path / "music") / "pop/0.wav").parents[1]
    mm.extract([music_directory, write_table(tmp_path / "a.csv", [["id", "lyrics"], ["k", VERSE]])], store)
    mm.attach(store, {"ids": ["k", "pop/0.wav"], "X": [1, 2]}, name="mine")
    original_rows = read_rows(store)
    for path in store.glob("_meta/records/*"):
        corrupt_file(path)
    summary = mm.extract(music_directory, store, prune=True)
    assert (get_outcome_counts(summary), summary.damaged_parts, read_rows(store)) == ({"updated": 4}, [], original_rows)
    assert (get_outcome_counts(mm.extract([music_directory, tmp_path / "a.csv"], store)), read_rows(store)) == (
        {"unchanged": 4, "updated": 1},
        original_rows,
    )


def test_each_rename_is_synced_before_the_next_removal(tmp_path, store, monkeypatch):
    music_directory, events = write_lyrics_directory(tmp_path / "music"), []
    mm.extract(music_directory, store)
    write_text(music_directory / "pop/0.txt")

    def record_calls(function_name, create_event):
        original_function = getattr(os, function_name)
        monkeypatch.setattr(
            os,
            function_name,
            lambda *arguments: (original_function(*arguments), events.append(create_event(*arguments))),
        )

    record_calls("replace", lambda _, target: ("renamed in", os.stat(target.parent).st_ino))
    record_calls("fsync", lambda descriptor: ("synced", os.fstat(descriptor).st_ino))
    mm.extract(music_directory, store)
    rename_indices = [index for index, (event_type, _) in enumerate(events) if event_type == "renamed in"]
    assert len(rename_indices) >= 3
    assert [events[index + 1 : index + 2] for index in rename_indices] == [
        [("synced", events[index][1])] for index in rename_indices
    ]


@pytest.mark.parametrize(
    "name_template", ["{} (conflicted copy 2027-01-04)", "{}.sync-conflict-20270104-ABCDEFG", "Copy of {}"]
)
@pytest.mark.parametrize("copy_or_move", [shutil.copy, shutil.move])
def test_a_sync_conflict_copy_of_a_part_adds_no_duplicate_rows(examples_store, store, name_template, copy_or_move):
    part_path = next(shutil.copytree(examples_store, store).glob("*.parquet"))
    copy_or_move(part_path, part_path.with_stem(name_template.format(part_path.stem)))
    assert read_rows(store) == read_rows(examples_store)
    assert get_outcome_counts(mm.extract(EXAMPLES, store)) == {"unchanged": 12}
    assert len(pd.read_parquet(store)) == 12


def test_a_store_may_contain_hidden_files_but_no_nested_store(tmp_path, store):
    write_text(store / ".DS_Store", "")
    assert mm.extract(write_text(tmp_path / "a.txt"), store).added == 1
    with pytest.raises(mm.MusicError, match="inside the store"):
        mm.extract(tmp_path / "a.txt", store / "deep/inner")


@pytest.mark.parametrize(
    "content", ["[]", '{"a": 1}', '{"a": ["x"]}', '{"a": [1, 2, 3], "b": ["b", "b", "b"]}', "null"]
)
def test_a_malformed_failure_list_is_ignored(tmp_path, store, content):
    mm.extract(write_text(tmp_path / "a.txt"), store)
    write_text(store / "_meta/failures.json", content)
    assert mm.open_store(store).info().songs == 1
    assert get_outcome_counts(mm.extract(tmp_path / "a.txt", store)) == {"unchanged": 1}
