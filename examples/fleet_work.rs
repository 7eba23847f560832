//! Measures K for several workers together: `fleet_work VEINHOP URL WORKERS BITS KEYS`.
//! Each worker is a process of the binary VEINHOP with one CPU thread. The points stay at URL.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use veinhop::puzzle::target::{Range, Target};

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [veinhop, url, workers, bits, keys] = &args[..] else { bail!("give VEINHOP URL WORKERS BITS KEYS") };
    let (workers, bits, keys): (u32, u32, u32) = (workers.parse()?, bits.parse()?, keys.parse()?);

    let mut ks = Vec::new();
    for _ in 0..keys {
        let (target, folder) = (Target::planted(Range::of_bits(bits)?, &mut rand::rng()), tempfile::tempdir()?);
        let flags = format!("puzzle --pubkey {} --range {} -d cpu -t 1 --json -q", target.public_key, target.range);
        let start = |worker: u32| {
            let mut command = Command::new(veinhop);
            command
                .args(flags.split(' '))
                .args(["--store", url, "--state"])
                .arg(folder.path().join(worker.to_string()));
            command.stdout(Stdio::piped()).spawn()
        };
        let mut jumps = 0.0;
        for worker in (0..workers).map(start).collect::<Result<Vec<_>, _>>()? {
            let result: serde_json::Value = serde_json::from_slice(&worker.wait_with_output()?.stdout)?;
            ensure!(result["found"] == true, "a worker ended without the key");
            jumps += result["jumps"].as_f64().context("no count of jumps")?;
        }
        ks.push(jumps / 2f64.powi(bits as i32).sqrt());
    }
    let keys = f64::from(keys);
    let k = ks.iter().sum::<f64>() / keys;
    let error = (ks.iter().map(|one| (one - k).powi(2)).sum::<f64>() / (keys - 1.0) / keys).sqrt();
    println!("{workers} workers: K = {k:.3} ± {error:.3} over {keys} keys of {bits} bits");
    Ok(())
}
