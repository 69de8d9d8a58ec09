"""Fill in the BPM, key and genre tags of a store's files. Without --write, only show what would change."""

from argparse import ArgumentParser, Namespace

import mmengine_music as mm

from . import options as shared_options
from .output import format_count, print_json, print_stderr, print_table
from .progress import open_progress_bar


def add_arguments(parser: ArgumentParser) -> None:
    shared_options.add_store_argument(parser)
    parser.add_argument("--model", metavar="MODEL", help="a file from `mmengine train`, to predict the genre")
    parser.add_argument("--write", action="store_true", help="write the tags to the files")
    parser.add_argument("--fields", metavar="NAMES", help="a subset of bpm,key,genre")
    parser.add_argument("--overwrite", action="store_true", help="also replace values that the files already have")
    parser.add_argument(
        "--min-probability",
        type=float,
        metavar="P",
        help="write only values with at least this probability (default: 0.7 for BPM and key, 0.6 for genre)",
    )
    parser.add_argument("--undo", action="store_true", help="restore the old values; without --write, only list them")
    shared_options.add_where_option(parser)
    shared_options.add_key_notation_option(parser)
    shared_options.add_json_option(parser)


def run_command(options: Namespace) -> int:
    forwarded_option_names = ("write", "fields", "overwrite", "min_probability", "key_notation", "undo", "where")
    with open_progress_bar("files") as on_progress:
        result = mm.tag(
            options.store,
            options.model,
            progress=on_progress,
            **{name: getattr(options, name) for name in forwarded_option_names},
        )
    changes_by_path: dict[str, list[str]] = {}
    for change in result.changes:
        old_prefix = f"{change.old} -> " if change.old else ""
        changes_by_path.setdefault(change.path, []).append(f"{change.field} {old_prefix}{change.new or '(empty)'}")
    if options.json:
        failures = [{"id": failure.id, "path": failure.path, "reason": failure.reason} for failure in result.failures]
        print_json(result | {"failures": failures})
    elif changes_by_path:
        print_table([(", ".join(changes), path) for path, changes in changes_by_path.items()], "<")
    for failure in result.failures:
        print_stderr(f"Not changed: {failure.path}: {failure.reason}")
    if result.kept and options.undo:
        print_stderr(f"Not restored, because they were edited after tagging: {format_count(result.kept, 'field')}.")
    elif result.kept:
        print_stderr(f"Already filled, and skipped without --overwrite: {format_count(result.kept, 'field')}.")
    if result.unsure:
        print_stderr(
            f"Not filled, as there is no estimate with at least --min-probability: "
            f"{format_count(result.unsure, 'field')} in "
            f"{format_count(result.unsure_songs, 'song')}."
        )
    change_summary = f"{format_count(len(result.changes), 'field')} in {format_count(len(changes_by_path), 'file')}"
    if not changes_by_path:
        print_stderr("Nothing was changed." if result.failures else "There is nothing to change.")
    elif not options.write:
        print_stderr(f"Would change {change_summary}. Add --write to apply the changes.")
    else:
        print_stderr(
            f"Changed {change_summary}. Run `mmengine extract` again to update the store."
            + ("" if options.undo else " With --undo --write, the old values are restored.")
        )
    return 1 if result.failures else 0
