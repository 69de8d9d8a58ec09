import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from factories import EXAMPLES, VERSE, run_command, write_table

import mmengine_music as mm
from mmengine_music.engine.dataset.keys import format_key, parse_key


@pytest.fixture(scope="module")
def table_store(tmp_path_factory):
    directory = tmp_path_factory.mktemp("where")
    rows = [
        ("id", "lyrics", "label", "artist", "Release Year", "tags"),
        ("a", VERSE, "Hip-Hop", "Björk", 1999, "['calm', 'dark']"),
        ("b", VERSE, "hip hop", "The Mill", 2005, "['dark']"),
        ("c", VERSE, "", "Mill; Reed", "", ""),
    ]
    mm.extract(write_table(directory / "a.csv", rows), directory / "store")
    return directory / "store"


@pytest.mark.parametrize(
    ("where", "expected_ids"),
    [
        ("label == 'HipHop'", "ab"),
        ("label != 'hip-hop'", "c"),
        ("label is None or artist == 'bjork'", "ac"),
        ("1990 < `release year` <= 1999", "a"),
        ("not `Release Year` > -1", "c"),
        ("'mill' in artist and id not in ('b', '`')", "c"),
        ("artist in ('Reed')", "c"),
        ("'calm' in tags", "a"),
        ("tags", "ab"),
        ("id == 'none'", ""),
    ],
)
def test_a_filter_selects_rows(table_store, where, expected_ids):
    store = mm.open_store(table_store, where=where)
    assert (store.ids, store.info().songs, len(store.matrix("counts"))) == (
        list(expected_ids),
        *[len(expected_ids)] * 2,
    )


@pytest.mark.parametrize(
    "where",
    [
        "__import__('os')",
        "id.upper()",
        "label = 'a'",
        "label == rock",
        "`release year` == 'x'",
        "",
        "(" * 999,
        "label > 1",
    ],
)
def test_an_invalid_filter_is_rejected(table_store, where):
    with pytest.raises(mm.ParameterError, match="where"):
        mm.open_store(table_store, where=where)


def test_every_key_round_trips_in_all_notations():
    for key in range(24):
        names = [format_key(key % 12, key // 12, *options) for options in (["standard"], ["camelot"])]
        assert {parse_key(name) for name in [*names, format_key(key % 12, key // 12, is_short=True)]} == {key}
    assert [format_key(*key, "camelot") for key in ((9, 1), (0, 0), (8, 1), (4, 0))] == ["8A", "8B", "1A", "12B"]
    assert parse_key("G#m") == parse_key("ab minor")


def test_the_commands_accept_a_filter(examples_store, tmp_path):
    where = "bpm >= 120 and key in ('8A', 'F#') and label == 'dance'"
    expected = [song for song in mm.describe(examples_store) if song.key == "A minor" and song.id.startswith("dance")]
    options = ["--where", where, "--json", "--key-notation", "camelot", "--playlist", tmp_path / "a.m3u"]
    songs = json.loads(run_command("describe", examples_store, *options).stdout)
    assert [(song["id"], song["key"]) for song in songs] == [(song.id, "8A") for song in expected] != []
    assert (tmp_path / "a.m3u").read_text().split()[1:] == [song.path for song in expected]
    assert mm.describe(examples_store, where="bpm > 900") == []
    with pytest.raises(mm.StoreError, match="no song matches"):
        mm.train(examples_store, where="bpm > 900")
    assert mm.export(examples_store, tmp_path / "a.csv", where="label != 'folk'") == 8
    assert mm.train(examples_store, where="label != 'folk'").classes == ["dance", "metal"]
    neighbours = mm.similar(examples_store, "Ferry Bell", where="label == 'metal'")
    assert [song.id[:5] for song in neighbours] == ["metal"] * 4


def test_only_the_selected_songs_are_tagged_and_restored(corpus, store):
    mm.extract(corpus, store, features="tempo+key")

    def write_tags(where, **options):
        changes = mm.tag(store, write=True, where=where, **options).changes
        return {change.id.partition("/")[0] for change in changes}, changes

    assert write_tags("label != 'folk'", min_probability=0, key_notation="camelot")[0] == {"dance", "metal"}
    assert write_tags("label == 'metal'", undo=True)[0] == {"metal"}
    labels, changes = write_tags(None, undo=True)
    assert (labels, "8A" in {change.old for change in changes}) == ({"dance"}, True)


def test_concurrent_index_searches_match_similar(corpus, store, small_store_parts):
    shutil.copy(corpus / "folk/ferry-bell.mp3", corpus / "metal/copy.mp3")
    mm.extract(corpus, store)
    index, samples = mm.SimilarityIndex(store), mm.load_audio(EXAMPLES / "dance/last-tram.mp3")[0]
    queries = [
        *((song_id, {}) for song_id in mm.open_store(store).ids),
        (["dance", "Iron Tide"], {"where": "bpm < 150", "keep_copies": True}),
        ("Iron Tide", {"other_artists": True}),
        (samples, {"sample_rate": 22050}),
    ]
    expected = [mm.similar(store, song, 5, **options) for song, options in queries]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda query: index.search(query[0], 5, **query[1]), queries)) == expected
    assert expected[-1][0].id.startswith("dance")
    assert np.isclose(mm.describe(samples, 22050)[0].bpm, 123, atol=0.5)
