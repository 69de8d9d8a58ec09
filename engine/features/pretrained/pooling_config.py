"""The prefix and pooling configuration of a sentence-transformers model."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_LEGACY_MODES = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
_SUPPORTED_MODES = ("mean", "cls", "max", "lasttoken")
# These models use mean pooling, so a copy that was cached without its pooling file still works offline.
MEAN_POOLED_MODELS = frozenset(
    f"sentence-transformers/{name}"
    for name in ("all-MiniLM-L6-v2", "all-mpnet-base-v2", "paraphrase-multilingual-MiniLM-L12-v2")
)


@dataclass(frozen=True)
class PoolingConfig:
    mode: str = "mean"
    document_prefix: str = ""
    query_prefix: str = ""
    includes_prefix: bool = True
    is_lower_case: bool = False


def read_json(path: Path, default: Any) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else default


def find_pooling_path(directory: Path) -> Path | None:
    """Return the pooling config's path. Raise `ValueError` for a module that would change the embedding's direction."""
    path = None
    for module in read_json(directory / "modules.json", []):
        if (module_type := module["type"].rpartition(".")[2]) == "Pooling":
            path = directory / module["path"] / "config.json"
        elif module_type not in ("Transformer", "Normalize"):
            raise ValueError(f"unsupported module type {module_type}")
    return path


def load_pooling_config(directory: Path, model_name: str) -> PoolingConfig:
    """Load the pooling and prefix configuration. Raise `ValueError` if it is not supported."""
    path = find_pooling_path(directory)
    if path and not path.exists() and model_name not in MEAN_POOLED_MODELS:
        raise ValueError(f"missing file {path.parent.name}/config.json")
    pooling = read_json(path or directory / "1_Pooling" / "config.json", {})
    legacy_flags = [
        key.removeprefix("pooling_mode_") for key in pooling if key.startswith("pooling_mode_") and pooling[key]
    ]
    modes = pooling.get("pooling_mode") or [_LEGACY_MODES.get(flag, flag) for flag in legacy_flags] or "mean"
    if (mode := modes if isinstance(modes, str) else "+".join(modes)) not in _SUPPORTED_MODES:
        raise ValueError(f"unsupported pooling mode {mode}")
    settings = read_json(directory / "config_sentence_transformers.json", {})
    prompts, default_prompt_name = settings.get("prompts") or {}, settings.get("default_prompt_name")
    document_prefix, query_prefix = (
        next(filter(None, map(prompts.get, prompt_names)), "")
        for prompt_names in ((default_prompt_name, "document", "passage", "corpus"), ("query", default_prompt_name))
    )
    is_lower_case = bool(read_json(directory / "sentence_bert_config.json", {}).get("do_lower_case"))
    includes_prefix = pooling.get("include_prompt", True) or not (document_prefix or query_prefix)
    return PoolingConfig(mode, document_prefix, query_prefix, includes_prefix, is_lower_case)
