//! Real blocks and published test values, each with its source.

use crate::algo::KnownAnswer;

pub const ANSWERS: &[KnownAnswer] = &[
    // VeriBlock/nodecore NetworkParameters.kt
    KnownAnswer {
        name: "mainnet-genesis",
        header: "000000000002000000000000000000000000000000000000000000000000000000000000\
                 a7e5f2b7ec94291767b4d67b4a33682d5c987e0b0600e8d4113d854d",
        digest: "0000000000f4fd66b91f0649bb3fcb137823c5ce317c105c",
    },
    // VeriBlock/alt-integration-cpp test/pop/crypto/vblake_test.cpp
    KnownAnswer {
        name: "unit-block-5000",
        header: "00001388000294e7dc3e3be21a96eccf0fbdf5f62a3331dc995c36b0935637860679ddd5\
                 db0f135312b2c27867c9a83ef1b99b985c9b949307023ad672bafd77",
        digest: "000000000000480d8196d5b0b41861d032377f5165bb4452",
    },
    // VeriBlock/alt-integration-cpp test/pop/blockchain/vbk_blockheaders_mainnet_200001_230000.txt
    KnownAnswer {
        name: "mainnet-200001",
        header: "00030d4100024239971e7f65deefa18ba75b4138897ad68532d2fd6645a8fb69f83dee3a\
                 a56671e00ab9dd4260684d40e9ba19855cfc8ced07029be6ed004b10",
        digest: "0000000000001880ae590c960c21e0071b24b3e06d6da239",
    },
    // VeriBlock/alt-integration-cpp test/pop/blockchain/vbk_blockheaders_mainnet_200001_230000.txt
    KnownAnswer {
        name: "mainnet-221779",
        header: "000362530002281717165cfa2c2b30a12b125c195ec071db8a387912928280c21ca87a9c\
                 30e29c2d55946bfab2fb2edf17ce4ec25d06d6d70702a3450a66e2e1",
        digest: "0000000000000001845807b10c3497ef91c016a2cf234f9d",
    },
];
