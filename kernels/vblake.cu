// vBlake: one BLAKE2b-like compression of a 64-byte header. One thread hashes one nonce.
#include "common.cuh"

// Mirrors `Prepared` in src/algo/vblake/scan.rs.
struct Prepared {
    // The state after the first three mixes, which do not read the nonce. Each mix ends by
    // inverting its fourth word; that is put off until the word is next read, where it is free.
    u64 state[16];
    u64 words[16];    // the header, with nonce zero, XOR the constants
    u64 output_mask;  // what the chaining value adds to the digest's first word
};

constexpr int ROUNDS = 16;
constexpr int HOISTED_MIXES = 3;

// BLAKE2's message permutations, a hex digit for each entry.
__device__ const u64 SIGMA[10] = {
    0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194, 0x7931dcbe265a40f8,
    0x905724afe1bc683d, 0x2c6a0b834d75fe19, 0xc51fed4a0763928b, 0xdb7ec13950f4862a,
    0x6fe9b308c2d714a5, 0xa2847615fb9e3cd0,
};

INLINE void mix(u64 &a, u64 &b, u64 &c, u64 &inverted_d, u64 first, u64 second) {
    a += b + first;
    u64 d = rotr(logic<~(A ^ B)>(inverted_d, a, a), 60);
    c += d;
    b = rotr(b ^ c, 43);
    a += b + second;
    inverted_d = rotr(d ^ a, 5);
    c += inverted_d;
    b = rotr(b ^ c, 18);
}

extern "C" __global__ void vblake(Scan scan, Prepared prepared) {
    u32 nonce = scan.first + thread_in_grid();
    u64 v[16], words[16];
    copy(v, prepared.state);
    copy(words, prepared.words);
    words[7] ^= join(swap_bytes(nonce), 0);

#pragma unroll
    for (int step = HOISTED_MIXES; step < 8 * ROUNDS; step++) {
        int column = step % 4, slant = step / 4 % 2;
        int pair = SIGMA[step / 8 % 10] >> (56 - step % 8 * 8) & 0xff;
        mix(v[column], v[4 + (column + slant) % 4], v[8 + (column + 2 * slant) % 4],
            v[12 + (column + 3 * slant) % 4], words[pair % 16], words[pair / 16]);
    }

    u64 first_word = prepared.output_mask ^ v[0] ^ v[3] ^ v[6] ^ v[8] ^ v[11] ^ ~v[14];
    if (swap_bytes(first_word) <= scan.limit && scan.covers(nonce)) scan.report(nonce);
}
