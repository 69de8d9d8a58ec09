import re
import unicodedata
from collections import Counter
from itertools import pairwise

import numpy as np

from mmengine_music.engine.lyrics import lexicon
from mmengine_music.engine.lyrics.phonemes import CODES
from mmengine_music.engine.lyrics.pronunciation import guess_pronunciations

PHONEME_BY_CODE = {code: name for name, code in CODES.items()}
SYMBOLS_BY_VOWEL = dict(
    pair.split(":")
    for pair in "AA:o AO:o AE:a AH:V AW:aU AY:ai EH:e ER:3 EY:ei IH:i IY:i OW:oU OY:oi UH:U UW:u".split()
)
ELISIONS, FUNCTION_WORDS, LANGUAGE_NEUTRAL_WORDS, PROFANE_WORDS = (
    set(lexicon.load_words(name)) for name in ("elisions", "weak", "neutral", "profane")
)
TREEBANK_WORDS = set(lexicon.load_treebank_words())
look_up_tokens = lexicon.load_table("tokens").get
look_up_pronunciations = lexicon.load_table("pronunciations").get


def classify_character(character):
    scripts = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
    if character.isalpha() and unicodedata.name(character, "").startswith(scripts):
        return "u"
    return (
        "w"
        if character.isalpha() or character.isdecimal()
        else "m"
        if unicodedata.category(character)[0] == "M"
        else character
        if character in "'*"
        else " "
    )


def split_words(line, is_in_quotation):
    """Return the words of `line`, and whether a quotation is still open after it."""
    classes, words, index, is_in_emphasis = "".join(map(classify_character, line)) + " ", [], 0, False
    while index < len(line):
        if classes[index] == "u":
            end = re.compile("(?:um*)+").match(classes, index).end()
            letters = [
                line[slice(*letter_match.span())] for letter_match in re.compile("um*").finditer(classes, index, end)
            ]
            words, index = words + (list(map("".join, pairwise(letters))) or letters), end
            continue
        word_match = re.compile(r"w(?:[wm]|'(?=w)|\*+(?=w)" + ("" if is_in_emphasis else r"|\*") + ")*").match(
            classes, index
        )
        if not word_match:
            if classes[index] == "*" and classes[index + 1] != "*":
                is_in_emphasis = classes[index + 1] == "w"
            is_in_quotation &= classes[index] != "'" or classes[index + 1] == "w"
            index += 1
            continue
        word = "".join(character.lower()[0] for character in line[index : word_match.end()])
        if index and line[index - 1] == "'":
            if word in ELISIONS or re.fullmatch("[0-9][ -~]", word):
                word = "'" + word
            else:
                is_in_quotation = True
        index = word_match.end()
        if classes[index] == "'":
            index += 1
            if not is_in_quotation or look_up_tokens(word + "'") or (word.endswith("in") and look_up_tokens(word)):
                word += "'"
            else:
                is_in_quotation = False
        words.append(word)
    return words, is_in_quotation


def get_phonemes(word):
    return [
        [PHONEME_BY_CODE[code] for code in phonemes]
        for phonemes in (look_up_pronunciations(word) or guess_pronunciations(word)).split(",")
    ]


def get_vowel_indices(phonemes):
    return [index for index, phoneme in enumerate(phonemes) if phoneme[-1].isdigit()]


def strip_stress(phonemes):
    return [phoneme.rstrip("012") for phoneme in phonemes]


def get_rhyme_tails(word):
    starts = [
        (
            [index for index in get_vowel_indices(phonemes) if phonemes[index][-1] != "0"]
            or get_vowel_indices(phonemes)
            or [0]
        )[-1]
        for phonemes in get_phonemes(word)
    ]
    return [
        tuple(strip_stress(phonemes[start:])) or word
        for phonemes, start in zip(get_phonemes(word), starts, strict=True)
    ][:4]


def is_rhyme(a, b):
    return bool(set(get_rhyme_tails(a)) & set(get_rhyme_tails(b)))


def is_assonant(a, b):
    first_vowels, second_vowels = (
        {
            phonemes[get_vowel_indices(phonemes)[-1]][:2]
            for phonemes in get_phonemes(word)
            if get_vowel_indices(phonemes)
        }
        for word in (a, b)
    )
    return a == b or bool(first_vowels & second_vowels)


def count_patterns(end_words, is_related):
    couplets = {
        "aa": [range(n, n + 2) for n in range(len(end_words) - 1) if is_related(end_words[n], end_words[n + 1])]
    }
    rules = {
        "aabb": lambda a, b, c, d: is_related(a, b) and is_related(c, d) and not is_related(b, c),
        "abab": lambda a, b, c, d: is_related(a, c) and is_related(b, d) and not is_related(a, b),
        "abba": lambda a, b, c, d: is_related(a, d) and is_related(b, c) and not is_related(a, b),
        "aaaa": lambda a, b, c, d: is_related(a, b) and is_related(b, c) and is_related(c, d),
    }
    return couplets | {
        name: [range(n, n + 4) for n in range(len(end_words) - 3) if rule(*end_words[n : n + 4])]
        for name, rule in rules.items()
    }


def to_symbols(phonemes):
    symbols = ""
    for index in get_vowel_indices(phonemes):
        next_phoneme = phonemes[index + 1 : index + 2]
        if phonemes[index] == "AH0":
            symbols += (
                "a" if index == 0 else "L" if next_phoneme == ["L"] and index == get_vowel_indices(phonemes)[-1] else ""
            )
        else:
            symbols += (
                "A" if phonemes[index][:2] == "AA" and next_phoneme == ["R"] else SYMBOLS_BY_VOWEL[phonemes[index][:2]]
            )
    return symbols[:32]


def compute_rhyme_factor(lines):
    pronunciations = [
        phonemes
        for line in dict.fromkeys(map(tuple, lines))
        for word in line
        if to_symbols(phonemes := get_phonemes(word)[0])
    ]
    symbol_sequence = [
        (symbol, word_index) for word_index, phonemes in enumerate(pronunciations) for symbol in to_symbols(phonemes)
    ]
    end_offsets = np.cumsum([len(to_symbols(phonemes)) for phonemes in pronunciations]) - 1

    def get_rhyme_length(i, j):
        if strip_stress(pronunciations[i][: get_vowel_indices(pronunciations[i])[-1] + 1]) == strip_stress(
            pronunciations[j][: get_vowel_indices(pronunciations[j])[-1] + 1]
        ):
            return 0
        match_length = 0
        while end_offsets[i] - match_length >= 0 and end_offsets[j] - match_length > end_offsets[i]:
            (a, first_word_index) = symbol_sequence[end_offsets[i] - match_length]
            (b, second_word_index) = symbol_sequence[end_offsets[j] - match_length]
            if a != b or (
                first_word_index < i
                and second_word_index < j
                and strip_stress(pronunciations[first_word_index]) == strip_stress(pronunciations[second_word_index])
            ):
                break
            match_length += 1
        return match_length if match_length > 1 else 0

    return np.mean(
        [max(get_rhyme_length(i, j) for i in range(max(j - 15, 0), j)) for j in range(1, len(pronunciations))] or [0]
    )


def split_tokens(word):
    if look_up_tokens(word):
        return look_up_tokens(word).split()
    word = re.sub("in'$", "ing", word).strip("'")
    contraction = re.fullmatch("(.+?)(n't|'ll|'ve|'re|'[smd])", word)
    return list(contraction.groups()) if contraction else [word]


def divide_or_zero(numerator, denominator):
    return numerator / denominator if denominator else 0


def compute_alignment_score(a, b):
    scores = {(0, 0): 0}
    for i in range(len(a) + 1):
        for j in range(len(b) + 1):
            candidates = [
                scores[previous_cell] - 2 for previous_cell in ((i - 1, j), (i, j - 1)) if previous_cell in scores
            ]
            if i and j:
                candidates.append(scores[i - 1, j - 1] + (3 if a[-i] == b[-j] else 2 if a[-i][0] == b[-j][0] else -2))
            scores[i, j] = max(candidates or [0])
    return max(scores.values())


def compute_flow(verses):
    lines, feature_counts, syllables, best_scores = [line for verse in verses for line in verse], Counter(), [], []
    for n, line in enumerate(lines):
        words_with_vowels = [(word, get_phonemes(word)[0]) for word in line if get_vowel_indices(get_phonemes(word)[0])]
        stress_flags = [
            phonemes[index][-1] != "0" and word not in FUNCTION_WORDS
            for word, phonemes in words_with_vowels
            for index in get_vowel_indices(phonemes)
        ]
        feature_counts.update(
            syllables=len(stress_flags),
            stressed=sum(stress_flags),
            pairs=len(stress_flags[1:]),
            changes=sum(a != b for a, b in pairwise(stress_flags)),
        )
        content_words = [(word, phonemes) for word, phonemes in words_with_vowels if word not in FUNCTION_WORDS]
        for index, (word, phonemes) in enumerate(content_words):
            feature_counts["content"] += 1
            feature_counts["inner"] += any(
                earlier_word != word and get_rhyme_tails(earlier_word)[0] == get_rhyme_tails(word)[0]
                for earlier_word, _ in content_words[max(index - 8, 0) : index]
            )
            feature_counts["onset"] += 0 not in get_vowel_indices(phonemes) and any(
                earlier_word != word and earlier_phonemes[0] == phonemes[0]
                for earlier_word, earlier_phonemes in content_words[max(index - 2, 0) : index]
            )
        syllables.append(
            [
                (
                    phonemes[index][:2],
                    [] if index + 1 in get_vowel_indices(phonemes) else phonemes[index + 1 : index + 2],
                )
                for _, phonemes in words_with_vowels
                for index in get_vowel_indices(phonemes)
            ][-4:]
        )
        recent_indices = [m for m in range(max(n - 2, 0), n) if lines[m][-1] != line[-1]]
        best_scores.append(max([compute_alignment_score(syllables[n], syllables[m]) for m in recent_indices] or [0]))
        end_word, recent_end_words = line[-1], [lines[m][-1] for m in recent_indices]
        final_consonant = [phoneme for phoneme in get_phonemes(end_word)[0][-1:] if phoneme.isalpha()]
        feature_counts["near"] += any(
            is_assonant(end_word, earlier_word) and not is_rhyme(end_word, earlier_word)
            for earlier_word in recent_end_words
        )
        feature_counts["coda"] += any(
            final_consonant
            and final_consonant == get_phonemes(earlier_word)[0][-1:]
            and not is_assonant(end_word, earlier_word)
            for earlier_word in recent_end_words
        )
    repetition_marks = "".join("x" if line in lines[:n] else " " for n, line in enumerate(lines))
    bigrams = [pair for line in lines for pair in pairwise(line)]
    line_ending_sums = [
        sum(best_scores) / 3,
        sum(score > 3 for score in best_scores),
        feature_counts["near"],
        feature_counts["coda"],
    ]
    repetition_counts = [
        repetition_marks.count("x"),
        max(map(len, repetition_marks.split(" "))),
        max(map(lines.count, lines)),
    ]
    return [
        *(
            divide_or_zero(feature_counts["inner"], feature_counts["content"]),
            *np.divide(line_ending_sums, len(lines)),
            divide_or_zero(feature_counts["onset"], feature_counts["content"]),
        ),
        *(
            divide_or_zero(feature_counts["changes"], feature_counts["pairs"]),
            divide_or_zero(feature_counts["stressed"], feature_counts["syllables"]),
            *np.divide(repetition_counts, len(lines)),
        ),
        *(
            np.mean([verse in verses[:n] for n, verse in enumerate(verses)]),
            divide_or_zero(len(bigrams) - len(set(bigrams)), len(bigrams)),
        ),
    ]


def is_english(words):
    english_score = 0
    for word in set(words) - LANGUAGE_NEUTRAL_WORDS:
        if word.lstrip("'")[0] not in "0123456789":
            english_score += (
                1
                if split_tokens(word)[0] in TREEBANK_WORDS
                else 0
                if look_up_pronunciations(word) and len(word) > 5
                else -1
            )
    return len(words) < 20 or english_score >= 0


def compute_similarity(a, b):
    return 1 - abs(a - b) / max(a, b)


def compute_features(text, duration):
    values_by_set = compute_unmasked_features(text, duration)
    spaced_word_count = sum(
        count for word, count in values_by_set["terms"].items() if classify_character(word[0]) != "u"
    )
    if spaced_word_count and spaced_word_count > 30 * values_by_set["counts"][8]:
        valid_indices = {
            "textstat": [*range(18), 20, 21, 22],
            "counts": [*range(8), 10],
            "syllables": [0, 1],
            "flow": [7, 12],
        }
        for name in values_by_set.keys() - {"terms", "pos", "profanity"}:
            values_by_set[name] = [
                value if index in valid_indices.get(name, ()) else np.nan
                for index, value in enumerate(values_by_set[name])
            ]
    return values_by_set


def compute_unmasked_features(text, duration):
    """`text` must be cleaned. Sets that would be NaN are omitted."""
    verses, visible_text, is_in_quotation = [[]], "", False
    for line in text.split("\n"):
        words, is_in_quotation = split_words(line, is_in_quotation)
        if words:
            verses[-1].append(words)
            visible_text += " ".join(line.split())
        else:
            verses, is_in_quotation = [*verses, []], False
    verses = [verse for verse in verses if verse]
    lines = [line for verse in verses for line in verse]
    words, end_words = [word for line in lines for word in line], [line[-1] for line in lines]
    if not words:
        return {"terms": {}}
    word_count, distinct_count, mean_length = len(words), len(set(words)), np.mean(list(map(len, words)))
    punctuation = [character for character in visible_text if unicodedata.category(character)[0] == "P"]
    values_by_set = {
        "terms": dict(Counter(words)),
        "textstat": [visible_text.count(character) / word_count for character in "!:',?.-;0123456789"]
        + [
            word_count / len(lines),
            distinct_count / len(lines),
            distinct_count / word_count,
            mean_length,
            word_count * 60 / duration,
        ],
        "counts": [
            *(
                word_count,
                distinct_count,
                len(visible_text),
                len(set(visible_text)),
                len(punctuation),
                len(set(punctuation)),
            ),
            *(
                sum(map(str.isdecimal, visible_text)),
                sum(map(str.isalpha, visible_text)),
                len(lines),
                word_count / len(lines),
                mean_length,
            ),
        ],
    }
    if not is_english(words) or 2 * sum(classify_character(word[0]) == "u" for word in words) > word_count:
        return values_by_set
    rhyme_patterns = count_patterns(end_words, is_rhyme)
    assonance_counts = [len(line_ranges) for line_ranges in count_patterns(end_words, is_assonant).values()]
    rhyming_indices = {n for line_ranges in rhyme_patterns.values() for line_range in line_ranges for n in line_range}
    verse_syllable_counts = [
        [sum(max(len(get_vowel_indices(get_phonemes(word)[0])), 1) for word in line) for line in verse]
        for verse in verses
    ]
    line_syllable_counts = [line_syllable_count for verse in verse_syllable_counts for line_syllable_count in verse]
    profane_words = [
        word
        for word in words
        if any(re.fullmatch(word.strip("'").replace("*", "."), profane_word) for profane_word in PROFANE_WORDS)
    ]
    tag_counts = Counter()
    for line in lines:
        line_tokens = [token for word in line for token in split_tokens(word)]
        for token, tag in zip(line_tokens, lexicon.load_tagger().classify(line_tokens), strict=True):
            tag_counts["article" if token in ("a", "an", "the") else 4 if token == "to" else tag] += 1
    similar_verse_count = sum(
        any(
            len(earlier_verse) == len(verse)
            and np.mean(list(map(compute_similarity, earlier_verse, verse, strict=False))) >= 0.9 - 1e-9
            for earlier_verse in verse_syllable_counts[max(n - 50, 0) : n]
        )
        for n, verse in enumerate(verse_syllable_counts)
    )
    syllable_count = sum(line_syllable_counts)
    return values_by_set | {
        "rhyme": [
            *map(len, list(rhyme_patterns.values())[:4]),
            100 * len(rhyming_indices) / len(lines),
            divide_or_zero(len({end_words[n] for n in rhyming_indices}), len(rhyming_indices)),
        ],
        "pos": [tag_counts[tag] / word_count for tag in (0, 1, 2, 3, 4, 5, "article", 6, 7)],
        "syllables": [
            syllable_count,
            syllable_count / word_count,
            syllable_count / len(lines),
            206.835 - 1.015 * word_count / len(lines) - 84.6 * syllable_count / word_count,
        ],
        "assonance": [*assonance_counts, sum(assonance_counts[1:]), compute_rhyme_factor(lines)],
        "profanity": [len(profane_words), len(set(profane_words)), len(profane_words) / word_count],
        "structure": [
            np.mean([compute_similarity(*pair) for pair in pairwise(line_syllable_counts)] or [1]),
            np.mean(line_syllable_counts),
            np.std(line_syllable_counts),
            similar_verse_count,
        ],
        "flow": compute_flow(verses),
    }
