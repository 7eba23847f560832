// The two PBKDF2-HMAC-SHA256 steps of scrypt (RFC 7914), for an 80-byte header that is both
// password and salt.
#pragma once
#include "../sha2.cuh"

struct Sha256 {
    u32 state[8];
};
struct Block {
    u32 word[16];
};

// One copy of the code serves every call: these steps are a hundredth of the work.
__device__ __noinline__ Sha256 compress(Sha256 hash, Block block) {
    sha2_compress(hash.state, block.word);
    return hash;
}

// The block that ends a message of `bytes` bytes, whose last WORDS words are `tail`.
template <int WORDS> INLINE Block last_block(const u32 *tail, u32 bytes) {
    Block block = {};
#pragma unroll
    for (int i = 0; i < WORDS; i++) block.word[i] = tail[i];
    block.word[WORDS] = 0x80000000;
    block.word[15] = 8 * bytes;
    return block;
}

// Mirrors `Header` in src/algo/scrypt/gpu.rs. Words are big-endian.
struct Header {
    Block head;
    u32 tail[3];
};

struct Hmac {
    Sha256 inner, outer;

    INLINE Hmac(const Header &header, u32 nonce) {
        Sha256 empty;
        sha2_start(empty.state);
        u32 tail[4] = {header.tail[0], header.tail[1], header.tail[2], swap_bytes(nonce)};
        Sha256 key = compress(compress(empty, header.head), last_block<4>(tail, 80));
        auto keyed = [&](u32 pad) {
            Block block;
#pragma unroll
            for (int i = 0; i < 16; i++) block.word[i] = (i < 8 ? key.state[i] : 0) ^ pad;
            return compress(empty, block);
        };
        inner = keyed(0x36363636);
        outer = keyed(0x5c5c5c5c);
    }

    INLINE Sha256 finish(Sha256 open, Block last) const {
        return compress(outer, last_block<8>(compress(open, last).state, 64 + 32));
    }
};

// Stretches the header to the 128 bytes that ROMix starts from.
INLINE void expand(u32 (&x)[32], const Header &header, u32 nonce) {
    Hmac hmac(header, nonce);
    Sha256 salted = compress(hmac.inner, header.head);
#pragma unroll
    for (u32 part = 0; part < 4; part++) {
        u32 tail[5] = {header.tail[0], header.tail[1], header.tail[2], swap_bytes(nonce), part + 1};
        Sha256 output = hmac.finish(salted, last_block<5>(tail, 64 + 80 + 4));
#pragma unroll
        for (int i = 0; i < 8; i++) x[8 * part + i] = swap_bytes(output.state[i]);
    }
}

// The top of the digest, given ROMix's result. Keying again is cheaper than holding the key's
// 16 registers all through ROMix.
INLINE u64 condense(const u32 (&x)[32], const Header &header, u32 nonce) {
    Hmac hmac(header, nonce);
    Sha256 open = hmac.inner;
#pragma unroll
    for (int half = 0; half < 2; half++) {
        Block block;
#pragma unroll
        for (int i = 0; i < 16; i++) block.word[i] = swap_bytes(x[16 * half + i]);
        open = compress(open, block);
    }
    u32 part = 1;
    return sha256_top(hmac.finish(open, last_block<1>(&part, 64 + 128 + 4)).state);
}
