"""Read model format 1, a skops archive. Class names are resolved through a table; nothing is imported."""

import io
import json
from typing import Any
from zipfile import ZipFile

from scipy import sparse

from ...extractor.feature_set import get_stored_set_names
from ...features.built_in import BUILT_IN_EXTRACTORS
from ...features.catalog import Catalog
from .archive import build_component, deserialize_value, validate_sparse

_KIND_BY_CLASS_NAME = {
    "Trained": "model",
    "Auto": "auto",
    "AudioExpert": "vector_expert",
    "LyricsExpert": "lyrics_expert",
    "Fusion": "fusion",
    "Pipeline": "pipeline",
    "Encoder": "encoder",
    "Compressor": "log_scaler",
    "WordWeights": "word_tfidf",
    "LetterWeights": "character_tfidf",
    "BagOfWords": "bag_of_words",
    "GenreWords": "genre_words",
    "Neighbours": "neighbours",
    "NaiveBayes": "naive_bayes",
    "Perceptron": "mlp",
    "PairwiseSvm": "linear_svm",
    "RbfSvm": "rbf_svm",
    "Forest": "forest",
    "Boosted": "xgboost",
}
_RENAMED_FIELDS = {
    "compressor": "scaler",
    "compressors": "scalers",
    "letters": "ngrams",
    "groups": "ngrams",
    "rarity": "idf",
}


def _get_added_fields(class_name: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields that format 1 lacks. Format 1 had only built-in sets, all of revision 1."""
    if class_name == "Trained":
        return {"sets": [{"name": name, "revision": 1} for name in get_stored_set_names(fields["features"])]}
    if class_name == "AudioExpert":
        return {
            "weights": Catalog(BUILT_IN_EXTRACTORS[name].feature_set for name in fields["scalers"]).compute_weights(
                [*fields["scalers"]]
            )
        }
    return {}


def _decode_node(node: dict[str, Any], archive: ZipFile) -> Any:
    match node["__loader__"]:
        case "JsonNode":
            return json.loads(node["content"])
        case "ListNode" | "TupleNode":
            return [_decode_node(item, archive) for item in node["content"]]
        case "DictNode":
            return {key: _decode_node(item, archive) for key, item in node["content"].items()}
        case "NdArrayNode":
            return deserialize_value({"array": node["file"]}, archive)
        case "SparseMatrixNode":
            return validate_sparse(sparse.csr_array(sparse.load_npz(io.BytesIO(archive.read(node["file"])))))
        case "ObjectNode" if node["__class__"] in _KIND_BY_CLASS_NAME:
            fields = {
                _RENAMED_FIELDS.get(name, name): item for name, item in _decode_node(node["content"], archive).items()
            }
            return build_component(
                _KIND_BY_CLASS_NAME[node["__class__"]], fields | _get_added_fields(node["__class__"], fields)
            )
    raise ValueError(f"component of unknown kind {node['__class__']!r}")


def read_model(archive: ZipFile) -> Any:
    return _decode_node(json.loads(archive.read("schema.json")), archive)
