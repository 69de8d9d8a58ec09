"""Test input factories and result inspection helpers."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile

import mmengine_music as mm
from mmengine_music.engine.bench.synthesis import FORMATS, synthesize_music, write_audio
from mmengine_music.engine.store.layout import FRAME_REFERENCE, VECTOR

ROOT = Path(__file__).parent.parent
EXAMPLES, DATA = ROOT / "examples", ROOT / "tests" / "data"
COMMAND = [sys.executable, "-m", "mmengine_music.cli"]
VERSE = "I walked the river road at night\nThe mill was dark, I lost the light"
THEMES = {
    "folk": "river valley mill harvest meadow ferry lantern orchard",
    "<b>R&B</b>": "baby honey sugar darling midnight velvet satin slow",
    "$metal$": "iron fire thunder ashes steel grave storm serpent",
}
PLUGIN = """
import pandas  # the CLI blocks this import for mmengine_music and PyArrow, but must allow it for a plugin
import mmengine_music as mm

def helper(samples):
    return abs(samples)

level = mm.Extractor("level", lambda x: [helper(x).mean(), x.std()], modality="audio", values=["mean", "deviation"])
size = mm.Extractor("size", len, modality="lyrics", values=1)
"""
COMMON_WORDS = (
    "the and we you are in of a on my walk see night day home long away again never light road heart time sky"
)


def run_command(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options)


def write_song(path, seconds=2, seed=0, audio_format=None, tags=None):
    """Write synthetic music. `audio_format` is a value of `FORMATS`; by default, the one for `path`'s extension."""
    path.parent.mkdir(parents=True, exist_ok=True)
    audio_format = audio_format or FORMATS[path.suffix[1:].lower()]
    write_audio(path, synthesize_music(seconds, audio_format[2], seed=seed), audio_format, tags)
    return path


def encode_id3_tag(frames):
    body = b"".join(name + len(content).to_bytes(4) + b"\0\0" + content for name, content in frames.items())
    return b"ID3\x03\0\0" + bytes(len(body) >> shift & 127 for shift in (21, 14, 7, 0)) + body


def write_clips(directory, count, seconds=1.1):
    directory.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        noise = np.random.default_rng(index).integers(-3000, 3000, int(seconds * 11025), np.int16)
        soundfile.write(directory / f"{index:03}.flac", noise, 11025)
    return directory


def write_text(path, content=VERSE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, "utf-8")
    return path


def write_table(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def generate_themed_lyrics(label, rng):
    words = [rng.choice((THEMES[label] if rng.random() < 0.15 else COMMON_WORDS).split()) for _ in range(36)]
    return "\n".join(" ".join(words[start : start + 6]) for start in range(0, 36, 6))


def create_labelled_store(directory, song_count=120, is_shuffled=False):
    rng = np.random.default_rng(0)
    labels = [list(THEMES)[index % 3] for index in range(song_count)]
    texts = [generate_themed_lyrics(label, rng) for label in labels]
    song_rows = zip(
        texts,
        rng.permutation(labels) if is_shuffled else labels,
        (f"band {song_index % 30}" for song_index in range(song_count)),
        strict=True,
    )
    mm.extract(write_table(directory / "songs.csv", [("lyrics", "label", "artist"), *song_rows]), directory / "store")
    return directory / "store"


def read_rows(store):
    """Return the rows keyed by id, with vectors and frames as bytes so that NaNs compare equal."""
    arrow_table = (opened_store := mm.open_store(store)).to_arrow()
    stored_rows = arrow_table.to_pylist()
    vector_columns = [field.name for field in arrow_table.schema if field.type == VECTOR]
    for row in stored_rows:
        row.update(
            {name: np.float32(value).tobytes() for name, value in row.items() if name in vector_columns and value}
        )
        for name in (field.name for field in arrow_table.schema if field.type == FRAME_REFERENCE):
            row[name] = row[name] and opened_store.get_frames(row["id"], name).tobytes()
    assert len({row["id"] for row in stored_rows}) == len(stored_rows)
    return {row["id"]: row for row in stored_rows}


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def assert_same_bits(actual, expected):
    assert actual.keys() == expected.keys()
    for name in expected:
        assert actual[name].tobytes() == expected[name].tobytes(), name


def get_outcome_counts(summary):
    counter_names = ("added", "updated", "moved", "unchanged", "failed", "gone", "pruned", "repeated", "incomplete")
    return {name: getattr(summary, name) for name in counter_names if getattr(summary, name)}
