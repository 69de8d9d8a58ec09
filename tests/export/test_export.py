import csv

import numpy as np
import pandas as pd
import pytest
from factories import VERSE, write_song, write_table

import mmengine_music as mm

LABELS = ["=1+1", "it's 50%, {a\\b}", "?", "line\nbreak"]


@pytest.fixture(scope="module")
def opened_store(tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    write_song(directory / "a.wav")
    texts = [VERSE, "the river", "night falls", ""]
    rows = zip(["-a", "007", "c;@d", "é"], ["a.wav", "", "", "a.wav"], texts, LABELS, strict=True)
    mm.extract(write_table(directory / "songs.csv", [["id", "audio", "lyrics", "label"], *rows]), directory / "store")
    return mm.open_store(directory / "store")


@pytest.mark.parametrize("extension", ["csv", "parquet", "npz"])
def test_exported_values_round_trip_exactly(opened_store, tmp_path, extension):
    output_path = tmp_path / f"out.{extension}"
    assert mm.export(opened_store, output_path, features="ssd+mayer") == 4
    feature_names, ids, labels = mm.feature_names("ssd+mayer"), opened_store.ids, opened_store.labels
    if extension == "npz":
        archive = np.load(output_path)
        data_frame = pd.DataFrame(archive["X"], columns=archive["feature_names"]).assign(
            id=archive["ids"], label=archive["labels"]
        )
    else:
        data_frame = pd.read_csv(output_path, dtype={"id": str}) if extension == "csv" else pd.read_parquet(output_path)
    if extension == "csv":
        ids, labels = ["'-a", *ids[1:]], ["'=1+1", *labels[1:]]
    np.testing.assert_array_equal(data_frame[feature_names].to_numpy(np.float32), opened_store.matrix("ssd+mayer"))
    assert (list(data_frame["id"]), list(data_frame["label"])) == (ids, labels)


def test_export_writes_the_rp_extract_layout(opened_store, tmp_path):
    assert mm.export(opened_store, tmp_path / "out.rp") == 2
    for name in "rp", "ssd", "rh":
        lines = list(csv.reader((tmp_path / f"out.{name}").read_text("utf-8").splitlines()))
        assert [line[0] for line in lines] == ["-a", "é"]
        np.testing.assert_array_equal(np.float32([line[1:] for line in lines]), opened_store.matrix(name)[[0, 3]])


def test_dense_arff_escapes_labels_and_ids(opened_store, tmp_path):
    mm.export(opened_store, tmp_path / "out.arff", features="profanity")
    assert (tmp_path / "out.arff").read_text("utf-8").splitlines()[3:] == [
        "@attribute 'profanity.ratio' numeric",
        r"@attribute label {'=1+1','?','it\'s 50\%, {a\\b}','line\nbreak'}",
        *("@data", "% '-a'", "0,0,0,'=1+1'", "% '007'", r"0,0,0,'it\'s 50\%, {a\\b}'"),
        *("% 'c;@d'", "0,0,0,'?'", "% 'é'", r"?,?,?,'line\nbreak'"),
    ]


def test_export_writes_sparse_arff_with_ids(opened_store, tmp_path):
    mm.export(opened_store, tmp_path / "out.arff", features="bow2", ids=True)
    lines = (tmp_path / "out.arff").read_text("utf-8").splitlines()
    assert lines[1:4] == ["@attribute id string", "@attribute 'bow2.at' numeric", "@attribute 'bow2.dark' numeric"]
    assert lines[6] == "{0 '-a',1 1.0986123,2 1.0986123,3 '=1+1'}"
    assert lines[8:] == ["{0 'c;@d',3 '?'}", r"{0 'é',1 ?,2 ?,3 'line\nbreak'}"]


def test_by_default_only_populated_sets_are_exported(lyrics_store, tmp_path):
    mm.export(lyrics_store, tmp_path / "out.npz")
    assert list(np.load(tmp_path / "out.npz")["feature_names"]) == mm.feature_names("lyrics")


def test_export_never_overwrites_a_store_or_its_inputs(opened_store):
    for output_path, expected_message in (
        (opened_store.path / "x.parquet", "inside a store"),
        (opened_store.path.parent / "songs.csv", "input table"),
        (opened_store.path.parent / "a.wav", "extension"),
    ):
        with pytest.raises(mm.MusicError, match=expected_message):
            mm.export(opened_store, output_path)


def test_exporting_a_set_that_no_song_has_logs_a_warning(lyrics_store, tmp_path, caplog):
    mm.export(lyrics_store, tmp_path / "out.csv", features="ssd+rhyme")
    assert caplog.messages == ["No song has ssd, so those columns are empty."]
