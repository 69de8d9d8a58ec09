"""The classifiers and feature sets of the Mayer and Thompson protocols."""

from dataclasses import dataclass, field
from itertools import combinations, product

from ...features.catalog import GROUPS
from ..estimators.classifiers import ClassifierSpec


@dataclass(frozen=True)
class EvaluationProtocol:
    name: str | None = None
    classifiers: tuple[str, ...] = ("auto",)
    tables: dict[str, list[str]] = field(default_factory=dict)  # feature rows by table title
    uses_pca: bool = False  # standardise, then PCA
    uses_grid_search: bool = False  # a grid search on 80% of the songs, then one test on the remaining 20%


MAYER_BASELINE = "ssd"
_BOW_SETS = [f"bow{size}" for size in (10, 20, 50, 200, 400, 800, 1000, 1500, 2000, 3000, 4000)]
_STYLE_ROWS = ["+".join(names) for set_count in (1, 2) for names in combinations(GROUPS["mayer"], set_count)] + [
    "mayer"
]
_MAYER_TABLES = {
    "Each set alone": ["rp", "rh", "ssd", *_STYLE_ROWS, *_BOW_SETS[1:]],
    "Joined with ssd": [
        MAYER_BASELINE,
        *(f"ssd+{added_sets}" for added_sets in (*_STYLE_ROWS, "rp", "rh", "rp+rh")),
        *(f"ssd+{bow_set}{style_suffix}" for style_suffix in ("", "+textstat", "+mayer") for bow_set in _BOW_SETS),
    ],
}

PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        EvaluationProtocol(),
        EvaluationProtocol(
            "mayer", ("knn1", "knn3", "knn5", "knn10", "knn15", "nb", "tree", "forest", "svm"), _MAYER_TABLES
        ),
        EvaluationProtocol(
            "thompson",
            ("rbf", "mlp", "forest", "xgboost", "knnK", "nb"),
            {"Results": ["thompson+genre_words"]},
            uses_pca=True,
            uses_grid_search=True,
        ),
    )
}
# Small grids around the best parameters that Thompson reports.
_PARAMETER_GRIDS: dict[str, dict[str, list]] = {
    "rbf": {"C": [0.3, 1, 3], "gamma": ["scale", 0.003]},
    "mlp": {"hidden_layer_sizes": [25, 50], "alpha": [1e-4, 1]},
    "forest": {"n_estimators": [200], "max_features": [3, 6], "criterion": ["gini"]},
    "xgboost": {"eta": [0.1, 0.3], "max_depth": [3, 5], "lambda": [0.5], "subsample": [0.75]},
}


def build_thompson_grid(classifier: ClassifierSpec) -> list[ClassifierSpec]:
    if classifier.estimator is not None:
        return [classifier]
    if (name := classifier.name) == "knnK":
        return [
            ClassifierSpec(f"knn{neighbour_count}", {"K": neighbour_count}) for neighbour_count in (5, 15, 33, 67, 101)
        ]
    grid = _PARAMETER_GRIDS.get(name, {})
    return [ClassifierSpec(name, dict(zip(grid, values, strict=True))) for values in product(*grid.values())]
