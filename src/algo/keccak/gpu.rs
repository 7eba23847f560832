//! The host side of kernels/keccak.cu and kernels/search.cu.

use anyhow::Result;

use super::Keccak;
use crate::device::cuda::{Gpu, Grid, Plan, ptx};
use crate::work::Layout;

/// In kernels/keccak/sliced.cuh, four warps each take an aligned run of 4,096 nonces.
const SLICED: Grid = Grid { block: 128, nonces_per_block: 4 * 4096, alignment: 4096 };
const PLAIN: Grid = Grid::thread_per_nonce(128);

pub fn plans(keccak: Keccak, gpu: &Gpu) -> Result<Vec<Plan>> {
    let (module, hash) = if keccak.layout == Layout::BITCOIN {
        (gpu.load(ptx!("keccak", 60))?, format!("header_{}", keccak.passes))
    } else {
        (gpu.load(ptx!("search", 60))?, format!("data_{}", keccak.open_blocks()))
    };
    let sliced = (!keccak.nonce_spans_blocks()).then_some(("sliced", SLICED));
    let layouts = sliced.into_iter().chain([("plain", PLAIN)]);
    layouts
        .map(|(layout, grid)| {
            let kernel = module.kernel(&format!("{hash}_{layout}"), grid)?;
            Ok(Plan::single_launch(layout, kernel, &[], move |header| keccak.sponge(header)))
        })
        .collect()
}
