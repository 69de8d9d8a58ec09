"""Write a store's features for other tools: CSV, ARFF, NPZ, Parquet, or rp_extract's files."""

from argparse import SUPPRESS, ArgumentParser, Namespace

import mmengine_music as mm

from . import options as shared_options
from .output import format_count, print_stderr


def add_arguments(parser: ArgumentParser) -> None:
    shared_options.add_store_argument(parser)
    parser.add_argument(
        "out", metavar="OUT", help="NAME.csv, .arff, .npz or .parquet; NAME.rp writes NAME.rp, NAME.ssd and NAME.rh"
    )
    parser.add_argument("-o", action="store_true", help=SUPPRESS)  # allows `-o OUT`, as in the other commands
    parser.add_argument(
        "--features", metavar="SETS", help=f"{shared_options.format_sets_help()}. Default: all sets of a fixed size"
    )
    parser.add_argument(
        "--columns", default=(), metavar="NAMES", help="for CSV and Parquet: additional columns, such as album,split"
    )
    parser.add_argument(
        "--ids", action="store_true", help="for ARFF: write ids as a string attribute instead of as comments"
    )
    shared_options.add_where_option(parser)
    shared_options.add_force_option(parser)


def run_command(options: Namespace) -> int:
    song_count = mm.export(
        options.store,
        options.out,
        features=options.features,
        columns=options.columns,
        ids=options.ids,
        force=options.force,
        where=options.where,
    )
    print_stderr(f"Wrote {format_count(song_count, 'song')} to {options.out}")
    return 0
