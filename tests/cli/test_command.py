import json
import os
import pty
import subprocess
import sys
import termios

import pandas
import pytest
from factories import COMMAND, EXAMPLES, VERSE, run_command, write_song, write_text

import mmengine_music as mm
from mmengine_music.engine.bench import baselines, timing


def get_imported_modules(*arguments):
    code = "import sys; from mmengine_music.cli.main import main\ntry: main(sys.argv[1:])\nfinally: print(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True
        ).stdout.split()
    )


def test_a_command_imports_only_the_modules_that_it_needs(tmp_path):
    assert {"argparse", "numpy", "mmengine_music.engine.features"} & get_imported_modules("--help") == {"argparse"}
    lyrics_modules = get_imported_modules("extract", write_text(tmp_path / "a.txt"), "-o", tmp_path / "store")
    assert {"pyarrow", "numba", "av", "soundfile", "sklearn", "pandas"} & lyrics_modules == {"pyarrow"}


def test_exit_status_and_output_streams_report_failures(corpus, store):
    assert (
        run_command("extract", corpus, "-o", store).returncode,
        run_command("info", store, "--failed", "--json").stdout,
    ) == (
        0,
        "[]\n",
    )
    write_text(corpus / "folk/\x1b[31m.mp3", "")
    result = run_command("extract", corpus, "-o", store)
    assert (result.returncode, result.stderr) == (1, "Failed: folk/\\x1b[31m.mp3: empty file\n")
    assert "12 unchanged, 1 failed" in result.stdout
    assert "12 songs, 12 with audio, 12 with lyrics" in result.stdout
    assert "dance 4, folk 4, metal 4" in result.stdout
    info = json.loads(run_command("info", store, "--json").stdout)
    assert (info["songs"], info["failed"], info["settings"]["preset"]) == (12, 1, "paper")


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("", "required"),
        ("extract nowhere -o out", "no file or directory nowhere"),
        ("extract . -o out", "no audio or lyrics found"),
        ("extract {examples} -o out --threads 0", "threads must be"),
        ("extract {examples} -o out --features sdd", "no feature set 'sdd'"),
        ("extract {examples} -o out --shard 4/4", "I from 0"),
        ("extract {examples} -o out --encoding hex", "no text encoding"),
        ("extract {examples} -o out --layout label/year", "'year'"),
        ("info .", "not a feature store"),
        ("export {store} out.xlsx", "no known extension"),
        ("evaluate {store} --classifier j48", "unknown classifier 'j48'"),
        ("evaluate {store} --report nowhere/a.html", "no directory nowhere"),
        ("train {store} -o {store}/a.model", "inside a store"),
        ("evaluate {store} --report {store}/a.html", "inside a store"),
        ("export {store} a.ssd --features rh", "use the extension .rh"),
        ("info {store} --nothing", "mmengine info --help"),
        ("predict nothing {store}", "does not exist"),
        ("show nothing.mp3 -o a.html", "No such file"),
        ("bench --compare nothing.json", "cannot be read"),
    ],
)
def test_a_usage_error_prints_one_line_and_exits_with_status_2(
    tmp_path, examples_store, command_line, expected_message
):
    result = run_command(
        *(argument.format(examples=EXAMPLES, store=examples_store) for argument in command_line.split()), cwd=tmp_path
    )
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert expected_message in result.stderr
    assert not list(tmp_path.iterdir())


def test_json_output_contains_the_results(examples_store, tmp_path):
    (result,) = json.loads(run_command("evaluate", examples_store, "--folds", 2, "--json").stdout)["results"]
    assert (result["classifier"], result["accuracy"], result["balanced_accuracy"]) == ("auto", 1, 1)
    run_command("train", examples_store, "-o", tmp_path / "model")
    (song,) = json.loads(run_command("predict", tmp_path / "model", EXAMPLES / "folk/ferry-bell.txt", "--json").stdout)
    assert (song["id"], song["label"], list(song["probabilities"])) == (
        "ferry-bell.txt",
        "folk",
        ["dance", "folk", "metal"],
    )
    assert [
        list(neighbour)
        for neighbour in json.loads(
            run_command("similar", examples_store, "folk/ferry-bell.mp3", "-k", 2, "--json").stdout
        )
    ] == [["id", "distance"]] * 2


def test_the_progress_bar_is_drawn_on_a_terminal(store):
    master_fd, slave_fd = pty.openpty()
    termios.tcsetwinsize(slave_fd, (24, 80))
    subprocess.run([*COMMAND, "extract", EXAMPLES, "-o", store], stderr=slave_fd, check=True)
    os.close(slave_fd)
    assert b"/12 songs" in os.read(master_fd, 2**16)


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3"])
def test_the_decoding_baseline_reads_the_whole_file(tmp_path, suffix):
    assert baselines.decode_file(str(write_song(tmp_path / f"a.{suffix}", 2))) == pytest.approx(2, abs=0.06)


def test_bench_on_user_input_reports_each_workload():
    report = json.loads(run_command("bench", EXAMPLES / "folk/ferry-bell.txt", "--threads", 2, "--json").stdout)
    assert [result["name"] for result in report["results"]] == [
        "lyrics/in memory",
        "lyrics/threads 1",
        "lyrics/threads 2",
    ]
    assert "numba" in report["versions"]


def test_only_a_change_beyond_the_noise_is_a_regression():
    cases = {"slower": (70, 0.02), "noisy": (70, 0.25), "same": (95, 0), "faster": (200, 0), "new": (1, 0)}
    report = {
        "results": [{"name": name, "amount": 1, "rate": rate, "noise": noise} for name, (rate, noise) in cases.items()]
    }
    timing.compare_reports(report, dict.fromkeys(list(cases)[:4], (1, 100, 0.02)))
    assert report["regressions"] == ["slower"]


def test_extract_reads_pandas_timedeltas_while_pandas_is_blocked(tmp_path, store):
    pandas.DataFrame({"lyrics": [VERSE], "duration": [pandas.Timedelta(225_500_000_001)]}).to_parquet(
        tmp_path / "a.parquet"
    )
    assert run_command("extract", tmp_path / "a.parquet", "-o", store).returncode == 0
    assert mm.open_store(store).column("duration") == [225.5]


def test_a_message_names_parameters_in_python_and_flags_in_the_command(examples_store):
    with pytest.raises(mm.MusicError, match="genre and `model` require each other"):
        mm.tag(examples_store, fields="genre")
    assert "genre and --model require each other" in run_command("tag", examples_store, "--fields", "genre").stderr
