"""Render synthetic songs of known tempo and key, the training data of `train_tempo.py` and `train_key.py`.

    python tools/render_songs.py OUTPUT_DIRECTORY 4000

Requires Debian's mma, fluidsynth, fluid-soundfont-gm, timgm6mb-soundfont and espeak-ng. Random chords and a melody are
played in one of MMA's accompaniment styles, and synthesized speech replaces the vocals.
Each file is named NUMBER_BPM_TONIC_MINOR.wav. Song N is the same in every run, except for MMA's random variations.
"""

import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import fftconvolve

SAMPLE_RATE, DURATION_SECONDS = 22050, 24
NOTE_NAMES = "C Db D Eb E F F# G Ab A Bb B".split()
SOUND_FONTS = ["/usr/share/sounds/sf2/FluidR3_GM.sf2"] * 2 + ["/usr/share/sounds/sf2/TimGM6mb.sf2"]
# The BPM range for each pattern of style names; the first match is used.
BPM_RANGES = {
    "ballad|lullaby|hymn|serenade|ambient|bald|slow(?!swing|big|jazz|broad)": (58, 96),
    "hip-?hop|trip|rnb|r.?b$|reggae|16": (74, 112),
    "funk|soul|fus|bolero|spiritual|slow": (84, 126),
    "house|techno|trance|rave|dance|disco|boneym|electric": (112, 146),
    "fast|bebop|quickstep|jive|twist|punk|thr|dnb|bog|boog|gypsy|charleston|dixie|vien|ska|mambo|salsa": (138, 205),
    "swing|jazz|bigband|shuffle|foxtrot|blues|waltz": (92, 190),
    "rock|metal|mtl|hrk|8|pop": (88, 170),
    "": (84, 156),
}
# For each mode: (is_minor, scale, chords). A chord is ROOT:QUALITY:WEIGHT, with ROOT in semitones above the tonic.
MODES = {
    "major": (0, (0, 2, 4, 5, 7, 9, 11), "0::30 5::20 7::14 7:7:6 9:m:11 2:m:7 4:m:4 2:7:2 10::2 0:7:1 5:m:1 4:7:1"),
    "jazz major": (0, (0, 2, 4, 5, 7, 9, 11), "0:M7:18 0:6:10 2:m7:15 7:7:18 9:m7:8 5:M7:10 4:m7:6 9:7:4 2:7:4"),
    "mixolydian": (0, (0, 2, 4, 5, 7, 9, 10), "0::40 10::16 5::22 7::6 3::3 2:m:3 0:7:6"),
    "blues": (0, (0, 3, 4, 5, 7, 9, 10), "0:7:35 0::20 5:7:25 7:7:15"),
    "minor": (1, (0, 2, 3, 5, 7, 8, 10), "0:m:36 8::15 10::15 3::9 5:m:11 7:m:5 7::5 7:7:3"),
    "harmonic minor": (1, (0, 2, 3, 5, 7, 8, 11), "0:m:38 5:m:18 7:7:20 8::9 2:m7b5:5 3::4 10::3"),
    "dorian": (1, (0, 2, 3, 5, 7, 9, 10), "0:m7:35 0:m:15 5:7:12 5::6 10::10 3::7 7:m7:6 5:m7:6"),
    "riff": (1, (0, 3, 5, 7, 10, 2, 8), "0:5:35 0:m:15 3:5:12 5:5:10 10:5:12 8:5:8 7:5:5 1:5:2"),
}
MODE_PROBABILITIES = (0.34, 0.07, 0.08, 0.08, 0.2, 0.06, 0.09, 0.08)
LEAD_VOICES = (
    "ChoirAahs VoiceOohs SynthVox AltoSax TenorSax Violin Trumpet OverDriveGuitar Flute Harmonica Piano1".split()
)


@cache
def load_styles() -> list[tuple[str, int, list[str]]]:
    """Return each style's file, beats per bar and main grooves."""
    usable_styles = []
    for path in sorted(Path("/usr/share/mma/lib").glob("*/*.mma")):
        text = path.read_text("latin-1")
        time_signature_match = re.search(r"(?im)^\s*Time\s+(\d+)\s*$", text)
        grooves = re.findall(r"(?im)^\s*DefGroove\s+(\S+)", text)
        grooves = [name for name in grooves if not re.search("(?i)intro|end|fill", name)]
        is_excluded = re.search("68|54|metronome|none|count|intro|ending", path.stem.replace("country", ""))
        if grooves and time_signature_match and time_signature_match[1] in "34" and not is_excluded:
            usable_styles.append((f"{path.parent.name}/{path.stem}", int(time_signature_match[1]), grooves))
    return usable_styles


def generate_melody_bar(rng: np.random.Generator, beats_per_bar: int, scale: list[int], chord: list[int]) -> str:
    """Generate one bar of eighth and quarter notes, biased towards the notes of `chord`."""
    notes, remaining_eighth_count = [], 2 * beats_per_bar
    while remaining_eighth_count:
        eighth_count = rng.choice([length for length in (1, 1, 2, 2, 3, 4) if length <= remaining_eighth_count])
        name = NOTE_NAMES[rng.choice(chord if rng.random() < 0.45 else scale) % 12].lower()
        pitch = "r" if rng.random() < 0.25 else name[0] + name[1:].replace("b", "&")
        notes.append(f"{ {1: '8', 2: '4', 3: '4.', 4: '2'}[eighth_count] }{pitch};")
        remaining_eighth_count -= eighth_count
    return "{" + " ".join(notes) + "}"


def generate_score(rng: np.random.Generator) -> tuple[str, float, int, int]:
    style, beats_per_bar, grooves = load_styles()[rng.integers(len(load_styles()))]
    min_bpm, max_bpm = next(
        bpm_range for pattern, bpm_range in BPM_RANGES.items() if re.search(pattern, style.partition("/")[2].lower())
    )
    bpm, tonic = round(min_bpm * (max_bpm / min_bpm) ** rng.beta(1.6, 1.6)), int(rng.integers(12))
    is_minor, scale, chords = MODES[rng.choice(list(MODES), p=MODE_PROBABILITIES)]
    roots, qualities, weights = zip(*(chord.split(":") for chord in chords.split()), strict=True)
    probabilities = np.array(weights, float) / sum(map(int, weights))
    progression = rng.choice(len(probabilities), rng.choice([4, 4, 8, 8, 16]), p=probabilities)
    progression[0] = 0
    progression = np.roll(np.repeat(progression, rng.choice([1, 1, 2])), rng.integers(8))
    lines = [f"Use {style}", f"Groove {rng.choice(grooves)}", f"AllTracks RTime {rng.choice([0, 2, 5, 9])}"]
    lines += [f"Solo Voice {rng.choice(LEAD_VOICES)}", f"Solo Octave {rng.integers(4, 6)}", "Solo RTime 18"]
    lines += [f"Solo Volume {rng.integers(60, 150)}", f"AllTracks Drum Volume {rng.integers(30, 150)}"]
    lines += ["AllTracks Drum Off"] * (rng.random() < 0.12)
    tempo_jitter, has_melody = rng.choice([0, 0.006, 0.015]), rng.random() < 0.85
    for bar_index in range(int((DURATION_SECONDS + 3) * bpm / 60 / beats_per_bar) + 1):
        root = tonic + int(roots[progression[bar_index % len(progression)]])
        quality = qualities[progression[bar_index % len(progression)]]
        chord_tones = [root, root + 7, root + (0 if quality == "5" else 3 if quality.startswith("m") else 4)]
        melody = (
            generate_melody_bar(rng, beats_per_bar, [tonic + step for step in (0, 7, *scale)], chord_tones)
            if has_melody
            else ""
        )
        lines += [f"Groove {rng.choice(grooves)}"] * (rng.random() < 0.06)
        lines += [
            f"Tempo {round(bpm * (1 + tempo_jitter * rng.normal()))}",
            f"{NOTE_NAMES[root % 12]}{quality} {melody}",
        ]
    return "\n".join(lines) + "\n", bpm, tonic, is_minor


def synthesize_speech(rng: np.random.Generator, temporary_directory: Path) -> np.ndarray:
    syllables = [onset + rime for onset in "bdfgklmnprstvw" for rime in ("a", "ee", "o", "oo", "ay", "in", "ush")]
    text = " ".join(word + "," * (rng.random() < 0.15) for word in rng.choice(syllables, 130))
    voice_options = ["-s", str(rng.integers(80, 170)), "-p", str(rng.integers(30, 99))]
    subprocess.run(["espeak-ng", *voice_options, "-w", temporary_directory / "speech.wav", text], check=True)
    return np.resize(soundfile.read(temporary_directory / "speech.wav")[0], DURATION_SECONDS * SAMPLE_RATE)


def render_song(output_directory: Path, song_index: int) -> None:
    rng = np.random.default_rng(song_index)
    score_text, bpm, tonic, is_minor = generate_score(rng)
    with tempfile.TemporaryDirectory() as temporary_path:
        temporary_directory = Path(temporary_path)
        (temporary_directory / "song.mma").write_text(score_text)
        if subprocess.run(["mma", "song.mma"], cwd=temporary_directory, capture_output=True).returncode:
            return  # a few styles lack a chord quality or a track
        options = ["-niq", "-R0", "-C0", "-o", "synth.dynamic-sample-loading=1", "-o", "synth.polyphony=48"]
        file_arguments = ["-r", str(SAMPLE_RATE), "-O", "float", "-F", "song.wav", rng.choice(SOUND_FONTS), "song.mid"]
        subprocess.run(
            ["fluidsynth", *options, *file_arguments], cwd=temporary_directory, capture_output=True, check=True
        )
        samples = soundfile.read(temporary_directory / "song.wav")[0].mean(axis=1)[rng.integers(2 * SAMPLE_RATE) :][
            : DURATION_SECONDS * SAMPLE_RATE
        ]
        if len(samples) < DURATION_SECONDS * SAMPLE_RATE or samples.std() < 1e-4:
            return
        samples /= samples.std()
        if rng.random() < 0.6:
            speech_samples = synthesize_speech(rng, temporary_directory)
            samples += speech_samples / speech_samples.std() * rng.uniform(0.15, 0.8)
    impulse_response = rng.normal(size=SAMPLE_RATE) * np.exp(-np.arange(SAMPLE_RATE) / SAMPLE_RATE * rng.uniform(4, 20))
    samples += fftconvolve(samples, impulse_response / np.linalg.norm(impulse_response))[: len(samples)] * rng.uniform(
        0, 0.8
    )
    samples += rng.normal(size=len(samples)) * 10 ** rng.uniform(-3, -1.2)
    samples = np.tanh(samples * rng.uniform(0.05, 0.5)) * 0.8
    soundfile.write(output_directory / f"{song_index}_{bpm}_{tonic}_{is_minor}.wav", samples, SAMPLE_RATE)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(render_song, Path(sys.argv[1])), range(int(sys.argv[2]))))
