"""Add your own vectors or columns to a store's songs."""

from argparse import ArgumentParser, Namespace

import mmengine_music as mm
lazy from mmengine_music.formatting import format_list

from . import options as shared_options
from .output import format_count, print_stderr, print_stdout


def add_arguments(parser: ArgumentParser) -> None:
    shared_options.add_store_argument(parser)
    parser.add_argument(
        "file", metavar="FILE", help="an .npz file with ids and X, or a table with an id or path column"
    )
    parser.add_argument("--name", metavar="SET", help="the name of the feature set to create")
    parser.add_argument("--encoding", metavar="NAME", help="table encoding, if not UTF-8, UTF-16 or Windows-1252")
    shared_options.add_separator_option(parser)
    parser.add_argument("--force", action="store_true", help="replace a stored set whose value names differ")


def run_command(options: Namespace) -> int:
    result = mm.attach(
        options.store,
        options.file,
        name=options.name,
        encoding=options.encoding,
        separator=options.separator,
        force=options.force,
    )
    missing_suffix = f"; {result.without:,} not in the file" if result.without else ""
    print_stdout(f"Attached {format_list(result.names, 12)} to {format_count(result.matched, 'song')}{missing_suffix}")
    if result.unmatched:
        print_stderr(
            f"{format_count(len(result.unmatched), 'id')} matched no song: {format_list(result.unmatched, 10)}"
        )
    return 0
