"""Measure throughput per stage, format and thread count, on generated input or on a subset of your files."""

from argparse import ArgumentParser, Namespace
from typing import Any

import mmengine_music as mm

from . import options as shared_options
from .output import print_json, print_stderr, print_stdout, print_table
from .progress import open_progress_bar


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help="directories, files or tables to benchmark")
    shared_options.add_threads_option(parser)
    shared_options.add_json_option(parser)
    parser.add_argument(
        "--compare", metavar="EARLIER.json", help="compare with this report; exit with status 1 on a regression"
    )


def _format_notes(result: dict[str, Any]) -> str:
    notes = [f"{result['decoding_share']:.0%} of the time is decoding"] if "decoding_share" in result else []
    if "change" in result:
        notes.insert(
            0, f"{result['change']:+.0%} (within {result['tolerance']:.0%} is noise)" + " SLOWER" * result["regression"]
        )
    return "; ".join(notes)


def run_command(options: Namespace) -> int:
    with open_progress_bar("timings") as on_progress:
        report = mm.bench(options.inputs, threads=options.threads, compare=options.compare, progress=on_progress)
    if options.json:
        print_json(report)
    else:
        print_stdout("{processor}, {cores} cores, {system}".format(**report["machine"]))
        print_stdout(
            "Best rate of five rounds, and the median's percentage below it. Files are extracted with rp+ssd+rh."
        )
        rows = [
            (row["name"], f"{row['rate']:,.0f}", row["unit"], f"-{row['noise']:.0%}", _format_notes(row))
            for row in report["results"]
        ]
        print_table(rows, "<><><")
    if report.get("regressions"):
        print_stderr(f"Slower than the baseline: {'; '.join(report['regressions'])}")
        return 1
    return 0
