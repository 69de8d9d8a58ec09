"""Train the tempo network on the songs from `render_songs.py`, and write engine/audio/data/tempo.npz.

    python tools/train_tempo.py SONG_DIRECTORY

Requires PyTorch. `TempoNetwork` reimplements what `kernels/onsets.py` and `engine/audio/tempo.py` compute.
"""

import sys

import numpy as np
import torch
from torch import nn
from torch.nn.functional import interpolate, pad
from training import FRAME_SIZE, HELD_OUT_COUNT, load_features_and_targets, save_weights, train_network

from mmengine_music.engine.audio import tempo, transforms
from mmengine_music.engine.audio.psychoacoustics import FRAMES_PER_SEGMENT
from mmengine_music.kernels.onsets import (
    BAND_COUNT,
    BAND_POWER_FLOOR,
    COMPRESSION,
    FIRST_LAYER_TAP_COUNT,
    SECOND_LAYER_TAP_COUNT,
)

ONSET_UNIT_COUNT, CURVE_COUNT, COMB_COUNT, MIX_UNIT_COUNT = 16, 6, 48, 32
COMB_INPUT_COUNT = CURVE_COUNT * len(tempo.RATIOS)
CANDIDATE_BPMS = torch.tensor(tempo.CANDIDATES, dtype=torch.float32)
FLOOR_LAGS = torch.tensor(tempo.FLOOR_LAGS)
FLOOR_WEIGHTS = torch.tensor(tempo.FLOOR_WEIGHTS)
CEILING_WEIGHTS = torch.tensor(tempo.CEILING_WEIGHTS)


class TempoNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.onset_layer = nn.Conv1d(BAND_COUNT, ONSET_UNIT_COUNT, FIRST_LAYER_TAP_COUNT, padding="same")
        self.curve_layer = nn.Conv1d(ONSET_UNIT_COUNT, CURVE_COUNT, SECOND_LAYER_TAP_COUNT, padding="same", bias=False)
        self.dropout = nn.Dropout(0.1)
        self.comb_layer = nn.Linear(COMB_INPUT_COUNT, COMB_COUNT)
        self.octave_layer = nn.Linear(1, COMB_COUNT, False)
        self.mix_layer = nn.Linear(COMB_COUNT, MIX_UNIT_COUNT)
        self.score_layer = nn.Linear(MIX_UNIT_COUNT, 1, False)

    def forward(self, songs: torch.Tensor) -> torch.Tensor:
        powers = songs.flatten(0, 1)
        means = powers.mean(2, keepdim=True)
        levels = torch.log2(1 + COMPRESSION * powers / (means + BAND_POWER_FLOOR * means.mean(1, keepdim=True) + 1e-9))
        curves = self.curve_layer(self.onset_layer(pad(levels.diff(), (1, 0)).relu()).relu())
        spectra = torch.fft.rfft(curves - curves.mean(2, keepdim=True), 900)
        autocorrelation = torch.fft.irfft(spectra.real**2 + spectra.imag**2)[..., : tempo.LAG_COUNT] / (
            FRAMES_PER_SEGMENT - torch.arange(tempo.LAG_COUNT)
        )
        autocorrelation = (autocorrelation / (autocorrelation[..., :1] + 1e-6)).unflatten(0, songs.shape[:2]).mean(1)
        combs = (
            (autocorrelation[..., FLOOR_LAGS] * FLOOR_WEIGHTS + autocorrelation[..., FLOOR_LAGS + 1] * CEILING_WEIGHTS)
            .transpose(1, 2)
            .flatten(2)
        )
        combs = combs / (combs.pow(2).mean((1, 2), keepdim=True).sqrt() + 0.02)
        hidden_activations = self.comb_layer(self.dropout(combs)) + self.octave_layer(
            torch.tensor(tempo.OCTAVES)[:, None]
        )
        return self.score_layer(self.mix_layer(hidden_activations.relu()).relu())[..., 0]


def augment_batch(songs: torch.Tensor) -> tuple[torch.Tensor, float]:
    """Time-stretch three segments, add another song and noise, and zero the top bands. Also return the speed factor."""
    song_powers, frame_count = songs.transpose(1, 2).flatten(2), 3 * FRAMES_PER_SEGMENT
    source_frame_count = int(frame_count * np.exp(np.random.uniform(-0.07, 0.07)))
    powers = interpolate(
        song_powers[..., np.random.randint(song_powers.shape[2] - source_frame_count) :][..., :source_frame_count],
        frame_count,
        mode="linear",
    )
    background_song = interpolate(song_powers.roll(1, 0)[..., :700], frame_count, mode="linear")
    mix_gain, noise_gain, gain_jitter = torch.rand(3, len(songs), 1, 1) * 0.5
    background = 4 * mix_gain**3 * background_song / (background_song.mean(2, keepdim=True) + 1e-9) + 2 * noise_gain**2
    band_indices = torch.arange(BAND_COUNT)[:, None]
    powers = (powers + background * powers.mean(2, keepdim=True)) * (
        band_indices < torch.randint(18, 34, (len(songs), 1, 1))
    )
    powers = powers * torch.exp(torch.randn_like(powers) * 1.5 * gain_jitter / (1 + band_indices / 4) ** 0.5)
    return powers.unflatten(2, (3, FRAMES_PER_SEGMENT)).transpose(1, 2), source_frame_count / frame_count


def main(directory: str) -> None:
    torch.manual_seed(0)
    np.random.seed(0)
    songs, labels = load_features_and_targets(
        directory,
        lambda samples: transforms.compute_band_powers(samples, FRAME_SIZE, FRAMES_PER_SEGMENT, keep_spectra=False)[0][
            :BAND_COUNT, :-1
        ],
    )
    network = TempoNetwork()

    def compute_loss(batch_indices: torch.Tensor) -> torch.Tensor:
        powers, speed_factor = augment_batch(songs[batch_indices])
        distances = torch.log(CANDIDATE_BPMS / (speed_factor * labels[batch_indices, :1])) / 0.01
        return nn.functional.cross_entropy(network(powers), (-0.5 * distances**2).softmax(1))

    train_network(network, compute_loss, len(songs), epoch_count=10, learning_rate=4e-3, weight_decay=0.05)
    predicted_bpm = CANDIDATE_BPMS[network(songs[-HELD_OUT_COUNT:]).argmax(1)]
    print(f"{((predicted_bpm / labels[-HELD_OUT_COUNT:, 0] - 1).abs() < 0.04).float().mean():.1%} held-out accuracy")
    # The kernel reads inputs in blocks of six, so five zero inputs pad the block of the octave input.
    save_weights(
        "tempo",
        onsets=network.onset_layer.weight,
        onset_biases=network.onset_layer.bias,
        curves=network.curve_layer.weight,
        combs=torch.cat([pad(network.comb_layer.weight, (0, 5)), network.octave_layer.weight], 1).T,
        comb_biases=network.comb_layer.bias,
        mix=network.mix_layer.weight.T,
        mix_biases=network.mix_layer.bias,
        score=network.score_layer.weight[0],
    )


if __name__ == "__main__":
    main(sys.argv[1])
