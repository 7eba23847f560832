// Kangaroo walks on secp256k1. src/puzzle/walk.rs defines the walk, and this follows it bit for
// bit. The structures that the host fills or reads are mirrored in src/puzzle/herd/gpu.rs.
//
// A thread moves one walker in each of its block's rows. A step needs one inverse for each
// walker, and all of them come from a single inversion of their product (Montgomery's trick).
// That takes a pass up the rows to multiply and a pass down to divide. Here the pass down also
// multiplies for the next step, which then runs the other way, so a step reads a walker once.
#include "kangaroo/inverse.cuh"
#include "kangaroo/stream.cuh"

constexpr u32 THREADS = 256;
constexpr u32 JUMPS = 512;

// A move is a jump's index, then a bit that is set to jump backwards.
constexpr u32 MOVE_BITS = 10;
constexpr u32 MOVE_MASK = (1 << MOVE_BITS) - 1;
constexpr u32 EACH_MOVE = 1 | 1 << MOVE_BITS | 1 << 2 * MOVE_BITS;

struct Point {
    Field x, y;
};

// One field element for each thread, laid out so that a warp's accesses are contiguous.
struct Plane {
    uint4 lows[THREADS], highs[THREADS];
};

struct Row {
    Plane x, y;
    Plane before;  // the product of the denominators that the last pass met before this one
};

// The distance covered since the walker was placed, signed, and its latest three moves. The
// lowest move is the one it makes next.
struct alignas(16) Trail {
    u32 travel[3], moves;
};

struct Walker {
    Point at;
    Field before;
    Trail trail;
};

struct Status {
    u32 sightings;
    u32 degenerate;  // a denominator was zero, and the host must place the herd again
};

struct Herd {
    Row *rows;
    Trail *trails;
    Status *status;
    Stream memory;

    INLINE Field load(const Plane &plane) const {
        return Field::of(memory.load(plane.lows + threadIdx.x), memory.load(plane.highs + threadIdx.x));
    }
    INLINE void store(Plane &plane, u32 column, const Field &a) const {
        memory.store(plane.lows + column, a.low_half());
        memory.store(plane.highs + column, a.high_half());
    }

    INLINE Walker load(u32 row) const {
        uint4 t = memory.load((const uint4 *)trails + row * THREADS + threadIdx.x);
        return {{load(rows[row].x), load(rows[row].y)}, load(rows[row].before), {{t.x, t.y, t.z}, t.w}};
    }
    INLINE void store(u32 row, u32 column, const Point &at, const Trail &t) const {
        store(rows[row].x, column, at.x), store(rows[row].y, column, at.y);
        uint4 trail = {t.travel[0], t.travel[1], t.travel[2], t.moves};
        memory.store((uint4 *)trails + row * THREADS + column, trail);
    }
};

// a + b, given the inverse of a.x - b.x.
INLINE Point add(const Point &a, const Point &b, const Field &inverse) {
    Field slope = (a.y - b.y) * inverse;
    Field x = square(slope) - a.x - b.x;
    return {x, slope * (a.x - x) - a.y};
}

INLINE u32 natural_move(const Point &at) { return (at.x.word[0] * 2 + at.y.word[0] % 2) & MOVE_MASK; }

// Appends the move to make from `at`, passing over any that would undo one of the last three.
INLINE u32 with_next_move(u32 moves, const Point &at) {
    for (u32 move = natural_move(at);; move = (move + 2) & MOVE_MASK) {
        u32 differences = moves ^ (move ^ 1) * EACH_MOVE;
        bool any_zero = (differences - EACH_MOVE) & ~differences & EACH_MOVE << (MOVE_BITS - 1);
        if (!any_zero) return moves << MOVE_BITS | move;
    }
}

struct Jump {
    Point point;
    u32 distance[3];
};

struct JumpTable {
    uint4 x_lows[JUMPS], x_highs[JUMPS], y_lows[JUMPS], y_highs[JUMPS];
    uint2 distance_lows[JUMPS];
    u32 distance_highs[JUMPS];

    INLINE void fill(const Jump *jumps) {
        for (u32 i = threadIdx.x; i < JUMPS; i += THREADS) {
            Jump jump = jumps[i];
            x_lows[i] = jump.point.x.low_half(), x_highs[i] = jump.point.x.high_half();
            y_lows[i] = jump.point.y.low_half(), y_highs[i] = jump.point.y.high_half();
            distance_lows[i] = {jump.distance[0], jump.distance[1]};
            distance_highs[i] = jump.distance[2];
        }
        __syncthreads();
    }

    INLINE static u32 index(u32 moves) { return (moves & MOVE_MASK) / 2; }
    INLINE static u32 backwards(u32 moves) { return -(moves & 1); }

    INLINE Field x(u32 moves) const { return Field::of(x_lows[index(moves)], x_highs[index(moves)]); }
    INLINE Point point(u32 moves) const {
        Field y = Field::of(y_lows[index(moves)], y_highs[index(moves)]);
        return {x(moves), negate_if(y, backwards(moves))};
    }

    // Subtracting is adding the complement, with a carry in.
    INLINE void add_distance(Trail &trail) const {
        u32 i = index(trail.moves), flip = backwards(trail.moves);
        u32 distance[3] = {distance_lows[i].x ^ flip, distance_lows[i].y ^ flip, distance_highs[i] ^ flip};
        add_chain(true, flip, flip);
#pragma unroll
        for (int w = 0; w < 3; w++) trail.travel[w] = add_chain(false, trail.travel[w], distance[w]);
    }
};

// A distinguished point.
struct alignas(16) Sighting {
    u32 walker, travel[3];
    u64 tag, top;
};

// Takes each block through its `steps_left`. Once more than `room` sightings wait, blocks stop
// early for the host to fetch them; the buffer holds one more for every walker, so none is lost.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
walk(Herd herd, u32 rows, const Jump *jumps, u32 *steps_left, Sighting *sightings, u32 room,
     u64 top_limit) {
    __shared__ JumpTable table;
    __shared__ InverseTree<THREADS> tree;
    u32 steps = steps_left[blockIdx.x];
    table.fill(jumps);

    u32 row = blockIdx.x * rows;
    Field product = Field::one();
#pragma unroll 1
    for (u32 left = rows; left > 0; left--, row++) {
        u32 moves = herd.trails[row * THREADS + threadIdx.x].moves;
        herd.store(herd.rows[row].before, threadIdx.x, product);
        product = product * (herd.load(herd.rows[row].x) - table.x(moves));
    }

    for (int direction = -1; steps > 0; steps--, direction = -direction) {
        const volatile Status *status = herd.status;
        if (__syncthreads_or(threadIdx.x == 0 && status->sightings > room)) break;
        row += direction;
        Walker next = herd.load(row);
        Field inverse = tree.invert(product, steps + blockIdx.x);
        if (inverse.is_zero()) {
            herd.status->degenerate = 1;
            break;
        }

        product = Field::one();
#pragma unroll 1
        for (u32 left = rows; left > 0; left--, row += direction) {
            Point from = next.at;
            Trail trail = next.trail;
            Point jump = table.point(trail.moves);
            Field own_inverse = inverse;
            if (left > 1) {
                own_inverse = inverse * next.before;
                next = herd.load(row + direction);  // it arrives during the arithmetic below
                inverse = inverse * (from.x - jump.x);
            }
            Point at = add(from, jump, own_inverse);
            table.add_distance(trail);
            trail.moves = with_next_move(trail.moves, at);
            herd.store(row, threadIdx.x, at, trail);
            herd.store(herd.rows[row].before, threadIdx.x, product);

            u64 top = join(at.x.word[7], at.x.word[6]);
            if (top <= top_limit)
                sightings[atomicAdd(&herd.status->sightings, 1)] = {
                    row * THREADS + threadIdx.x,
                    {trail.travel[0], trail.travel[1], trail.travel[2]},
                    join(at.x.word[3], at.x.word[2]),
                    top};

            Field denominator = at.x - table.x(trail.moves);
            product = left == rows ? denominator : product * denominator;
        }
    }
    if (threadIdx.x == 0) steps_left[blockIdx.x] = steps;
}

struct Start {
    u32 walker;
    u8 kind, digits[23];
};

// Puts each walker at its kind's base plus, for each digit, that entry of a table of 256.
extern "C" __global__ void __launch_bounds__(THREADS)
place(Herd herd, const Point *bases, const Point *tables, u32 digits, const Start *starts, u32 count) {
    __shared__ InverseTree<THREADS> tree;
    // Spare threads repeat the last start, because the whole block takes part in an inversion.
    const Start &start = starts[min(thread_in_grid(), count - 1)];
    Point at = bases[start.kind];
    for (u32 i = 0; i < digits; i++) {
        Point entry = tables[256 * i + start.digits[i]];
        Field inverse = tree.invert(at.x - entry.x, i);
        if (inverse.is_zero()) herd.status->degenerate = 1;
        at = add(at, entry, inverse);
    }
    if (thread_in_grid() < count)
        herd.store(start.walker / THREADS, start.walker % THREADS, at, {{}, natural_move(at) * EACH_MOVE});
}
