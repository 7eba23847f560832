//! The CPU as one device with several threads.

use anyhow::{Result, ensure};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use super::{Device, Hardware};
use crate::algo::Algorithm;
use crate::simd::SimdLevel;
use crate::work::Scanner;

#[derive(Clone, Copy)]
pub struct Cpu {
    pub threads: usize,
    pub simd: SimdLevel,
}

impl Cpu {
    pub fn into_device(self) -> Device {
        let wanted =
            RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()).with_memory(MemoryRefreshKind::everything());
        let system = System::new_with_specifics(wanted);
        let brand = system.cpus().first().map_or("CPU", |cpu| cpu.brand().trim());
        Device {
            name: "cpu".into(),
            model: format!("{brand} x{} {}", self.threads, self.simd.name),
            pci_id: None,
            memory: system.total_memory(),
            hardware: Hardware::Cpu(self),
        }
    }

    /// Bytes free now, to this process: a container's limit counts.
    pub fn available_memory() -> u64 {
        let system = System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
        let allowed = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
        system.available_memory().min(allowed)
    }

    pub fn scanners(&self, algorithm: &Algorithm) -> Result<Vec<Box<dyn Scanner>>> {
        let fitted = self.fit(algorithm, Self::available_memory() / 2)?;
        if (fitted.threads, fitted.simd.name) != (self.threads, self.simd.name) {
            tracing::info!(
                "cpu: to fit {algorithm} in memory, using {} threads with {}",
                fitted.threads,
                fitted.simd.name
            );
        }
        (0..fitted.threads).map(|_| algorithm.pow.cpu_scanner(fitted.simd)).collect()
    }

    /// Narrows the vectors until all threads fit `budget` bytes, and then drops threads.
    fn fit(&self, algorithm: &Algorithm, budget: u64) -> Result<Self> {
        let mut best = Self { threads: 0, ..*self };
        for simd in SimdLevel::available().into_iter().skip_while(|simd| simd.name != self.simd.name) {
            let room = budget.checked_div(algorithm.pow.cpu_memory(simd)).unwrap_or(u64::MAX);
            let threads = room.min(self.threads as u64) as usize;
            if threads > best.threads {
                best = Self { threads, simd };
            }
        }
        ensure!(best.threads > 0, "half of the free memory, {} MiB, is too little for {algorithm}", budget >> 20);
        Ok(best)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_scrypt_cost_is_fitted_to_memory() {
        let algorithm = "scrypt:1048576".parse().unwrap();
        let cpu = Cpu { threads: 8, simd: SimdLevel::available()[0] };
        let fit = |budget| cpu.fit(&algorithm, budget).map(|cpu| (cpu.threads, cpu.simd.lanes()));
        assert_eq!(fit(1 << 40).unwrap(), (8, cpu.simd.lanes()));
        assert_eq!(fit(8 << 30).unwrap(), (8, 4));
        assert_eq!(fit(2 << 30).unwrap(), (2, 4));
        assert!(fit(1 << 28).is_err());
    }
}
