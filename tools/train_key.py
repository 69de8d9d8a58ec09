"""Train the key network on the songs from `render_songs.py`, and write engine/audio/data/key.npz.

    python tools/train_key.py SONG_DIRECTORY

Requires PyTorch. `KeyNetwork` reimplements what `engine/audio/key.py` computes.
"""

import sys

import torch
from torch import nn
from training import FRAME_SIZE, HELD_OUT_COUNT, load_features_and_targets, save_weights, train_network

from mmengine_music.engine.audio.chroma import ROTATIONS, compute_chromagram
from mmengine_music.kernels.pitch import REGISTER_COUNT

HIDDEN_UNIT_COUNT = 16
MINOR_BIAS = -0.3  # the rendered songs are more often minor than popular music is
LOGIT_SCALE = 1.25  # compensates for the underconfidence that label smoothing causes


class KeyNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.chord_layer, self.key_layer = (
            nn.Linear(REGISTER_COUNT * 12, HIDDEN_UNIT_COUNT),
            nn.Linear((REGISTER_COUNT + HIDDEN_UNIT_COUNT) * 12, 2),
        )
        self.dropout = nn.Dropout1d(0.2)

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        frames = frames / (frames.pow(2).mean((2, 3), keepdim=True).sqrt() + 1e-3)
        activations = self.chord_layer(frames[..., ROTATIONS].transpose(2, 3).flatten(3)).relu().transpose(2, 3)
        profile = torch.cat([frames, activations], 2).mean(1)
        profile = profile - profile.mean(2, keepdim=True)
        profile = self.dropout(profile / (profile.pow(2).mean((1, 2), keepdim=True).sqrt() + 1e-3))
        return self.key_layer(profile[..., ROTATIONS].transpose(1, 2).flatten(2)).transpose(1, 2).flatten(1)


def augment_batch(songs: torch.Tensor) -> torch.Tensor:
    """Take every third frame, scale the registers and pitch classes randomly, and add spurious peaks."""
    frames, song_count = songs[:, int(torch.randint(3, ())) :: 3], len(songs)
    frames = frames * torch.exp(
        0.35 * torch.randn(song_count, 1, REGISTER_COUNT, 1) + 0.25 * torch.randn(song_count, 1, REGISTER_COUNT, 12)
    )
    return frames + torch.rand_like(frames) ** 5 * frames.mean((1, 2, 3), keepdim=True) * 4 * torch.rand(
        song_count, 1, 1, 1
    )


def main(directory: str) -> None:
    torch.manual_seed(0)
    songs, labels = load_features_and_targets(
        directory, lambda samples: compute_chromagram(samples, FRAME_SIZE).strengths
    )
    songs, keys, network = songs.flatten(1, 2), labels[:, 1] + 12 * labels[:, 2], KeyNetwork()

    def compute_loss(batch_indices: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(
            network(augment_batch(songs[batch_indices])), keys[batch_indices], label_smoothing=0.1
        )

    train_network(network, compute_loss, len(songs), epoch_count=10, learning_rate=7e-3, weight_decay=0.2)
    is_correct = network(songs[-HELD_OUT_COUNT:]).argmax(1) == keys[-HELD_OUT_COUNT:]
    print(f"{is_correct.float().mean():.1%} held-out accuracy")
    save_weights(
        "key",
        chords=network.chord_layer.weight.view(HIDDEN_UNIT_COUNT, REGISTER_COUNT, 12),
        chord_biases=network.chord_layer.bias,
        keys=LOGIT_SCALE * network.key_layer.weight.view(2, -1, 12),
        key_biases=LOGIT_SCALE * (network.key_layer.bias + torch.tensor([0, MINOR_BIAS])),
    )


if __name__ == "__main__":
    main(sys.argv[1])
