"""Generated variants of the cases in data/collections."""

import gzip
import json
import lzma
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
from factories import (
    FORMATS,
    VERSE,
    assert_same_bits,
    encode_id3_tag,
    get_outcome_counts,
    read_rows,
    run_command,
    synthesize_music,
    write_audio,
    write_song,
    write_table,
    write_text,
)

import mmengine_music as mm


def extract_tagged_row(tmp_path, frames, **options):
    path = write_song(tmp_path / "a.mp3")
    path.write_bytes(encode_id3_tag(frames) + path.read_bytes())
    mm.extract(path, tmp_path / "store", **options)
    return read_rows(tmp_path / "store")["a.mp3"]


def test_lyrics_are_read_from_uslt_and_not_from_a_has_lyrics_flag(tmp_path):
    row = extract_tagged_row(
        tmp_path, {b"TXXX": b"\0HAS_LYRICS\0true", b"USLT": b"\0eng\0the river", b"TALB": b"\0Mills"}
    )
    assert (row["terms"], row["album"]) == ([("the", 1), ("river", 1)], "Mills")


@pytest.mark.parametrize("encoding", [None, "utf-16"])
def test_a_latin_1_frame_is_decoded_as_windows_1252(tmp_path, encoding):
    assert extract_tagged_row(tmp_path, {b"TPE1": b"\0Mill N\x92 Reed"}, encoding=encoding)["artist"] == "Mill N’ Reed"


@pytest.mark.parametrize("value", [b"Unknown", b"Other", b"<unknown>", b"(12)"])
def test_placeholder_genres_and_artists_are_ignored(tmp_path, value):
    row = extract_tagged_row(
        tmp_path, {b"TCON": b"\0" + value, b"TPE1": b"\0" + value.replace(b"(12)", b"Unknown Artist")}
    )
    assert (row["genre_tag"], row["artist"]) == (None, None)


def test_a_wav_id3_chunk_is_found_after_a_long_comment(tmp_path, store):
    path = write_song(tmp_path / "a.wav", tags={"comment": "la " * 9000})
    tag = encode_id3_tag({b"TCON": b"\x0080s Pop"})
    body = path.read_bytes()[8:] + b"id3 " + len(tag).to_bytes(4, "little") + tag
    path.write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    mm.extract(path, store)
    assert mm.open_store(store).column("genre_tag") == ["80s Pop"]


def test_audio_is_detected_by_content_and_other_files_are_counted(tmp_path, store, examples_store):
    directory = tmp_path / "in/pop"
    for seed, name in enumerate(["no extension", "odd.xyz", ".38 Mill.mp3", "a.mp3.part"]):
        write_song(directory / name, seed=seed, audio_format=FORMATS["mp3"])
    write_song(directory / "film.mkv", audio_format=("matroska", "flac", 44100, "s16"))
    for name in "cover.jpg", "list.m3u", "songs.csv.gz", "README.txt", "film.txt", "film.de.srt", ".DS_Store":
        write_text(directory / name)
    (directory / "noise.bin").write_bytes(np.random.default_rng(0).bytes(200_000))
    skipped_counts = dict.fromkeys(
        ["pictures", "playlists", "tables", "READMEs and licences", "further lyrics of a song"], 1
    )
    skipped_counts |= dict.fromkeys(["hidden", "unfinished downloads", "other files"], 1)
    summary = mm.extract(directory.parent, store)
    assert (get_outcome_counts(summary), summary.with_lyrics, summary.skipped) == ({"added": 4}, 1, skipped_counts)
    assert "Skipped: " in run_command("extract", directory.parent, "-o", store).stdout
    mm.train(examples_store, tmp_path / "model", features="rh")
    assert "unfinished downloads 1" in run_command("predict", tmp_path / "model", directory).stderr
    assert mm.extract([directory / "a.mp3.part", directory / "cover.jpg"], store).added == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.m3u8", "#EXTM3U\r\n#EXTINF:2,Mill\r\nin\\a b.wav\r\n\r\nhttp://radio.invalid/a\r\n{uri}\r\n"),
        ("a.pls", "[playlist]\nFile1=in/a b.wav\nTitle1=Mill\nFile2=http://radio.invalid/a\nFile3={uri}\n"),
        (
            "a.xspf",
            "<trackList><location>in/a%20b.wav</location><location>rtsp://radio.invalid</location><location>{uri}</location>",
        ),
    ],
)
def test_playlist_entries_are_extracted(tmp_path, store, name, content):
    write_text(write_song(tmp_path / "in/a b.wav").with_suffix(".txt"))
    summary = mm.extract(
        write_text(tmp_path / name, content.format(uri=write_song(tmp_path / "in/é.flac").as_uri())), store
    )
    assert (get_outcome_counts(summary), summary.with_lyrics, "URLs were skipped (1)" in summary.remarks[0]) == (
        {"added": 2},
        1,
        True,
    )


@pytest.mark.parametrize(
    "audio_format",
    [FORMATS["wav"], FORMATS["flac"], ("wv", "wavpack", 44100, "s16p"), ("ipod", "alac", 44100, "s16p")],
    ids=lambda audio_format: audio_format[1],
)
def test_cue_sheet_tracks_are_bit_identical_to_separate_files(tmp_path, store, audio_format):
    samples, directory = np.round(synthesize_music(75) * 2**15) / np.float32(2**15), tmp_path / "in/pop"
    entries = "".join(
        f' TRACK 0{number} AUDIO\n  TITLE "é{number}"\n  INDEX 01 {timestamp}\n'
        for number, timestamp in enumerate(["00:00:00", "00:13:15", "01:02:00"], 1)
    )
    write_text(directory / "02 - é2.txt")
    (directory / "disc.cue").write_bytes(f'FILE "C:\\rips\\disc.wav" WAVE\n{entries}'.encode("cp1252"))
    write_audio(directory / "disc.flac", samples, audio_format)
    assert get_outcome_counts(mm.extract(directory.parent, store)) == {"added": 3}
    opened_store = mm.open_store(store)
    assert (opened_store.ids[1], opened_store.column("title"), opened_store.info().with_lyrics) == (
        "pop/disc.flac/02",
        ["é1", "é2", "é3"],
        1,
    )
    for values, track_samples in zip(opened_store.matrix("ssd"), np.split(samples, [582_120, 62 * 44100]), strict=True):
        assert_same_bits({"ssd": values}, mm.audio_features(track_samples, 44100, features="ssd"))
    assert get_outcome_counts(mm.extract(directory.parent, store)) == {"unchanged": 3}
    summary = mm.extract(directory.parent.rename(tmp_path / "moved"), store)
    assert (get_outcome_counts(summary), summary.audio_seconds) == ({"moved": 3}, 0)


def test_names_match_in_either_unicode_form(tmp_path, store):
    nfc_name, nfd_name = (unicodedata.normalize(unicode_form, "Música") for unicode_form in ("NFC", "NFD"))
    write_song(tmp_path / f"in/{nfd_name}/{nfd_name}.wav")
    write_text(tmp_path / f"words/{nfc_name}/{nfc_name}.txt")
    summary = mm.extract(tmp_path / "in", store, lyrics_dir=tmp_path / "words")
    assert (summary.with_lyrics, summary.labels) == (1, {nfc_name: 1})
    assert get_outcome_counts(
        mm.extract(write_table(tmp_path / "a.csv", [["path"], [f"in/{nfc_name}/{nfc_name}.wav"]]), store)
    ) == {"updated": 1}


DATA_FRAME = pd.DataFrame({"id": [1.0, 2.0], "lyrics": [VERSE, "la la"], "label": [3.0, None], "year": [1999, 2000]})


def write_workbook(path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["About these songs"])
    sheet = workbook.create_sheet()
    for row in [["My songs"], [], list(DATA_FRAME), *DATA_FRAME.replace({np.nan: None}).itertuples(index=False)]:
        sheet.append(row)
    workbook.save(path)


@pytest.mark.parametrize(
    ("name", "write_file", "options"),
    [
        *(
            (f"{orient}.json", lambda path, orient=orient: DATA_FRAME.to_json(path, orient=orient), {})
            for orient in ("records", "columns", "split", "index", "table")
        ),
        ("lists.json", lambda path: path.write_text(json.dumps(DATA_FRAME.to_dict("list"))), {}),
        ("lines.json", lambda path: DATA_FRAME.to_json(path, orient="records", lines=True), {}),
        ("a.jsonl.gz", lambda path: DATA_FRAME.to_json(path, orient="records", lines=True), {}),
        ("a.TSV.GZ", lambda path: path.write_bytes(gzip.compress(DATA_FRAME.to_csv(sep="\t").encode("utf-16"))), {}),
        ("a.csv.xz", lambda path: path.write_bytes(lzma.compress(DATA_FRAME.to_csv().encode())), {}),
        (
            "nul.csv",
            lambda path: path.write_text(DATA_FRAME.to_csv().replace("river", "ri\0ver").replace("3.0", "3\0")),
            {},
        ),
        ("tilde.csv", lambda path: DATA_FRAME.to_csv(path, sep="~"), {"separator": "~"}),
        (
            "words.csv",
            lambda path: path.write_text(DATA_FRAME.to_csv(sep="~").replace("~", "<SEP>")),
            {"separator": "<SEP>"},
        ),
        ("a.xlsx", write_workbook, {}),
        ("a.parquet", DATA_FRAME.to_parquet, {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_table_format_yields_the_same_rows(tmp_path, store, name, write_file, options):
    write_file(tmp_path / name)
    assert not mm.extract(tmp_path / name, store, **options).failures
    mm.extract(
        write_table(tmp_path / "clean.csv", [list(DATA_FRAME), [1, VERSE, 3, 1999], [2, "la la", "", 2000]]),
        tmp_path / "clean",
    )
    expected = read_rows(tmp_path / "clean")
    assert {key: {column: row[column] for column in expected[key]} for key, row in read_rows(store).items()} == expected


@pytest.mark.parametrize("name", ["a.csv.gz", "a.json", "a.xlsx"])
def test_a_malformed_table_is_an_error(tmp_path, store, name):
    (tmp_path / name).write_bytes(gzip.compress(b"lyrics\n" + b"la\n" * 999)[:-12] if "gz" in name else b'[{"lyrics": ')
    with pytest.raises(mm.MusicError, match="cannot be used"):
        mm.extract(tmp_path / name, store)


@pytest.mark.parametrize("write_file", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_a_list_cell_is_parsed_as_a_list_in_any_order(tmp_path, store, write_file):
    data_frame = pd.DataFrame({"lyrics": [VERSE.split("\n")] * 3, "genre": [["pop", "folk"], ["folk", "pop"], ["pop"]]})
    write_file(data_frame.assign(artist=[["Mill", "Heron"]] * 3), path := tmp_path / f"a.{write_file.__name__[3:]}")
    assert mm.extract(path, store).labels == {"folk; pop": 2, "pop": 1}
    row = next(iter(read_rows(store).values()))
    assert (row["artist"], row["rhyme"]) == ("Mill; Heron", mm.lyrics_features(VERSE)["rhyme"].tobytes())


def test_class_spellings_are_normalized_consistently(tmp_path, store):
    labels = ["Hip-Hop", "Hip Hop", "hiphop", "Hip-Hop", "R&B", "RnB", "R&B", "-1", "1", "C", "C#"]
    summary = mm.extract(
        write_table(
            tmp_path / "a.csv", [["lyrics", "label"], *([f"song {index}", label] for index, label in enumerate(labels))]
        ),
        store,
    )
    expected = {"Hip-Hop": 4, "R&B": 3, "-1": 1, "1": 1, "C": 1, "C#": 1}
    assert summary.labels == mm.open_store(store).info().labels == expected
    mm.export(store, tmp_path / "out.npz")
    assert (
        set(mm.train(store).classes)
        == set(mm.open_store(store).labels)
        == {*np.load(tmp_path / "out.npz")["labels"]}
        == set(expected)
    )
