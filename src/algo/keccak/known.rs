//! Real blocks and published test values, each with its source.

use crate::algo::KnownAnswer;

pub const KECCAK: &[KnownAnswer] = &[
    // Max-Coin/maxcoin src/main.cpp
    KnownAnswer {
        name: "maxcoin-genesis",
        header: "700000000000000000000000000000000000000000000000000000000000000000000000\
                 f36ae45560247c5c7fe195e47128af943405cc987ddc18c388a473c2463bccf87843e652\
                 ffff001e3936b000",
        digest: "6419a2ac8a32c9a3fa2d6977e06f9073ee4310353a7a736e8a55860f2d000000",
    },
    // HashEngineering/maxcoinj checkpoints file
    KnownAnswer {
        name: "maxcoin-block-84000",
        header: "02000000265f77694ec6656afa3de5694a63175f95d0f65d53502db63107000000000000\
                 fc80be55d204e4f8b3bfcf333304b04c565b357ec188242778dee5404e382e168d821a53\
                 852c011b8d2e62fc",
        digest: "f6f53443152f2ea0ef5f458778c113cfebe32b7418a54cb3066a000000000000",
    },
];

pub const SHA3D: &[KnownAnswer] = &[
    // BSHA3/bsha3 src/chainparams.cpp
    KnownAnswer {
        name: "bsha3-genesis",
        header: "040000000000000000000000000000000000000000000000000000000000000000000000\
                 6178aa433522fb15be8377954c590c7caa4790240e403448606c360f102fa06d3d5acb5b\
                 ffff001d110c9c00",
        digest: "f1654d8ce867d2d88f7c2e6f6db8c672398ed21cdc873c8fa82e699000000000",
    },
    // kylacoin/kylacoin src/kernel/chainparams.cpp
    KnownAnswer {
        name: "kylacoin-genesis",
        header: "010000000000000000000000000000000000000000000000000000000000000000000000\
                 68f3d868384905c132289d20d21e29a111247bc66b3bfb0e226c20eceacf6ccf24cbfe61\
                 ffff001d2e18c623",
        digest: "c9b76493eb76b44f2f094f106a28bce96eb04d8a09edf0b9a0c5dd9100000000",
    },
];

pub const SHA3T: &[KnownAnswer] = &[
    // tpfuemp/cpuminer-opt algo/keccak/sha3t-kat.h
    KnownAnswer {
        name: "bitcoin3-block-44172",
        header: "0010002067c91a711e42857bad164ac38bb753b8894b4a916df2442ff30c120000000000\
                 5a5db8ab4ef4266280937e145b22a63ac1837185ee689e20def739b9ece8f00c9990286a\
                 1ea4121b691a58b6",
        digest: "1f35f352371c98aa70ea9f72073cb23444e7a9ba8335dee863a2110000000000",
    },
    // tpfuemp/cpuminer-opt algo/keccak/sha3t-kat.h
    KnownAnswer {
        name: "bitcoin3-block-39663",
        header: "001000203649fb7a2d04cc06baec6c80c66d3bb29adf481dd6e7c2c6e62bbc0000000000\
                 03f50cab68ac35b4f47241774f1f58c23ffbfe27e0d78ab8355e4d83f1f841a11242166a\
                 ffff001cc6e45539",
        digest: "27fd7ed5cd4f1ff89ec9432612887136bdcdbce93c5460163f1a720000000000",
    },
];
