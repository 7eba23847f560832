//! An open GPU, and the kernels loaded on it.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cudarc::driver::{CudaContext, CudaFunction, CudaModule};
use cudarc::nvrtc::Ptx;

use super::Card;
use crate::work::Nonces;

#[derive(Clone)]
pub struct Gpu {
    pub card: Card,
    pub context: Arc<CudaContext>,
}

impl Gpu {
    /// Has the driver compile the newest of these builds that the card can run.
    /// The driver caches the result, so only the first time takes seconds.
    pub fn load(&self, builds: &[(u32, &str)]) -> Result<Module> {
        let runnable = builds.iter().find(|(architecture, _)| *architecture <= self.card.architecture);
        let (_, ptx) = runnable.context("no kernel is built for a card this old")?;
        let module = self.context.load_module(Ptx::from_src(*ptx)).context("the driver cannot load the kernel")?;
        Ok(Module { module, multiprocessors: self.card.multiprocessors })
    }

    /// With two, one keeps the GPU busy while the other is between launches.
    /// With one, a screen gets the GPU between launches.
    pub fn streams(&self) -> usize {
        if self.card.most_per_launch.is_some() { 1 } else { 2 }
    }

    pub fn most_per_launch(&self) -> u32 {
        // Kernels round a launch up to whole blocks, and that must not wrap into the range.
        const MOST: u32 = 1 << 30;
        self.card.most_per_launch.map_or(MOST, |most| most.min(MOST))
    }

    /// Bytes that we may take, leaving some for the driver and a desktop.
    pub fn spare_memory(&self) -> Result<u64> {
        let (free, _) = self.context.mem_get_info()?;
        Ok((free as u64 / 10 * 9).saturating_sub(128 << 20))
    }
}

pub struct Module {
    pub module: Arc<CudaModule>,
    multiprocessors: u32,
}

impl Module {
    pub fn kernel(&self, name: &str, grid: Grid) -> Result<Kernel> {
        let function = self.module.load_function(name).with_context(|| format!("cannot load kernel {name}"))?;
        let blocks = function.occupancy_max_active_blocks_per_multiprocessor(grid.block, 0, None)?;
        ensure!(blocks > 0, "kernel {name} does not fit this card");
        Ok(Kernel { function, grid, resident_blocks: blocks * self.multiprocessors })
    }
}

/// How a kernel spreads nonces over its blocks.
#[derive(Clone, Copy)]
pub struct Grid {
    /// Threads in a block.
    pub block: u32,
    pub nonces_per_block: u32,
    /// The kernel starts at the multiple of this that is at or before the first nonce.
    pub alignment: u32,
}

impl Grid {
    pub const fn thread_per_nonce(block: u32) -> Self {
        Self { block, nonces_per_block: block, alignment: 1 }
    }

    pub(super) fn blocks(&self, nonces: Nonces) -> u32 {
        (nonces.first % self.alignment + nonces.count).div_ceil(self.nonces_per_block)
    }
}

#[derive(Clone)]
pub struct Kernel {
    pub function: CudaFunction,
    pub grid: Grid,
    /// How many blocks the whole GPU runs at once.
    pub resident_blocks: u32,
}

impl Kernel {
    pub fn resident_nonces(&self) -> u32 {
        self.resident_blocks * self.grid.nonces_per_block
    }
}
