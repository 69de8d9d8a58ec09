"""Cross-validate classifiers on a store, or run the experiment of Mayer and Neumayer or of Thompson."""

from argparse import ArgumentParser, Namespace

import mmengine_music as mm
lazy from mmengine_music.formatting import build_introduction, build_tables

from . import options as shared_options
from .messages import to_flag_names
from .output import print_json, print_stderr, print_stdout, print_table
from .progress import open_progress_bar


def add_arguments(parser: ArgumentParser) -> None:
    shared_options.add_store_argument(parser)
    parser.add_argument(
        "--protocol",
        choices=("mayer", "thompson"),
        help="use the features, classifiers and tables of this author's paper",
    )
    parser.add_argument(
        "--features",
        action="append",
        metavar="SETS",
        help=f"the sets of one table row; may be repeated: {shared_options.format_sets_help()}",
    )
    parser.add_argument(
        "--classifier", action="append", metavar="NAME", help=f"may be repeated: {shared_options.CLASSIFIERS_HELP}"
    )
    parser.add_argument("--folds", type=int, metavar="N", help="the number of folds (default: 10)")
    parser.add_argument("--predictions", metavar="OUT.csv", help="also write each song's held-out prediction")
    parser.add_argument(
        "--report", metavar="OUT.html", help="also write a page with the tables, errors and feature importances"
    )
    shared_options.add_learning_options(parser)
    output_group = parser.add_mutually_exclusive_group()
    shared_options.add_json_option(output_group)
    output_group.add_argument("--format", choices=("markdown", "csv", "latex"), help="print the table in this format")


def run_command(options: Namespace) -> int:
    forwarded_option_names = ("protocol", "folds", "report", "predictions")
    with open_progress_bar("steps") as on_progress:
        evaluation = mm.evaluate(
            options.store,
            progress=on_progress,
            **shared_options.get_learning_options(options),
            **{name: getattr(options, name) for name in forwarded_option_names},
        )
    evaluation["notes"] = list(map(to_flag_names, evaluation.notes))
    if options.json:
        print_json(evaluation)
    elif options.format:
        for line in build_introduction(evaluation):
            print_stderr(line)
        for line in evaluation.table(options.format).split("\n"):
            print_stdout(line)
    else:
        for line in build_introduction(evaluation):
            print_stdout(line)
        for table in build_tables(evaluation):
            print_stdout()
            print_stdout(table.title)
            print_table(table.rows, table.align)
    for path in filter(None, (options.report, options.predictions)):
        print_stderr(f"Wrote {path}")
    return 0
