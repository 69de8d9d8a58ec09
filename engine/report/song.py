"""The HTML page of one song."""

import os
from pathlib import Path
from typing import Any

from ..base.errors import InputError, to_printable
from ..base.settings import Settings
from ..base.sources import open_source
from ..dataset.description import DESCRIPTION_SETS, build_description, format_duration, format_lufs
from ..features.plugins import resolve_extractors
from ..inputs.directories import DirectoryScanner
from ..inputs.song import InputOptions
from ..lyrics import scheme, texts
from ..lyrics.cleaning import pipeline
from .pages import write_page
lazy from ..audio.audio_file import AudioFile
lazy from ..audio.sources import analyse_audio
lazy from . import plots


def write_song_page(path: str, options: InputOptions, output_path: Path, *, normalize: bool) -> None:
    song = DirectoryScanner(has_multiple_inputs=False).scan_file(path, options)
    context: dict[str, Any] = {"title": to_printable(os.path.basename(path)), "summary_items": [], "figures": {}}
    lyrics = None
    if song.audio:
        with open_source(path) as file:
            tags = AudioFile(file).read_tags(options.encoding)
        context["figures"] = plots.draw_plots(path, None, normalize=normalize)
        audio_result = analyse_audio(path, None, resolve_extractors(DESCRIPTION_SETS), Settings())
        lyrics, context["title"] = tags.lyrics and pipeline.clean_lyrics(tags.lyrics), tags.title or context["title"]
        description = build_description(audio_result.features, audio_result.notes)
        bpm_text = f"{description['bpm']:.1f} BPM" if description["bpm"] else "no tempo found"
        lufs_text = format_lufs(description["lufs"])
        summary_items = (
            tags.artist,
            format_duration(audio_result.seconds),
            bpm_text,
            description["key"] or "no key found",
            lufs_text,
            *description["notes"],
        )
        context["summary_items"] = list(filter(None, summary_items))
    lyrics = texts.load_lyrics(Path(song.lyrics), options.encoding) if song.lyrics else lyrics
    verses = scheme.annotate_rhyme_scheme(lyrics) if lyrics else []
    if not song.audio and not verses:
        raise InputError(f"{to_printable(path)}: no words in the lyrics")
    write_page("song.html", output_path, verses=verses, has_line_breaks=sum(map(len, verses)) > 1, **context)
