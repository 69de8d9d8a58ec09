import pickle

import numpy as np
import pandas as pd
import pytest
from factories import EXAMPLES, VERSE
from sklearn import config_context
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mmengine_music as mm

AUDIO_PATHS = sorted(EXAMPLES.glob("*/*.mp3"))
TEXTS, LABELS = (
    [path.with_suffix(".txt").read_text() for path in AUDIO_PATHS],
    [path.parent.name for path in AUDIO_PATHS],
)


@pytest.mark.parametrize(
    ("transformer", "songs", "features"),
    [(mm.AudioFeatures("ssd+rh", threads=2), AUDIO_PATHS, "ssd+rh"), (mm.LyricsFeatures(), TEXTS, "lyrics")],
)
def test_an_unpickled_transformer_returns_the_column_names_and_values_of_the_store(
    examples_store, transformer, songs, features
):
    unpickled_transformer = pickle.loads(pickle.dumps(clone(transformer).set_output(transform="pandas")))
    data_frame = unpickled_transformer.fit_transform(pd.DataFrame({"song": songs}, index=range(5, 17)))
    assert (list(data_frame.columns), data_frame.index[0]) == (mm.feature_names(features), 5)
    np.testing.assert_array_equal(data_frame, mm.open_store(examples_store).matrix(features))


def test_a_pipeline_with_each_transformer_classifies_the_examples_correctly():
    later_steps = (
        SimpleImputer(keep_empty_features=True),
        StandardScaler(with_mean=False),
        LogisticRegression(max_iter=1000),
    )
    assert (
        cross_val_score(make_pipeline(mm.AudioFeatures("timbre"), *later_steps), AUDIO_PATHS, LABELS, cv=2).mean() == 1
    )
    for transformer in mm.LyricsFeatures("mayer+counts"), mm.BagOfWords(50), mm.GenreWords():
        assert make_pipeline(transformer, *later_steps).fit(TEXTS, LABELS).score(TEXTS, LABELS) == 1


def test_missing_texts_are_nan_and_invalid_input_is_rejected():
    assert np.isnan(mm.LyricsFeatures("counts").transform([None, np.nan, pd.NA, VERSE])[:, 0]).tolist() == [
        True,
        True,
        True,
        False,
    ]
    assert mm.LyricsFeatures("counts").transform([]).shape == (0, 11)
    for songs, expected_message in (
        (VERSE, "list of songs"),
        (["a", 3], "text 1"),
        (pd.DataFrame({"a": ["a"], "b": ["b"]}), "2 columns"),
    ):
        with pytest.raises(mm.MusicError, match=expected_message):
            mm.LyricsFeatures().transform(songs)


def test_bag_of_words_returns_the_expected_vocabulary_and_tfidf_weights():
    bag_of_words = mm.BagOfWords(2).fit(["all rain rain", "all rain", "all sun", "all moon"])
    assert list(bag_of_words.get_feature_names_out()) == ["bow2.rain", "bow2.moon"]
    for songs in ["rain rain moon new"], [{"rain": 2, "moon": 1, "new": 1}]:
        np.testing.assert_allclose(bag_of_words.transform(songs).toarray(), [[2 * np.log(2), np.log(4)]], rtol=1e-6)


def test_genre_words_returns_the_expected_names_and_values():
    genre_words = mm.GenreWords().fit(
        ["the iron ox", "the iron ox once", "the reed", "the reed"], ["metal", "metal", "folk", "folk"]
    )
    feature_names = [name.removeprefix("genre_words.") for name in genre_words.get_feature_names_out()]
    assert feature_names == ["has.iron", "has.reed", "count.folk", "count.metal", "frequency.folk", "frequency.metal"]
    assert genre_words.transform(["iron iron the sky"]).toarray().tolist() == [[1, 0, 0, 2, 0, 0.5]]


@pytest.mark.parametrize(
    ("transformer", "expected_message"),
    [
        (mm.AudioFeatures(preset="x"), "preset"),
        (mm.AudioFeatures(step=0), "step"),
        (mm.AudioFeatures(sample_rate=5), "sample rate"),
        (mm.AudioFeatures(threads=0), "threads"),
        (mm.AudioFeatures({"ssd": 1}), "features must be"),
        (mm.LyricsFeatures(profanity="damn"), "list of words"),
        (mm.LyricsFeatures(profanity=iter(["damn"])), "generator"),
        (mm.BagOfWords(0), "size"),
    ],
    ids=range(8),
)
def test_fit_rejects_invalid_parameters(transformer, expected_message):
    with pytest.raises(mm.MusicError, match=expected_message):
        transformer.fit(TEXTS)


def test_a_generator_is_accepted_and_a_dict_is_rejected():
    expected = mm.LyricsFeatures("counts").fit_transform(TEXTS)
    np.testing.assert_array_equal(mm.LyricsFeatures("counts").fit_transform(iter(TEXTS)), expected)
    assert (mm.BagOfWords(9).fit_transform(iter(TEXTS)) != mm.BagOfWords(9).fit_transform(TEXTS)).nnz == 0
    for transformer in mm.LyricsFeatures(), mm.AudioFeatures(), mm.BagOfWords():
        with pytest.raises(mm.MusicError, match="not a dict"):
            transformer.fit_transform({"a": VERSE})


def test_transformers_support_pandas_output(lyrics_store, tmp_path):
    options = {"features": "counts+bow20+genre_words", "classifier": "auto,svm", "folds": 2}
    expected = mm.evaluate(lyrics_store, **options)
    with config_context(transform_output="pandas"):
        for transformer in mm.LyricsFeatures("counts"), mm.BagOfWords(9), mm.GenreWords():
            for data_frame in transformer.fit_transform(TEXTS, LABELS), transformer.transform(TEXTS):
                assert list(data_frame.columns) == list(transformer.get_feature_names_out())
        assert mm.AudioFeatures("rh").fit_transform(AUDIO_PATHS[:2]).columns[0] == "rh.mod01"
        assert mm.evaluate(lyrics_store, **options) == expected
        assert mm.train(lyrics_store, features="bow20", classifier="svm").predict_lyrics([VERSE])[0].label
        assert mm.export(lyrics_store, tmp_path / "a.npz", features="bow20") == 120


def test_lyrics_columns_follow_the_order_of_the_sets():
    length_extractor = mm.Extractor("length", lambda text: [len(text)], modality="lyrics", values=["characters"])
    row = mm.LyricsFeatures(["rhyme", length_extractor, "counts"]).transform([VERSE])[0]
    features = mm.lyrics_features(VERSE)
    assert row.tolist() == [*features["rhyme"], len(VERSE), *features["counts"]]
