"""Measuring throughput."""

from collections.abc import Callable
from typing import Any

from .engine.base.paths import Path, Paths, validate_path
from .engine.base.validation import resolve_thread_count
from .engine.bench import timing
from .engine.inputs.discovery import validate_paths


def bench(
    inputs: Paths = (),
    *,
    threads: int | None = None,
    compare: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """Measure throughput on this machine, which takes about a minute.

    Parameters
    ----------
    inputs : path or list of paths
        Benchmark a subset of the songs at these paths, instead of generated input.
    threads : int
        The maximum thread count to test; by default, the number of cores that this process may use.
    compare : path
        A JSON file with an earlier result, to use as the baseline.
    progress : callable
        Called with the number of completed timings and their total.

    Returns
    -------
    dict
        The report that `mmengine bench --json` prints. With `compare`, "regressions" lists the workloads whose
        throughput decreased by more than the measurement noise.

    Examples
    --------
    >>> mm.bench("examples/folk/ferry-bell.txt", threads=1)["results"][0]["name"]
    'lyrics/in memory'
    """
    baseline_report = None if compare is None else timing.load_baseline(validate_path(compare))
    report = timing.run_benchmarks(
        validate_paths(inputs) if inputs else [],
        resolve_thread_count(threads),
        progress or (lambda done_count, total_count: None),
    )
    if baseline_report:
        timing.compare_reports(report, baseline_report)
    return report
