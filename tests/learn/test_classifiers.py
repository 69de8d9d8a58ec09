"""Scorers converted from scikit-learn's estimators return the same scores as those estimators."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from mmengine_music.engine.dataset import tfidf
from mmengine_music.engine.dataset.sparse_products import multiply_sparse
from mmengine_music.engine.learn.estimators import classifiers
from mmengine_music.engine.store.layout import TERM_COUNTS_TYPE
from mmengine_music.engine.store.terms import TermCounts

ESTIMATORS = {
    "tree": DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0),
    "forest": RandomForestClassifier(criterion="entropy", max_features=4, random_state=0),
    "mlp": MLPClassifier((50,), random_state=0),
    "rbf": SVC(),
}


def create_dataset(training_classes, array_type):
    rng = np.random.default_rng(0)
    labels = rng.choice(training_classes, 200)
    values = np.float32(rng.random((200, 12)) * (rng.random((200, 12)) < 0.5) + 0.4 * np.eye(12)[labels])
    return array_type(values[:120]), labels[:120], array_type(values[120:])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("array_type", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("training_classes", [[1, 3], [0, 2, 3, 4]])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_scores_match_scikit_learn(name, training_classes, array_type):
    train_values, labels, test_values = create_dataset(training_classes, array_type)
    scores = classifiers.fit_classifier(classifiers.ClassifierSpec(name), train_values, labels, 5, 0).decision_function(
        test_values
    )
    reference_estimator = ESTIMATORS[name].fit(train_values, labels)
    np.testing.assert_array_equal(np.isin(scores.argmax(axis=1), training_classes), True)
    if name != "rbf":
        np.testing.assert_allclose(
            scores[:, training_classes], reference_estimator.predict_proba(test_values), atol=1e-5
        )
    elif len(training_classes) > 2:
        np.testing.assert_allclose(
            scores[:, training_classes], reference_estimator.decision_function(test_values), atol=1e-3
        )
    else:
        np.testing.assert_array_equal(scores.argmax(axis=1), reference_estimator.predict(test_values))


@pytest.mark.parametrize("name", [*ESTIMATORS, "svm", "nb", "knn3", "xgboost"])
def test_a_classifier_fitted_on_one_class_always_predicts_that_class(name):
    train_values, labels, test_values = create_dataset([2], np.asarray)
    assert (
        classifiers.fit_classifier(classifiers.ClassifierSpec(name), train_values, labels, 5, 0).decision_function(
            test_values
        )
        == np.eye(5)[2]
    ).all()


def test_tfidf_matches_scikit_learn():
    songs = [{"a": 2, "an": 1, "river": 3, "rivers": 1}, {"a": 1, "an": 4, "river": 1}, {}, {"rivers": 2, "x": 1}]
    terms = TermCounts.from_arrow([pa.chunked_array([pa.array(songs, TERM_COUNTS_TYPE)])])
    word_tfidf, ngram_tfidf = tfidf.WordTfidf.fit(terms), tfidf.CharacterTfidf.fit(terms)
    ngrams_per_word = CountVectorizer(analyzer="char_wb", ngram_range=(3, 4), vocabulary=ngram_tfidf.ngrams).transform(
        terms.words
    )
    sublinear_counts = terms.counts.copy()
    sublinear_counts.data = 1 + np.log(sublinear_counts.data)
    for vectorizer, counts in (
        (word_tfidf, terms.get_word_columns(word_tfidf.words)),
        (ngram_tfidf, sublinear_counts @ ngrams_per_word),
    ):
        expected = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
        np.testing.assert_allclose(vectorizer.transform(terms).toarray(), expected.toarray(), rtol=1e-5)


@pytest.mark.parametrize("song_count", [1, 40])
def test_sparse_products_match_scipy(song_count):
    rng = np.random.default_rng(0)
    densities = np.linspace(0, 0.2, 300)
    queries, points = (
        sparse.csr_array(np.float32(rng.random((row_count, 300)) < densities) * 3) for row_count in (song_count, 50)
    )
    np.testing.assert_allclose(multiply_sparse(queries, points.T.tocsr()), (queries @ points.T).toarray())
