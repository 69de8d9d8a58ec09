import csv
import io
import json

import pandas as pd
import pytest
from factories import VERSE, read_rows, write_song, write_table, write_text

import mmengine_music as mm

HEADER = ["id", "lyrics", "label", "artist", "duration"]
SONGS = [["007", VERSE, "NA", "Café Mill", "225.5"], ["2", 'She said "go"; I went,\nand so', "null", "", "225"]]


def format_csv(header=HEADER, songs=SONGS, preamble=(), **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows([*preamble, header, *songs])
    return buffer.getvalue()


def replace_in_cells(old, new):
    return [[cell.replace(old, new) for cell in row] for row in SONGS]


CONTENT_BY_FILE_NAME = {
    "semicolons.csv": format_csv(songs=replace_in_cells("225.5", "225,5"), delimiter=";").encode(),
    "tabs.tsv": format_csv(delimiter="\t").encode(),
    "tabs.csv": format_csv(delimiter="\t").encode("utf-16"),
    "bom.CSV": format_csv(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "windows.csv": format_csv().encode("cp1252"),
    "headers.csv": format_csv([" ID", "Text ", "GENRE", "Artist", "Duration"]).encode(),
    "title.csv": format_csv(preamble=[["Lyrics"], [], ["My songs", "", ""]]).encode(),
    "empty-rows.csv": format_csv(songs=[[], SONGS[0], [""] * 5, SONGS[1], [], [" "]]).encode(),
    "totals.csv": format_csv(songs=[["", "", "", "", "(s)"], *SONGS, ["Total", "", "", "", "450.5"]]).encode(),
    "escaped.csv": format_csv(songs=replace_in_cells("\n", "\\n")).encode(),
    "breaks.csv": format_csv(songs=replace_in_cells("\n", "<br />")).encode(),
    "minutes.csv": format_csv(songs=replace_in_cells("225", "3:45")).encode(),
    "lines.jsonl": "\n\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in SONGS).encode(),
    "typed.parquet": pd.DataFrame(SONGS, columns=HEADER).astype({"duration": float, "label": "category"}).to_parquet(),
}


@pytest.mark.parametrize("name", CONTENT_BY_FILE_NAME)
def test_dialect_and_encoding_do_not_change_the_rows(tmp_path, name):
    (tmp_path / name).write_bytes(CONTENT_BY_FILE_NAME[name])
    assert not mm.extract(tmp_path / name, tmp_path / "actual").failures
    mm.extract(write_table(tmp_path / "clean.csv", [HEADER, *SONGS]), tmp_path / "clean")
    assert read_rows(tmp_path / "actual") == read_rows(tmp_path / "clean")
    assert [(row["id"], row["label"], row["duration"]) for row in read_rows(tmp_path / "actual").values()] == [
        ("007", "NA", 225.5),
        ("2", "null", 225),
    ]


@pytest.mark.parametrize("cell", ["1,200.25", "1.200,25", "1\xa0200,25", "１２００．２５", "20:00.25"])
def test_duration_formats_are_parsed_as_seconds(tmp_path, store, cell):
    mm.extract(write_table(tmp_path / "a.csv", [["lyrics", "duration"], [VERSE, cell]]), store)
    assert mm.open_store(store).column("duration") == [1200.25]


def test_the_encoding_is_detected_from_bytes_late_in_a_large_file(tmp_path, store):
    (tmp_path / "a.csv").write_bytes(format_csv(["lyrics"], [["la " * 100_000]] * 5 + [["café"]]).encode("cp1252"))
    mm.extract(tmp_path / "a.csv", store, features="terms")
    assert read_rows(store)["a.csv:6"]["terms"] == [("café", 1)]
    assert csv.field_size_limit() == 131072


def test_unquoted_tsv_may_contain_quotation_marks(tmp_path, store):
    mm.extract(write_text(tmp_path / "a.tsv", 'lyrics\tlabel\n"Go" she said\ta\n"Stay\tb\nno\tc\n'), store)
    assert mm.open_store(store).labels == ["a", "b", "c"]
    assert mm.extract(write_text(tmp_path / "b.tsv", 'label\tlyrics\nd\tno\ne\t"Go" she said'), store).added == 2


def test_paths_and_ids_are_resolved_and_invalid_rows_fail(tmp_path, store):
    write_song(tmp_path / "rock/a.wav")
    write_text(tmp_path / "rock/b.txt")
    table_rows = [
        ["id", "path", "lyrics", "duration"],
        ["", "rock\\a.wav", "rock\\b.txt", ""],
        ["x", "", "one", ""],
        ["x", "", "two", "n/a"],
        ["", "", "three"],
        ["missing", "", "rock/missing.lrc", ""],
        ["time", "", "four", "long"],
        ["wide", "", "five", "", "extra"],
        ["duplicate", "rock/a.wav", "", ""],
    ]
    summary = mm.extract(write_table(tmp_path / "t.csv", table_rows), store)
    assert sorted(read_rows(store)) == ["duplicate", "rock/a.wav", "t.csv:4", "time", "x", "x#2"]
    reasons = {failure.id: failure.reason for failure in summary.failures}
    assert "missing.lrc" in reasons.pop("missing")
    assert (read_rows(store)["time"]["duration"], list(summary.skipped.values())) == (None, [1])
    assert reasons == {"t.csv:7": "line 8 has 5 cells, expected 4; quote cells that contain ','"}
    second_summary = mm.extract(tmp_path / "t.csv", store)
    assert (second_summary.unchanged, second_summary.added, second_summary.updated, second_summary.failed) == (
        6,
        0,
        0,
        2,
    )


def test_an_unbalanced_quotation_mark_is_reported_and_prunes_nothing(tmp_path, store):
    mm.extract(write_text(tmp_path / "a.csv", "id,lyrics\n1,one\n2,two\n3,three\n"), store)
    summary = mm.extract(write_text(tmp_path / "a.csv", 'id,lyrics\n1,one\n2,"two\n3,three\n'), store, prune=True)
    assert "lines 3 to 4" in summary.failures[0].reason
    assert summary.songs == 3


def test_the_columns_argument_maps_table_columns(tmp_path, store):
    path = write_table(tmp_path / "a.csv", [["words", "mood"], ["one", "glad"]])
    with pytest.raises(mm.MusicError, match="no column audio, path, lyrics or text; the columns are 'words', 'mood'"):
        mm.extract(path, store)
    with pytest.raises(mm.MusicError, match="no column 'style'"):
        mm.extract(path, store, columns={"lyrics": "words", "label": "style"})
    assert not store.exists()
    assert mm.extract(path, store, columns={"lyrics": "Words", "label": "mood"}).labels == {"glad": 1}


def test_rows_are_updated_removed_and_moved(tmp_path, store):
    path = write_table(
        tmp_path / "a.csv", [["id", "lyrics", "label"], ["1", "one", "a"], ["2", "two", "a"], ["3", "three", "a"]]
    )
    mm.extract(path, store)
    summary = mm.extract(write_table(path, [["id", "lyrics", "label"], ["2", "two", ""], ["1", "changed", "a"]]), store)
    assert (summary.updated, summary.gone, read_rows(store)["1"]["terms"], read_rows(store)["2"]["label"]) == (
        2,
        1,
        [("changed", 1)],
        None,
    )
    assert mm.extract(path, store, prune=True).pruned == 1
    assert mm.extract(path.rename(tmp_path / "b.csv"), store).moved == 2
    assert sorted(read_rows(store)) == ["1", "2"]


def test_table_and_directory_fields_are_merged_without_overwriting(corpus, store):
    path = write_table(corpus / "songs.csv", [["audio", "artist"], ["folk/ferry-bell.mp3", "Mill"]])
    mm.extract(corpus, store)
    summary = mm.extract(path, store)
    assert (summary.updated, summary.audio_seconds) == (1, 0)
    for source in path, corpus, [corpus, path]:
        assert mm.extract(source, store).updated == 0
    row = read_rows(store)["folk/ferry-bell.mp3"]
    assert (row["artist"], row["label"], bool(row["terms"]), bool(row["ssd"]), len(read_rows(store))) == (
        "Mill",
        "folk",
        True,
        True,
        12,
    )
