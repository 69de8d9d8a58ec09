"""The default pretrained models, compared with their libraries' standard calls. All run on one thread."""

import soxr
import torch
import transformers
from sentence_transformers import SentenceTransformer

import mmengine_music as mm
from mmengine_music.engine.bench import synthesis
from mmengine_music.engine.bench.workloads import AUDIO_UNIT, LYRICS_UNIT, Workload
from mmengine_music.engine.features.embeddings import DEFAULT_MODELS
from mmengine_music.engine.lyrics.cleaning.pipeline import clean_lyrics

CLIPS = [synthesis.synthesize_music(30, seed=seed).mean(axis=1) for seed in range(4)]
TEXTS = synthesis.synthesize_lyrics(64)


def test_transformers_audio(measure_workload):
    torch.set_num_threads(1)
    features = transformers.AutoFeatureExtractor.from_pretrained(DEFAULT_MODELS["audio"])
    encoder = transformers.AutoModel.from_pretrained(DEFAULT_MODELS["audio"]).get_encoder()

    @torch.no_grad()
    def run_encoder():
        for clip in CLIPS:
            encoder(**features(soxr.resample(clip, 44100, 16000), sampling_rate=16000, return_tensors="pt"))

    measure_workload(Workload("pretrained/Transformers", 30 * len(CLIPS), AUDIO_UNIT, run_encoder))


def test_audio_embedding(measure_workload):
    transformer = mm.AudioFeatures("audio_embedding", sample_rate=44100)
    measure_workload(Workload("pretrained/audio", 30 * len(CLIPS), AUDIO_UNIT, lambda: transformer.transform(CLIPS)))


def test_sentence_transformers_lyrics(measure_workload):
    torch.set_num_threads(1)
    model, texts = SentenceTransformer(DEFAULT_MODELS["lyrics"], device="cpu"), list(map(clean_lyrics, TEXTS))
    measure_workload(Workload("pretrained/sentence-transformers", len(texts), LYRICS_UNIT, lambda: model.encode(texts)))


def test_lyrics_embedding(measure_workload):
    transformer = mm.LyricsFeatures("lyrics_embedding")
    measure_workload(Workload("pretrained/lyrics", len(TEXTS), LYRICS_UNIT, lambda: transformer.transform(TEXTS)))
