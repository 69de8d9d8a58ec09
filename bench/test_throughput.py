"""The workloads of `mmengine bench`, compared with the peer libraries."""

import os
import tempfile
from functools import partial
from pathlib import Path

import audioflux
import av
import librosa
import music
import numba
import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from mmengine_music.cli.process import tune_interpreter
from mmengine_music.constants import DEFAULT_SETS
from mmengine_music.engine.bench import baselines, workloads
from mmengine_music.engine.bench.workloads import AUDIO_UNIT, LYRICS_UNIT, Workload
from mmengine_music.kernels import fft
from mmengine_music.kernels.lanes import LANE_COUNT

tune_interpreter()  # as the `mmengine` command does; it also applies to the peers
SCALE = 3  # each run takes seconds, and the table has about 60,000 songs
TEMP_DIRECTORY = tempfile.TemporaryDirectory()
FILES = workloads.generate_files(Path(TEMP_DIRECTORY.name), 2, SCALE)
# The environment variable LYRICS may name a table or a directory of real lyrics.
TEXTS = workloads.sample_inputs([os.environ["LYRICS"]])[1] if "LYRICS" in os.environ else workloads.generate_lyrics()
SONGS = music.load_songs(3)
MONO = SONGS[0].mean(axis=1)


def compute_mel_spectrogram(samples, rate):
    return librosa.feature.melspectrogram(y=samples, sr=rate, n_fft=1024, hop_length=512, n_mels=24)


@numba.njit
def compute_power_spectra(samples, plan, powers):
    hop_length = len(plan[0]) // 2
    last_start = len(samples) - 2 * hop_length
    for start in range(0, last_start, LANE_COUNT * hop_length):
        fft.compute_power_spectra(samples, start, hop_length, last_start, plan, powers)


def build_peer_workloads():
    bark = audioflux.BFT(
        num=24,
        radix2_exp=10,
        samplate=44100,
        slide_length=512,
        scale_type=audioflux.type.SpectralFilterBankScaleType.BARK,
        data_type=audioflux.type.SpectralDataType.POWER,
    )
    for name, samples in workloads.to_mono(SONGS[0]).items():
        yield Workload(f"audioFlux/{name}", len(samples) / 44100, AUDIO_UNIT, partial(bark.bft, samples, result_type=1))
    path = FILES["mp3"][0]
    yield Workload(
        "librosa/mp3",
        baselines.decode_file(path),
        AUDIO_UNIT,
        lambda: compute_mel_spectrogram(*librosa.load(path, sr=None)),
    )
    yield Workload("CountVectorizer", len(TEXTS), LYRICS_UNIT, lambda: CountVectorizer().fit_transform(TEXTS))


def decode_with_ffmpeg(path):
    with av.open(path) as container:
        for _ in container.decode(audio=0):
            pass


def compute_librosa_features(path):
    """librosa's counterparts of `timbre`, `key` and `tempo`, on one shared STFT. It has none for the other sets."""
    samples, rate = librosa.load(path)
    magnitudes = np.abs(librosa.stft(samples))
    levels = librosa.power_to_db(librosa.feature.melspectrogram(S=(powers := magnitudes**2), sr=rate))
    return (
        librosa.feature.mfcc(S=levels),
        librosa.feature.spectral_contrast(S=magnitudes, sr=rate),
        librosa.feature.chroma_stft(S=powers, sr=rate),
        librosa.feature.tempo(onset_envelope=librosa.onset.onset_strength(S=levels), sr=rate),
    )


def build_clip_workloads(kbps):
    clip_directory = Path(TEMP_DIRECTORY.name, f"{kbps}")
    originals = music.write_mp3_clips(clip_directory, SONGS, kbps)
    paths = [*map(str, originals), *(copy for path in originals for copy in workloads.create_copies(path, 3))]
    extract = partial(workloads.extract_to_store, [str(clip_directory)], Path(TEMP_DIRECTORY.name), DEFAULT_SETS)
    runs = {
        "FFmpeg": lambda: list(map(decode_with_ffmpeg, paths)),
        "threads 1": extract,
        "threads 2": partial(extract, 2),
    }
    for name, run in runs.items():
        yield Workload(f"mp3 clips at {kbps}/{name}", workloads.CLIP_SECONDS * len(paths), AUDIO_UNIT, run)
    yield Workload(
        f"mp3 clips at {kbps}/librosa",
        workloads.CLIP_SECONDS * len(originals),
        AUDIO_UNIT,
        lambda: list(map(compute_librosa_features, originals)),
    )


ALL_WORKLOADS = [
    *workloads.build_memory_workloads(SONGS[0]),
    *build_peer_workloads(),
    *workloads.build_lyrics_workloads(TEXTS, Path(TEMP_DIRECTORY.name), (1, 2), SCALE),
    *build_clip_workloads(128),
    *workloads.build_file_workloads(FILES, Path(TEMP_DIRECTORY.name), (1, 2)),
]


def test_fft(measure_workload):
    run = partial(
        compute_power_spectra, MONO, fft.create_fft_plan(np.hanning(1024)), fft.allocate_aligned_zeros(513, LANE_COUNT)
    )
    measure_workload(Workload("fft/power spectra", music.SONG_SECONDS, AUDIO_UNIT, run))


@pytest.mark.parametrize("name", ["pyFFTW/power spectra", "pyFFTW/transform alone", "Essentia/stereo song"])
def test_peer_process(measure_workload, peer_process, name):
    run = peer_process.prepare_workload(name, SONGS[0] if "stereo" in name else MONO)
    measure_workload(Workload(name, music.SONG_SECONDS, AUDIO_UNIT, run))


@pytest.mark.parametrize("workload", ALL_WORKLOADS, ids=lambda workload: workload.name)
def test_throughput(measure_workload, workload):
    measure_workload(workload)
