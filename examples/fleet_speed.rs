//! Measures a shared store: `fleet_speed URL POINTS [PLANNED_POINTS]`. It fills the server at URL
//! with made-up points and leaves them there, so use one that you can throw away.

use std::time::Instant;

use anyhow::{Context, Result};
use rand::RngExt;
use veinhop::puzzle::course::Course;
use veinhop::puzzle::fleet::{Server, Table, Terms};
use veinhop::puzzle::plan::Mix;
use veinhop::puzzle::point::{Mark, Point};
use veinhop::puzzle::target::{Range, Target};

const BATCH: u32 = 8000;

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let url = args.first().context("which server?")?;
    let batches = args.get(1).context("how many points?")?.parse::<u32>()? / BATCH;
    let count = f64::from(batches * BATCH);
    let planned = args.get(2).map_or(Ok(count), |planned| planned.parse())?;

    let mut random = rand::rng();
    let target = Target::planted(Range::of_bits(139)?, &mut random);
    let (course, terms) = (Course::alone(target), Terms::new(target, 0, planned));
    let mut table = Table { server: Server::new(&url.parse()?), id: target.id() };
    let mut observer = redis::Client::open(url.as_str())?.get_connection()?;
    let mut memory = || {
        let info: redis::InfoDict = redis::cmd("INFO").query(&mut observer)?;
        anyhow::Ok(["used_memory", "used_memory_rss"].map(|field| info.get::<f64>(field).unwrap_or(f64::NAN)))
    };

    let (before, began) = (memory()?, Instant::now());
    for _ in 0..batches {
        let point = |slot| Point {
            mark: Mark::new(random.random(), 0),
            walker: course.start(Mix::Both.kind(slot), &mut random),
        };
        table.send(&terms, &course, &(0..BATCH).map(point).collect::<Vec<_>>())?;
    }
    let (speed, after) = (count / began.elapsed().as_secs_f64(), memory()?);
    let [used, resident] = [0, 1].map(|field| (after[field] - before[field]) / count);
    println!(
        "{count} points in {} buckets: {speed:.0} a second; {used:.1} bytes a point, {resident:.1} resident",
        terms.buckets
    );
    Ok(())
}
