import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from factories import DATA, EXAMPLES, VERSE, assert_same_bits, read_rows, write_text
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import lyrics as reference

import mmengine_music as mm
from mmengine_music.engine.lyrics import scanning
from mmengine_music.engine.lyrics.cleaning.pipeline import clean_lyrics

CASES = json.loads((DATA / "lyrics.json").read_text("utf-8"))
SPANISH = """Camino por la orilla del río cuando cae la noche
No me digas que ya no me quieres
Mi corazón te espera en la puerta de la casa"""
GERMAN = """Ich ging am Abend an den Fluss hinab
Die Mühle war so dunkel und so still
Du hast mir nie gesagt was ich dir gab
Und was ich will"""


@pytest.mark.parametrize("case", CASES["same"], ids=lambda case: case["name"])
def test_encoding_and_file_format_do_not_change_the_row(tmp_path, store, case):
    (tmp_path / f"variant{case['suffix']}").write_bytes(case["text"].encode(case["encoding"]))
    mm.extract([tmp_path / f"variant{case['suffix']}", write_text(tmp_path / "plain.txt", case["same_as"])], store)
    actual, expected = read_rows(store).values()
    assert actual | {"id": ""} == expected | {"id": ""}
    assert_same_bits(mm.lyrics_features(case["text"]), mm.lyrics_features(case["same_as"]))


@pytest.mark.parametrize("case", CASES["values"], ids=lambda case: case["text"])
def test_single_values_match_the_expected_values(case):
    assert mm.lyrics_features(case["text"])[case["set"]][case["index"]] == case["value"]


def test_features_match_the_worked_example():
    features = mm.lyrics_features(CASES["worked"]["text"], duration=CASES["worked"]["duration"])
    for name, expected in CASES["worked"]["features"].items():
        np.testing.assert_allclose(features[name], expected, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(
    ("lyrics", "expected_factor"),
    [
        ("green hat\nclean cat", 2 / 3),
        ("my light\nhigh night", 8 / 3),
        ("cold rain\ncold rain\nold train", 2),
        ("red sun\nred gun", 0),
    ],
)
def test_rhyme_factor_matches_the_expected_value(lyrics, expected_factor):
    assert mm.lyrics_features(lyrics)["assonance"][6] == pytest.approx(expected_factor)


def test_parts_of_speech_match_the_expected_values():
    features = mm.lyrics_features("She can't see the old man who quickly walks to a river")
    np.testing.assert_allclose(features["pos"] * 12, [2, 2, 1, 1, 1, 2, 2, 1, 1], rtol=1e-6)


@pytest.mark.parametrize(
    ("lyrics", "expected_words"),
    [
        ("'Cause he'll go, lovin' F**K", ["'cause", "he'll", "go", "lovin'", "f**k"]),
        (
            "She said 'come again' and 'I was lovin' it'",
            ["she", "said", "come", "again", "and", "i", "was", "lovin'", "it"],
        ),
        ("rock 'n' roll *laughs* north-bound", ["rock", "'n'", "roll", "laughs", "north", "bound"]),
        ("a [b [c] d\ne] f [g]", ["a", "b", "d", "e", "f"]),
        ("cafe\u0301 CAFÉ don´t", ["café", "don't"]),
        ("rock &amp; roll<br>it&#39;s", ["rock", "roll", "it's"]),
        ("3 ContributorsNo More Lyrics LyricsOne two2.7KEmbed", ["one", "two"]),
        ("3 ContributorsA LyricsA song of 1999… Read More [Verse]\nOneYou might also likeTwoEmbed", ["one", "two"]),
        ("они rivеr", ["они", "river"]),
    ],
)
def test_lyrics_are_tokenized_into_the_expected_words(lyrics, expected_words):
    assert list(mm.lyrics_features(lyrics, features="terms")["terms"]) == expected_words


@pytest.mark.parametrize(
    ("word", "rhyming_word", "syllable_count"),
    [("nooo", "go", 1), ("mill's", "hills", 1), ("21", "sun", 3), ("1999", "line", 5), ("4th", "north", 1),
     ("vibin'", "bribing", 2), ("f**k", "luck", 1), ("glorm", "storm", 1), ("snide", "side", 1),
     ("zakes", "takes", 1), ("mmmm", "mmmm", 1), ("café", "day", 2)],
)  # fmt: skip
def test_out_of_vocabulary_words_have_rhymes_and_syllable_counts(word, rhyming_word, syllable_count):
    assert mm.lyrics_features(f"{word}\n{rhyming_word}")["rhyme"][0] == 1
    assert mm.lyrics_features(word)["syllables"][0] == syllable_count


@pytest.mark.parametrize(
    ("lyrics", "expected_note"),
    [(SPANISH, "not English"), (GERMAN, "not English"), ("[Instrumental]\n...", "no words")],
)
def test_unsupported_lyrics_have_a_note_and_nan_features(tmp_path, store, lyrics, expected_note):
    mm.extract(write_text(tmp_path / "a.txt", lyrics), store)
    assert read_rows(store)["a.txt"]["notes"] == [expected_note]
    computed_sets = {name for name, values in mm.lyrics_features(lyrics).items() if not np.isnan(values).all()}
    assert computed_sets == ({"textstat", "counts"} if expected_note == "not English" else set())


def test_a_custom_profanity_list_replaces_the_default():
    assert mm.lyrics_features("damn the River, the r*ver", profanity=["RIVER"])["profanity"].tolist()[:2] == [2, 2]
    assert mm.lyrics_features("damn the River, the r*ver")["profanity"][0] == 1


def assert_matches_reference(lyrics):
    expected = reference.compute_features(clean_lyrics(lyrics), 100)
    features = mm.lyrics_features(lyrics, features="lyrics+terms", duration=100)
    assert features.pop("terms") == expected["terms"]
    for name, values in features.items():
        np.testing.assert_allclose(values, expected.get(name, np.nan), rtol=1e-5, atol=1e-5, err_msg=name)


WORDS = (
    "I the a my high light night Night read need said hat cat cap old cold rain train again able table star are about "
    "hmm lovin' goin 'cause 'n' don't gonna he'll it's f**k damn sh*t 99 2nd que noche "
    "zzyx lalalalalalalalalalala İ ß 雨 雨の夜 น้ำตา é"
)
TEXT_FRAGMENTS = [*WORDS.split(), *" \n" * 12, "\n\n", *"',.-*!?\"[]\t", "\u0301", "\u00a0"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(TEXT_FRAGMENTS), max_size=70), st.sampled_from([" ", " ", ""]))
def test_kernel_matches_the_reference_on_song_like_text(fragments, separator):
    assert_matches_reference(separator.join(fragments))


@settings(max_examples=200)
@given(st.text(st.characters(exclude_characters="\0") | st.sampled_from("ab '*\n\ud800"), max_size=60))
def test_kernel_matches_the_reference_on_any_unicode(lyrics):
    assert_matches_reference(lyrics)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*/*.txt")), ids=lambda path: path.stem)
def test_kernel_matches_the_reference_on_the_examples(path):
    assert_matches_reference(path.read_text("utf-8"))


@pytest.mark.parametrize(
    "fragment",
    ["a", "a ", "la\n", "a\n\n", "[", "[00:01]", "a'", "a*", "\u0301\u0323", "ay ", "See ", "1", "ri\u0435", "\r"],
)
def test_extraction_terminates_on_maximum_length_repetitive_text(fragment):
    lyrics = "b" + fragment * (999_000 // len(fragment.encode()))
    assert mm.lyrics_features(lyrics)["counts"][0] >= 1


def test_the_word_cache_is_bounded_and_does_not_change_results():
    expected = mm.lyrics_features(VERSE)
    for batch_index in range(4):
        mm.lyrics_features(" ".join(f"w{batch_index}x{index}" for index in range(60_000)), features="counts")
        assert scanning._scanner_cache.scanner.spellings.count < 170_000
        assert_same_bits(mm.lyrics_features(VERSE), expected)


def test_results_are_identical_across_threads():
    texts = [path.read_text("utf-8") for path in EXAMPLES.glob("*/*.txt")] * 5
    with ThreadPoolExecutor(8) as pool:
        for lyrics, features in zip(texts, pool.map(mm.lyrics_features, texts), strict=True):
            assert_same_bits(features, mm.lyrics_features(lyrics))


@pytest.mark.parametrize(
    ("lyrics", "options", "expected_message"),
    [
        ("é" * 500_001, {}, "over 1 MB"),
        ("[00:01]" * 5000 + "la " * 5000, {}, "over 1 MB"),
        ("a\0b\0c\0", {}, "binary"),
        (3, {}, "must be a str"),
        ("a", {"duration": 0}, "duration"),
        ("a", {"features": "ssd"}, "cannot be used here"),
        ("a", {"profanity": "damn"}, "list of words"),
    ],
    ids=range(7),
)
def test_invalid_arguments_are_rejected(lyrics, options, expected_message):
    with pytest.raises(mm.MusicError, match=expected_message):
        mm.lyrics_features(lyrics, **options)
