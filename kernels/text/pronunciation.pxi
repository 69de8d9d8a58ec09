# Phonetic properties of a word. A phoneme is one byte, as encoded by `engine/lyrics/phonemes.py`:
# 48 + 3 * vowel + stress for the 15 vowels, and 97 onwards for the 24 consonants. Commas separate pronunciations.

cdef enum:
    FIRST_VOWEL = 48
    FIRST_CONSONANT = 97
    MAX_RHYMES = 4
    MAX_SYMBOLS = 32
    SYLLABLE_BITS = 12
    TAIL_SYLLABLE_COUNT = 4

cdef enum:
    AA = 0
    AH = 2
    L = FIRST_CONSONANT + 9
    R = FIRST_CONSONANT + 14

# The rhyme factor's symbols for AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW; a space means no symbol.
cdef const char* VOWEL_SYMBOLS = b"o a V o aUaie 3 eii i oUoiU u "


cdef struct Pronunciation:
    uint64_t phoneme_hash  # hash of the first pronunciation, ignoring stress
    uint64_t hash_to_last_vowel
    uint64_t last_symbols  # one byte per symbol, with the last symbol in the low bits
    uint64_t last_syllables  # (vowel, next consonant) per syllable, with the last syllable in the low bits
    uint32_t rhyme_hashes[MAX_RHYMES]  # per variant, from its last stressed vowel on; unused slots repeat slot 0
    uint16_t last_vowel_mask  # one bit per vowel
    uint8_t vowel_count, syllable_count, symbol_count
    uint8_t first_consonant, last_consonant  # 0 where the word starts or ends with a vowel
    uint8_t stressed_count, stress_change_count, starts_stressed, ends_stressed
    uint8_t symbols[MAX_SYMBOLS]


cdef inline bint is_vowel(uint8_t phoneme) noexcept nogil:
    return phoneme < FIRST_CONSONANT


cdef inline int get_vowel_index(uint8_t phoneme) noexcept nogil:
    return (phoneme - FIRST_VOWEL) // 3


cdef inline bint is_stressed(uint8_t phoneme) noexcept nogil:
    return (phoneme - FIRST_VOWEL) % 3 != 0


cdef uint64_t hash_phonemes(const uint8_t* phonemes, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef uint64_t state = 1
    cdef Py_ssize_t i
    for i in range(start, stop):
        state = combine_hash(state, get_vowel_index(phonemes[i]) if is_vowel(phonemes[i]) else phonemes[i])
    return state


cdef inline void add_symbol(Pronunciation* pronunciation, char symbol) noexcept nogil:
    if symbol != c" " and pronunciation.symbol_count < MAX_SYMBOLS:
        pronunciation.symbols[pronunciation.symbol_count] = symbol
        pronunciation.symbol_count += 1
        pronunciation.last_symbols = pronunciation.last_symbols << 8 | symbol


cdef void parse_syllables(Pronunciation* pronunciation, const uint8_t* phonemes, Py_ssize_t size,
                          Py_ssize_t last_vowel_offset, bint is_function_word) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint8_t next_consonant
    cdef int vowel_index
    cdef bint has_stress
    for i in range(size):
        if not is_vowel(phonemes[i]):
            continue
        vowel_index = get_vowel_index(phonemes[i])
        next_consonant = phonemes[i + 1] if i + 1 < size and not is_vowel(phonemes[i + 1]) else 0
        if vowel_index == AH and not is_stressed(phonemes[i]):
            add_symbol(
                pronunciation, c"a" if i == 0 else c"L" if i == last_vowel_offset and next_consonant == L else c" "
            )
        elif vowel_index == AA and next_consonant == R:
            add_symbol(pronunciation, c"A")
        else:
            add_symbol(pronunciation, VOWEL_SYMBOLS[2 * vowel_index])
            add_symbol(pronunciation, VOWEL_SYMBOLS[2 * vowel_index + 1])
        pronunciation.last_syllables = (
            pronunciation.last_syllables << SYLLABLE_BITS | (vowel_index + 1) << 8 | next_consonant
        )
        has_stress = is_stressed(phonemes[i]) and not is_function_word
        if pronunciation.vowel_count:
            pronunciation.stress_change_count += has_stress != pronunciation.ends_stressed
        else:
            pronunciation.starts_stressed = has_stress
        pronunciation.ends_stressed = has_stress
        pronunciation.stressed_count += has_stress
        pronunciation.vowel_count += 1
    pronunciation.syllable_count = max(pronunciation.vowel_count, 1)
    pronunciation.phoneme_hash = hash_phonemes(phonemes, 0, size)
    pronunciation.hash_to_last_vowel = hash_phonemes(phonemes, 0, last_vowel_offset + 1)
    if size:
        pronunciation.first_consonant = 0 if is_vowel(phonemes[0]) else phonemes[0]
        pronunciation.last_consonant = 0 if is_vowel(phonemes[size - 1]) else phonemes[size - 1]


cdef void parse_pronunciation(Pronunciation* pronunciation, const uint8_t* phonemes, Py_ssize_t size,
                              uint64_t spelling_hash, bint is_function_word) noexcept nogil:
    """A function word counts as unstressed in the metre. A word with no phonemes rhymes only by `spelling_hash`."""
    cdef Py_ssize_t i, start = 0, last_vowel_offset = -1, last_stressed_offset = -1
    cdef int slot, variant_count = 0
    cdef uint32_t rhyme_hash
    memset(pronunciation, 0, sizeof(Pronunciation))
    for i in range(size + 1):
        if i < size and phonemes[i] != c",":
            if is_vowel(phonemes[i]):
                last_vowel_offset = i
                last_stressed_offset = i if is_stressed(phonemes[i]) else last_stressed_offset
            continue
        if variant_count == 0:
            parse_syllables(pronunciation, phonemes, i, last_vowel_offset, is_function_word)
        if last_vowel_offset >= 0:
            pronunciation.last_vowel_mask |= 1 << get_vowel_index(phonemes[last_vowel_offset])
        rhyme_hash = (
            hash_phonemes(
                phonemes, last_stressed_offset if last_stressed_offset >= 0 else max(last_vowel_offset, start), i
            )
            if size else spelling_hash
        )
        for slot in range(variant_count, MAX_RHYMES):
            pronunciation.rhyme_hashes[slot] = rhyme_hash if slot == variant_count else pronunciation.rhyme_hashes[0]
        variant_count += 1
        start, last_vowel_offset, last_stressed_offset = i + 1, -1, -1


cdef inline bint is_rhyme(const Pronunciation* a, const Pronunciation* b) noexcept nogil:
    cdef int i, j, is_match = 0
    for i in range(MAX_RHYMES):
        for j in range(MAX_RHYMES):
            is_match |= a.rhyme_hashes[i] == b.rhyme_hashes[j]
    return is_match


cdef inline bint is_assonant(const Pronunciation* a, const Pronunciation* b) noexcept nogil:
    return (a.last_vowel_mask & b.last_vowel_mask) != 0 or a == b
