from collections.abc import Sequence

import numpy as np

ROW_SIZE: int
GROUP_SLICES: dict[str, slice]

class StringPool:
    count: int
    pool: memoryview
    offsets: memoryview
    def __getitem__(self, index: int) -> str: ...

class Table:
    def __init__(self, lines: bytes) -> None: ...
    def get(self, key: str) -> str | None: ...
    def find_longest_suffix(self, word: str, min_length: int, max_length: int) -> str | None: ...

class Tagger:
    def __init__(self, features: list[bytes], weights: np.ndarray) -> None: ...
    def is_known_word(self, word: str) -> bool: ...
    def classify(self, words: Sequence[str]) -> list[int]: ...

def find_annotation_candidates(text: str, leading_words: Table) -> list[tuple[int, str]]: ...
def remove_brackets(text: str) -> str: ...
def list_tagger_features(word: str) -> list[bytes]: ...

class Lexicon:
    def __init__(
        self,
        *,
        pronunciations: Table,
        treebank_tokens: Table,
        elisions: Table,
        function_words: Table,
        language_neutral_words: Table,
        profane_words: Table,
        tagger: Tagger,
        character_classes: bytes,
    ) -> None: ...

class Scanner:
    max_bytes: int
    is_full: bool
    spellings: StringPool
    term_word_ids: memoryview
    term_counts: memoryview
    term_offsets: memoryview
    def __init__(self, lexicon: Lexicon, max_bytes: int, max_songs: int) -> None: ...
    def tokenize(self, texts: list[bytes]) -> list[int]: ...
    def get_line_endings(self) -> list[tuple[bool, frozenset[int]]]: ...
    def set_pronunciation(self, word_id: int, phonemes: str, is_profane: bool) -> None: ...
    def compute_rows(
        self,
        durations: np.ndarray,
        out: np.ndarray,
        has_words: np.ndarray,
        is_english: np.ndarray,
        lacks_line_breaks: np.ndarray,
        groups: Sequence[str],
    ) -> None: ...

def contains(text: str, phrase: str) -> bool: ...
