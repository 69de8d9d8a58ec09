"""After an I/O error at any read, write or rename, the next run recovers the store."""

import ctypes
import errno
import itertools
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from factories import DATA, VERSE, read_rows, write_song, write_table, write_text

import mmengine_music as mm


def extract_all_inputs(root, store):
    return mm.extract(
        [root / "in", root / "songs.csv"], store, features="rh+counts", frames="mel:n_mels=8", threads=1, prune=True
    )


def prepare_each_format(root):
    for extension in "mp3", "flac", "wav", "ogg", "m4a":
        write_song(root / f"in/a.{extension}", 4, tags={"artist": "Mill"})
    write_text(root / "in/a.txt")
    write_table(root / "songs.csv", [["id", "lyrics", "year"], ["k1", VERSE, 1999], ["k2", "la la", 2000]])


def prepare_changed_inputs(root):
    for index in range(5):
        write_text(root / f"in/{index}.txt", f"song {index}")
    write_song(root / "in/0.wav")
    write_table(root / "songs.csv", [["id", "lyrics"], ["k1", VERSE]])
    extract_all_inputs(root, root / "before")
    mm.attach(root / "before", {"ids": (ids := mm.open_store(root / "before").ids), "X": range(len(ids))}, name="mine")
    (root / "in/0.wav").rename(root / "in/5.wav")
    (root / "in/1.txt").unlink()
    for old_stem, new_stem in ("2", "x"), ("3", "2"), ("x", "3"):
        (root / f"in/{old_stem}.txt").rename(root / f"in/{new_stem}.txt")
    write_table(root / "songs.csv", [["id", "lyrics", "year"], ["k1", VERSE, 1999], ["k2", "la la", 2000]])


def inject_fault_at_each_step(root, prepare_inputs):
    """Return the number of steps tested. Requires failing_io.so in LD_PRELOAD."""
    library, store = ctypes.CDLL(os.environ["LD_PRELOAD"]), root / "store"

    def reset_store():
        shutil.rmtree(store, ignore_errors=True)
        if (root / "before").exists():
            shutil.copytree(root / "before", store)

    prepare_inputs(root)
    reset_store()
    extract_all_inputs(root, store)
    expected_rows = read_rows(store)
    for step_number in itertools.count(1):
        reset_store()
        library.fail_at(bytes(root), step_number, (errno.EIO, errno.ESTALE)[step_number % 2])
        with suppress(mm.MusicError):
            extract_all_inputs(root, store)
        was_fault_injected = not library.steps_left()
        library.fail_at(b"", 0, 0)
        summary = extract_all_inputs(root, store)
        assert (read_rows(store), summary.failures, summary.damaged_parts) == (expected_rows, [], []), step_number
        assert not (store / "_meta/damaged").exists(), step_number
        if not was_fault_injected:
            break
    return step_number


@pytest.mark.skipif(sys.platform != "linux", reason="needs LD_PRELOAD and /proc")
@pytest.mark.parametrize("prepare_inputs", [prepare_each_format, prepare_changed_inputs])
@pytest.mark.slow
def test_one_fault_free_run_recovers_from_an_error_at_any_step(tmp_path, prepare_inputs):
    library, root = tmp_path / "failing_io.so", tmp_path / "root"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, DATA / "failing_io.c", "-ldl"], check=True)
    environment = os.environ | {"LD_PRELOAD": str(library)}
    result = subprocess.run(
        [sys.executable, __file__, root, prepare_inputs.__name__],
        env=environment | {"PYTHONPATH": str(DATA.parent)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    assert int(result.stdout) > 60


if __name__ == "__main__":
    print(inject_fault_at_each_step(Path(sys.argv[1]), globals()[sys.argv[2]]))
