"""The benchmark's workloads and their inputs."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..audio.decoding.decoder import DecodeError
from ..audio.psychoacoustics import SEGMENT_SAMPLES
from ..audio.segment import Segment, SegmentBatch
from ..audio.segmenter import Segmenter
from ..audio.sources import analyse_audio
from ..base.errors import InputError, MusicError
from ..base.paths import get_suffix
from ..base.settings import Settings
from ..dataset.description import DESCRIPTION_SETS
from ..features.catalog import AUDIO_SETS, DEFAULT_SETS, LYRICS_SETS
from ..features.plugins import resolve_extractors
from ..inputs.discovery import discover_inputs
from ..inputs.song import InputOptions
from ..lyrics import analysis, scanning
from ..lyrics.cleaning import pipeline
from ..lyrics.decoding import decode_text
from ..run.executors import LocalExecutor
from ..run.extraction import extract
from ..run.request import ExtractionRequest
from . import baselines, synthesis

CLASSIC_SETS = ("rp", "ssd", "rh")
AUDIO_UNIT, LYRICS_UNIT = "× real time", "songs/s"
_DEFAULT_AUDIO_SETS = tuple(name for name in DEFAULT_SETS if name in AUDIO_SETS)
_SONG_SECONDS, CLIP_SECONDS, _LYRICS_COUNT = 240, 30, 4000
_MAX_FILES_PER_FORMAT = 6


@dataclass(frozen=True)
class Workload:
    name: str  # "group/case"
    amount: float  # seconds of audio or songs, in one call of `run`
    unit: str
    run: Callable[[], object]


def extract_to_store(
    paths: Sequence[str], temporary_directory: Path, features: tuple[str, ...], threads: int = 1, **settings: int
) -> None:
    with tempfile.TemporaryDirectory(dir=temporary_directory) as store:
        summary = extract(
            ExtractionRequest(list(paths), Path(store), resolve_extractors(features), settings),
            LocalExecutor(threads),
            None,
        )
    if summary.failures:
        raise InputError(f"{summary.failures[0].path} cannot be timed: {summary.failures[0].reason}")


def build_stage_workloads() -> Iterator[Workload]:
    """Each stage runs on one segment, which stays in the CPU cache."""
    stereo = (synthesis.synthesize_music(7, 48000) * 2**15).astype(np.int16)
    mono = np.ascontiguousarray(synthesis.synthesize_music(7)[:SEGMENT_SAMPLES, 0])
    rp, ssd, timbre = resolve_extractors("rp+ssd+timbre")
    create_segment = partial(Segment, mono, 1024, source_samples=mono, rate=44100)
    prepared_segment = create_segment([])

    def run_segmenter(rate: int, samples: np.ndarray) -> None:
        segmenter = Segmenter(rate, lambda index: True)
        for _ in segmenter.feed(samples):
            segmenter.get_samples()

    steps: dict[str, Callable[[], object]] = {
        "mixing": partial(run_segmenter, 44100, stereo[:SEGMENT_SAMPLES]),
        "mixing and resampling 48 kHz": partial(run_segmenter, 48000, stereo),
        "FFT and Bark bands": lambda: create_segment([]),
        "FFT to timbre": lambda: SegmentBatch([create_segment([timbre])], 1).apply_extractor(timbre),
        "masking to sone": lambda: SegmentBatch([prepared_segment], 1),
        "masking to Rhythm Pattern": lambda: SegmentBatch([prepared_segment], 1).apply_extractor(rp),
        "masking to statistics": lambda: SegmentBatch([prepared_segment], 1).apply_extractor(ssd),
    }
    for name, run in steps.items():
        yield Workload(f"stage/{name}", SEGMENT_SAMPLES / 44100, AUDIO_UNIT, run)


def to_mono(song: np.ndarray) -> dict[str, np.ndarray]:
    """`song` is stereo at 44.1 kHz."""
    mono = song.mean(axis=1)
    return {"clip": mono[len(mono) // 2 :][: CLIP_SECONDS * 44100], "song": mono}


def build_memory_workloads(song: np.ndarray) -> Iterator[Workload]:
    for name, samples in to_mono(song).items():
        for label, set_names in ("rp+ssd+rh", CLASSIC_SETS), ("default sets", _DEFAULT_AUDIO_SETS):
            run = partial(analyse_audio, samples, 44100, resolve_extractors(set_names), Settings(skip=0))
            yield Workload(f"memory/{name}, {label}", len(samples) / 44100, AUDIO_UNIT, run)
    for label in "default sets", "+".join(DESCRIPTION_SETS), *DESCRIPTION_SETS, "chroma", "timbre", "texture":
        extractors = resolve_extractors(_DEFAULT_AUDIO_SETS if label == "default sets" else label)
        run = partial(analyse_audio, song, 44100, extractors, Settings())
        yield Workload(f"memory/stereo song, {label}", len(song) / 44100, AUDIO_UNIT, run)


def synthesize_stereo_song() -> np.ndarray:
    return synthesis.synthesize_music(_SONG_SECONDS)


def create_copies(path: Path, count: int) -> list[str]:
    links = [path.with_name(f"{index}-{path.name}") for index in range(count)]
    for link in links:
        os.link(path, link)
    return list(map(str, links))


def generate_files(temporary_directory: Path, threads: int, scale: int = 1) -> dict[str, list[str]]:
    """Write enough files of each format to amortize a run's fixed costs."""
    files = {}
    for name, audio_format in synthesis.FORMATS.items():
        path = temporary_directory / f"song.{name}"
        synthesis.write_audio(path, synthesis.synthesize_music(_SONG_SECONDS, audio_format[2]), audio_format)
        files[name] = create_copies(path, scale * max(16 if name.endswith("wav") else 2, threads))
    return files


def build_file_workloads(
    files: dict[str, list[str]], temporary_directory: Path, thread_counts: Sequence[int]
) -> Iterator[Workload]:
    for name, paths in files.items():
        seconds = sum(map(baselines.decode_file, paths))
        runs: dict[str, Callable[[], object]] = {
            "decoding alone": lambda paths=paths: list(map(baselines.decode_file, paths)),  # type: ignore[misc]
            **{
                f"threads {count}": partial(extract_to_store, paths, temporary_directory, CLASSIC_SETS, count)
                for count in thread_counts
            },
        }
        runs["threads 1, step 3"] = partial(extract_to_store, paths, temporary_directory, CLASSIC_SETS, step=3)
        runs["default sets"] = partial(extract_to_store, paths, temporary_directory, _DEFAULT_AUDIO_SETS)
        if (max_threads := max(thread_counts)) > 1:
            runs[f"default sets, threads {max_threads}"] = partial(
                extract_to_store, paths, temporary_directory, _DEFAULT_AUDIO_SETS, max_threads
            )
        runs["default sets, segments 8"] = partial(
            extract_to_store, paths, temporary_directory, _DEFAULT_AUDIO_SETS, segments=8
        )
        for label, run in runs.items():
            yield Workload(f"{name}/{label}", seconds, AUDIO_UNIT, run)


def _analyse_lyrics(texts: Sequence[str]) -> None:
    scanning.clear_scanner_cache()  # start with a cold cache, as for a new corpus
    analysis.analyse_lyrics(
        list(map(pipeline.clean_lyrics, texts)), np.full(len(texts), np.nan), resolve_extractors(LYRICS_SETS), None
    )


def generate_lyrics() -> list[str]:
    return synthesis.synthesize_lyrics(_LYRICS_COUNT)


def build_lyrics_workloads(
    texts: Sequence[str], temporary_directory: Path, thread_counts: Sequence[int], scale: int = 1
) -> Iterator[Workload]:
    yield Workload("lyrics/in memory", len(texts), LYRICS_UNIT, partial(_analyse_lyrics, texts))
    table, rows = str(temporary_directory / "lyrics.parquet"), [*texts] * 5 * scale
    pq.write_table(pa.table({"lyrics": rows}), table)
    for count in thread_counts:
        run = partial(extract_to_store, [table], temporary_directory, LYRICS_SETS, count)
        yield Workload(f"lyrics/threads {count}", len(rows), LYRICS_UNIT, run)


def sample_inputs(paths: list[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Return the first `_MAX_FILES_PER_FORMAT` usable audio files of each format, and `_LYRICS_COUNT` lyrics."""
    files: dict[str, list[str]] = defaultdict(list)
    texts: list[str] = []
    for song in (
        song
        for discovered_input in discover_inputs(paths, lambda origin: InputOptions())
        for song in discovered_input.songs
        if not song.problem
    ):
        with suppress(MusicError, OSError, DecodeError):
            extension = get_suffix(song.audio or "")[1:]
            if (
                song.audio
                and len(files.get(extension, ())) < _MAX_FILES_PER_FORMAT
                and baselines.decode_file(song.audio) >= 1
            ):
                files[extension].append(song.audio)
        with suppress(MusicError, OSError):
            if len(texts) < _LYRICS_COUNT and (song.text or (song.lyrics and os.path.isfile(song.lyrics))):
                text = song.text or decode_text(Path(song.lyrics or "").read_bytes(), None)
                texts += [text] if pipeline.clean_lyrics(text) else []
    if not files and not texts:
        raise InputError("the inputs hold no audio or lyrics that can be timed")
    return files, texts
