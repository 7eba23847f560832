// scrypt's BlockMix with r = 1: Salsa20/8 on each half of a 128-byte row.
#pragma once
#include "../common.cuh"

INLINE void quarter_round(u32 &a, u32 &b, u32 &c, u32 &d) {
    b ^= rotl(a + d, 7);
    c ^= rotl(b + a, 9);
    d ^= rotl(c + b, 13);
    a ^= rotl(d + c, 18);
}

INLINE void salsa8(u32 *half, const u32 *other) {
    u32 x[16];
#pragma unroll
    for (int i = 0; i < 16; i++) x[i] = half[i] ^= other[i];
#pragma unroll
    for (int double_round = 0; double_round < 4; double_round++) {
        quarter_round(x[0], x[4], x[8], x[12]);
        quarter_round(x[5], x[9], x[13], x[1]);
        quarter_round(x[10], x[14], x[2], x[6]);
        quarter_round(x[15], x[3], x[7], x[11]);
        quarter_round(x[0], x[1], x[2], x[3]);
        quarter_round(x[5], x[6], x[7], x[4]);
        quarter_round(x[10], x[11], x[8], x[9]);
        quarter_round(x[15], x[12], x[13], x[14]);
    }
#pragma unroll
    for (int i = 0; i < 16; i++) half[i] += x[i];
}

INLINE void block_mix(u32 (&x)[32]) {
    salsa8(x, x + 16);
    salsa8(x + 16, x);
}
