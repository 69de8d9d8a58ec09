"""The time of each beat, stored as frames."""

from ...extractor.interface import BuiltInExtractor
lazy from ...audio.beats import BeatTracker


def _create_tracker(sample_rate: int) -> BeatTracker:
    return BeatTracker(sample_rate)


BEATS = BuiltInExtractor("beats", _create_tracker, "audio", ("time",), needs="stream", frame_rate=0, used_by=())
