"""Restore the rows that the last `extract --prune` removed."""

from argparse import ArgumentParser, Namespace

import mmengine_music as mm

from . import options as shared_options
from .output import format_count, print_stdout


def add_arguments(parser: ArgumentParser) -> None:
    shared_options.add_store_argument(parser)


def run_command(options: Namespace) -> int:
    row_count = mm.restore(options.store)
    print_stdout(f"Restored {format_count(row_count, 'row')}" if row_count else "There are no pruned rows to restore.")
    return 0
