"""Edge cases in audio decoding and analysis."""

import os
import shutil
import subprocess
import sys
import tracemalloc

import av
import numpy as np
import pytest
import soundfile
from factories import (
    DATA,
    FORMATS,
    ROOT,
    assert_same_bits,
    compute_relative_error,
    encode_id3_tag,
    read_rows,
    synthesize_music,
    write_audio,
    write_song,
)

import mmengine_music as mm
from mmengine_music.engine.audio.analysis import AudioAnalysis

RATE, FEATURE_SETS = 11025, "rp+ssd+mvd+timbre"


def extract_duration_and_notes(path):
    mm.extract(path, path.parent / "store", features="rh")
    (row,) = read_rows(path.parent / "store").values()
    return row["duration"], row["notes"]


def create_silence(seconds):
    return np.zeros((int(seconds * RATE), 2), np.float32)


def compute_features(*blocks, **options):
    return mm.audio_features(np.vstack(blocks), RATE, features=FEATURE_SETS, **options)


@pytest.mark.parametrize(
    ("extension", "rate", "channel_count"), [("ogg", 22050, 2), ("ogg", 44100, 2), ("opus", 48000, 1)]
)
def test_every_stream_of_a_chained_ogg_file_is_decoded(tmp_path, extension, rate, channel_count):
    container, codec, _, sample_format = FORMATS[extension]
    write_audio(
        tmp_path / "second", synthesize_music(7, rate)[:, :channel_count], (container, codec, rate, sample_format)
    )
    path = write_song(tmp_path / f"a.{extension}", 3)
    path.write_bytes(path.read_bytes() + (tmp_path / "second").read_bytes())
    assert extract_duration_and_notes(path) == (pytest.approx(10, abs=0.1), [])


@pytest.mark.parametrize("extension", ["ogg", "opus"])
def test_ogg_decoding_resumes_after_a_gap(tmp_path, extension):
    content = bytearray((path := write_song(tmp_path / f"a.{extension}", 40)).read_bytes())
    content[100_000:170_000] = bytes(70_000)
    path.write_bytes(content)
    assert extract_duration_and_notes(path) == (pytest.approx(40 - 40 * 70_000 / len(content), abs=2.5), ["damaged"])


@pytest.mark.parametrize(
    "audio_format",
    [FORMATS["wav"], FORMATS["mp3"], ("aiff", "pcm_s16be", 44100, "s16")],
    ids=lambda audio_format: audio_format[0],
)
def test_a_file_shorter_than_its_declared_length_is_damaged(tmp_path, audio_format):
    content = (path := write_song(tmp_path / "a.wav", 14, audio_format=audio_format)).read_bytes()
    path.write_bytes(content[: len(content) // 2])
    assert extract_duration_and_notes(path) == (pytest.approx(7, abs=0.2), ["damaged"])


def test_a_wav_written_to_a_pipe_is_not_damaged(tmp_path):
    content = (path := write_song(tmp_path / "a.wav", 7)).read_bytes()
    size_offset = content.index(b"data") + 4
    path.write_bytes(content[:size_offset] + b"\xff" * 4 + content[size_offset + 4 :])
    assert extract_duration_and_notes(path) == (7, [])


@pytest.mark.parametrize("seconds", [30, 90])
@pytest.mark.parametrize("normalize", [False, True])
def test_trailing_silence_does_not_change_the_features(seconds, normalize):
    samples = synthesize_music(seconds, RATE)
    expected = compute_features(samples, normalize=normalize)
    assert_same_bits(compute_features(samples, create_silence(100), normalize=normalize), expected)
    stream = mm.AudioStream(RATE, features=FEATURE_SETS, normalize=normalize)
    for block in samples, create_silence(100):
        stream.feed(block)
    assert_same_bits(stream.features(), expected)


@pytest.mark.parametrize("step", [1, 3])
def test_leading_and_internal_silence_is_excluded(step):
    samples = synthesize_music(90, RATE)
    padded_samples = np.vstack([create_silence(20), samples, create_silence(600), samples])
    times = mm.audio_segments(padded_samples, RATE, step=step)["time"]
    assert len(times) >= 24 // step
    assert all(20 <= time <= 110 - 5.7 or time >= 710 - 0.3 for time in times)
    rp_extract_features = mm.audio_features(padded_samples, RATE, preset="rp_extract", step=step)
    assert_same_bits(
        {"rh": rp_extract_features["rh"]},
        mm.audio_features(create_silence(10), RATE, preset="rp_extract", features="rh"),
    )


def test_a_song_with_signal_only_in_its_first_segment_is_not_silent(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.vstack([synthesize_music(5, RATE), create_silence(60)]), RATE)
    assert extract_duration_and_notes(tmp_path / "a.wav") == (65, [])


@pytest.mark.parametrize("rate", [44100, 48000])
def test_opposite_phase_channels_do_not_cancel(rate):
    samples = synthesize_music(13, rate)
    assert_same_bits(mm.audio_features(samples * [1, -1], rate), mm.audio_features(samples, rate))
    opposite_phase_samples = samples[:, :1] * [1, -1]
    assert mm.audio_features(opposite_phase_samples, rate, preset="rp_extract")["ssd"].max() < 0.02


@pytest.mark.parametrize("audio_format", [None, ("flac", "flac", 44100, "s32"), ("wav", "pcm_f32le", 44100, "flt")])
def test_surround_features_match_the_stereo_downmix(tmp_path, audio_format):
    surround = np.column_stack([synthesize_music(2, seed=channel_index)[:, 0] / 2 for channel_index in range(6)])
    stereo = surround[:, :2] + (surround[:, [2]] + surround[:, 4:]) * 0.5**0.5
    if audio_format:
        write_audio(tmp_path / "a", surround, audio_format)
    actual = mm.audio_features(tmp_path / "a") if audio_format else mm.audio_features(surround, 44100)
    assert compute_relative_error(actual["ssd"], mm.audio_features(stereo, 44100)["ssd"]) < 1e-4


def test_a_dts_bitstream_is_not_analysed_as_pcm(tmp_path):
    samples, bitstream_words = (
        synthesize_music(1.1),
        np.fromfile(DATA / "music.dts", ">i2").astype(np.int16).reshape(-1, 2),
    )
    for name in "a.wav", "a.flac":
        soundfile.write(tmp_path / name, bitstream_words, 44100)
    assert (
        compute_relative_error(
            mm.audio_features(tmp_path / "a.wav")["ssd"][:20], mm.audio_features(samples, 44100)["ssd"][:20]
        )
        < 0.05
    )
    with pytest.raises(mm.MusicError, match="DTS"):
        mm.audio_features(tmp_path / "a.flac")


def test_step_is_bit_exact_at_the_lowest_bit_rate(tmp_path):
    with av.open(tmp_path / "a.mp3", "w") as container:
        stream = container.add_stream("libmp3lame", 24000, layout="stereo", format="fltp", bit_rate=8000)
        for block in np.array_split(synthesize_music(75, 24000, "folk"), 30):
            frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", "stereo")
            frame.sample_rate = 24000
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    with av.open(tmp_path / "a.mp3") as container:
        all_samples = np.hstack([frame.to_ndarray() for frame in container.decode(audio=0)]).T
    options = {"step": 3, "features": "tssd"}
    assert_same_bits(mm.audio_features(tmp_path / "a.mp3", **options), mm.audio_features(all_samples, 24000, **options))


@pytest.mark.parametrize("extension", ["wav", "flac"])
def test_25_hours_of_audio_are_rejected_before_decoding(tmp_path, monkeypatch, extension):
    with soundfile.SoundFile(
        tmp_path / f"a.{extension}", "w", 1000, 1, "PCM_U8" if extension == "wav" else "PCM_16"
    ) as file:
        for _ in range(25):
            file.write(np.zeros(3_600_000, np.int16))
    monkeypatch.setattr(AudioAnalysis, "feed", lambda *_: pytest.fail("unexpected call to AudioAnalysis.feed"))
    with pytest.raises(mm.MusicError, match="exceeds the limit of 24 hours"):
        mm.audio_features(tmp_path / f"a.{extension}")


def test_an_unusual_sample_rate_uses_little_memory():
    samples = synthesize_music(2, 767_999)[:, 0].copy()
    expected = mm.audio_features(samples, 768_000)["ssd"]
    tracemalloc.start()
    actual = mm.audio_features(samples, 767_999)["ssd"]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (peak_bytes < 2e8, compute_relative_error(actual, expected) < 1e-3) == (True, True)


def test_kernels_recompile_after_an_inlined_file_changes_or_the_cache_is_corrupted(tmp_path):
    shutil.copytree(
        ROOT / "kernels", tmp_path / "copied", ignore=shutil.ignore_patterns("__pycache__", "compiled", "*.c", "*.so")
    )
    (tmp_path / "copied/probe.py").write_text(
        "from .jit import FLOAT, kernel\nfrom .vector_math import log2\n@kernel((FLOAT,))\ndef probe(x): return log2(x)"
    )

    def run_probe():
        code = "from copied.probe import probe; from copied import compiling as c; print(probe(8), c.has_started)"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path, env=environment, text=True).strip()

    assert [run_probe(), run_probe()] == ["3.0 True", "3.0 False"]
    inlined_path = tmp_path / "copied/vector_math.py"
    inlined_path.write_text(
        inlined_path.read_text().replace("return f32(np.int32(exponent))", "return f32(exponent + 1)")
    )
    assert run_probe() == "4.0 True"
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(b"")
    assert [run_probe(), run_probe()] == ["4.0 True", "4.0 False"]


def test_the_installed_package_needs_no_compilation(tmp_path):
    code = (
        "import sys, mmengine_music as mm; from mmengine_music.kernels import cache, compiling;"
        "cache._get_cache_directories = lambda context: [];"
        "mm.audio_features(sys.argv[1], features='audio'); mm.track_beats(sys.argv[1]); sys.exit(compiling.has_started)"
    )
    assert subprocess.call([sys.executable, "-c", code, ROOT / "examples/folk/ferry-bell.mp3"]) == 0


def test_info_in_a_comment_is_not_parsed_as_a_length_header(tmp_path, store):
    # Leading silence has small frames, from which FFmpeg overestimates the duration.
    samples = np.vstack([np.zeros((3 * 44100, 2), np.float32), synthesize_music(20)])
    soundfile.write(path := tmp_path / "a.mp3", samples, 44100, bitrate_mode="VARIABLE", compression_level=0)
    data = path.read_bytes()
    first_frame_offset = data.index(b"\xff\xfb", data.index(b"Xing") + 200)
    path.write_bytes(encode_id3_tag({b"COMM": b"\0eng\0Info about this album"}) + data[first_frame_offset:])
    mm.extract(path, store, features="rh")
    assert read_rows(store)["a.mp3"]["notes"] == []
