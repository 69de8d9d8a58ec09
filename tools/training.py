"""Data loading and the training loop, shared by `train_tempo.py` and `train_key.py`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
import torch

from mmengine_music.engine.audio.networks import WEIGHTS_DIRECTORY

FRAME_SIZE, SEGMENT_SAMPLE_COUNT = 512, 2**17  # at 22,050 Hz
HELD_OUT_COUNT = 200


def load_features_and_targets(
    directory: str, compute_features: Callable[[np.ndarray], np.ndarray]
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return `compute_features` of each song's segments, and each song's BPM, tonic and mode."""
    paths = sorted(Path(directory).glob("*.wav"))
    songs = (
        soundfile.read(path, 4 * SEGMENT_SAMPLE_COUNT, dtype="float32")[0].reshape(-1, SEGMENT_SAMPLE_COUNT)
        for path in paths
    )
    inputs = np.array([[compute_features(segment) for segment in song] for song in songs])
    return torch.tensor(inputs), torch.tensor([[int(part) for part in path.stem.split("_")[1:]] for path in paths])


def train_network(
    network: torch.nn.Module,
    compute_loss: Callable[[torch.Tensor], torch.Tensor],
    song_count: int,
    epoch_count: int,
    learning_rate: float,
    weight_decay: float,
) -> None:
    """`compute_loss` receives the song indices of a batch. The last `HELD_OUT_COUNT` songs are excluded."""
    batch_count = (song_count - HELD_OUT_COUNT) // 16
    optimiser = torch.optim.AdamW(network.parameters(), learning_rate, weight_decay=weight_decay)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimiser, learning_rate, total_steps=epoch_count * batch_count)
    for _ in range(epoch_count):
        for batch_indices in torch.randperm(song_count - HELD_OUT_COUNT)[: 16 * batch_count].view(batch_count, -1):
            optimiser.zero_grad()
            compute_loss(batch_indices).backward()
            optimiser.step()
            scheduler.step()
    network.eval()


def save_weights(name: str, **weights: torch.Tensor) -> None:
    WEIGHTS_DIRECTORY.mkdir(exist_ok=True)
    np.savez(WEIGHTS_DIRECTORY / f"{name}.npz", **{key: values.detach().numpy() for key, values in weights.items()})
