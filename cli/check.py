"""List a store's duplicates and excerpts, and the songs whose label is probably wrong. Nothing is changed."""

from argparse import ArgumentParser, Namespace

import mmengine_music as mm
lazy from mmengine_music.formatting import format_duration

from . import options as shared_options
from .messages import to_flag_names
from .output import format_count, print_json, print_stderr, print_stdout, print_table


def add_arguments(parser: ArgumentParser) -> None:
    shared_options.add_store_argument(parser)
    parser.add_argument("--label", metavar="COLUMN", help="the column to check (default: label, or else genre_tag)")
    parser.add_argument("--no-labels", action="store_true", help="search only for duplicates, which is faster")
    shared_options.add_where_option(parser)
    shared_options.add_threads_option(parser)
    shared_options.add_json_option(parser)


def _print_duplicates(findings: mm.Findings) -> None:
    if not findings.duplicates:
        print_stdout("No duplicates.")
        return
    print_stdout(f"Duplicates: {format_count(len(findings.duplicates), 'group')}, each with its best copy first")
    rows = []
    for duplicate_ids in findings.duplicates:
        rows.append(("", "", ""))
        for song_id in duplicate_ids:
            file_info = findings.files[song_id]
            rows.append(
                (
                    format_duration(file_info["duration"]),
                    f"{file_info['kbps']} kbit/s" if file_info["kbps"] else "",
                    file_info["path"] or song_id,
                )
            )
    print_table(rows, ">><")


def _print_excerpts(findings: mm.Findings) -> None:
    path_by_id = {song_id: file_info["path"] or song_id for song_id, file_info in findings.files.items()}
    print_stdout()
    print_stdout(f"Excerpts, which are not duplicates: {len(findings.excerpts):,}")
    print_stdout()
    rows = [
        (path_by_id[excerpt["id"]], format_duration(max(excerpt["offset"], 0.01)), path_by_id[excerpt["source_id"]])
        for excerpt in findings.excerpts
    ]
    print_table([("Song", "Starts at", "Inside"), *rows], "<><")


def _print_suspect_labels(findings: mm.Findings) -> None:
    print_stdout()
    if not findings.suspect_labels:
        print_stdout(f"No suspect labels in the column `{findings.label}`.")
        return
    print_stdout(
        f"Suspect labels in the column `{findings.label}`: {len(findings.suspect_labels):,}, most probable first"
    )
    print_stdout()
    rows = [
        (song.label, song.suggested, f"{song.probability:.0%}", findings.files[song.id]["path"] or song.id)
        for song in findings.suspect_labels
    ]
    print_table([("Current", "Suggested", "P(wrong)", "Song"), *rows], "<<><")


def run_command(options: Namespace) -> int:
    findings = mm.check(
        options.store, label=options.label, labels=not options.no_labels, threads=options.threads, where=options.where
    )
    findings["notes"] = list(map(to_flag_names, findings.notes))
    if options.json:
        print_json(findings)
    else:
        _print_duplicates(findings)
        if findings.excerpts:
            _print_excerpts(findings)
        if findings.label:
            _print_suspect_labels(findings)
    for note in findings.notes:
        print_stderr(note)
    return 0
