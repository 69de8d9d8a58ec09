import itertools
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from factories import COMMAND, EXAMPLES, read_rows, run_command, write_clips, write_song, write_text

import mmengine_music as mm
from mmengine_music.engine.run.request import ExtractionRequest
from mmengine_music.engine.store.locks import Shard
from mmengine_music.engine.store.writer import open_writer

# The script sends itself SIGKILL at file rename or removal number argv[4]. It writes one part per two songs.
CRASH_SCRIPT = """
import os, sys
import mmengine_music as mm
from mmengine_music.engine.run import pool, saving
from mmengine_music.engine.store import writer
pool._TARGET_BATCH_COST, saving._FLUSH_THRESHOLD_BYTES, writer._MAX_APPENDABLE_PART_ROWS = 1, 0, 2
remaining_steps = [int(sys.argv[4])]
def count_step(event, _):
    if event in ("os.rename", "os.remove"):
        remaining_steps[0] -= 1
        remaining_steps[0] or os.kill(os.getpid(), 9)
sys.addaudithook(count_step)
mm.extract(sys.argv[1], sys.argv[2], features=sys.argv[3], frames=sys.argv[5:], threads=1)
"""


def write_lyrics_directory(directory, song_count=20):
    for index in range(song_count):
        write_text(directory / f"{index}.txt", f"song number {index}")
    return directory


@pytest.mark.parametrize("features", ["counts", "counts+rhyme"])
@pytest.mark.slow
def test_sigkill_at_any_step_leaves_no_missing_or_duplicate_rows(tmp_path, store, features):
    directory, rng = write_lyrics_directory(tmp_path / "in"), random.Random(0)
    mm.extract(directory, tmp_path / "expected", features="counts")
    mm.extract(directory, tmp_path / "expected", features=features)
    for requested_features in dict.fromkeys(["counts", features]):
        kill_count = 0
        while subprocess.run(
            [
                sys.executable,
                "-c",
                CRASH_SCRIPT,
                directory,
                store,
                requested_features,
                str(rng.randint(1, 25 + 4 * kill_count)),
            ]
        ).returncode:
            kill_count += 1
            assert kill_count < 40
            if list(store.glob("*.parquet")):
                assert set(pd.read_parquet(store)["id"]) == set(read_rows(store))
        assert kill_count
    assert read_rows(store) == read_rows(tmp_path / "expected")
    assert len(pd.read_parquet(store)) == 20


@pytest.mark.slow
def test_sigkill_leaves_no_missing_frames_or_unreferenced_frame_files(tmp_path, store):
    directory, frame_spec = write_clips(tmp_path / "in", 4), "mel:n_mels=8"
    mm.extract(directory, tmp_path / "expected", features="rh", frames=frame_spec)
    expected_rows = read_rows(tmp_path / "expected")
    for kill_step in itertools.count(1):
        if not subprocess.run(
            [sys.executable, "-c", CRASH_SCRIPT, directory, store, "rh", str(kill_step), frame_spec]
        ).returncode:
            break
        if list(store.glob("*.parquet")):
            assert all(row == expected_rows[song_id] for song_id, row in read_rows(store).items())
    assert (kill_step > 5, read_rows(store)) == (True, expected_rows)
    assert len(list(store.glob("_meta/frames/*"))) == 4


def test_an_interrupted_merge_is_finished_by_the_next_run(tmp_path, store, monkeypatch):
    directory = write_lyrics_directory(tmp_path / "in", 9)
    with monkeypatch.context() as patch:
        patch.setattr("mmengine_music.engine.store.maintenance._MAX_SMALL_PART_COUNT", 9)
        for path in directory.iterdir():
            mm.extract(path, store)
    store_backup = shutil.copytree(store, tmp_path / "before")
    mm.extract(directory, store)
    shutil.copytree(store_backup, store, dirs_exist_ok=True)  # as if the old parts had not been removed yet
    assert (len(list(store.glob("*.parquet"))), len(read_rows(store))) == (10, 9)
    mm.extract(directory, store)
    assert len(pd.read_parquet(store)) == 9


def test_sigint_keeps_the_completed_rows(tmp_path, store):
    first_path = write_song(tmp_path / "in/0.opus", 20)
    for index in range(1, 600):
        os.link(first_path, first_path.with_stem(str(index)))
    process = subprocess.Popen(
        [*COMMAND, "extract", first_path.parent, "-o", store, "--threads", "1"], stderr=subprocess.PIPE, text=True
    )
    while not list(store.glob("*.parquet")) and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert 0 < len(read_rows(store)) < 600


def test_a_full_disk_raises_an_error_without_corrupting_the_store(corpus, store, examples_store):
    mm.extract(corpus / "folk/ferry-bell.mp3", store)
    original_rows = read_rows(store)
    result = run_command(
        "extract", corpus, "-o", store, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5))
    )
    assert (result.returncode, result.stderr.count("\n"), "cannot be written" in result.stderr) == (2, 1, True)
    assert read_rows(store)["ferry-bell.mp3"]["rp"] == original_rows["ferry-bell.mp3"]["rp"]
    mm.extract(corpus, store)
    assert {row["rp"] for row in read_rows(store).values()} == {row["rp"] for row in read_rows(examples_store).values()}


@pytest.mark.parametrize(
    ("locked_shard", "shard", "is_allowed"),
    [(None, None, 0), (None, "0/2", 0), ((0, 2), None, 0), ((0, 2), "0/2", 0), ((0, 2), "1/3", 0), ((0, 2), "1/2", 1)],
)
def test_only_disjoint_shards_may_write_concurrently(tmp_path, store, locked_shard, shard, is_allowed):
    with open_writer(
        store,
        lambda stored_manifest: ExtractionRequest([], store, None, {}).build_manifest(stored_manifest, [], {}),
        locked_shard and Shard(*locked_shard),
    ):
        result = run_command(
            "extract", write_lyrics_directory(tmp_path / "in"), "-o", store, *(["--shard", shard] if shard else [])
        )
    assert (result.returncode, "another run is writing" in result.stderr) == ((0, False) if is_allowed else (2, True))


@pytest.mark.parametrize("corruption_type", ["truncated", "overwritten"])
def test_a_damaged_part_is_reported_and_recomputed(examples_store, store, corruption_type):
    part_path = next(shutil.copytree(examples_store, store).glob("*.parquet"))
    data = part_path.read_bytes()
    part_path.write_bytes(data[:5000] if corruption_type == "truncated" else data[:5000] + b"????" + data[5004:])
    with pytest.raises(mm.MusicError, match=f"{part_path.name} is damaged"):
        mm.open_store(store).to_pandas()
    assert part_path.name in mm.extract(EXAMPLES, store).damaged_parts
    assert read_rows(store) == read_rows(examples_store)


def test_a_file_that_crashes_the_decoder_aborts_only_the_first_run(tmp_path, store):
    directory = write_clips(tmp_path / "in", 4)
    is_decoding = "sys._getframe(3).f_code.co_name == '_read_audio'"
    hook_source = (
        f"lambda event, args: event == 'open' and str(args[0]).endswith('002.flac') and {is_decoding} and os.abort()"
    )
    crash_source = f"import os, sys\nsys.addaudithook({hook_source})"
    environment = os.environ | {"PYTHONPATH": str(write_text(tmp_path / "site/sitecustomize.py", crash_source).parent)}
    exit_codes = [
        run_command("extract", directory, "-o", store, *extra_flags, env=environment, cwd=tmp_path).returncode
        for extra_flags in ([], [], [], ["--retry-failed"])
    ]
    assert exit_codes == [-signal.SIGABRT, 1, 1, 1]
    assert (len(read_rows(store)), [failure.reason for failure in mm.open_store(store).failures]) == (
        3,
        ["it crashes the decoder"],
    )
