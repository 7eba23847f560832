//! What a device does while mining: claim nonces, scan them, check the finds, pass on shares.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use super::health::Health;
use super::pace::Pace;
use super::{Assignment, Claim, Scheduler};
use crate::algo::Algorithm;
use crate::check::Probe;
use crate::crew::{Duty, Pulse, Shift};
use crate::device::Device;
use crate::stats::DeviceState;
use crate::work::{Job, Scan, Scanner, Share};

/// How long an idle worker waits for a job before it looks whether it should stop.
const PATIENCE: Duration = Duration::from_millis(50);

type Open = dyn Fn(&Device, &Algorithm) -> Result<Vec<Box<dyn Scanner>>> + Send + Sync;

pub struct Scanning {
    scheduler: Arc<Scheduler>,
    open: Box<Open>,
}

impl Scanning {
    pub fn new(scheduler: &Arc<Scheduler>) -> Arc<Self> {
        Self::with_scanners(scheduler, Device::scanners)
    }

    pub fn with_scanners(
        scheduler: &Arc<Scheduler>,
        open: impl Fn(&Device, &Algorithm) -> Result<Vec<Box<dyn Scanner>>> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self { scheduler: scheduler.clone(), open: Box::new(open) })
    }
}

impl Duty for Scanning {
    fn perform(&self, shift: &Shift) -> Result<()> {
        // Once for each algorithm that the jobs move to.
        while !shift.is_over() {
            shift.update_stats(|device| device.state = DeviceState::Starting);
            let algorithm = &self.scheduler.algorithm();
            let scanners = (self.open)(shift.device(), algorithm)?;
            let probing = Instant::now();
            let probes = Probe::all(algorithm)?;
            let check_cost = probing.elapsed() / probes.len() as u32;

            let pace = &Mutex::default();
            shift.run_workers(scanners, |mut scanner, pulse| {
                probes[0].test(&mut *scanner, &|| pulse.beat())?;
                let health = Health::new(check_cost);
                Worker { scheduler: &self.scheduler, algorithm, shift, pulse, pace, scanner, health }.run()
            })?;
        }
        Ok(())
    }
}

struct Worker<'a> {
    scheduler: &'a Scheduler,
    algorithm: &'a Algorithm,
    shift: &'a Shift,
    pulse: &'a Pulse<'a>,
    pace: &'a Mutex<Pace>,
    scanner: Box<dyn Scanner>,
    health: Health,
}

impl Worker<'_> {
    fn run(mut self) -> Result<()> {
        let batch = self.scanner.batch();
        let mut last_job = None;
        while self.pulse.proceed() {
            let size = |job: &Job| self.pace.lock().size(batch, u64::MAX as f64 / (job.target.top() as f64 + 1.0));
            let assignment = match self.scheduler.claim(self.algorithm, size, PATIENCE) {
                Claim::Work(assignment) => assignment,
                Claim::OtherAlgorithm => break,
                Claim::Nothing => {
                    self.pulse.idle();
                    continue;
                }
            };
            match last_job.replace(assignment.published) {
                None => self.pulse.restart_clock(),
                Some(published) if published != assignment.published => self.shift.update_stats(|device| {
                    // A paused device is not late.
                    if device.state == DeviceState::Working {
                        device.slowest_job_switch = device.slowest_job_switch.max(assignment.published.elapsed());
                    }
                }),
                Some(_) => {}
            }
            match self.scan(&assignment) {
                Ok(Some(shares)) => self.deliver(shares),
                Ok(None) => self.scheduler.give_back(assignment),
                Err(error) => {
                    self.scheduler.give_back(assignment);
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// The shares in the assignment, or `None` if it was abandoned.
    fn scan(&mut self, assignment: &Assignment) -> Result<Option<Vec<Share>>> {
        let Assignment { job, roll, header, nonces, .. } = assignment;
        let limit = job.target.top().max(self.health.limit(self.pace.lock().speed()));
        let wanted = || self.pulse.proceed() && !self.scheduler.is_worthless(assignment);
        let started = Instant::now();
        let Some(mut finds) = self.scanner.scan_all(Scan { header, nonces: *nonces, limit }, &wanted)? else {
            self.pulse.restart_clock();
            return Ok(None);
        };
        self.pace.lock().observe(nonces.count, started.elapsed());

        let layout = self.algorithm.layout();
        let reported = finds.len();
        finds.dedup();
        let (mut right, mut shares) = (0, Vec::new());
        for nonce in finds.into_iter().filter(|&nonce| nonces.contains(nonce)) {
            let header = layout.with_nonce(header, nonce);
            let digest = self.algorithm.pow.digest(&header);
            let value = layout.value(&digest);
            right += usize::from(value.top() <= limit);
            if value <= job.target {
                shares.push(Share { job: job.clone(), roll: *roll, header, digest, device: self.shift.index() });
            }
            self.pulse.beat();
        }

        let wrong = reported - right;
        if wrong > 0 {
            tracing::warn!("{}: {wrong} of its finds were wrong; is it overclocked?", self.shift.device());
        }
        self.shift.update_stats(|device| {
            device.totals.verified += right as u64;
            device.totals.wrong += wrong as u64;
        });
        self.health.observe(nonces.count, limit, right, wrong)?;
        self.pulse.record(nonces.count.into());
        Ok(Some(shares))
    }

    fn deliver(&self, shares: Vec<Share>) {
        for share in shares {
            let sender = share.job.shares.clone();
            if self.pulse.unwatched(|| sender.blocking_send(share)).is_err() {
                tracing::debug!("{}: a share outlived the connection that it was for", self.shift.device());
            }
        }
    }
}
