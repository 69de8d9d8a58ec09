"""User-supplied values: extra table columns and attachments."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from factories import EXAMPLES, VERSE, get_outcome_counts, read_rows, run_command, write_song, write_table, write_text

import mmengine_music as mm

USER_TABLE = pd.DataFrame(
    {
        "id": ["a", "b", "c"],
        "lyrics": ["one", "two", "three"],
        "Split": ["train", "test", None],
        "valence": [0.5, None, -2],
        "year": pd.array([1999, None, 2001], "Int64"),
        "code": ["007", "12", "NA"],
        "live": [True, False, True],
        "tags": [["sad", "slow"], [], ["fast"]],
        "notes": ["mine", "", ""],
    }
)
COLUMN_TYPES = {"Split": "text", "valence": "number", "year": "integer", "code": "text", "live": "boolean"}
COLUMN_TYPES |= {"tags": "text list", "notes_column": "text"}


@pytest.mark.parametrize(
    ("file_name", "write_file"),
    [
        ("a.csv", lambda path: USER_TABLE.to_csv(path)),
        ("b.csv", lambda path: USER_TABLE.to_csv(path, sep=";", decimal=",", na_rep="", index=False)),
        ("a.jsonl", lambda path: USER_TABLE.to_json(path, orient="records", lines=True)),
        ("a.parquet", USER_TABLE.to_parquet),
    ],
)
def test_user_defined_table_columns_keep_their_types(tmp_path, store, file_name, write_file):
    write_file(tmp_path / file_name)
    assert mm.extract(tmp_path / file_name, store).columns == COLUMN_TYPES
    assert [mm.open_store(store).column(column.lower()) for column in COLUMN_TYPES] == [
        *(["train", "test", None], [0.5, None, -2], [1999, None, 2001], ["007", "12", "NA"], [True, False, True]),
        *([["sad", "slow"], [], ["fast"]], ["mine", None, None]),
    ]
    assert list(pd.read_parquet(store).columns[-7:]) == list(COLUMN_TYPES)
    assert get_outcome_counts(mm.extract(tmp_path / file_name, store)) == {"unchanged": 3}


@pytest.mark.parametrize(
    ("separator", "cells", "expected"),
    [
        (",", ["−3", "０．５", '"1,250,000.5"', "#DIV/0!"], [-3, 0.5, 1250000.5, None]),
        (";", ["1.250,25", "1 250,25", "0,5"], [1250.25, 1250.25, 0.5]),
        (",", ["555 123", "(1)", "1.2.3"], ["555 123", "(1)", "1.2.3"]),
    ],
)
def test_locale_specific_numbers_are_parsed(tmp_path, store, separator, cells, expected):
    lines = [f"{index}{separator}la la{separator}{cell}" for index, cell in enumerate(cells)]
    (tmp_path / "a.csv").write_text("\n".join(["```csv", separator.join(["id", "lyrics", "score"]), *lines, "```"]))
    mm.extract(tmp_path / "a.csv", store)
    assert mm.open_store(store).column("score") == expected


def test_changed_cells_are_updated_and_column_types_are_promoted(tmp_path, store):
    write_song(tmp_path / "a.wav")
    mm.extract(write_table(tmp_path / "a.csv", [["path", "year"], ["a.wav", 1999]]), store)
    summary = mm.extract(write_table(tmp_path / "a.csv", [["path", "year"], ["a.wav", 2000]]), store)
    assert (summary.updated, summary.audio_seconds, mm.open_store(store).column("year")) == (1, 0, [2000])
    mm.extract(write_table(tmp_path / "b.csv", [["lyrics", "YEAR"], [VERSE, "the 80s"]]), store)
    assert list(pd.read_parquet(store).sort_values("id")["year"]) == ["2000", "the 80s"]
    mm.export(store, tmp_path / "out.csv", features="rh", columns="year")
    assert list(pd.read_csv(tmp_path / "out.csv").columns[5:8]) == ["duration", "year", "rh.mod01"]


def test_attached_vectors_can_be_used_to_evaluate_search_and_train(examples_store, store, tmp_path):
    ids = mm.open_store(shutil.copytree(examples_store, store)).ids
    vectors = np.repeat(np.eye(3), 4, axis=0) + np.random.default_rng(0).normal(0, 0.01, (12, 3))
    np.savez(tmp_path / "clap.npz", ids=[*ids[::-1], "missing.mp3"], X=[*vectors[::-1], [0, 0, 0]])
    result = run_command("attach", store, tmp_path / "clap.npz")
    assert (result.returncode, result.stdout, result.stderr) == (
        0,
        "Attached clap to 12 songs\n",
        "1 id matched no song: missing.mp3\n",
    )
    np.testing.assert_array_equal(mm.open_store(store).matrix("clap"), np.float32(vectors))
    evaluation = mm.evaluate(store, features=["clap", "clap+ssd+lyrics"], classifier="auto,knn1", folds=2)
    assert [row.accuracy for row in evaluation.results[:3]] == [1, 1, 1]
    assert mm.similar(store, ids[0], 1, features="clap")[0].id.startswith("dance")
    model = mm.train(store, features="clap+ssd+lyrics")
    for source in store, EXAMPLES:
        assert [prediction.label for prediction in model.predict(source)] == mm.open_store(store).labels
    with pytest.raises(mm.MusicError, match="needs the attached set clap"):
        mm.train(store, features="clap").predict(EXAMPLES)
    assert "clap" not in mm.train(store).features


def test_attached_values_are_preserved_across_moves_swaps_and_prunes(corpus, store, tmp_path, small_store_parts):
    (corpus / "folk/winter-wool.mp3").rename(tmp_path / "temporary.mp3")
    mm.extract(corpus, store, features="rh+counts")
    ids = mm.open_store(store).ids
    mm.attach(store, {"ids": ids, "X": np.arange(12)}, name="number")
    table_rows = [[f"corpus/{song_id}", song_id, "mine"] for song_id in ids]
    mm.attach(store, write_table(tmp_path / "attached.csv", [["path", "original", "label"], *table_rows]))
    write_song(corpus / "dance/last-tram.mp3", 3)
    (tmp_path / "temporary.mp3").rename(corpus / "folk/winter-wool.mp3")
    (corpus / "metal/iron-tide.mp3").unlink()
    temporary_path = (corpus / "dance/neon-stairs.mp3").rename(tmp_path / "temporary.mp3")
    (corpus / "dance/rooftop-radio.mp3").rename(corpus / "dance/neon-stairs.mp3")
    temporary_path.rename(corpus / "dance/rooftop-radio.mp3")
    mm.extract(corpus, store, features="trh", prune=True)
    mm.extract(corpus.rename(tmp_path / "moved"), store)
    opened_store = mm.open_store(store)
    # The file at index 1 now contains a different song, so its attached vector was cleared.
    np.testing.assert_array_equal(opened_store.matrix("number").ravel(), [0, np.nan, 3, 2, *range(4, 12)])
    assert opened_store.column("original") == [ids[index] for index in (0, 1, 3, 2, *range(4, 12))]
    assert set(opened_store.labels) == {"mine", "metal"}


def test_attached_values_are_preserved_when_positional_ids_change(tmp_path, store):
    path = write_table(tmp_path / "a.csv", [["lyrics"], ["one"], ["two"], ["three"], ["four"]])
    mm.extract(path, store)
    mm.attach(store, pd.DataFrame({"id": mm.open_store(store).ids, "number": [1, 2, 3, 4]}))
    mm.extract(write_table(path, [["lyrics"], ["two"], ["zero"], ["three"], ["four again"], ["five"]]), store)
    numbers_by_id = {song_id: row["number"] for song_id, row in read_rows(store).items()}
    assert numbers_by_id == {"a.csv:1": 2, "a.csv:1#2": 1, "a.csv:2": None, "a.csv:3": 3, "a.csv:4": 4, "a.csv:5": None}


@pytest.mark.parametrize(
    ("file_name", "content", "expected_message"),
    [
        ("a.csv", "id,split\nnobody,test\n", "no id or path matches a song: the file has 'nobody'"),
        ("a.csv", "song,split\na,test\n", "no column id or path"),
        ("a.csv", "id,split\nfolk/ferry-bell.mp3,test\nfolk/ferry-bell.mp3,train\n", "twice"),
        ("a.npz", "text", "invalid .npz file"),
        ("a.npz", {"ids": ["a"], "X": [[1], [2]]}, "for each of the 1 ids"),
        ("a.npz", {"ids": np.array(["a"], object), "X": [[1]]}, "Python objects"),
        ("ssd.npz", {"ids": ["a"], "X": [[1]]}, "reserved"),
    ],
)
def test_an_invalid_attachment_raises_and_leaves_the_manifest_unchanged(
    examples_store, store, tmp_path, file_name, content, expected_message
):
    manifest_path = shutil.copytree(examples_store, store) / "_meta/store.json"
    original_manifest = json.loads(manifest_path.read_text())
    np.savez(tmp_path / file_name, **content) if isinstance(content, dict) else write_text(
        tmp_path / file_name, content
    )
    with pytest.raises(mm.MusicError, match=expected_message):
        mm.attach(store, tmp_path / file_name)
    assert json.loads(manifest_path.read_text()) == original_manifest
