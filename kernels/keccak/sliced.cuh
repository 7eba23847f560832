// The bit-sliced layout. A team of 16 threads hashes 32 nonces at once: bit j of every register
// belongs to nonce j, and each thread holds four neighbouring bit positions of all 25 lanes.
// Rotations become shuffles, which run beside the logic pipe: a round takes 122 of that pipe's
// instructions where the plain layout takes 180.
//
// The nonce must lie wholly in the first block.
#pragma once
#include "sponge.cuh"

constexpr int POSITIONS = 4;
constexpr int TEAM = 64 / POSITIONS;

// These three are mirrored in src/algo/keccak/gpu.rs.
constexpr int SLICED_BLOCK = 128;
constexpr int SLICE_BITS = 5;  // the nonce's lowest bits choose a bit of the registers
constexpr int RUN_BITS = 7;    // a warp counts through the next ones

constexpr int TEAMS = SLICED_BLOCK / TEAM;
constexpr int WARPS = SLICED_BLOCK / WARP;

// One thread's part of a lane.
struct __align__(16) Slice {
    u32 position[POSITIONS];
};

INLINE u32 place_in_team() { return threadIdx.x % TEAM; }

template <typename Make> INLINE Slice make_slice(Make make) {
    return {make(0), make(1), make(2), make(3)};
}

// This thread's part of a lane that is the same for all 32 nonces.
INLINE Slice slice_of(u64 lane) {
    u32 bits = lane >> POSITIONS * place_in_team();
    return make_slice([&](int i) { return -(bits >> i & 1); });
}

template <int TABLE> INLINE Slice logic(Slice a, Slice b, Slice c) {
    return make_slice([&](int i) { return logic<TABLE>(a.position[i], b.position[i], c.position[i]); });
}

INLINE Slice operator^(Slice a, Slice b) {
    return make_slice([&](int i) { return a.position[i] ^ b.position[i]; });
}

INLINE Slice rotl(Slice lane, int bits) {
    return make_slice([&](int i) {
        int from = (64 + i - bits) % 64, threads_ahead = from / POSITIONS;
        u32 word = lane.position[from % POSITIONS];
        return threads_ahead ? __shfl_sync(WHOLE_WARP, word, threadIdx.x + threads_ahead, TEAM) : word;
    });
}

template <typename Word> INLINE Word or_across_team(Word word) {
#pragma unroll
    for (int distance = 1; distance < TEAM; distance *= 2) word |= __shfl_xor_sync(WHOLE_WARP, word, distance);
    return word;
}

struct SlicedIota {
    const Slice (*constants)[TEAM];

    INLINE void operator()(Slice &lane, int round) const {
        Slice constant = constants[round][place_in_team()];
        constant.position[2] = 0;  // only positions 2^k - 1 are ever set
        lane = lane ^ constant;
    }
};

struct SlicedLayout {
    SlicedIota iota;
    const Slice (*block)[TEAM];

    INLINE Slice constant(u64 value) const { return slice_of(value); }
    INLINE Slice second_block(int lane) const { return block[lane][place_in_team()]; }
};

// Theta spreads one bit of the state over 11; rho and pi then move them.
// Returns where number `which` of those ends up, given the bit's place in the state.
constexpr u32 SPREAD = 11;
INLINE u32 spread_bit(u32 place, u32 which) {
    u32 x = place / 64 % 5, y = place / 64 / 5, z = place % 64;
    if (which < 5)
        x = (x + 1) % 5, y = which;
    else if (which < 10)
        x = (x + 4) % 5, y = which - 5, z++;
    return 64 * pi(x, y) + (z + RHO[x + 5 * y]) % 64;
}

// Reports those of the 32 nonces from `first` whose lane `top` is within the limit.
template <typename Hash> INLINE void report_finds(const Scan &scan, Slice top, Slice must_be_zero, u32 first) {
    u32 misses = 0;
#pragma unroll
    for (int i = 0; i < POSITIONS; i++) misses |= top.position[i] & must_be_zero.position[i];

    // Both teams of a warp take each turn of the loop, because it shuffles.
    for (u32 open = ~or_across_team(misses); __any_sync(WHOLE_WARP, open); open &= open - 1) {
        u32 slice = (__ffs(open) - 1) & 31, bits = 0;
#pragma unroll
        for (int i = 0; i < POSITIONS; i++) bits |= (top.position[i] >> slice & 1) << i;
        u64 value = or_across_team((u64)bits << POSITIONS * place_in_team());
        if (Hash::BIG_ENDIAN_DIGEST) value = swap_bytes(value);
        bool found = open && value <= scan.limit && scan.covers(first + slice);
        if (found && place_in_team() == 0) scan.report(first + slice);
    }
}

template <typename Hash> INLINE void scan_sliced(const Scan &scan, const Sponge &sponge) {
    __shared__ Slice round_constants[KECCAK_ROUNDS][TEAM];
    __shared__ Slice second_block[Hash::TWO_BLOCKS ? RATE_LANES : 1][TEAM];
    __shared__ u16 flips[RUN_BITS][SPREAD];
    // Each warp's state before the first chi. The steps up to there are linear, so a change in
    // one bit of the nonce flips SPREAD words; the warp counts in Gray code to change only one.
    // Its two teams take turns, since a copy for each would halve the warps that a GeForce runs.
    __shared__ Slice starts[WARPS][25][TEAM];

    u32 me = place_in_team(), team = threadIdx.x / TEAM, turn = team % 2;
    auto &start = starts[threadIdx.x / WARP];
    u32 *start_bits = &start[0][0].position[0];
    u32 run = (scan.first >> (SLICE_BITS + RUN_BITS)) + thread_in_grid() / WARP;
    u32 first = run << (SLICE_BITS + RUN_BITS);

    for (int round = team; round < KECCAK_ROUNDS; round += TEAMS)
        round_constants[round][me] = slice_of(ROUND_CONSTANTS[round]);
    for (u32 bit = team; bit < RUN_BITS && me < SPREAD; bit += TEAMS)
        flips[bit][me] = spread_bit(sponge.place_of_nonce_bit(SLICE_BITS + bit), me);
#pragma unroll
    for (int i = 0; i < 25; i++)
        if (turn == 0) start[i][me] = slice_of(sponge.lanes[i]);
    if (Hash::TWO_BLOCKS && team == 0) {
#pragma unroll
        for (int i = 0; i < RATE_LANES; i++) second_block[i][me] = slice_of(sponge.lanes[25 + i]);
    }
    __syncthreads();

    // 0xaaaaaaaa, 0xcccccccc, ... 0xffff0000 count from 0 to 31 across the slices.
    u32 bit = threadIdx.x % WARP;
    u32 word = bit < SLICE_BITS ? ~(0xffffffff / ((1u << (1 << bit)) + 1)) : -(first >> bit & 1);
    start_bits[sponge.place_of_nonce_bit(bit)] ^= word;
    __syncwarp();

    Slice state[25];
#pragma unroll
    for (int i = 0; i < 25; i++) state[i] = start[i][me];
    theta_rho_pi(state);
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 25; i++)
        if (turn == 0) start[i][me] = state[i];
    __syncwarp();

    u64 leading_zeros = scan.limit ? ~(~0ull >> __clzll(scan.limit)) : ~0ull;
    Slice must_be_zero = slice_of(Hash::BIG_ENDIAN_DIGEST ? swap_bytes(leading_zeros) : leading_zeros);
    SlicedLayout layout{{round_constants}, second_block};

#pragma unroll 1
    for (u32 pair = 0; pair < 1 << RUN_BITS; pair += 2) {
        u32 step = pair + turn;
#pragma unroll
        for (u32 whose = 0; whose < 2; whose++) {
            // Both teams read the first time, so that no register outlives the last step.
            if (turn >= whose) {
#pragma unroll
                for (int i = 0; i < 25; i++) state[i] = start[i][me];
            }
            __syncwarp();
            u32 next_change = __ffs(step + 1) - 1;
            if (turn == whose && me < SPREAD && next_change < RUN_BITS) start_bits[flips[next_change][me]] ^= ~0u;
            __syncwarp();
        }

        Slice top = squeeze<Hash, 3>(state, layout);
        report_finds<Hash>(scan, top, must_be_zero, first + ((step ^ step >> 1) << SLICE_BITS));
    }
}
