import pickle
import shutil

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from factories import DATA, EXAMPLES, get_outcome_counts, run_command, write_song, write_table

import mmengine_music as mm
from mmengine_music.engine.run import disk_estimate

MEL = mm.MelSpectrogram(sample_rate=16000, n_fft=400, hop_length=160, n_mels=21, scale="db")
MEL_SPEC = "mel:sample_rate=16000,n_fft=400,hop_length=160,n_mels=21,scale=db"


def assert_frames_match(store, audio_directory, extractor=MEL):
    opened_store = mm.open_store(store)
    for song_id in opened_store.ids:
        expected = mm.audio_frames(audio_directory / song_id, features=extractor)[extractor.name]
        np.testing.assert_array_equal(opened_store.get_frames(song_id, extractor.name), expected, strict=True)


def list_frame_files(store):
    return sorted((store / "_meta/frames").iterdir())


@pytest.fixture
def audio_directory(tmp_path):
    for index in range(5):
        write_song(tmp_path / f"in/{'ab'[index % 2]}/{index}.flac", 1.5 + index, seed=index)
    return tmp_path / "in"


def test_the_command_stores_frames_that_other_programs_can_read(audio_directory, store):
    assert run_command("extract", audio_directory, "-o", store, "--frames", MEL_SPEC, "--threads", 2).returncode == 0
    assert_frames_match(store, audio_directory)
    assert len(pd.read_parquet(store)) == len(duckdb.sql(f"select * from '{store}/*.parquet'").fetchall()) == 5
    frame_count = sum(len(pa.ipc.open_file(path).read_all()) for path in list_frame_files(store))
    assert frame_count == sum(cell["frames"] for cell in mm.open_store(store).column("mel"))
    assert mm.open_store(store).get_frames("a/0.flac", "mel", 10, 30).shape == (20, 21)


def test_later_runs_restore_the_extractor_and_handle_moves_and_prunes(audio_directory, store, small_store_parts):
    mm.extract(audio_directory, store, features=[MEL])
    (audio_directory / "a/0.flac").rename(audio_directory / "b/moved.flac")
    (audio_directory / "a/2.flac").unlink()
    write_song(audio_directory / "a/4.flac", seed=9)
    summary = mm.extract(audio_directory, store, prune=True)
    assert get_outcome_counts(summary) == {"moved": 1, "updated": 1, "unchanged": 2, "pruned": 1}
    assert_frames_match(store, audio_directory)
    assert len(list_frame_files(store)) == 5  # the replaced song's file is deleted, and the pruned song's is kept
    mm.restore(store)
    assert mm.open_store(store).get_frames("a/2.flac", "mel").shape == (351, 21)


def test_shards_write_the_same_frames(audio_directory, store):
    extractor = mm.MFCC(n_mfcc=13, dtype="float16")
    for shard in "0/2", "1/2":
        mm.extract(audio_directory, store, features=extractor, shard=shard)
    assert len(mm.open_store(store)) == 5
    assert_frames_match(store, audio_directory, extractor)


@pytest.mark.parametrize("corrupt_file", [lambda path: path.unlink(), lambda path: path.write_bytes(b"ARROW1")])
def test_a_missing_or_truncated_frame_file_is_reported_and_recomputed(
    audio_directory, store, small_store_parts, corrupt_file
):
    mm.extract(audio_directory, store, features=MEL)
    corrupt_file(list_frame_files(store)[0])
    with pytest.raises(mm.MusicError, match="missing or truncated"):
        assert_frames_match(store, audio_directory)
    assert get_outcome_counts(mm.extract(audio_directory, store)) == {"updated": 1, "unchanged": 4}
    assert_frames_match(store, audio_directory)


@pytest.mark.parametrize("changed_extractor", [mm.MelSpectrogram(n_mels=21), mm.MelSpectrogram(pooling="mean_std")])
def test_changed_parameters_require_force(audio_directory, store, changed_extractor):
    mm.extract(audio_directory, store, features=MEL)
    with pytest.raises(mm.MusicError, match="different parameters: sample_rate was 16000"):
        mm.extract(audio_directory, store, features=changed_extractor)
    assert get_outcome_counts(mm.extract(audio_directory, store, features=changed_extractor, force=True)) == {
        "updated": 5
    }
    assert len(list_frame_files(store)) == (not changed_extractor.pooling)


@pytest.mark.parametrize("store_name", ["store-v1", "store-v2"])
def test_frames_can_be_added_to_a_store_of_an_older_format(audio_directory, store, store_name):
    song_count = len(mm.open_store(shutil.copytree(DATA / store_name, store)))
    # Declare the extractor of the custom set in store-v2.
    mm.Extractor("shouts", lambda text: [text.count("e")], modality="lyrics", values=["count"])
    mm.extract(audio_directory, store, features=MEL)
    assert (len(mm.open_store(store)), len(mm.FrameDataset(store, "mel"))) == (song_count + 5, 5)


def test_the_frames_of_a_custom_extractor_are_stored(audio_directory, store):
    extractor = mm.Extractor("peaks", lambda samples: samples[::2205], modality="audio", values=1, frame_rate=10)
    mm.extract(audio_directory, store, features=extractor)
    assert_frames_match(store, audio_directory, extractor)


def test_a_pooled_set_is_used_by_default_to_train_export_and_search(store, tmp_path):
    mm.extract(EXAMPLES, store, features=[mm.MFCC(pooling="mean_std"), MEL])
    mm.train(store, tmp_path / "model")
    assert run_command("predict", tmp_path / "model", EXAMPLES / "metal/iron-tide.mp3").stdout.split()[1] == "metal"
    mm.export(store, tmp_path / "a.csv")
    assert "mfcc.std.mfcc20" in pd.read_csv(tmp_path / "a.csv")
    assert len(mm.similar(store, "folk/ferry-bell.mp3", 2)) == 2


def test_the_disk_space_estimate_is_logged(audio_directory, store, monkeypatch, caplog):
    monkeypatch.setattr(disk_estimate, "_WARNING_THRESHOLD_BYTES", 1)
    mm.extract(audio_directory, store, features=MEL)
    assert "frames of all 5 songs need about 0.0 GB" in caplog.text


def test_the_dataset_supports_seeded_crops_padding_targets_and_splits(audio_directory, store, tmp_path):
    mm.extract(audio_directory, store, features=[MEL, "ssd"], keep_segments="ssd")
    table_rows = [("a/0.flac", "x; y", 0.5, "Training"), ("a/4.flac", "y", 2, "train"), ("b/1.flac", "z", 3, "test")]
    mm.attach(store, write_table(tmp_path / "a.csv", [("id", "tags", "energy", "split"), *table_rows]))
    dataset = mm.FrameDataset(store, "mel", 200)
    assert ([target for _, target in dataset], dataset.classes) == ([0, 0, 0, 1, 1], ["a", "b"])
    np.testing.assert_array_equal(dataset[0][0][:151], mm.open_store(store).get_frames("a/0.flac", "mel"))
    assert (dataset[0][0][151:] == -100).all()
    crop, frames = dataset[2][0], mm.open_store(store).get_frames("a/4.flac", "mel")
    assert sum(np.array_equal(crop, frames[start : start + 200]) for start in range(len(frames))) == 1
    assert np.array_equal(pickle.loads(pickle.dumps(dataset))[2][0], crop)
    dataset.set_epoch(1)
    assert not np.array_equal(dataset[2][0], crop)
    tag_dataset = mm.FrameDataset(store, "mel", label="tags", split="train")
    assert [target.tolist() for _, target in tag_dataset] == [[1, 1, 0], [0, 1, 0]]
    assert mm.FrameDataset(store, "ssd", label="energy", split="test")[0][1] == 3
