//! veinhop: an open, fee-free mining client. docs/architecture.md shows how the parts fit.

pub mod algo;
pub mod check;
pub mod controls;
pub mod crew;
pub mod device;
pub mod failure;
pub mod log;
pub mod scheduler;
pub mod simd;
pub mod stats;
pub mod text;
pub mod work;
