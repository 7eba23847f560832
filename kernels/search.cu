// Keccak-256 of any data, for one or two blocks from the nonce onwards. Apart from keccak.cu
// so that a short search does not wait for the driver to compile kernels it will not run.
#include "keccak/entry.cuh"

KECCAK_KERNELS(data_1, DataHash<1>)
KECCAK_KERNELS(data_2, DataHash<2>)
