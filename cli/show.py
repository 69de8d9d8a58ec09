"""Write a page with a map of a store's songs, or with one song's sonogram, rhythm and rhymes."""

from argparse import ArgumentParser, Namespace

import mmengine_music as mm

from . import options as shared_options
from .output import print_stderr


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="STORE_OR_FILE", help="a store, or an audio or lyrics file")
    parser.add_argument("-o", "--output", required=True, metavar="OUT.html")
    parser.add_argument("--normalize", action="store_true", help="scale the song to a fixed RMS level")
    shared_options.add_where_option(parser)
    shared_options.add_lyrics_options(parser)
    shared_options.add_force_option(parser)


def run_command(options: Namespace) -> int:
    mm.show(
        options.file,
        options.output,
        force=options.force,
        where=options.where,
        normalize=options.normalize,
        lyrics_dir=options.lyrics_dir,
        encoding=options.encoding,
    )
    print_stderr(f"Wrote {options.output}")
    return 0
