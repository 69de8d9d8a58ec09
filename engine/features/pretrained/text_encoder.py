"""A text encoder's last hidden states, pooled over all of a song's distinct lines."""

import threading
from itertools import batched

import numpy as np
import torch
import transformers

from .files import ModelFiles
from .loading import SAFE_LOAD_OPTIONS, load_model, run_single_threaded

# Chunks are short because sentence models are trained on short texts, and attention is quadratic in the length.
_TOKENS_PER_CHUNK, _CHUNKS_PER_BATCH = 126, 16


class TextEncoder:
    def __init__(self, files: ModelFiles, precision: str) -> None:
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(files.directory, **SAFE_LOAD_OPTIONS)
        # If the tokenizer files are missing, Transformers creates a tokenizer with only the special tokens.
        if len(self._tokenizer) <= len(self._tokenizer.added_tokens_decoder) + 1:
            raise ValueError("no tokenizer files")
        self._model, self._tokenizer_lock, self._pooling = load_model(files, precision), threading.Lock(), files.pooling
        probe_encoding = self._tokenizer("a", return_special_tokens_mask=True)
        text_indices = np.flatnonzero(np.array(probe_encoding["special_tokens_mask"]) == 0)
        self._start_tokens = probe_encoding["input_ids"][: text_indices[0]]
        self._end_tokens = probe_encoding["input_ids"][text_indices[-1] + 1 :]
        self("a")  # fail early if the model cannot run

    def _tokenize(self, text: str) -> list[int]:
        text = text.lower() if self._pooling.is_lower_case else text
        with self._tokenizer_lock:
            return self._tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids

    def _sum_chunk_embeddings(self, chunks: tuple[list[int], ...], skipped_count: int) -> torch.Tensor:
        """Return the sum of the chunks' embeddings, each weighted by its token count minus `skipped_count`."""
        device = self._model.device
        lengths = torch.tensor(list(map(len, chunks)), device=device)
        padded_chunks = [
            chunk + [self._tokenizer.pad_token_id or 0] * (len(chunks[0]) - len(chunk)) for chunk in chunks
        ]
        mask = torch.arange(len(chunks[0]), device=device) < lengths[:, None]
        states = self._model(input_ids=torch.tensor(padded_chunks, device=device), attention_mask=mask.long())[0]
        mask[:, :skipped_count] = False
        match self._pooling.mode:
            case "mean":
                return states[mask].sum(dim=0)
            case "cls":
                pooled_states = states[:, skipped_count]
            case "lasttoken":
                pooled_states = states[torch.arange(len(chunks)), lengths - 1]
            case _:
                pooled_states = states.masked_fill(~mask[..., None], -torch.inf).amax(dim=1)
        return (pooled_states * (lengths - skipped_count)[:, None]).sum(dim=0)

    def __call__(self, text: str, *, is_query: bool = False) -> np.ndarray:
        prefix = self._pooling.query_prefix if is_query else self._pooling.document_prefix
        prefix_token_count = len(self._tokenize(prefix.rstrip())) if prefix else 0
        tokens = self._tokenize(prefix + "\n".join(dict.fromkeys(filter(None, text.splitlines()))))
        leading_tokens, tokens = [*self._start_tokens, *tokens[:prefix_token_count]], tokens[prefix_token_count:]
        parts = np.array_split(np.array(tokens, int), max(-(-len(tokens) // _TOKENS_PER_CHUNK), 1))
        chunks = [[*leading_tokens, *part.tolist(), *self._end_tokens] for part in parts]
        skipped_count = 0 if self._pooling.includes_prefix or not prefix else len(leading_tokens)
        with run_single_threaded():
            batch_sums = [
                self._sum_chunk_embeddings(batch, skipped_count)
                for batch in batched(chunks, _CHUNKS_PER_BATCH, strict=False)
            ]
            return (
                (torch.stack(batch_sums).sum(dim=0) / sum(len(chunk) - skipped_count for chunk in chunks)).cpu().numpy()
            )
