"""Print a summary of a store."""

from argparse import ArgumentParser, Namespace

import mmengine_music as mm
lazy from mmengine_music.formatting import format_counts

from . import options as shared_options
from .output import print_json, print_stdout, print_table


def add_arguments(parser: ArgumentParser) -> None:
    shared_options.add_store_argument(parser)
    parser.add_argument("--failed", action="store_true", help="list the songs that failed, and why")
    shared_options.add_where_option(parser)
    shared_options.add_json_option(parser)


def run_command(options: Namespace) -> int:
    store = mm.open_store(options.store, where=options.where)
    if options.failed:
        failures = [{"id": failure.id, "path": failure.path, "reason": failure.reason} for failure in store.failures]
        if options.json:
            print_json(failures)
        else:
            for line in [f"{failure['id']}: {failure['reason']}" for failure in failures] or ["No song has failed."]:
                print_stdout(line)
        return 0
    info = store.info()
    if options.json:
        print_json(info)
        return 0
    settings = {**info["settings"], "profanity": "built-in" if store.settings.profanity is None else "custom list"}
    settings["segments"] = settings["segments"] or "all"
    rows = [
        ("Songs", f"{info['songs']:,} ({info['hours']:,.2f} hours), {info['failed']:,} failed"),
        ("Modalities", f"audio {info['with_audio']:,}, lyrics {info['with_lyrics']:,}"),
        (
            "Labels",
            format_counts(info["labels"])
            + (f"; {info['unlabelled']:,} unlabelled" if info["labels"] and info["unlabelled"] else ""),
        ),
        ("Notes", format_counts(info["notes"])),
        ("Features", " ".join(info["features"])),
        *([("Incomplete sets", format_counts(info["incomplete"]))] if info["incomplete"] else []),
        *(
            [("Older revision", f"{info['outdated']:,} songs: {format_counts(info['outdated_features'])}")]
            * bool(info["outdated"])
        ),
        *(
            [("Columns", ", ".join(f"{name} ({column_type})" for name, column_type in info["columns"].items()))]
            * bool(info["columns"])
        ),
        ("Settings", ", ".join(f"{name} {value}" for name, value in settings.items())),
        ("Size", f"{info['bytes'] / 1e6:,.1f} MB, format {info['format_version']}"),
    ]
    print_table(rows, "<")
    return 0
