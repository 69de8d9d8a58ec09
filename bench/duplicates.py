"""Plants copies, excerpts and near misses among real songs, and scores `check` and Chromaprint on them.

    python bench/duplicates.py OUTPUT_DIRECTORY MUSIC_DIRECTORY...

Needs the programs fpcalc (Chromaprint) and espeak-ng. Files that are already in OUTPUT_DIRECTORY are reused.
"""

import io
import json
import subprocess
import sys
import time
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
import soundfile

import mmengine_music as mm
from mmengine_music.engine.bench.synthesis import write_audio

FORMATS = {
    "11k.mp3": ("mp3", "libmp3lame", 11025, "fltp"),
    "16k.flac": ("flac", "flac", 16000, "s16"),
    "22k.m4a": ("ipod", "aac", 22050, "fltp"),
    "44k.mp3": ("mp3", "libmp3lame", 44100, "fltp"),
    "48k.opus": ("opus", "libopus", 48000, "flt"),
}
COPIES_PER_CORPUS, EXCERPT_COUNT, PAIR_COUNT = 50, 100, 20
CHROMAPRINT_STEP_SECONDS = 1365 / 11025


def synthesize_speech(seconds, rate, random):
    words = random.choice(
        "river lantern over morning away golden remember falling home again".split(), int(seconds * 4)
    )
    command = ["espeak-ng", "--stdout", "-s", "120", "-v", random.choice(["en", "en+f3"]), " ".join(words)]
    samples = mm.load_audio(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout), rate)[0]
    return np.resize(samples, round(seconds * rate))


def plant_cases(directory, corpora):
    """Return each planted file's kind, source and offset. `corpora` are lists of paths."""
    random, cases = np.random.default_rng(0), {}
    long_songs = [path for paths in corpora for path in paths if soundfile.info(path).duration > 100]

    def add_case(kind, source, transform):
        suffix, audio_format = list(FORMATS.items())[len(cases) % len(FORMATS)]
        samples, offset = transform(mm.load_audio(source, audio_format[2])[0], audio_format[2])
        write_audio(path := directory / f"{kind}-{len(cases)}.{suffix}", np.float32(samples[:, None]), audio_format)
        cases[str(path)] = kind, str(source), offset

    def copy(samples, rate):
        return np.pad(samples / 4, random.integers(30 * rate, size=2) * random.integers(2)), None

    def cut_excerpt(samples, rate):
        start = random.integers(len(samples) - 30 * rate)
        return samples[start : start + 30 * rate], start / rate

    def keep_intro(samples, rate):
        return np.r_[samples[: 30 * rate], mm.load_audio(random.choice(long_songs), rate, offset=40)[0][::-1]], None

    def add_voice(samples, rate):
        voice = np.pad(synthesize_speech(len(samples) / rate - 30, rate, random), (30 * rate, 1))[: len(samples)]
        return (samples + voice * 0.7 * samples.std() / voice[30 * rate :].std()) / 2, None  # 3 dB below the music

    for paths in corpora:
        for source in random.permutation(paths)[:COPIES_PER_CORPUS]:
            add_case("copy", source, copy)
    for source in random.choice(long_songs, EXCERPT_COUNT):
        add_case("excerpt", source, cut_excerpt)
    for kind, transform in ("intro", keep_intro), ("voice", add_voice):
        for source in random.permutation(long_songs)[:PAIR_COUNT]:
            add_case(kind, source, transform)
    return cases


def run_mmengine(paths, directory):
    """Return the duplicate pairs, and the excerpts' offsets by pair."""
    (table := directory / "songs.json").write_text(json.dumps([{"id": path, "path": path} for path in paths]))
    start = time.perf_counter()
    mm.extract(table, directory / f"store-{time.time_ns()}", features="rh", threads=1)
    print(f"mmengine: {time.perf_counter() - start:.0f} s to extract")
    findings = mm.check(max(directory.glob("store-*")), labels=False)
    pairs = {frozenset(pair) for group in findings.duplicates for pair in combinations(group, 2)}
    return pairs, {(item["id"], item["source_id"]): item["offset"] for item in findings.excerpts}


def run_chromaprint(paths, directory):
    """Chromaprint has no search. This one votes for offsets, and then applies the rules of `check`."""
    start, codes, index = time.perf_counter(), {}, defaultdict(list)
    for path in paths:
        output = subprocess.run(["fpcalc", "-raw", "-plain", "-length", "0", path], capture_output=True, check=False)
        codes[path] = np.array(output.stdout.strip().split(b",") if output.stdout.strip() else [], np.uint32)
    print(f"Chromaprint: {time.perf_counter() - start:.0f} s to extract")
    silence = Counter(np.concatenate(list(codes.values())).tolist()).most_common(1)[0][0]
    for path, values in codes.items():
        for position in np.flatnonzero(values != silence).tolist():
            index[values[position] >> 6].append((path, position))
    pairs, offsets = set(), {}
    for path, values in codes.items():
        positions = np.flatnonzero(values != silence)[16:-16]  # the ends overlap the silence
        votes = Counter(
            (other, other_position - position)
            for position in positions.tolist()
            for other, other_position in index[values[position] >> 6][:50]
        )
        for (other, offset), _ in reversed(votes.most_common(200) if len(positions) > 24 else ()):
            overlap_positions = positions[(positions + offset >= 0) & (positions + offset < len(codes[other]))]
            errors = np.bitwise_count(values[overlap_positions] ^ codes[other][overlap_positions + offset]) / 32
            matching_count = sum(
                len(part) for part in np.array_split(errors, len(errors) // 24 + 1) if part.sum() < 0.15 * len(part)
            )
            if other != path and matching_count >= 0.9 * len(positions):
                if matching_count + 32 >= 0.9 * np.count_nonzero(codes[other] != silence):
                    pairs.add(frozenset((path, other)))
                offsets[path, other] = offset * CHROMAPRINT_STEP_SECONDS
    return pairs, offsets


def print_scores(cases, pairs, offsets):
    totals, found_counts = Counter(), Counter()
    for path, (kind, source, offset) in cases.items():
        totals[kind] += 1
        is_duplicate = frozenset((path, source)) in pairs
        is_found = abs(offsets.get((path, source), np.inf) - offset) <= 0.5 if kind == "excerpt" else is_duplicate
        found_counts[kind] += is_found
        if is_found != (kind in ("copy", "excerpt")):
            print("  wrong:", path, source, offset, offsets.get((path, source)))
    for pair in pairs:
        if len({cases[path][1] if path in cases else path for path in pair}) > 1:
            print("  not planted:", *pair)
    print(", ".join(f"{kind}: {found_counts[kind]} of {total}" for kind, total in totals.items()))


def main(directory, *music_directories):
    corpora = [
        sorted(path for path in root.rglob("*") if path.suffix in (".ogg", ".mp3")) for root in music_directories
    ]
    if not (cases_path := directory / "cases.json").exists():
        directory.mkdir(parents=True, exist_ok=True)
        cases_path.write_text(json.dumps(plant_cases(directory, corpora)))
    cases = json.loads(cases_path.read_text())
    paths = [*cases, *(str(path) for paths in corpora for path in paths)]
    for run in run_mmengine, run_chromaprint:
        print_scores(cases, *run(paths, directory))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
