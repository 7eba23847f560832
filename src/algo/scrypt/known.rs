//! Real blocks and published test values, each with its source.

use crate::algo::KnownAnswer;

pub const N_1024: &[KnownAnswer] = &[
    // litecoin-project/litecoin src/chainparams.cpp
    KnownAnswer {
        name: "litecoin-genesis",
        header: "010000000000000000000000000000000000000000000000000000000000000000000000\
                 d9ced4ed1130f7b7faad9be25323ffafa33232a17c3edf6cfd97bee6bafbdd97b9aa8e4e\
                 f0ff0f1ecd513f7c",
        digest: "001e67b013726fd7382e9acb69165b4b6316227fb3156b5b414ba6340c050000",
    },
    // litecoin-project/litecoin src/test/scrypt_tests.cpp
    KnownAnswer {
        name: "litecoin-core-test-a",
        header: "020000004c1271c211717198227392b029a64a7971931d351b387bb80db027f270411e39\
                 8a07046f7d4a08dd815412a8712f874a7ebf0507e3878bd24e20a3b73fd750a667d2f451\
                 eac7471b00de6659",
        digest: "065898d7ab2daa8235cdda9511d248f3010b5e11f682f80741ef2b0000000000",
    },
    // dogecoin/libdohj test resource dogecoin_block250000.bin
    KnownAnswer {
        name: "dogecoin-block-250000",
        header: "02000000f1ed0635084cd33dd84246608bd0f482eae17d10abe9f93d9c63198133da944a\
                 41d2a7ac13d1f72806911826dbe4cc76aa4bb6b7d474d614ae8d042b1425e624b9739153\
                 b88b561b89272f93",
        digest: "dfe53e6ab9627e9e7fb154b92cfba11dcd99e749c5c7586de2d1550000000000",
    },
];

pub const N_2048: &[KnownAnswer] = &[
    // Vertcoin chainparams.cpp
    KnownAnswer {
        name: "vertcoin-genesis",
        header: "010000000000000000000000000000000000000000000000000000000000000000000000\
                 e72301fc49323ee151cf1048230f032ca589753ba7086222a5c023e3a08cf34a8b35cf52\
                 f0ff0f1e0eba5700",
        digest: "b9bb3c4997e1c85316c7e9b21047ebc90da74064861614dd063c5e42cc050000",
    },
];
