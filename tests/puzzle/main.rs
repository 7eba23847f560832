//! Puzzle mode through the real binary, on the CPU.

mod fleet;
mod redis_server;
mod resuming;
mod solving;
mod states;
mod worker;
