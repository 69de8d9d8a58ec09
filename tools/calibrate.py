"""Fit the key profiles and the tempo and key confidence models, and write engine/audio/data/calibration.npz.

    python tools/calibrate.py ANNOTATIONS.parquet

The table has the columns path, artist, bpm and annotated_key, such as "F# minor". The script prints cross-validated
metrics, with each artist in one fold.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

import mmengine_music as mm
from mmengine_music.engine.audio import key, networks, sources, tempo
from mmengine_music.engine.base.settings import Settings
from mmengine_music.engine.dataset.description import MIN_PROBABILITY
from mmengine_music.engine.dataset.keys import parse_key
from mmengine_music.engine.features.built_in import BUILT_IN_EXTRACTORS

PROFILE_PENALTY = 25
EXCERPT_SECONDS = (30, 30, 18.1, 12.1, 6.1, 3, 1.5)  # 30 is repeated to double the weight of the whole clip
EXTRACTORS = [BUILT_IN_EXTRACTORS[name].replace_fields(pooling="each", summary=None) for name in ("tempo", "key")]


def analyse_excerpts(path: Path) -> list[dict[str, np.ndarray]]:
    samples, sample_rate = mm.load_audio(path, None)
    excerpts = {seconds: samples[-int(seconds * sample_rate) :] for seconds in EXCERPT_SECONDS}
    results = {
        seconds: sources.analyse_audio(excerpt_samples, sample_rate, EXTRACTORS, Settings())
        for seconds, excerpt_samples in excerpts.items()
    }
    return [results[seconds].features for seconds in EXCERPT_SECONDS]


def compute_mirex_scores(predicted_keys: np.ndarray, expected_keys: np.ndarray) -> np.ndarray:
    interval, has_same_mode = (predicted_keys - expected_keys) % 12, predicted_keys // 12 == expected_keys // 12
    is_relative = interval == np.where(expected_keys >= 12, 3, 9)
    return np.where(has_same_mode, (interval == 0) + 0.5 * (interval == 7), 0.3 * is_relative + 0.2 * (interval == 0))


def fit_key_weights(predictors: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Fit a softmax regression on `predictors[song, key, predictor]`.

    The first two weights (the network's score and the mode bias) are not penalized.
    """
    penalties = np.r_[0, 0, np.full(predictors.shape[2] - 2, PROFILE_PENALTY)]

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities, targets = log_softmax(predictors @ weights, axis=1), np.eye(24)[keys]
        gradient = np.einsum("sk,skp->p", np.exp(log_probabilities) - targets, predictors) + penalties * weights
        return -(log_probabilities * targets).sum() + penalties @ weights**2 / 2, gradient

    return minimize(compute_loss, np.zeros(len(penalties)), jac=True, method="L-BFGS-B").x


def fit_confidence(name: str, evidence: list[list], is_correct: np.ndarray, folds: list) -> np.ndarray:
    """Return the confidence model's weights. `evidence` and `is_correct` are indexed `[song, excerpt]`."""
    predictors = np.array([[excerpt_evidence.to_predictors() for excerpt_evidence in song] for song in evidence])
    clarity = np.array([[excerpt_evidence.clarity for excerpt_evidence in song] for song in evidence])

    def fit_weights(rows: np.ndarray | slice) -> np.ndarray:
        regression = LogisticRegression(alpha=0.01, fit_intercept=False, max_iter=1000)
        return regression.fit(np.vstack(predictors[rows]), is_correct[rows].ravel(), clarity[rows].ravel()).coef_[0]

    confidences = np.zeros(is_correct.shape)
    for train_rows, test_rows in folds:
        weights = fit_weights(train_rows)
        confidences[test_rows] = [
            [excerpt_evidence.compute_confidence(weights) for excerpt_evidence in evidence[row]] for row in test_rows
        ]
    for excerpt_index, seconds in list(enumerate(EXCERPT_SECONDS))[1:]:
        confidence, is_excerpt_correct = confidences[:, excerpt_index], is_correct[:, excerpt_index]
        reaches_threshold = confidence >= MIN_PROBABILITY
        precision = is_excerpt_correct[reaches_threshold].sum() / max(reaches_threshold.sum(), 1)
        print(
            f"{name} of {seconds:.0f} s: {is_excerpt_correct.mean():.1%} correct, "
            f"mean confidence {confidence.mean():.1%}; "
            f"{reaches_threshold.mean():.1%} reach the threshold, and {precision:.1%} of those are correct"
        )
    return fit_weights(slice(None))


def split_by_artist(table: pd.DataFrame) -> list:
    return list(GroupKFold(5, shuffle=True, random_state=0).split(table, groups=table.artist.fillna(table.path)))


def main(annotations_path: Path) -> None:
    table = pd.read_parquet(annotations_path)
    songs = [analyse_excerpts(annotations_path.parent / path) for path in table.path]
    estimates = [[tempo.find_tempo(excerpt["tempo"]) for excerpt in song] for song in songs]
    is_correct = (
        np.abs(np.array([[bpm for bpm, _ in song] for song in estimates]) / table.bpm.to_numpy()[:, None] - 1) < 0.04
    )
    tempo_weights = fit_confidence(
        "tempo",
        [[excerpt_evidence for _, excerpt_evidence in song] for song in estimates],
        is_correct,
        split_by_artist(table),
    )

    has_key = table.annotated_key.notna()
    table, songs = table[has_key], [song for song, is_used in zip(songs, has_key, strict=True) if is_used]
    keys, folds = np.array(list(map(parse_key, table.annotated_key))), split_by_artist(table)
    predictors = np.array([key.compute_predictors(key.pool_profiles(song[0]["key"])[0].mean(axis=0)) for song in songs])
    predicted_keys, evidence = np.zeros((len(songs), len(EXCERPT_SECONDS)), int), [[] for _ in songs]
    for train_rows, test_rows in folds:
        weights = fit_key_weights(predictors[train_rows], keys[train_rows])
        for index in test_rows:
            predicted_keys[index], _, evidence[index] = zip(
                *(key.find_key(excerpt["key"], weights) for excerpt in songs[index]), strict=True
            )
    print(f"MIREX key score: {compute_mirex_scores(predicted_keys[:, 0], keys).mean():.3f}")
    key_weights = fit_confidence("key", evidence, predicted_keys == keys[:, None], folds)
    arrays = {"tempo": tempo_weights, "key": key_weights, "key_profiles": fit_key_weights(predictors, keys)}
    np.savez(networks.WEIGHTS_DIRECTORY / "calibration.npz", **arrays)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
