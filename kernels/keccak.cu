// Keccak-256 and SHA3-256 of a block header, once, twice or three times over.
#include "keccak/entry.cuh"

KECCAK_KERNELS(header_1, HeaderHash<1>)
KECCAK_KERNELS(header_2, HeaderHash<2>)
KECCAK_KERNELS(header_3, HeaderHash<3>)
