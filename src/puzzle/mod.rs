//! Puzzle mode.
