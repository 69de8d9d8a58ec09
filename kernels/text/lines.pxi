# The cleaning steps that scan every line, for which regular expressions are too slow.

cdef enum:
    MAX_LEADING_WORD_SIZE = 15
    SHORT_LINE_SIZE = 24
    MAX_COLON_OFFSET = 48
    MAX_BRACKET_DEPTH = 16


cdef inline const uint8_t* find_byte(uint8_t byte, const uint8_t* start, const uint8_t* stop) noexcept nogil:
    cdef const uint8_t* match = <const uint8_t*> memchr(start, byte, stop - start)
    return match if match != NULL else stop


cdef inline bint is_letter(uint8_t byte) noexcept nogil:
    return <uint8_t> ((byte | 32) - c"a") < 26


cdef inline bint is_digit(uint8_t byte) noexcept nogil:
    return <uint8_t> (byte - c"0") < 10


cdef bint may_be_chords(const uint8_t* line, Py_ssize_t size) noexcept nogil:
    """Whether all letters in `line` can occur in chord names."""
    cdef Py_ssize_t index
    for index in range(size):
        if is_letter(line[index]) and line[index] not in b"ABCDEFGHMNx":
            if index == 0 or line[index - 1] == c" " or line[index] not in b"abdgijmnsu":
                return False
    return True


cdef bint has_annotation_marker(const uint8_t* line, Py_ssize_t size) noexcept nogil:
    """Whether `line` has a marker of a long direction or credit: a bracket, digit, full stop or non-initial capital."""
    cdef Py_ssize_t index
    for index in range(size):
        if (
            line[index] in b"(){}<>.*" or is_digit(line[index])
            or (index and line[index] != c"I" and c"A" <= line[index] <= c"Z")
        ):
            return True
    return memcmp(line + 1, b"epeat", 5) == 0 or memcmp(line + 1, b"yric", 4) == 0 or memcmp(line + 1, b"hanks", 5) == 0


cdef bint may_be_annotation(const uint8_t* line, Py_ssize_t size, Table leading_words) noexcept nogil:
    cdef uint8_t word[MAX_LEADING_WORD_SIZE + 8]
    cdef Py_ssize_t start = 0, word_size = 0, stop = size
    while start < size and not is_letter(line[start]):
        start += 1
    while start + word_size < size and word_size < MAX_LEADING_WORD_SIZE and is_letter(line[start + word_size]):
        word[word_size] = line[start + word_size] | 32
        word_size += 1
    if not word_size or line[0] >= 0x80 or may_be_chords(line, size):
        return True
    if leading_words.contains(word, word_size) and (size < SHORT_LINE_SIZE or has_annotation_marker(line, size)):
        return True
    while stop and line[stop - 1] in b" \t)":
        stop -= 1
    if is_digit(line[stop - 1]) or (stop > 1 and line[stop - 1] | 32 == c"x" and not is_letter(line[stop - 2])):
        return True
    if stop > 6 and (memcmp(line + stop - 6, b" times", 6) == 0 or memcmp(line + stop - 5, b"epeat", 5) == 0):
        return True
    return line[stop - 1] in b"|*}"


def find_annotation_candidates(str text, Table leading_words):
    """Return (index, line) for each non-empty line that may be an annotation.

    Such a line starts with a word in `leading_words` or a non-ASCII character, could be chords, has a colon near its
    start, or ends like a repeat count.
    """
    cdef Py_ssize_t size, line_index = 0
    cdef const uint8_t* line = <const uint8_t*> PyUnicode_AsUTF8AndSize(text, &size)
    cdef const uint8_t* stop = line + size
    cdef const uint8_t* line_end
    cdef const uint8_t* colon = find_byte(c":", line, stop)
    cdef list candidates = []
    while line < stop:
        line_end = find_byte(c"\n", line, stop)
        colon = find_byte(c":", line, stop) if colon < line else colon
        if (
            line_end > line
            and (
                (colon < line_end and colon - line < MAX_COLON_OFFSET)
                or may_be_annotation(line, line_end - line, leading_words)
            )
        ):
            candidates.append((line_index, (<const char*> line)[:line_end - line].decode()))
        line, line_index = line_end + 1, line_index + 1
    return candidates


def remove_brackets(str text):
    """Remove square brackets and their contents within a line, such as "[Verse 1: Ann [live]]"."""
    cdef Py_ssize_t size, depth = 0
    cdef const uint8_t* cursor = <const uint8_t*> PyUnicode_AsUTF8AndSize(text, &size)
    cdef const uint8_t* stop = cursor + size
    cdef const uint8_t* bracket
    cdef bytearray buffer = bytearray(size + 1)
    cdef char* out = buffer
    cdef Py_ssize_t open_offsets[MAX_BRACKET_DEPTH]
    size = 0
    while cursor < stop:
        if not depth:
            bracket = find_byte(c"[", cursor, stop)
            memcpy(out + size, cursor, bracket - cursor)
            size, cursor = size + (bracket - cursor), bracket
            if cursor == stop:
                break
        out[size] = cursor[0]
        size += 1
        if cursor[0] == c"[":
            depth %= MAX_BRACKET_DEPTH
            open_offsets[depth], depth = size - 1, depth + 1
        elif cursor[0] == c"]":
            size, depth = open_offsets[depth - 1], depth - 1
        elif cursor[0] == c"\n":
            depth = 0
        cursor += 1
    return out[:size].decode()


def contains(str text, str phrase):
    """Return `phrase in text`, for an ASCII `phrase`. A vectorised search for three of its bytes is the prefilter."""
    cdef Py_ssize_t index, text_size, phrase_size
    cdef const uint8_t* start = <const uint8_t*> PyUnicode_AsUTF8AndSize(text, &text_size)
    cdef const uint8_t* pattern = <const uint8_t*> PyUnicode_AsUTF8AndSize(phrase, &phrase_size)
    cdef uint8_t first_byte = pattern[0], middle_byte = pattern[phrase_size // 2], last_byte = pattern[phrase_size - 1]
    cdef uint8_t min_difference = 1
    for index in range(text_size - phrase_size + 1):
        min_difference = min(
            min_difference,
            <uint8_t> (
                start[index] ^ first_byte
                | start[index + phrase_size // 2] ^ middle_byte
                | start[index + phrase_size - 1] ^ last_byte
            ),
        )
    return min_difference == 0 and phrase in text
