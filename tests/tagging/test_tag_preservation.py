"""`tag --write` preserves all unrelated frames, or reports a failure and leaves the file unchanged."""

import shutil
import struct

import av
import mutagen
import mutagen.flac
import mutagen.id3
import mutagen.mp4
import pytest
from factories import DATA, encode_id3_tag, read_rows, write_song
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from test_tagging import decode_samples, write_tagging_audio

import mmengine_music as mm


def extract_and_tag(source, store, **options):
    mm.extract(source, store, features="tempo+key")
    return mm.tag(store, write=True, **options)


def copy_case(name, tmp_path):
    return shutil.copytree(DATA / "reported" / name, tmp_path / name)


def encode_syncsafe(size):
    return bytes(size >> shift & 127 for shift in (21, 14, 7, 0))


def decode_syncsafe(data):
    return sum(byte << shift for byte, shift in zip(data, (21, 14, 7, 0), strict=True))


def strip_id3(data):
    return data[10 + decode_syncsafe(data[6:10]) :] if data.startswith(b"ID3") else data


@pytest.fixture(scope="module")
def untagged_mp3(tmp_path_factory):
    return strip_id3(write_tagging_audio(tmp_path_factory.mktemp("untagged") / "a.mp3").read_bytes())


def encode_frame(version, name, payload, flags=0, *, has_plain_size=False):
    if version == 2:
        return name[:3] + len(payload).to_bytes(3) + payload
    size = len(payload).to_bytes(4) if version == 3 or has_plain_size else encode_syncsafe(len(payload))
    return name + size + flags.to_bytes(2) + payload


@st.composite
def id3_tags(draw):
    """Return an encoded tag, and its frames without tag-level unsynchronisation."""
    version, is_unsynchronised, has_plain_size = (
        draw(st.sampled_from([2, 3, 4])),
        *draw(st.tuples(*[st.booleans()] * 2)),
    )
    names = st.sampled_from([b"GEOB", b"POPM", b"PRIV", b"XYZW", b"NCON", b"RVAD"])
    payloads = st.lists(st.sampled_from([b"\xff", b"\0", b"\xff\0", b"\xff\xe0", b"a" * 70]), min_size=1, max_size=8)
    flags = st.sampled_from([0, 0x4000, 0x2000, 0x0040 if version == 4 else 0x0020])
    frames, body = [], b""
    for name, payload, flag, padding_size in draw(
        st.lists(st.tuples(names, payloads.map(b"".join), flags, st.sampled_from([0, 0, 0, 13])), max_size=5)
    ):
        if version == 4 and is_unsynchronised:
            payload = payload.replace(b"\xff", b"\xff\0")
        frames.append(encode_frame(version, name, payload, flag, has_plain_size=has_plain_size))
        body += frames[-1] + bytes(padding_size)
    header_flags = 0x80 * is_unsynchronised
    if version > 2 and draw(st.booleans()):
        header_flags |= 0x40
        body = (b"\0\0\0\x06" + bytes(6) if version == 3 else b"\0\0\0\x06\x01\0") + body
    if version < 4 and is_unsynchronised:
        body = body.replace(b"\xff", b"\xff\0")
    body += bytes(draw(st.sampled_from([0, 1, 300])))
    return b"ID3" + bytes([version, 0, header_flags]) + encode_syncsafe(len(body)) + body, frames


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(id3_tags())
def test_write_and_undo_keep_all_other_id3_frames(untagged_mp3, tmp_path_factory, tag_and_frames):
    (tag, frames), directory = tag_and_frames, tmp_path_factory.mktemp("id3")
    (path := directory / "a.mp3").write_bytes(tag + untagged_mp3)

    def assert_frames_are_kept():
        data = path.read_bytes()
        assert strip_id3(data) == untagged_mp3
        body = data[10 : len(data) - len(untagged_mp3)]
        if frames:
            assert data[3] == tag[3]
            assert data[5] & 0x80 == tag[5] & 0x80 * (tag[3] == 4)
        for frame in frames:
            assert frame in body
            body = body.partition(frame)[2]

    if extract_and_tag(path, directory / "store").failures:
        # FFmpeg misreads some frames of a tag that is unsynchronised as a whole, and then reports a difference.
        assert (tag[3] < 4, tag[5] & 0x80, path.read_bytes()) == (True, 0x80, tag + untagged_mp3)
        return
    assert_frames_are_kept()
    assert b"\x00120" in path.read_bytes()[:80]
    assert mm.tag(directory / "store", write=True).changes == []
    assert len(mm.tag(directory / "store", undo=True, write=True).changes) == 2
    assert_frames_are_kept()
    assert b"TBP" not in path.read_bytes()[: len(tag) + 80]


def test_unusual_frames_and_the_bpm_in_a_second_tag_are_preserved(tmp_path, store):
    directory = copy_case("unusual_id3_frames", tmp_path)
    original_contents = {path: path.read_bytes() for path in directory.iterdir()}
    result = extract_and_tag(directory, store, min_probability=0)
    assert result.failures == []
    assert {change.field for change in result.changes if change.id == "two-tags.mp3"} == {"key"}
    for path, original_content in original_contents.items():
        assert original_content[10:] in path.read_bytes() != original_content


def test_a_non_ascii_vorbis_key_is_kept(tmp_path, store):
    data = (path := write_tagging_audio(tmp_path / "a.flac", title="xxxx")).read_bytes()
    path.write_bytes(data.replace(b"TITLE=xxxx", "ÉDITEUR=x".encode()))
    assert len(extract_and_tag(path, store).changes) == 2
    assert "ÉDITEUR=x".encode() in path.read_bytes()


def test_a_key_under_an_alias_is_not_overwritten(tmp_path, store):
    directory = copy_case("key_tag_alias", tmp_path)
    assert [change.field for change in extract_and_tag(directory, store).changes] == ["bpm"]


def test_a_streamed_wav_is_reported_as_a_failure_and_the_run_continues(tmp_path, store):
    directory = copy_case("streamed_wav_tag", tmp_path)
    original_content = (directory / "a-streamed.wav").read_bytes()
    result = extract_and_tag(directory, store)
    assert {change.id for change in result.changes} == {"b-ordinary.mp3"}
    assert ["pipe" in failure.reason for failure in result.failures] == [True]
    assert (directory / "a-streamed.wav").read_bytes() == original_content


@pytest.mark.parametrize("case", ["id3_prefixed_flac_tag", "wrong_extension_tag"])
def test_the_content_selects_the_tag_format(tmp_path, store, case):
    path = copy_case(case, tmp_path) / "song.flac"
    expected = decode_samples(path)
    result = extract_and_tag(path, store)
    assert (result.failures, bool(result.changes), decode_samples(path) == expected) == ([], True, True)
    assert mm.tag(store, write=True).changes == []


@pytest.mark.parametrize(
    ("name", "audio_format"), [("a.tta", ("tta", "tta", 44100)), ("a.oga", ("ogg", "flac", 44100))]
)
def test_tta_and_ogg_flac_are_tagged(tmp_path, store, name, audio_format):
    path = write_tagging_audio(tmp_path / name, (*audio_format, "s16"))
    assert extract_and_tag(path, store).failures == []
    with av.open(str(path)) as container:
        assert "120" in (container.metadata | container.streams.audio[0].metadata).values()


def test_a_numeric_m4a_genre_is_kept(tmp_path, store):
    (file := mutagen.mp4.MP4(path := write_tagging_audio(tmp_path / "a.m4a")))["\xa9gen"] = "xx"
    file.save()
    genre_atom = b"gnre" + struct.pack(">I4sIIH", 18, b"data", 0, 0, 41)
    data = path.read_bytes()
    start = data.index(b"\xa9gen")
    path.write_bytes(data[:start] + genre_atom + data[start + len(genre_atom) :])
    assert extract_and_tag(path, store).failures == []
    assert genre_atom in path.read_bytes()


@pytest.mark.parametrize(("text", "expected"), [("(4)Eurodisco", "Disco; Eurodisco"), ("(17)(8)", "Jazz; Rock")])
def test_id3_genre_references_are_all_resolved(tmp_path, store, untagged_mp3, text, expected):
    (tmp_path / "a.mp3").write_bytes(encode_id3_tag({b"TCON": b"\0" + text.encode()}) + untagged_mp3)
    mm.extract(tmp_path / "a.mp3", store, features="rh")
    assert read_rows(store)["a.mp3"]["genre_tag"] == expected


def test_multiple_genres_in_id3v23_are_separated_by_semicolons(tmp_path, store):
    for index in range(8):
        path = write_song(tmp_path / "train" / f"{index}.mp3", seed=index)
        path.write_bytes(encode_id3_tag({b"TIT2": b"\0a"}) + strip_id3(path.read_bytes()))
    mm.extract(tmp_path / "train", store, features="ssd")
    labels = "".join(f"{index}.mp3,Folk; Rock{'; Pop' * (index == 0)}\n" for index in range(8))
    (tmp_path / "labels.csv").write_text(f"id,label\n{labels}")
    mm.attach(store, tmp_path / "labels.csv")
    mm.train(store, tmp_path / "model")
    mm.tag(store, model=tmp_path / "model", fields="genre", write=True)
    assert mutagen.id3.ID3(tmp_path / "train/3.mp3")["TCON"].text == ["Folk; Rock"]
