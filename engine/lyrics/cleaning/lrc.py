"""Parses LRC: lyrics with timestamps."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from ...base.errors import InputError
from ..limits import MAX_LYRICS_BYTES, TOO_LONG_MESSAGE
lazy from .translations import remove_translation

_TIME = r"(?:(\d{1,2}):(?=\d\d:\d\d\.))?(\d{1,3}):(\d{1,2})(?:[.:,](\d{1,3}))?"
_TIMESTAMP, WORD_TIMING = re.compile(rf"\[{_TIME}\]"), re.compile(f"<{_TIME}>")
_VOICE_LABEL = r"[ \t]*[MFD男女合][:：] ?"
type TimedLine = tuple[float, str, bool]  # time in seconds, text, and whether the line has its own timestamp


def _parse_seconds(timestamp: re.Match[str]) -> float:
    hours, minutes, seconds, fraction = timestamp.groups("0")
    return 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")


def _split_at_timestamps(line: str) -> Iterator[tuple[list[float], str]]:
    """Split `line` at its timestamps, unless they mark single words or syllables."""
    timestamps = list(_TIMESTAMP.finditer(line))
    starts = [0, *(timestamp.end() for timestamp in timestamps)]
    stops = [*(timestamp.start() for timestamp in timestamps), len(line)]
    fragments = [line[start:stop] for start, stop in zip(starts, stops, strict=True)]
    non_blank_fragments = [fragment for fragment in fragments if fragment.strip()]
    if len(non_blank_fragments) > 1 and all(
        len(fragment.split()) == 1 and (fragment.isascii() or len(fragment) < 4) for fragment in non_blank_fragments
    ):
        concatenated_text = "".join(fragments)
        yield (
            [_parse_seconds(timestamps[0])],
            concatenated_text
            if " " in concatenated_text.strip() or not concatenated_text.isascii()
            else " ".join(non_blank_fragments),
        )
        return
    times: list[float] = []
    for timestamp, fragment in zip([None, *timestamps], fragments, strict=True):
        times += [_parse_seconds(timestamp)] if timestamp else []
        if fragment.strip():
            yield times, fragment
            times = []
    if not non_blank_fragments:
        yield times, ""


def _remove_translated_lines(timed_lines: list[TimedLine]) -> list[TimedLine]:
    """Remove lines that repeat a timestamp, if most timestamps repeat. Two voices share only a few timestamps."""
    first_index_by_time: dict[float, int] = {}
    duplicate_indices = {
        index
        for index, (time, line_text, has_timestamp) in enumerate(timed_lines)
        if has_timestamp and line_text.strip() and first_index_by_time.setdefault(time, index) != index
    }
    duplicate_times = {timed_lines[index][0] for index in duplicate_indices}
    is_translated = (
        len(duplicate_times) >= 2
        and 2 * len(duplicate_times) > len(first_index_by_time)
        and len(duplicate_indices) <= 3 * len(duplicate_times)
    )
    return (
        [line for index, line in enumerate(timed_lines) if index not in duplicate_indices]
        if is_translated
        else timed_lines
    )


def expand_timestamps(text: str) -> str:
    """Repeat each line per timestamp, sort by time and strip the timestamps. Non-LRC text is returned unchanged."""
    if ":" not in text or not _TIMESTAMP.search(text):
        return text
    timed_lines: list[TimedLine] = []
    current_time, byte_count = 0.0, 0
    for times, line in (parsed_line for raw_line in text.split("\n") for parsed_line in _split_at_timestamps(raw_line)):
        current_time = times[0] if times else current_time  # a line with no timestamp stays after the previous line
        line_text = WORD_TIMING.sub(
            "", line[voice_match.end() :] if times and (voice_match := re.match(_VOICE_LABEL, line)) else line
        )
        byte_count += max(len(times), 1) * len(line_text.encode())
        if byte_count > MAX_LYRICS_BYTES:
            raise InputError(TOO_LONG_MESSAGE)
        timed_lines.extend((time, line_text, bool(times)) for time in times or [current_time])
    sorted_lines = sorted(_remove_translated_lines(timed_lines), key=itemgetter(0))
    if text.isascii():
        return "\n".join(line_text for _, line_text, _ in sorted_lines)
    return "\n".join(remove_translation([[line[1] for line in cue] for _, cue in groupby(sorted_lines, itemgetter(0))]))
