"""`audio_embedding` and `lyrics_embedding`. They depend on a model, so a store declares them like custom sets."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, Literal

from ..base.errors import ParameterError, to_printable
from ..extractor.feature_set import EMBEDDING, SEGMENTS_SUFFIX, FeatureSet, combine_names, generate_numbered_names
from ..extractor.interface import Extractor
lazy from .pretrained import audio_encoder, text_encoder
lazy from .pretrained.files import NATIVE_EMBEDDING_MODEL_TYPES, ModelFiles, resolve_model_files
lazy from .pretrained.loading import load_encoder, select_precision

LYRICS_EMBEDDING = "lyrics_embedding"
MODALITIES: dict[str, Literal["audio", "lyrics"]] = {"audio_embedding": "audio", LYRICS_EMBEDDING: "lyrics"}
DEFAULT_MODELS = {"audio": "openai/whisper-tiny", "lyrics": "sentence-transformers/all-MiniLM-L6-v2"}
_model_by_weights_hash: dict[str, str] = {}  # weights hash -> last model name or path seen in this process


def is_pretrained(name: str) -> bool:
    return name.removesuffix(SEGMENTS_SUFFIX) in MODALITIES


def _resolve_files(model: str) -> ModelFiles:
    files = resolve_model_files(model)
    _model_by_weights_hash[files.weights_hash] = files.model_name
    return files


@cache
def _get_encoder(modality: str, model: str, weights_hash: str, precision: str = "int8") -> Callable[..., Any]:
    if (files := _resolve_files(_model_by_weights_hash.get(weights_hash, model))).weights_hash != weights_hash:
        raise ParameterError(
            f"the weights of {to_printable(files.model_name)} have changed; "
            f"pass the original model with `{modality}_model`"
        )
    encoder_class: Any = audio_encoder.AudioEncoder if modality == "audio" else text_encoder.TextEncoder
    return load_encoder(encoder_class, files, precision)


def _compute_embedding(
    modality: str, data: Any, *, model: str, weights: str, precision: str = "int8", **options: bool
) -> Any:
    return _get_encoder(modality, model, weights, precision)(data, **options)


def restore_extractor(feature_set: FeatureSet) -> Extractor:
    """Return the extractor for a set that a store or a model declares. No file is read until `prepare` is called."""
    modality, stored_parameters = MODALITIES[feature_set.name], feature_set.parameters
    parameters: dict[str, Any] = {
        name: stored_parameters[name] for name in ("model", "weights", "precision") if name in stored_parameters
    }
    return Extractor(
        *(
            feature_set.name,
            partial(_compute_embedding, modality),
            modality,
            feature_set.values,
            stored_parameters["needs"],
            1,
        ),
        *(stored_parameters["sample_rate"], stored_parameters["pooling"], EMBEDDING, parameters),
        batched=modality == "audio",
        prepare=partial(
            _get_encoder,
            modality,
            stored_parameters["model"],
            stored_parameters["weights"],
            stored_parameters.get("precision", "int8"),
        ),
    )


def create_extractor(name: str, model: str | None = None) -> Extractor:
    """Create the extractor for the set `name`. Download the model if it is not cached."""
    modality = MODALITIES[name]
    files = _resolve_files(model or DEFAULT_MODELS[modality])
    config, sample_rate = files.config, files.sample_rate
    uses_native_embedding = config.get("model_type") in NATIVE_EMBEDDING_MODEL_TYPES
    is_clap = config.get("model_type") == "clap"
    embedding_size = config.get("projection_dim") if is_clap else config.get("hidden_size") or config.get("d_model")
    if not isinstance(embedding_size, int) or bool(sample_rate) != (modality == "audio"):
        raise ParameterError(
            f"{to_printable(files.model_name)} is not a model for {modality}; try {DEFAULT_MODELS[modality]}"
        )
    feature_set = FeatureSet(
        name,
        modality,
        generate_numbered_names("value", embedding_size),
        parameters={"model": files.model_name, "weights": files.weights_hash},
    )
    input_parameters: dict[str, Any] = {"needs": "text", "sample_rate": None, "pooling": None}
    if sample_rate:
        feature_set = (
            feature_set
            if uses_native_embedding
            else replace(feature_set, values=combine_names(("mean", "deviation"), feature_set.values))
        )
        input_parameters = {"needs": "waveform", "sample_rate": sample_rate, "pooling": "mean"}
    if uses_native_embedding or select_precision() != "int8":  # a set without a recorded precision is int8
        input_parameters["precision"] = "float32"
    return restore_extractor(replace(feature_set, parameters=feature_set.parameters | input_parameters))
