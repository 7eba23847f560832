// Tiger's compression function (Anderson and Biham, 1996).
#pragma once
#include "lookup.cuh"

constexpr int TIGER_ENTRIES = 4 * 256;
constexpr int TIGER_ROUNDS = 24;

INLINE void tiger_round(u64 &a, u64 &b, u64 &c, u64 word, u32 factor, const u64 *boxes) {
    c ^= word;
    auto box = [&](int number, int byte) { return lookup<8>(boxes + 256 * number, c, byte); };
    a -= box(0, 0) ^ box(1, 2) ^ box(2, 4) ^ box(3, 6);
    b += box(3, 1) ^ box(2, 3) ^ box(1, 5) ^ box(0, 7);
    b *= factor;
}

INLINE void tiger_schedule(u64 (&x)[8]) {
    x[0] -= x[7] ^ 0xa5a5a5a5a5a5a5a5;
    x[1] ^= x[0];
    x[2] += x[1];
    x[3] -= x[2] ^ (~x[1] << 19);
    x[4] ^= x[3];
    x[5] += x[4];
    x[6] -= x[5] ^ (~x[4] >> 23);
    x[7] ^= x[6];
    x[0] += x[7];
    x[1] -= x[0] ^ (~x[7] << 19);
    x[2] ^= x[1];
    x[3] += x[2];
    x[4] -= x[3] ^ (~x[2] >> 23);
    x[5] ^= x[4];
    x[6] += x[5];
    x[7] -= x[6] ^ 0x0123456789abcdef;
}

// Calls `meanwhile(round)` in each round, and overwrites `block`.
template <typename Meanwhile>
INLINE void tiger_compress(u64 (&state)[3], u64 (&block)[8], const u64 *boxes, Meanwhile meanwhile) {
    u64 a = state[0], b = state[1], c = state[2];
#pragma unroll
    for (int round = 0; round < TIGER_ROUNDS; round++) {
        if (round > 0 && round % 8 == 0) tiger_schedule(block);
        tiger_round(a, b, c, block[round % 8], 5 + round / 8 * 2, boxes);
        u64 first = a;
        a = b, b = c, c = first;
        meanwhile(round);
    }
    state[0] ^= a;
    state[1] = b - state[1];
    state[2] += c;
}
