// Unsigned integers of a fixed number of 32-bit limbs, least significant first.
#pragma once
#include "../common.cuh"

template <int LIMBS> struct Number {
    u32 limb[LIMBS];
};

// Column by column, so that only three words of the sum are open at a time and the factors'
// registers come free as the product's fill.
template <int M, int N> INLINE Number<M + N> operator*(const Number<M> &a, const Number<N> &b) {
    Number<M + N> product;
    u32 sum_low = 0, sum_high = 0;
#pragma unroll
    for (int column = 0; column < M + N; column++) {
        u32 carries = 0;
#pragma unroll
        for (int j = 0; j < N; j++) {
            if (j > column || column - j >= M) continue;
            asm("mad.lo.cc.u32 %0, %3, %4, %0; madc.hi.cc.u32 %1, %3, %4, %1; addc.u32 %2, %2, 0;"
                : "+r"(sum_low), "+r"(sum_high), "+r"(carries)
                : "r"(a.limb[column - j]), "r"(b.limb[j]));
        }
        // The sum lives in a pair of registers. Without a copy, every limb would keep a pair.
        product.limb[column] = add(sum_low, 0u);
        sum_low = sum_high;
        sum_high = carries;
    }
    return product;
}

// The number of bytes up to the last one that is not zero.
template <int LIMBS> INLINE u32 byte_length(const Number<LIMBS> &number) {
    u32 top_index = 0, top = 0;
#pragma unroll
    for (int i = 0; i < LIMBS; i++)
        if (number.limb[i]) top_index = i, top = number.limb[i];
    return 4 * top_index + 4 - __clz(top) / 8;
}
