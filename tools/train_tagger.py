"""Train the part-of-speech tagger on UD English EWT, and write engine/lyrics/data/tagger.npz.

    python tools/train_tagger.py TRAIN.tsv.gz DEV.tsv.gz

Each line has a word, its Penn tag and its universal tag. An empty line follows each sentence.
DEV is used only for evaluation.
"""

import gzip
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.svm import LinearSVC

from mmengine_music.kernels.lyrics import Tagger, list_tagger_features

# Penn tags by prefix, in the class order of `kernels.lyrics.Tagger`. Articles and "to" are tagged by rule.
TAG_PREFIXES_BY_CLASS = (("NN",), ("VB",), ("PRP",), ("WDT", "WP"), ("IN",), ("RB", "WRB"), ("MD",), ("JJ",))
OTHER_CLASS_INDEX, RULE_BASED_WORDS = len(TAG_PREFIXES_BY_CLASS), ("a", "an", "the", "to")
CONTEXT_RADIUS = 2
Sentence = list[tuple[str, int]]


def classify_penn_tag(tag: str) -> int:
    return next(
        (index for index, prefixes in enumerate(TAG_PREFIXES_BY_CLASS) if tag.startswith(prefixes)), OTHER_CLASS_INDEX
    )


def read_sentences(path: str) -> list[Sentence]:
    """Read the sentences lower-cased and without punctuation, as the tagger receives lyrics."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        blocks = [[line.split("\t") for line in block.splitlines()] for block in file.read().strip().split("\n\n")]
    return [
        [
            (word.lower().replace("’", "'"), classify_penn_tag(penn_tag))
            for word, penn_tag, universal_tag in block
            if universal_tag != "PUNCT"
        ]
        for block in blocks
    ]


def train_tagger(sentences: list[Sentence]) -> tuple[bytes, np.ndarray]:
    word_counts = Counter(word for sentence in sentences for word, _ in sentence) + Counter({"": len(sentences)})
    feature_counts: Counter[bytes] = Counter()
    for word, count in word_counts.items():
        feature_counts.update(dict.fromkeys(list_tagger_features(word), count))
    # Without their rare features, words seen once rely on affix features, as out-of-vocabulary words do.
    index_by_feature = {
        name: index for index, name in enumerate(sorted(name for name, count in feature_counts.items() if count > 1))
    }
    word_features = sparse.lil_array((len(word_counts), len(index_by_feature)), dtype=np.float64)
    for row, word in enumerate(word_counts):
        word_features[
            row, [index_by_feature[name] for name in list_tagger_features(word) if name in index_by_feature]
        ] = 1
    index_by_word = {word: index for index, word in enumerate(word_counts)}
    windows, labels = [], []
    for sentence in sentences:
        padded_indices = [
            index_by_word[word]
            for word in [""] * CONTEXT_RADIUS + [word for word, _ in sentence] + [""] * CONTEXT_RADIUS
        ]
        for index, (word, label) in enumerate(sentence):
            if word not in RULE_BASED_WORDS:
                windows.append(padded_indices[index : index + 2 * CONTEXT_RADIUS + 1])
                labels.append(label)
    offset_weights = np.array([0.25, 0.5, 1, 0.5, 0.25])  # regularizes the weights of distant words more strongly
    feature_rows = word_features.tocsr()
    design_matrix = sparse.hstack(
        [feature_rows[column] * weight for column, weight in zip(np.array(windows).T, offset_weights, strict=True)]
    )
    design_matrix = sparse.csr_array(
        (design_matrix.data, (design_matrix.tocoo().row.astype(np.int32), design_matrix.tocoo().col.astype(np.int32))),
        design_matrix.shape,
    )
    model = LinearSVC(C=0.2, max_iter=3000, multi_class="crammer_singer", fit_intercept=False, random_state=0).fit(
        design_matrix, labels
    )
    relative_weights = (model.coef_[:OTHER_CLASS_INDEX] - model.coef_[OTHER_CLASS_INDEX]).reshape(
        OTHER_CLASS_INDEX, len(offset_weights), -1
    ).T * offset_weights[:, None]
    return b"".join(name + b"\n" for name in index_by_feature), np.round(
        relative_weights * 127 / np.abs(relative_weights).max()
    ).astype(np.int16, order="C")


def compute_accuracy(tagger: Tagger, sentences: list[Sentence]) -> float:
    is_correct = [
        word in RULE_BASED_WORDS or predicted_label == label
        for sentence in sentences
        for (word, label), predicted_label in zip(
            sentence, tagger.classify([word for word, _ in sentence]), strict=True
        )
    ]
    return float(np.mean(is_correct))


if __name__ == "__main__":
    feature_names, weights = train_tagger(read_sentences(sys.argv[1]))
    output_path = Path(__file__).parent.parent / "engine" / "lyrics" / "data" / "tagger.npz"
    np.savez_compressed(output_path, features=np.frombuffer(feature_names, np.uint8), weights=weights.astype(np.int8))
    print(
        f"{compute_accuracy(Tagger(feature_names.split(), weights), read_sentences(sys.argv[2])):.2%} held-out accuracy"
    )
