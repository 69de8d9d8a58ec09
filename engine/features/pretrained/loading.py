"""Loading of models into PyTorch, and single-threaded inference."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch
import transformers

from ...base.errors import ParameterError, to_printable
from .files import ModelFiles

SAFE_LOAD_OPTIONS: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_encoder_cache: dict[tuple[Any, str, str], Any] = {}
_load_lock = threading.Lock()


def _get_accelerator() -> torch.device | None:
    return torch.accelerator.current_accelerator(check_available=True)


def select_precision() -> str:
    """Return "int8" if models run on the CPU and PyTorch can quantize them, or else "float32"."""
    with suppress(ValueError), _suppress_output():
        quantize_model(torch.nn.Sequential(torch.nn.Linear(8, 8)))
        return "float32" if _get_accelerator() else "int8"
    return "float32"


def load_model(files: ModelFiles, precision: str) -> Any:
    """Load the model without its decoder. Raise `ValueError` for missing weights, which would get random values."""
    model, loading_info = transformers.AutoModel.from_pretrained(
        files.directory, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **SAFE_LOAD_OPTIONS
    )
    unused_modules = "pooler", "masked_spec_embed"
    if missing_keys := [
        name for name in loading_info["missing_keys"] if not any(part in name for part in unused_modules)
    ]:
        raise ValueError(f"missing weight {min(missing_keys)}")
    encoder = (model.get_encoder() if model.config.is_encoder_decoder else model).eval()
    return quantize_model(encoder) if precision == "int8" else encoder.to(_get_accelerator() or "cpu")


def quantize_model(model: Any) -> Any:
    """Quantize the linear layers to int8, which halves their CPU time.

    The activation scale is computed per batch, so a batch must not mix songs.
    """
    # WavLM's attention reads its layers' weights directly, which a quantized layer does not allow.
    is_wavlm = getattr(getattr(model, "config", None), "model_type", None) == "wavlm"
    layer_names = [
        name
        for name, layer in model.named_modules()
        if type(layer) is torch.nn.Linear and not (is_wavlm and ".attention." in name)
    ]
    try:
        qconfig_by_layer = dict.fromkeys(layer_names, torch.ao.quantization.per_channel_dynamic_qconfig)
        return torch.ao.quantization.quantize_dynamic(model, qconfig_by_layer, inplace=True)
    except (AttributeError, RuntimeError, ImportError) as error:
        raise ValueError("the stored values need int8 quantization, which this PyTorch build lacks") from error


@contextmanager
def _suppress_output() -> Iterator[None]:
    transformers_logging = transformers.logging
    verbosity, has_progress_bars = transformers_logging.get_verbosity(), transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if has_progress_bars:
            transformers_logging.enable_progress_bar()


def load_encoder[Encoder](
    encoder_class: Callable[[ModelFiles, str], Encoder], files: ModelFiles, precision: str
) -> Encoder:
    """Return the encoder, which is loaded once per process and shared by all threads."""
    with _load_lock:
        if (encoder_class, files.weights_hash, precision) not in _encoder_cache:
            try:
                with _suppress_output(), run_single_threaded():
                    _encoder_cache[encoder_class, files.weights_hash, precision] = encoder_class(files, precision)
            except Exception as error:  # Transformers raises many exception types
                error_summary = str(error).strip().partition("\n")[0][:200]
                raise ParameterError(
                    f"{to_printable(files.model_name)} cannot be used ({error_summary}); choose another model"
                ) from error
        return _encoder_cache[encoder_class, files.weights_hash, precision]


@contextmanager
def run_single_threaded() -> Iterator[None]:
    """Set PyTorch's thread-local thread count to 1, because songs are already processed in parallel."""
    previous_thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.no_grad():
            yield
    finally:
        torch.set_num_threads(previous_thread_count)
