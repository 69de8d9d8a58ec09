"""A one-line description of each feature set, for readers of a report."""

from collections.abc import Iterable

_EXPLANATIONS = frozendict(
    rp="Rhythm Pattern: the modulation amplitude of each frequency band at each rate",
    rp_raw="the Rhythm Pattern before smoothing",
    ssd="Statistical Spectrum Descriptor: statistics of each frequency band's loudness",
    rh="Rhythm Histogram: the modulation amplitude at each rate, summed over bands",
    mvd="Modulation Variance Descriptor: statistics across bands of the modulation at each rate",
    tssd="how the bands' loudness statistics change over the song",
    trh="how the Rhythm Histogram changes over the song",
    timbre="MFCCs and the shape of the spectrum",
    texture="the spectrogram's patterns over time and frequency",
    tempo="beats per minute",
    key="the musical key and the tuning",
    chroma="which pitch classes occur together, and how they change",
    loudness="the level and its range, by EBU R128",
    rhyme="counts of rhyme patterns, such as AABB",
    pos="parts of speech: the fractions of nouns, verbs and so on",
    textstat="punctuation, and the lengths of words and lines",
    counts="counts of words, characters and lines",
    syllables="syllable counts and reading ease",
    assonance="lines and words with matching vowels",
    profanity="counts of profane words",
    structure="the similarity in length of lines and verses",
    flow="internal rhyme, stress and repetition",
    terms="the words of the lyrics",
    bow="bag of words: the most common words of the lyrics, weighted by TF-IDF",
    genre_words="the words that are most typical of each class",
    audio_embedding="the output of a pretrained audio model",
    lyrics_embedding="the output of a pretrained text model",
)


def explain_sets(set_names: Iterable[str]) -> dict[str, str]:
    return {name: _EXPLANATIONS.get(name.rstrip("0123456789"), "a user-defined feature set") for name in set_names}
