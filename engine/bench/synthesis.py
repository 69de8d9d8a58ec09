"""Synthetic music and lyrics, for benchmarks and for the bundled examples."""

from io import BytesIO
from pathlib import Path

import av
import numpy as np

from ..lyrics import lexicon

# BPM, number of overtones, decay rate of notes, drum amplitude and noise amplitude.
STYLES = {"folk": (84, 3, 3.0, 0.03, 0.002), "dance": (126, 5, 9.0, 0.6, 0.05), "metal": (172, 18, 0.7, 0.35, 0.16)}
# Container, codec, rate and sample format.
FORMATS = {
    "wav": ("wav", "pcm_s16le", 44100, "s16"),
    "48k-24bit.wav": ("wav", "pcm_s24le", 48000, "s32"),
    "flac": ("flac", "flac", 44100, "s16"),
    "mp3": ("mp3", "libmp3lame", 44100, "fltp"),
    "ogg": ("ogg", "vorbis", 44100, "fltp"),
    "48k.ogg": ("ogg", "vorbis", 48000, "fltp"),
    "m4a": ("ipod", "aac", 44100, "fltp"),
    "opus": ("opus", "libopus", 48000, "flt"),
}
# At a constant bit rate, flushing the MP3 encoder emits more data than FFmpeg's buffer holds.
_CODEC_OPTIONS = {"libmp3lame": {"abr": "1"}, "vorbis": {"strict": "experimental"}}


def synthesize_music(seconds: float, rate: int = 44100, style: str = "dance", seed: int = 0) -> np.ndarray:
    """Return stereo float32: a pentatonic melody over a kick drum and a hi-hat."""
    rng = np.random.default_rng(seed)
    tempo, overtones, decay, drum_amplitude, noise_amplitude = STYLES[style]
    times = np.arange(round(rate * 60 / (tempo * rng.uniform(0.96, 1.04)))) / rate
    pitches = 110 * 2 ** (np.array([0, 3, 5, 7, 10, 12, 15, 19]) / 12) * rng.uniform(0.9, 1.3)
    partials = np.arange(1, overtones + 1)[:, None]
    notes = [(np.sin(2 * np.pi * pitch * partials * times) / partials).sum(axis=0) for pitch in pitches]
    kick = drum_amplitude * np.sin(2 * np.pi * 55 * times) * np.exp(-18 * times)
    beats = (0.2 * np.array(notes) * np.exp(-decay * times) * np.minimum(times * 200, 1) + kick).astype(np.float32)
    beat_count = int(seconds * rate) // len(times) + 1
    noise = rng.standard_normal((beat_count, len(times), 2), np.float32)
    hi_hat = (noise_amplitude * (0.15 + np.roll(np.exp(-25 * times), len(times) // 2))).astype(np.float32)
    song = beats[rng.integers(len(pitches), size=beat_count), :, None] + noise * hi_hat[:, None]
    return np.clip(0.7 * song.reshape(-1, 2)[: int(seconds * rate)], -1, 1)


def write_audio(
    path: Path, samples: np.ndarray, audio_format: tuple[str, str, int, str], tags: dict[str, str] | None = None
) -> None:
    """`samples` are float32 of shape (n, channels), at the rate of `audio_format`, a tuple as in `FORMATS`."""
    container_name, codec, rate, sample_format = audio_format
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[samples.shape[1]]
    buffer = BytesIO()
    with av.open(buffer, "w", container_name) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec, rate, _CODEC_OPTIONS.get(codec), layout=layout, format=sample_format)
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.bit_rate = min(96_000, 2 * rate) * samples.shape[1]
        for start in range(0, len(samples), 2**16):
            frame = av.AudioFrame.from_ndarray(
                np.ascontiguousarray(samples[start : start + 2**16]).reshape(1, -1), "flt", layout
            )
            frame.sample_rate, frame.pts = rate, start
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    path.write_bytes(buffer.getvalue())


def synthesize_lyrics(song_count: int) -> list[str]:
    """Return random text with the statistics of lyrics: Zipf's law, 1% unknown words, verses and a repeated chorus."""
    rng = np.random.default_rng(0)
    frequent_words, rare_words = lexicon.load_words("weak"), lexicon.load_words("pronunciations")
    treebank_words = [word for word in lexicon.load_treebank_words() if word.isalpha()]
    treebank_words = sorted(rng.permutation(treebank_words).tolist(), key=lambda word: len(word) // 3)
    vocabulary = np.array(
        [*rng.permutation(frequent_words), *treebank_words, *rng.permutation(rare_words)[:40_000]], object
    )
    weights = 1 / (np.arange(len(vocabulary)) + 4) ** 1.25
    words = vocabulary[rng.choice(len(vocabulary), (song_count, 28, 7), p=weights / weights.sum())]
    words[rng.random(words.shape) < 0.01] += "o"
    texts = []
    for song in words.tolist():
        lines = [" ".join(line[: 5 + len(line[0]) % 3]).capitalize() + "," * (len(line[1]) == 4) for line in song]
        first, chorus, second, bridge = ("\n".join(lines[start : start + 7]) for start in range(0, 28, 7))
        texts.append("\n\n".join([f"[Verse 1]\n{first}", f"[Chorus]\n{chorus}", second, chorus, bridge, chorus]))
    return texts
