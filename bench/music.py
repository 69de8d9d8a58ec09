"""Real music for benchmarks: Debian's wesnoth-1.16-music, or the directory in the environment variable MUSIC."""

import os
from pathlib import Path

import numpy as np
import pytest
import soundfile

from mmengine_music.engine.bench.workloads import CLIP_SECONDS

RATE, SONG_SECONDS = 44100, 240
MUSIC_DIRECTORY = Path(os.environ.get("MUSIC", "/usr/share/games/wesnoth"))


def load_songs(count):
    """Read the first four minutes of the first `count` stereo 44.1 kHz tracks that are at least that long."""
    paths = sorted(path for path in MUSIC_DIRECTORY.rglob("*") if path.suffix in (".ogg", ".flac", ".wav", ".mp3"))
    headers = (soundfile.info(path) for path in paths)
    usable_paths = [
        header.name
        for header in headers
        if (header.samplerate, header.channels) == (RATE, 2) and header.duration > SONG_SECONDS
    ]
    if not usable_paths:
        pytest.exit(f"{MUSIC_DIRECTORY} has no four-minute stereo tracks; install wesnoth-1.16-music, or set MUSIC")
    return [soundfile.read(path, SONG_SECONDS * RATE, dtype="float32")[0] for path in usable_paths[:count]]


def write_mp3_clips(output_directory, songs, kbps):
    """Write `songs` as 30-second clips at a constant bit rate, as in research data sets."""
    output_directory.mkdir()
    for index, clip in enumerate(np.concatenate(songs).reshape(-1, CLIP_SECONDS * RATE, 2)):
        level = (320 - kbps) / (320 - 32)  # libsndfile takes the bit rate as a compression level
        soundfile.write(output_directory / f"{index}.mp3", clip, RATE, bitrate_mode="CONSTANT", compression_level=level)
    return sorted(output_directory.iterdir())
