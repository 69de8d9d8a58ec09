"""Frame features, compared with librosa, torchaudio and audioFlux."""

import os
import tempfile
from functools import partial
from pathlib import Path

import audioflux
import librosa
import music
import numpy as np
import pytest
import soundfile
import soxr
import torch
import torchaudio
from threadpoolctl import threadpool_limits

import mmengine_music as mm
from mmengine_music.engine.bench.workloads import AUDIO_UNIT, CLIP_SECONDS, Workload, create_copies

SONGS = music.load_songs(3)
MEL_SETTINGS = (22050, 2048, 512, 128), (44100, 1024, 512, 128), (16000, 512, 256, 96), (16000, 400, 160, 80)
SECONDS_BY_SIZE = {"song": music.SONG_SECONDS, "clip": CLIP_SECONDS, "1 s": 1}
STORED_SONG_COUNT, CROP_FRAMES = 10_000, 256


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield


def build_mel_workloads(rate, n_fft, hop_length, n_mels):
    options = {"n_fft": n_fft, "hop_length": hop_length, "n_mels": n_mels}
    extractor = mm.MelSpectrogram(sample_rate=rate, **options)
    transform = torchaudio.transforms.MelSpectrogram(rate, **options)
    functions = {
        "mmengine": lambda samples: mm.audio_frames(samples, rate, features=extractor),
        "librosa": lambda samples: librosa.feature.melspectrogram(y=samples, sr=rate, **options),
        "torchaudio": lambda samples: transform(torch.from_numpy(samples)),
    }
    if n_fft.bit_count() == 1:  # audioFlux has only powers of two
        types = {
            "scale_type": audioflux.type.SpectralFilterBankScaleType.MEL,
            "data_type": audioflux.type.SpectralDataType.POWER,
        }
        bank = audioflux.BFT(n_mels, n_fft.bit_length() - 1, rate, slide_length=hop_length, **types)
        functions["audioFlux"] = partial(bank.bft, result_type=1)
    song = soxr.resample(SONGS[0].mean(axis=1), music.RATE, rate)
    for size, seconds in SECONDS_BY_SIZE.items():
        for name, function in functions.items():
            yield Workload(
                f"mel {n_fft} {size}/{name}", seconds, AUDIO_UNIT, partial(function, song[-seconds * rate :])
            )


def compute_librosa_descriptors(samples):
    names = (
        "mfcc chroma_stft spectral_centroid spectral_bandwidth spectral_rolloff spectral_flatness spectral_contrast rms"
    )
    return [
        *(getattr(librosa.feature, name)(y=samples) for name in names.split()),
        librosa.feature.zero_crossing_rate(samples),
    ]


def build_descriptor_workloads():
    clip = soxr.resample(SONGS[0][-CLIP_SECONDS * music.RATE :].mean(axis=1), music.RATE, 22050)
    run = partial(mm.audio_frames, clip, 22050, features=[mm.MFCC(), mm.Chromagram(), mm.SpectralDescriptors()])
    yield Workload("descriptors/mmengine", CLIP_SECONDS, AUDIO_UNIT, run)
    yield Workload("descriptors/librosa", CLIP_SECONDS, AUDIO_UNIT, partial(compute_librosa_descriptors, clip))


@pytest.mark.parametrize(
    "workload",
    [
        *(workload for settings in MEL_SETTINGS for workload in build_mel_workloads(*settings)),
        *build_descriptor_workloads(),
    ],
    ids=lambda workload: workload.name,
)
def test_in_memory(measure_workload, workload):
    measure_workload(workload)


@pytest.fixture(scope="module")
def clip_paths(tmp_path_factory):
    originals = music.write_mp3_clips(tmp_path_factory.mktemp("clips") / "128", SONGS, 128)
    return [*originals, *(Path(copy) for path in originals for copy in create_copies(path, 3))]


@pytest.mark.parametrize("name", ["librosa", "threads 1", "threads 2"])
def test_clips(measure_workload, clip_paths, name):
    def run():
        if name == "librosa":
            return [librosa.feature.melspectrogram(y=librosa.load(path)[0]) for path in clip_paths]
        with tempfile.TemporaryDirectory() as store:
            return mm.extract(clip_paths[0].parent, store, features=mm.MelSpectrogram(), threads=int(name[-1]))

    measure_workload(Workload(f"mel clips/{name}", CLIP_SECONDS * len(clip_paths), AUDIO_UNIT, run))


@pytest.fixture(scope="module")
def crop_readers(tmp_path_factory):
    directory, random = tmp_path_factory.mktemp("crops"), np.random.default_rng(0)
    soundfile.write(first := directory / "0.wav", SONGS[0][: 10 * music.RATE : 2, 0], 22050)
    for index in range(1, STORED_SONG_COUNT):
        os.link(first, first.with_stem(str(index)))
    mm.extract(directory, store := tmp_path_factory.mktemp("store"), features=mm.MelSpectrogram(n_mels=64))
    frames = mm.open_store(store).get_frames("0.wav", "mel")
    for index in range(STORED_SONG_COUNT):
        np.save(directory / f"{index}.npy", frames)

    def read_npy_crop(index):
        mapped = np.load(f"{directory}/{index}.npy", mmap_mode="r")
        return np.array(mapped[(start := random.integers(len(mapped) - CROP_FRAMES)) : start + CROP_FRAMES])

    return {
        "FrameDataset": mm.FrameDataset(store, "mel", CROP_FRAMES, label=None).__getitem__,
        "npy files": read_npy_crop,
    }


@pytest.mark.parametrize("name", ["FrameDataset", "npy files"])
def test_crops(measure_workload, crop_readers, name):
    indices = np.random.default_rng(0).permutation(STORED_SONG_COUNT).tolist()
    measure_workload(
        Workload(
            f"crops/{name}", len(indices), "crops/s", lambda: [len(crop_readers[name](index)) for index in indices]
        )
    )
