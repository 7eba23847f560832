// Keccak-f[1600] (FIPS 202), over any type that holds one 64-bit lane of the state.
#pragma once
#include "../common.cuh"

constexpr int KECCAK_ROUNDS = 24;

__constant__ const u64 ROUND_CONSTANTS[KECCAK_ROUNDS] = {
    0x0000000000000001, 0x0000000000008082, 0x800000000000808a, 0x8000000080008000,
    0x000000000000808b, 0x0000000080000001, 0x8000000080008081, 0x8000000000008009,
    0x000000000000008a, 0x0000000000000088, 0x0000000080008009, 0x000000008000000a,
    0x000000008000808b, 0x800000000000008b, 0x8000000000008089, 0x8000000000008003,
    0x8000000000008002, 0x8000000000000080, 0x000000000000800a, 0x800000008000000a,
    0x8000000080008081, 0x8000000000008080, 0x0000000080000001, 0x8000000080008008,
};

// How far rho rotates each lane, and where pi then puts it. Lane (x, y) has index x + 5y.
__device__ const u8 RHO[25] = {0,  1,  62, 28, 27, 36, 44, 6,  55, 20, 3,  10, 43,
                               25, 39, 41, 45, 15, 21, 8,  18, 2,  61, 56, 14};
INLINE int pi(int x, int y) { return y + 5 * ((2 * x + 3 * y) % 5); }

// The first half of theta.
template <typename Lane> struct Parity {
    Lane column[5], rotated[5];

    INLINE Parity(const Lane (&state)[25]) {
#pragma unroll
        for (int x = 0; x < 5; x++) {
            column[x] = xor3(xor3(state[x], state[x + 5], state[x + 10]), state[x + 15], state[x + 20]);
            rotated[x] = rotl(column[x], 1);
        }
    }
};

// Lanes are made in the order that chi reads them.
template <typename Lane> INLINE void theta_rho_pi(Lane (&state)[25], const Parity<Lane> &parity) {
    Lane moved[25];
#pragma unroll
    for (int to = 0; to < 25; to++) {
        int y = to % 5, x = (y + 3 * (to / 5)) % 5;
        Lane mixed = xor3(state[x + 5 * y], parity.column[(x + 4) % 5], parity.rotated[(x + 1) % 5]);
        moved[to] = rotl(mixed, RHO[x + 5 * y]);
    }
    copy(state, moved);
}

template <typename Lane> INLINE void theta_rho_pi(Lane (&state)[25]) {
    theta_rho_pi(state, Parity<Lane>(state));
}

template <typename Lane> INLINE void chi(Lane (&state)[25]) {
#pragma unroll
    for (int y = 0; y < 25; y += 5) {
        Lane row[5];
#pragma unroll
        for (int x = 0; x < 5; x++) row[x] = state[y + x];
#pragma unroll
        for (int x = 0; x < 5; x++)
            state[y + x] = logic<A ^ (~B & C)>(row[x], row[(x + 1) % 5], row[(x + 2) % 5]);
    }
}

// The permutation from the first round's chi onwards, for callers that hoist the linear steps
// before it. The last round stands outside the loop, so that lanes nobody reads cost nothing.
// The loop turns just after the parities: the compiler cannot overlap work across that point,
// and it is where the fewest shuffles are under way (4% faster than turning after pi).
template <int UNROLL, typename Lane, typename Iota>
INLINE void permute_from_chi(Lane (&state)[25], const Iota &iota) {
    chi(state);
    iota(state[0], 0);
    Parity<Lane> parity(state);
#pragma unroll UNROLL
    for (int round = 1; round < KECCAK_ROUNDS - 1; round++) {
        theta_rho_pi(state, parity);
        chi(state);
        iota(state[0], round);
        parity = Parity<Lane>(state);
    }
    theta_rho_pi(state, parity);
    chi(state);
    iota(state[0], KECCAK_ROUNDS - 1);
}

struct PlainIota {
    INLINE void operator()(u64 &lane, int round) const { lane ^= ROUND_CONSTANTS[round]; }
};
