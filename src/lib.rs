//! veinhop: an open, fee-free mining client. docs/architecture.md shows how the parts fit.

pub mod algo;
pub mod chain;
pub mod check;
pub mod cli;
pub mod command;
pub mod config;
pub mod controls;
pub mod crew;
pub mod device;
pub mod failure;
pub mod log;
pub mod monitor;
pub mod net;
pub mod practice;
pub mod puzzle;
pub mod rig;
pub mod scheduler;
pub mod secret;
pub mod simd;
pub mod source;
pub mod stats;
pub mod text;
pub mod ui;
pub mod work;
