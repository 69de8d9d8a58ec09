import json
import shutil

import numpy as np
import pytest
import soundfile
import soxr
from factories import (
    DATA,
    EXAMPLES,
    FORMATS,
    THEMES,
    VERSE,
    encode_id3_tag,
    generate_themed_lyrics,
    run_command,
    synthesize_music,
    write_audio,
    write_table,
)

import mmengine_music as mm


def test_duplicates_are_grouped_and_sorted_by_quality(corpus, store):
    samples, rate = soundfile.read(EXAMPLES / "dance/last-tram.mp3")
    soundfile.write(corpus / "folk/quiet.ogg", samples[rate // 2 : -2 * rate] / 2, rate)
    soundfile.write(corpus / "metal/whole.flac", samples, rate)
    shutil.copy(corpus / "folk/ferry-bell.txt", corpus / "folk/winter-wool.txt")  # a cover is another recording
    for name in "a.wav", "b.wav":
        soundfile.write(corpus / name, np.zeros(8 * rate), rate)
    mm.extract(corpus, store)
    assert mm.check(store).duplicates == [["metal/whole.flac", "dance/last-tram.mp3", "folk/quiet.ogg"]]
    output_lines = run_command("check", store, "--no-labels").stdout.splitlines()
    assert [line.split()[-1] for line in output_lines[2:]] == [
        str(corpus / name) for name in ("metal/whole.flac", "dance/last-tram.mp3", "folk/quiet.ogg")
    ]
    (corpus / "metal/whole.flac").unlink()  # a deleted file must not be ranked as the copy to keep
    assert mm.check(store).duplicates == [["dance/last-tram.mp3", "folk/quiet.ogg"]]


def test_copies_are_ranked_by_audio_quality(tmp_path, store):
    samples = synthesize_music(20)
    write_audio(tmp_path / "alac.m4a", samples, ("ipod", "alac", 44100, "s16p"))
    soundfile.write(tmp_path / "adpcm.wav", samples, 44100, "IMA_ADPCM")
    soundfile.write(tmp_path / "low_bitrate.mp3", samples, 44100, bitrate_mode="CONSTANT", compression_level=0.8)
    cover_art_tag = encode_id3_tag({b"APIC": b"\0image/png\0\3\0" + bytes(2_000_000)})
    (tmp_path / "low_bitrate.mp3").write_bytes(cover_art_tag + (tmp_path / "low_bitrate.mp3").read_bytes())
    mm.extract(tmp_path, store, features="rh")
    assert mm.check(store).duplicates == [["alac.m4a", "adpcm.wav", "low_bitrate.mp3"]]


def test_songs_without_audio_are_compared_by_lyrics(tmp_path, store):
    placeholders = [(f"p{index}", "We are not allowed to show these words here", index) for index in range(8)]
    rows = [("id", "lyrics", "artist"), ("a", VERSE, "Mill"), ("b", VERSE.upper(), "Reed"), *placeholders]
    mm.extract(write_table(tmp_path / "a.csv", rows), store)
    assert mm.check(store) == {
        "duplicates": [["a", "b"]],
        "excerpts": [],
        "suspect_labels": [],
        "label": None,
        "files": {name: {"path": None, "duration": None, "kbps": None} for name in "ab"},
        "notes": ["No song has a label or a genre tag to check."],
    }


@pytest.mark.parametrize("is_partitioned", [False, True])
def test_injected_label_errors_are_the_top_suspects(tmp_path, store, monkeypatch, is_partitioned):
    rng, theme_names = np.random.default_rng(0), list(THEMES)
    songs = [
        (
            index,
            generate_themed_lyrics(theme_names[index % 3], rng),
            theme_names[(index + (index < 10)) % 3],
            index % 50,
        )
        for index in range(300)
    ]
    mm.extract(write_table(tmp_path / "a.csv", [("id", "lyrics", "mood", "artist"), *songs]), store)
    if is_partitioned:
        monkeypatch.setattr("mmengine_music.engine.learn.label_errors._LARGE_STORE_SIZE", 200)
        monkeypatch.setattr("mmengine_music.engine.learn.label_errors.MAX_LANDMARK_COUNT", 150)
    suspects = mm.check(store, label="mood").suspect_labels
    assert (
        is_partitioned
        or json.loads(run_command("check", store, "--label", "mood", "--json").stdout)["suspect_labels"] == suspects
    )
    assert {song["id"] for song in suspects[:10]} == set(map(str, range(10)))
    assert [song["suggested"] for song in suspects[:10]] == [theme_names[int(song["id"]) % 3] for song in suspects[:10]]
    assert [song["probability"] for song in suspects] == sorted(
        (song["probability"] for song in suspects), reverse=True
    )
    with pytest.raises(mm.MusicError, match="mood"):
        mm.check(store, label="moood")


def test_appended_silence_does_not_raise_the_rank_of_a_copy(tmp_path, store):
    mm.extract(DATA / "reported/padded_copy_ranking", store, features="rh")
    assert mm.check(store, labels=False).duplicates == [["original.mp3", "padded.mp3"]]


@pytest.mark.parametrize(("rate", "missing_seconds"), [(22050, 3), (22050, 0), (44100, 0)])
def test_a_lossless_transcode_with_less_bandwidth_ranks_below_the_original(tmp_path, store, rate, missing_seconds):
    (tmp_path / "in").mkdir()
    write_audio(tmp_path / "in/original.mp3", samples := synthesize_music(25), FORMATS["mp3"])
    narrowband_samples = soxr.resample(
        soxr.resample(samples[: len(samples) - 44100 * missing_seconds], 44100, 22050), 22050, rate
    )
    write_audio(tmp_path / "in/a.wav", narrowband_samples, ("wav", "pcm_s16le", rate, "s16"))
    mm.extract(tmp_path / "in", store, features="rh")
    assert mm.check(store, labels=False).duplicates == [["original.mp3", "a.wav"]]
