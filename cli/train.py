"""Train a classifier on a store's labelled songs."""

from argparse import ArgumentParser, Namespace

import mmengine_music as mm
lazy from mmengine_music.formatting import format_counts

from . import options as shared_options
from .messages import to_flag_names
from .output import format_count, print_stdout
from .progress import open_progress_bar

_HEADING_BY_TASK = {"class": "Classes", "tags": "Tags", "number": "Number"}


def add_arguments(parser: ArgumentParser) -> None:
    shared_options.add_store_argument(parser)
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    parser.add_argument("--features", action="append", metavar="SETS", help=shared_options.format_sets_help())
    parser.add_argument("--classifier", default="auto", metavar="NAME", help=shared_options.CLASSIFIERS_HELP)
    shared_options.add_learning_options(parser)


def run_command(options: Namespace) -> int:
    with open_progress_bar("model fits") as on_progress:
        model = mm.train(
            options.store, options.output, progress=on_progress, **shared_options.get_learning_options(options)
        )
    print_stdout(f"{options.output}: {model.classifier}, trained on {format_count(model.training['songs'], 'song')}")
    print_stdout(f"{_HEADING_BY_TASK[model.task]}: {', '.join(model.classes)}")
    print_stdout(f"Features: {' '.join(model.features)}")
    if model.training["left_out"]:
        print_stdout(f"Excluded: {format_counts(model.training['left_out'])}")
    if model.training["outdated"]:
        print_stdout(f"Features of an older revision: {format_count(model.training['outdated'], 'song')}")
    for modality, classes in model.training["classes_without"].items():
        print_stdout(
            f"No {modality} in {', '.join(classes)}: the model cannot predict these classes from {modality} alone"
        )
    for note in model.training["notes"]:
        print_stdout(to_flag_names(note))
    return 0
