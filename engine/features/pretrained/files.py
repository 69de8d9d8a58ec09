"""Lookup of a model's files, in a local directory or in the Hugging Face hub cache."""

import json
import os
from dataclasses import astuple, dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import xxhash
lazy from huggingface_hub import errors, snapshot_download

from ...base.errors import MusicError, ParameterError, to_printable
from ...base.hashing import hash_whole_file
from ...base.log import logger
from ...base.raw_files import open_regular_file
from .pooling_config import MEAN_POOLED_MODELS, PoolingConfig, load_pooling_config, read_json

# Settings, vocabularies and safetensors: no file that is unpickled or executed.
_ALLOW_PATTERNS = ["*.json", "*.txt", "*.model", "model*.safetensors"]
# Numbered subdirectories are not ignored, because they contain the pooling configuration.
_IGNORE_PATTERNS = [
    "[!0-9]*/*",
    "*/*.txt",
    "*/*.safetensors",
    "*.fp??.*",
    "*.fp??-*",
]
# Model types that are trained on music, whose native embedding is used instead of hidden states.
NATIVE_EMBEDDING_MODEL_TYPES = (
    "audio-spectrogram-transformer",
    "clap",
)


@dataclass(frozen=True)
class ModelFiles:
    model_name: str  # the hub name, or the directory's absolute path
    directory: Path
    config: dict[str, Any]
    sample_rate: int | None  # None for a text model
    weights_hash: str  # hash of the weights and of any configuration that changes the values
    pooling: PoolingConfig


def _fetch_from_hub(model_name: str) -> Path:
    def fetch_snapshot(*, local_files_only: bool) -> Path:
        patterns: dict[str, Any] = {"allow_patterns": _ALLOW_PATTERNS, "ignore_patterns": _IGNORE_PATTERNS}
        return Path(snapshot_download(model_name, local_files_only=local_files_only, **patterns))

    cached_directory = None
    try:
        if any((directory := fetch_snapshot(local_files_only=True)).glob("*.safetensors")):
            if not (directory / "modules.json").exists() or any(directory.glob("*_Pooling/config.json")):
                return directory
            cached_directory = directory
    except errors.HFValidationError as error:
        raise ParameterError(
            f"{to_printable(model_name)} is neither a directory nor a model name, such as openai/whisper-tiny"
        ) from error
    except OSError:
        pass  # the model is not cached
    if not cached_directory:
        logger.warning("Downloading %s from the Hugging Face hub to the local cache.", model_name)
    try:
        return fetch_snapshot(local_files_only=False)
    except Exception as error:  # the hub client also raises its HTTP library's exceptions
        if cached_directory and model_name in MEAN_POOLED_MODELS:
            return cached_directory
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        if getattr(response, "status_code", None) in (401, 403, 404):
            raise ParameterError(
                f"{model_name} is neither a directory nor an accessible model on the Hugging Face hub; check the name"
            ) from error
        cause = error.__cause__ or error
        is_offline = isinstance(error, errors.LocalEntryNotFoundError) and response is None
        hint = (
            "connect to the network, or pass a directory that contains the model"
            if is_offline
            else "pass a directory that contains the model"
        )
        if isinstance(cause, OverflowError):
            hint = "set HF_HUB_ETAG_TIMEOUT and HF_HUB_DOWNLOAD_TIMEOUT to fewer seconds, such as 300"
        detail = to_printable(str(cause).partition("\n")[0])
        raise MusicError(f"{model_name} cannot be downloaded ({type(cause).__name__}: {detail}); {hint}") from error


@cache
def _hash_files(file_stats: tuple[tuple[Path, int, int], ...]) -> str:
    """Hash the files. `file_stats` holds each file's (path, size, mtime), so a modification invalidates the cache."""
    digest = xxhash.xxh3_128()
    for path, _, _ in file_stats:
        with open_regular_file(os.path.realpath(path)) as file:
            digest.update(hash_whole_file(file).encode())
    return digest.hexdigest()


def resolve_model_files(model_name: str) -> ModelFiles:
    if not all(map(find_spec, ("torch", "transformers"))):
        raise ParameterError(
            "pretrained models need PyTorch and Transformers; install mmengine-music with its `pretrained` extra"
        )
    is_directory = os.path.isdir(model_name)
    directory = Path(model_name := os.path.abspath(model_name)) if is_directory else _fetch_from_hub(model_name)
    if not (weight_paths := sorted(directory.glob("model*.safetensors"))):
        raise ParameterError(
            f"{to_printable(model_name)} has no model.safetensors, the only supported weights format; "
            "choose another model"
        )
    try:
        config = dict(json.loads((directory / "config.json").read_bytes()))
        processor_config = read_json(
            directory / "processor_config.json", {}
        )  # Transformers 5 saves the input settings here
        input_config = processor_config.get("feature_extractor") or processor_config.get("audio_processor")
        sample_rate = dict(input_config or read_json(directory / "preprocessor_config.json", {})).get("sampling_rate")
    except (OSError, ValueError, TypeError) as error:
        raise ParameterError(
            f"{to_printable(model_name)} has no readable config.json; pass a Transformers model"
        ) from error
    try:
        pooling = PoolingConfig() if sample_rate else load_pooling_config(directory, model_name)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ParameterError(f"{to_printable(model_name)} cannot be used ({error}); choose another model") from error
    digest = _hash_files(tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in weight_paths))
    if pooling != PoolingConfig() or config.get("do_stable_layer_norm"):
        digest = xxhash.xxh3_128_hexdigest(f"{digest}{astuple(pooling)}".encode())
    return ModelFiles(model_name, directory, config, sample_rate, digest, pooling)
