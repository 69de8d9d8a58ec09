"""Run docs/recipes.md on mock datasets with the benchmarks' directory layouts."""

import re
import shutil

import pytest
from factories import ROOT, synthesize_music, write_audio, write_table, write_text

RECIPES = dict(re.findall(r"^## ([\w-]+):.*?```python\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.M | re.S))
STYLES = ("folk", "dance", "metal")
# Each song is (index, style, split_index), where split_index is 0 for train, 1 for validation and 2 for test.
SONGS = [(index, STYLES[index % 3], (0, 0, 0, 1, 2)[index // 3 % 5]) for index in range(30)]


def write_clip(path, index, style):
    path.parent.mkdir(parents=True, exist_ok=True)
    audio_format = ("mp3", "libmp3lame", 22050, "fltp") if path.suffix == ".mp3" else ("wav", "pcm_s16le", 22050, "s16")
    write_audio(path, synthesize_music(2, 22050, style, index)[:, :1], audio_format)


def build_fma(directory):
    rows = [["", "album", "artist", "set", "set", "track"], ["", "title", "name", "split", "subset", "genre_top"]]
    rows.append(["track_id", *[""] * 5])
    for index, style, split_index in SONGS:
        track_id = 2 + 137 * index
        write_clip(directory / f"fma_small/{track_id // 1000:03}/{track_id:06}.mp3", index, style)
        rows.append(
            [
                track_id,
                "One,\ntwo",
                f"band {index // 2}",
                ("training", "validation", "test")[split_index],
                "small",
                style,
            ]
        )
    rows.append([155_320, "Other", "band", "training", "large", ""])
    write_text(directory / "fma_small/checksums", "")
    (directory / "fma_metadata").mkdir()
    write_table(directory / "fma_metadata/tracks.csv", rows)
    for name in "fma_small", "fma_metadata":
        shutil.make_archive(directory / name, "zip", directory, name)
        shutil.rmtree(directory / name)


def build_jamendo(directory):
    tags_by_style = {"folk": ["calm"], "dance": ["party", "energetic"], "metal": ["dark", "energetic", "heavy"]}
    lines = [["TRACK_ID\tARTIST_ID\tALBUM_ID\tPATH\tDURATION\tTAGS"] for _ in range(3)]
    for index, style, split_index in SONGS:
        path = f"{index:02}/9{index:02}.mp3"
        write_clip(
            directory / "jamendo_audio" / path.replace(".mp3", ".low.mp3" if index % 2 else ".mp3"), index, style
        )
        cells = [f"track_{index:07}", f"artist_{index:06}", f"album_{index:06}", path, "212.7"]
        lines[split_index].append("\t".join([*cells, *(f"mood/theme---{tag}" for tag in tags_by_style[style])]))
    for name, split_lines in zip(("train", "validation", "test"), lines, strict=True):
        write_text(
            directory / f"data/splits/split-0/autotagging_moodtheme-{name}.tsv", "\r\n".join(split_lines) + "\r\n"
        )


def build_deam(directory):
    lines = []
    for index, style, _ in SONGS:
        write_clip(directory / f"MEMD_audio/{index + 2}.mp3", index, style)
        lines.append(f"{index + 2},{7 - 2 * STYLES.index(style) + index / 100},0.9,{2.5 + 2 * STYLES.index(style)},1.1")
    header = "song_id, valence_mean, valence_std, arousal_mean, arousal_std"
    for name, annotation_lines in ("1_2000", lines[:25]), ("2000_2058", lines[25:]):
        path = f"annotations/annotations averaged per song/song_level/static_annotations_averaged_songs_{name}.csv"
        write_text(directory / path, "\n".join([header, *annotation_lines]))


def build_gtzan(directory):
    split_paths = [[], [], []]
    for index, style, split_index in SONGS:
        write_clip(directory / "genres" / (path := f"{style}/{style}.{index:05}.wav"), index, style)
        split_paths[split_index] += [path] * (index > 0)  # the real filtered lists also exclude some files
    for name, paths in zip(("train", "valid", "test"), split_paths, strict=True):
        write_text(directory / f"{name}_filtered.txt", "\n".join(paths))


@pytest.mark.parametrize(
    ("name", "build_dataset", "metric_names", "min_score"),
    [
        ("FMA", build_fma, "accuracy | balanced | macro-F1", 80),
        ("MTG-Jamendo", build_jamendo, "ROC-AUC | PR-AUC | macro-F1", 80),
        ("DEAM", build_deam, "R² | RMSE", 0.8),
        ("GTZAN", build_gtzan, "accuracy | balanced | macro-F1", 80),
    ],
)
def test_a_recipe_prints_a_results_table(tmp_path, monkeypatch, capsys, name, build_dataset, metric_names, min_score):
    monkeypatch.chdir(tmp_path)
    build_dataset(tmp_path)
    exec(RECIPES[name], {})
    *_, header, _, row = capsys.readouterr().out.splitlines()
    assert metric_names in header
    assert float(row.split("|")[4]) > min_score
