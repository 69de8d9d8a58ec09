/* Wrappers for two GCC and Clang builtins, with plain C fallbacks for other compilers. */
#include <stdint.h>

#ifdef __GNUC__
#define prefetch __builtin_prefetch
#define count_trailing_zeros __builtin_ctzll
#else
#define prefetch(address) ((void)(address))

static inline int count_trailing_zeros(uint64_t bits) {
    int count = 0;
    for (; !(bits & 1); bits >>= 1) count++;
    return count;
}
#endif
