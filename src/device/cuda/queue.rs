//! One stream of scans, with the buffer that its finds come back in.

use std::sync::Arc;

use anyhow::{Context, Result};
use bytemuck::{Pod, Zeroable};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DeviceRepr, LaunchConfig, PinnedHostSlice, PushKernelArg};

use super::{Gpu, Kernel};
use crate::work::{Scan, Scanned};

/// Mirrors `Scan` in kernels/common.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ScanArgs {
    limit: u64,
    finds: u64,
    slots: u32,
    first: u32,
    count: u32,
    alignment: u32,
}

/// Any plain data, as a kernel's argument.
#[repr(transparent)]
pub struct Argument<T: Pod>(pub T);

// SAFETY: `Pod` data holds no pointers or padding, so its bytes mean the same on the GPU.
unsafe impl<T: Pod> DeviceRepr for Argument<T> {}

/// Memory on the GPU.
pub struct Buffer(CudaSlice<u8>);

impl Buffer {
    pub fn address(&self) -> u64 {
        self.0.device_ptr(self.0.stream()).0
    }
}

pub struct Queue {
    stream: Arc<CudaStream>,
    /// A count, then [`Self::SLOTS`] nonces. The count is zero between scans.
    finds: CudaSlice<u32>,
    copy: PinnedHostSlice<u32>,
    pub(super) most_per_launch: u32,
}

impl Queue {
    pub const SLOTS: u32 = 1023;

    pub fn new(gpu: &Gpu) -> Result<Self> {
        let stream = gpu.context.new_stream()?;
        let words = 1 + Self::SLOTS as usize;
        // SAFETY: it is read only after a copy has filled it. No flags: by default it would be
        // write-combined, which is slow to read.
        let copy = unsafe { gpu.context.alloc_pinned_with_flags(words, 0) }?;
        Ok(Self { finds: stream.alloc_zeros(words)?, copy, stream, most_per_launch: gpu.most_per_launch() })
    }

    pub fn allocate(&self, bytes: usize) -> Result<Buffer> {
        // SAFETY: the host never reads it.
        let memory = unsafe { self.stream.alloc(bytes) };
        Ok(Buffer(memory.with_context(|| format!("cannot allocate {} MiB on the GPU", bytes >> 20))?))
    }

    pub fn upload(&self, bytes: &[u8]) -> Result<Buffer> {
        Ok(Buffer(self.stream.clone_htod(bytes)?))
    }

    /// Launches `kernel(Scan, first, second)` and sleeps until it ends.
    ///
    /// # Safety
    /// The arguments must mirror the kernel's (it may take fewer), and any memory they point
    /// to must be large enough for this many nonces.
    pub unsafe fn scan(&mut self, kernel: &Kernel, scan: Scan, first: impl Pod, second: impl Pod) -> Result<Scanned> {
        let args = ScanArgs {
            limit: scan.limit,
            finds: self.finds.device_ptr(&self.stream).0,
            slots: Self::SLOTS,
            first: scan.nonces.first,
            count: scan.nonces.count,
            alignment: 0,
        };
        let shape = LaunchConfig {
            grid_dim: (kernel.grid.blocks(scan.nonces), 1, 1),
            block_dim: (kernel.grid.block, 1, 1),
            shared_mem_bytes: 0,
        };
        let (args, first, second) = (Argument(args), Argument(first), Argument(second));
        // SAFETY: the caller vouches for its arguments, and the kernel writes at most `slots` finds.
        unsafe { self.stream.launch_builder(&kernel.function).arg(&args).arg(&first).arg(&second).launch(shape) }?;
        self.stream.memcpy_dtoh(&self.finds, &mut self.copy)?;
        // With event tracking off, `as_slice` does not wait for the copy.
        self.stream.synchronize()?;

        let copy = self.copy.as_slice()?;
        let count = copy[0] as usize;
        if count > 0 {
            self.stream.memset_zeros(&mut self.finds.slice_mut(..1))?;
        }
        Ok(copy[1..].get(..count).map_or(Scanned::Overflow, |finds| Scanned::Finds(finds.to_vec())))
    }
}
