import os
import shutil

import numpy as np
import pytest
from factories import VERSE, read_rows, write_song, write_text

import mmengine_music as mm
from mmengine_music.engine.run import batch


def get_words(row):
    return row["terms"] and {word for word, _ in row["terms"]}


def test_audio_and_lyrics_files_are_paired(tmp_path, store):
    root = tmp_path / "in"
    write_song(root / "rock/A.MP3", tags={"lyrics": "from tag"})
    write_song(root / "rock/a.flac")
    write_song(root / "rock/tagged.flac", tags={"lyrics": "from tag"})
    write_song(root / "rock/deep/far.wav")
    write_song(root / "bare.wav")
    for name in (
        "a.txt",
        "a.lrc",
        "alone.lrc",
        "README.txt",
        *("LICENSE.txt", "LICENSE-2.0.txt", "MIT-LICENSE.txt", "COPYING.LESSER.txt", "Read Me First.txt"),
        ".hidden.txt",
        "._a.mp3",
        "list.csv",
        "License to Sing.txt",
    ):
        write_text(root / "rock" / name, name)
    write_text(tmp_path / "words/Rock/deep/FAR.txt", "far away")
    summary = mm.extract(root, store, lyrics_dir=tmp_path / "words")
    assert {name: (row["label"], get_words(row), row["ssd"] is not None) for name, row in read_rows(store).items()} == {
        "bare.wav": (None, None, True),
        "rock/A.MP3": ("rock", {"a", "txt"}, True),
        "rock/a.flac": ("rock", {"a", "txt"}, True),
        "rock/alone.lrc": ("rock", {"alone", "lrc"}, False),
        "rock/License to Sing.txt": ("rock", {"license", "to", "sing", "txt"}, False),
        "rock/deep/far.wav": ("rock", {"far", "away"}, True),
        "rock/tagged.flac": ("rock", {"from", "tag"}, True),
    }
    assert (summary.added, summary.failed, summary.labels) == (7, 0, {"rock": 6})
    assert mm.extract(root, store).unchanged == 7  # lyrics_dir is persisted


def test_directory_names_become_labels_and_single_files_are_paired(corpus, tmp_path):
    write_text(corpus / "cover.jpg")
    assert mm.extract(list(corpus.iterdir()), tmp_path / "a").labels == {"dance": 4, "folk": 4, "metal": 4}
    assert mm.extract(list((corpus / "folk").iterdir()), tmp_path / "b").added == 4
    assert all(row["terms"] and row["ssd"] for row in read_rows(tmp_path / "b").values())


def test_the_layout_option_updates_labels_and_is_persisted(tmp_path, store):
    write_text(tmp_path / "in/Mill/folk/a.txt")
    mm.extract(tmp_path / "in", store)
    mm.extract(tmp_path / "in", store, layout="artist/label")
    (tmp_path / "in").rename(tmp_path / "moved")
    write_text(tmp_path / "moved/Reed/pop/b.txt", "other")
    mm.extract(tmp_path / "moved", store)
    assert [(row["label"], row["artist"]) for row in read_rows(store).values()] == [("folk", "Mill"), ("pop", "Reed")]


def test_words_per_minute_is_nan_for_a_preview(tmp_path, store):
    for name, seconds in ("preview", 30), ("whole", 48):
        write_song(tmp_path / f"in/{name}.wav", seconds)
        write_text(tmp_path / f"in/{name}.txt")
    mm.extract(tmp_path / "in", store, features="textstat")
    np.testing.assert_allclose(mm.open_store(store).matrix("textstat")[:, -1], [np.nan, 15 / 0.8])


def test_the_scan_handles_symlinks_loops_pipes_and_unusual_names(tmp_path, store):
    root = tmp_path / "in"
    regular_path = write_song(root / "rock/a.mp3")
    for name in "http: it's [live], a=b; ☃.MP3", os.fsdecode(b"caf\xe9.mp3"), "line\nbreak.mp3":
        shutil.copy(regular_path, root / "rock" / name)
    (root / "rock/loop").symlink_to(root)
    (root / "alias").symlink_to(root / "rock")
    (root / "rock/broken.mp3").symlink_to("nowhere")
    (root / "rock/self.mp3").symlink_to("self.mp3")
    os.mkfifo(root / "rock/pipe.wav")
    summary = mm.extract(root, root / "store")
    stored_rows = read_rows(root / "store")
    assert sorted(stored_rows) == [
        "rock/a.mp3",
        "rock/caf\\xe9.mp3",
        "rock/http: it's [live], a=b; ☃.MP3",
        "rock/line\nbreak.mp3",
    ]
    assert len({row["ssd"] for row in stored_rows.values()}) == 1
    assert [failure.id for failure in summary.failures] == ["rock/broken.mp3", "rock/pipe.wav", "rock/self.mp3"]
    second_summary = mm.extract(root, root / "store")
    assert (second_summary.added, second_summary.updated, second_summary.unchanged) == (0, 0, 4)


@pytest.mark.parametrize("os_error", [PermissionError(13, "Permission denied"), FileNotFoundError(2, "No such file")])
def test_a_file_that_cannot_be_opened_is_retried(tmp_path, store, monkeypatch, os_error):
    write_text(tmp_path / "in/a.txt")
    write_song(tmp_path / "in/b.wav")
    original_open = batch.open_song_file

    def deny_access(path):
        if path.endswith("b.wav"):
            raise os_error
        return original_open(path)

    with monkeypatch.context() as patch:
        patch.setattr(batch, "open_song_file", deny_access)
        summary = mm.extract(tmp_path / "in", store)
    assert (summary.added, summary.failures[0].reason) == (1, f"read failed: {os_error.strerror}")
    assert mm.extract(tmp_path / "in", store).added == 1
    assert not mm.open_store(store).failures


def test_a_directory_that_cannot_be_read_is_a_failure(corpus, store, monkeypatch):
    original_scandir = os.scandir

    def deny_access(path):
        if str(path).endswith("folk"):
            raise PermissionError(13, "Permission denied")
        return original_scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", deny_access)
        summary = mm.extract(corpus, store)
    assert (summary.added, [failure.id for failure in summary.failures]) == (8, ["folk/"])
    assert mm.extract(corpus, store).added == 4
    assert not mm.open_store(store).failures


def test_invalid_lyrics_do_not_affect_other_files(tmp_path, store):
    write_text(tmp_path / "in/long.txt", "la " * 400_000)
    (tmp_path / "in/binary.txt").write_bytes(bytes(range(256)))
    (tmp_path / "in/half.txt").write_bytes(bytes(99))
    write_song(tmp_path / "in/half.wav")
    summary = mm.extract(tmp_path / "in", store)
    assert [failure.reason[:12] for failure in summary.failures] == ["binary data,", "binary data,", "text size is"]
    assert [(name, row["terms"]) for name, row in read_rows(store).items()] == [("half.wav", None)]
    second_summary = mm.extract(tmp_path / "in", store)
    assert (second_summary.added, second_summary.updated, second_summary.failed) == (0, 0, 3)
    write_text(tmp_path / "in/half.txt", VERSE)
    fixed_summary = mm.extract(tmp_path / "in", store)
    assert (fixed_summary.updated, fixed_summary.failed, fixed_summary.audio_seconds) == (1, 2, 0)


def test_setting_an_encoding_recomputes_the_lyrics(tmp_path, store):
    (tmp_path / "a.txt").write_bytes("река ночь".encode("cp1251"))
    mm.extract(tmp_path / "a.txt", store)
    mm.extract(tmp_path / "a.txt", store, encoding="windows-1251")
    assert mm.extract(tmp_path / "a.txt", store).unchanged == 1
    assert get_words(read_rows(store)["a.txt"]) == {"река", "ночь"}


def test_songs_named_like_a_readme_are_not_skipped(tmp_path, store):
    for name in "Read Me Like a Book", "Poetic License":
        write_text(tmp_path / f"in/{name}.txt")
    assert mm.extract(tmp_path / "in", store).added == 2
