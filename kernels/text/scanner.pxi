# Computes one row of feature values per song in a batch.

cdef struct FeatureRow:
    float rhyme[6]
    float pos[9]
    float textstat[23]
    float counts[11]
    float syllables[4]
    float assonance[7]
    float profanity[3]
    float structure[4]
    float flow[13]

cdef enum:
    MIN_WORDS_FOR_DETECTION = 20
    MAX_WORDS_PER_LINE = 30  # on average; a text with more is treated as having no line breaks
    LOOKBACK_VERSE_COUNT = 50
    MAX_CACHED_WORDS = 100_000
    MAX_CACHED_BYTES = 2_000_000
    MAX_TREEBANK_TOKENS = 50_000  # capacity for the tokens that `Lexicon.treebank_tokens` can add


cdef dict get_group_slices():
    """Return each value group's slice of a row, using Cython's conversion of a struct to a dict of lists."""
    cdef FeatureRow row
    cdef Py_ssize_t i
    for i in range(sizeof(FeatureRow) // sizeof(float)):
        (<float*> &row)[i] = i
    return {
        group: slice(int(indices[0]), int(indices[len(indices) - 1]) + 1) for group, indices in (<dict> row).items()
    }


ROW_SIZE, GROUP_SLICES = sizeof(FeatureRow) // sizeof(float), get_group_slices()


cdef inline double get_similarity(int a, int b) noexcept nogil:
    return 1 - abs(a - b) / <double> max(a, b)


@cython.final
cdef class Scanner:
    """Not thread-safe. Call `tokenize`, then `set_pronunciation` for each word that it returns, then `compute_rows`."""

    cdef readonly Py_ssize_t max_bytes
    cdef Vocabulary vocabulary
    cdef Tokens tokens
    cdef RhymeFactor rhyme_factor
    cdef HashCounter hash_counter
    cdef Song[::1] songs
    cdef Py_ssize_t song_count
    cdef int64_t previous_song_count
    cdef int32_t[::1] scratch
    cdef uint8_t[:, ::1] line_flags  # rows: assonance match masks, rhyme match masks, `is_in_pattern`
    cdef readonly int32_t[::1] term_word_ids, term_counts, term_offsets

    def __init__(self, Lexicon lexicon, Py_ssize_t max_bytes, Py_ssize_t max_songs):
        cdef Py_ssize_t max_words = max_bytes // 2 + 1
        self.max_bytes = max_bytes
        self.vocabulary = Vocabulary(
            lexicon, MAX_CACHED_WORDS + MAX_TREEBANK_TOKENS + 2 * max_words, 2 * MAX_CACHED_BYTES + 6 * max_bytes
        )
        self.tokens = Tokens(self.vocabulary, max_bytes)
        self.rhyme_factor = RhymeFactor(self.tokens)
        self.hash_counter = HashCounter(2 * max_words)
        self.songs = <Song[:max_songs]> allocate_zeros(max_songs, sizeof(Song), self.vocabulary.buffers)
        self.scratch = np.empty(4 * max_words + 2 * CONTEXT_RADIUS, np.int32)
        self.line_flags = np.empty((3, max_words), np.uint8)
        self.term_word_ids, self.term_counts = np.empty((2, max_words), np.int32)
        self.term_offsets = np.zeros(max_songs + 1, np.int32)

    @property
    def spellings(self):
        return self.vocabulary.spellings

    @property
    def is_full(self):
        """Whether the vocabulary is at capacity, in which case `tokenize` raises."""
        cdef StringPool spellings = self.vocabulary.spellings
        return spellings.count > MAX_CACHED_WORDS or spellings.offsets[spellings.count] > MAX_CACHED_BYTES

    def tokenize(self, list texts):
        """Tokenize UTF-8 `texts`, and return the IDs of the words that still need a pronunciation."""
        cdef bytes text = b"\n".join([*texts, bytes(PADDING_SIZE)])
        if self.is_full or len(text) > self.max_bytes + PADDING_SIZE or len(texts) > len(self.songs):
            raise ValueError(
                f"a batch of {len(texts)} texts and {len(text) - PADDING_SIZE} bytes exceeds the scanner's capacity: "
                f"max_songs={len(self.songs)}, max_bytes={self.max_bytes}, is_full={self.is_full}"
            )
        cdef Py_ssize_t song_index, index, start = 0, missing_count = 0
        cdef int64_t[::1] sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        self.tokens.text, self.tokens.word_count, self.tokens.line_count = text, 0, 0
        self.previous_song_count += self.song_count
        self.song_count = len(texts)
        with nogil:
            for song_index in range(self.song_count):
                self.tokens.scan_song(&self.songs[song_index], start, start + sizes[song_index] + 1)
                start += sizes[song_index] + 1
                self.count_terms(song_index)
                missing_count = self.collect_unknown_words(song_index, missing_count)
        return [self.scratch[index] for index in range(missing_count)]

    def set_pronunciation(self, int32_t word_id, str phonemes, bint is_profane):
        cdef bytes encoded = phonemes.encode("ascii")
        self.vocabulary.words[word_id].is_profane |= is_profane
        self.vocabulary.set_pronunciation(word_id, encoded, len(encoded))

    def compute_rows(self, const double[::1] durations, float[:, ::1] out, uint8_t[::1] has_words,
                     uint8_t[::1] is_english, uint8_t[::1] lacks_line_breaks, groups):
        """Write a row of `out` for each tokenized song. Values that are not computed are NaN."""
        cdef Py_ssize_t song_index, i
        cdef const Song* song
        cdef FeatureRow* row
        cdef bint needs_pos = "pos" in groups, needs_flow = "flow" in groups
        with nogil:
            for song_index in range(self.song_count):
                song, row = &self.songs[song_index], <FeatureRow*> &out[song_index, 0]
                has_words[song_index], is_english[song_index] = song.word_count > 0, song.is_english
                lacks_line_breaks[song_index] = (
                    song.word_count - song.unspaced_word_count > MAX_WORDS_PER_LINE * song.line_count
                )
                for i in range(out.shape[1]):
                    out[song_index, i] = NAN
                if not song.word_count:
                    continue
                self.write_counts(song_index, durations[song_index], row)
                if not song.is_english:
                    continue
                self.compute_line_properties(song)
                self.write_rhyme(song, row)
                self.write_structure(song, row)
                if needs_pos:
                    self.write_tags(song, row.pos)
                if needs_flow:
                    write_phonetic_flow(self.tokens, song, row.flow)
                    write_repetition(self.tokens, song, self.hash_counter, row.flow + 8)

    def get_line_endings(self):
        """Return (starts_verse, rhyme hashes) for each tokenized line. Rhyming lines share a hash."""
        return [
            (
                self.tokens.lines[line_index].starts_verse,
                frozenset([self.tokens.get_ending(line_index).rhyme_hashes[k] for k in range(MAX_RHYMES)]),
            )
            for line_index in range(self.tokens.line_count)
        ]

    cdef void count_terms(self, Py_ssize_t song_index) noexcept nogil:
        cdef Song* song = &self.songs[song_index]
        cdef int64_t song_id = self.previous_song_count + song_index + 1
        cdef int32_t term_index, term_count = self.term_offsets[song_index], english_count = 0, foreign_count = 0
        cdef Py_ssize_t index
        cdef Word* word
        for index in range(self.tokens.word_count - song.word_count, self.tokens.word_count):
            word = &self.vocabulary.words[self.tokens.word_ids[index]]
            # Branchless, because about half of a song's words are first occurrences.
            self.term_word_ids[term_count], self.term_counts[term_count] = self.tokens.word_ids[index], 0
            term_index = word.term_index if word.last_song_id == song_id else term_count
            term_count += word.last_song_id != song_id
            word.last_song_id, word.term_index = song_id, term_index
            self.term_counts[term_index] += 1
        self.term_offsets[song_index + 1] = term_count
        # Each distinct word counts once, so that a chorus of "pa rum pum pum" does not dominate.
        for term_index in range(self.term_offsets[song_index], term_count):
            english_count += self.vocabulary.words[self.term_word_ids[term_index]].is_english
            foreign_count += self.vocabulary.words[self.term_word_ids[term_index]].is_foreign
        song.is_english = (
            2 * song.unspaced_word_count <= song.word_count
            and (song.word_count < MIN_WORDS_FOR_DETECTION or english_count >= foreign_count)
        )

    cdef Py_ssize_t collect_unknown_words(self, Py_ssize_t song_index, Py_ssize_t missing_count) noexcept nogil:
        cdef Py_ssize_t term_index
        cdef Word* word
        if self.songs[song_index].is_english:
            for term_index in range(self.term_offsets[song_index], self.term_offsets[song_index + 1]):
                word = &self.vocabulary.words[self.term_word_ids[term_index]]
                if not word.has_pronunciation:
                    word.has_pronunciation = True
                    self.scratch[missing_count] = self.term_word_ids[term_index]
                    missing_count += 1
        return missing_count

    cdef void write_counts(self, Py_ssize_t song_index, double duration, FeatureRow* row) noexcept nogil:
        cdef const Song* song = &self.songs[song_index]
        cdef const Word* word
        cdef Py_ssize_t i
        cdef double word_count = song.word_count
        cdef double distinct_count = self.term_offsets[song_index + 1] - self.term_offsets[song_index]
        cdef int32_t letter_count = 0, profane_count = 0, distinct_profane_count = 0
        cdef float* out = row.textstat
        for i in range(self.term_offsets[song_index], self.term_offsets[song_index + 1]):
            word = &self.vocabulary.words[self.term_word_ids[i]]
            # Without prefetching, the later passes would stall on each of these loads.
            prefetch(&self.vocabulary.pronunciations[self.term_word_ids[i]])
            prefetch(self.vocabulary.pronunciations[self.term_word_ids[i]].symbols)
            prefetch(self.vocabulary.scores[word.stem_id].by_position[0])
            prefetch(self.vocabulary.scores[word.stem_id].by_position[POSITION_COUNT - 1])
            letter_count += word.letter_count * self.term_counts[i]
            profane_count += word.is_profane * self.term_counts[i]
            distinct_profane_count += word.is_profane
        for i in range(TRACKED_CHARACTER_COUNT):
            out[i] = song.tracked_counts[i] / word_count
        out += TRACKED_CHARACTER_COUNT
        out[0] = word_count / song.line_count
        out[1] = distinct_count / song.line_count
        out[2] = distinct_count / word_count
        out[3], out[4] = letter_count / word_count, word_count * 60 / duration
        out = row.counts
        out[0], out[1], out[2], out[3] = word_count, distinct_count, song.character_count, song.distinct_character_count
        out[4], out[5] = song.counts_by_class[PUNCTUATION], song.distinct_punctuation_count
        out[6] = song.counts_by_class[DIGIT]
        out[7] = song.counts_by_class[LETTER] + song.counts_by_class[UNSPACED]
        out[8] = song.line_count
        out[9], out[10] = word_count / song.line_count, letter_count / word_count
        if song.is_english:
            row.profanity[0] = profane_count
            row.profanity[1] = distinct_profane_count
            row.profanity[2] = profane_count / word_count

    cdef void compute_line_properties(self, const Song* song) noexcept nogil:
        cdef Py_ssize_t n, index
        cdef Line* line
        cdef const Pronunciation* pronunciation
        cdef uint64_t content_hash, last_syllables
        cdef int32_t syllable_count
        self.hash_counter.reset(song.line_count)
        for n in range(song.first_line_index, song.first_line_index + song.line_count):
            line, content_hash, syllable_count, last_syllables = &self.tokens.lines[n], 1, 0, 0
            for index in range(line.start, line.stop):
                pronunciation = &self.vocabulary.pronunciations[self.tokens.word_ids[index]]
                content_hash = combine_hash(content_hash, self.tokens.word_ids[index])
                syllable_count += pronunciation.syllable_count
                last_syllables = (
                    last_syllables << SYLLABLE_BITS * min(pronunciation.vowel_count, TAIL_SYLLABLE_COUNT)
                    | pronunciation.last_syllables
                )
            line.content_hash, line.syllable_count, line.last_syllables = content_hash, syllable_count, last_syllables
            line.occurrence_count = self.hash_counter.add(content_hash) == 0
        for n in range(song.first_line_index, song.first_line_index + song.line_count):
            self.tokens.lines[n].occurrence_count *= self.hash_counter.get_count(self.tokens.lines[n].content_hash)

    cdef void write_rhyme(self, const Song* song, FeatureRow* row) noexcept nogil:
        cdef PatternCounts patterns
        cdef Py_ssize_t n, distance
        cdef const Pronunciation* ending
        cdef const Pronunciation* earlier_ending
        cdef int32_t rhyming_count = 0, distinct_count = 0
        cdef float* out = row.assonance
        for n in range(song.line_count):
            ending = self.tokens.get_ending(song.first_line_index + n)
            self.line_flags[0, n] = self.line_flags[1, n] = 0
            for distance in range(min(n, 3)):
                earlier_ending = self.tokens.get_ending(song.first_line_index + n - distance - 1)
                self.line_flags[0, n] |= is_assonant(ending, earlier_ending) << distance
                self.line_flags[1, n] |= is_rhyme(ending, earlier_ending) << distance
        count_patterns(&patterns, &self.line_flags[0, 0], song.line_count, &self.line_flags[2, 0])
        out[0], out[1], out[2], out[3], out[4] = patterns.aa, patterns.aabb, patterns.abab, patterns.abba, patterns.aaaa
        out[5], out[6] = patterns.aabb + patterns.abab + patterns.abba + patterns.aaaa, self.rhyme_factor.compute(song)
        count_patterns(&patterns, &self.line_flags[1, 0], song.line_count, &self.line_flags[2, 0])
        self.hash_counter.reset(song.line_count)
        for n in range(song.line_count):
            if self.line_flags[2, n]:
                rhyming_count += 1
                distinct_count += (
                    self.hash_counter.add(combine_hash(0, self.tokens.get_last_word_id(song.first_line_index + n))) == 0
                )
        out = row.rhyme
        out[0], out[1], out[2], out[3] = patterns.aa, patterns.aabb, patterns.abab, patterns.abba
        out[4], out[5] = safe_divide(100.0 * rhyming_count, song.line_count), safe_divide(distinct_count, rhyming_count)

    cdef void write_structure(self, const Song* song, FeatureRow* row) noexcept nogil:
        cdef const Line* lines = &self.tokens.lines[song.first_line_index]
        cdef Py_ssize_t n, verse_count = 0
        cdef double syllable_count = 0, square_sum = 0, similarity_sum = 0, mean_syllables
        cdef int32_t similar_verse_count = 0
        for n in range(song.line_count):
            syllable_count += lines[n].syllable_count
            similarity_sum += get_similarity(lines[n - 1].syllable_count, lines[n].syllable_count) if n else 0
            self.scratch[verse_count] = n
            verse_count += lines[n].starts_verse
        self.scratch[verse_count] = song.line_count
        mean_syllables = syllable_count / song.line_count
        for n in range(song.line_count):
            square_sum += (lines[n].syllable_count - mean_syllables) * (lines[n].syllable_count - mean_syllables)
        for n in range(1, verse_count):
            similar_verse_count += self.matches_earlier_verse(lines, n)
        row.syllables[0], row.syllables[1] = syllable_count, syllable_count / song.word_count
        row.syllables[2] = mean_syllables
        row.syllables[3] = 206.835 - 1.015 * song.word_count / song.line_count - 84.6 * syllable_count / song.word_count
        row.structure[0] = similarity_sum / (song.line_count - 1) if song.line_count > 1 else 1
        row.structure[1] = mean_syllables
        row.structure[2] = sqrt(square_sum / song.line_count)
        row.structure[3] = similar_verse_count

    cdef bint matches_earlier_verse(self, const Line* lines, Py_ssize_t verse_index) noexcept nogil:
        """`scratch` must hold the index of each verse's first line."""
        cdef Py_ssize_t earlier_index, n, line_count = self.scratch[verse_index + 1] - self.scratch[verse_index]
        cdef double similarity_sum
        for earlier_index in range(max(verse_index - LOOKBACK_VERSE_COUNT, 0), verse_index):
            if self.scratch[earlier_index + 1] - self.scratch[earlier_index] == line_count:
                similarity_sum = 0
                for n in range(line_count):
                    similarity_sum += get_similarity(
                        lines[self.scratch[verse_index] + n].syllable_count,
                        lines[self.scratch[earlier_index] + n].syllable_count
                    )
                if similarity_sum / line_count >= 0.9 - 1e-9:  # includes 0.9 despite rounding errors
                    return True
        return False

    cdef void write_tags(self, const Song* song, float* out) noexcept nogil:
        cdef int32_t class_counts[WORD_CLASS_COUNT]
        cdef Py_ssize_t n, index, token_stop
        cdef const Line* line
        cdef const Word* word
        cdef int word_class, fixed_class
        memset(class_counts, 0, sizeof(class_counts))
        self.scratch[0] = self.scratch[1] = EMPTY_WORD_ID
        for n in range(song.first_line_index, song.first_line_index + song.line_count):
            line, token_stop = &self.tokens.lines[n], CONTEXT_RADIUS
            if not line.occurrence_count:
                continue
            for index in range(line.start, line.stop):
                word = &self.vocabulary.words[self.tokens.word_ids[index]]
                self.scratch[token_stop], self.scratch[token_stop + 1] = word.stem_id, word.clitic_id
                token_stop += 1 + (word.clitic_id != EMPTY_WORD_ID)
            self.scratch[token_stop] = self.scratch[token_stop + 1] = EMPTY_WORD_ID
            for index in range(CONTEXT_RADIUS, token_stop):
                word_class = predict_class(self.vocabulary.scores, &self.scratch[index - CONTEXT_RADIUS])
                fixed_class = self.vocabulary.words[self.scratch[index]].fixed_class
                class_counts[word_class if fixed_class == NO_FIXED_CLASS else fixed_class] += line.occurrence_count
        for word_class in range(SCORED_CLASS_COUNT):  # the article column is between adverbs and modals
            out[word_class + (word_class >= 6)] = safe_divide(class_counts[word_class], song.word_count)
        out[6] = safe_divide(class_counts[ARTICLE], song.word_count)
