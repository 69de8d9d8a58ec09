"""Audio and lyrics features, and genre classifiers, for music collections.

Each name is imported when it is first used, so that importing the package is fast.
"""

lazy from importlib import metadata

lazy from .audio import AudioStream, audio_features, audio_frames, audio_segments, load_audio
lazy from .beats import Beats, track_beats
lazy from .benchmark import bench
lazy from .checks import Findings, check
lazy from .descriptions import describe
lazy from .editing import attach, restore
lazy from .engine.base.errors import InputError, MusicError, ParameterError, StoreError
lazy from .engine.dataset.description import Description
lazy from .engine.learn.estimators.vocabularies import BagOfWords, GenreWords
lazy from .engine.learn.evaluation.outcome import Score
lazy from .engine.learn.label_errors import Suspect
lazy from .engine.learn.prediction import Prediction
lazy from .engine.run.summary import Progress, Summary
lazy from .engine.search.nearest import Neighbour
lazy from .engine.store.attaching import Attached
lazy from .engine.tagging.editing import TagChange, Tagging
lazy from .estimators import AutoClassifier, AutoRegressor
lazy from .experiments import Evaluation, evaluate, folds
lazy from .exports import export
lazy from .extraction import extract
lazy from .extractors import Extractor, load_plugin
lazy from .frame_dataset import FrameDataset
lazy from .frame_features import MFCC, Chromagram, MelSpectrogram, SpectralDescriptors, Spectrogram
lazy from .lyrics import lyrics_features
lazy from .models import Model, load_model, train
lazy from .names import feature_names
lazy from .neighbours import SimilarityIndex, similar
lazy from .pretrained_models import pretrained
lazy from .stores import Store, StoreInfo, open_store
lazy from .tagging import tag
lazy from .transformers import AudioFeatures, LyricsFeatures
lazy from .visualization import plots, show

__all__ = [
    "MFCC",
    "Attached",
    "AudioFeatures",
    "AudioStream",
    "AutoClassifier",
    "AutoRegressor",
    "BagOfWords",
    "Beats",
    "Chromagram",
    "Description",
    "Evaluation",
    "Extractor",
    "Findings",
    "FrameDataset",
    "GenreWords",
    "InputError",
    "LyricsFeatures",
    "MelSpectrogram",
    "Model",
    "MusicError",
    "Neighbour",
    "ParameterError",
    "Prediction",
    "Progress",
    "Score",
    "SimilarityIndex",
    "SpectralDescriptors",
    "Spectrogram",
    "Store",
    "StoreError",
    "StoreInfo",
    "Summary",
    "Suspect",
    "TagChange",
    "Tagging",
    "attach",
    "audio_features",
    "audio_frames",
    "audio_segments",
    "bench",
    "check",
    "describe",
    "evaluate",
    "export",
    "extract",
    "feature_names",
    "folds",
    "load_audio",
    "load_model",
    "load_plugin",
    "lyrics_features",
    "open_store",
    "plots",
    "pretrained",
    "restore",
    "show",
    "similar",
    "tag",
    "track_beats",
    "train",
]


def __getattr__(name: str) -> str:
    if name == "__version__":
        return metadata.version("mmengine-music")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
