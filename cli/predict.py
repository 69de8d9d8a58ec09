"""Label audio, lyrics, directories, tables or a store with a trained model."""

from argparse import ArgumentParser, Namespace

import mmengine_music as mm
lazy from mmengine_music.constants import METRIC_TITLES
lazy from mmengine_music.formatting import format_metric

from . import options as shared_options
from .output import format_count, print_csv, print_json, print_stderr, print_table
from .progress import open_extraction_bar


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `mmengine train`")
    parser.add_argument("inputs", nargs="+", metavar="INPUT_OR_STORE")
    parser.add_argument(
        "--explain",
        action="store_true",
        help="show each modality's prediction, the most influential sets and words, and the nearest training songs",
    )
    shared_options.add_where_option(parser)
    shared_options.add_threads_option(parser)
    shared_options.add_plugin_options(parser)
    shared_options.add_output_format_options(parser)
    shared_options.add_input_options(parser)


def _format_csv_label(song: mm.Prediction) -> str | float:
    return "; ".join(song.label) if isinstance(song.label, list) else song.label


def _format_table_cells(song: mm.Prediction) -> tuple[str, str]:
    if isinstance(song.label, str):
        return song.label, f"{song.probabilities[song.label]:.0%}"
    if isinstance(song.label, list):
        return ", ".join(f"{tag} {song.probabilities[tag]:.0%}" for tag in song.label) or "-", ""
    return f"{song.label:.4g}", ""


def _print_explanation(song: mm.Prediction) -> None:
    explanation = song.explanation or {}
    print_table([(song.id, *_format_table_cells(song), "; ".join(song.notes))], "<")
    rows = [
        (f"By {modality}", " ".join(_format_table_cells(mm.Prediction(modality_prediction))))
        for modality, modality_prediction in explanation["modalities"].items()
    ]
    for heading, list_key, name_key in ("Sets", "sets", "name"), ("Words", "words", "word"):
        rows.append((heading, ", ".join(f"{item[name_key]} {item['effect']:+.2f}" for item in explanation[list_key])))
    rows += [
        ("Nearest" * (not rank), f"{neighbour['id']} ({_format_csv_label(mm.Prediction(neighbour))})")
        for rank, neighbour in enumerate(explanation["nearest"])
    ]
    print_table([("", *row) for row in rows if row[1]], "<")


def run_command(options: Namespace) -> int:
    if options.explain and options.csv:
        options.parser.error("--explain cannot be combined with --csv; use --json")
    shared_options.load_plugins(options)
    model = mm.load_model(options.model)
    with open_extraction_bar() as on_progress:
        predictions = model.predict(
            options.inputs,
            threads=options.threads,
            progress=on_progress,
            explain=options.explain,
            where=options.where,
            **shared_options.get_input_options(options),
        )
    failed_songs = [song for song in predictions if "error" in song]
    for song in failed_songs:
        print_stderr(f"Failed: {song['id']}: {song['error']}")
    labelled_songs = [song for song in predictions if song["label"] is not None]
    if options.json:
        print_json(labelled_songs)
    elif options.csv:
        class_names = list(labelled_songs[0].probabilities) if labelled_songs else []
        rows = (
            [song.id, song.path, _format_csv_label(song), *song.probabilities.values(), "; ".join(song.notes)]
            for song in labelled_songs
        )
        print_csv([["id", "path", "label", *(f"p({name})" for name in class_names), "notes"], *rows])
    elif options.explain:
        for song in labelled_songs:
            _print_explanation(song)
    elif labelled_songs:
        print_table([(song.id, *_format_table_cells(song), "; ".join(song.notes)) for song in labelled_songs], "<<><")
    if (score := model.score(labelled_songs)).songs:
        unit = "" if model.task == "number" else "%"
        formatted_metrics = (
            f"{heading} {format_metric(name, score[name])}{unit}" for name, heading in METRIC_TITLES[model.task].items()
        )
        print_stderr(f"On {format_count(score['songs'], 'labelled song')}: {', '.join(formatted_metrics)}")
        if any(note.endswith("training song") for song in labelled_songs for note in song.notes):
            print_stderr("This includes training songs, so it can be too high. Measure accuracy with `evaluate`.")
    return 1 if failed_songs else 0
