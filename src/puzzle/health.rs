//! Proof that a device does real work: tests at start, and a watch on its points afterwards.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rand::Rng;
use rand::seq::IndexedRandom;

use super::course::{Course, Meeting};
use super::herd::{Herd, Sighting};
use super::keeper::{Haul, Keeper};
use super::plan::Mix;
use super::point::Mark;
use super::target::{Range, Target};
use super::walk::{Coordinates, MIN_BITS, Moves, Trail};

/// One point is recomputed this often, which costs a thousandth of a core.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(100);

/// Walkers that `follows_the_walk` compares with the reference.
const COMPARED: usize = 4;

/// Solves a planted key, on a herd from `make_herd(course, size, dp)`.
pub fn solves_a_planted_key(make_herd: impl FnOnce(Arc<Course>, usize, u8) -> Result<Box<dyn Herd>>) -> Result<()> {
    const DP: u8 = 4;
    let course = Arc::new(Course::alone(Target::planted(Range::of_bits(MIN_BITS)?, &mut rand::rng())));
    let mut keeper = Keeper::new(make_herd(course.clone(), 512, DP)?, course.clone(), DP, Mix::Both, &[])?;
    let mut seen = HashMap::new();
    // Forty times the expected work.
    for _ in 0..200 {
        let haul = keeper.advance(32)?;
        for (point, slot) in haul.points.into_iter().zip(haul.slots) {
            match seen.insert(point.mark.tag, point).map(|earlier| course.meet(earlier, point)) {
                Some(Meeting::Solved(_)) => return keeper.advance(0).map(drop),
                Some(_) => keeper.restart(slot),
                None => {}
            }
        }
    }
    bail!("it did not solve a planted key")
}

/// Walks the whole herd `steps`, and compares some walkers with the reference, jump for jump.
/// A herd that strayed from the walk would give true points that never meet anyone else's.
/// The course must be wide enough that no walker divides by zero.
pub fn follows_the_walk(herd: &mut dyn Herd, course: &Course, dp: u8, steps: u32, random: &mut impl Rng) -> Result<()> {
    let size = herd.size();
    let walkers: Vec<_> = (0..size as u32).map(|slot| (slot, course.start(Mix::Both.kind(slot), random))).collect();
    herd.place(&walkers)?;
    herd.launch(steps)?;
    let sightings = herd.collect()?.context("it divided by zero")?;
    let trails = herd.trails()?;
    for &(slot, walker) in walkers.sample(random, COMPARED) {
        let mut point = course.locate(walker);
        let mut at = Coordinates::from(point);
        let mut trail = Trail { travel: 0, moves: Moves::first(at.x.0[0], at.y.0[0]) };
        let mut expected = Vec::new();
        for _ in 0..steps {
            at = course.walk.step(&mut point, &mut trail);
            expected.push(Sighting { slot, travel: trail.travel, mark: Mark::of(at.x) });
        }
        expected.retain(|sighting| sighting.mark.zeros >= dp);
        let found = sightings.iter().filter(|sighting| sighting.slot == slot);
        ensure!(
            found.eq(&expected) && trails[slot as usize] == trail && herd.mark(slot)? == Mark::of(at.x),
            "its walkers stray from the reference walk"
        );
    }
    Ok(())
}

/// Watches the hauls of one herd.
pub struct Watch {
    dp: u8,
    /// Additions that place a walker, which find no points.
    placing: f64,
    jumps: f64,
    points: f64,
    sampled: Option<Instant>,
}

impl Watch {
    pub fn new(dp: u8, course: &Course, herd_size: usize) -> Self {
        let placing = (herd_size * course.walk.ladder.digit_count()) as f64;
        Self { dp, placing, jumps: 0.0, points: 0.0, sampled: None }
    }

    /// Returns whether it recomputed a point.
    pub fn check(&mut self, haul: &Haul, course: &Course) -> Result<bool> {
        let due = self.sampled.is_none_or(|sampled| sampled.elapsed() >= SAMPLE_INTERVAL);
        let sample = haul.points.choose(&mut rand::rng()).filter(|_| due);
        if let Some(point) = sample {
            self.sampled = Some(Instant::now());
            ensure!(point.mark.zeros >= self.dp && course.is_true(point), "it reported a false point");
        }

        self.jumps += haul.jumps.iter().sum::<u64>() as f64;
        self.points += haul.points.len() as f64;
        let interval = 2f64.powi(self.dp.into());
        let expected = self.jumps / interval;
        // Eight standard deviations, and room for small counts and walkers that are placed again.
        let tolerance = 8.0 * expected.sqrt() + 10.0 + 0.2 * expected + 2.0 * self.placing / interval;
        ensure!(
            (self.points - expected).abs() <= tolerance,
            "it found {} distinguished points where its speed should give {expected:.0}",
            self.points
        );
        // A long healthy past must not hide a new fault.
        if expected > 2000.0 && self.jumps > 20.0 * self.placing {
            (self.jumps, self.points) = (0.0, 0.0);
        }
        Ok(sample.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::puzzle::course::tests::{course, point};
    use crate::puzzle::herd::cpu::Arithmetic;
    use crate::puzzle::point::{Kind, Point};

    #[test]
    fn a_sound_herd_solves_a_planted_key_and_one_on_another_course_does_not() {
        let cpu = Arithmetic::fastest();
        solves_a_planted_key(|course, size, dp| Ok(cpu.herd(course, size, dp))).unwrap();
        let astray = solves_a_planted_key(|_, size, dp| Ok(cpu.herd(Arc::new(course()), size, dp)));
        assert_eq!(astray.unwrap_err().to_string(), "it did not solve a planted key");
    }

    #[test]
    fn speed_without_points_is_a_fault() {
        let course = course();
        let mut watch = Watch::new(20, &course, 256);
        let barren = Haul { jumps: [0, 20 << 20], ..Haul::default() };
        watch.check(&barren, &course).unwrap();
        let fault = (0..10).find_map(|_| watch.check(&barren, &course).err()).unwrap();
        assert!(fault.to_string().starts_with("it found 0 distinguished points"));
    }

    #[test]
    fn a_false_point_is_a_fault() {
        let course = course();
        let real = point(&course, Kind::Wild, 10);
        let check =
            |point| Watch::new(0, &course, 256).check(&Haul { points: vec![point], ..Haul::default() }, &course);
        check(real).unwrap();
        let fault = check(Point { walker: real.walker.plus(2), ..real }).unwrap_err();
        assert_eq!(fault.to_string(), "it reported a false point");
    }
}
