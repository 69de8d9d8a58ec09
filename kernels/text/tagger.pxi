# A linear part-of-speech tagger over words and affixes within two positions, with no tag history. Each word's
# weights are summed once, so tagging is five lookups. Scores are relative to the class "other", which scores 0.

cdef enum:
    CONTEXT_RADIUS = 2
    POSITION_COUNT = 5
    SCORED_CLASS_COUNT = 8  # noun, verb, pronoun, relative pronoun, preposition, adverb, modal, adjective
    PREPOSITION = 4
    OTHER = 8
    ARTICLE = 9
    WORD_CLASS_COUNT = 10
    CLASS_MASK = 15
    FEATURE_COUNT = 9
    MAX_FEATURE_SIZE = 32

cdef struct ClassScores:
    int16_t by_position[POSITION_COUNT][SCORED_CLASS_COUNT]  # a word's contribution as context at offsets -2 to +2


cdef Py_ssize_t write_feature(const uint8_t* word, Py_ssize_t size, int feature_id, uint8_t* out) noexcept nogil:
    """Write a feature of `word` to `out`, and return the size written, or 0 if the feature does not apply.

    Feature 0 is the word, 1 to 4 are its suffixes, 5 to 7 its prefixes, and 8 is its shape.
    """
    cdef Py_ssize_t i, length = size if feature_id == 0 else feature_id if feature_id <= 4 else feature_id - 4
    cdef bint has_digit = False
    out[0] = c"0" + feature_id
    if feature_id == FEATURE_COUNT - 1:
        for i in range(size):
            has_digit |= c"0" <= word[i] <= c"9"
        out[1] = c"d" if has_digit else c"a" + min(size, 9)
        return 2
    if length >= MAX_FEATURE_SIZE or (feature_id and length >= size):
        return 0
    memcpy(out + 1, word + size - length if feature_id <= 4 else word, length)
    return length + 1


def list_tagger_features(str word):
    """Return a word's features, for training. The empty word pads both ends of a line."""
    cdef bytes text = word.encode()
    cdef uint8_t feature[MAX_FEATURE_SIZE]
    features = []
    for feature_id in range(FEATURE_COUNT):
        if size := write_feature(text, len(text), feature_id, feature):
            features.append((<char*> feature)[:size])
    return features


@cython.final
cdef class Tagger:
    cdef StringPool features
    cdef const int16_t[:, ::1] weights

    def __init__(self, list features, weights):
        cdef bytes feature
        self.features = StringPool(len(features), len(features) * MAX_FEATURE_SIZE, len(features))
        for feature in features:
            self.features.add(feature, min(len(feature), MAX_FEATURE_SIZE))
        self.weights = weights.reshape(len(features), POSITION_COUNT * SCORED_CLASS_COUNT)

    cdef bint score_word(self, const uint8_t* word, Py_ssize_t size, ClassScores* out) noexcept nogil:
        """Sum the word's weights, and return whether the word occurs in the training data."""
        cdef uint8_t feature[MAX_FEATURE_SIZE]
        cdef Py_ssize_t i, feature_size
        cdef int32_t row_index
        cdef int feature_id
        cdef bint is_known = False
        cdef int16_t score_sums[POSITION_COUNT * SCORED_CLASS_COUNT]
        memset(score_sums, 0, sizeof(score_sums))
        for feature_id in range(FEATURE_COUNT):
            feature_size = write_feature(word, size, feature_id, feature)
            row_index = self.features.find(feature, feature_size) if feature_size else -1
            if row_index >= 0:
                is_known |= feature_id == 0
                for i in range(POSITION_COUNT * SCORED_CLASS_COUNT):
                    score_sums[i] += self.weights[row_index, i]
        for i in range(POSITION_COUNT * SCORED_CLASS_COUNT):
            score_sums[i] *= CLASS_MASK + 1
        for i in range(SCORED_CLASS_COUNT):  # the class is packed in the low bits, so that max also yields argmax
            score_sums[CONTEXT_RADIUS * SCORED_CLASS_COUNT + i] += i
        memcpy(out, score_sums, sizeof(score_sums))
        return is_known

    def is_known_word(self, str word):
        """Whether `word` occurs in the training data, which implies that it is common."""
        cdef bytes text = word.encode()
        cdef ClassScores scores
        return self.score_word(text, len(text), &scores)

    def classify(self, words):
        """Return the class of each token of a sentence, without the fixed classes of articles and "to"."""
        padded_tokens = [word.encode() for word in (*[""] * CONTEXT_RADIUS, *words, *[""] * CONTEXT_RADIUS)]
        cdef Py_ssize_t i, token_count = len(padded_tokens)
        cdef list buffers = []
        cdef ClassScores[::1] scores = <ClassScores[:token_count]> allocate_zeros(
            token_count, sizeof(ClassScores), buffers
        )
        cdef int32_t[::1] token_indices = np.arange(token_count, dtype=np.int32)
        for i in range(token_count):
            self.score_word(padded_tokens[i], len(padded_tokens[i]), &scores[i])
        return [predict_class(&scores[0], &token_indices[i]) for i in range(token_count - 2 * CONTEXT_RADIUS)]


cdef inline int predict_class(const ClassScores* scores, const int32_t* window) noexcept nogil:
    cdef const int16_t* a = scores[window[0]].by_position[0]
    cdef const int16_t* b = scores[window[1]].by_position[1]
    cdef const int16_t* c = scores[window[2]].by_position[2]
    cdef const int16_t* d = scores[window[3]].by_position[3]
    cdef const int16_t* e = scores[window[4]].by_position[4]
    cdef int16_t score, best_score = OTHER
    cdef int word_class
    for word_class in range(SCORED_CLASS_COUNT):
        score = a[word_class] + b[word_class] + c[word_class] + d[word_class] + e[word_class]
        best_score = max(best_score, score)
    return best_score & CLASS_MASK
