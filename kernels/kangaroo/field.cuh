// Arithmetic modulo secp256k1's prime p = 2^256 - 2^32 - 977, in eight 32-bit words.
//
// Operands are coordinates of pseudo-random points, so two shortcuts are safe: a result is never
// compared with p (it is p or more once in 2^224), and the last carry of a reduction stops where
// it would travel on less than once in 2^90.
#pragma once
#include "../common.cuh"

constexpr int WORDS = 8;

// 2^256 = 2^32 + FOLD (mod p).
constexpr u32 FOLD = 977;

struct Field {
    u32 word[WORDS];

    INLINE static Field one() { return {{1}}; }

    INLINE static Field of(uint4 low, uint4 high) {
        return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
    }
    INLINE uint4 low_half() const { return {word[0], word[1], word[2], word[3]}; }
    INLINE uint4 high_half() const { return {word[4], word[5], word[6], word[7]}; }

    INLINE bool is_zero() const {
        u32 any = 0;
#pragma unroll
        for (int i = 0; i < WORDS; i++) any |= word[i];
        return any == 0;
    }
};

// The carry flag links each of these to the next, so they are volatile to keep their order.
// A chain opens with `first` set.
INLINE u32 add_chain(bool first, u32 a, u32 b) {
    if (first) asm volatile("add.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
    else asm volatile("addc.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}
INLINE u32 sub_chain(bool first, u32 a, u32 b) {
    if (first) asm volatile("sub.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
    else asm volatile("subc.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}
INLINE u32 plus_carry(u32 a) {
    asm volatile("addc.u32 %0, %0, 0;" : "+r"(a));
    return a;
}
INLINE u32 borrow_mask() {
    u32 mask;
    asm volatile("subc.u32 %0, 0, 0;" : "=r"(mask));
    return mask;
}
// sum[0..2] += a * b. The pair of instructions becomes one wide multiply.
INLINE void mad_chain(bool first, u32 *sum, u32 a, u32 b) {
    if (first)
        asm volatile("mad.lo.cc.u32 %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;"
                     : "+r"(sum[0]), "+r"(sum[1]) : "r"(a), "r"(b));
    else
        asm volatile("madc.lo.cc.u32 %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;"
                     : "+r"(sum[0]), "+r"(sum[1]) : "r"(a), "r"(b));
}

// A sum of 64-bit products. Those that start at even words and those that start at odd ones
// are summed apart, so that each lands on a register pair and a row is one carry chain.
struct Columns {
    u32 sum[2][2 * WORDS + 1] = {};
    int reached[2] = {};  // words written so far; known at compile time

    // Adds a[from], a[from + 2], ... times `factor`, which stands at word `shift`.
    INLINE void add_row(const u32 *a, int from, u32 factor, int shift) {
        int parity = (from + shift) % 2, at = from + shift - parity;
        u32 *column = sum[parity];
        bool may_carry = false;
#pragma unroll
        for (int i = from; i < WORDS; i += 2, at += 2) {
            if (may_carry || at < reached[parity]) {
                mad_chain(!may_carry, column + at, a[i], factor);
            } else {
                u64 product = (u64)a[i] * factor;
                column[at] = low(product), column[at + 1] = high(product);
            }
            may_carry = at + 1 < reached[parity];
        }
        if (may_carry) column[at] = plus_carry(column[at]), at++;
        if (from < WORDS && at > reached[parity]) reached[parity] = at;
    }

    INLINE void total(u32 (&wide)[2 * WORDS]) const {
        wide[0] = sum[0][0];
#pragma unroll
        for (int i = 1; i < 2 * WORDS; i++) wide[i] = add_chain(i == 1, sum[0][i], sum[1][i - 1]);
    }
};

// r + top * 2^256, for top below 2^34.
INLINE Field fold_top(Field r, u32 top_low, u32 top_high) {
    u64 product = (u64)top_low * FOLD + join(top_high * FOLD, 0);
    u32 folded[3] = {low(product)};
    folded[1] = add_chain(true, high(product), top_low);
    folded[2] = plus_carry(top_high);
#pragma unroll
    for (int i = 0; i < 5; i++) r.word[i] = add_chain(i == 0, r.word[i], i < 3 ? folded[i] : 0);
    return r;
}

INLINE Field reduce(u32 (&wide)[2 * WORDS]) {
    const u32 *upper = wide + WORDS;
    // The odd column starts as the upper half itself, which is its product with 2^32.
    u32 even[WORDS], odd[WORDS];
#pragma unroll
    for (int i = 0; i < WORDS; i++) even[i] = wide[i], odd[i] = upper[i];
#pragma unroll
    for (int i = 0; i < WORDS; i += 2) mad_chain(i == 0, even + i, upper[i], FOLD);
    u32 top_low = plus_carry(0);
#pragma unroll
    for (int i = 0; i < WORDS; i += 2) mad_chain(i == 0, odd + i, upper[i + 1], FOLD);
    u32 top_high = plus_carry(0);

    Field r = {{even[0]}};
#pragma unroll
    for (int i = 1; i < WORDS; i++) r.word[i] = add_chain(i == 1, even[i], odd[i - 1]);
    top_low = add_chain(false, top_low, odd[WORDS - 1]);
    return fold_top(r, top_low, plus_carry(top_high));
}

INLINE Field operator*(const Field &a, const Field &b) {
    Columns columns;
#pragma unroll
    for (int i = 0; i < WORDS; i++) {
        columns.add_row(a.word, 0, b.word[i], i);
        columns.add_row(a.word, 1, b.word[i], i);
    }
    u32 wide[2 * WORDS];
    columns.total(wide);
    return reduce(wide);
}

// Each cross product once, doubled: 36 multiplies for 64.
INLINE Field square(const Field &a) {
    Columns columns;
#pragma unroll
    for (int i = 0; i < WORDS - 1; i++) {
        columns.add_row(a.word, i + 1, a.word[i], i);
        columns.add_row(a.word, i + 2, a.word[i], i);
    }
    u32 wide[2 * WORDS];
    columns.total(wide);
#pragma unroll
    for (int i = 2 * WORDS - 1; i > 0; i--) wide[i] = __funnelshift_l(wide[i - 1], wide[i], 1);
#pragma unroll
    for (int i = 0; i < WORDS; i++) mad_chain(i == 0, wide + 2 * i, a.word[i], a.word[i]);
    return reduce(wide);
}

// Subtracts 2^32 + `low_word` where `mask` is all ones.
INLINE Field lower_if(Field a, u32 mask, u32 low_word) {
    u32 amount[4] = {mask & low_word, mask & 1};
#pragma unroll
    for (int i = 0; i < 4; i++) a.word[i] = sub_chain(i == 0, a.word[i], amount[i]);
    return a;
}

INLINE Field operator-(Field a, const Field &b) {
#pragma unroll
    for (int i = 0; i < WORDS; i++) a.word[i] = sub_chain(i == 0, a.word[i], b.word[i]);
    return lower_if(a, borrow_mask(), FOLD);
}

// p - a is the complement of a, less 2^32 + 976.
INLINE Field negate_if(Field a, u32 mask) {
#pragma unroll
    for (int i = 0; i < WORDS; i++) a.word[i] ^= mask;
    return lower_if(a, mask, FOLD - 1);
}
