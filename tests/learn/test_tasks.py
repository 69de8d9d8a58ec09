"""Tag and number tasks, predefined splits, result tables and scikit-learn interoperability."""

import csv
import io
import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from factories import THEMES, VERSE, run_command, write_song, write_table, write_text
from scipy import linalg
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

import mmengine_music as mm
from mmengine_music.engine.learn.data import labels, splitting, tasks
from mmengine_music.engine.learn.estimators import kernel_ridge
from mmengine_music.engine.learn.evaluation.significance import Bootstrap

TAGS_BY_LABEL = dict(zip(THEMES, (["calm"], ["calm", "=love"], []), strict=True))


@pytest.fixture(scope="module")
def task_store(lyrics_store, tmp_path_factory):
    path = shutil.copytree(lyrics_store, tmp_path_factory.mktemp("tasks") / "store")
    store, rng = mm.open_store(path), np.random.default_rng(0)
    label_indices, indices = np.array([list(THEMES).index(label) for label in store.labels]), np.arange(120)
    columns = {
        "tags": [TAGS_BY_LABEL[label] for label in store.labels],
        "valence": label_indices + rng.normal(0, 0.1, 120),
        "split": np.array(["Training", "TRAIN ", "train", "val", "Test"])[indices % 5],
        "label_side": np.where(indices < 110, "train", "test"),
        "fold": indices % 4 + 1,
        "disc": [f"disc {index // 10}" for index in indices],
    }
    X = np.eye(3)[label_indices] @ rng.normal(size=(3, 8)) + rng.normal(size=(120, 8))
    mm.attach(path, pd.DataFrame({"id": store.ids, **columns}))
    mm.attach(path, {"ids": store.ids, "X": X}, name="vector")
    return mm.open_store(path)


@pytest.mark.parametrize(
    ("cells", "task_type", "expected"),
    [
        (["Hip-Hop", "hip hop", "Hip-Hop", None], "class", ["Hip-Hop"] * 3 + [None]),
        ([1999.0, 2000.0], "class", ["1999", "2000"]),
        ([1.0, 2.5, None], "number", [1, 2.5, None]),
        (["1", "2,5", " -3e0", "4.", ".5", "NA"], "number", [1, 2.5, -3, 4, 0.5, None]),
        ([["b", "a"], [], None], "tags", [["a", "b"], [], None]),
        (["Pop; Rock", "pop", "Pop"], "tags", [["Pop", "Rock"], ["Pop"], ["Pop"]]),
        (["['a, b', \"c's\"]", "[21, 10]", "[]"], "tags", [["a, b", "c's"], ["10", "21"], []]),
        (["Pop; Rock"] + ["Pop"] * 30, "class", ["Pop; Rock"] + ["Pop"] * 30),
    ],
)
def test_the_task_is_inferred_from_the_column(cells, task_type, expected):
    assert (labels.infer_task_type(cells, "label"), labels.parse_labels(cells, task_type)) == (task_type, expected)


def test_closed_form_held_out_scores_match_refitting_each_fold():
    rng = np.random.default_rng(0)
    points, task = rng.standard_normal((60, 3), np.float32), tasks.ClassificationTask(list("abc"), np.arange(60) % 3)
    groups, kernel = rng.integers(20, size=60), kernel_ridge.compute_gaussian_kernel(points, points)
    training_data = kernel_ridge.TrainingData(task, groups, splitting.build_stratified_splits(task, groups, 4, 0), 0)
    coefficients, held_out_scores = kernel_ridge.fit_kernel_ridge(kernel.copy(), np.arange(60), training_data)
    regularized_kernel = kernel + np.diag(1.5 / training_data.weights)
    np.testing.assert_allclose(coefficients[..., 0], linalg.solve(regularized_kernel, training_data.targets), atol=1e-5)
    for train_rows, test_rows in training_data.splits:
        expected = kernel[np.ix_(test_rows, train_rows)] @ linalg.solve(
            regularized_kernel[np.ix_(train_rows, train_rows)], training_data.targets[train_rows]
        )
        np.testing.assert_allclose(held_out_scores[test_rows, :, 0], expected, atol=1e-5)


@pytest.mark.parametrize(("task_type", "shape"), [("class", 200), ("tags", (200, 3)), ("number", 200)])
def test_sample_scores_average_to_the_primary_metric(task_type, shape):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=shape)
    task = tasks.TASK_CLASS_BY_TYPE[task_type](list("abc"), y > 1 if task_type == "tags" else y)
    scores = np.round(task.to_matrix() + rng.normal(size=task.to_matrix().shape), 1)
    labels_and_scores = task.predict_labels(scores), scores
    assert task.compute_sample_scores(*labels_and_scores).mean() == pytest.approx(
        task.compute_metrics(*labels_and_scores)[task.metric_names[0]]
    )


def test_the_confidence_interval_resamples_artists():
    is_correct = np.repeat(np.arange(100) % 2, 16).astype(float)
    song_interval, artist_interval = (
        Bootstrap(np.arange(1600) // cluster_size, 0).compute_interval(is_correct) for cluster_size in (1, 16)
    )
    assert song_interval == pytest.approx([0.5 - 1.96 / 80, 0.5 + 1.96 / 80], abs=0.004)
    assert artist_interval == pytest.approx([0.5 - 1.96 / 20, 0.5 + 1.96 / 20], abs=0.012)


@pytest.mark.parametrize(("label", "task", "metric"), [("tags", "tags", "roc_auc"), ("valence", "number", "r2")])
@pytest.mark.parametrize("is_sampled", [False, True])
def test_tag_and_number_tasks_work_end_to_end(task_store, tmp_path, monkeypatch, label, task, metric, is_sampled):
    monkeypatch.setattr(kernel_ridge, "MAX_LANDMARK_COUNT", 50 if is_sampled else 4000)
    options = {"label": label, "split": "split", "features": "lyrics+vector"}
    evaluation = mm.evaluate(task_store, **options, report=None if is_sampled else tmp_path / "report.html")
    assert (evaluation.task, evaluation.best.interval[0] <= evaluation.best[metric] <= evaluation.best.interval[1]) == (
        task,
        True,
    )
    assert evaluation.best[metric] > 0.8
    mm.train(task_store, tmp_path / "model", **options)
    model = mm.load_model(tmp_path / "model")
    test_predictions = model.predict(task_store)[4::5]
    assert model.score(test_predictions) == pytest.approx(
        {"songs": 24} | {name: evaluation.best[name] for name in tasks.TASK_CLASS_BY_TYPE[task].metric_names}, abs=1e-5
    )
    assert isinstance(test_predictions[0].label, list if task == "tags" else float)


def test_built_in_classifiers_and_user_estimators_learn_tags(task_store, tmp_path):
    user_estimators = {
        "own": LogisticRegression(),
        "margins": LinearSVC(),
        "trees": RandomForestClassifier(20, random_state=0),
    }
    for classifier in user_estimators, "svm,knn5,nb,forest":
        evaluation = mm.evaluate(task_store, label="tags", features="bow40", classifier=classifier, folds=3)
        assert min(result.roc_auc for result in evaluation.results) > 0.9
    mm.train(task_store, tmp_path / "model", label="tags", features="bow40", classifier="forest")
    assert mm.load_model(tmp_path / "model").predict_lyrics([THEMES["folk"]])[0].label == ["calm"]


def test_a_multi_valued_genre_tag_is_inferred_as_a_tags_task(tmp_path, store):
    for song_index in range(8):
        write_song(
            tmp_path / f"in/{song_index}.flac",
            1.2,
            song_index,
            tags={"genre": ("Folk; Pop", "Rock", "pop")[song_index % 3]},
        )
    mm.extract(tmp_path / "in", store, features="ssd")
    evaluation = mm.evaluate(store, label="genre_tag", folds=2)
    assert (evaluation.task, evaluation.classes) == ("tags", {"Folk": 3, "Pop": 5, "Rock": 3})


def test_predefined_splits_are_used_unchanged(task_store):
    ids = np.array(task_store.ids)
    ((train_ids, test_ids),) = mm.folds(task_store, split="split")
    assert (list(train_ids), list(test_ids)) == (list(ids[np.arange(120) % 5 < 3]), list(ids[4::5]))
    assert [list(test_ids) for _, test_ids in mm.folds(task_store, split="fold")] == [
        list(ids[fold::4]) for fold in range(4)
    ]
    evaluation = mm.evaluate(task_store, split="split", features="counts")
    artists = np.array(task_store.column("artist"))
    test_artists = set(artists[4::5])
    assert (evaluation.test_artists, evaluation.shared_artists) == (
        len(test_artists),
        len(test_artists & set(artists[np.arange(120) % 5 < 3])),
    )
    assert (evaluation.left_out, mm.train(task_store, split="split").training["songs"]) == ({"for validation": 24}, 72)
    disc_by_id = dict(zip(task_store.ids, task_store.column("disc"), strict=True))
    assert not any(
        {*map(disc_by_id.get, train_ids)} & {*map(disc_by_id.get, test_ids)}
        for train_ids, test_ids in mm.folds(task_store, group="disc")
    )


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"split": "disc"}, 'group="disc"'),
        ({"split": "nowhere"}, "choose from artist, random"),
        ({"split": "fold", "folds": 3}, "omit `folds`"),
        ({"split": "random", "group": "disc"}, "cannot be combined with"),
        ({"split": [1, 2]}, "attach"),
        ({"task": "genre"}, "class, tags or number"),
        ({"task": "number"}, "contains no numbers"),
        ({"label": "vector"}, "is a feature set"),
        ({"label": "valence", "classifier": "svm"}, "cannot learn a number"),
        ({"label": "valence", "classifier": LinearSVC()}, "pass a regressor"),
        ({"label": "tags", "protocol": "mayer"}, "require class labels"),
        ({"classifier": Ridge()}, "pass a classifier"),
        ({"classifier": LinearSVC}, r"such as SVC\(\)"),
        ({"classifier": LinearSVC(C=-1)}, "LinearSVC raised"),
    ],
)
def test_invalid_options_raise_an_error_with_a_hint(task_store, options, expected_message):
    with pytest.raises(mm.MusicError, match=expected_message):
        mm.evaluate(task_store, **options)


def test_user_estimator_predictions_match_cross_val_predict_on_the_same_folds(task_store, tmp_path):
    estimator, X = make_pipeline(StandardScaler(), LogisticRegression()), task_store.matrix("vector")
    options = {"features": "vector", "folds": 4, "seed": 3}
    evaluation = mm.evaluate(
        task_store, classifier=["auto", estimator], predictions=tmp_path / "held-out.csv", **options
    )
    folds = [[np.searchsorted(task_store.ids, ids) for ids in fold] for fold in mm.folds(task_store, **options)]
    expected = cross_val_predict(estimator, X, task_store.labels, cv=folds)
    assert evaluation.results[1].macro_f1 == pytest.approx(
        metrics.f1_score(task_store.labels, expected, average="macro")
    )
    auto_rows, estimator_rows = (
        rows for _, rows in pd.read_csv(tmp_path / "held-out.csv").groupby("classifier", sort=False)
    )
    assert (list(estimator_rows["id"]), list(estimator_rows["prediction"])) == (task_store.ids, list(expected))
    assert list(auto_rows["fold"]) == list(estimator_rows["fold"])
    assert (auto_rows["label"] == auto_rows["prediction"]).mean() == evaluation.results[0].accuracy
    assert auto_rows.iloc[:, 6:].sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("estimator", [mm.AutoClassifier(), mm.AutoRegressor()], ids=type)
def test_auto_passes_the_scikit_learn_estimator_checks(estimator):
    # float32 rounding depends on the batch size, and the two listed checks require seven digits.
    expected_failures = dict.fromkeys(
        ("check_methods_subset_invariance", "check_methods_sample_order_invariance"), "float32"
    )
    assert {
        result["status"]
        for result in check_estimator(estimator, expected_failed_checks=expected_failures, on_skip=None)
    } >= {"passed"}


def test_auto_works_in_cross_validate_and_a_grid_search(task_store):
    search = GridSearchCV(mm.AutoClassifier(store=task_store.path), {"features": ["counts", "lyrics"]}, cv=2)
    search.fit(task_store.ids[::-1], task_store.labels[::-1])
    assert (search.best_params_, search.best_score_ > 0.9) == ({"features": "lyrics"}, True)
    assert list(pickle.loads(pickle.dumps(search)).predict(task_store.ids[:9])) == task_store.labels[:9]
    data_frame = pd.DataFrame(task_store.matrix("vector"), columns=task_store.feature_names("vector"))
    assert cross_validate(mm.AutoRegressor(), data_frame, task_store.column("valence"), cv=3)["test_score"].min() > 0.3


def test_the_results_table_escapes_names(task_store):
    evaluation = mm.evaluate(task_store, features="vector", classifier={"=a_b|50%": LinearSVC()}, folds=2)
    percent = f"{100 * evaluation.best.accuracy:.1f}"
    assert rf"| vector | =a\_b\|50% | 8 | {percent} |" in evaluation.table("markdown")
    assert rf"vector & =a\_b\textbar{{}}50\% & 8 & {percent} &" in evaluation.table("latex")
    (row,) = csv.DictReader(io.StringIO(evaluation.table("csv")))
    assert (row["classifier"], float(row["interval_low"])) == ("'=a_b|50%", evaluation.best.interval[0])


@pytest.mark.parametrize("label", ["tags", "valence"])
def test_a_table_is_scored_against_the_training_label_column(task_store, tmp_path, label):
    model = mm.train(task_store, label=label, features="counts")
    rows = [
        ["lyrics", "label", "Valence", "Tags"],
        [THEMES["folk"], "calm", 0.25, "=love"],
        [VERSE, "1.5", 2, "calm; =love"],
    ]
    predictions = model.predict(write_table(tmp_path / "a.csv", rows))
    assert [song.given for song in predictions] == {"tags": [["=love"], ["=love", "calm"]], "valence": [0.25, 2]}[label]
    assert model.score(model.predict(write_table(tmp_path / "b.csv", [row[:2] for row in rows]))) == {"songs": 0}


def test_a_predefined_split_reports_test_only_classes_and_shared_artists(task_store):
    evaluation = mm.evaluate(
        task_store, label="disc", split="label_side", features="counts", classifier="nb", group="artist"
    )
    assert "disc 11" in evaluation.notes[0]
    assert "whose artist is also in training: 10;" in evaluation.notes[1]


def test_auto_predicts_nearly_constant_values_when_fitted_on_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1064, 150)), rng.normal(size=(8, 1064))
    predictions = [mm.AutoRegressor().fit(X[:64], targets[:64]).predict(X[64:]) for targets in y]
    assert np.std(predictions, axis=1).mean() < 0.1


def test_the_commands_accept_task_and_split_options(task_store, tmp_path):
    options = ["--label", "tags", "--split", "split"]
    result = run_command("evaluate", task_store.path, *options, "--format", "csv", "--predictions", tmp_path / "p.csv")
    assert result.stdout.startswith("features,classifier,dimensions,roc_auc,pr_auc,macro_f1,")
    assert "Test artists that are also in training" in result.stderr
    assert len(pd.read_csv(tmp_path / "p.csv")) == 24
    assert "Tags: =love, calm" in run_command("train", task_store.path, *options, "-o", tmp_path / "model").stdout
    result = run_command("predict", tmp_path / "model", task_store.path)
    assert (result.stdout.count("held-out training song"), "On 120 labelled songs: ROC-AUC" in result.stderr) == (
        72,
        True,
    )
    result = run_command("predict", tmp_path / "model", write_text(tmp_path / "a.txt", THEMES["folk"]), "--json")
    assert (json.loads(result.stdout)[0]["label"], result.stderr) == (["calm"], "")


def test_the_baseline_and_the_report_count_the_tested_songs(lyrics_store, store, tmp_path):
    opened_store = mm.open_store(shutil.copytree(lyrics_store, store))
    folk_ids, rnb_ids = (
        [song_id for song_id, label in zip(opened_store.ids, opened_store.labels, strict=True) if label == name]
        for name in ("folk", "<b>R&B</b>")
    )
    split_rows = [
        (song_id, "test" if song_id in folk_ids[:7] + rnb_ids[:3] else "train") for song_id in opened_store.ids
    ]
    mm.attach(store, write_table(tmp_path / "a.csv", [("id", "side"), *split_rows]))
    result = mm.evaluate(store, split="side", classifier="nb", report=tmp_path / "a.html")
    assert (result.baseline, "<td>7 songs</td>" in (tmp_path / "a.html").read_text()) == (0.7, True)


@pytest.mark.parametrize("random_state", [None, np.random.RandomState(0)])
def test_random_state_accepts_the_scikit_learn_types(random_state):
    values = np.random.default_rng(0).normal(size=(40, 3)) + 9 * (labels := np.arange(40) % 2)[:, None]
    assert mm.AutoClassifier(random_state=random_state).fit(values, labels).score(values, labels) == 1
