"""Time workloads, and compares two sets of timings."""

import json
import os
import platform
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..base.errors import InputError
from ..base.validation import resolve_thread_count
from . import workloads
from .workloads import Workload

type Report = dict[str, Any]
_ROUND_COUNT, _MIN_SECONDS = 5, 0.05
_MIN_TOLERANCE = 0.1
_PACKAGES = ("mmengine-music", "numpy", "numba", "av", "soundfile", "pyarrow")


def _measure_rate(workload: Workload) -> float:
    call_count, start_time = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start_time) < _MIN_SECONDS or not call_count:
        workload.run()
        call_count += 1
    return call_count * workload.amount / elapsed


def measure_workloads(
    timed_workloads: Sequence[Workload], on_progress: Callable[[int, int], None]
) -> list[dict[str, Any]]:
    """Interleave the workloads in rounds, so that transient system load affects all of them and shows as noise."""
    rates: dict[str, list[float]] = {workload.name: [] for workload in timed_workloads}
    for done_count, workload in enumerate([*timed_workloads] * _ROUND_COUNT):
        on_progress(done_count, _ROUND_COUNT * len(timed_workloads))
        rates[workload.name].append(_measure_rate(workload))
    results = []
    for workload in timed_workloads:
        best_rate, group = max(rates[workload.name]), workload.name.partition("/")[0]
        result = {"name": workload.name, "unit": workload.unit, "amount": workload.amount, "rate": best_rate}
        result["noise"] = 1 - statistics.median(rates[workload.name]) / best_rate
        if workload.name == f"{group}/threads 1" and (decoding_rates := rates.get(f"{group}/decoding alone")):
            result["decoding_share"] = min(best_rate / max(decoding_rates), 1)
        results.append(result)
    return results


def describe_machine() -> dict[str, Any]:
    cpu_info = Path("/proc/cpuinfo").read_text() if os.path.exists("/proc/cpuinfo") else ""
    model = re.search(r"model name\s*: (.*)", cpu_info)
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": resolve_thread_count(None),
        "system": platform.platform(),
    }


def run_benchmarks(paths: list[str], threads: int, on_progress: Callable[[int, int], None]) -> Report:
    thread_counts = sorted({threads, *(2**power for power in range(threads.bit_length()))})
    with tempfile.TemporaryDirectory(prefix="mmengine-bench-") as directory:
        temporary_directory = Path(directory)
        files, texts = (
            workloads.sample_inputs(paths)
            if paths
            else (workloads.generate_files(temporary_directory, threads), workloads.generate_lyrics())
        )
        timed_workloads = (
            [
                *workloads.build_stage_workloads(),
                *workloads.build_memory_workloads(workloads.synthesize_stereo_song()),
                *workloads.build_file_workloads(files, temporary_directory, thread_counts),
            ]
            if files
            else []
        )
        timed_workloads += workloads.build_lyrics_workloads(texts, temporary_directory, thread_counts) if texts else []
        results = measure_workloads(timed_workloads, on_progress)
    versions = {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}
    return {
        "machine": describe_machine(),
        "versions": versions,
        "input": "own" if paths else "generated",
        "results": results,
    }


def load_baseline(path: str) -> dict[str, tuple[float, float, float]]:
    """Return each workload's amount, rate and noise from the report at `path`."""
    try:
        results = json.loads(Path(path).read_bytes())["results"]
        baseline = {row["name"]: (float(row["amount"]), float(row["rate"]), float(row["noise"])) for row in results}
        if baseline and all(rate > 0 for _, rate, _ in baseline.values()):
            return baseline
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    except ValueError, KeyError, TypeError:
        pass
    raise InputError(f"{path} is not a report from `mmengine bench --json`")


def compare_reports(report: Report, baseline: dict[str, tuple[float, float, float]]) -> None:
    """Add `change`, `tolerance` and `regression` to each result whose workload is the same in `baseline`."""
    for result in report["results"]:
        amount, rate, noise = baseline.get(result["name"], (0, 0, 0))
        if abs(amount / result["amount"] - 1) < 0.01:
            result["change"] = result["rate"] / rate - 1
            result["tolerance"] = _MIN_TOLERANCE + min(noise + result["noise"], 0.3)
            result["regression"] = result["change"] < -result["tolerance"]
    if not any("change" in result for result in report["results"]):
        raise InputError("the baseline report has no workload in common with this run; use the same inputs")
    report["regressions"] = [result["name"] for result in report["results"] if result.get("regression")]
