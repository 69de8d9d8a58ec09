# Tokenizes UTF-8 text into words, lines and verses.

cdef enum:  # the classes in `Lexicon.character_classes`
    SYMBOL = 0
    SPACE = 1
    PUNCTUATION = 2
    MARK = 3  # a combining mark, which can continue a word but not start one
    LETTER = 4
    DIGIT = 5
    UNSPACED = 6  # a letter of a script that is written without spaces
    CHARACTER_CLASS_COUNT = 7
    TRACKED_CHARACTER_COUNT = 18
    WORD_CACHE_BITS = 14
    PADDING_SIZE = 8  # bytes after a batch, so that an 8-byte load is valid at any offset

cdef const char* TRACKED_CHARACTERS = b"!:',?.-;0123456789"
cdef uint8_t IS_WORD_TERMINATOR[256]
for _byte in bytearray(b' \n,.!?;:-)"'):
    IS_WORD_TERMINATOR[_byte] = True

cdef struct Line:
    int32_t start, stop  # indices into `Tokens.word_ids`
    int32_t syllable_count
    int32_t occurrence_count  # set on a line's first occurrence; 0 on its repeats
    uint64_t content_hash
    uint64_t last_syllables  # as in `Pronunciation`
    bint starts_verse

cdef struct CachedWord:
    uint64_t packed_letters
    int32_t word_id

cdef struct Song:
    int32_t first_line_index, line_count, word_count
    int32_t character_count, distinct_character_count, distinct_punctuation_count
    int32_t counts_by_class[CHARACTER_CLASS_COUNT]
    int32_t tracked_counts[TRACKED_CHARACTER_COUNT]
    int32_t unspaced_word_count
    bint is_english


cdef inline Py_ssize_t encode_utf8(uint32_t code_point, uint8_t* out) noexcept nogil:
    cdef Py_ssize_t i, size = 1 if code_point < 0x80 else 2 if code_point < 0x800 else 3 if code_point < 0x10000 else 4
    for i in range(size - 1, 0, -1):
        out[i] = 0x80 | (code_point & 0x3F)
        code_point >>= 6
    out[0] = code_point if size == 1 else (0xFF00 >> size & 0xFF) | code_point
    return size


@cython.final
cdef class Tokens:
    """One batch's words and lines."""

    cdef Vocabulary vocabulary
    cdef const uint8_t[::1] character_classes
    cdef const uint8_t[::1] text  # valid UTF-8 in which every song ends with a line feed, then `PADDING_SIZE` bytes
    cdef int32_t[::1] word_ids
    cdef Line[::1] lines
    cdef Py_ssize_t word_count, line_count, unspaced_word_count
    cdef uint8_t[::1] spelling
    cdef int32_t ascii_counts[128]
    cdef HashCounter non_ascii_counter
    cdef CachedWord word_cache[1 << WORD_CACHE_BITS]
    cdef bint is_in_quotation, is_in_emphasis

    def __init__(self, Vocabulary vocabulary, Py_ssize_t max_bytes):
        cdef Py_ssize_t max_words = max_bytes // 2 + 1
        self.vocabulary, self.character_classes = vocabulary, vocabulary.lexicon.character_classes
        self.word_ids = np.empty(max_words, np.int32)
        self.lines = <Line[:max_words]> allocate_zeros(max_words, sizeof(Line), vocabulary.buffers)
        self.spelling = np.empty(2 * max_bytes + 8, np.uint8)  # lower case can take more bytes
        self.non_ascii_counter = HashCounter(max_words)

    cdef inline uint32_t decode_utf8(self, Py_ssize_t* position) noexcept nogil:
        """Return the code point at `position`, and advance `position` past it."""
        cdef uint32_t code_point = self.text[position[0]]
        cdef int remaining_byte_count
        position[0] += 1
        if code_point >= 0x80:
            remaining_byte_count = 1 if code_point < 0xE0 else 2 if code_point < 0xF0 else 3
            code_point &= 0x3F >> remaining_byte_count
            while remaining_byte_count:
                code_point = code_point << 6 | (self.text[position[0]] & 0x3F)
                position[0] += 1
                remaining_byte_count -= 1
        return code_point

    cdef inline bint starts_word(self, Py_ssize_t position) noexcept nogil:
        return LETTER <= self.character_classes[self.decode_utf8(&position)] <= DIGIT

    cdef inline Py_ssize_t scan_short_word(self, Py_ssize_t position) noexcept nogil:
        """Loop-free fast path of `scan_word`, for recently seen words of under eight ASCII letters (the majority)."""
        cdef uint64_t packed_letters, non_letter_mask, byte_ones = 0x0101010101010101ULL
        cdef Py_ssize_t size
        cdef uint8_t next_byte
        cdef CachedWord* cached_word
        memcpy(&packed_letters, &self.text[position], 8)
        packed_letters |= 0x20 * byte_ones
        non_letter_mask = (
            packed_letters | ~(packed_letters + (0x80 - c"a") * byte_ones) | packed_letters + (0x7F - c"z") * byte_ones
        ) & 0x80 * byte_ones
        size = count_trailing_zeros(non_letter_mask | 1ULL << 63) >> 3
        next_byte = self.text[position + size]
        if not (PY_LITTLE_ENDIAN and IS_WORD_TERMINATOR[next_byte]) or (position and self.text[position - 1] == c"'"):
            return self.scan_word(position)
        packed_letters &= (1ULL << 8 * size) - 1
        cached_word = &self.word_cache[packed_letters * 0x9E3779B97F4A7C15ULL >> 64 - WORD_CACHE_BITS]
        if cached_word.packed_letters != packed_letters:
            memcpy(&self.spelling[0], &packed_letters, 8)
            cached_word.packed_letters = packed_letters
            cached_word.word_id = self.vocabulary.intern_word(&self.spelling[0], size)
        self.word_ids[self.word_count] = cached_word.word_id
        self.word_count += 1
        return position + size

    cdef Py_ssize_t scan_word(self, Py_ssize_t position) noexcept nogil:
        """Add the word whose first letter is at `position`, and return the position after it."""
        cdef Py_ssize_t next_position, size = 0
        cdef uint8_t* spelling = &self.spelling[1]
        cdef bint follows_apostrophe = position > 0 and self.text[position - 1] == c"'"
        cdef uint32_t code_point
        while True:
            code_point = self.text[position]
            if (code_point | 32) - c"a" < 26u:
                spelling[size] = code_point | 32
                size += 1
                position += 1
                continue
            if code_point == c" " or code_point == c"\n":
                break
            next_position = position
            code_point = self.decode_utf8(&next_position)
            if not (
                MARK <= self.character_classes[code_point] <= DIGIT
                or (code_point == c"'" and self.starts_word(next_position))
            ):
                if code_point != c"*" or (self.is_in_emphasis and not self.has_word_after_asterisks(position)):
                    break
            size += encode_utf8(Py_UNICODE_TOLOWER(code_point), &self.spelling[1 + size])
            position = next_position
            while code_point == c"*" and self.text[position] == c"*":
                self.spelling[1 + size] = c"*"
                size += 1
                position += 1
        if follows_apostrophe:
            if (
                self.vocabulary.lexicon.elisions.contains(spelling, size)
                or (size == 2 and self.character_classes[spelling[0]] == DIGIT)
            ):
                spelling, size = spelling - 1, size + 1
                spelling[0] = c"'"
            else:
                self.is_in_quotation = True
        if self.text[position] == c"'":
            position += 1
            if not self.is_in_quotation or self.vocabulary.has_final_elision(spelling, size):
                spelling[size] = c"'"
                size += 1
            else:
                self.is_in_quotation = False
        self.word_ids[self.word_count] = self.vocabulary.intern_word(spelling, size)
        self.word_count += 1
        return position

    cdef Py_ssize_t skip_unspaced_letter(self, Py_ssize_t position) noexcept nogil:
        """Return the position after the letter and its marks, or `position` if no unspaced letter is there."""
        cdef Py_ssize_t next_position = position
        if self.character_classes[self.decode_utf8(&next_position)] != UNSPACED:
            return position
        position = next_position
        while self.character_classes[self.decode_utf8(&next_position)] == MARK:
            position = next_position
        return position

    cdef Py_ssize_t scan_bigrams(self, Py_ssize_t position) noexcept nogil:
        """Add each bigram in a run of unspaced letters as a word. A run of one letter is added as is."""
        cdef Py_ssize_t second_offset = self.skip_unspaced_letter(position)
        cdef Py_ssize_t end = self.skip_unspaced_letter(second_offset)
        while True:
            memcpy(&self.spelling[0], &self.text[position], end - position)
            self.word_ids[self.word_count] = self.vocabulary.intern_word(&self.spelling[0], end - position)
            self.word_count += 1
            self.unspaced_word_count += 1
            position, second_offset, end = second_offset, end, self.skip_unspaced_letter(end)
            if end == second_offset:
                return end

    cdef bint has_word_after_asterisks(self, Py_ssize_t position) noexcept nogil:
        while self.text[position] == c"*":
            position += 1
        return self.starts_word(position)

    cdef Py_ssize_t scan_line(self, Py_ssize_t position) noexcept nogil:
        """Add the words up to the next line feed, and return the line feed's position."""
        cdef Py_ssize_t next_position
        cdef uint32_t code_point
        self.is_in_emphasis = False
        while True:
            next_position = position
            code_point = self.decode_utf8(&next_position)
            if self.character_classes[code_point] == UNSPACED:
                position = self.scan_bigrams(position)
                continue
            if self.character_classes[code_point] >= LETTER:
                position = self.scan_short_word(position)
                position += self.text[position] == c" "
                continue
            if code_point == c"\n":
                return position
            if code_point == c"*" and self.text[next_position] != c"*":  # *laughs* is a stage direction, not masking
                self.is_in_emphasis = self.starts_word(next_position)
            elif code_point == c"'" and not self.starts_word(next_position):
                self.is_in_quotation = False
            position = next_position

    cdef void count_characters(self, Song* song, Py_ssize_t position, Py_ssize_t stop) noexcept nogil:
        """Add a line's character counts to `song`. Outer spaces are ignored, and a run of spaces counts as one."""
        cdef uint32_t code_point
        cdef int space_count = 0
        cdef bint is_space, follows_space = True
        cdef const uint8_t* character_classes = &self.character_classes[0]
        while position < stop:
            code_point = self.decode_utf8(&position)
            is_space = character_classes[code_point] == SPACE
            space_count += is_space > follows_space
            follows_space = is_space
            if code_point < 128:
                self.ascii_counts[code_point] += 1
            elif not is_space:
                self.count_character(
                    song, character_classes[code_point], 1, self.non_ascii_counter.add(combine_hash(0, code_point)) == 0
                )
        song.counts_by_class[SPACE] += space_count - follows_space

    cdef inline void count_character(self, Song* song, int char_class, int32_t count, bint is_new) noexcept nogil:
        song.counts_by_class[char_class] += count
        song.distinct_character_count += is_new
        song.distinct_punctuation_count += is_new & (char_class == PUNCTUATION)

    cdef void scan_song(self, Song* song, Py_ssize_t position, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t i, line_end, line_start_index, non_ascii_byte_count = 0, first_word_index = self.word_count
        cdef bint starts_verse = True
        memset(song, 0, sizeof(Song))
        memset(self.ascii_counts, 0, sizeof(self.ascii_counts))
        for i in range(position, stop):
            non_ascii_byte_count += self.text[i] >> 7
        self.non_ascii_counter.reset(non_ascii_byte_count // 2)
        song.first_line_index, self.unspaced_word_count = self.line_count, 0
        while position < stop:
            line_start_index = self.word_count
            self.is_in_quotation &= not starts_verse
            line_end = self.scan_line(position)
            if self.word_count > line_start_index:
                self.lines[self.line_count] = Line(line_start_index, self.word_count, 0, 0, 0, 0, starts_verse)
                self.line_count += 1
                self.count_characters(song, position, line_end)
            starts_verse = self.word_count == line_start_index
            position = line_end + 1
        song.line_count, song.word_count = self.line_count - song.first_line_index, self.word_count - first_word_index
        song.unspaced_word_count = self.unspaced_word_count
        for i in range(128):
            if self.character_classes[i] != SPACE:
                self.count_character(song, self.character_classes[i], self.ascii_counts[i], self.ascii_counts[i] > 0)
        for i in range(TRACKED_CHARACTER_COUNT):
            song.tracked_counts[i] = self.ascii_counts[<int> TRACKED_CHARACTERS[i]]
        for i in range(CHARACTER_CLASS_COUNT):
            song.character_count += song.counts_by_class[i]
        song.distinct_character_count += song.counts_by_class[SPACE] > 0

    cdef inline int32_t get_last_word_id(self, Py_ssize_t line_index) noexcept nogil:
        return self.word_ids[self.lines[line_index].stop - 1]

    cdef inline const Pronunciation* get_ending(self, Py_ssize_t line_index) noexcept nogil:
        return &self.vocabulary.pronunciations[self.get_last_word_id(line_index)]
