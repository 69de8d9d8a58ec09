"""Input that exceeds a limit is rejected with a message that names the limit."""

import gzip
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from factories import (
    VERSE,
    compute_relative_error,
    get_outcome_counts,
    synthesize_music,
    write_song,
    write_table,
    write_text,
)

import mmengine_music as mm
from mmengine_music.engine.audio.decoding.packet_decoder import PacketDecoder
from mmengine_music.engine.store.layout import Manifest


@pytest.mark.parametrize(
    ("name", "prefix"), [("a.csv.gz", b"lyrics\n"), ("a.jsonl.gz", b'{"lyrics": "'), ("a.json.gz", b'[{"lyrics": "')]
)
def test_an_oversized_line_is_rejected(tmp_path, store, name, prefix):
    (tmp_path / name).write_bytes(gzip.compress(prefix) + gzip.compress(b"a" * 2**24) * 90)
    with pytest.raises(mm.MusicError, match=r"limit of \d+ MB"):
        mm.extract(tmp_path / name, store)


def test_an_invalid_binary_audio_cell_has_a_short_failure_message(tmp_path, store):
    pq.write_table(pa.table({"audio": [b"\xff" * 100_000]}), tmp_path / "a.parquet")
    (failure,) = mm.extract(tmp_path / "a.parquet", store).failures
    assert len(str(failure)) < 500


@pytest.mark.parametrize(("name", "template"), [("a.json", "[{}]"), ("a.jsonl", "{}")])
def test_a_very_long_integer_is_kept_as_text(tmp_path, store, name, template):
    mm.extract(write_text(tmp_path / name, template.format(f'{{"lyrics": "la la", "n": {"7" * 5000}}}')), store)
    assert mm.open_store(store).column("n") == ["7" * 5000]


def test_columns_are_added_in_bulk_and_their_count_is_limited(tmp_path, store, monkeypatch):
    def write_wide_table(column_count):
        return write_table(tmp_path / "a.csv", [["lyrics", *range(column_count)], [VERSE, *range(column_count)]])

    init_calls, original_init = [], Manifest.__init__
    monkeypatch.setattr(Manifest, "__init__", lambda *args, **kwargs: init_calls.append(original_init(*args, **kwargs)))
    assert get_outcome_counts(mm.extract(write_wide_table(500), store)) == {"added": 1}
    assert len(init_calls) < 50
    with pytest.raises(mm.MusicError, match="limit is 20,000"):
        mm.extract(write_wide_table(20_001), store)


@pytest.mark.parametrize(
    ("name", "member", "content"),
    [
        ("a.xlsx", "xl/worksheets/sheet1.xml", '<c r="A1"><v>1</v></c><c r="Z1048576" t="s"><v>1</v></c>'),
        (
            "a.ods",
            "content.xml",
            '<table:table-row table:number-rows-repeated="1048575"/><table:table-row>'
            '<table:table-cell table:number-columns-repeated="25"/><table:table-cell office:value-type="float"/>',
        ),
    ],
)
def test_a_sheet_with_too_many_empty_cells_is_rejected(tmp_path, store, name, member, content):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr(member, content)
    with pytest.raises(mm.MusicError, match=r"row 1,048,576 and column 26 .* limit is 5,000,000"):
        mm.extract(tmp_path / name, store)


def test_raw_aac_tracks_are_decoded_without_restarting_at_the_file_start(tmp_path, store, monkeypatch):
    path = write_song(tmp_path / "in/album.aac", 48, audio_format=("adts", "aac", 44100, "fltp"))
    tracks = "".join(f"TRACK {index + 1:02} AUDIO\nINDEX 01 00:{4 * index:02}:00\n" for index in range(12))
    write_text(tmp_path / "in/album.cue", f'FILE "album.aac" WAVE\n{tracks}')
    sample_counts, original_decode_frames = [], PacketDecoder._decode_frames

    def record_sample_counts(*arguments):
        for frame in original_decode_frames(*arguments):
            sample_counts.append(frame.samples)
            yield frame

    monkeypatch.setattr(PacketDecoder, "_decode_frames", record_sample_counts)
    mm.extract(path.parent, store, features="rh", threads=1)
    assert 48 < sum(sample_counts) / 44100 < 2 * 48
    track_samples = synthesize_music(48)[40 * 44100 - 1024 : 44 * 44100 - 1024]
    expected = mm.audio_features(track_samples, 44100, features="rh")["rh"]
    assert compute_relative_error(mm.open_store(store).matrix("rh")[10], expected) < 0.1
