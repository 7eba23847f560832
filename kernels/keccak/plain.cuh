// The usual layout: one thread hashes one nonce. It suits chips whose shuffles are slow.
#pragma once
#include "sponge.cuh"

struct PlainLayout {
    const Sponge &sponge;
    u64 spread_nonce;  // each byte of the nonce at its place within a lane
    PlainIota iota;

    INLINE u64 with_nonce(int lane) const {
        return sponge.lanes[lane] ^ (spread_nonce & sponge.nonce_masks[lane]);
    }
    INLINE u64 constant(u64 value) const { return value; }
    INLINE u64 second_block(int lane) const { return with_nonce(25 + lane); }
};

template <typename Hash> INLINE void scan_plain(const Scan &scan, const Sponge &sponge) {
    u32 nonce = scan.first + thread_in_grid();
    PlainLayout layout{sponge, 0};
#pragma unroll
    for (u32 bit = 0; bit < 32; bit += 8)
        layout.spread_nonce |= (u64)(nonce >> bit & 0xff) << sponge.place_of_nonce_bit(bit) % 64;

    u64 state[25];
#pragma unroll
    for (int i = 0; i < 25; i++) state[i] = Hash::may_hold_nonce(i) ? layout.with_nonce(i) : sponge.lanes[i];
    theta_rho_pi(state);
    u64 top = squeeze<Hash, 3>(state, layout);
    if (Hash::BIG_ENDIAN_DIGEST) top = swap_bytes(top);
    if (top <= scan.limit && scan.covers(nonce)) scan.report(nonce);
}
