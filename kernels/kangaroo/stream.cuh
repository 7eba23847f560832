// Loads and stores of memory that is swept again and again, and may not fit the cache.
//
// Nothing is read twice in a sweep, so accesses bypass the first cache. In the second, a sweep
// would evict each line before its next use. From Ampere on, a fixed share of the addresses can
// stay there while the rest pass through.
#pragma once
#include "../common.cuh"

struct Stream {
    float cached_share;  // above 0, and at most 1

#if __CUDA_ARCH__ >= 800
    INLINE u64 policy() const {
        u64 policy;
        asm("createpolicy.fractional.L2::evict_normal.L2::evict_first.b64 %0, %1;"
            : "=l"(policy) : "f"(cached_share));
        return policy;
    }
    INLINE uint4 load(const uint4 *from) const {
        uint4 v;
        asm volatile("ld.global.cg.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                     : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                     : "l"(__cvta_generic_to_global(from)), "l"(policy()) : "memory");
        return v;
    }
    INLINE void store(uint4 *to, uint4 v) const {
        asm volatile("st.global.cg.L2::cache_hint.v4.u32 [%0], {%1, %2, %3, %4}, %5;"
                     :: "l"(__cvta_generic_to_global(to)), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w),
                        "l"(policy()) : "memory");
    }
    INLINE u32 load(const u32 *from) const {
        u32 v;
        asm volatile("ld.global.cg.L2::cache_hint.u32 %0, [%1], %2;"
                     : "=r"(v) : "l"(__cvta_generic_to_global(from)), "l"(policy()) : "memory");
        return v;
    }
    INLINE void store(u32 *to, u32 v) const {
        asm volatile("st.global.cg.L2::cache_hint.u32 [%0], %1, %2;"
                     :: "l"(__cvta_generic_to_global(to)), "r"(v), "l"(policy()) : "memory");
    }
#else
    template <typename T> INLINE T load(const T *from) const { return __ldcg(from); }
    template <typename T> INLINE void store(T *to, T v) const { __stcg(to, v); }
#endif
};
