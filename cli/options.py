"""Options that several commands share."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from typing import Any

import mmengine_music as mm
lazy from mmengine_music.constants import AUDIO_SETS, COLUMNS, DEFAULT_MODELS, GROUPS, KEY_NOTATIONS, LYRICS_SETS

CLASSIFIERS_HELP = "auto (default), svm, knnK such as knn5, nb, tree, forest, rbf, mlp or xgboost"


def format_sets_help() -> str:
    return (
        f"names joined by + or commas. Audio: {', '.join(AUDIO_SETS)}, audio_embedding. "
        f"Lyrics: {', '.join(LYRICS_SETS)}, lyrics_embedding, terms, bowN, genre_words. Groups: {', '.join(GROUPS)}"
    )


def add_store_argument(parser: ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE", help="a directory written by `mmengine extract`")


def add_where_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--where",
        metavar="FILTER",
        help="use only the songs that match, as in \"bpm >= 120 and key in ('Am', '8B') and label == 'house'\"",
    )


def add_key_notation_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--key-notation",
        choices=KEY_NOTATIONS,
        default="standard",
        help="the notation of keys; A minor is 8A in camelot (default: standard)",
    )


def add_threads_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--threads", type=int, metavar="N", help="thread count (default: the number of cores that this process may use)"
    )


def add_force_option(parser: ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace an output file that mmengine did not write")


def add_json_option(parser: Any) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def add_output_format_options(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    add_json_option(group)
    group.add_argument("--csv", action="store_true", help="print CSV instead of text")


def add_segments_option(parser: Any) -> None:
    parser.add_argument(
        "--segments", type=int, metavar="N", help="read only N segments of each song, evenly spaced (default: all)"
    )


def add_plugin_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE.py",
        help="run this file to register its Extractors; may be repeated",
    )
    for modality, model in DEFAULT_MODELS.items():
        parser.add_argument(
            f"--{modality}-model",
            metavar="NAME",
            help=f"for {modality}_embedding: a name on the Hugging Face hub, or a directory (default: {model})",
        )


def load_plugins(options: Namespace) -> None:
    for path in options.plugin:
        mm.load_plugin(path)
    if options.audio_model:
        mm.pretrained("audio", options.audio_model)
    if options.lyrics_model:
        mm.pretrained("lyrics", options.lyrics_model)


def add_lyrics_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--lyrics-dir",
        metavar="DIR",
        help="a directory of lyrics files, at the same relative paths as the audio files in INPUT",
    )
    add_encoding_option(parser)


def add_encoding_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--encoding",
        metavar="NAME",
        help="the encoding of lyrics, tables and legacy tags, if not UTF-8, UTF-16 or Windows-1252",
    )


def add_separator_option(parser: Any) -> None:
    parser.add_argument(
        "--separator", metavar="TEXT", help="the cell delimiter, if not a comma, semicolon, tab or pipe"
    )


def add_input_options(parser: ArgumentParser) -> None:
    add_lyrics_options(parser)
    add_table_options(parser)


def add_table_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("tables")
    add_separator_option(group)
    for role in COLUMNS:
        group.add_argument(f"--{role}-column", metavar="NAME", help=f"the column of a table that holds the {role}")


def get_input_options(options: Namespace) -> dict[str, Any]:
    columns = {role: name for role in COLUMNS if (name := getattr(options, f"{role}_column"))}
    kwargs = {name: getattr(options, name) for name in ("lyrics_dir", "encoding", "separator") if name in options}
    return kwargs | {"columns": columns}


def get_learning_options(options: Namespace) -> dict[str, Any]:
    return {
        name: getattr(options, name)
        for name in "features classifier label task split group seed force threads where".split()
    }


def add_learning_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--label",
        default="label",
        metavar="COLUMN",
        help="the target column: label (default), genre_tag, artist, or a user-defined column",
    )
    parser.add_argument(
        "--task",
        choices=("class", "tags", "number"),
        help="default: tags for lists, number for non-integer numbers, otherwise class",
    )
    parser.add_argument(
        "--split",
        default="artist",
        metavar="SPLIT",
        help="artist (default), random, or a column whose values are train/validation/test or fold numbers",
    )
    parser.add_argument("--group", metavar="COLUMN", help="group the folds by this column, such as album")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the random seed (default: 0)")
    add_where_option(parser)
    add_threads_option(parser)
    add_force_option(parser)
    # --plugin is accepted and ignored, so that a script can pass it to `train` and `evaluate` too.
    parser.add_argument("--plugin", action="append", help=SUPPRESS)
