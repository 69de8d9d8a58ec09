# Phonetic and repetition features other than end rhyme. docs/features.md defines each value.

cdef enum:
    INTERNAL_RHYME_WINDOW = 8
    NEAR_RHYME_WINDOW = 2
    VOWEL_MATCH_SCORE = 2
    CONSONANT_MATCH_SCORE = 1
    MISMATCH_SCORE = -2
    LANE_COUNT = 8


cdef inline float safe_divide(double numerator, double denominator) noexcept nogil:
    return numerator / denominator if denominator else 0


cdef void align_endings(const Line* lines, Py_ssize_t first_index, Py_ssize_t line_count, int distance,
                        int16_t* out) noexcept nogil:
    """Score `LANE_COUNT` lines from `first_index` on against the line `distance` before each, one per SIMD lane.

    The score is the maximum over all gapped alignments that start at both lines' last syllables and run backwards.
    """
    cdef int16_t current_syllables[TAIL_SYLLABLE_COUNT][LANE_COUNT]
    cdef int16_t earlier_syllables[TAIL_SYLLABLE_COUNT][LANE_COUNT]
    cdef int16_t score_table[TAIL_SYLLABLE_COUNT + 1][TAIL_SYLLABLE_COUNT + 1][LANE_COUNT]
    cdef int16_t best_scores[LANE_COUNT]
    cdef int16_t difference, pair_score, gap_score, score
    cdef uint64_t a, b
    cdef int i, j, lane
    for lane in range(LANE_COUNT):
        a = b = best_scores[lane] = 0
        if distance <= first_index + lane < line_count:
            a, b = lines[first_index + lane].last_syllables, lines[first_index + lane - distance].last_syllables
        for i in range(TAIL_SYLLABLE_COUNT):
            current_syllables[i][lane] = a >> i * SYLLABLE_BITS & 0xFFF
            earlier_syllables[i][lane] = b >> i * SYLLABLE_BITS & 0xFFF
    for i in range(TAIL_SYLLABLE_COUNT + 1):
        for lane in range(LANE_COUNT):
            score_table[i][0][lane] = score_table[0][i][lane] = i * MISMATCH_SCORE
    for i in range(TAIL_SYLLABLE_COUNT):
        for j in range(TAIL_SYLLABLE_COUNT):
            for lane in range(LANE_COUNT):
                # Padding never matches.
                difference = current_syllables[i][lane] ^ earlier_syllables[j][lane] | (
                    (current_syllables[i][lane] == 0) << 8
                )
                pair_score = (
                    score_table[i][j][lane] + (difference < 256) * (VOWEL_MATCH_SCORE - MISMATCH_SCORE)
                    + (difference == 0) * CONSONANT_MATCH_SCORE
                )
                gap_score = max(score_table[i][j + 1][lane], score_table[i + 1][j][lane])
                score_table[i + 1][j + 1][lane] = score = max(pair_score, gap_score) + MISMATCH_SCORE
                best_scores[lane] = max(best_scores[lane], score)
    memcpy(out, best_scores, sizeof(best_scores))


cdef struct FlowCounts:
    int32_t content_word_count, internal_rhyme_count, alliteration_count
    int32_t vowel_count, stressed_count, stress_change_count, syllable_pair_count


cdef void add_line_flow(Tokens tokens, const Line* line, FlowCounts* flow) noexcept nogil:
    """Add a line's counts to `flow`, weighted by its occurrence count."""
    cdef uint32_t recent_hashes[INTERNAL_RHYME_WINDOW]
    cdef int32_t recent_word_ids[INTERNAL_RHYME_WINDOW]
    cdef int32_t word_id
    cdef const Pronunciation* pronunciation
    cdef const Pronunciation* previous_pronunciation = NULL
    cdef const Pronunciation* recent_pronunciations[2]
    cdef Py_ssize_t index, k, content_count = 0
    cdef int is_match, occurrence_count = line.occurrence_count
    memset(recent_hashes, 0, sizeof(recent_hashes))
    memset(recent_word_ids, 0, sizeof(recent_word_ids))
    recent_pronunciations[0] = recent_pronunciations[1] = &tokens.vocabulary.pronunciations[EMPTY_WORD_ID]
    for index in range(line.start, line.stop):
        word_id = tokens.word_ids[index]
        pronunciation = &tokens.vocabulary.pronunciations[word_id]
        if not pronunciation.vowel_count:
            continue
        flow.vowel_count += occurrence_count * pronunciation.vowel_count
        flow.stressed_count += occurrence_count * pronunciation.stressed_count
        flow.syllable_pair_count += occurrence_count * (pronunciation.vowel_count - (previous_pronunciation == NULL))
        is_match = (
            previous_pronunciation != NULL and previous_pronunciation.ends_stressed != pronunciation.starts_stressed
        )
        flow.stress_change_count += occurrence_count * (pronunciation.stress_change_count + is_match)
        previous_pronunciation = pronunciation
        if tokens.vocabulary.words[word_id].is_function_word:
            continue
        is_match = 0
        for k in range(INTERNAL_RHYME_WINDOW):
            is_match |= (
                (recent_hashes[k] == pronunciation.rhyme_hashes[0])
                & (recent_word_ids[k] != word_id) & (recent_word_ids[k] != EMPTY_WORD_ID)
            )
        flow.internal_rhyme_count += occurrence_count * is_match
        is_match = 0
        for k in range(2):
            is_match |= (
                (recent_pronunciations[k].first_consonant == pronunciation.first_consonant)
                & (recent_pronunciations[k] != pronunciation)
            )
        flow.alliteration_count += occurrence_count * (is_match & (pronunciation.first_consonant != 0))
        recent_hashes[content_count % INTERNAL_RHYME_WINDOW] = pronunciation.rhyme_hashes[0]
        recent_word_ids[content_count % INTERNAL_RHYME_WINDOW] = word_id
        recent_pronunciations[content_count % 2] = pronunciation
        content_count += 1
    flow.content_word_count += occurrence_count * content_count


cdef void write_phonetic_flow(Tokens tokens, const Song* song, float* out) noexcept nogil:
    """Write the 8 rhyme, alliteration and stress values of the `flow` set to `out`."""
    cdef FlowCounts flow
    cdef int16_t alignment_scores[NEAR_RHYME_WINDOW][LANE_COUNT]
    cdef Py_ssize_t n, distance, line_index
    cdef const Pronunciation* ending
    cdef const Pronunciation* earlier_ending
    cdef int best_score, score_sum = 0, multisyllabic_count = 0, near_rhyme_count = 0, consonance_count = 0
    cdef bint is_near_rhyme, has_consonance
    memset(&flow, 0, sizeof(flow))
    for n in range(song.line_count):
        line_index = song.first_line_index + n
        if n % LANE_COUNT == 0:
            for distance in range(1, NEAR_RHYME_WINDOW + 1):
                align_endings(
                    &tokens.lines[song.first_line_index], n, song.line_count, distance, alignment_scores[distance - 1]
                )
        if tokens.lines[line_index].occurrence_count:
            add_line_flow(tokens, &tokens.lines[line_index], &flow)
        ending = tokens.get_ending(line_index)
        best_score, is_near_rhyme, has_consonance = 0, False, False
        for distance in range(1, min(n, NEAR_RHYME_WINDOW) + 1):
            earlier_ending = tokens.get_ending(line_index - distance)
            if earlier_ending == ending:
                continue
            best_score = max(best_score, alignment_scores[distance - 1][n % LANE_COUNT])
            if is_assonant(ending, earlier_ending):
                is_near_rhyme |= not is_rhyme(ending, earlier_ending)
            else:
                has_consonance |= ending.last_consonant != 0 and ending.last_consonant == earlier_ending.last_consonant
        score_sum += best_score
        multisyllabic_count += best_score > VOWEL_MATCH_SCORE + CONSONANT_MATCH_SCORE
        near_rhyme_count += is_near_rhyme
        consonance_count += has_consonance
    out[0] = safe_divide(flow.internal_rhyme_count, flow.content_word_count)
    out[1] = safe_divide(score_sum, (VOWEL_MATCH_SCORE + CONSONANT_MATCH_SCORE) * song.line_count)
    out[2] = safe_divide(multisyllabic_count, song.line_count)
    out[3] = safe_divide(near_rhyme_count, song.line_count)
    out[4] = safe_divide(consonance_count, song.line_count)
    out[5] = safe_divide(flow.alliteration_count, flow.content_word_count)
    out[6] = safe_divide(flow.stress_change_count, flow.syllable_pair_count)
    out[7] = safe_divide(flow.stressed_count, flow.vowel_count)


cdef void write_repetition(Tokens tokens, const Song* song, HashCounter counter, float* out) noexcept nogil:
    """Write the 5 repetition values of the `flow` set to `out`."""
    cdef Py_ssize_t n, index, stop = song.first_line_index + song.line_count
    cdef const Line* line
    cdef int repeated_line_count = 0, run_length = 0, max_run_length = 0, max_occurrence_count = 0
    cdef int verse_count = 0, repeated_verse_count = 0, repeated_bigram_count = 0
    cdef uint64_t verse_hash = 0
    counter.reset(song.word_count + song.line_count)
    for n in range(song.first_line_index, stop):
        line = &tokens.lines[n]
        repeated_line_count += not line.occurrence_count
        run_length = 0 if line.occurrence_count else run_length + 1
        max_run_length = max(max_run_length, run_length)
        max_occurrence_count = max(max_occurrence_count, line.occurrence_count)
        verse_hash = combine_hash(0 if line.starts_verse else verse_hash, line.content_hash)
        if n + 1 == stop or tokens.lines[n + 1].starts_verse:
            verse_count += 1
            repeated_verse_count += counter.add(verse_hash) > 0
        if not line.occurrence_count:
            repeated_bigram_count += line.stop - line.start - 1
            continue
        for index in range(line.start + 1, line.stop):
            repeated_bigram_count += (
                counter.add(combine_hash(<uint64_t> tokens.word_ids[index - 1] << 32, tokens.word_ids[index])) > 0
            )
    out[0] = safe_divide(repeated_line_count, song.line_count)
    out[1] = safe_divide(max_run_length, song.line_count)
    out[2] = safe_divide(max_occurrence_count, song.line_count)
    out[3] = safe_divide(repeated_verse_count, verse_count)
    out[4] = safe_divide(repeated_bigram_count, song.word_count - song.line_count)
