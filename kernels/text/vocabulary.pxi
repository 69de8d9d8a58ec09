# A cache of per-word properties, each computed once.

cdef enum:
    EMPTY_WORD_ID = 0  # the empty word: the tagger's padding at both ends of a line
    NO_FIXED_CLASS = 255

cdef struct Word:
    int32_t stem_id, clitic_id  # the tagger tokens, e.g. do + n't; with no clitic, `clitic_id` is EMPTY_WORD_ID
    int32_t letter_count
    uint8_t fixed_class
    uint8_t is_function_word, is_profane, has_pronunciation
    uint8_t is_in_treebank
    uint8_t is_english, is_foreign  # for language detection; both are 0 if the word is inconclusive
    int64_t last_song_id  # the last song in which the word was counted
    int32_t term_index  # the word's index in `Scanner.term_word_ids` for `last_song_id`


@cython.final
cdef class Lexicon:
    """Static word data. Read-only and shared between threads."""

    cdef Table pronunciations, treebank_tokens, elisions, function_words, language_neutral_words, profane_words
    cdef Tagger tagger
    cdef const uint8_t[::1] character_classes

    def __init__(self, *, pronunciations, treebank_tokens, elisions, function_words, language_neutral_words,
                 profane_words, tagger, character_classes):
        self.pronunciations, self.treebank_tokens, self.elisions = pronunciations, treebank_tokens, elisions
        self.function_words = function_words
        self.language_neutral_words = language_neutral_words
        self.profane_words = profane_words
        self.tagger, self.character_classes = tagger, character_classes


cdef Py_ssize_t get_clitic_size(const uint8_t* text, Py_ssize_t size) noexcept nogil:
    if size > 3 and (ends_with(text, size, "n't", 3) or ends_with(text, size, "'ll", 3)
                     or ends_with(text, size, "'ve", 3) or ends_with(text, size, "'re", 3)):
        return 3
    return 2 if size > 2 and text[size - 2] == c"'" and text[size - 1] in b"smd" else 0


@cython.final
cdef class Vocabulary:
    cdef Lexicon lexicon
    cdef StringPool spellings
    cdef Word[::1] words
    cdef Pronunciation* pronunciations
    cdef ClassScores* scores
    cdef list buffers  # keeps alive the struct arrays of this object and of the associated `Tokens` and `Scanner`

    def __init__(self, Lexicon lexicon, Py_ssize_t max_words, Py_ssize_t max_bytes):
        self.lexicon = lexicon
        self.spellings = StringPool(max_words, max_bytes)
        self.buffers = []
        self.words = <Word[:max_words]> allocate_zeros(max_words, sizeof(Word), self.buffers)
        self.pronunciations = <Pronunciation*> allocate_zeros(max_words, sizeof(Pronunciation), self.buffers)
        self.scores = <ClassScores*> allocate_zeros(max_words, sizeof(ClassScores), self.buffers)
        self.intern_token(<const uint8_t*> "", 0)
        self.words[EMPTY_WORD_ID].fixed_class = OTHER

    cdef int32_t intern_token(self, const uint8_t* text, Py_ssize_t size) noexcept nogil:
        """Return the ID of a tagger token. Only the `Word` fields for tagging are set; `init_word` sets the rest."""
        cdef int32_t word_id = self.spellings.find(text, size)
        cdef Word* word
        if word_id < 0:
            word_id = self.spellings.add(text, size)
            word = &self.words[word_id]
            word.is_in_treebank = self.lexicon.tagger.score_word(text, size, &self.scores[word_id])
            word.fixed_class = NO_FIXED_CLASS
            if (size == 1 and text[0] == c"a") or (size == 2 and ends_with(text, 2, "an", 2)) or (
                size == 3 and ends_with(text, 3, "the", 3)
            ):
                word.fixed_class = ARTICLE
            elif size == 2 and ends_with(text, 2, "to", 2):
                word.fixed_class = PREPOSITION
        return word_id

    cdef inline int32_t intern_word(self, uint8_t* text, Py_ssize_t size) noexcept nogil:
        """Return the ID of a lower-case word. `text` may be overwritten, and needs a capacity of `size + 1` bytes."""
        cdef int32_t word_id = self.intern_token(text, size)
        if not self.words[word_id].letter_count:
            self.init_word(word_id, text, size)
        return word_id

    cdef bint has_final_elision(self, uint8_t* text, Py_ssize_t size) noexcept nogil:
        """Whether a trailing apostrophe belongs to this word even inside a quotation: lovin', ol'."""
        text[size] = c"'"
        return self.lexicon.treebank_tokens.contains(text, size + 1) or (
            ends_with(text, size, "in", 2) and self.lexicon.treebank_tokens.contains(text, size)
        )

    cdef void init_word(self, int32_t word_id, uint8_t* text, Py_ssize_t size) noexcept nogil:
        cdef Word* word = &self.words[word_id]
        cdef int32_t value_offset = self.lexicon.pronunciations.find(text, size)
        cdef Py_ssize_t i, start = text[0] == c"'", stripped_size = size - start - (text[size - 1] == c"'")
        cdef bint is_language_neutral = (
            self.lexicon.language_neutral_words.contains(text, size) or c"0" <= text[start] <= c"9"
        )
        for i in range(size):
            word.letter_count += text[i] & 0xC0 != 0x80
        word.is_function_word = self.lexicon.function_words.contains(text, size)
        word.is_profane = (
            self.lexicon.profane_words.contains(text, size)
            or self.lexicon.profane_words.contains(text + start, stripped_size)
        )
        if value_offset >= 0:
            self.set_pronunciation(
                word_id,
                self.lexicon.pronunciations.get_value(value_offset),
                self.lexicon.pronunciations.get_value_size(value_offset)
            )
        self.split_clitic(word, text, size)
        # A long word in the dictionary is rare English or a name; a short word may be Spanish or German.
        word.is_foreign = not (
            is_language_neutral or self.words[word.stem_id].is_in_treebank or (value_offset >= 0 and size > 5)
        )
        word.is_english = self.words[word.stem_id].is_in_treebank and not is_language_neutral

    cdef void set_pronunciation(self, int32_t word_id, const uint8_t* phonemes, Py_ssize_t size) noexcept nogil:
        parse_pronunciation(
            &self.pronunciations[word_id], phonemes, size, self.spellings.hashes[word_id],
            self.words[word_id].is_function_word
        )
        self.words[word_id].has_pronunciation = True

    cdef void split_clitic(self, Word* word, uint8_t* text, Py_ssize_t size) noexcept nogil:
        """Set the stem and clitic of `word` according to the treebank's tokenization. May overwrite `text`."""
        cdef int32_t value_offset = self.lexicon.treebank_tokens.find(text, size)
        cdef const uint8_t* stem = text
        cdef Py_ssize_t stem_size, clitic_size = 0
        if value_offset >= 0:
            stem = self.lexicon.treebank_tokens.get_value(value_offset)
            size = self.lexicon.treebank_tokens.get_value_size(value_offset)
            stem_size = 0
            while stem_size < size and stem[stem_size] != c" ":
                stem_size += 1
            clitic_size = max(size - stem_size - 1, 0)
        else:
            if ends_with(text, size, "in'", 3):
                text[size - 1] = c"g"
            size -= text[size - 1] == c"'"
            if text[0] == c"'":
                stem, size = stem + 1, size - 1
            clitic_size = get_clitic_size(stem, size)
            stem_size = size - clitic_size
        word.stem_id = self.intern_token(stem, stem_size)
        word.clitic_id = self.intern_token(stem + size - clitic_size, clitic_size)
