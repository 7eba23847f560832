// Arithmetic on numbers of many 32-bit words, least significant first.
#pragma once
#include "common.cuh"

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

// A sum of 64-bit products, LENGTH words long. Those that start at even words and those that start
// at odd ones are summed apart, so that each lands on a register pair and a row is one carry chain.
template <int LENGTH> struct Columns {
    u32 sum[2][LENGTH] = {};

    // Adds the words of `a` from `from` on, times `factor`, which stands at word `shift`. That is
    // two chains, each over every other word. The one with a's last word writes the row's top word,
    // and the other's carry joins it there. Rows must come in order of `shift`: then the top word
    // is new, and cannot overflow.
    template <int N> INLINE void add_row(const u32 (&a)[N], int from, u32 factor, int shift) {
#pragma unroll
        for (int last = N - 1; last >= N - 2 && last >= from; last--) {
            int first = from + (last - from) % 2, parity = (first + shift) % 2;
#pragma unroll
            for (int i = first; i <= last; i += 2)
                mad_chain(i == first, sum[parity] + i + shift - parity, a[i], factor);
            u32 &top = sum[1 - parity][N + shift - (1 - parity)];
            if (last == N - 2) top = plus_carry(top);
        }
    }

    template <int M, int N> INLINE void add_product(const u32 (&a)[M], const u32 (&b)[N]) {
#pragma unroll
        for (int i = 0; i < N; i++) add_row(a, 0, b[i], i);
    }

    INLINE void total(u32 (&wide)[LENGTH]) const {
        wide[0] = sum[0][0];
#pragma unroll
        for (int i = 1; i < LENGTH; i++) wide[i] = add_chain(i == 1, sum[0][i], sum[1][i - 1]);
    }
};
