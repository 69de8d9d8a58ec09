"""List the tempo, key and loudness of audio files, directories, tables or a store."""

from argparse import ArgumentParser, Namespace

import mmengine_music as mm
lazy from mmengine_music.constants import DESCRIPTION_FIELDS
lazy from mmengine_music.formatting import format_duration, format_lufs

from . import options as shared_options
from .output import print_csv, print_json, print_stderr, print_table
from .progress import open_extraction_bar


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT_OR_STORE")
    shared_options.add_where_option(parser)
    shared_options.add_key_notation_option(parser)
    shared_options.add_output_format_options(parser)
    parser.add_argument("--playlist", metavar="OUT.m3u", help="also write the songs as a playlist")
    shared_options.add_force_option(parser)
    shared_options.add_segments_option(parser)
    shared_options.add_threads_option(parser)
    shared_options.add_encoding_option(parser)
    shared_options.add_table_options(parser)


def run_command(options: Namespace) -> int:
    with open_extraction_bar() as on_progress:
        descriptions = mm.describe(
            options.inputs,
            **{name: getattr(options, name) for name in ("segments", "where", "key_notation", "playlist", "force")},
            threads=options.threads,
            progress=on_progress,
            **shared_options.get_input_options(options),
        )
    for song in descriptions:
        if song.error:
            print_stderr(f"Failed: {song.id}: {song.error}")
    described_songs = [song for song in descriptions if not song.error]
    if options.json:
        print_json(described_songs)
    elif options.csv:
        print_csv(
            [DESCRIPTION_FIELDS, *((song | {"notes": ", ".join(song.notes)}).values() for song in described_songs)]
        )
    elif described_songs:
        rows = [
            (
                *(
                    song.bpm or "-",
                    song.key or "-",
                    format_lufs(song.lufs) or "-",
                    format_duration(song.duration) or "-",
                ),
                *(song.artist or "", song.title or "", song.path or song.id, ", ".join(song.notes)),
            )
            for song in described_songs
        ]
        columns = zip(("BPM", "Key", "Loudness", "Length", "Artist", "Title", "File", "Notes"), *rows, strict=True)
        print_table(list(zip(*(column for column in columns if any(column[1:])), strict=True)), "><>><")
    elif options.where:
        print_stderr("No song matches the filter.")
    return 1 if len(described_songs) < len(descriptions) else 0
