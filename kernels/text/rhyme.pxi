# Patterns of line endings, and Malmi's rhyme factor.

cdef enum:
    LOOKBACK_WORD_COUNT = 15
    SYMBOLS_PER_STATE = 8  # symbols in 64 bits

cdef struct PatternCounts:
    int32_t aa, aabb, abab, abba, aaaa


cdef inline void count_patterns(PatternCounts* patterns, const uint8_t* match_masks, Py_ssize_t line_count,
                                uint8_t* is_in_pattern) noexcept nogil:
    """Count the rhyme patterns, and set `is_in_pattern` for the lines in an AA, AABB, ABAB or ABBA pattern.

    Bit d of `match_masks[n]` is set if line n matches line n - d - 1.
    """
    cdef Py_ssize_t n
    cdef uint8_t is_couplet, is_aabb, is_abab, is_abba, second_mask, third_mask, fourth_mask
    memset(patterns, 0, sizeof(PatternCounts))
    memset(is_in_pattern, 0, line_count)
    for n in range(1, line_count):
        is_couplet = match_masks[n] & 1
        patterns.aa += is_couplet
        is_in_pattern[n - 1] |= is_couplet
        is_in_pattern[n] |= is_couplet
        if n >= 3:
            second_mask, third_mask, fourth_mask = match_masks[n - 2], match_masks[n - 1], match_masks[n]
            is_aabb = second_mask & fourth_mask & ~third_mask & 1
            is_abab = third_mask >> 1 & fourth_mask >> 1 & ~second_mask & 1
            is_abba = fourth_mask >> 2 & third_mask & ~second_mask & 1
            patterns.aabb += is_aabb
            patterns.abab += is_abab
            patterns.abba += is_abba
            patterns.aaaa += second_mask & third_mask & fourth_mask & 1
            if is_abab | is_abba:
                memset(is_in_pattern + n - 3, 1, 4)


@cython.final
cdef class RhymeFactor:
    """Bit-parallel dynamic programming over the song's vowel symbols.

    The state after a word is the last eight symbols, derived from the previous state. The XOR of two states bounds the
    match that ends at those two words, so the stopping rules run only on pairs that could exceed the best length.
    """

    cdef Tokens tokens
    cdef uint8_t[::1] symbols
    cdef int32_t[::1] end_offsets  # the cumulative symbol count, including each word
    cdef int32_t[::1] word_ids
    cdef uint64_t[::1] states
    cdef int32_t[::1] hash_chain  # for each word, the previous word whose last two symbols have the same hash
    cdef int32_t chain_heads[256]

    def __init__(self, Tokens tokens):
        self.tokens = tokens
        self.symbols = np.empty((len(tokens.word_ids) + 1) * MAX_SYMBOLS, np.uint8)
        self.end_offsets, self.word_ids, self.hash_chain = np.zeros((3, len(tokens.word_ids) + 1), np.int32)
        self.states = np.zeros(len(tokens.word_ids) + 1, np.uint64)

    cdef int get_match_length(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        cdef const Pronunciation* pronunciations = self.tokens.vocabulary.pronunciations
        cdef Py_ssize_t early_offset = self.end_offsets[i], late_offset = self.end_offsets[j]
        cdef Py_ssize_t early_index = i, late_index = j
        if pronunciations[self.word_ids[i]].hash_to_last_vowel == pronunciations[self.word_ids[j]].hash_to_last_vowel:
            return 0
        while (
            early_offset > 0 and late_offset > self.end_offsets[i]
            and self.symbols[early_offset - 1] == self.symbols[late_offset - 1]
        ):
            early_index -= early_offset == self.end_offsets[early_index - 1]
            late_index -= late_offset == self.end_offsets[late_index - 1]
            if early_index < i and late_index < j:
                if (
                    pronunciations[self.word_ids[early_index]].phoneme_hash
                    == pronunciations[self.word_ids[late_index]].phoneme_hash
                ):
                    break
            early_offset -= 1
            late_offset -= 1
        return self.end_offsets[j] - late_offset

    cdef inline int find_best_match(self, Py_ssize_t j) noexcept nogil:
        cdef int length, best_length = 0
        cdef uint64_t state = self.states[j], mask = 0xFFFF
        cdef int32_t* chain_head = &self.chain_heads[(state & mask) * 0x9E3779B97F4A7C15ULL >> 56]
        cdef Py_ssize_t i = chain_head[0]
        self.hash_chain[j], chain_head[0] = i, j
        while i >= max(j - LOOKBACK_WORD_COUNT, 1):
            if (state ^ self.states[i]) & mask == 0:
                length = self.get_match_length(i, j)
                if length > max(best_length, 1):
                    best_length = length
                    mask = ~(<uint64_t> 0) >> 8 * (SYMBOLS_PER_STATE - min(best_length + 1, SYMBOLS_PER_STATE))
            i = self.hash_chain[i]
        return best_length

    cdef double compute(self, const Song* song) noexcept nogil:
        cdef Py_ssize_t line_index, index, word_count = 0
        cdef int64_t length_sum = 0
        cdef uint64_t state = 0
        cdef const Pronunciation* pronunciation
        memset(self.chain_heads, 0, sizeof(self.chain_heads))
        for line_index in range(song.first_line_index, song.first_line_index + song.line_count):
            if not self.tokens.lines[line_index].occurrence_count:
                continue
            for index in range(self.tokens.lines[line_index].start, self.tokens.lines[line_index].stop):
                pronunciation = &self.tokens.vocabulary.pronunciations[self.tokens.word_ids[index]]
                if not pronunciation.symbol_count:
                    continue
                memcpy(&self.symbols[self.end_offsets[word_count]], pronunciation.symbols, MAX_SYMBOLS)
                state = (
                    state << 8 * pronunciation.symbol_count if pronunciation.symbol_count < SYMBOLS_PER_STATE else 0
                ) | pronunciation.last_symbols
                word_count += 1
                self.end_offsets[word_count] = self.end_offsets[word_count - 1] + pronunciation.symbol_count
                self.word_ids[word_count], self.states[word_count] = self.tokens.word_ids[index], state
                length_sum += self.find_best_match(word_count)
        return length_sum / <double> (word_count - 1) if word_count > 1 else 0
