"""Audio embedded in tables, in-memory tables, sidecar metadata, and cue sheets embedded in FLAC files."""

import json
import shutil
import struct
from compression import zstd

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from factories import DATA, EXAMPLES, VERSE, get_outcome_counts, read_rows, write_song, write_table

import mmengine_music as mm

CASES_DIRECTORY = DATA / "reported"
AUDIO_PATHS = sorted(EXAMPLES.rglob("*.mp3"))


def build_audio_table(paths):
    cells = [{"bytes": path.read_bytes(), "path": f"{path.parent.name}/{path.name}"} for path in paths]
    class_names = ["dance", "folk", "metal"]
    features = {"label": {"_type": "ClassLabel", "names": class_names}}
    table = pa.table({"audio": cells, "label": [class_names.index(path.parent.name) for path in paths]})
    return table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})


@pytest.mark.parametrize("row_group_size", [5, 100, None])
def test_embedded_audio_yields_the_same_rows_as_the_directory(tmp_path, store, row_group_size):
    mm.extract(EXAMPLES, tmp_path / "expected", features="rh")

    def save_table(paths):
        pq.write_table(table := build_audio_table(paths), tmp_path / "train.parquet", row_group_size=row_group_size)
        return tmp_path / "train.parquet" if row_group_size else table

    assert get_outcome_counts(mm.extract(source := save_table(AUDIO_PATHS), store, features="rh", threads=2)) == {
        "added": 12
    }
    assert read_rows(store) == read_rows(tmp_path / "expected")
    assert get_outcome_counts(mm.extract(source, store)) == {"unchanged": 12}
    assert mm.extract(save_table(AUDIO_PATHS[::-1]), store).audio_seconds == 0
    assert read_rows(store) == read_rows(tmp_path / "expected")


def test_audio_cells_accept_bytes_and_local_paths(tmp_path, store):
    cells = [
        {"bytes": AUDIO_PATHS[0].read_bytes()},
        {"path": str(AUDIO_PATHS[1])},
        {"bytes": b"junk"},
        {"path": "https://a.b/c"},
    ]
    pq.write_table(pa.table({"audio": cells, "id": list("abcd")}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"mp3": [AUDIO_PATHS[2].read_bytes()]}), tmp_path / "b.parquet")
    summary = mm.extract([tmp_path / "a.parquet", tmp_path / "b.parquet"], store, features="rh")
    assert mm.open_store(store).ids == ["a", "b", "b.parquet:1"]
    assert [failure.id for failure in summary.failures] == ["c", "d"]
    assert "only local paths" in summary.failures[1].reason


@pytest.mark.parametrize("create_table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables_in_memory_do_not_replace_each_others_rows(store, create_table):
    first_table, second_table = (
        create_table({"lyrics": [f"{VERSE} {word}"], "genre": [word]}) for word in ("rock", "pop")
    )
    counts_per_run = [
        get_outcome_counts(mm.extract(table, store, features="counts"))
        for table in (first_table, second_table, first_table)
    ]
    assert [outcome_counts.get("added", 0) for outcome_counts in counts_per_run] == [1, 1, 0]
    assert sorted(mm.open_store(store).labels) == ["pop", "rock"]


def test_a_table_in_memory_updates_rows_by_id(store):
    for label in "rock", "pop":
        mm.extract(pd.DataFrame({"id": ["a"], "path": [AUDIO_PATHS[0]], "label": [label]}), store, features="rh")
    assert (mm.open_store(store).ids, mm.open_store(store).labels) == (["a"], ["pop"])


@pytest.mark.parametrize(
    "name", ["parquet_embedded_audio/train.parquet", "audiofolder_metadata/metadata.csv", "audiofolder_metadata"]
)
def test_hugging_face_tables_yield_two_labelled_songs(store, name):
    summary = mm.extract(CASES_DIRECTORY / name, store, features="rh+counts")
    assert (summary.with_audio, summary.labels, summary.failures) == (2, {"dance": 1, "metal": 1}, [])
    assert mm.extract(CASES_DIRECTORY / name, store).unchanged == 2


def test_a_zstandard_table_is_read(tmp_path, store):
    content = write_table(tmp_path / "a.csv", [["id", "lyrics"], ["a", VERSE]]).read_bytes()
    (tmp_path / "a.csv.zst").write_bytes(zstd.compress(content))
    assert mm.extract(tmp_path / "a.csv.zst", store, features="counts").with_lyrics == 1


def test_low_quality_jamendo_names_match_their_ids(store):
    mm.extract(CASES_DIRECTORY / "jamendo_low_quality_names/jamendo_audio", store, features="rh", layout="_")
    assert mm.attach(store, CASES_DIRECTORY / "jamendo_low_quality_names/labels.csv").matched == 2


@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_cue_sheet_in_a_tag_yields_one_song_per_track(tmp_path, store, is_zipped):
    directory = CASES_DIRECTORY / "embedded_cue_sheet"
    mm.extract(shutil.make_archive(tmp_path / "a", "zip", directory) if is_zipped else directory, store, features="rh")
    assert [(row["title"], row["duration"]) for row in read_rows(store).values()] == [("First", 7), ("Second", 7)]


@pytest.mark.parametrize(("second_start_seconds", "expected_durations"), [(2, [2, 3]), (200, [5])])
def test_a_cue_sheet_block_is_ignored_if_a_track_starts_after_the_end(
    tmp_path, store, second_start_seconds, expected_durations
):
    content = (path := write_song(tmp_path / "a.flac", 5)).read_bytes()
    tracks = (
        struct.pack(">QB12xB13xBQB3x", start * 44100, track_number, 0, 1, 0, 1)
        for track_number, start in enumerate((0, second_start_seconds), 1)
    )
    block = bytes(395) + b"\3" + b"".join(tracks) + struct.pack(">QB27x", 300 * 44100, 255)
    path.write_bytes(content[:42] + b"\5" + len(block).to_bytes(3) + block + content[42:])
    mm.extract(path, store, features="rh")
    assert mm.open_store(store).column("duration") == expected_durations


@pytest.mark.parametrize(
    "case", ["ultrastar_lyrics", "chordpro_directives", "azlyrics_page_residue", "genius_description"]
)
@pytest.mark.parametrize("encode_text", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")])
def test_markup_and_boilerplate_are_removed_from_lyrics(case, encode_text):
    actual, expected = (
        mm.lyrics_features(encode_text((CASES_DIRECTORY / case / name).read_text()), features="terms+counts")
        for name in ("song.txt", "expected.txt")
    )
    assert actual["terms"] == expected["terms"]
    assert actual["counts"].tolist() == expected["counts"].tolist()


def test_an_unchanged_flac_file_is_not_opened_again(tmp_path, store, monkeypatch):
    mm.extract(path := write_song(tmp_path / "a.flac"), store, features="rh")
    monkeypatch.delattr("mmengine_music.engine.inputs.flac_cue_sheets.open_stream")
    assert mm.extract(path, store).unchanged == 1


@pytest.mark.parametrize("has_paths", [False, True])
@pytest.mark.parametrize("prune", [False, True])
def test_attached_values_are_preserved_when_a_row_is_deleted(tmp_path, store, has_paths, prune):
    table, path = build_audio_table(AUDIO_PATHS[:5]), tmp_path / "a.parquet"
    table = table if has_paths else pa.table({"audio": [source.read_bytes() for source in AUDIO_PATHS[:5]]})
    pq.write_table(table, path)
    mm.extract(path, store, features="rh")
    mm.attach(store, pd.DataFrame({"id": mm.open_store(store).ids, "number": range(5)}))
    expected = {row["number"]: row["rh"] for row in read_rows(store).values() if row["number"] or not prune}
    pq.write_table(table.slice(1), path)
    assert mm.extract(path, store, prune=prune).audio_seconds == 0
    assert {row["number"]: row["rh"] for row in read_rows(store).values()} == expected


def test_tables_in_memory_may_use_the_same_id_for_different_songs(store):
    for text in VERSE, "Another song about the tide":
        summary = mm.extract(pd.DataFrame({"id": [1], "lyrics": [text]}), store, features="counts")
    assert (summary.songs, summary.gone) == (2, 0)


def test_a_genius_header_on_separate_lines_is_removed():
    page = f"3 Contributors\nTranslations\nEspañol\nThe Mill Lyrics\n{VERSE}"
    assert mm.lyrics_features(page, features="terms") == mm.lyrics_features(VERSE, features="terms")
