"""Synthesize the audio of examples/: one song for each lyrics file, in the style named by its directory."""

import zlib
from pathlib import Path

from mmengine_music.engine.bench.synthesis import synthesize_music, write_audio

DURATION_SECONDS, SAMPLE_RATE = 18, 22050

if __name__ == "__main__":
    for lyrics_path in sorted((Path(__file__).parent.parent / "examples").glob("*/*.txt")):
        samples = synthesize_music(
            DURATION_SECONDS, SAMPLE_RATE, lyrics_path.parent.name, seed=zlib.crc32(lyrics_path.stem.encode())
        ).mean(axis=1, keepdims=True)
        tags = {"title": lyrics_path.stem.replace("-", " ").title(), "genre": lyrics_path.parent.name.title()}
        write_audio(lyrics_path.with_suffix(".mp3"), samples, ("mp3", "libmp3lame", SAMPLE_RATE, "fltp"), tags)
