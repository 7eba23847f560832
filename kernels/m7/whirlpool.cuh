// Whirlpool's block cipher. A row of the state is a little-endian word.
#pragma once
#include "lookup.cuh"

constexpr int WHIRLPOOL_ROUNDS = 10;

// Shared memory serves 16 threads' 64-bit loads at once. With a copy of the table for each
// of them, side by side, no two ever meet in a bank.
constexpr int WHIRLPOOL_COPIES = 16;

// Substitutes, shifts and mixes. `table` is this thread's copy; the seven other tables of
// the usual form are its rotations by whole bytes.
INLINE void whirlpool_round(u64 (&rows)[8], const u64 *table) {
    u64 mixed[8];
#pragma unroll
    for (int i = 0; i < 8; i++) {
#pragma unroll
        for (int column = 3; column >= 0; column--) {
            u64 near = lookup<8 * WHIRLPOOL_COPIES>(table, rows[(i + 8 - column) % 8], column);
            u64 far = lookup<8 * WHIRLPOOL_COPIES>(table, rows[(i + 4 - column) & 7], column + 4);
            far = rotl(far, 32);
            mixed[i] = column == 3 ? near ^ far : xor3(rotl(mixed[i], 8), near, far);
        }
    }
    copy(rows, mixed);
}

// One compression whose chaining value is known ahead, and with it the round keys.
// This and the next call `meanwhile(round)` in each round.
template <typename Meanwhile>
INLINE void whirlpool_compress_keyed(u64 (&state)[8], const u64 (&block)[8], const u64 (&keys)[WHIRLPOOL_ROUNDS][8],
                                     const u64 *table, Meanwhile meanwhile) {
    u64 rows[8];
#pragma unroll
    for (int i = 0; i < 8; i++) rows[i] = state[i] ^= block[i];
#pragma unroll 1
    for (int round = 0; round < WHIRLPOOL_ROUNDS; round++) {
        whirlpool_round(rows, table);
        meanwhile(round);
#pragma unroll
        for (int i = 0; i < 8; i++) rows[i] ^= keys[round][i];
    }
#pragma unroll
    for (int i = 0; i < 8; i++) state[i] ^= rows[i];
}

// One compression of a block that is zero but for its last row.
template <typename Meanwhile>
INLINE void whirlpool_compress_length(u64 (&state)[8], u64 last_row, const u64 (&constants)[WHIRLPOOL_ROUNDS],
                                      const u64 *table, Meanwhile meanwhile) {
    u64 key[8], rows[8];
    copy(key, state);
    state[7] ^= last_row;
    copy(rows, state);
#pragma unroll 1
    for (int round = 0; round < WHIRLPOOL_ROUNDS; round++) {
        whirlpool_round(key, table);
        key[0] ^= constants[round];
        whirlpool_round(rows, table);
        meanwhile(round);
#pragma unroll
        for (int i = 0; i < 8; i++) rows[i] ^= key[i];
    }
#pragma unroll
    for (int i = 0; i < 8; i++) state[i] ^= rows[i];
}
