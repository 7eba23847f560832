// Unsigned integers of a fixed number of 32-bit limbs, least significant first.
#pragma once
#include "../carry.cuh"

template <int LIMBS> struct Number {
    u32 limb[LIMBS];
};

// Twice the length of `b` is open at a time, so it should be the shorter.
template <int M, int N> INLINE Number<M + N> operator*(const Number<M> &a, const Number<N> &b) {
    Columns<M + N> columns;
    columns.add_product(b.limb, a.limb);
    Number<M + N> product;
    columns.total(product.limb);
    return product;
}
