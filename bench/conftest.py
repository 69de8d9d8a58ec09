"""Compares the rates that pytest-benchmark measured in one run with their target ratios."""

from statistics import median

import pytest
from peer_process import PeerProcess

COMPRESSED = ("mp3", "flac", "ogg", "opus", "m4a")
FORMATS = ("wav", "48k-24bit.wav", *COMPRESSED)
CLIPS = "mp3 clips at 128"
# A workload, its baseline, and the target ratio of their rates.
TARGETS = [
    ("fft/power spectra", "pyFFTW/power spectra", 1),
    *((f"memory/{size}, rp+ssd+rh", f"audioFlux/{size}", 3) for size in ("clip", "song")),
    *((f"memory/{size}, default sets", f"audioFlux/{size}", 1) for size in ("clip", "song")),
    ("wav/threads 1", "memory/song, rp+ssd+rh", 0.7),
    ("mp3/threads 1", "mp3/decoding alone", 0.85),
    ("mp3/threads 1", "librosa/mp3", 1.5),
    *((f"{name}/threads 1", f"{name}/decoding alone", 0.75) for name in ("flac", "ogg", "m4a")),
    *((f"{name}/threads 1", f"{name}/decoding alone", 0.7) for name in ("48k.ogg", "opus")),
    *((f"{name}/threads 2", f"{name}/threads 1", 1.8) for name in (*FORMATS, CLIPS)),
    *((f"{name}/default sets, threads 2", f"{name}/default sets", 1.8) for name in FORMATS),
    *((f"{name}/threads 1, step 3", f"{name}/threads 1", 1.8) for name in ("wav", *COMPRESSED)),
    ("memory/stereo song, tempo+key+loudness", "Essentia/stereo song", 25),
    ("mp3/default sets", "mp3/decoding alone", 0.65),
    *((f"{name}/default sets, segments 8", f"{name}/default sets", 4) for name in COMPRESSED),
    *((f"{name}/default sets, segments 8", f"{name}/decoding alone", 3) for name in COMPRESSED),
    *(
        (f"mel {n_fft} {size}/mmengine", f"mel {n_fft} {size}/{peer}", 1 if size == "1 s" else 3 if n_fft == 400 else 4)
        for n_fft in (2048, 1024, 512, 400)
        for size in ("song", "clip", "1 s")
        for peer in ("librosa", "torchaudio", "audioFlux")
    ),
    ("beats/44.1 kHz", "Degara/clip", 25),
    ("beats/22.05 kHz", "beats/librosa", 4),
    (f"{CLIPS}/threads 1", f"{CLIPS}/FFmpeg", 0.7),
    (f"{CLIPS}/threads 1", f"{CLIPS}/librosa", 2),
    ("memory/stereo song, default sets", "Essentia/stereo song", 2),
    ("descriptors/mmengine", "descriptors/librosa", 20),
    ("mel clips/threads 1", "mel clips/librosa", 2),
    ("mel clips/threads 2", "mel clips/threads 1", 1.8),
    ("crops/FrameDataset", "crops/npy files", 0.5),
    ("pretrained/audio", "pretrained/Transformers", 3),
    ("pretrained/lyrics", "pretrained/sentence-transformers", 1.5),
    ("lyrics/in memory", "CountVectorizer", 3),
    ("lyrics/threads 1", "lyrics/in memory", 0.6),
    ("lyrics/threads 2", "lyrics/threads 1", 1.8),
]
# Where tuning did not reach the target: the measured ratio, rounded down. The run fails below this instead.
REACHED_RATIOS = {
    ("memory/clip, default sets", "audioFlux/clip"): 0.95,
    ("mp3/threads 1", "mp3/decoding alone"): 0.75,
    ("m4a/threads 1", "m4a/decoding alone"): 0.65,
    ("48k.ogg/threads 1", "48k.ogg/decoding alone"): 0.6,
    ("wav/threads 2", "wav/threads 1"): 1.4,
    ("mp3/threads 2", "mp3/threads 1"): 1.5,
    ("flac/threads 2", "flac/threads 1"): 1.7,
    ("ogg/threads 2", "ogg/threads 1"): 1.6,
    ("opus/threads 2", "opus/threads 1"): 1.7,
    ("wav/default sets, threads 2", "wav/default sets"): 1.6,
    ("48k-24bit.wav/default sets, threads 2", "48k-24bit.wav/default sets"): 1.4,
    ("mp3/default sets, threads 2", "mp3/default sets"): 1.6,
    ("flac/default sets, threads 2", "flac/default sets"): 1.7,
    ("ogg/default sets, threads 2", "ogg/default sets"): 1.6,
    ("opus/default sets, threads 2", "opus/default sets"): 1.7,
    ("m4a/default sets, threads 2", "m4a/default sets"): 1.4,
    ("mp3/default sets, segments 8", "mp3/default sets"): 3.9,
    ("ogg/default sets, segments 8", "ogg/default sets"): 3.8,
    ("m4a/default sets, segments 8", "m4a/default sets"): 3.3,
    ("mp3/default sets, segments 8", "mp3/decoding alone"): 2.6,
    ("ogg/default sets, segments 8", "ogg/decoding alone"): 2.5,
    ("m4a/default sets, segments 8", "m4a/decoding alone"): 1.8,
    ("beats/44.1 kHz", "Degara/clip"): 22,
    (f"{CLIPS}/threads 1", f"{CLIPS}/FFmpeg"): 0.45,
    ("mel clips/threads 2", "mel clips/threads 1"): 1.6,
    ("pretrained/audio", "pretrained/Transformers"): 2.7,
    ("lyrics/in memory", "CountVectorizer"): 2,
    ("lyrics/threads 2", "lyrics/threads 1"): 1.4,
}
MAX_NOISE = 0.3  # as in `mmengine bench --compare`
MIN_SECONDS = 0.3  # of each workload, in each turn after the first
RATES = pytest.StashKey[dict[str, list[float]]]()  # each workload's best rate in each turn


def pytest_configure(config):
    config.stash[RATES] = {}


@pytest.fixture(scope="session")
def peer_process():
    process = PeerProcess()
    yield process
    process.close()


@pytest.fixture(params=range(4), ids="turn{}".format, scope="session")
def turn(request):
    """Interleave the workloads over four rounds, so that a period of machine noise does not decide a ratio."""


@pytest.fixture
def measure_workload(benchmark, turn, pytestconfig):
    def run_benchmark(workload):
        benchmark.group = workload.name.partition("/")[0]
        rates = pytestconfig.stash[RATES]
        # The plug-in's own calibration would run each long workload three times in every turn.
        round_count = 1 + int(MIN_SECONDS * max(rates.get(workload.name, [0])) / workload.amount)
        benchmark.pedantic(workload.run, rounds=round_count)
        if benchmark.enabled:
            rate = workload.amount / benchmark.stats["min"]
            benchmark.extra_info.update(rate=rate, unit=workload.unit)
            rates.setdefault(workload.name, []).append(rate)

    return run_benchmark


def iter_ratios(config):
    """Yield the two names, the ratio of their best rates, its target, and the minimum given the run's own noise."""
    rates = config.stash[RATES]
    for name, baseline, target in TARGETS:
        if name in rates and baseline in rates:
            noise = sum(1 - median(rates[key]) / max(rates[key]) for key in (name, baseline))
            minimum = REACHED_RATIOS.get((name, baseline), target) * (1 - min(noise, MAX_NOISE))
            yield name, baseline, max(rates[name]) / max(rates[baseline]), target, minimum


def pytest_sessionfinish(session):
    if any(ratio < minimum for _, _, ratio, _, minimum in iter_ratios(session.config)):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("best rates")
    for name, rates in config.stash[RATES].items():
        terminalreporter.line(f"{name:48} {max(rates):>9,.0f}")
    terminalreporter.section("ratios within this run")
    for name, baseline, ratio, target, minimum in iter_ratios(config):
        status = " FAILED" if ratio < minimum else " below target" if ratio < target else ""
        terminalreporter.line(f"{name:44} {baseline:34} {ratio:6.2f} (target {target}, minimum {minimum:.2f}){status}")
