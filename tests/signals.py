"""Synthetic signals with a known tempo or key, or with neither."""

import numpy as np
from scipy import signal


def _mix_at_beats(tracks, bpm, seconds, rate):
    """Mix a repeating four-beat bar. Each of `tracks` is a waveform and the beat offsets at which it starts."""
    samples = np.zeros(int((seconds + 6) * rate))
    for bar_index in range(int(seconds * bpm / 240) + 1):
        for waveform, beat_offsets in tracks:
            for beat_offset in beat_offsets:
                samples[round((4 * bar_index + beat_offset) * 60 / bpm * rate) :][: len(waveform)] += waveform
    return np.float32(samples[: int(seconds * rate)])


def synthesize_clicks(bpm, seconds=20, rate=22050):
    times = np.arange(rate // 50) / rate
    return _mix_at_beats(
        [(0.8 * np.sin(2 * np.pi * 1000 * times) * np.exp(-250 * times), range(4))], bpm, seconds, rate
    )


def synthesize_drums(bpm, seconds=20, rate=22050):
    times = np.arange(rate // 4) / rate
    noise = np.random.default_rng(0).standard_normal(len(times))
    kick = 0.6 * np.sin(2 * np.pi * (50 * times - 2 * np.exp(-30 * times))) * np.exp(-18 * times)
    snare = (0.2 * noise + 0.2 * np.sin(2 * np.pi * 190 * times)) * np.exp(-25 * times)
    hi_hat = 0.05 * np.diff(noise, prepend=0) * np.exp(-80 * times)
    return _mix_at_beats([(kick, [0, 2, 2.5]), (snare, [1, 3]), (hi_hat, np.arange(8) / 2)], bpm, seconds, rate)


def synthesize_chord(notes, seconds, rate=22050, overtone_count=4, decay=1.5):
    times = np.arange(int(seconds * rate)) / rate
    frequencies = 440 * 2 ** ((np.array(notes)[:, None, None] - 69) / 12)
    harmonic_numbers = np.arange(1, overtone_count + 1)[:, None]
    waveform = (np.sin(2 * np.pi * frequencies * harmonic_numbers * times) / harmonic_numbers).sum(axis=(0, 1))
    return np.float32(0.1 * waveform * np.exp(-decay * times) * np.minimum(100 * times, 1))


def synthesize_cadence(tonic, is_minor, cents=0, seconds=1.5, repeat_count=2, has_bass=True, **chord_options):
    """Synthesize the chord progression tonic, subdominant, dominant, tonic. Each chord lasts `seconds`."""
    triads = [(0, 4 - is_minor, 7), (5, 9 - is_minor, 12), (7, 11, 14), (0, 4 - is_minor, 7)]
    notes = [
        [60 + tonic + cents / 100 + semitone_offset for semitone_offset in (*triad, *[triad[0] - 24] * has_bass)]
        for triad in triads
    ]
    return np.tile(
        np.concatenate([synthesize_chord(chord_notes, seconds, **chord_options) for chord_notes in notes]), repeat_count
    )


def synthesize_noise(seconds=20, rate=22050, is_brown=False):
    white_noise = np.random.default_rng(1).standard_normal(int(seconds * rate))
    return np.float32(0.1 * (signal.lfilter([0.1], [1, -0.98], white_noise) if is_brown else white_noise))


def synthesize_babble(seconds=30, rate=22050):
    """Speech-like signal: syllables of random length, each a sawtooth sweep through a resonant filter."""
    rng, syllables = np.random.default_rng(2), []
    while sum(map(len, syllables)) < seconds * rate:
        sample_count = int(rate * rng.uniform(0.08, 0.35))
        sawtooth_wave = signal.sawtooth(
            2 * np.pi * np.cumsum(np.linspace(*rng.uniform(90, 160, 2), sample_count)) / rate
        )
        vowel = (
            signal.lfilter(*signal.iirpeak(rng.uniform(300, 1200), 3, rate), sawtooth_wave)
            * np.hanning(sample_count) ** 0.5
        )
        syllables += [vowel, np.zeros(int(rate * rng.exponential(0.08)))]
    return np.float32(0.3 * np.concatenate(syllables))


def synthesize_melody(seed, seconds=13, rate=22050):
    """Notes of random pitch and length, with a fixed timbre."""
    rng, notes = np.random.default_rng(seed), []
    while sum(map(len, notes)) < seconds * rate:
        times = np.arange(int(rate * rng.uniform(0.2, 0.6))) / rate
        frequencies = 110 * 2 ** (rng.integers(30) / 12) * np.arange(1, 7)[:, None]
        notes.append(np.sin(2 * np.pi * frequencies * times).sum(axis=0) * np.exp(-4 * times))
    return np.float32(0.1 * np.concatenate(notes)[: seconds * rate] + 0.003 * rng.standard_normal(seconds * rate))
