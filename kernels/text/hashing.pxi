# Hash tables of fixed capacity: nothing is allocated while the GIL is released.

cdef enum:
    VALUE_BITS = 22


cdef inline uint64_t combine_hash(uint64_t state, uint64_t value) noexcept nogil:
    state = (state ^ value) * 0x9E3779B97F4A7C15ULL
    return state ^ (state >> 32)


cdef inline uint64_t hash_bytes(const uint8_t* text, Py_ssize_t size) noexcept nogil:
    cdef uint64_t state = 0xCBF29CE484222325ULL
    cdef Py_ssize_t i
    for i in range(size):
        state = (state ^ text[i]) * 0x100000001B3ULL
    return combine_hash(state, 0)


cdef inline bint ends_with(const uint8_t* text, Py_ssize_t size, const char* suffix,
                           Py_ssize_t suffix_size) noexcept nogil:
    return size >= suffix_size and memcmp(text + size - suffix_size, suffix, suffix_size) == 0


cdef inline Py_ssize_t get_slot_count(Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t slot_count = 16
    while slot_count < 2 * count:
        slot_count *= 2
    return slot_count


cdef inline void insert_slot(uint32_t* slots, uint64_t mask, uint64_t hash_value, uint32_t value) noexcept nogil:
    """A slot packs the high bits of the hash above a nonzero `value`."""
    cdef uint64_t slot = hash_value & mask
    while slots[slot]:
        slot = (slot + 1) & mask
    slots[slot] = hash_value >> 32 + VALUE_BITS << VALUE_BITS | value


cdef inline bint matches_hash(uint32_t slot_content, uint64_t hash_value) noexcept nogil:
    return slot_content >> VALUE_BITS == hash_value >> 32 + VALUE_BITS


cdef inline uint32_t get_slot_value(uint32_t slot_content) noexcept nogil:
    return slot_content & (1 << VALUE_BITS) - 1


cdef void* allocate_zeros(Py_ssize_t count, size_t item_size, list buffers) except NULL:
    """Allocate a buffer that `buffers` keeps alive. NumPy requests huge pages, which avoids most page faults."""
    cdef uint8_t[::1] buffer = np.zeros(max(count, 1) * item_size, np.uint8)
    buffers.append(buffer)
    return &buffer[0]


@cython.final
cdef class StringPool:
    """Byte strings, indexed in insertion order."""

    cdef readonly Py_ssize_t count
    cdef readonly uint8_t[::1] pool
    cdef readonly int32_t[::1] offsets
    cdef uint32_t[::1] slots  # each holds a string's index + 1; only the first `mask + 1` are used, to stay in cache
    cdef uint64_t[::1] hashes
    cdef uint64_t mask

    def __init__(self, Py_ssize_t max_strings, Py_ssize_t max_bytes, Py_ssize_t expected_count=0):
        if max_strings >= 1 << VALUE_BITS:
            raise ValueError(f"max_strings={max_strings} must be less than {1 << VALUE_BITS}")
        self.pool = np.empty(max_bytes + 1, np.uint8)
        self.offsets = np.zeros(max_strings + 1, np.int32)
        self.slots = np.zeros(get_slot_count(max_strings), np.uint32)
        self.hashes = np.empty(max_strings, np.uint64)
        self.mask = get_slot_count(expected_count) - 1

    cdef inline const uint8_t* get_text(self, Py_ssize_t index) noexcept nogil:
        return &self.pool[self.offsets[index]]

    cdef inline Py_ssize_t get_size(self, Py_ssize_t index) noexcept nogil:
        return self.offsets[index + 1] - self.offsets[index]

    cdef inline int32_t find(self, const uint8_t* text, Py_ssize_t size) noexcept nogil:
        """Return the string's index, or -1."""
        cdef uint64_t hash_value = hash_bytes(text, size), slot = hash_value & self.mask
        cdef int32_t index
        while self.slots[slot]:
            if matches_hash(self.slots[slot], hash_value):
                index = get_slot_value(self.slots[slot]) - 1
                if self.get_size(index) == size and memcmp(self.get_text(index), text, size) == 0:
                    return index
            slot = (slot + 1) & self.mask
        return -1

    cdef int32_t add(self, const uint8_t* text, Py_ssize_t size) noexcept nogil:
        cdef int32_t rehash_index, rehash_start = self.count, index = self.count
        self.offsets[index + 1] = self.offsets[index] + size
        self.pool[self.offsets[index + 1]] = 0  # triggers a bounds check of the end offset, if enabled
        memcpy(&self.pool[self.offsets[index]], text, size)
        self.hashes[index] = hash_bytes(text, size)
        self.count += 1
        if 2 * self.count > <Py_ssize_t> self.mask + 1:
            memset(&self.slots[0], 0, (self.mask + 1) * sizeof(int32_t))
            self.mask, rehash_start = 2 * self.mask + 1, 0
        for rehash_index in range(rehash_start, self.count):
            insert_slot(&self.slots[0], self.mask, self.hashes[rehash_index], rehash_index + 1)
        return index

    def __getitem__(self, Py_ssize_t index):
        if not 0 <= index < self.count:
            raise IndexError(index)
        return (<const char*> self.get_text(index))[:self.get_size(index)].decode()


@cython.final
cdef class Table:
    """A read-only mapping, from lines of `key<tab>value` that each end in a line feed.

    A slot holds the offset of a value in `lines`, so that a lookup has only two cache misses.
    """

    cdef bytes lines
    cdef const uint8_t* start
    cdef uint32_t[::1] slots
    cdef uint64_t mask

    def __init__(self, bytes lines):
        if len(lines) >= 1 << VALUE_BITS or (lines and not lines.endswith(b"\n")):
            raise ValueError(f"lines ({len(lines)} bytes) must end in a line feed and be under {1 << VALUE_BITS} bytes")
        cdef Py_ssize_t i, value_offset, key_start = 0, line_count = lines.count(b"\n")
        cdef uint64_t[::1] hashes = np.empty(line_count, np.uint64)
        cdef uint32_t[::1] value_offsets = np.empty(line_count, np.uint32)
        self.lines, self.start = lines, lines
        self.slots, self.mask = np.zeros(get_slot_count(line_count), np.uint32), get_slot_count(line_count) - 1
        for i in range(line_count):
            value_offset = key_start
            while self.start[value_offset] not in b"\t\n":
                value_offset += 1
            hashes[i], value_offsets[i] = hash_bytes(self.start + key_start, value_offset - key_start), value_offset + 1
            key_start = value_offset + self.get_value_size(value_offset) + 1
        for i in range(line_count):  # in a separate loop, the cache misses overlap
            insert_slot(&self.slots[0], self.mask, hashes[i], value_offsets[i])

    cdef inline int32_t find(self, const uint8_t* text, Py_ssize_t size) noexcept nogil:
        """Return the offset of the key's value in `lines`, or -1."""
        cdef uint64_t hash_value = hash_bytes(text, size), slot = hash_value & self.mask
        cdef Py_ssize_t key_start
        while self.slots[slot]:
            key_start = <Py_ssize_t> get_slot_value(self.slots[slot]) - size - 1
            if (
                matches_hash(self.slots[slot], hash_value)
                and (key_start == 0 or (key_start > 0 and self.start[key_start - 1] == c"\n"))
            ):
                if memcmp(self.start + key_start, text, size) == 0:
                    return key_start + size + 1
            slot = (slot + 1) & self.mask
        return -1

    cdef inline const uint8_t* get_value(self, int32_t value_offset) noexcept nogil:
        return self.start + value_offset

    cdef inline Py_ssize_t get_value_size(self, Py_ssize_t value_offset) noexcept nogil:
        cdef Py_ssize_t size = 0
        while self.start[value_offset + size] != c"\n":
            size += 1
        return size

    cdef inline bint contains(self, const uint8_t* text, Py_ssize_t size) noexcept nogil:
        return self.find(text, size) >= 0

    def get(self, str key):
        return self.find_longest_suffix(key, len(key), len(key)) if key.isascii() else None

    def find_longest_suffix(self, str word, Py_ssize_t min_length, Py_ssize_t max_length):
        """Return the value of the longest suffix of an ASCII `word` that is a key, or None."""
        cdef bytes encoded = word.encode("ascii")
        cdef Py_ssize_t length, size = len(encoded)
        cdef int32_t value_offset
        for length in range(min(max_length, size), max(min_length, 0) - 1, -1):
            value_offset = self.find(<const uint8_t*> encoded + size - length, length)
            if value_offset >= 0:
                return (<const char*> self.get_value(value_offset))[:self.get_value_size(value_offset)].decode()
        return None


@cython.final
cdef class HashCounter:
    """Counts hashes."""

    cdef uint64_t[::1] keys
    cdef int32_t[::1] counts
    cdef uint64_t mask

    def __init__(self, Py_ssize_t max_count):
        self.keys = np.empty(get_slot_count(max_count), np.uint64)
        self.counts = np.empty(get_slot_count(max_count), np.int32)

    cdef inline void reset(self, Py_ssize_t max_count) noexcept nogil:
        self.mask = get_slot_count(max_count) - 1
        memset(&self.counts[0], 0, (self.mask + 1) * sizeof(int32_t))

    cdef inline uint64_t find_slot(self, uint64_t key) noexcept nogil:
        cdef uint64_t slot = key & self.mask
        while self.counts[slot] and self.keys[slot] != key:
            slot = (slot + 1) & self.mask
        return slot

    cdef inline int32_t get_count(self, uint64_t key) noexcept nogil:
        return self.counts[self.find_slot(key)]

    cdef inline int32_t add(self, uint64_t key) noexcept nogil:
        """Increment the count of `key`, and return its previous count."""
        cdef uint64_t slot = self.find_slot(key)
        self.keys[slot] = key
        self.counts[slot] += 1
        return self.counts[slot] - 1
