// What the Keccak kernels hash, whichever way they lay the state out.
#pragma once
#include "permutation.cuh"

constexpr int RATE_LANES = 17;

// Mirrors `Sponge` in src/algo/keccak/sponge.rs.
struct Sponge {
    // The state with the nonce's block absorbed, then the block after it, if there is one.
    u64 lanes[25 + RATE_LANES];
    u64 nonce_masks[25 + RATE_LANES];  // the bits of `lanes` that hold the nonce, all zero there
    u64 nonce_bytes;                   // 16 bits for each byte of the nonce: its place in `lanes`

    INLINE u32 place_of_nonce_bit(u32 bit) const {
        return (nonce_bytes >> bit / 8 * 16 & 0xffff) * 8 + bit % 8;
    }
};

// An 80-byte header, hashed PASSES times over. The digest is a little-endian number.
template <int PASSES> struct HeaderHash {
    static constexpr int PERMUTATIONS = PASSES;
    static constexpr bool TWO_BLOCKS = false;
    static constexpr bool BIG_ENDIAN_DIGEST = false;
    static INLINE bool may_hold_nonce(int lane) { return lane == 9; }
};

// BLOCKS blocks with the nonce anywhere in them. The digest is a big-endian number.
template <int BLOCKS> struct DataHash {
    static constexpr int PERMUTATIONS = BLOCKS;
    static constexpr bool TWO_BLOCKS = BLOCKS == 2;
    static constexpr bool BIG_ENDIAN_DIGEST = true;
    static INLINE bool may_hold_nonce(int lane) { return lane < RATE_LANES || lane >= 25; }
};

// Runs the sponge from its first chi, and returns the digest's most significant lane.
// `layout` supplies iota, constants and the second block in its own form.
template <typename Hash, int UNROLL, typename Lane, typename Layout>
INLINE Lane squeeze(Lane (&state)[25], const Layout &layout) {
#pragma unroll 1
    for (int done = 1;; done++) {
        permute_from_chi<UNROLL>(state, layout.iota);
        if (done == Hash::PERMUTATIONS) return state[Hash::BIG_ENDIAN_DIGEST ? 0 : 3];
        if constexpr (Hash::TWO_BLOCKS) {
#pragma unroll
            for (int i = 0; i < RATE_LANES; i++) state[i] = state[i] ^ layout.second_block(i);
        } else {
            // The digest stays in lanes 0 to 3 as the next message, with SHA-3's padding.
#pragma unroll
            for (int i = 4; i < 25; i++)
                state[i] = layout.constant(i == 4 ? 0x06 : i == RATE_LANES - 1 ? 1ull << 63 : 0);
        }
        theta_rho_pi(state);
    }
}
