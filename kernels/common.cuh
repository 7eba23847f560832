// What every nonce-scanning kernel shares: the range to scan and the place for finds.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define INLINE __device__ __forceinline__

constexpr u32 WARP = 32;
constexpr u32 WHOLE_WARP = 0xffffffff;

// Mirrors `ScanArgs` in src/device/cuda/queue.rs.
struct Scan {
    u64 limit;   // a find is a digest whose most significant 64 bits are at most this
    u32 *finds;  // a count, then `slots` nonces; a larger count tells the host of overflow
    u32 slots;
    u32 first;
    u32 count;

    INLINE bool covers(u32 nonce) const { return nonce - first < count; }

    INLINE void report(u32 nonce) const {
        u32 slot = atomicAdd(finds, 1);
        if (slot < slots) finds[1 + slot] = nonce;
    }
};

INLINE u32 thread_in_grid() { return blockIdx.x * blockDim.x + threadIdx.x; }

INLINE u32 low(u64 x) { return (u32)x; }
INLINE u32 high(u64 x) { return (u32)(x >> 32); }

INLINE u64 join(u32 high, u32 low) {
    u64 joined;
    asm("mov.b64 %0, {%1, %2};" : "=l"(joined) : "r"(low), "r"(high));
    return joined;
}

INLINE u32 swap_bytes(u32 x) { return __byte_perm(x, 0, 0x0123); }
INLINE u64 swap_bytes(u64 x) { return join(swap_bytes(low(x)), swap_bytes(high(x))); }

INLINE u32 rotl(u32 x, int bits) { return __funnelshift_l(x, x, bits); }
INLINE u32 rotr(u32 x, int bits) { return __funnelshift_r(x, x, bits); }

// Two funnel shifts, given that `bits` is known at compile time.
INLINE u64 rotl(u64 x, int bits) {
    u32 top = bits < 32 ? high(x) : low(x);
    u32 bottom = bits < 32 ? low(x) : high(x);
    if (bits % 32 == 0) return join(top, bottom);
    return join(__funnelshift_l(bottom, top, bits), __funnelshift_l(top, bottom, bits));
}
INLINE u64 rotr(u64 x, int bits) { return rotl(x, (64 - bits) % 64); }

// Any function of three inputs in one instruction. The compiler often misses these: it shares
// a two-input part between several uses, and so spends one instruction more.
// TABLE is the function written over A, B and C.
constexpr int A = 0xf0, B = 0xcc, C = 0xaa;
template <int TABLE> INLINE u32 logic(u32 a, u32 b, u32 c) {
    u32 result;
    asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(result) : "r"(a), "r"(b), "r"(c), "n"(TABLE & 0xff));
    return result;
}
template <int TABLE> INLINE u64 logic(u64 a, u64 b, u64 c) {
    return join(logic<TABLE>(high(a), high(b), high(c)), logic<TABLE>(low(a), low(b), low(c)));
}

template <typename Word> INLINE Word xor3(Word a, Word b, Word c) {
    return logic<A ^ B ^ C>(a, b, c);
}
template <typename Word> INLINE Word choose(Word selector, Word if_set, Word if_clear) {
    return logic<(A & B) | (~A & C)>(selector, if_set, if_clear);
}

template <typename T, int N> INLINE void copy(T (&to)[N], const T (&from)[N]) {
#pragma unroll
    for (int i = 0; i < N; i++) to[i] = from[i];
}

// How most compression functions end.
template <typename Word, int N> INLINE void feed_forward(Word (&state)[N], const Word (&working)[N]) {
#pragma unroll
    for (int i = 0; i < N; i++) state[i] += working[i];
}

// Not `const`, so that the compiler cannot see through `add`.
__constant__ u32 ONE = 1;

// Hashes are bound by the pipe that runs logic, shifts and additions. From Volta on, the
// multiplier runs beside that pipe at the same rate, so it can take the additions.
INLINE u32 add(u32 a, u32 b) {
#if __CUDA_ARCH__ >= 700
    u32 sum;
    asm("mad.lo.u32 %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(ONE), "r"(b));
    return sum;
#else
    return a + b;
#endif
}
INLINE u64 add(u64 a, u64 b) { return a + b; }
