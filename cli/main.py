"""The entry point. It parses the arguments, runs one command, and maps errors to a message and an exit status."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import mmengine_music as mm

from . import (
    attach,
    bench,
    check,
    describe,
    evaluate,
    export,
    extract,
    info,
    predict,
    restore,
    show,
    similar,
    tag,
    train,
)
from .messages import to_flag_names
from .output import print_stderr
from .process import configure_process

_COMMANDS = (
    extract,
    attach,
    restore,
    info,
    describe,
    export,
    evaluate,
    train,
    predict,
    check,
    tag,
    similar,
    show,
    bench,
)
_EXIT_USAGE, _EXIT_INTERRUPTED, _EXIT_BROKEN_PIPE = 2, 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(_EXIT_USAGE, f"{self.prog}: {message}; see `{self.prog} --help`\n")


class _VersionAction(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:
        print(f"mmengine-music {mm.__version__}")  # read on demand, because the metadata lookup is slow
        parser.exit()


def _build_parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    """Build the parser, with options only for the commands in `arguments`: adding options imports engine modules."""
    parser = _Parser(
        prog="mmengine", description="Audio and lyrics features, and genre classifiers, for music collections."
    )
    parser.add_argument("--version", action=_VersionAction, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        name, description = module.__name__.rpartition(".")[2], module.__doc__ or ""
        command_parser = subparsers.add_parser(name, help=description.splitlines()[0], description=description)
        if name in arguments:
            module.add_arguments(command_parser)
        command_parser.set_defaults(run_command=module.run_command, parser=command_parser)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    options, unknown_arguments = _build_parser(arguments).parse_known_args(arguments)
    if unknown_arguments:  # `parse_args` would refer to `mmengine --help` instead of the subcommand's help
        options.parser.error(f"unrecognized arguments: {' '.join(unknown_arguments)}")
    should_block_pandas = options.run_command in (info.run_command, describe.run_command) or (
        options.run_command is extract.run_command and not options.scheduler
    )
    configure_process(getattr(options, "threads", None), block_pandas=should_block_pandas)
    try:
        exit_status = options.run_command(options)
        sys.stdout.flush()
        return exit_status
    except BrokenPipeError:
        os._exit(_EXIT_BROKEN_PIPE)
    except (mm.MusicError, OSError) as error:
        print_stderr(f"mmengine: {to_flag_names(str(error))}")
        return _EXIT_USAGE
    except KeyboardInterrupt:
        print_stderr(
            "mmengine: interrupted"
            + ("; the completed songs are saved" if options.run_command is extract.run_command else "")
        )
        os._exit(_EXIT_INTERRUPTED)  # without waiting for threads that are still inside a kernel
