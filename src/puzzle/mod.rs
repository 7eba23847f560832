//! Puzzle mode: Pollard's kangaroo method on secp256k1 (docs/puzzle.md).
//!
//! From the bottom up: a `Walk` says how walkers jump, and a `Course` where they start for a
//! `Target`. A `Herd` moves them on one device, and its `Keeper` turns what it sees into points.
//! The `Store` keeps those and notices meetings. A `Search` joins all herds to one store, the
//! `Hunt` sets the devices on it, and the `Solver` plans it and keeps it saved.

pub mod course;
mod field;
pub mod fleet;
mod health;
mod herd;
pub mod hunt;
pub mod input;
mod keeper;
mod ladder;
pub mod odds;
pub mod offline;
pub mod plan;
pub mod point;
pub mod progress;
mod search;
pub mod solver;
pub mod store;
pub mod target;
pub mod walk;
