// The rows that ROMix stores and reads back: 128 bytes for each step of each hash.
#pragma once
#include "../common.cuh"

constexpr int SCRYPT_BLOCK = 128;  // mirrored in src/algo/scrypt/gpu.rs
constexpr int CHUNKS = 8;          // 16-byte pieces of a row

// A warp's rows. Those of one step lie together, so that the warp writes 4 KiB in one piece.
// Memory is fastest when eight neighbouring threads move one row, so rows change hands in a
// tile of shared memory. A spare chunk after each row there keeps the banks apart.
class Rows {
    static constexpr int TILE_ROW = CHUNKS + 1;
    static constexpr int ROWS_PER_MOVE = WARP / CHUNKS;
    uint4 *memory, *tile;
    u32 lane;

    INLINE uint4 *own_in_tile() const { return tile + lane * TILE_ROW; }
    INLINE uint4 *moved_in_tile(int move) const {
        return tile + move * ROWS_PER_MOVE * TILE_ROW + lane + lane / CHUNKS;
    }
    INLINE uint4 *step(u32 row) const { return memory + (u64)row * (WARP * CHUNKS); }

    static INLINE void unpack(u32 (&x)[32], int chunk, uint4 words) {
        x[4 * chunk] = words.x, x[4 * chunk + 1] = words.y;
        x[4 * chunk + 2] = words.z, x[4 * chunk + 3] = words.w;
    }

public:
    INLINE Rows(uint4 *all, u32 rows_per_hash) {
        __shared__ uint4 tiles[SCRYPT_BLOCK / WARP][WARP * TILE_ROW];
        memory = all + (u64)(thread_in_grid() / WARP) * rows_per_hash * (WARP * CHUNKS);
        tile = tiles[threadIdx.x / WARP];
        lane = threadIdx.x % WARP;
    }

    // The whole warp stores the same row of its hashes.
    INLINE void store(u32 row, const u32 (&x)[32]) const {
        __syncwarp();
#pragma unroll
        for (int i = 0; i < CHUNKS; i++)
            own_in_tile()[i] = make_uint4(x[4 * i], x[4 * i + 1], x[4 * i + 2], x[4 * i + 3]);
        __syncwarp();
#pragma unroll
        for (int move = 0; move < CHUNKS; move++) __stcg(step(row) + move * WARP + lane, *moved_in_tile(move));
    }

    // The whole warp loads, each thread a row of its own choosing.
    INLINE void load_together(u32 row, u32 (&x)[32]) const {
        __syncwarp();
#pragma unroll
        for (int move = 0; move < CHUNKS; move++) {
            u32 wanted = __shfl_sync(WHOLE_WARP, row, move * ROWS_PER_MOVE + lane / CHUNKS);
            const uint4 *chunk = step(wanted) + move * WARP + lane;
#if __CUDA_ARCH__ >= 800
            // Straight to shared memory: less power, and the card runs at its power limit.
            u32 destination = __cvta_generic_to_shared(moved_in_tile(move));
            asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(destination), "l"(chunk)
                         : "memory");
#else
            *moved_in_tile(move) = __ldcg(chunk);
#endif
        }
#if __CUDA_ARCH__ >= 800
        asm volatile("cp.async.wait_all;" ::: "memory");
#endif
        __syncwarp();
#pragma unroll
        for (int i = 0; i < CHUNKS; i++) unpack(x, i, own_in_tile()[i]);
    }

    // One thread loads, whatever the others are doing.
    INLINE void load_alone(u32 row, u32 (&x)[32]) const {
#pragma unroll
        for (int i = 0; i < CHUNKS; i++) unpack(x, i, step(row)[lane * CHUNKS + i]);
    }
};
