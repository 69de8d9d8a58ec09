import gzip
import io
import json
import shutil
import tarfile
import zipfile
from io import FileIO

import numpy as np
import pytest
from factories import EXAMPLES, VERSE, get_outcome_counts, read_rows, write_song
from hypothesis import given
from hypothesis import strategies as st

import mmengine_music as mm
from mmengine_music.engine.base import song_files
from mmengine_music.engine.base.members.gzip_index import GzipIndex

FEATURES = "rh+counts"
MP3_BYTES = (EXAMPLES / "folk/ferry-bell.mp3").read_bytes()


def write_tar(path, contents):
    with tarfile.open(path, "w") as archive:
        for name, content in contents.items():
            (info := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


def write_zip(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("archive_format", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("has_root_directory", [False, True])
def test_an_archive_yields_the_same_rows_as_its_directory(corpus, tmp_path, store, archive_format, has_root_directory):
    (corpus / "folk/ferry-bell.mp3").rename(corpus / "folk/fähre.mp3")
    directory_arguments = (tmp_path, "corpus") if has_root_directory else (corpus,)
    path = shutil.make_archive(tmp_path / "corpus", archive_format, *directory_arguments)
    mm.extract(corpus, tmp_path / "expected", features=FEATURES)
    assert get_outcome_counts(mm.extract(path, store, features=FEATURES, threads=2)) == {"added": 13}
    assert read_rows(store) == read_rows(tmp_path / "expected")
    assert get_outcome_counts(mm.extract(path, store)) == {"unchanged": 13}
    (corpus / "metal/iron-tide.mp3").unlink()
    (corpus / "metal/iron-tide.txt").unlink()
    shutil.make_archive(tmp_path / "corpus", archive_format, *directory_arguments)
    summary = mm.extract(path, store, prune=True)
    assert (summary.pruned, summary.audio_seconds, summary.songs) == (1, 0, 12)


def test_an_archive_supports_sharding_and_prediction_but_not_tag_writes(tmp_path, store, examples_store):
    path = shutil.make_archive(tmp_path / "songs", "zip", EXAMPLES)
    assert sum(mm.extract(path, store, features="tempo+key", shard=(index, 2)).added for index in range(2)) == 12
    assert [song.label for song in mm.train(examples_store).predict(path)] == mm.open_store(examples_store).labels
    failures = mm.tag(store, write=True).failures
    assert (len(failures), "not writable" in failures[0].reason) == (12, True)
    assert mm.check(store, labels=False).duplicates == []


def test_webdataset_sidecar_files_provide_labels_and_columns(tmp_path, store):
    sample = {"genre": "folk", "artist": "Mill", "year": 1999, "lyrics": VERSE}
    first_shard = write_tar(tmp_path / "0.tar", {"a.mp3": MP3_BYTES, "a.json": json.dumps(sample).encode()})
    second_shard = write_tar(
        tmp_path / "1.tar", {"b.cls": b"3\n", "b.audio.mp3": MP3_BYTES, "c.mp3": MP3_BYTES, "c.json": b"{"}
    )
    summary = mm.extract([first_shard, second_shard], store, features=FEATURES)
    rows = read_rows(store)
    assert [(name, row["label"], row["artist"], row["year"]) for name, row in rows.items()] == [
        ("a.mp3", "folk", "Mill", 1999),
        ("b.audio.mp3", "3", rows["b.audio.mp3"]["artist"], None),
    ]
    assert rows["a.mp3"]["terms"]
    assert [failure.reason[:21] for failure in summary.failures] == ["c.json cannot be read"]
    assert mm.extract([first_shard, second_shard], store).unchanged == 2


@pytest.mark.parametrize("write_archive", [write_zip, write_tar])
def test_member_names_are_normalized_and_create_no_files(tmp_path, store, write_archive):
    suffix = write_archive.__name__[-3:]
    path = write_archive(
        tmp_path / f"a.{suffix}", {"../../up.mp3": MP3_BYTES, "/root/b.mp3": MP3_BYTES, "x\\c.mp3": MP3_BYTES}
    )
    mm.extract(path, store, features="rh")
    assert mm.open_store(store).ids == ["root/b.mp3", "up.mp3", "x/c.mp3"]
    assert sorted(tmp_path.iterdir()) == [path, store]


def test_an_archive_is_never_decoded_as_audio(tmp_path, store):
    for name in "a.tar", "b", "c.mp3":
        write_tar(write_song(tmp_path / "in/song.mp3").with_name(name), {"1.mp3": MP3_BYTES, "2.mp3": MP3_BYTES})
    summary = mm.extract(tmp_path / "in", store, features="rh")
    assert (summary.added, summary.skipped) == (1, {"archives": 1, "other files": 1})
    assert "got an archive" in summary.failures[0].reason


def test_a_damaged_or_oversized_member_does_not_affect_other_members(tmp_path, store, monkeypatch):
    monkeypatch.setattr(song_files, "MAX_MEMBER_BYTES", 2**20)
    path = write_zip(tmp_path / "a.zip", {"bad.mp3": MP3_BYTES, "good.mp3": MP3_BYTES, "large.wav": bytes(2**21)})
    path.write_bytes(path.read_bytes().replace(MP3_BYTES[5000:5020], bytes(20), 1))
    summary = mm.extract(path, store, features="rh")
    assert summary.added == 1
    assert [failure.reason[:16] for failure in summary.failures] == ["unpacking failed", "size of 2 MB exc"]


@pytest.mark.parametrize("corruption_kind", ["truncated", "header"])
def test_a_damaged_tar_is_reported_and_prunes_nothing(tmp_path, store, corruption_kind):
    path = write_tar(tmp_path / "a.tar", {f"{index}.mp3": MP3_BYTES for index in range(5)})
    mm.extract(path, store, features="rh")
    content, rows = path.read_bytes(), read_rows(store)
    path.write_bytes(
        content[: -len(MP3_BYTES) * 3 // 2] if corruption_kind == "truncated" else content.replace(b"2.mp3", b"x.mp3")
    )
    with pytest.raises(mm.InputError, match="damaged"):
        mm.extract(path, store, prune=True)
    summary = mm.extract(path, store)
    assert (read_rows(store) == rows, summary.gone, "damaged" in summary.failures[-1].reason) == (True, 0, True)


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])
def test_an_invalid_archive_is_reported_as_damaged(tmp_path, store, name):
    (tmp_path / name).write_bytes(b"<html>Not found</html>" * 50)
    assert "damaged" in mm.extract(tmp_path / name, store, features="rh").failures[0].reason


@pytest.fixture(scope="module")
def gzip_index(tmp_path_factory):
    content = np.random.default_rng(0).integers(4, size=3_000_000, dtype=np.uint8).tobytes()
    (path := tmp_path_factory.mktemp("gzip") / "a.gz").write_bytes(
        gzip.compress(content[:999], 1) + gzip.compress(content[999:], 1)
    )
    with FileIO(path) as file:
        yield GzipIndex(file), content


@given(st.integers(0, 3_100_000), st.integers(0, 400_000))
def test_any_range_of_a_gzip_file_can_be_read(gzip_index, offset, size):
    index, content = gzip_index
    assert index.read_range(size, offset) == content[offset : offset + size]
