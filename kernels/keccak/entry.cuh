// Declares NAME_plain and NAME_sliced. The host times both and keeps the faster.
#pragma once
#include "plain.cuh"
#include "sliced.cuh"

#define KECCAK_KERNELS(NAME, HASH)                                                               \
    extern "C" __global__ void NAME##_plain(Scan scan, Sponge sponge) {                          \
        scan_plain<HASH>(scan, sponge);                                                          \
    }                                                                                            \
    extern "C" __global__ void __launch_bounds__(SLICED_BLOCK, 3)                                \
        NAME##_sliced(Scan scan, Sponge sponge) {                                                \
        scan_sliced<HASH>(scan, sponge);                                                         \
    }
