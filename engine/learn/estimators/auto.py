"""The default estimator: one expert per modality, fused with weights fitted on held-out scores."""

from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
from scipy.special import log_softmax, logsumexp

from ...dataset.songs import SongFeatures
from ...extractor.feature_set import EMBEDDING, TERMS
from ...features.built_in import BUILT_IN_EXTRACTORS
from ...features.catalog import AUDIO_SETS, Catalog
from ..data.splitting import build_inner_splits
from ..data.tasks import LearningTask
from .fusion import Fusion, compute_priors
from .kernel_ridge import TrainingData
from .linear_expert import LinearExpert
from .lyrics_expert import LyricsExpert
from .vector_expert import VectorExpert

_EXPERT_CLASS_BY_MODALITY: dict[str, type[VectorExpert] | type[LyricsExpert]] = {
    "audio": VectorExpert,
    "lyrics": LyricsExpert,
    "attached": VectorExpert,
}
# `texture` is not required, because stores from earlier versions lack that set.
_PREFERRED_AUDIO_SETS = {name for name in AUDIO_SETS if "auto" in BUILT_IN_EXTRACTORS[name].used_by} - {"texture"}
# A narrow kernel and weak regularization double the accuracy gain from a lyrics embedding.
_EMBEDDING_OPTIONS: dict[str, dict[str, float]] = {"lyrics": {"sharpness": 1.5, "kernel_scale": 8}}
_TEXTURE_OPTIONS = {"kernel_scale": 3.0}  # `texture` is less noisy, so it needs less regularization
_JOINT_FUSION_KEY = "both"
_MIN_FUSION_SONGS_PER_CLASS = 5
_BATCH_SIZE = 8192


def select_auto_features(catalog: Catalog) -> list[str]:
    """Return the sets that `auto` uses. If the default audio sets are stored, other audio sets are redundant."""
    default_sets, has_preferred_sets = catalog.get_default_sets("auto"), set(catalog) >= _PREFERRED_AUDIO_SETS
    return [
        name
        for name in catalog
        if name in default_sets or (not has_preferred_sets and name in catalog.get_fallback_sets())
    ]


def _select_modality(songs: SongFeatures, modality: str, song_mask: np.ndarray) -> SongFeatures:
    set_names = [*songs.values, *([TERMS] if songs.terms is not None else [])]
    return songs.select_sets(name for name in set_names if songs.sets.get_modality(name) == modality)[
        np.flatnonzero(song_mask)
    ]


def _restrict_vocabulary(words: list[str] | None, songs: SongFeatures) -> SongFeatures:
    return songs if words is None or songs.terms is None else replace(songs, terms=songs.terms.select_words(words))


@dataclass
class Ensemble:
    """Several experts for one modality, whose scores are concatenated."""

    experts: list[VectorExpert | LyricsExpert | LinearExpert]

    @property
    def feature_count(self) -> int:
        return sum(expert.feature_count for expert in self.experts)

    def decision_function(self, songs: SongFeatures) -> np.ndarray:
        return np.concatenate([expert.decision_function(songs) for expert in self.experts], axis=-1)


Expert = VectorExpert | LyricsExpert | LinearExpert | Ensemble


def _fit_expert(songs: SongFeatures, modality: str, training_data: TrainingData) -> tuple[Expert, np.ndarray]:
    """Return an expert and its held-out scores. Each embedding is a separate member, so fusion can weight it."""
    embedding_sets = [name for name in songs.values if songs.sets[name].family == EMBEDDING]
    non_embedding_sets = [
        name for name in (*songs.values, *[TERMS] * (songs.terms is not None)) if name not in embedding_sets
    ]
    options = _EMBEDDING_OPTIONS.get(modality, {})
    experts_and_scores: list[tuple[Any, np.ndarray]] = [
        VectorExpert.fit(songs.select_sets([name]), training_data, **options) for name in embedding_sets
    ]
    if "texture" in non_embedding_sets and songs.sets["texture"].is_built_in:
        experts_and_scores.append(
            VectorExpert.fit(songs.select_sets(non_embedding_sets), training_data, **_TEXTURE_OPTIONS)
        )
    elif non_embedding_sets:
        experts_and_scores.append(
            _EXPERT_CLASS_BY_MODALITY[modality].fit(songs.select_sets(non_embedding_sets), training_data)
        )
    if training_data.task.task_type != "class" and LinearExpert.is_applicable(songs):
        experts_and_scores.append(LinearExpert.fit(songs, training_data))
    experts, held_out_scores = zip(*experts_and_scores, strict=True)
    return experts[0] if len(experts) == 1 else Ensemble(list(experts)), np.concatenate(held_out_scores, axis=-1)


@dataclass
class AutoEstimator:
    experts: dict[str, Expert]
    fusions: dict[str, Fusion]  # one per modality, and one under `_JOINT_FUSION_KEY`
    priors: np.ndarray  # from `compute_priors`
    known: dict[str, np.ndarray]  # per modality, a mask of the classes that have training songs with that modality
    words: list[str] | None  # if set, the vocabulary is restricted to these words
    task: str = "class"
    thresholds: np.ndarray | None = None  # per-tag decision thresholds

    @classmethod
    def fit(
        cls,
        songs: SongFeatures,
        task: LearningTask,
        group_ids: np.ndarray,
        duplicate_ids: np.ndarray,
        seed: int,
        words: list[str] | None = None,
    ) -> tuple[AutoEstimator, np.ndarray]:
        """Return the model and the held-out scores of the training songs."""
        songs = _restrict_vocabulary(words, songs)
        priors = compute_priors(task)
        is_classification = task.task_type == "class"
        modality_masks = {
            modality: mask for modality in _EXPERT_CLASS_BY_MODALITY if (mask := songs.has_modality(modality)).any()
        }
        known_classes = {
            modality: np.asarray(task[mask].to_matrix().any(axis=0) | (not is_classification))
            for modality, mask in modality_masks.items()
        }
        for modality, other_modality in permutations(modality_masks, 2) if is_classification else ():
            if (
                {modality, other_modality} <= {*modality_masks}
                and known_classes[modality].sum() == 1
                and known_classes[other_modality][known_classes[modality]].all()
            ):
                del modality_masks[modality]  # the expert would predict its only class for every song
        if is_classification:  # priors halfway to uniform maximize accuracy plus balanced accuracy
            priors = np.log((np.exp(priors) + 1 / len(priors)) / 2)
        model, held_out_scores = cls({}, {}, priors, known_classes, words, task.task_type), {}
        for modality, mask in modality_masks.items():
            training_data = TrainingData(
                task[mask],
                group_ids[mask],
                build_inner_splits(task[mask], group_ids[mask], duplicate_ids[mask], seed),
                seed,
            )
            model.experts[modality], held_out_scores[modality] = _fit_expert(
                _select_modality(songs, modality, mask), modality, training_data
            )
            model.fusions[modality] = Fusion.fit(held_out_scores[modality], task[mask], priors)
        has_all_modalities = np.all(list(modality_masks.values()), axis=0)
        if len(modality_masks) > 1 and np.count_nonzero(has_all_modalities) >= _MIN_FUSION_SONGS_PER_CLASS * (
            len(priors) if is_classification else 4
        ):
            concatenated_scores = np.concatenate(
                [held_out_scores[modality][has_all_modalities[mask]] for modality, mask in modality_masks.items()],
                axis=-1,
            )
            model.fusions[_JOINT_FUSION_KEY] = Fusion.fit(concatenated_scores, task[has_all_modalities], priors)
        fused_scores = model._fuse_scores(held_out_scores, modality_masks, len(songs))
        model.thresholds = task.fit_thresholds(fused_scores)
        return model, fused_scores

    @property
    def feature_count(self) -> int:
        return sum(expert.feature_count for expert in self.experts.values())

    def decision_function(self, songs: SongFeatures) -> np.ndarray:
        """Return calibrated scores, as `Fusion.transform` does."""
        songs, batch_scores = _restrict_vocabulary(self.words, songs), []
        for rows in np.array_split(np.arange(len(songs)), len(songs) // _BATCH_SIZE + 1):
            batch = songs[rows]
            modality_masks = {
                modality: mask for modality in self.experts if (mask := batch.has_modality(modality)).any()
            }
            scores = {
                modality_name: self.experts[modality_name].decision_function(
                    _select_modality(batch, modality_name, mask)
                )
                for modality_name, mask in modality_masks.items()
            }
            batch_scores.append(self._fuse_scores(scores, modality_masks, len(batch)))
        return np.vstack(batch_scores)

    def _fuse_scores(
        self, scores: dict[str, np.ndarray], modality_masks: dict[str, np.ndarray], song_count: int
    ) -> np.ndarray:
        combined_scores = self._combine_evidence(scores, modality_masks, song_count)
        return log_softmax(combined_scores, axis=1) if self.task == "class" else combined_scores

    def _combine_evidence(
        self, scores: dict[str, np.ndarray], modality_masks: dict[str, np.ndarray], song_count: int
    ) -> np.ndarray:
        scores_by_modality = {
            modality: self.fusions[modality].transform(scores[modality]) for modality in modality_masks
        }
        combined_scores = np.tile(self.priors, (song_count, 1))
        for modality, mask in modality_masks.items():  # independent evidence; a joint fusion overrides the sum
            combined_scores[mask] += scores_by_modality[modality] - self.priors
        if self.task == "number":  # average the modalities' estimates
            combined_scores = self.priors + (combined_scores - self.priors) / np.maximum(
                sum(modality_masks.values()), 1
            ).reshape(-1, 1)
        if len(modality_masks) < 2:
            return combined_scores
        has_all_modalities = np.all(list(modality_masks.values()), axis=0)
        fused_scores = combined_scores[has_all_modalities]
        if _JOINT_FUSION_KEY in self.fusions and len(modality_masks) == len(self.experts):
            concatenated_scores = np.concatenate(
                [scores[modality][has_all_modalities[mask]] for modality, mask in modality_masks.items()], axis=-1
            )
            fused_scores = self.fusions[_JOINT_FUSION_KEY].transform(concatenated_scores)
        # If no training song of a class has `modality`, take that class's score from `other_modality` alone.
        for modality, other_modality in permutations(modality_masks, 2):
            if not (known_classes := self.known[modality]).all():
                other_scores = scores_by_modality[other_modality][has_all_modalities[modality_masks[other_modality]]]
                known_scores = log_softmax(fused_scores[:, known_classes], axis=1) + logsumexp(
                    other_scores[:, known_classes], axis=1, keepdims=True
                )
                fused_scores = other_scores
                fused_scores[:, known_classes] = known_scores
        combined_scores[has_all_modalities] = fused_scores
        return combined_scores
