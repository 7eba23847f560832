//! The machine's GPUs and its CPU. Nothing here knows where work comes from.

mod cpu;
pub mod cuda;
mod selection;
pub mod sensors;

use std::fmt;

use anyhow::Result;

pub use self::cpu::Cpu;
use self::cuda::Waking;
pub use self::selection::{Choice, Intensity, Selection, Wishes, select};
use crate::algo::Algorithm;
use crate::work::Scanner;

pub struct Device {
    /// `cpu`, or `gpu0` and so on in PCI order.
    pub name: String,
    pub model: String,
    /// As in `0000:0b:00.0`. The CPU has none.
    pub pci_id: Option<String>,
    /// In bytes.
    pub memory: u64,
    pub hardware: Hardware,
}

pub enum Hardware {
    Cpu(Cpu),
    Gpu(cuda::Card),
}

impl Device {
    /// One for each thread that should drive this device.
    pub fn scanners(&self, algorithm: &Algorithm) -> Result<Vec<Box<dyn Scanner>>> {
        match &self.hardware {
            Hardware::Cpu(cpu) => cpu.scanners(algorithm),
            Hardware::Gpu(card) => {
                let gpu = card.open()?;
                let plan = cuda::fastest(&gpu, algorithm)?;
                tracing::debug!("{self}: {algorithm} runs as: {}", plan.name);
                // A lone stream has none to cover for its lateness.
                plan.scanners(&gpu, if gpu.streams() > 1 { Waking::Thrifty } else { Waking::Exact })
            }
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pci_id {
            Some(pci_id) => write!(f, "{} ({pci_id})", self.name),
            None => f.write_str(&self.name),
        }
    }
}
