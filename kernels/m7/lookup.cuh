// Tables in shared memory that are indexed by one byte of a word.
#pragma once
#include "../common.cuh"

// The entry at `table + STRIDE * byte`, in bytes, where `byte` is number `index` of `word`.
template <u32 STRIDE> INLINE u64 lookup(const u64 *table, u64 word, int index) {
    u32 half = index < 4 ? low(word) : high(word);
#if __CUDA_ARCH__ >= 700
    // A dot product picks the byte, scales it and adds the base, all off the logic pipe.
    u32 address = __dp4a(half, STRIDE << index % 4 * 8, (u32)__cvta_generic_to_shared(table));
    return *(const u64 *)__cvta_shared_to_generic(address);
#else
    return table[(half >> index % 4 * 8 & 0xff) * (STRIDE / 8)];
#endif
}
