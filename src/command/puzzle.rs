//! `veinhop puzzle`, and `mode = "puzzle"`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Deserialize;

use crate::config;
use crate::rig::Rig;

/// The command's flags, the `[puzzle]` table and their variables, all in one.
#[derive(clap::Args, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[group(id = "PuzzleOptions")]
pub struct Options {}

#[derive(clap::Args)]
pub struct Args {}

/// The flags of `bench` that concern only `-a kangaroo`.
#[derive(clap::Args, Default)]
pub struct BenchArgs {}

pub fn run(_: Option<&Args>, _: Options, _: &config::Options) -> Result<ExitCode> {
    bail!("this build has no puzzle mode")
}

pub fn bench(_: &Rig, _: &BenchArgs, _: Duration) -> Result<()> {
    bail!("this build has no puzzle mode")
}
