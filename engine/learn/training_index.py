"""A model's index of its training songs, used to match input songs to training songs and to detect outliers."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..base.matrices import compute_squared_norms, normalize_rows
from ..dataset.scaling import LogScaler
from ..dataset.songs import SongFeatures
from ..duplicates.lyrics_sketch import centre_and_normalize, compute_centroid, compute_sketches
from ..duplicates.sketches import Sketches
from .data.corpus import Corpus
from .data.splitting import count_groups_per_label

# A song's outlier score is its mean squared z-score, typically about 1. The limit is a high quantile of the
# training songs' scores, multiplied by a margin.
_LIMIT_QUANTILE, _LIMIT_MARGIN, _MIN_LIMIT = 0.995, 1.2, 2.5
_MIN_WIDE_SET_SIZE = 50
_PROJECTION_SIZE, _PROJECTION_SCALE = 256, 400


def _compute_outlier_scores(scalers: dict[str, LogScaler], songs: SongFeatures) -> dict[str, np.ndarray]:
    """Return scores per wide set, and per modality for its narrow sets combined. A missing set scores 0."""
    scores_by_group: dict[str, list[np.ndarray]] = {}
    for name, values in songs.values.items():
        if name in scalers:
            group = name if values.shape[1] >= _MIN_WIDE_SET_SIZE else songs.sets.get_modality(name)
            scores_by_group.setdefault(group, []).append(compute_squared_norms(scalers[name].transform(values)))
    return {group: np.mean(set_scores, axis=0) for group, set_scores in scores_by_group.items()}


def _project_songs(scalers: dict[str, LogScaler], songs: SongFeatures) -> dict[str, np.ndarray]:
    """Return a short vector for each song and modality: a random projection, which roughly preserves angles."""
    points = {}
    for modality in songs.sets.get_modalities(songs.values):
        set_names = [name for name in scalers if songs.sets.get_modality(name) == modality]
        projection_sum = np.zeros((len(songs), _PROJECTION_SIZE), np.float32)
        for name, weight in songs.sets.compute_weights(set_names).items():
            # Unlike `default_rng`, RandomState generates the same numbers in every release of NumPy.
            rng = np.random.RandomState(zlib.crc32(name.encode()))
            projection = np.sqrt(weight) * rng.standard_normal((songs.values[name].shape[1], _PROJECTION_SIZE))
            projection_sum += scalers[name].transform(songs.values[name]) @ projection.astype(np.float32)
        points[modality] = np.rint(normalize_rows(projection_sum) * _PROJECTION_SCALE).clip(-127, 127).astype(np.int8)
    return points


@dataclass
class TrainingSetIndex:
    sketches: Sketches
    held_out: np.ndarray  # each song's held-out scores; NaN if the song's class was absent from the training folds
    scalers: dict[str, LogScaler]
    limits: dict[str, float]  # outlier thresholds, keyed as in `_compute_outlier_scores`
    # Models before format 3 lack the following fields.
    ids: list[str] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    points: dict[str, np.ndarray] = field(default_factory=dict)  # from `_project_songs`

    @classmethod
    def from_corpus(cls, corpus: Corpus, set_names: tuple[str, ...], held_out_scores: np.ndarray) -> TrainingSetIndex:
        songs, task, sketches = corpus.songs.select_sets(set_names), corpus.task, corpus.sketches
        if task.task_type == "class":
            held_out_scores = np.where(
                count_groups_per_label(task, corpus.grouping.duplicate_ids)[task.y, None] > 1, held_out_scores, np.nan
            )
        modalities = songs.sets.get_modalities(set_names)
        if "audio" not in modalities:
            sketches = replace(sketches, fingerprints=None, sequences=None)
        if sketches.lyrics is not None:
            lyrics_sketches = sketches.lyrics * ~corpus.grouping.has_placeholder[:, None]
            sketches = replace(sketches, lyrics=lyrics_sketches if "lyrics" in modalities else None)
        scalers = {name: LogScaler.fit(values) for name, values in songs.values.items()}
        quantiles = {
            group: np.quantile(score, _LIMIT_QUANTILE)
            for group, score in _compute_outlier_scores(scalers, songs).items()
        }
        return cls(
            sketches,
            held_out_scores,
            scalers,
            {name: max(_LIMIT_MARGIN * float(score), _MIN_LIMIT) for name, score in quantiles.items()},
            corpus.ids,
            task.decode_labels(task.y),
            _project_songs(scalers, songs),
        )

    def detect_outliers(self, songs: SongFeatures) -> np.ndarray:
        exceeds_limit = [
            score > self.limits[group] for group, score in _compute_outlier_scores(self.scalers, songs).items()
        ]
        return np.any([np.zeros(len(songs), bool), *exceeds_limit], axis=0)

    def find_nearest(self, song: SongFeatures, neighbour_count: int) -> list[dict[str, Any]]:
        """Return the training songs with the highest mean cosine similarity over the modalities and the words."""
        queries = {modality: point for modality, point in _project_songs(self.scalers, song).items() if point.any()}
        pairs = [(self.points[modality], point) for modality, point in queries.items() if modality in self.points]
        cosines = [
            normalize_rows(points.astype(np.float32)) @ normalize_rows(point.astype(np.float32))[0]
            for points, point in pairs
        ]
        if self.ids and self.sketches.lyrics is not None and song.terms is not None and song.terms.counts.nnz:
            centroid = compute_centroid(self.sketches.lyrics)
            word_cosines = (
                centre_and_normalize(self.sketches.lyrics, centroid)
                @ centre_and_normalize(compute_sketches(song.terms), centroid)[0]
            )
            cosines.append(word_cosines * self.sketches.lyrics.any(axis=1))
        if not cosines:
            return []
        distances = np.sqrt(np.maximum(1 - np.mean(cosines, axis=0), 0))
        rows = np.argsort(distances, kind="stable")[:neighbour_count]
        return [{"id": self.ids[row], "label": self.labels[row], "distance": float(distances[row])} for row in rows]
