//! Real blocks and published test values, each with its source.

use crate::algo::KnownAnswer;

pub const ANSWERS: &[KnownAnswer] = &[
    // pallas1/Cryptonite src/chainparams.cpp
    KnownAnswer {
        name: "cryptonite-genesis",
        header: "00000000000000000000000000000000000000000000000000000000000000006736bf33\
                 25d1c7d40c9e9fbb2894ea7d5a195fc9a05de9ea15d62e697ed4ab9d07d589e6cc0735cb\
                 2d341b4c7dd427a3fd13f08b4c8e35e7f7ec0d7ecd1f66ac90a0d5530000000000000000\
                 00000000b9b10f3e000000000100",
        digest: "aac57189fffa4230906a658b4b889766d9d26e1cc9536eac29c4cc60a4090000",
    },
    // Computed with the node's code
    KnownAnswer {
        name: "product-300-bytes-nonce-00000003",
        header: "00000000000000000000000000000000000000000000000000000000000000006736bf33\
                 25d1c7d40c9e9fbb2894ea7d5a195fc9a05de9ea15d62e697ed4ab9d07d589e6cc0735cb\
                 2d341b4c7dd427a3fd13f08b4c8e35e7f7ec0d7ecd1f66ac90a0d5530000000000000000\
                 00000000b9b10f3e030000000100",
        digest: "d6d31041da536d25ad05f727980a67132dcbb60b90c40485f4c2d87185e926eb",
    },
    // Computed with the node's code
    KnownAnswer {
        name: "product-298-bytes-nonce-0000000b",
        header: "00000000000000000000000000000000000000000000000000000000000000006736bf33\
                 25d1c7d40c9e9fbb2894ea7d5a195fc9a05de9ea15d62e697ed4ab9d07d589e6cc0735cb\
                 2d341b4c7dd427a3fd13f08b4c8e35e7f7ec0d7ecd1f66ac90a0d5530000000000000000\
                 00000000b9b10f3e0b0000000100",
        digest: "143e3706c757bd7a970b754bab3624c15be7ce814441e5c6f656fc096b56a6fa",
    },
    // Computed with the node's code
    KnownAnswer {
        name: "product-297-bytes-nonce-00000044",
        header: "00000000000000000000000000000000000000000000000000000000000000006736bf33\
                 25d1c7d40c9e9fbb2894ea7d5a195fc9a05de9ea15d62e697ed4ab9d07d589e6cc0735cb\
                 2d341b4c7dd427a3fd13f08b4c8e35e7f7ec0d7ecd1f66ac90a0d5530000000000000000\
                 00000000b9b10f3e440000000100",
        digest: "e8905af6958c9c67f09e95b6201194d7975e52eb90855b5c0afd563482b9caad",
    },
    // Computed with the node's code
    KnownAnswer {
        name: "product-296-bytes-nonce-0000194f",
        header: "00000000000000000000000000000000000000000000000000000000000000006736bf33\
                 25d1c7d40c9e9fbb2894ea7d5a195fc9a05de9ea15d62e697ed4ab9d07d589e6cc0735cb\
                 2d341b4c7dd427a3fd13f08b4c8e35e7f7ec0d7ecd1f66ac90a0d5530000000000000000\
                 00000000b9b10f3e4f1900000100",
        digest: "d8b188b132c74bc0c5a88c06dae6a3fc2feef89602cf5038995488ebc0d8a9fb",
    },
    // Computed with the node's code
    KnownAnswer {
        name: "product-295-bytes-nonce-00094372",
        header: "00000000000000000000000000000000000000000000000000000000000000006736bf33\
                 25d1c7d40c9e9fbb2894ea7d5a195fc9a05de9ea15d62e697ed4ab9d07d589e6cc0735cb\
                 2d341b4c7dd427a3fd13f08b4c8e35e7f7ec0d7ecd1f66ac90a0d5530000000000000000\
                 00000000b9b10f3e724309000100",
        digest: "79363f8997acf7fd176e6b6027b42876fcdf720d8ecc8c9c4ae65d8760b12f6d",
    },
];
