"""The classifiers of the Mayer and Thompson protocols. Each scores every class; the highest score is the prediction.

They store only the fitted arrays, because scikit-learn's objects cannot be loaded by later scikit-learn versions.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np
from scipy.special import softmax
lazy from sklearn.neural_network import MLPClassifier

from ...base.errors import ParameterError
from ...base.matrices import Matrix, compute_inner_products, compute_squared_norms, encode_one_hot, split_rows
from .svm import PairwiseSvm, RbfSvm
from .trees import BoostedTrees, Forest

CLASSIFIER_NAMES = ("auto", "svm", "knnK (such as knn5)", "nb", "tree", "forest", "rbf", "mlp", "xgboost")
NO_XGBOOST_MESSAGE = "needs XGBoost: install mmengine-music with its `xgboost` extra"
_VARIANCE_FLOOR = 1e-4


@dataclass(frozen=True)
class ClassifierSpec:
    name: str
    parameters: dict[str, Any] = field(default_factory=dict)
    estimator: Any = None  # a user-supplied scikit-learn estimator

    @property
    def is_auto(self) -> bool:
        return self.name == "auto" and self.estimator is None

    @property
    def neighbour_count(self) -> int:
        return int(self.name[3:]) if self.name.startswith("knn") and self.estimator is None else 0

    @property
    def is_unavailable(self) -> bool:
        return self.name == "xgboost" and self.estimator is None and find_spec("xgboost") is None


def parse_classifiers(names: str | Sequence[str]) -> list[str]:
    parsed_names = re.findall(r"[^+,\s]+", (names if isinstance(names, str) else ",".join(map(str, names))).lower())
    for name in parsed_names or [""]:
        if name not in CLASSIFIER_NAMES and not re.fullmatch(r"knn[1-9][0-9]{0,4}", name):
            raise ParameterError(f"unknown classifier {name!r}; choose from {', '.join(CLASSIFIER_NAMES)}")
    return list(dict.fromkeys(parsed_names))


class Scorer(Protocol):
    def decision_function(self, values: Matrix) -> np.ndarray: ...


def compute_neighbour_class_fractions(
    dot_products: np.ndarray, squared_norms: np.ndarray, memberships: np.ndarray, neighbour_counts: Sequence[int]
) -> list[np.ndarray]:
    """Return the neighbours' class fractions for each k in `neighbour_counts`. Ties are included, as in WEKA's IBk."""
    distances = squared_norms - 2 * dot_products  # omits the query's norm, which does not affect the order
    max_count = min(max(neighbour_counts), len(squared_norms))
    nearest_distances = np.sort(np.partition(distances, max_count - 1, axis=1)[:, :max_count], axis=1)
    counts_by_k = [
        (distances <= nearest_distances[:, [min(k, max_count) - 1]] + 1e-6) @ memberships for k in neighbour_counts
    ]
    return [class_counts / class_counts.sum(axis=1, keepdims=True) for class_counts in counts_by_k]


@dataclass
class KNearestNeighbours:
    values: Matrix  # of the training songs
    members: np.ndarray  # one-hot class memberships [training song, class]
    count: int  # the neighbour count, k

    def decision_function(self, values: Matrix) -> np.ndarray:
        return self.predict_scores_for_counts(values, [self.count])[0]

    def predict_scores_for_counts(self, values: Matrix, neighbour_counts: Sequence[int]) -> np.ndarray:
        squared_norms = compute_squared_norms(self.values)
        batches = (
            compute_inner_products(values[rows], self.values)
            for rows in split_rows(values.shape[0], len(squared_norms))
        )
        return np.concatenate(
            [
                compute_neighbour_class_fractions(dot_products, squared_norms, self.members, neighbour_counts)
                for dot_products in batches
            ],
            axis=1,
        )


@dataclass
class NaiveBayes:
    """Gaussian naive Bayes. Unlike `GaussianNB`, it accepts sparse matrices and has an absolute variance floor."""

    # The coefficients of each class's log likelihood, which is a quadratic function of the values.
    quadratic: np.ndarray
    linear: np.ndarray
    constant: np.ndarray

    @classmethod
    def fit(cls, values: Matrix, labels: np.ndarray, class_count: int) -> NaiveBayes:
        class_sizes = np.bincount(labels, minlength=class_count)
        averaging_matrix = encode_one_hot(labels, class_count) / np.maximum(class_sizes, 1)
        means = values.T @ averaging_matrix
        variances = np.maximum((values * values).T @ averaging_matrix - means**2, _VARIANCE_FLOOR)
        constant = np.log(class_sizes + 1) - 0.5 * (np.log(variances) + means**2 / variances).sum(axis=0)
        return cls(-0.5 / variances, means / variances, np.where(class_sizes > 0, constant, -1e30))

    def decision_function(self, values: Matrix) -> np.ndarray:
        log_likelihoods = (values * values) @ self.quadratic + values @ self.linear + self.constant
        return -np.log1p(log_likelihoods.max(axis=1, keepdims=True) - log_likelihoods)  # monotonic; limits the range


@dataclass
class MLP:
    """A multilayer perceptron with one hidden layer."""

    hidden: np.ndarray  # weights [feature, hidden unit]
    hidden_biases: np.ndarray
    output: np.ndarray  # weights [hidden unit, class]
    output_biases: np.ndarray

    @classmethod
    def fit(cls, values: Matrix, labels: np.ndarray, class_count: int, seed: int, parameters: dict[str, Any]) -> MLP:
        model = MLPClassifier((50,), random_state=seed).set_params(**parameters).fit(values, labels)
        (hidden_weights, weights), (hidden_biases, biases) = model.coefs_, model.intercepts_
        output_weights, output_biases = np.zeros((len(weights), class_count)), np.full(class_count, -np.inf)
        output_biases[model.classes_] = 0
        output_classes = model.classes_[-len(biases) :]  # with two classes, only the second has an output unit
        output_weights[:, output_classes], output_biases[output_classes] = weights, biases
        return cls(hidden_weights, hidden_biases, output_weights, output_biases)

    def decision_function(self, values: Matrix) -> np.ndarray:
        activations = np.maximum(values @ self.hidden + self.hidden_biases, 0)
        return softmax(activations @ self.output + self.output_biases, axis=1)


@dataclass
class OneVsRest:
    """One binary classifier per tag."""

    scorers: list[Scorer]

    def decision_function(self, values: Matrix) -> np.ndarray:
        return np.hstack([np.diff(scorer.decision_function(values).astype(float)) for scorer in self.scorers])


def fit_classifier(
    classifier: ClassifierSpec,
    values: Matrix,
    labels: np.ndarray,
    class_count: int,
    seed: int,
    gram: np.ndarray | None = None,
) -> Scorer:
    if len(np.unique(labels)) == 1:
        classifier = ClassifierSpec("tree")  # fits a single leaf
    if classifier.neighbour_count:
        return KNearestNeighbours(values, encode_one_hot(labels, class_count), classifier.neighbour_count)
    if classifier.name == "svm":
        return PairwiseSvm.fit(values, labels, class_count, gram)
    if classifier.name == "nb":
        return NaiveBayes.fit(values, labels, class_count)
    if classifier.name in ("tree", "forest"):
        return Forest.fit(
            values, labels, class_count, seed, classifier.parameters, is_single_tree=classifier.name == "tree"
        )
    scorer_types: dict[str, type[RbfSvm | MLP | BoostedTrees]] = {"rbf": RbfSvm, "mlp": MLP, "xgboost": BoostedTrees}
    return scorer_types[classifier.name].fit(values, labels, class_count, seed, classifier.parameters)
