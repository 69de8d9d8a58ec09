"""Scans batches of cleaned lyrics without the GIL. The files in text/ compile as one unit, to allow inlining."""

cimport cython
from libc.math cimport NAN, sqrt
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport abs
from libc.string cimport memchr, memcmp, memcpy, memset

import numpy as np

cdef extern from "Python.h":
    uint32_t Py_UNICODE_TOLOWER(uint32_t code_point) nogil  # only reads constant tables
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL
    const bint PY_LITTLE_ENDIAN

cdef extern from "portable.h":
    void prefetch(const void* address) nogil
    int count_trailing_zeros(uint64_t bits) nogil  # `bits` must not be 0

include "text/hashing.pxi"
include "text/pronunciation.pxi"
include "text/tagger.pxi"
include "text/vocabulary.pxi"
include "text/tokens.pxi"
include "text/rhyme.pxi"
include "text/flow.pxi"
include "text/scanner.pxi"
include "text/lines.pxi"
