import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import av
import mediafile
import mutagen.apev2
import numpy as np
import pytest
import signals
from factories import (
    EXAMPLES,
    FORMATS,
    encode_id3_tag,
    get_outcome_counts,
    read_rows,
    run_command,
    write_audio,
    write_song,
)

import mmengine_music as mm
from mmengine_music.engine.audio.audio_file import AudioFile
from mmengine_music.engine.tagging.formats.base import EditableTag

EXTENSIONS = "mp3", "flac", "ogg", "opus", "m4a"
PNG_BYTES = (EXAMPLES.parent / "docs/song.png").read_bytes()
UNRELATED_TAGS = {
    "title": "Fähre",
    "artist": "Mill",
    "album": "Reed",
    "lyrics": "one\ntwo",
    "year": 1999,
    "comments": "a;b",
}


def write_tagging_audio(path, audio_format=None, **tags):
    """Write audio at 120 BPM in A minor."""
    audio_format = audio_format or FORMATS[path.suffix[1:]]
    mono_samples = 0.5 * (
        signals.synthesize_drums(120, 12, audio_format[2]) + signals.synthesize_cadence(9, True, rate=audio_format[2])
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_audio(path, np.column_stack([mono_samples, mono_samples]), audio_format)
    if tags:
        edit_tags(path, **tags)
    return path


def edit_tags(path, **tags):
    file = mediafile.MediaFile(path)
    file.update(tags)
    file.save()


def decode_samples(path):
    with av.open(str(path)) as container:
        return b"".join(frame.to_ndarray().tobytes() for frame in container.decode(audio=0))


def read_tags(path):
    """Read the tags with mediafile, as beets does."""
    file = mediafile.MediaFile(path)
    return file.as_dict() | {"images": [image.data for image in file.images or ()], "art": None}


def read_contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def extract_for_tagging(directory, store):
    return mm.extract(directory, store, features="tempo+key+loudness+counts")


@pytest.fixture(scope="module")
def original_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("originals")
    for extension in EXTENSIONS:
        write_tagging_audio(directory / f"a.{extension}", images=[mediafile.Image(PNG_BYTES)], **UNRELATED_TAGS)
    return directory


@pytest.fixture
def library(original_directory, tmp_path, store):
    extract_for_tagging(shutil.copytree(original_directory, tmp_path / "library"), store)
    return tmp_path / "library"


def test_a_dry_run_modifies_no_files(library, original_directory, store):
    result = run_command("tag", store)
    assert (result.returncode, result.stdout.count("bpm 120, key Am")) == (0, 5)
    assert "Would change 10 fields in 5 files" in result.stderr
    assert read_contents(library) == read_contents(original_directory)


def test_only_the_requested_fields_change_and_undo_restores_them(library, original_directory, store):
    (library / "a.mp3").chmod(0o640)
    assert mm.tag(store, write=True).failures == []
    for path in library.iterdir():
        assert read_tags(path) == read_tags(original_directory / path.name) | {"bpm": 120, "initial_key": "Am"}
        assert decode_samples(path) == decode_samples(original_directory / path.name)
    assert (library / "a.mp3").stat().st_mode & 0o777 == 0o640
    assert mm.tag(store, write=True).changes == []
    assert run_command("tag", store, "--undo", "--write").returncode == 0
    assert [read_tags(path) == read_tags(original_directory / path.name) for path in library.iterdir()] == [True] * 5
    assert mm.tag(store, undo=True).changes == []


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_value_is_kept_unless_overwritten(tmp_path, store, extension):
    extract_for_tagging(path := write_tagging_audio(tmp_path / f"a.{extension}", bpm=97), store)
    assert (mm.tag(store, write=True).kept, read_tags(path)["bpm"], read_tags(path)["initial_key"]) == (1, 97, "Am")
    assert [(change.old, change.new) for change in mm.tag(store, write=True, overwrite=True).changes] == [("97", "120")]
    edit_tags(path, initial_key="C")
    assert (mm.tag(store, undo=True, write=True).kept, read_tags(path)["bpm"], read_tags(path)["initial_key"]) == (
        1,
        97,
        "C",
    )


def test_undo_matches_files_by_audio_and_skips_other_songs(tmp_path, store):
    directory = tmp_path / "in"
    write_tagging_audio(directory / "1.flac", bpm=88)
    write_tagging_audio(directory / "2.mp3", bpm=99)
    edit_tags(shutil.copy(write_tagging_audio(directory / "3.ogg"), directory / "4.ogg"), bpm=120)
    extract_for_tagging(directory, store)
    mm.tag(store, write=True, overwrite=True, fields="bpm")
    (directory / "2.mp3").rename(directory / "5.mp3")
    edit_tags(write_song(directory / "2.mp3"), bpm=120)
    (directory / "1.flac").rename(directory / "6.flac")
    (directory / "3.ogg").unlink()
    mm.extract(directory, store, prune=True)
    assert [failure.id for failure in mm.tag(store, undo=True, write=True).failures] == ["3.ogg"]
    assert [read_tags(path)["bpm"] for path in sorted(directory.iterdir())] == [120, 120, 99, 88]


def test_a_value_in_an_ape_tag_is_kept(tmp_path, store):
    ape_tag = mutagen.apev2.APEv2()
    ape_tag["BPM"] = "90"
    ape_tag.save(path := write_tagging_audio(tmp_path / "a.mp3"))
    extract_for_tagging(path, store)
    assert [change.field for change in mm.tag(store).changes] == ["key"]


def test_low_confidence_values_are_not_written(tmp_path, store):
    write_audio(tmp_path / "a.flac", signals.synthesize_noise(rate=44100)[:, None], FORMATS["flac"])
    extract_for_tagging(tmp_path / "a.flac", store)
    assert (mm.tag(store).changes, mm.tag(store).unsure) == ([], 2)


def test_the_predicted_genre_is_written(examples_store, tmp_path, store):
    for name in "folk/ferry-bell", "metal/iron-tide":
        for suffix in ".mp3", ".txt":
            shutil.copy(EXAMPLES / (name + suffix), tmp_path)
    edit_tags(tmp_path / "ferry-bell.mp3", genre=None)
    edit_tags(tmp_path / "iron-tide.mp3", genre="Doom")
    mm.extract(tmp_path, store)
    model = mm.train(examples_store)
    assert mm.tag(store, model, fields="genre", min_probability=1).changes == []
    assert mm.tag(store, model, fields="genre", write=True).kept == 1
    assert [read_tags(tmp_path / name)["genre"] for name in ("ferry-bell.mp3", "iron-tide.mp3")] == ["folk", "Doom"]


ID3_V1 = b"TAG" + b"Old title".ljust(30, b"\0") + bytes(94) + b"\xff"
ID3_V22 = b"ID3\x02\0\0\0\0\0\x10TT2\0\0\x0a\0Old title"
ID3_V23 = encode_id3_tag({b"TIT2": b"\0Old title", b"TPE1": b"\0AC/DC", b"TYER": b"\x001999", b"XYZW": b"unknown"})


@pytest.mark.parametrize(
    ("prefix", "suffix"), [(b"", ID3_V1), (ID3_V22, b""), (ID3_V23, ID3_V1)], ids=["1", "2.2", "2.3"]
)
def test_older_id3_tags_keep_their_values(tmp_path, store, prefix, suffix):
    path = write_tagging_audio(tmp_path / "a.mp3")
    mutagen.File(path).delete()
    path.write_bytes(prefix + (audio := path.read_bytes()) + suffix)
    old_tags = read_tags(path)
    extract_for_tagging(path, store)
    assert mm.tag(store, write=True).failures == []
    assert read_tags(path) == old_tags | {"bpm": 120, "initial_key": "Am"} and old_tags["title"] == "Old title"
    assert path.read_bytes().startswith(prefix[:4] or b"ID3\x03") and path.read_bytes().endswith(audio + suffix)
    assert (b"XYZW" in path.read_bytes()) == (b"XYZW" in prefix)


@pytest.mark.parametrize(
    "audio_format", [FORMATS["wav"], ("aiff", "pcm_s16be", 44100, "s16"), ("wv", "wavpack", 44100, "s16p")]
)
def test_wav_aiff_and_wavpack_tags_are_written_and_restored(tmp_path, store, audio_format):
    original_samples = decode_samples(path := write_tagging_audio(tmp_path / f"a.{audio_format[0]}", audio_format))
    extract_for_tagging(path, store)
    assert mm.tag(store, write=True).failures == []
    assert (decode_samples(path), read_tags(path)["bpm"]) == (original_samples, 120)
    assert (mm.tag(store, undo=True, write=True).failures, read_tags(path)["bpm"]) == ([], None)


def test_read_only_hard_linked_changed_and_missing_files_are_not_written(library, store, tmp_path):
    (library / "a.mp3").chmod(0o444)
    os.link(library / "a.flac", tmp_path / "hard-link.flac")
    write_song(library / "a.ogg")
    (library / "a.opus").unlink()
    original_contents, result = read_contents(library), run_command("tag", store, "--write")
    assert result.returncode == 1
    for expected_message in "read-only", "hard link", "changed since it was extracted", "file not found":
        assert expected_message in result.stderr
    assert [name for name, content in read_contents(library).items() if content != original_contents[name]] == ["a.m4a"]


def test_a_symbolic_link_is_preserved(tmp_path, store):
    (tmp_path / "links").mkdir()
    (link := tmp_path / "links/a.flac").symlink_to(path := write_tagging_audio(tmp_path / "a.flac"))
    extract_for_tagging(tmp_path / "links", store)
    mm.tag(store, write=True)
    assert (link.is_symlink(), read_tags(path)["bpm"]) == (True, 120)


def test_a_copy_with_a_missing_field_is_discarded(library, original_directory, store, monkeypatch):
    def write_copy_without_album(tag, target, values):
        original_write_copy(tag, target, values)
        target.flush()
        edit_tags(target.name, album=None)

    original_write_copy = EditableTag.write_copy
    monkeypatch.setattr(EditableTag, "write_copy", write_copy_without_album)
    assert {failure.reason for failure in mm.tag(store, write=True).failures} == {
        "writing the tags would change data other than the requested fields"
    }
    assert read_contents(library) == read_contents(original_directory)


@pytest.mark.parametrize("max_file_size", [0, 20_000])
def test_a_write_error_leaves_the_files_unchanged(library, original_directory, store, max_file_size):
    import resource

    result = run_command(
        "tag",
        store,
        "--write",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size)),
    )
    assert (result.returncode, result.stderr.count(os.strerror(errno.EFBIG))) == (1, 5)
    assert read_contents(library) == read_contents(original_directory)


def kill_after_each_io_call(library, original_directory, store):
    """Kill a forked child after its 1st, 2nd, ... file I/O call and check the files. Return the kill count."""

    def kill_after_io_calls(frame, event, function):
        nonlocal remaining_call_count
        if (
            event == "c_return"
            and function.__name__ in io_function_names
            and not (remaining_call_count := remaining_call_count - 1)
        ):
            os.kill(os.getpid(), signal.SIGKILL)

    io_function_names = {"write", "flush", "fsync", "truncate", "replace", "chmod", "utime", "unlink"}
    original_states = {path.name: (decode_samples(path), read_tags(path)) for path in original_directory.iterdir()}
    mm.tag(store)
    for kill_call_number in range(1, 1000):
        if not os.fork():
            remaining_call_count = kill_call_number
            sys.setprofile(kill_after_io_calls)
            mm.tag(store, write=True)
            os._exit(0)
        if not os.wait()[1]:
            return kill_call_number - 1
        changed_paths = [
            library / name
            for name in original_states
            if (library / name).read_bytes() != (original_directory / name).read_bytes()
        ]
        for path in changed_paths:
            assert (decode_samples(path), read_tags(path)) == (
                original_states[path.name][0],
                original_states[path.name][1] | {"bpm": 120, "initial_key": "Am"},
            )
        assert len(mm.tag(store, undo=True, write=True).changes) == 2 * len(changed_paths)
        assert {path.name for path in library.iterdir()} == {*original_states}
        for path in changed_paths:
            assert read_tags(path) == original_states[path.name][1]
            shutil.copy(original_directory / path.name, path)
    return 0


@pytest.mark.slow
def test_tag_writes_are_atomic_under_sigkill(original_directory, tmp_path, store):
    original_directory = shutil.copytree(
        original_directory, tmp_path / "subset", ignore=shutil.ignore_patterns("*.o*", "*.m4a")
    )
    extract_for_tagging(library := shutil.copytree(original_directory, tmp_path / "library"), store)
    environment = os.environ | {"PYTHONPATH": str(EXAMPLES.parent / "tests")}
    result = subprocess.run(
        [sys.executable, __file__, library, original_directory, store], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-3000:]
    assert int(result.stdout) >= 20


def test_a_retagged_file_is_not_decoded_again(library, store, monkeypatch):
    original_rows = read_rows(store)
    mm.tag(store, write=True)
    for path in library.iterdir():
        edit_tags(path, artist="Another " * 999, lyrics="three more words", images=[])
    monkeypatch.setattr(AudioFile, "analyse", None)
    assert get_outcome_counts(extract_for_tagging(library, store)) == {"updated": 5}
    for name, row in read_rows(store).items():
        assert (row["artist"][:7], row["tempo"]) == ("Another", original_rows[name]["tempo"])
        assert row["terms"] == [("three", 1), ("more", 1), ("words", 1)]


def test_a_file_that_is_moved_and_retagged_keeps_its_row(library, store):
    mm.attach(store, {"ids": mm.open_store(store).ids, "X": range(5)}, name="mine")
    for path in list(library.iterdir()):
        edit_tags(path, title="Another " * 999)
        path.rename(path.with_stem("b"))
    write_song(library / "new.mp3")
    summary = extract_for_tagging(library, store)
    assert (get_outcome_counts(summary), round(summary.audio_seconds)) == ({"moved": 5, "added": 1}, 2)
    assert mm.open_store(store).matrix("mine")[:5, 0].tolist() == [0, 1, 2, 3, 4]
    assert mm.open_store(store).column("title")[0].startswith("Another")


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_changed_audio_with_the_same_tags_is_decoded_again(tmp_path, store, extension):
    mm.extract(path := write_song(tmp_path / f"a.{extension}"), store, features="rh")
    assert mm.extract(write_song(path, seed=1), store).audio_seconds > 1.9


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"fields": "mood"}, "fields must be a non-empty subset"),
        ({"fields": "genre"}, "require each other"),
        ({"undo": True, "overwrite": True}, "cannot be combined with"),
        ({"min_probability": 60}, "from 0 to 1"),
    ],
)
def test_invalid_tag_arguments_are_rejected(examples_store, options, expected_message):
    with pytest.raises(mm.MusicError, match=expected_message):
        mm.tag(examples_store, **options)


if __name__ == "__main__":
    print(kill_after_each_io_call(*map(Path, sys.argv[1:])))
