"""Serialize model components as JSON and NumPy files. A `KINDS` key identifies each class, never an import path."""

import dataclasses
import io
from typing import Any
from zipfile import ZipFile

import numpy as np
from scipy import sparse

from ...dataset import scaling, tfidf
from ...duplicates.containment import CodeSequences
from ...duplicates.sketches import Sketches
from .. import model, training_index
from ..estimators import (
    auto,
    classifiers,
    encoding,
    fusion,
    linear_expert,
    lyrics_expert,
    pipeline,
    svm,
    trees,
    vector_expert,
    vocabularies,
)

# These keys and the classes' fields define the file format. The classes themselves may be moved or renamed.
KINDS: dict[str, type] = {
    "model": model.TrainedModel,
    "auto": auto.AutoEstimator,
    "vector_expert": vector_expert.VectorExpert,
    "lyrics_expert": lyrics_expert.LyricsExpert,
    "linear_expert": linear_expert.LinearExpert,
    "committee": auto.Ensemble,
    "memory": training_index.TrainingSetIndex,
    "sketches": Sketches,
    "code_sequences": CodeSequences,
    "one_vs_rest": classifiers.OneVsRest,
    "fusion": fusion.Fusion,
    "pipeline": pipeline.ClassifierPipeline,
    "encoder": encoding.FeatureEncoder,
    "log_scaler": scaling.LogScaler,
    "word_tfidf": tfidf.WordTfidf,
    "character_tfidf": tfidf.CharacterTfidf,
    "bag_of_words": vocabularies.BagOfWords,
    "genre_words": vocabularies.GenreWords,
    "neighbours": classifiers.KNearestNeighbours,
    "naive_bayes": classifiers.NaiveBayes,
    "mlp": classifiers.MLP,
    "linear_svm": svm.PairwiseSvm,
    "rbf_svm": svm.RbfSvm,
    "forest": trees.Forest,
    "xgboost": trees.BoostedTrees,
}
_KIND_BY_CLASS = {cls: kind for kind, cls in KINDS.items()}


def serialize_value(value: Any, archive: ZipFile) -> Any:
    """Return the JSON representation of `value`, and write its arrays to `archive`."""
    if isinstance(value, np.ndarray):
        name = f"{len(archive.filelist)}.npy"
        with archive.open(name, "w", force_zip64=True) as member:
            np.save(member, value, allow_pickle=False)
        return {"array": name}
    if sparse.issparse(value):
        matrix = sparse.csr_array(value)
        return {"sparse": serialize_value([matrix.data, matrix.indices, matrix.indptr, matrix.shape], archive)}
    if isinstance(value, list | tuple):
        return [serialize_value(item, archive) for item in value]
    if isinstance(value, dict):
        return {"dict": {key: serialize_value(item, archive) for key, item in value.items()}}
    if type(value) in _KIND_BY_CLASS:
        field_names = (
            [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else vars(value)
        )
        return {
            "kind": _KIND_BY_CLASS[type(value)],
            "fields": {name: serialize_value(getattr(value, name), archive) for name in field_names},
        }
    return value.item() if isinstance(value, np.generic) else value


def deserialize_value(json_value: Any, archive: ZipFile) -> Any:
    match json_value:
        case list():
            return [deserialize_value(item, archive) for item in json_value]
        case {"array": name}:
            return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        case {"sparse": parts}:
            *arrays, shape = deserialize_value(parts, archive)
            return validate_sparse(sparse.csr_array(tuple(arrays), shape))
        case {"dict": items}:
            return {key: deserialize_value(item, archive) for key, item in items.items()}
        case {"kind": kind, "fields": fields}:
            return build_component(kind, {name: deserialize_value(item, archive) for name, item in fields.items()})
    return json_value


def validate_sparse(matrix: sparse.csr_array) -> sparse.csr_array:
    matrix.check_format()  # SciPy's compiled loops do not check bounds
    return matrix


def build_component(kind: str, fields: dict[str, Any]) -> Any:
    if kind not in KINDS:
        raise ValueError(f"component of unknown kind {kind!r}")
    if dataclasses.is_dataclass(KINDS[kind]):
        return KINDS[kind](**fields)
    estimator = KINDS[kind]()
    vars(estimator).update(fields)
    return estimator
