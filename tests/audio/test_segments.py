import io
import os
import sys
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from factories import (
    FORMATS,
    assert_same_bits,
    compute_relative_error,
    get_outcome_counts,
    read_rows,
    synthesize_music,
    write_audio,
)
from hypothesis import given
from hypothesis import strategies as st

import mmengine_music as mm
from mmengine_music.engine.audio.analysis import AudioAnalysis
from mmengine_music.engine.audio.selection import SegmentSelection
from mmengine_music.engine.base.settings import Settings

SEGMENT_LENGTH, SONG_SECONDS = 2**18, 100
SEEKABLE_FORMATS = {name: FORMATS[name] for name in ("flac", "mp3", "ogg", "opus", "m4a")} | {
    "alac.m4a": ("ipod", "alac", 44100, "s16p")
}
# The Opus decoder converges slowly after a seek, and AAC fills some bands with generated noise.
TOLERANCES = {"opus": 1e-4, "m4a": 0.02}


def write_cbr_mp3(path, samples):
    soundfile.write(path, samples, 44100, format="MP3", bitrate_mode="CONSTANT", compression_level=0.7)


def write_small_page_vorbis(path, samples):
    with soundfile.SoundFile(path, "w", 44100, 2, format="OGG") as file:
        for block in np.array_split(samples, 100):
            file.write(block)


@pytest.fixture
def fed_sample_counts(monkeypatch):
    sample_counts, original_feed = [], AudioAnalysis.feed
    monkeypatch.setattr(
        AudioAnalysis,
        "feed",
        lambda analysis, block: (sample_counts.append(len(block)), original_feed(analysis, block)),
    )
    return sample_counts


def get_read_byte_count():
    return int(Path("/proc/self/io").read_text().split()[1]) if sys.platform == "linux" else pytest.skip("needs /proc")


def select_segments_at(segment_values, times):
    return {name: values[np.isin(segment_values["time"], times)] for name, values in segment_values.items()}


@pytest.mark.parametrize("format_name", [*SEEKABLE_FORMATS, "constant.mp3", "small pages.ogg"])
def test_seeking_matches_a_full_decode_and_reads_fewer_bytes(tmp_path, fed_sample_counts, format_name):
    path, audio_format = tmp_path / f"a.{format_name}", SEEKABLE_FORMATS.get(format_name, FORMATS["wav"])
    samples = (
        synthesize_music(SONG_SECONDS, audio_format[2], "folk")
        * np.linspace(0.2, 1, SONG_SECONDS * audio_format[2], dtype=np.float32)[:, None]
    )
    writers = {"constant.mp3": write_cbr_mp3, "small pages.ogg": write_small_page_vorbis}
    writers.get(format_name, lambda path, samples: write_audio(path, samples, audio_format))(path, samples)
    full_summary = mm.extract(path, tmp_path / "full", keep_segments="ssd", features="ssd")
    fed_sample_counts.clear()
    initial_byte_count = get_read_byte_count()
    sampled_summary = mm.extract(path, tmp_path / "sampled", keep_segments="ssd", features="ssd", segments=3)
    read_fraction = (get_read_byte_count() - initial_byte_count) / path.stat().st_size
    assert sum(fed_sample_counts) < 0.21 * len(samples)
    assert read_fraction < 0.45 or format_name == "mp3"  # a VBR file needs a full scan
    assert sampled_summary.audio_seconds == full_summary.audio_seconds
    segment_values, expected = (
        next(mm.open_store(tmp_path / store_name).segments("ssd"))[1] for store_name in ("sampled", "full")
    )
    assert len(segment_values["time"]) == 3
    assert compute_relative_error(
        segment_values["ssd"], select_segments_at(expected, segment_values["time"])["ssd"]
    ) <= TOLERANCES.get(format_name, 0)


@given(
    segment_count=st.integers(1, 200),
    max_segment_count=st.integers(1, 30),
    skip=st.integers(0, 2),
    step=st.integers(1, 3),
)
def test_partitions_are_balanced_and_cover_the_candidate_segments(segment_count, max_segment_count, skip, step):
    selection = SegmentSelection(44100, Settings(skip=skip, step=step, segments=max_segment_count), None)
    candidate_indices = selection.select_indices(segment_count * SEGMENT_LENGTH)
    partitions = selection.partition_indices(segment_count * SEGMENT_LENGTH)
    assert len(partitions) == (max_segment_count if len(candidate_indices) > max_segment_count else 0)
    if partitions:
        assert sorted(index for partition in partitions for index in partition) == list(candidate_indices)
        assert max(map(len, partitions)) - min(map(len, partitions)) <= 1
        assert all(abs(partition[0] - np.mean(partition)) <= step for partition in partitions)


@pytest.mark.parametrize(
    ("silent_indices", "expected_indices", "max_fed_segment_count"),
    [([], [3, 8, 13], 3), ([3, 4], [5, 8, 13], 5), ([13, 14, 15], [3, 8, 12], 99), (range(6, 11), [3, 13], 99)],
)
@pytest.mark.parametrize("normalize", [False, True])
def test_a_silent_segment_is_replaced_by_a_neighbour(
    fed_sample_counts, silent_indices, expected_indices, max_fed_segment_count, normalize
):
    samples = synthesize_music(17 * SEGMENT_LENGTH / 44100 + 1, 11025)[:, 0].copy()
    for index in silent_indices:
        samples[index * SEGMENT_LENGTH // 4 :][: SEGMENT_LENGTH // 4] = 0
    options = {"segments": 3, "normalize": normalize}
    assert (
        mm.audio_segments(samples, 11025, **options)["time"] * 44100 / SEGMENT_LENGTH
    ).round().tolist() == expected_indices
    assert sum(fed_sample_counts) <= max_fed_segment_count * SEGMENT_LENGTH // 4
    stream = mm.AudioStream(11025, features="audio", **options)
    stream.feed(samples)
    assert_same_bits(stream.features(), mm.audio_features(samples, 11025, features="audio", **options))


def test_loudness_is_estimated_from_only_the_selected_segments():
    samples = synthesize_music(100, 11025)
    samples[30 * 11025] = 1
    full_loudness, sampled_loudness = (
        mm.audio_features(samples, 11025, features="loudness", segments=segment_count)["loudness"]
        for segment_count in (14, 3)
    )
    assert (sampled_loudness[0], full_loudness[2]) == (pytest.approx(full_loudness[0], abs=0.2), 0)
    assert sampled_loudness[2] < -1


def test_files_without_exact_seeking_are_fully_decoded(tmp_path):
    samples, audio_format = synthesize_music(27, 48000), FORMATS["48k.ogg"]
    write_audio(tmp_path / "first.ogg", samples, audio_format)
    write_audio(tmp_path / "second.ogg", samples / 3, audio_format)
    write_audio(tmp_path / "a.mka", np.vstack([samples, samples / 3]), ("matroska", "libopus", 48000, "flt"))
    first_stream, second_stream = (tmp_path / "first.ogg").read_bytes(), (tmp_path / "second.ogg").read_bytes()
    write_cbr_mp3(tmp_path / "a.mp3", synthesize_music(27))
    concatenated_mp3 = (tmp_path / "a.mp3").read_bytes() + b"TAG" + bytes(125) + (tmp_path / "a.mp3").read_bytes()
    for content in (
        first_stream + second_stream,
        first_stream + first_stream,
        concatenated_mp3,
        (tmp_path / "a.mka").read_bytes(),
    ):
        segment_values = mm.audio_segments(content, segments=2)
        assert (segment_values["time"] * 44100 / SEGMENT_LENGTH).round().tolist() == [2, 6]
        assert_same_bits(segment_values, select_segments_at(mm.audio_segments(content), segment_values["time"]))


def test_vorbis_whose_first_page_drops_samples_is_not_shifted_by_a_seek():
    original_buffer, shifted_buffer = io.BytesIO(), io.BytesIO()
    with soundfile.SoundFile(original_buffer, "w", 22050, 2, format="OGG") as file:
        for block in np.array_split(synthesize_music(50, 22050), 50):
            file.write(block)
    with av.open(io.BytesIO(original_buffer.getvalue())) as source, av.open(shifted_buffer, "w", "ogg") as target:
        stream = target.add_stream_from_template(source.streams.audio[0])
        for packet in source.demux():
            if packet.size:
                packet.stream, packet.pts, packet.dts = stream, packet.pts - 128, packet.dts - 128
                target.mux(packet)
    segment_values = mm.audio_segments(shifted_buffer, segments=2)
    assert_same_bits(segment_values, select_segments_at(mm.audio_segments(shifted_buffer), segment_values["time"]))


def test_a_store_persists_the_segments_setting_and_detects_moves_and_edits(tmp_path, store):
    (directory := tmp_path / "music").mkdir()
    write_audio(directory / "a.flac", synthesize_music(19), FORMATS["flac"])
    mm.extract(directory, store, segments=2, features="ssd")
    original_ssd = read_rows(store)["a.flac"]["ssd"]
    assert original_ssd == mm.audio_features(directory / "a.flac", segments=2)["ssd"].tobytes()
    os.rename(directory / "a.flac", directory / "b.flac")
    assert get_outcome_counts(mm.extract(directory, store)) == {"moved": 1}
    os.utime(directory / "b.flac", (1, 1))  # an in-place edit could lie between the sampled byte ranges
    assert mm.extract(directory, store).audio_seconds == 19
    with pytest.raises(mm.MusicError, match="segments is 2, not 3"):
        mm.extract(directory, store, segments=3)
    with pytest.raises(mm.MusicError, match="segments"):
        mm.audio_features(directory / "b.flac", segments=0)
