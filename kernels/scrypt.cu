// scrypt with r = p = 1. One thread hashes one nonce, PBKDF2 included.
#include "scrypt/pbkdf2.cuh"
#include "scrypt/rows.cuh"
#include "scrypt/salsa.cuh"

// Mirrors `Stage` in src/algo/scrypt/gpu.rs. ROMix takes 2N steps: N that fill the rows and N
// that walk among them. A large N is spread over several launches, each a stage of those steps.
struct Stage {
    uint4 *rows;
    u32 *parked;  // the hashes' states between stages
    u32 n;
    u32 gap_bits;  // only one row in 2^gap_bits is stored
    u32 from;
    u32 to;
};

INLINE void xor_into(u32 (&x)[32], const u32 (&other)[32]) {
#pragma unroll
    for (int i = 0; i < 32; i++) x[i] ^= other[i];
}

INLINE void walk(u32 (&x)[32], const Rows &rows, const Stage &stage, u32 steps) {
#pragma unroll 1
    for (; steps; steps--) {
        u32 row[32];
        rows.load_together(x[16] & (stage.n - 1), row);
        xor_into(x, row);
        block_mix(x);
    }
}

// A missing row is rebuilt from the stored one before it. Every turn of the loop is one mix for
// every thread, whether it rebuilds or steps, so no thread waits for the longest rebuild.
INLINE void walk_with_gaps(u32 (&x)[32], const Rows &rows, const Stage &stage, u32 steps) {
    u32 row[32];
    int rebuilds = -1;
#pragma unroll 1
    while (__any_sync(WHOLE_WARP, steps)) {
        if (rebuilds < 0) {
            u32 wanted = x[16] & (stage.n - 1);
            rows.load_alone(wanted >> stage.gap_bits, row);
            rebuilds = wanted & ((1 << stage.gap_bits) - 1);
        }
        if (rebuilds == 0) xor_into(row, x);
        __syncwarp();
        block_mix(row);
        if (rebuilds-- == 0 && steps) {
            copy(x, row);
            steps--;
        }
    }
}

template <bool GAPS> INLINE void run_stage(const Scan &scan, const Header &header, const Stage &stage) {
    u32 index = thread_in_grid(), nonce = scan.first + index;
    if (index / WARP * WARP >= scan.count) return;
    u32 gap_bits = GAPS ? stage.gap_bits : 0;
    Rows rows(stage.rows, stage.n >> gap_bits);
    u32 *parked = stage.parked + index / WARP * (WARP * 32) + index % WARP;

    u32 x[32];
    if (stage.from == 0) {
        expand(x, header, nonce);
    } else {
#pragma unroll
        for (int i = 0; i < 32; i++) x[i] = parked[i * WARP];
    }

    u32 step = stage.from;
#pragma unroll 1
    for (; step < min(stage.to, stage.n); step++) {
        if (step % (1 << gap_bits) == 0) rows.store(step >> gap_bits, x);
        block_mix(x);
    }
    __syncwarp();
    if (GAPS)
        walk_with_gaps(x, rows, stage, stage.to - step);
    else
        walk(x, rows, stage, stage.to - step);

    if (stage.to < 2 * stage.n) {
#pragma unroll
        for (int i = 0; i < 32; i++) parked[i * WARP] = x[i];
    } else if (condense(x, header, nonce) <= scan.limit && scan.covers(nonce)) {
        scan.report(nonce);
    }
}

extern "C" __global__ void __launch_bounds__(SCRYPT_BLOCK, 5) scrypt(Scan scan, Header header, Stage stage) {
    run_stage<false>(scan, header, stage);
}

extern "C" __global__ void __launch_bounds__(SCRYPT_BLOCK, 4) scrypt_gaps(Scan scan, Header header, Stage stage) {
    run_stage<true>(scan, header, stage);
}
