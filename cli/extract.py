"""Extract features from directories, files and tables into a feature store.

A later run processes only new or changed songs.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import mmengine_music as mm
lazy from mmengine_music.constants import AUDIO_SETS, DEFAULT_SETS, PRESETS
lazy from mmengine_music.formatting import format_counts, format_list

from . import options as shared_options
from .messages import to_flag_names
from .output import format_count, print_stderr, print_stdout
from .progress import open_extraction_bar

_MAX_PRINTED_FAILURES = _MAX_PRINTED_REMARKS = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a directory, an audio or lyrics file, or a table")
    parser.add_argument("-o", "--output", required=True, metavar="STORE", help="the output directory of the store")
    shared_options.add_threads_option(parser)
    default_audio_sets = "+".join(name for name in DEFAULT_SETS if name in AUDIO_SETS)
    parser.add_argument(
        "--features", metavar="SETS", help=f"{shared_options.format_sets_help()}. Default: {default_audio_sets}+lyrics"
    )
    parser.add_argument(
        "--frames",
        action="append",
        default=[],
        metavar="SPEC",
        help="store frames of spectrogram, mel, mfcc, chromagram or spectral, with librosa's parameters, "
        "as in mel:n_fft=400,scale=db; may be repeated",
    )
    parser.add_argument("--keep-segments", metavar="SETS", help="also store these audio sets for each segment")
    shared_options.add_plugin_options(parser)
    parser.add_argument(
        "--layout", metavar="LEVELS", help="the meaning of each directory level, such as label/artist (default: label)"
    )
    parser.add_argument("--retry-failed", action="store_true", help="retry files that failed and have not changed")
    parser.add_argument(
        "--prune", action="store_true", help="remove songs whose file or table row was deleted from INPUT"
    )
    parser.add_argument(
        "--force",
        action="store_true",
        help="prune even if most of an input's songs are missing; drop a set whose size or model has changed",
    )
    shared_options.add_input_options(parser)
    group = parser.add_argument_group("settings, which are saved in the store")
    group.add_argument("--preset", choices=PRESETS, help="default: paper")
    group.add_argument("--skip", type=int, metavar="N", help="six-second segments to skip at each end (default: 1)")
    group.add_argument("--step", type=int, metavar="N", help="use every N-th segment (default: 1)")
    shared_options.add_segments_option(group)
    group.add_argument("--normalize", action="store_true", default=None, help="scale each song to a fixed RMS level")
    group.add_argument("--profanity", metavar="FILE", help="a custom list of profane words, one per line")
    group = parser.add_argument_group("distributed extraction")
    group.add_argument("--shard", metavar="I/N", help="process only shard I (from 0) of N; shards may run concurrently")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run the extraction on this Dask scheduler's workers")


def run_command(options: Namespace) -> int:
    forwarded_option_names = (
        "threads features frames keep_segments layout retry_failed prune force shard scheduler".split()
    )
    forwarded_option_names += ["preset", "skip", "step", "segments", "normalize", "audio_model", "lyrics_model"]
    with open_extraction_bar() as on_progress:
        summary = mm.extract(
            options.inputs,
            options.output,
            profanity=options.profanity and Path(options.profanity),
            plugins=options.plugin,
            progress=on_progress,
            **shared_options.get_input_options(options),
            **{name: getattr(options, name) for name in forwarded_option_names},
        )
    _print_summary(summary, options.output)
    return 1 if summary.failures else 0


def _print_summary(summary: mm.Summary, store: str) -> None:
    for name in summary.damaged_parts:
        print_stderr(
            f"{name} was damaged and was moved to _meta/damaged; "
            "its songs that are among the inputs were extracted again, without their attached values."
        )
    for failure in summary.failures[:_MAX_PRINTED_FAILURES]:
        print_stderr(f"Failed: {failure.id}: {failure.reason}")
    if summary.failed > _MAX_PRINTED_FAILURES:
        print_stderr(f"`mmengine info {store} --failed` lists the other {summary.failed - _MAX_PRINTED_FAILURES:,}.")
    count_phrases = [
        f"{getattr(summary, name):,} {name}"
        for name in ("updated", "moved", "unchanged", "failed", "pruned")
        if getattr(summary, name)
    ]
    summary_line = f"{', '.join([f'{summary.added:,} added', *count_phrases])} in {summary.seconds:.1f} s"
    if summary.audio_seconds:
        real_time_factor = summary.audio_seconds / summary.seconds
        summary_line += f" ({summary.audio_seconds / 60:,.1f} minutes of audio, {real_time_factor:,.0f}× real time)"
    print_stdout(summary_line)
    modality_counts = f"{summary.with_audio:,} with audio, {summary.with_lyrics:,} with lyrics"
    print_stdout(f"{store}: {format_count(summary.songs, 'song')}, {modality_counts}")
    print_stdout(f"Labels: {format_counts(summary.labels)}")
    if summary.with_audio and not summary.labels:
        print_stdout("Genre tags are stored in the column genre_tag; to learn from them, pass --label genre_tag.")
    if summary.notes:
        print_stdout(f"Notes: {format_counts(summary.notes)}")
    if summary.skipped:
        print_stdout(f"Skipped: {format_counts(summary.skipped)}")
    if summary.columns:
        print_stdout(f"Other columns: {format_list(list(summary.columns), 12)}")
    for count, noun, remark in (
        (summary.repeated, "song", "reached more than once, and stored once"),
        (summary.without_audio, "song", "with only lyrics skipped, because the store has no lyrics set"),
        (
            summary.gone,
            "row",
            "whose file or table row is missing; to remove them, run extract with --prune on their input",
        ),
        (summary.pruned, "row", f"pruned; `mmengine restore {store}` restores the last prune's rows"),
        (summary.outdated, "row", "with features of an older revision; extract the inputs that they came from"),
    ):
        if count:
            print_stdout(f"{format_count(count, noun)} {remark}")
    for remark in summary.remarks[:_MAX_PRINTED_REMARKS]:
        print_stderr(to_flag_names(remark))
