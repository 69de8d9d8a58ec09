"""Embeddings of audio segments.

For a speech encoder, the embedding is the mean and deviation over time of the middle layer's hidden states. Later
layers encode words, and add no musical information. A model trained on music returns its native embedding.
"""

import numpy as np
import torch
import transformers
from torch.nn.functional import gelu

from .files import NATIVE_EMBEDDING_MODEL_TYPES, ModelFiles
from .loading import SAFE_LOAD_OPTIONS, load_model, run_single_threaded


class AudioEncoder:
    def __init__(self, files: ModelFiles, precision: str) -> None:
        self._feature_extractor = transformers.AutoFeatureExtractor.from_pretrained(
            files.directory, **SAFE_LOAD_OPTIONS
        )
        self._model, self._model_type = load_model(files, precision), files.config.get("model_type")
        if self._model_type not in NATIVE_EMBEDDING_MODEL_TYPES:
            encoder = self._model if self._model_type == "whisper" else self._model.encoder
            encoder.layers = encoder.layers[: max(len(encoder.layers) // 2, 1)]
            if files.config.get("do_stable_layer_norm"):  # the final layer norm applies only to the last layer
                encoder.layer_norm = torch.nn.Identity()
            if getattr(self._model, "adapter", None) is not None:
                raise ValueError("adapter layers are not supported")
        self(np.zeros((1, self._feature_extractor.sampling_rate), np.float32))  # fail early if the model cannot run

    def _compute_native_embedding(self, segment: np.ndarray) -> torch.Tensor:
        inputs = self._feature_extractor(
            segment, sampling_rate=self._feature_extractor.sampling_rate, return_tensors="pt"
        )
        forward = self._model.get_audio_features if self._model_type == "clap" else self._model
        return forward(**inputs.to(self._model.device)).pooler_output

    def _compute_hidden_states(self, segment: np.ndarray) -> torch.Tensor:
        options = {"sampling_rate": self._feature_extractor.sampling_rate, "padding": "longest", "return_tensors": "pt"}
        inputs, model = self._feature_extractor(segment, **options).to(self._model.device), self._model
        if self._model_type != "whisper":
            return model(**inputs).last_hidden_state
        # Whisper's `forward` accepts only audio padded to 30 seconds.
        states = gelu(model.conv2(gelu(model.conv1(inputs["input_features"])))).transpose(1, 2)
        states = states + model.embed_positions.weight[: states.shape[1]]
        for layer in model.layers:
            states = layer(states, None)
        return states

    def __call__(self, segments: np.ndarray) -> np.ndarray:
        """Embed each segment in a separate batch, so that its values do not depend on the other segments."""
        with run_single_threaded():
            if self._model_type in NATIVE_EMBEDDING_MODEL_TYPES:
                return torch.cat(list(map(self._compute_native_embedding, segments))).cpu().numpy()
            states = torch.cat(list(map(self._compute_hidden_states, segments)))
            means = states.mean(dim=1, keepdim=True)
            deviations = (states - means).square_().mean(dim=1).sqrt_()
            return torch.cat([means[:, 0], deviations], dim=1).cpu().numpy()
