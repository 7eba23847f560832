// How the walkers lie in memory.
#pragma once
#include "jumps.cuh"
#include "stream.cuh"

constexpr u32 THREADS = 256;

// One field element for each thread, laid out so that a warp's accesses are contiguous.
struct Plane {
    uint4 lows[THREADS], highs[THREADS];
};

struct Row {
    Plane x, y;
    Plane before;  // the product of the denominators that the last pass met before this one
};

// Apart from the row, because the host reads these whole.
struct Trails {
    u32 travel[Distance::WORDS][THREADS];  // since the walker was placed
    u32 moves[THREADS];
};

struct Walker {
    Point at;
    Field before;
    u32 moves;
};

struct Status {
    u32 sightings;
    u32 degenerate;  // a denominator was zero, and the host must place the herd again
};

// A thread loads only its own column.
struct Herd {
    Row *rows;
    Trails *trails;
    Status *status;
    Stream memory;

    INLINE Field load(const Plane &plane) const {
        return Field::of(memory.load(plane.lows + threadIdx.x), memory.load(plane.highs + threadIdx.x));
    }
    INLINE void store(Plane &plane, u32 column, const Field &a) const {
        memory.store(plane.lows + column, a.low_half());
        memory.store(plane.highs + column, a.high_half());
    }

    INLINE u32 load_moves(u32 row) const { return memory.load(trails[row].moves + threadIdx.x); }
    INLINE Walker load(u32 row) const {
        return {{load(rows[row].x), load(rows[row].y)}, load(rows[row].before), load_moves(row)};
    }
    INLINE void store(u32 row, u32 column, const Point &at, u32 moves) const {
        store(rows[row].x, column, at.x), store(rows[row].y, column, at.y);
        memory.store(trails[row].moves + column, moves);
    }

    INLINE Distance load_travel(u32 row) const {
        Distance travel;
#pragma unroll
        for (int i = 0; i < Distance::WORDS; i++) travel.word[i] = memory.load(trails[row].travel[i] + threadIdx.x);
        return travel;
    }
    INLINE void store_travel(u32 row, u32 column, const Distance &travel) const {
#pragma unroll
        for (int i = 0; i < Distance::WORDS; i++) memory.store(trails[row].travel[i] + column, travel.word[i]);
    }
};
