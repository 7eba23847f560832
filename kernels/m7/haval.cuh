// The steps of HAVAL with five passes (Zheng, Pieprzyk and Seberry, 1992).
#pragma once
#include "../common.cuh"

constexpr int HAVAL_STEPS = 160;

// For each pass, the registers that serve as x6 to x0: a hex digit each.
__device__ const u32 HAVAL_WIRING[5] = {0x3410526, 0x6210345, 0x2604315, 0x1532046, 0x2506431};

INLINE u32 and_xor(u32 a, u32 b, u32 c) { return logic<(A & B) ^ C>(a, b, c); }
INLINE u32 and_not_xor(u32 a, u32 b, u32 c) { return logic<(A & ~B) ^ C>(a, b, c); }

// The five boolean functions, factored to need few three-input instructions.
INLINE u32 haval_function(int pass, const u32 (&r)[8]) {
    auto x = [&](int i) { return r[HAVAL_WIRING[pass] >> 4 * i & 7]; };
    u32 x0 = x(0), x1 = x(1), x2 = x(2), x3 = x(3), x4 = x(4), x5 = x(5), x6 = x(6);
    switch (pass) {
    case 0: return and_xor(x3, x6, and_xor(x2, x5, choose(x1, x4, x0)));
    case 1: {
        u32 chosen = choose(x2, and_not_xor(x1, x3, x6), and_xor(x4, x5, x0));
        return and_xor(x1, x4, and_xor(x3, x5, chosen));
    }
    case 2: return and_xor(x1, x4, and_xor(x2, x5, choose(x3, and_xor(x1, x2, x6), x0)));
    case 3: {
        u32 chosen = choose(x4, logic<(A | B) ^ C>(x3, x6, and_not_xor(x5, x2, x1)), x0);
        return and_xor(x2, x6, and_xor(x3, and_xor(x1, x2, x5 ^ x6), chosen));
    }
    default: {
        u32 masked = logic<A & ~(B ^ C)>(x0, logic<A & B & C>(x1, x2, x3), x5);
        return and_xor(x1, x4, and_xor(x2, x5, and_xor(x3, x6, masked)));
    }
    }
}

// `input` is the step's word of the block plus its constant.
INLINE void haval_step(u32 (&r)[8], int step, u32 input) {
    // A rotation and the addition after it are one instruction.
    u32 next = rotr(r[7], 11) + input;
    asm("" : "+r"(next));
    next += rotr(haval_function(step / 32, r), 7);
#pragma unroll
    for (int i = 7; i > 0; i--) r[i] = r[i - 1];
    r[0] = next;
}
