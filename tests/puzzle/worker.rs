//! Runs `veinhop puzzle` on a state directory of its own, and looks into that state.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use crypto_bigint::U256;
use serde_json::Value;
use tempfile::TempDir;
use veinhop::puzzle::point::Point;
use veinhop::puzzle::store::log::Reader;
use veinhop::puzzle::store::state::list_logs;
use veinhop::puzzle::target::{Range, Target};

pub fn veinhop(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_veinhop"));
    command.args(args.split_whitespace()).stdin(Stdio::null());
    command
}

/// The arguments that ask for `key` in `range`.
pub fn asking_for(key: U256, range: Range) -> String {
    format!("--pubkey {} --range {range}", Target::with_key(range, key).public_key)
}

pub fn hex(key: U256) -> String {
    hex::encode(key.to_be_bytes())
}

/// Polls until `condition` holds. The limit only turns a hang into a failure.
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(90), "it never came true that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stderr.contains(words) || self.stdout.contains(words),
            "no {words:?} in {}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn results(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn last(&self) -> Value {
        self.results().pop().unwrap_or_else(|| panic!("no result: {}", self.stderr))
    }

    #[track_caller]
    pub fn number(&self, field: &str) -> u64 {
        self.last()[field].as_u64().unwrap()
    }

    #[track_caller]
    pub fn key(self) -> String {
        self.exits(0).last()["key"].as_str().unwrap().into()
    }
}

pub struct Worker(TempDir);

impl Worker {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A worker with a copy of the state at `original`.
    pub fn from_image(original: &Path) -> Self {
        let copy = Self::new();
        for file in files(original) {
            let to = copy.state().join(file.strip_prefix(original).unwrap());
            fs::create_dir_all(to.parent().unwrap()).unwrap();
            fs::copy(file, to).unwrap();
        }
        copy
    }

    pub fn home(&self) -> &Path {
        self.0.path()
    }

    pub fn state(&self) -> PathBuf {
        self.home().join("state")
    }

    pub fn command(&self, args: &str) -> Command {
        let mut command = veinhop(&format!("puzzle {args} --state state --json"));
        command.current_dir(self.home());
        command
    }

    /// A subcommand that uses no device.
    pub fn offline(&self, args: &str) -> Finished {
        self.command(args).output().unwrap().into()
    }

    pub fn run(&self, args: &str) -> Finished {
        self.offline(&format!("{args} -d cpu -t 1"))
    }

    pub fn solve(&self, args: &str) -> Finished {
        self.run(&format!("{args} --show-key"))
    }

    pub fn start(&self, args: &str) -> Running {
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.home().join(name));
        let mut command = self.command(&format!("{args} -d cpu -t 1 --show-key"));
        let child = command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap()).spawn();
        Running { child: child.unwrap(), stdout, stderr }
    }

    /// The files of the state that have this extension.
    pub fn files(&self, extension: &str) -> Vec<PathBuf> {
        files(&self.state()).into_iter().filter(|file| file.extension() == Some(extension.as_ref())).collect()
    }

    /// Every point that is on disk now.
    pub fn points(&self) -> Vec<Point> {
        let mut points = Vec::new();
        for (path, subject) in list_logs(&self.state()).unwrap_or_default() {
            let Some(subject) = subject else { continue };
            let mut reader = Reader::open(&path, subject, 0).unwrap();
            while let Some(batch) = reader.next_batch().unwrap() {
                points.extend(batch.points);
            }
        }
        points
    }

    /// Waits until more points are on disk than now.
    pub fn progresses(&self) {
        let before = self.points().len();
        eventually("more points were saved", || self.points().len() > before);
    }
}

/// All files of a state directory, in order.
pub fn files(state: &Path) -> Vec<PathBuf> {
    let entries = |folder: &Path| {
        fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect::<Vec<_>>()
    };
    let mut files: Vec<_> = entries(state).iter().flat_map(|folder| entries(folder)).collect();
    files.sort();
    files
}

/// Killed when it is dropped.
pub struct Running {
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Running {
    pub fn waits_to_say(&self, words: &str) {
        eventually(&format!("it said {words:?}"), || fs::read_to_string(&self.stderr).unwrap().contains(words));
    }

    pub fn finish(mut self) -> Finished {
        eventually("it ended", || self.child.try_wait().unwrap().is_some());
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|path| fs::read(path).unwrap());
        Output { status: self.child.wait().unwrap(), stdout, stderr }.into()
    }

    #[cfg(unix)]
    pub fn terminate(self) -> Finished {
        let kill = format!("kill -TERM {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self.finish()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
