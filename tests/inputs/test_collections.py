"""Realistic collections. Each directory of data/collections is one test case."""

import numpy as np
import pytest
from factories import DATA, read_rows

import mmengine_music as mm

COLLECTIONS = DATA / "collections"
LYRICS_SETS = "rhyme pos textstat counts syllables assonance profanity structure flow terms".split()


@pytest.fixture
def extract_rows(store):
    def extract_collection(name, **options):
        summary = mm.extract(COLLECTIONS / name, store, **options)
        assert not summary.failures
        assert not {"damaged", "silent"} & summary.notes.keys()
        return read_rows(store)

    return extract_collection


@pytest.fixture(scope="module")
def clean_features(tmp_path_factory):
    mm.extract(COLLECTIONS / "clean", store := tmp_path_factory.mktemp("clean"))
    return get_lyrics_features(read_rows(store)["folk/plain.txt"])


def get_lyrics_features(row):
    return [row[name] for name in LYRICS_SETS]


@pytest.mark.parametrize(
    ("name", "song_count"),
    {
        "language_in_lrc_name": 1,
        "subtitle_sidecars": 3,
        "sylt_only": 1,
        "ttml_in_tag": 1,
        "html_tags": 2,
        "lrc_voices": 1,
        "site_notices": 1,
        "bilingual_lrc": 1,
        "layouts": 3,
    }.items(),
)
def test_lyrics_variants_have_the_same_features_as_plain_text(extract_rows, clean_features, name, song_count):
    assert list(map(get_lyrics_features, extract_rows(name).values())) == [clean_features] * song_count


def test_netease_credits_are_removed(extract_rows, clean_features):
    stored_rows = extract_rows("netease_credits")
    assert stored_rows.pop("folk/credits-only.lrc")["notes"] == ["no words"]
    assert list(map(get_lyrics_features, stored_rows.values())) == [clean_features] * 2


def test_a_genre_may_start_with_a_digit(extract_rows):
    stored_rows = extract_rows("genre_starts_with_digit")
    assert [f"pop/{row['genre_tag']}" for row in stored_rows.values()] == [
        name.rpartition(".")[0] for name in stored_rows
    ]


def test_multi_valued_tags_are_identical_in_every_format(extract_rows):
    stored_rows = extract_rows("multi_valued")
    assert stored_rows.pop("folk/f.wma")["genre_tag"] == "Blues; Folk"  # f.wma has only one artist
    assert {(row["artist"], row["genre_tag"]) for row in stored_rows.values()} == {
        ("Marrow Lane; Odile Finch", "Blues; Folk")
    }


@pytest.mark.parametrize(("name", "song_count"), [("apev2_on_mp3", 2), ("sylt_only", 1), ("other_containers", 8)])
def test_artist_and_genre_tags_are_read(extract_rows, name, song_count):
    stored_rows = extract_rows(name)
    assert len(stored_rows) == song_count
    assert {(row["artist"], row["genre_tag"]) for name, row in stored_rows.items() if "aifc" not in name} == {
        ("Marrow Lane", "Folk")
    }


def test_the_encoding_option_applies_to_legacy_tags(extract_rows):
    assert [row["artist"] for row in extract_rows("cp1251_tags", encoding="cp1251").values()] == ["Тихий Двор"] * 2


@pytest.mark.parametrize("name", ["cue_album", "cue_album/folk/album.cue"])
def test_a_cue_sheet_yields_one_song_per_track(extract_rows, name):
    metadata = [
        [row[key] for key in ("title", "artist", "album", "genre_tag", "duration")]
        for row in extract_rows(name).values()
    ]
    assert metadata == [[title, "Marrow Lane", "Lanterns", "Folk", 2] for title in ("Paper Lantern", "Mill")]


@pytest.mark.parametrize(
    ("name", "expected_skip_counts"),
    [
        ("recycle_bins", {"recycle bins and system folders": 6, "hidden": 1}),
        ("rip_reports", {"rip logs and track lists": 3}),
    ],
)
def test_skipped_files_are_counted(store, name, expected_skip_counts):
    summary = mm.extract(COLLECTIONS / name, store)
    assert (summary.songs, summary.with_lyrics, summary.labels, summary.skipped) == (
        1,
        0,
        {"folk": 1},
        expected_skip_counts,
    )


def test_a_title_may_start_with_dots(extract_rows):
    assert len(extract_rows("leading_dots")) == 3


def test_placeholders_have_no_words(extract_rows):
    assert [row["notes"] for row in extract_rows("lyrics_na/songs.csv").values()] == [[], ["no words"], ["no words"]]


def test_line_features_are_nan_without_line_breaks(extract_rows, store):
    assert [row["notes"] for row in extract_rows("lyrics_without_breaks/songs.csv").values()] == [["no line breaks"]]
    values = dict(zip(mm.feature_names("lyrics"), mm.open_store(store).matrix("lyrics")[0], strict=True))
    assert np.isnan([values[name] for name in ("rhyme.aa", "counts.lines", "syllables.reading_ease")]).all()
    assert not np.isnan([values[name] for name in ("pos.nouns", "counts.words", "syllables.per_word")]).any()


def test_similar_ranks_lyrics_in_scripts_without_spaces(extract_rows, store):
    assert [row["notes"] for row in extract_rows("no_spaces").values()] == [["not English"]] * 3
    nearest_song, farthest_song = mm.similar(store, "pop/a.txt", by="lyrics")
    assert (nearest_song.id, nearest_song.distance < 0.6 * farthest_song.distance) == ("pop/a-reworded.txt", True)


@pytest.mark.parametrize("name", ["array.json", "artist.json", "songs.csv.gz", "songs.xlsx"])
def test_each_table_format_is_read(extract_rows, clean_features, name):
    first_row, second_row = extract_rows(f"table_formats/{name}").values()
    assert (get_lyrics_features(first_row), first_row["label"], second_row["title"]) == (clean_features, "folk", "Mill")
