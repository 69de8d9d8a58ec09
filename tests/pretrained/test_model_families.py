"""Tiny models with random weights, compared with direct calls to transformers."""

import json

import numpy as np
import pytest
import soxr
import torch
import transformers as hf
from factories import EXAMPLES, VERSE, compute_relative_error, run_command, synthesize_music

import mmengine_music as mm
from mmengine_music.engine.features import embeddings
from mmengine_music.engine.features.pretrained import loading

SMALL_CONFIG = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 32}
SAMPLES = synthesize_music(6.1, 22050)[:, 0]


def save_components(directory, *components):
    for component in components:
        component.save_pretrained(directory)
    return directory


def embed_audio(directory):
    return mm.audio_features(SAMPLES, 22050, features=mm.pretrained("audio", directory))["audio_embedding"]


def embed_text(directory):
    return mm.lyrics_features(VERSE, features=mm.pretrained("lyrics", directory))["lyrics_embedding"]


def prepare_inputs(feature_extractor):
    sample_rate = feature_extractor.sampling_rate
    return feature_extractor(
        soxr.resample(SAMPLES[: 2**17], 22050, sample_rate), sampling_rate=sample_rate, return_tensors="pt"
    )


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.fixture
def bert_components():
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "passage", ":", *dict.fromkeys(VERSE.lower().split())]
    tokenizer = hf.BertTokenizer({word: index for index, word in enumerate(vocabulary)})
    return hf.BertModel(
        hf.BertConfig(vocab_size=len(vocabulary), initializer_range=0.2, **SMALL_CONFIG)
    ).eval(), tokenizer


@pytest.mark.parametrize("has_stable_layer_norm", [False, True])
def test_wavlm_returns_the_middle_layer_states(tmp_path, has_stable_layer_norm):
    config = hf.WavLMConfig(conv_dim=[16] * 7, do_stable_layer_norm=has_stable_layer_norm, **SMALL_CONFIG)
    model, feature_extractor = hf.WavLMModel(config).eval(), hf.Wav2Vec2FeatureExtractor()
    states = model(**prepare_inputs(feature_extractor), output_hidden_states=True).hidden_states[2][0].detach().numpy()
    assert (
        compute_relative_error(
            embed_audio(save_components(tmp_path, model, feature_extractor)),
            np.r_[states.mean(axis=0), states.std(axis=0)],
        )
        < 0.05
    )


def test_ast_returns_the_native_embedding(tmp_path):
    model, feature_extractor = hf.ASTModel(hf.ASTConfig(**SMALL_CONFIG)).eval(), hf.ASTFeatureExtractor()
    expected = model(**prepare_inputs(feature_extractor)).pooler_output[0].detach().numpy()
    assert compute_relative_error(embed_audio(save_components(tmp_path, model, feature_extractor)), expected) < 1e-3


def test_clap_returns_the_native_embedding(tmp_path):
    audio_config = {"patch_embeds_hidden_size": 8, "hidden_size": 64, "depths": [1] * 4, "num_attention_heads": [1] * 4}
    model = hf.ClapModel(hf.ClapConfig(audio_config=audio_config, text_config=SMALL_CONFIG, projection_dim=12)).eval()
    feature_extractor = hf.ClapFeatureExtractor(truncation="rand_trunc")
    expected = model.get_audio_features(**prepare_inputs(feature_extractor)).pooler_output[0].detach().numpy()
    assert compute_relative_error(embed_audio(save_components(tmp_path, model, feature_extractor)), expected) < 1e-2


def test_whisper_saved_with_its_processor_is_loaded(tmp_path):
    config = hf.WhisperConfig(d_model=24, encoder_ffn_dim=8, decoder_ffn_dim=8, encoder_layers=2, decoder_layers=1)
    processor = hf.WhisperProcessor(hf.WhisperFeatureExtractor(), hf.WhisperTokenizer())
    assert embed_audio(save_components(tmp_path, hf.WhisperModel(config), processor)).shape == (48,)


def test_a_model_without_a_tokenizer_is_rejected(tmp_path, bert_components):
    with pytest.raises(mm.MusicError, match="no tokenizer"):
        embed_text(save_components(tmp_path, bert_components[0]))


def write_modules(directory, pooling_config, *module_types):
    modules = [{"path": "1_Pooling", "type": f"sentence_transformers.models.{name}"} for name in module_types]
    (directory / "modules.json").write_text(json.dumps(modules))
    (directory / "1_Pooling").mkdir()
    (directory / "1_Pooling/config.json").write_text(json.dumps(pooling_config))


@pytest.mark.parametrize(
    ("pooling_config", "pool_states"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
        ({"pooling_mode": "max"}, lambda states: states.max(axis=0)),
        ({"pooling_mode_lasttoken": True}, lambda states: states[-1]),
        ({"pooling_mode": "mean", "include_prompt": False}, lambda states: states[3:].mean(axis=0)),
    ],
)
def test_the_configured_prefix_and_pooling_are_applied(
    tmp_path, bert_components, monkeypatch, pooling_config, pool_states
):
    monkeypatch.setattr(embeddings, "select_precision", lambda: "float32")
    write_modules(save_components(tmp_path, *bert_components), pooling_config, "Pooling")
    (tmp_path / "config_sentence_transformers.json").write_text('{"prompts": {"passage": "passage: "}}')
    states = bert_components[0](**bert_components[1](f"passage: {VERSE}", return_tensors="pt"))[0][0].detach().numpy()
    assert compute_relative_error(embed_text(tmp_path), pool_states(states)) < 1e-4


def test_a_dense_module_is_rejected_by_name(tmp_path, bert_components):
    write_modules(save_components(tmp_path, *bert_components), {}, "Pooling", "Dense")
    with pytest.raises(mm.MusicError, match="Dense"):
        embed_text(tmp_path)


def test_extract_rejects_a_precision_that_differs_from_the_store(tmp_path, store, bert_components, monkeypatch):
    mm.extract(
        EXAMPLES / "folk", store, features="counts", lyrics_model=save_components(tmp_path / "model", *bert_components)
    )
    monkeypatch.setattr(loading, "_encoder_cache", {})
    monkeypatch.delattr(torch.ao.quantization, "quantize_dynamic")
    with pytest.raises(mm.MusicError, match="a different precision"):
        mm.extract(EXAMPLES / "metal", store, lyrics_model=tmp_path / "model")


def test_extract_exits_without_nanobind_leak_warnings(tmp_path, store, bert_components):
    result = run_command(
        "extract",
        EXAMPLES / "folk/ferry-bell.txt",
        "-o",
        store,
        "--lyrics-model",
        save_components(tmp_path / "m", *bert_components),
    )
    assert (result.returncode, "nanobind" in result.stderr) == (0, False)
