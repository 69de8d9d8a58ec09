"""Tests with small pretrained models. They need the `pretrained` extra, and download about 1 GB once."""

import doctest
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soxr
import torch
import transformers
from distributed import Client, LocalCluster
from factories import (
    COMMAND,
    EXAMPLES,
    ROOT,
    VERSE,
    compute_relative_error,
    get_outcome_counts,
    run_command,
    synthesize_music,
    write_table,
)
from huggingface_hub.constants import HF_HOME
from safetensors.torch import load_file, save_file

import mmengine_music as mm
from mmengine_music.engine.bench.synthesis import synthesize_lyrics
from mmengine_music.engine.features.pretrained import audio_encoder
from mmengine_music.engine.features.pretrained.files import resolve_model_files

os.environ["HF_HOME"] = HF_HOME  # conftest.py overrides XDG_CACHE_HOME, so subprocesses would download again
BOTH_EMBEDDINGS = "audio_embedding+lyrics_embedding"
WHISPER, MINILM = "openai/whisper-tiny", "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TRANSLATIONS = {
    "english": "My grandmother kept bees behind the old station\nShe sold their honey to the men on the trains\n"
    "Now the rails are covered with grass\nAnd I still hear the bees when it rains",
    "spanish": "Mi abuela criaba abejas detrás de la vieja estación\nVendía su miel a los hombres de los trenes\n"
    "Ahora las vías están cubiertas de hierba\nY todavía oigo las abejas cuando llueve",
    "german": "Meine Großmutter hielt Bienen hinter dem alten Bahnhof\n"
    "Sie verkaufte ihren Honig den Männern in den Zügen\n"
    "Jetzt sind die Schienen mit Gras bedeckt\nUnd ich höre die Bienen noch immer, wenn es regnet",
}


@pytest.fixture(scope="module")
def embedding_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("embedded") / "store"
    mm.extract(EXAMPLES, path, features=f"ssd+{BOTH_EMBEDDINGS}", keep_segments="audio_embedding")
    return mm.open_store(path)


@pytest.fixture
def model_directory(tmp_path):
    return shutil.copytree(resolve_model_files(MINILM).directory, tmp_path / "minilm")


def compute_cosine_similarity(first_vector, second_vector):
    return first_vector @ second_vector / np.linalg.norm(first_vector) / np.linalg.norm(second_vector)


def embed_text(text, features="lyrics_embedding"):
    return mm.lyrics_features(text, features=features)["lyrics_embedding"]


@pytest.mark.parametrize("name", [WHISPER, "facebook/wav2vec2-base-960h"])
def test_the_audio_embedding_matches_the_middle_layer_of_transformers(name, monkeypatch):
    samples, extractor = synthesize_music(6.1, 22050)[:, 0], mm.pretrained("audio", name)
    actual = mm.audio_features(samples, 22050, features=extractor)["audio_embedding"]
    model_directory, segment = resolve_model_files(name).directory, soxr.resample(samples[: 2**17], 22050, 16000)
    inputs = transformers.AutoFeatureExtractor.from_pretrained(model_directory)(
        segment, sampling_rate=16000, padding="longest", return_tensors="pt"
    )
    model = transformers.AutoModel.from_pretrained(model_directory)
    if name == WHISPER:  # truncate the position embeddings to the input length
        model, position_count = model.get_encoder(), inputs["input_features"].shape[2] // 2
        model.config.max_source_positions = position_count
        model.embed_positions = torch.nn.Embedding.from_pretrained(model.embed_positions.weight[:position_count])
    with torch.no_grad():
        states = model(**inputs, output_hidden_states=True).hidden_states
    middle_states = states[len(states) // 2][0].numpy()
    expected = np.concatenate([middle_states.mean(axis=0), middle_states.std(axis=0)])
    assert compute_cosine_similarity(actual, expected) > 0.97  # int8 quantization
    assert (
        compute_relative_error(
            audio_encoder.AudioEncoder(resolve_model_files(name), "float32")(segment[None])[0], expected
        )
        < 1e-3
    )


def test_the_lyrics_embedding_matches_transformers_up_to_quantization():
    model_directory = resolve_model_files(MINILM).directory
    tokens = transformers.AutoTokenizer.from_pretrained(model_directory)(VERSE, return_tensors="pt")
    with torch.no_grad():
        expected = (
            transformers.AutoModel.from_pretrained(model_directory)(**tokens).last_hidden_state[0].mean(dim=0).numpy()
        )
    assert compute_cosine_similarity(embed_text(f"[Chorus]\n{VERSE}\n\n{VERSE}"), expected) > 0.97


def test_embeddings_include_the_end_of_a_long_input():
    prefix_text, suffix_embedding = "\n".join(synthesize_lyrics(4)), embed_text(TRANSLATIONS["english"])
    suffix_text = "\n".join(f"{line} {index}" for index in range(20) for line in TRANSLATIONS["english"].splitlines())
    assert (
        compute_cosine_similarity(embed_text(f"{prefix_text}\n{suffix_text}"), suffix_embedding)
        > compute_cosine_similarity(embed_text(prefix_text), suffix_embedding) + 0.2
    )
    folk_samples, metal_samples = (synthesize_music(42, 22050, style)[:, 0] for style in ("folk", "metal"))
    mixed_segments, folk_segments = (
        mm.audio_segments(samples, 22050, features="audio_embedding")["audio_embedding"]
        for samples in (np.r_[folk_samples[: -(2**17)], metal_samples[: 2**17]], folk_samples)
    )
    assert (
        len(mixed_segments),
        compute_relative_error(mixed_segments[0], folk_segments[0]) < 1e-4,
        compute_relative_error(mixed_segments[-1], folk_segments[-1]) > 0.1,
    ) == (7, True, True)
    assert len(mm.audio_segments(folk_samples, 22050, features="audio_embedding", segments=2)["time"]) == 2


def test_auto_and_similar_use_embeddings_and_files_match_the_store(embedding_store, tmp_path):
    mm.train(embedding_store, tmp_path / "model")
    model = mm.load_model(tmp_path / "model")
    assert {"audio_embedding", "lyrics_embedding"} < set(model.features)
    song = model.predict_song(EXAMPLES / "folk/ferry-bell.mp3", EXAMPLES / "folk/ferry-bell.txt")
    row = embedding_store.matrix(BOTH_EMBEDDINGS)[embedding_store.ids.index("folk/ferry-bell.mp3")]
    assert (
        compute_relative_error(np.concatenate([song.features[name] for name in BOTH_EMBEDDINGS.split("+")]), row) < 1e-5
    )
    segments = dict(embedding_store.segments("audio_embedding"))["folk/ferry-bell.mp3"]["audio_embedding"]
    assert compute_relative_error(segments.mean(axis=0), song.features["audio_embedding"]) < 1e-5
    assert model.predict_song(synthesize_music(12, 22050, "metal", 9)[:, 0], sample_rate=22050).label == "metal"
    assert mm.similar(embedding_store, EXAMPLES / "metal/iron-tide.mp3", 1, keep_copies=True) == [
        {"id": "metal/iron-tide.mp3", "distance": pytest.approx(0, abs=1e-3)}
    ]
    assert mm.similar(embedding_store, text="a boat crossing the water", k=1)[0].id == "folk/ferry-bell.mp3"


def test_translations_are_the_nearest_neighbours_of_a_lyric(tmp_path, store):
    distractors = [["\n".join(text.splitlines()[1:5]), index] for index, text in enumerate(synthesize_lyrics(500))]
    table_path = write_table(
        tmp_path / "a.csv", [["lyrics", "id"], *distractors, *([text, name] for name, text in TRANSLATIONS.items())]
    )
    mm.extract(table_path, store, lyrics_model=MULTILINGUAL_MODEL)
    assert {song.id for song in mm.similar(store, "english", 2)} == {"spanish", "german"}


def test_changed_weights_are_rejected_and_identical_weights_at_another_path_are_accepted(
    model_directory, store, tmp_path
):
    lyrics_paths = list(EXAMPLES.glob("*/*.txt"))
    mm.extract(EXAMPLES, store, features="counts", lyrics_model=model_directory)
    mm.train(store, tmp_path / "model")
    assert get_outcome_counts(mm.extract(EXAMPLES, store, lyrics_model=MINILM)) == {"unchanged": 12}
    weights = load_file(model_directory / "model.safetensors")
    weights["embeddings.LayerNorm.bias"] = weights["embeddings.LayerNorm.bias"] + 1
    save_file(weights, model_directory / "model.safetensors")
    original_embeddings = mm.open_store(store).matrix("lyrics_embedding")
    with pytest.raises(mm.MusicError, match="has different weights; use a new store"):
        mm.extract(EXAMPLES, store, lyrics_model=model_directory)
    result = run_command("predict", tmp_path / "model", lyrics_paths[0])
    assert (result.returncode, "--lyrics-model" in result.stderr) == (2, True)
    assert run_command("predict", tmp_path / "model", lyrics_paths[0], "--lyrics-model", MINILM).returncode == 0
    assert get_outcome_counts(mm.extract(EXAMPLES, store, lyrics_model=model_directory, force=True)) == {"updated": 12}
    assert (mm.open_store(store).matrix("lyrics_embedding") != original_embeddings).any(axis=1).all()


def test_pickled_weights_and_remote_code_are_not_loaded(model_directory, store):
    config = json.loads((model_directory / "config.json").read_text())
    remote_code_config = {
        "model_type": "custom",
        "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"},
    }
    (model_directory / "config.json").write_text(json.dumps(config | remote_code_config))
    (model_directory / "custom.py").write_text(f"open({str(model_directory / 'executed')!r}, 'w')")
    result = run_command("extract", EXAMPLES / "folk", "-o", store, "--lyrics-model", model_directory, input="y\n")
    assert (result.returncode, result.stderr.count("\n"), (model_directory / "executed").exists()) == (2, 1, False)
    (model_directory / "model.safetensors").rename(model_directory / "pytorch_model.bin")
    with pytest.raises(mm.MusicError, match=r"no model\.safetensors"):
        mm.pretrained("lyrics", model_directory)


@pytest.mark.parametrize(
    ("model", "expected_message"),
    [("./no such/directory", "neither a directory nor"), (MINILM, "not a model for audio")],
)
def test_an_invalid_model_is_an_error_and_creates_no_store(store, model, expected_message):
    with pytest.raises(mm.MusicError, match=expected_message):
        mm.extract(EXAMPLES, store, audio_model=model)
    assert not store.exists()


def test_a_download_is_logged_and_the_offline_error_has_a_hint(store, tmp_path):
    offline_environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    log_message, error_message = run_command(
        "extract", EXAMPLES, "-o", store, "--features", "lyrics_embedding", env=offline_environment
    ).stderr.splitlines()
    assert log_message.startswith(f"Downloading {MINILM}")
    assert "connect to the network, or pass a directory" in error_message


@pytest.mark.parametrize(
    ("download_error", "expected_message"),
    [
        (OverflowError("timeout is too large"), "OverflowError: timeout is too large.*HF_HUB_ETAG_TIMEOUT"),
        (OSError(28, "No space left on device"), r"No space left on device\); pass a"),
    ],
)
def test_a_failed_download_reports_its_cause(store, monkeypatch, download_error, expected_message):
    def fake_snapshot_download(name, *, local_files_only, **patterns):
        raise FileNotFoundError(name) if local_files_only else download_error

    monkeypatch.setattr("mmengine_music.engine.features.pretrained.files.snapshot_download", fake_snapshot_download)
    with pytest.raises(mm.MusicError, match=expected_message):
        mm.extract(EXAMPLES, store, audio_model="example/not-cached")


def test_resumed_sharded_and_dask_runs_write_the_same_rows(embedding_store, tmp_path):
    table_path = write_table(tmp_path / "a.csv", [["lyrics"], *([text] for text in synthesize_lyrics(160))])
    feature_flags = ["--features", "lyrics_embedding"]
    save_immediately_script = (
        "import mmengine_music.engine.run.saving as saving, mmengine_music.cli.main as cli; "
        "saving._FLUSH_THRESHOLD_BYTES = 0; cli.main()"
    )
    with subprocess.Popen(
        [
            sys.executable,
            "-c",
            save_immediately_script,
            "extract",
            table_path,
            "-o",
            tmp_path / "killed",
            *feature_flags,
            "--threads",
            "1",
        ]
    ) as child:
        while child.poll() is None and not list(tmp_path.glob("killed/*.parquet")):
            time.sleep(0.02)
        child.send_signal(signal.SIGKILL)
    resumed_summary = mm.extract(table_path, tmp_path / "killed")
    assert 0 < resumed_summary.unchanged == 160 - resumed_summary.added < 160
    assert (
        compute_relative_error(
            mm.open_store(tmp_path / "killed").matrix("lyrics_embedding")[0], embed_text(synthesize_lyrics(160)[0])
        )
        < 1e-5
    )
    shard_arguments = [
        "extract",
        EXAMPLES,
        "-o",
        tmp_path / "shards",
        "--features",
        BOTH_EMBEDDINGS,
        "--threads",
        "1",
        "--shard",
    ]
    assert [
        child.wait()
        for child in [subprocess.Popen([*COMMAND, *shard_arguments, f"{shard_index}/2"]) for shard_index in range(2)]
    ] == [0, 0]
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster, Client(cluster) as client:
        mm.extract(EXAMPLES, tmp_path / "dask", features=BOTH_EMBEDDINGS, client=client)
    for name in "shards", "dask":
        assert (
            compute_relative_error(
                mm.open_store(tmp_path / name).matrix(BOTH_EMBEDDINGS), embedding_store.matrix(BOTH_EMBEDDINGS)
            )
            < 1e-5
        )


def test_the_pytorch_thread_count_is_restored():
    torch.set_num_threads(2)
    embed_text(VERSE)
    assert torch.get_num_threads() == 2


def test_the_documentation_and_docstring_examples_run(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    code = "".join(re.findall(r"^```bash\n(.*?)^```", (ROOT / "docs/pretrained.md").read_text(), re.M | re.S))
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    assert (
        code
        and not subprocess.run(["bash", "-ec", code], cwd=tmp_path, env=os.environ | {"PATH": search_path}).returncode
    )
    example = doctest.DocTestParser().get_doctest(mm.pretrained.__doc__, {"mm": mm}, "pretrained", None, None)
    assert tuple(doctest.DocTestRunner().run(example)) == (0, 2)
