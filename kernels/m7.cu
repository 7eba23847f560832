// m7: SHA-256 of the product of seven digests of a 122-byte header. One thread hashes one nonce,
// from start to end in registers.
#include "keccak/permutation.cuh"
#include "m7/haval.cuh"
#include "m7/number.cuh"
#include "m7/ripemd.cuh"
#include "m7/tiger.cuh"
#include "m7/whirlpool.cuh"
#include "sha2.cuh"

constexpr u32 HEADER_BITS = 8 * 122;
constexpr int NONCE_WORD = 29;

// Mirrors `Prepared` in src/algo/m7/prepared.rs: all that does not depend on the nonce.
struct Prepared {
    u64 keccak_state[25];  // with the last block absorbed
    u64 sha512_padding[80];
    u64 whirlpool_state[8];
    u64 whirlpool_keys[WHIRLPOOL_ROUNDS][8];
    u64 whirlpool_constants[WHIRLPOOL_ROUNDS];
    u64 tiger_state[3];
    u32 header[32];  // little-endian words; zero for the nonce and past the end
    u32 sha256_state[8];
    u32 sha256_padding[64];
    u32 haval_initial[8];
    u32 haval_inputs[2][HAVAL_STEPS];
    u32 ripemd_state[5];
};

// Mirrors `Tables` in src/algo/m7/prepared.rs.
struct Tables {
    u64 whirlpool[256];
    u64 tiger[TIGER_ENTRIES];
};

// The header with its nonce, followed by the byte `pad` and zeros.
struct Padded {
    const Prepared &prepared;
    u32 nonce;
    u32 pad;

    INLINE u32 word(int i) const {
        return i == NONCE_WORD ? nonce : prepared.header[i] | (i == 30 ? pad << 16 : 0);
    }
    INLINE u64 wide(int i) const { return join(word(2 * i + 1), word(2 * i)); }
};

// A digest's bytes as a little-endian number, where zero counts as one.
template <int WORDS, bool SWAP, typename Word, int N>
INLINE Number<WORDS * sizeof(Word) / 4> factor(const Word (&state)[N]) {
    constexpr int PER_WORD = sizeof(Word) / 4;
    Number<WORDS * PER_WORD> number;
    u32 any = 0;
#pragma unroll
    for (int i = 0; i < WORDS * PER_WORD; i++) {
        Word word = SWAP ? swap_bytes(state[i / PER_WORD]) : state[i / PER_WORD];
        any |= number.limb[i] = i % PER_WORD ? high(word) : low(word);
    }
    if (!any) number.limb[0] = 1;
    return number;
}

INLINE Number<16> keccak512(const Prepared &prepared, u32 nonce) {
    u64 state[25];
    copy(state, prepared.keccak_state);
    state[5] ^= join(nonce, 0);
    theta_rho_pi(state);
    permute_from_chi<1>(state, PlainIota());
    return factor<8, false>(state);
}

INLINE Number<16> sha512(const Prepared &prepared, u32 nonce) {
    u64 state[8], block[16];
    sha2_start(state);
#pragma unroll
    for (int i = 0; i < 16; i++) block[i] = swap_bytes(Padded{prepared, nonce, 0x80}.wide(i));
    sha2_compress(state, block);
    sha2_compress_scheduled(state, prepared.sha512_padding);
    return factor<8, true>(state);
}

INLINE Number<8> sha256(const Prepared &prepared, u32 nonce) {
    u32 state[8], block[16];
    copy(state, prepared.sha256_state);
#pragma unroll
    for (int i = 0; i < 16; i++) block[i] = swap_bytes(Padded{prepared, nonce, 0x80}.word(16 + i));
    sha2_compress(state, block);
    sha2_compress_scheduled(state, prepared.sha256_padding);
    return factor<8, true>(state);
}

INLINE Number<16> whirlpool(const Prepared &prepared, u32 nonce, const u64 *table) {
    u64 state[8], block[8];
    copy(state, prepared.whirlpool_state);
#pragma unroll
    for (int i = 0; i < 8; i++) block[i] = Padded{prepared, nonce, 0x80}.wide(8 + i);
    whirlpool_compress_keyed(state, block, prepared.whirlpool_keys, table);
    whirlpool_compress_length(state, swap_bytes((u64)HEADER_BITS), prepared.whirlpool_constants, table);
    return factor<8, false>(state);
}

INLINE Number<6> tiger(const Prepared &prepared, u32 nonce, const u64 *boxes) {
    u64 state[3], block[8];
    copy(state, prepared.tiger_state);
#pragma unroll
    for (int i = 0; i < 8; i++) block[i] = Padded{prepared, nonce, 0x01}.wide(8 + i);
#pragma unroll 1
    for (int blocks = 0; blocks < 2; blocks++) {
        tiger_compress(state, block, boxes);
#pragma unroll
        for (int i = 0; i < 8; i++) block[i] = i == 7 ? HEADER_BITS : 0;
    }
    return factor<3, false>(state);
}

INLINE Number<8> haval(const Prepared &prepared, u32 nonce) {
    u32 state[8];
    copy(state, prepared.haval_initial);
#pragma unroll 1
    for (int block = 0; block < 2; block++) {
        haval_compress(state, [&](int step) {
            // The step of each pass that reads word NONCE_WORD.
            bool reads_nonce = step == 29 || step == 54 || step == 72 || step == 121 || step == 135;
            return prepared.haval_inputs[block][step] + (reads_nonce ? nonce : 0);
        });
        nonce = 0;
    }
    return factor<8, false>(state);
}

INLINE Number<5> ripemd160(const Prepared &prepared, u32 nonce) {
    u32 state[5], block[16];
    copy(state, prepared.ripemd_state);
#pragma unroll
    for (int i = 0; i < 16; i++) block[i] = Padded{prepared, nonce, 0x80}.word(16 + i);
#pragma unroll 1
    for (int blocks = 0; blocks < 2; blocks++) {
        ripemd_compress(state, block);
#pragma unroll
        for (int i = 0; i < 16; i++) block[i] = i == 14 ? HEADER_BITS : 0;
    }
    return factor<5, false>(state);
}

// SHA-256 of the product's bytes, less the zero bytes at its high end.
INLINE u64 hash_product(const Number<75> &product) {
    u32 length = byte_length(product);
    u32 words[80];
#pragma unroll
    for (int i = 0; i < 80; i++) {
        words[i] = i < 75 ? product.limb[i] : 0;
        if (i == length / 4) words[i] += 0x80 << length % 4 * 8;
    }

    u32 state[8];
    sha2_start(state);
#pragma unroll 1
    for (u32 blocks_left = (length + 8) / 64 + 1; blocks_left; blocks_left--) {
        u32 block[16];
#pragma unroll
        for (int i = 0; i < 16; i++) block[i] = swap_bytes(words[i]);
        if (blocks_left == 1) block[15] = 8 * length;
        sha2_compress(state, block);
        // Registers cannot be indexed, so the next block moves to the front.
#pragma unroll
        for (int i = 0; i < 64; i++) words[i] = words[i + 16];
    }
    return sha256_top(state);
}

extern "C" __global__ void __launch_bounds__(256, 2)
    m7(Scan scan, Prepared prepared, const Tables *tables) {
    __shared__ u64 whirlpool_table[256 * WHIRLPOOL_COPIES];
    __shared__ u64 tiger_boxes[TIGER_ENTRIES];
    for (int i = threadIdx.x; i < 256 * WHIRLPOOL_COPIES; i += blockDim.x)
        whirlpool_table[i] = tables->whirlpool[i / WHIRLPOOL_COPIES];
    for (int i = threadIdx.x; i < TIGER_ENTRIES; i += blockDim.x) tiger_boxes[i] = tables->tiger[i];
    __syncthreads();

    u32 nonce = scan.first + thread_in_grid();
    // Hashes with a large state go first, while the product is short and registers are free.
    auto first = whirlpool(prepared, nonce, whirlpool_table + threadIdx.x % WHIRLPOOL_COPIES);
    auto two = first * keccak512(prepared, nonce);
    auto three = two * sha512(prepared, nonce);
    auto fourth = tiger(prepared, nonce, tiger_boxes);
    auto five = three * (fourth * ripemd160(prepared, nonce));
    auto sixth = haval(prepared, nonce);
    auto product = five * (sixth * sha256(prepared, nonce));
    if (hash_product(product) <= scan.limit && scan.covers(nonce)) scan.report(nonce);
}
