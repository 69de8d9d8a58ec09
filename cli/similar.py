"""List the songs of a store that are nearest to the query songs, or whose lyrics match a text query."""

from argparse import ArgumentParser, Namespace

import mmengine_music as mm

from . import options as shared_options
from .output import print_json, print_stderr, print_table


def add_arguments(parser: ArgumentParser) -> None:
    shared_options.add_store_argument(parser)
    parser.add_argument("song", nargs="*", metavar="SONG", help="an id, a title, a file, a directory or a playlist")
    parser.add_argument(
        "--text", metavar="WORDS", help="search the lyrics: semantically with lyrics_embedding, else by keywords"
    )
    parser.add_argument("-k", type=int, default=10, metavar="N", help="result count (default: 10)")
    parser.add_argument(
        "--by", choices=("sound", "lyrics", "both"), default="both", help="the modality to compare (default: both)"
    )
    parser.add_argument("--features", metavar="SETS", help="compare these sets instead of the default sets")
    parser.add_argument("--other-artists", action="store_true", help="exclude songs by the query songs' artists")
    parser.add_argument(
        "--keep-copies", action="store_true", help="also list duplicates of the query songs and of other results"
    )
    parser.add_argument("--playlist", metavar="OUT.m3u", help="also write the songs as a playlist")
    shared_options.add_where_option(parser)
    shared_options.add_lyrics_options(parser)
    shared_options.add_plugin_options(parser)
    shared_options.add_json_option(parser)
    shared_options.add_force_option(parser)


def run_command(options: Namespace) -> int:
    shared_options.load_plugins(options)
    forwarded_option_names = (
        "k",
        "where",
        "text",
        "by",
        "features",
        "other_artists",
        "keep_copies",
        "playlist",
        "force",
        "lyrics_dir",
        "encoding",
    )
    neighbours = mm.similar(
        options.store, options.song, **{name: getattr(options, name) for name in forwarded_option_names}
    )
    if options.json:
        print_json(neighbours)
    elif neighbours:
        print_table([(f"{song['distance']:.3f}", song["id"]) for song in neighbours], "><")
    if not neighbours:
        print_stderr("No lyrics match those words." if options.text else "There are no other songs to compare with.")
    return 0
