//! The one record of how things stand. Sources and devices write it; displays read a copy.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::device::Device;
use crate::device::sensors::Readings;

/// Lines of log, and seconds of speed, that are kept for the dashboard.
pub const HISTORY: usize = 500;

/// Adds to a history, and drops what no longer fits.
pub fn remember<T>(history: &mut VecDeque<T>, item: T) {
    if history.len() == HISTORY {
        history.pop_front();
    }
    history.push_back(item);
}

#[derive(Clone)]
pub struct Stats {
    started: Instant,
    snapshot: Arc<Mutex<Snapshot>>,
}

impl Default for Stats {
    fn default() -> Self {
        Self { started: Instant::now(), snapshot: Arc::default() }
    }
}

impl Stats {
    /// Do not log from `change`: the log is kept here too.
    pub fn update<T>(&self, change: impl FnOnce(&mut Snapshot) -> T) -> T {
        change(&mut self.snapshot.lock())
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = self.snapshot.lock().clone();
        snapshot.seconds += self.started.elapsed().as_secs_f64();
        snapshot
    }
}

#[derive(Clone, Default)]
pub struct Snapshot {
    /// Since the user started the program.
    pub seconds: f64,
    /// The algorithm, or `kangaroo`.
    pub algorithm: String,
    /// What speeds count: `H`, or jumps.
    pub unit: &'static str,
    pub devices: Vec<DeviceStats>,
    pub shares: Tally,
    /// The pool or node in use, or the one that is being tried.
    pub pool: Option<PoolStats>,
    /// Labelled facts about a search or a puzzle, ready to show.
    pub progress: Vec<(&'static str, String)>,
    /// The total speed at each of the last seconds.
    pub speeds: VecDeque<f64>,
    pub log: VecDeque<Arc<LogLine>>,
    /// Those that `log` has dropped included.
    pub lines_logged: usize,
}

impl Snapshot {
    pub fn speed(&self) -> f64 {
        self.devices.iter().map(DeviceStats::speed).fold(0.0, |sum, speed| sum + speed)
    }

    /// Hashes or jumps, on all devices.
    pub fn work(&self) -> u64 {
        self.devices.iter().map(|device| device.totals.work).sum()
    }

    /// The speed that the pool can infer from accepted shares.
    pub fn pool_side_speed(&self) -> f64 {
        self.shares.accepted_hashes / self.seconds.max(1e-3)
    }

    /// The mean wait for something that takes `hashes`.
    pub fn seconds_for(&self, hashes: f64) -> f64 {
        hashes / self.speed()
    }
}

pub struct LogLine {
    pub time: jiff::Zoned,
    pub level: tracing::Level,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceState {
    #[default]
    Starting,
    Working,
    /// There is no work for it.
    Idle,
    Paused,
    /// Switched off by the user.
    Off,
    /// Paused until it cools.
    Hot,
    /// Set aside until it is tried again.
    Failed,
}

#[derive(Clone, Default)]
pub struct DeviceStats {
    pub name: String,
    pub model: String,
    pub pci_id: Option<String>,
    pub state: DeviceState,
    pub totals: DeviceTotals,
    pub readings: Readings,
    /// One for each thread that drives the device.
    pub meters: Vec<Meter>,
    /// The longest that a new job has taken to reach one of those threads.
    pub slowest_job_switch: Duration,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct DeviceTotals {
    /// Hashes or jumps.
    pub work: u64,
    /// Finds that the reference hash confirmed, and those it did not.
    pub verified: u64,
    pub wrong: u64,
    pub accepted: u64,
    pub rejected: u64,
    pub stale: u64,
    /// Times it has been set aside.
    pub faults: u64,
}

impl DeviceStats {
    pub fn new(device: &Device) -> Self {
        Self {
            name: device.name.clone(),
            model: device.model.clone(),
            pci_id: device.pci_id.clone(),
            ..Self::default()
        }
    }

    /// Over the last few seconds.
    pub fn speed(&self) -> f64 {
        let meters = self.meters.iter().filter(|_| self.state == DeviceState::Working);
        meters.map(Meter::recent_speed).fold(0.0, |sum, speed| sum + speed)
    }

    /// The mean since `earlier`, pauses included. `None` until every thread has finished
    /// something since then.
    pub fn speed_since(&self, earlier: &Self) -> Option<f64> {
        let speed = |(thread, now): (usize, &Meter)| {
            let then = earlier.meters.get(thread).copied().unwrap_or_default();
            (now.seconds > then.seconds).then(|| (now.work - then.work) / (now.seconds - then.seconds))
        };
        self.meters.iter().enumerate().map(speed).sum::<Option<f64>>().filter(|_| !self.meters.is_empty())
    }

    pub fn work_per_joule(&self) -> Option<f64> {
        self.readings.watts.filter(|&watts| watts > 0.0).map(|watts| self.speed() / watts)
    }
}

/// One thread's work, timed from each completion to the next, so that the speed is right even
/// when one scan takes seconds.
#[derive(Clone, Copy, Default)]
pub struct Meter {
    work: f64,
    seconds: f64,
    faded_speed: f64,
    faded_weight: f64,
}

impl Meter {
    const FADE_SECONDS: f64 = 3.0;

    pub fn record(&mut self, work: u64, took: Duration) {
        let (work, seconds) = (work as f64, took.as_secs_f64().max(1e-9));
        let kept = (-seconds / Self::FADE_SECONDS).exp();
        self.work += work;
        self.seconds += seconds;
        self.faded_speed = kept * self.faded_speed + (1.0 - kept) * work / seconds;
        self.faded_weight = kept * self.faded_weight + (1.0 - kept);
    }

    fn recent_speed(&self) -> f64 {
        self.faded_speed / self.faded_weight.max(f64::MIN_POSITIVE)
    }
}

/// What became of the shares, on all pools together.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub accepted: u64,
    pub rejected: u64,
    /// Too late for their job, or for their connection.
    pub stale: u64,
    /// Accepted shares that were also blocks.
    pub blocks: u64,
    /// The work that the accepted shares stand for.
    pub accepted_hashes: f64,
    /// On the pool's own scale.
    pub best_difficulty: f64,
    pub last_accepted_at: Option<jiff::Timestamp>,
    pub reject_reasons: BTreeMap<String, u64>,
    pub disconnects: u64,
}

impl Tally {
    /// A pool may word every refusal differently.
    const MOST_REASONS: usize = 16;

    pub fn count_reason(&mut self, reason: &str) {
        let known = self.reject_reasons.len() < Self::MOST_REASONS || self.reject_reasons.contains_key(reason);
        *self.reject_reasons.entry(if known { reason } else { "other" }.into()).or_default() += 1;
    }
}

#[derive(Clone, Default, Serialize)]
pub struct PoolStats {
    /// Its place in the list, from 0, and the list's length.
    pub index: usize,
    pub listed: usize,
    pub url: String,
    pub user: String,
    pub is_node: bool,
    /// Why it is not serving jobs, if it is not.
    pub trouble: Option<String>,
    pub job: Option<JobStats>,
    /// From sending the last share to its answer.
    pub latency_ms: Option<f64>,
}

#[derive(Clone, Default, Serialize)]
pub struct JobStats {
    pub id: String,
    pub difficulty: f64,
    pub hashes_per_share: f64,
    pub height: Option<u64>,
    pub network_difficulty: Option<f64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn speed_is_right_from_the_first_scan_however_long_it_takes() {
        let mut device =
            DeviceStats { state: DeviceState::Working, meters: vec![Meter::default(); 2], ..Default::default() };
        device.meters[0].record(1000, Duration::from_secs(20));
        assert_eq!(device.speed_since(&DeviceStats::default()), None);
        device.meters[1].record(1, Duration::from_millis(10));
        assert!((device.speed() - 150.0).abs() < 1e-6);
        assert_eq!(device.speed_since(&DeviceStats::default()), Some(150.0));
    }

    #[test]
    fn a_pool_cannot_grow_the_list_of_reasons_without_end() {
        let mut tally = Tally::default();
        (0..100).for_each(|n| tally.count_reason(&n.to_string()));
        assert_eq!((tally.reject_reasons.len(), tally.reject_reasons["other"]), (17, 84));
    }
}
