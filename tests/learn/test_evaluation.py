from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from factories import THEMES, create_labelled_store, generate_themed_lyrics, write_table
from scipy import sparse
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import mmengine_music as mm
from mmengine_music.engine.dataset.artists import get_lead_artist
from mmengine_music.engine.learn.data import corpus
from mmengine_music.engine.learn.data.splitting import build_stratified_splits
from mmengine_music.engine.learn.estimators import classifiers, kernel_ridge, pipeline, svm
from mmengine_music.engine.learn.estimators.classifiers import ClassifierSpec
from mmengine_music.engine.learn.evaluation.significance import run_corrected_t_test
from mmengine_music.stores import get_reader

ALL_CLASSIFIERS = ["auto", "svm", "knn3", "nb", "tree", "forest", "rbf", "mlp", "xgboost"]


def load_corpus(path, features, split="artist"):
    return corpus.load_labelled_corpus(
        get_reader(path), features, corpus.TargetSpec(split=split), allows_any_modality=False
    )


def test_the_corrected_t_test_matches_precomputed_values():
    # mean 0.02, variance 0.001 / 4, and (1/5 + 1/4) * 0.00025 = 0.0001125, with 4 degrees of freedom.
    assert run_corrected_t_test(np.array([0, 0.01, 0.02, 0.03, 0.04]), 1 / 4) == pytest.approx(
        (1.885618, 0.132419), abs=1e-5
    )
    assert run_corrected_t_test(np.zeros(5), 1 / 4) == (0, 1)


@pytest.mark.parametrize("array_type", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("name", "reference_estimator"),
    [
        ("svm", SVC(kernel="linear", break_ties=True)),
        ("knn1", KNeighborsClassifier(1)),
        ("knn7", KNeighborsClassifier(7)),
        ("nb", GaussianNB()),
    ],
)
def test_predictions_match_scikit_learn(name, reference_estimator, array_type):
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=500)
    values = np.float32(rng.random((500, 12)) + 0.3 * np.eye(12)[labels])
    predicted_labels = (
        classifiers.fit_classifier(ClassifierSpec(name), array_type(values[:300]), labels[:300], 4, 0)
        .decision_function(array_type(values[300:]))
        .argmax(axis=1)
    )
    assert (
        np.mean(predicted_labels == reference_estimator.fit(values[:300], labels[:300]).predict(values[300:])) >= 0.99
    )


def test_accuracy_is_high_on_true_labels_and_low_on_shuffled_labels(lyrics_store, tmp_path):
    options = {"features": "genre_words", "classifier": ALL_CLASSIFIERS, "folds": 4}
    assert min(result["balanced_accuracy"] for result in mm.evaluate(lyrics_store, **options)["results"]) > 0.8
    assert (
        max(
            result["balanced_accuracy"]
            for result in mm.evaluate(create_labelled_store(tmp_path, is_shuffled=True), **options)["results"]
        )
        < 0.48
    )


@pytest.mark.parametrize(("name", "uses_pca"), [*((name, False) for name in ALL_CLASSIFIERS), ("rbf", True)])
def test_no_test_fold_data_leaks_into_a_fit(lyrics_store, name, uses_pca):
    features = ("bow20", "genre_words", "counts", "textstat")
    clean_corpus = load_corpus(lyrics_store, features)
    train_rows, test_rows = build_stratified_splits(clean_corpus.task, clean_corpus.grouping.group_ids, 4, 0)[0]
    corrupted_corpus = load_corpus(lyrics_store, features)
    for values in corrupted_corpus.songs.values.values():
        values[test_rows] = 1e6
    term_counts = corrupted_corpus.songs.terms.counts.tolil()
    term_counts[test_rows] = 9
    corrupted_corpus.task.y[test_rows] = 0
    corrupted_corpus = replace(
        corrupted_corpus,
        songs=replace(corrupted_corpus.songs, terms=replace(corrupted_corpus.songs.terms, counts=term_counts.tocsr())),
    )
    clean_model, corrupted_model = (
        pipeline.Fold(fold_corpus, train_rows, 0, uses_pca=uses_pca).fit(features, ClassifierSpec(name))
        for fold_corpus in (clean_corpus, corrupted_corpus)
    )
    np.testing.assert_array_equal(
        clean_model.decision_function(clean_corpus.songs[test_rows]),
        corrupted_model.decision_function(clean_corpus.songs[test_rows]),
    )


def test_accuracy_is_unchanged_without_the_cache_and_with_large_store_approximations(lyrics_store, monkeypatch):
    def compute_accuracies():
        evaluation = mm.evaluate(
            lyrics_store, features=["bow30", "counts+bow30"], classifier="svm,knn1,knn5,auto", folds=3
        )
        return np.array([result["accuracy"] for result in evaluation["results"]])

    expected = compute_accuracies()
    monkeypatch.setattr(pipeline, "_MAX_CACHED_SONG_COUNT", 0)
    np.testing.assert_allclose(compute_accuracies(), expected, atol=0.01)
    monkeypatch.setattr(svm, "_MAX_KERNEL_PAIR_SONG_COUNT", 0)
    monkeypatch.setattr(kernel_ridge, "MAX_LANDMARK_COUNT", 30)
    np.testing.assert_allclose(compute_accuracies(), expected, atol=0.05)


def test_artists_and_duplicates_are_not_split_across_folds(tmp_path, store):
    rng = np.random.default_rng(0)
    texts = [generate_themed_lyrics("folk", rng) for _ in range(7)]
    artists = ["The Mill", "MILL feat. Reed", "Mill & Heron", "Reed", "", "", "Oak", "Ash"]
    mm.extract(
        write_table(
            tmp_path / "a.csv",
            [["lyrics", "artist", "label"], *zip([*texts, texts[6].upper()], artists, "ab" * 4, strict=True)],
        ),
        store,
    )
    assert load_corpus(store, ["counts"]).grouping.group_ids.tolist() == [0, 0, 0, 1, 2, 3, 4, 4]
    labelled_corpus = load_corpus(store, ["counts"], "random")
    assert labelled_corpus.grouping.group_ids.tolist() == [0, 1, 2, 3, 4, 5, 6, 6]
    folds = build_stratified_splits(labelled_corpus.task, labelled_corpus.grouping.group_ids, 3, 0)
    assert sorted(np.concatenate([test_rows for _, test_rows in folds])) == list(range(8))
    assert not any(
        set(labelled_corpus.grouping.group_ids[train_rows]) & set(labelled_corpus.grouping.group_ids[test_rows])
        for train_rows, test_rows in folds
    )
    assert [get_lead_artist(name) for name in ("AC/DC", "Beyoncé (ft. X)", "Various Artists")] == [
        "ac/dc",
        "beyonce",
        None,
    ]


def test_excluded_songs_are_reported(tmp_path, store):
    rng = np.random.default_rng(0)
    rows = [[generate_themed_lyrics(label, rng), label] for label in list(THEMES)[:2] * 3] + [
        ["lone song here", "rare"],
        ["unnamed", ""],
        ["...", "folk"],
    ]
    mm.extract(write_table(tmp_path / "a.csv", [["lyrics", "label"], *rows]), store)
    evaluation = mm.evaluate(store, classifier=ALL_CLASSIFIERS)
    assert evaluation["left_out"] == {"no label": 1, "no lyrics": 1, "class rare has only one song": 1}
    assert (evaluation["songs"], evaluation["folds"], evaluation["split"], evaluation["baseline"]) == (
        6,
        6,
        "random",
        0.5,
    )
    with pytest.raises(mm.MusicError, match=r"no audio \(8\)"):
        mm.evaluate(store, features="ssd")


def test_labels_equal_to_the_artist_names_are_rejected(tmp_path, store):
    mm.extract(
        write_table(
            tmp_path / "a.csv",
            [
                ["lyrics", "label", "artist"],
                *([f"song {index}", "ab"[index % 2], "AB"[index % 2]] for index in range(8)),
            ],
        ),
        store,
    )
    for entry_point in mm.evaluate, mm.train:
        with pytest.raises(mm.MusicError, match='label="genre_tag"'):
            entry_point(store)


def test_the_mayer_protocol_builds_the_expected_tables(examples_store, lyrics_store):
    evaluation = mm.evaluate(examples_store, protocol="mayer", classifier="svm,knn1", folds=2)
    assert [len(rows) for rows in evaluation["tables"].values()] == [20, 44]
    assert {result["features"] for result in evaluation["results"] if "mark" in result} == set(
        evaluation["tables"]["Joined with ssd"][1:]
    )
    lyrics_evaluation = mm.evaluate(lyrics_store, protocol="mayer", classifier="nb", folds=2)
    assert [len(rows) for rows in lyrics_evaluation["tables"].values()] == [17]
    assert len(mm.evaluate(lyrics_store, protocol="mayer", features="pos", folds=2)["results"]) == 9


class ReportParser(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.sources = set(), [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_thompson_protocol_runs_and_writes_a_report(lyrics_store, tmp_path, monkeypatch):
    monkeypatch.setattr(classifiers, "find_spec", lambda name: None)
    evaluation = mm.evaluate(lyrics_store, protocol="thompson", folds=2, report=tmp_path / "report.html")
    assert [result["classifier"][:3] for result in evaluation["results"]] == ["rbf", "mlp", "for", "xgb", "knn", "nb"]
    assert (
        evaluation["tested"],
        evaluation["best"]["dimensions"],
        "`xgboost` extra" in evaluation["results"][3]["note"],
    ) == (
        24,
        30,
        True,
    )
    page = ReportParser(tmp_path / "report.html")
    assert "<b>R&B</b>" in page.texts
    assert not page.tags & {"b", "script", "link"}
    assert [source[:10] for source in page.sources] == ["data:image"]
    assert [text for text in page.texts[page.texts.index("Whole sets") :] if text.strip()][1] == "terms"


@pytest.mark.parametrize(("features", "classifier"), [(None, "auto"), ("rh+bow20", "svm")])
def test_a_report_on_both_modalities_has_the_expected_sections(examples_store, tmp_path, features, classifier):
    mm.evaluate(examples_store, features=features, classifier=classifier, folds=2, report=tmp_path / "report.html")
    assert {"Confusion matrix", "Single features", "terms"} <= set(ReportParser(tmp_path / "report.html").texts)


def test_a_set_that_no_song_has_raises_an_error_that_names_features(lyrics_store):
    with pytest.raises(mm.StoreError, match=r"no audio .*entry of `features`"):
        mm.evaluate(lyrics_store, features="ssd")


def test_constant_predictions_of_auto_are_reported_in_the_notes(store):
    table = {"lyrics": [f"word{letter} one two" for letter in "abcdefgh"], "label": ["x", "y"] * 4}
    mm.extract(pd.DataFrame(table), store, features="counts")
    notes = mm.evaluate(store, features="counts", folds=2, split="random").notes
    assert any(note.startswith("In 2 of 2 folds, auto gave every song the same prediction") for note in notes)
