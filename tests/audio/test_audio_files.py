import gc
import os
import socket

import av
import numpy as np
import pytest
import soundfile
from factories import (
    FORMATS,
    VERSE,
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
from mmengine_music.engine.audio.decoding import ffmpeg
from mmengine_music.engine.audio.decoding.decoder import DecodeError


def extract_row(path):
    summary = mm.extract(path, path.parent / f"{path.name}.store")
    assert not summary.failures
    return next(iter(read_rows(path.parent / f"{path.name}.store").values()))


def decode_all_samples(path):
    with av.open(path) as container:
        frames = list(container.decode(audio=0))
    return np.hstack([frame.to_ndarray() for frame in frames]).T, frames[0].sample_rate


@pytest.mark.parametrize(
    ("file_name", "audio_format"),
    [
        ("a.wav", FORMATS["wav"]),
        ("a.FLAC", FORMATS["flac"]),
        ("a.aiff", ("aiff", "pcm_s16be", 44100, "s16")),
        ("a.au", ("au", "pcm_s16be", 44100, "s16")),
        ("a.m4a", ("ipod", "alac", 44100, "s16p")),
        ("a.wv", ("wv", "wavpack", 44100, "s16p")),
    ],
)
def test_lossless_files_match_their_samples_exactly(tmp_path, file_name, audio_format):
    samples = np.round(synthesize_music(7) * 2**15) / np.float32(2**15)
    write_audio(tmp_path / file_name, samples, audio_format)
    assert_same_bits(mm.audio_features(tmp_path / file_name), mm.audio_features(samples, 44100))


@pytest.mark.parametrize(
    ("file_name", "audio_format"),
    [
        *((f"a.{extension}", FORMATS[extension]) for extension in ("mp3", "ogg", "48k.ogg", "m4a", "opus")),
        ("22050.mp3", ("mp3", "libmp3lame", 22050, "fltp")),
        ("a.wma", ("asf", "wmav2", 44100, "fltp")),
        ("a.aac", ("adts", "aac", 44100, "fltp")),
        ("misnamed-aac.mp3", FORMATS["m4a"]),
        ("misnamed-mp3.wav", ("wav", "libmp3lame", 44100, "fltp")),
    ],
)
def test_lossy_formats_match_a_full_decode(tmp_path, file_name, audio_format):
    path = write_song(tmp_path / file_name, 7, audio_format=audio_format)
    expected = mm.audio_features(*decode_all_samples(path))
    for name, values in mm.audio_features(path).items():
        assert compute_relative_error(values, expected[name]) < 1e-5


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW"])
@pytest.mark.parametrize(("channel_count", "rate"), [(1, 8000), (2, 44100), (6, 192000)])
def test_wav_features_match_soundfile_for_each_sample_format(tmp_path, subtype, channel_count, rate):
    samples = np.column_stack(
        [synthesize_music(1.5, rate, seed=channel_index)[:, 0] for channel_index in range(channel_count)]
    )
    soundfile.write(tmp_path / "a.wav", samples, rate, subtype)
    expected = mm.audio_features(soundfile.read(tmp_path / "a.wav")[0], rate)
    assert compute_relative_error(mm.audio_features(tmp_path / "a.wav")["ssd"], expected["ssd"]) < 1e-4


@pytest.mark.parametrize("extension", ["wav", "48k-24bit.wav", "flac", "mp3"])
def test_step_skips_decoding_with_bit_identical_features(tmp_path, monkeypatch, extension):
    path = write_song(tmp_path / f"a.{extension}", 75, audio_format=FORMATS[extension])
    fed_sample_counts, original_feed = [], AudioAnalysis.feed
    monkeypatch.setattr(
        AudioAnalysis,
        "feed",
        lambda analysis, block: (fed_sample_counts.append(len(block)), original_feed(analysis, block)),
    )
    actual = mm.audio_features(path, step=3, features="audio")
    assert sum(fed_sample_counts) < 0.45 * 75 * FORMATS[extension][2]
    decoded_samples = decode_all_samples(path) if extension == "mp3" else soundfile.read(path, dtype="float32")
    assert_same_bits(actual, mm.audio_features(*decoded_samples, step=3, features="audio"))


@pytest.mark.parametrize(
    ("modify_bytes", "seconds", "notes"),
    [
        (lambda data: data + data, 20, []),
        (lambda data: data + b"APETAGEX" + bytes(500), 10, []),
        (lambda data: data[: len(data) * 7 // 10], 7, ["damaged"]),
        (lambda data: data[:99_000] + b"U" * 3000 + data[102_000:], 10, ["damaged"]),
        (lambda data: data.replace(b"Info", b"\0\0\0\0", 1), 10, []),
    ],
    ids=["concatenated", "trailing tag", "truncated", "corrupted", "no header"],
)
def test_mp3_duration_is_the_decoded_length(tmp_path, modify_bytes, seconds, notes):
    path = write_song(tmp_path / "a.mp3", 10, tags={"title": "A"})
    path.write_bytes(modify_bytes(path.read_bytes()))
    row = extract_row(path)
    assert (row["duration"], row["notes"]) == (pytest.approx(seconds, abs=0.3), notes)


def test_an_understated_header_length_does_not_truncate_a_stepped_decode(tmp_path):
    path = write_song(tmp_path / "a.mp3", 47)
    path.write_bytes(path.read_bytes() * 2)
    summary = mm.extract(path, tmp_path / "store", step=3)
    assert summary.audio_seconds == pytest.approx(94, abs=0.2)


@pytest.mark.parametrize(("rate", "channel_count"), [(22050, 2), (44100, 1)])
def test_a_mid_file_change_of_rate_or_channel_count_is_decoded(tmp_path, rate, channel_count):
    first_path = write_song(tmp_path / "first.mp3", 6.1)
    write_audio(
        tmp_path / "second.mp3", synthesize_music(7, rate)[:, :channel_count], ("mp3", "libmp3lame", rate, "fltp")
    )
    (tmp_path / "a.mp3").write_bytes(first_path.read_bytes() + (tmp_path / "second.mp3").read_bytes())
    assert extract_row(tmp_path / "a.mp3")["duration"] == pytest.approx(13.1, abs=0.2)
    means = mm.audio_features(tmp_path / "a.mp3", features="tssd")["tssd"].reshape(7, 7, 24)[:, 0, :20]
    assert compute_relative_error(means[5], means[6]) < 0.25  # both segments have a similar level


def test_nan_samples_are_zeroed_and_add_the_damaged_note(tmp_path):
    samples = synthesize_music(7)
    samples[1000:1100] = 0
    expected = mm.audio_features(samples, 44100)["ssd"].tobytes()
    samples[1000:1100] = np.nan
    soundfile.write(tmp_path / "a.wav", samples, 44100, "FLOAT")
    row = extract_row(tmp_path / "a.wav")
    assert (row["ssd"], row["notes"]) == (expected, ["damaged"])


def test_a_short_silent_file_has_the_short_and_silent_notes(tmp_path):
    soundfile.write(tmp_path / "a.flac", np.zeros(3 * 44100), 44100)
    assert extract_row(tmp_path / "a.flac")["notes"] == ["short", "silent"]


@pytest.mark.parametrize("extension", ["flac", "mp3", "m4a", "opus"])
def test_artist_title_genre_and_lyrics_are_read_from_tags(tmp_path, extension):
    row = extract_row(
        write_song(
            tmp_path / f"a.{extension}", tags={"artist": "Mill", "title": "Sky", "genre": "Folk", "lyrics": VERSE}
        )
    )
    assert (row["artist"], row["title"], row["genre_tag"], dict(row["terms"])["river"]) == ("Mill", "Sky", "Folk", 1)


@pytest.mark.parametrize("extension", ["wav", "flac"])
def test_windows_1252_tags_are_decoded(tmp_path, extension):
    path = write_song(tmp_path / f"a.{extension}", tags={"artist": "Caf? Mill"})
    path.write_bytes(path.read_bytes().replace(b"Caf? Mill", b"Caf\xe9 Mill"))
    assert extract_row(path)["artist"] == "Café Mill"


def test_id3_lyrics_are_read_despite_large_cover_art(tmp_path):
    untagged_path = write_song(tmp_path / "untagged.mp3")
    cover = b"\0image/jpeg\0\x03\0" + np.random.default_rng(0).bytes(2 * 10**6)
    (tmp_path / "a.mp3").write_bytes(
        encode_id3_tag({b"APIC": cover, b"USLT": b"\0eng\0The sky\rA lie", b"TPE1": b"\0Caf\xe9"})
        + untagged_path.read_bytes()
    )
    row = extract_row(tmp_path / "a.mp3")
    assert (row["artist"], np.frombuffer(row["rhyme"], np.float32)[0], row["ssd"]) == (
        "Café",
        1,
        extract_row(untagged_path)["ssd"],
    )


def test_the_id3_chunk_of_a_wav_is_read(tmp_path):
    untagged_path, tag = write_song(tmp_path / "untagged.wav"), encode_id3_tag({b"TCON": b"\0Folk\0"})
    body = untagged_path.read_bytes()[8:] + b"id3 " + len(tag).to_bytes(4, "little") + tag
    (tmp_path / "a.wav").write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    row = extract_row(tmp_path / "a.wav")
    assert (row["genre_tag"], row["ssd"]) == ("Folk", extract_row(untagged_path)["ssd"])


def test_vorbis_that_ffmpeg_rejects_falls_back_to_soundfile(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "a.ogg", synthesize_music(2), 44100)

    def raise_decode_error(*_):
        raise DecodeError("unsupported stream")

    monkeypatch.setattr(ffmpeg.StreamHeader, "__init__", raise_decode_error)
    assert_same_bits(
        mm.audio_features(tmp_path / "a.ogg"), mm.audio_features(*soundfile.read(tmp_path / "a.ogg", dtype="float32"))
    )


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [(b"", "empty"), (b"<html>Not found</html>", "web page"), (b"RIFFxxxxWAVE" * 9, "not audio")],
)
def test_decode_errors_report_the_cause(tmp_path, capfd, content, expected_message):
    (tmp_path / "a.mp3").write_bytes(content)
    with pytest.raises(mm.MusicError, match=expected_message):
        mm.audio_features(tmp_path / "a.mp3")
    assert capfd.readouterr() == ("", "")


def test_a_playlist_opens_no_other_file_or_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_song(tmp_path / "real.mp3")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"
        playlists = [
            f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:2,\n{target}\n#EXT-X-ENDLIST\n" for target in ("real.mp3", url)
        ]
        for content in *playlists, "ffconcat version 1.0\nfile real.mp3\n":
            (tmp_path / "concat:real.mp3").write_text(content)
            with pytest.raises(mm.MusicError, match="not audio"):
                mm.audio_features("concat:real.mp3")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("extension", ["mp3", "wav"])
def test_files_are_closed_without_garbage_collection(tmp_path, extension):
    path = write_song(tmp_path / f"a.{extension}")
    mm.audio_features(path)
    gc.collect()
    gc.disable()
    try:
        initial_descriptor_count = len(os.listdir("/dev/fd"))
        for _ in range(5):
            mm.audio_features(path)
        assert len(os.listdir("/dev/fd")) == initial_descriptor_count
    finally:
        gc.enable()


@pytest.mark.parametrize("extension", ["wav", "mp3"])
def test_analysis_creates_no_reference_cycles(tmp_path, extension):
    path = write_song(tmp_path / f"a.{extension}")
    mm.audio_features(path, features="audio")
    gc.collect()
    gc.disable()
    try:
        mm.audio_features(path, features="audio")
        assert gc.collect() == 0
    finally:
        gc.enable()
