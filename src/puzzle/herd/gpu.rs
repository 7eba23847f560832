//! A herd on a GPU: the host's side of kernels/kangaroo.cu, whose structures these mirror.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bytemuck::{Pod, Zeroable};
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE;
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, LaunchConfig, PushKernelArg};

use super::{Herd, Sighting};
use crate::device::cuda::{Argument, Card, Grid, Kernel, ptx};
use crate::puzzle::course::Course;
use crate::puzzle::plan::{Engine, MAX_DP, Mix};
use crate::puzzle::point::{Mark, Walker};
use crate::puzzle::walk::{Coordinates, Moves, Trail};

/// Threads in a block, and so walkers in a row.
const THREADS: usize = 256;
/// Walkers in a row of every block that one multiprocessor runs at once.
const ROW_PER_MULTIPROCESSOR: usize = 2 * THREADS;
/// Rows a block to choose from. More share an inversion further; fewer stay in the cache.
const ROW_CHOICES: [usize; 6] = [6, 8, 12, 16, 24, 32];

/// A row has three planes: x, y and a product. A plane holds all low halves, then all high ones.
const HALF_BYTES: usize = 16;
const ROW_BYTES: usize = 3 * 2 * HALF_BYTES * THREADS;

/// Sightings after which a launch pauses to hand them over.
const ROOM: usize = 1 << 18;

type RawPoint = [[u64; 4]; 2];
/// Three words of signed travel.
type RawTravel = [u32; 3];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RawHerd {
    rows: u64,
    trails: u64,
    status: u64,
    cached_share: f32,
    padding: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RawJump {
    point: [u32; 16],
    distance: RawTravel,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RawTrail {
    travel: RawTravel,
    moves: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RawSighting {
    walker: u32,
    travel: RawTravel,
    tag: u64,
    top: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RawStart {
    walker: u32,
    kind: u8,
    digits: [u8; 23],
}

fn raw_point(point: impl Into<Coordinates>) -> RawPoint {
    let Coordinates { x, y } = point.into();
    [x.0, y.0]
}

fn travel([low, middle, high]: RawTravel) -> i128 {
    i128::from(high as i32) << 64 | i128::from(middle) << 32 | i128::from(low)
}

/// From runs on an H100.
pub fn engine(card: &Card) -> Engine {
    let row = card.multiprocessors as usize * ROW_PER_MULTIPROCESSOR;
    Engine {
        speed: 108e6 * f64::from(card.multiprocessors),
        half_speed_herd: 3.5 * row as f64,
        full_herd: ROW_CHOICES[ROW_CHOICES.len() - 1] * row,
    }
}

/// How a herd lies on the GPU.
#[derive(Clone, Copy)]
pub struct Shape {
    pub blocks: usize,
    pub rows: usize,
    pub room: usize,
}

impl Shape {
    /// Several rows, and so little room that a launch must pause many times.
    pub const FOR_SELF_TEST: Self = Self { blocks: 2, rows: 3, room: 100 };

    fn size(self) -> usize {
        self.blocks * self.rows * THREADS
    }
}

/// The kernels, loaded on one GPU.
#[derive(Clone)]
pub struct Program {
    stream: Arc<CudaStream>,
    walk: Kernel,
    place: Kernel,
    cache_bytes: f32,
}

impl Program {
    pub fn load(card: &Card) -> Result<Self> {
        let gpu = card.open()?;
        let module = gpu.load(ptx!("kangaroo", 80, 60))?;
        let grid = Grid::thread_per_nonce(THREADS as u32);
        Ok(Self {
            stream: gpu.context.new_stream()?,
            walk: module.kernel("walk", grid)?,
            place: module.kernel("place", grid)?,
            cache_bytes: gpu.context.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as f32,
        })
    }

    /// For about `size` walkers, with all blocks resident at once.
    pub fn shape(&self, size: usize) -> Shape {
        let (wanted, most_blocks) = (size.div_ceil(THREADS), self.walk.resident_blocks as usize);
        let rows = ((wanted + most_blocks / 2) / most_blocks).max(1);
        Shape { blocks: wanted.min(most_blocks), rows, room: ROOM }
    }

    /// The smallest herd of up to `size` walkers that is as fast as any, by a short trial of each.
    /// It depends on the card's cache and memory.
    pub fn fastest_size(&self, course: &Arc<Course>, size: usize) -> Result<usize> {
        const TRIAL_JUMPS: usize = 400_000_000;
        let largest = self.shape(size);
        let mut random = rand::rng();
        let starts = (0..largest.size() as u32).map(|slot| (slot, course.start(Mix::Both.kind(slot), &mut random)));
        let starts: Vec<_> = starts.collect();
        let mut best = (0.0, size);
        for rows in ROW_CHOICES.into_iter().filter(|&rows| rows < largest.rows).chain([largest.rows]) {
            let mut herd = self.herd(course.clone(), Shape { rows, ..largest }, MAX_DP)?;
            herd.place(&starts[..herd.size()])?;
            self.stream.synchronize()?;
            let (began, steps) = (Instant::now(), TRIAL_JUMPS.div_ceil(herd.size()).min(500));
            herd.launch(steps as u32)?;
            herd.collect()?;
            let speed = (steps * herd.size()) as f64 / began.elapsed().as_secs_f64();
            tracing::debug!("{} walkers make {}", herd.size(), crate::text::speed(speed, " jumps"));
            if speed > 1.01 * best.0 {
                best = (speed, herd.size());
            }
        }
        Ok(best.1)
    }

    pub fn herd(&self, course: Arc<Course>, shape: Shape, dp: u8) -> Result<Box<dyn Herd>> {
        let walk = &course.walk;
        let jumps = walk.moves.iter().step_by(2).map(|jump| RawJump {
            point: bytemuck::cast(raw_point(&jump.point)),
            distance: [0, 32, 64].map(|shift| (jump.distance >> shift) as u32),
        });
        let allocate = |bytes: usize| {
            self.stream.alloc_zeros(bytes).with_context(|| format!("cannot allocate {} MiB on the GPU", bytes >> 20))
        };
        Ok(Box::new(GpuHerd {
            rows: allocate(shape.blocks * shape.rows * ROW_BYTES)?,
            trails: allocate(shape.size() * size_of::<RawTrail>())?,
            sightings: allocate((shape.room + shape.size()) * size_of::<RawSighting>())?,
            status: allocate(STATUS_BYTES + shape.blocks * size_of::<u32>())?,
            jumps: self.upload(&jumps.collect::<Vec<_>>())?,
            rungs: self.upload(&walk.ladder.rungs.iter().map(raw_point).collect::<Vec<_>>())?,
            bases: self.upload(&course.bases().map(raw_point))?,
            program: self.clone(),
            course,
            shape,
            dp,
        }))
    }

    fn upload<T: Pod>(&self, values: &[T]) -> Result<CudaSlice<u8>> {
        Ok(self.stream.clone_htod(bytemuck::cast_slice::<T, u8>(values))?)
    }

    /// Waits for all earlier work on the stream.
    fn download<T: Pod>(&self, memory: &CudaSlice<u8>, offset: usize, count: usize) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); count];
        let source = memory.slice(offset..offset + count * size_of::<T>());
        // This wait sleeps, where the one inside a copy to ordinary memory may spin.
        self.stream.synchronize()?;
        self.stream.memcpy_dtoh(&source, bytemuck::cast_slice_mut::<T, u8>(&mut values))?;
        self.stream.synchronize()?;
        Ok(values)
    }
}

/// The count of sightings, and the flag for a zero denominator.
const STATUS_BYTES: usize = 8;

struct GpuHerd {
    program: Program,
    course: Arc<Course>,
    shape: Shape,
    dp: u8,
    rows: CudaSlice<u8>,
    trails: CudaSlice<u8>,
    sightings: CudaSlice<u8>,
    /// The status, then each block's steps left: one copy fetches both.
    status: CudaSlice<u8>,
    jumps: CudaSlice<u8>,
    rungs: CudaSlice<u8>,
    bases: CudaSlice<u8>,
}

fn in_blocks(blocks: usize) -> LaunchConfig {
    LaunchConfig { grid_dim: (blocks as u32, 1, 1), block_dim: (THREADS as u32, 1, 1), shared_mem_bytes: 0 }
}

impl GpuHerd {
    fn raw(&self) -> RawHerd {
        let [rows, trails, status] =
            [&self.rows, &self.trails, &self.status].map(|memory| memory.device_ptr(memory.stream()).0);
        // Each half of a large card's cache may hold its own copy of a line.
        let cached_share = self.program.cache_bytes / 2.0 / (self.rows.len() + self.trails.len()) as f32;
        RawHerd { rows, trails, status, cached_share: cached_share.clamp(0.01, 1.0), padding: 0 }
    }

    /// Runs the steps that are left, into an empty buffer of sightings.
    fn go_on(&mut self) -> Result<()> {
        let Program { stream, walk, .. } = &self.program;
        stream.memset_zeros(&mut self.status.slice_mut(..4))?;
        let (herd, steps_left) = (Argument(self.raw()), self.status.slice(STATUS_BYTES..));
        let (rows, room, top_limit) = (self.shape.rows as u32, self.shape.room as u32, u64::MAX >> self.dp);
        let mut launch = stream.launch_builder(&walk.function);
        launch.arg(&herd).arg(&rows).arg(&self.jumps).arg(&steps_left);
        launch.arg(&self.sightings).arg(&room).arg(&top_limit);
        // SAFETY: the arguments are the kernel's, and every buffer was sized for this shape.
        unsafe { launch.launch(in_blocks(self.shape.blocks)) }?;
        Ok(())
    }
}

impl Herd for GpuHerd {
    fn size(&self) -> usize {
        self.shape.size()
    }

    fn place(&mut self, walkers: &[(u32, Walker)]) -> Result<()> {
        let ladder = &self.course.walk.ladder;
        assert!(walkers.iter().all(|&(slot, _)| (slot as usize) < self.size()));
        let starts = walkers.iter().map(|&(slot, walker)| {
            let [digits @ .., _] = ladder.digits(walker.distance);
            RawStart { walker: slot, kind: walker.kind as u8, digits }
        });
        let starts = self.program.upload(&starts.collect::<Vec<_>>())?;
        let (herd, digits, count) = (Argument(self.raw()), ladder.digit_count() as u32, walkers.len() as u32);
        let mut launch = self.program.stream.launch_builder(&self.program.place.function);
        launch.arg(&herd).arg(&self.bases).arg(&self.rungs).arg(&digits).arg(&starts).arg(&count);
        // SAFETY: the arguments are the kernel's, there is a rung for every digit's value, and
        // every slot is in the herd.
        unsafe { launch.launch(in_blocks(walkers.len().div_ceil(THREADS))) }?;
        Ok(())
    }

    fn launch(&mut self, steps: u32) -> Result<()> {
        let steps = vec![steps; self.shape.blocks];
        let steps: &[u8] = bytemuck::cast_slice(&steps);
        self.program.stream.memcpy_htod(steps, &mut self.status.slice_mut(STATUS_BYTES..))?;
        self.go_on()
    }

    fn collect(&mut self) -> Result<Option<Vec<Sighting>>> {
        let mut sightings = Vec::new();
        loop {
            let status: Vec<u32> = self.program.download(&self.status, 0, self.status.len() / 4)?;
            let (count, degenerate, unfinished) =
                (status[0] as usize, status[1] != 0, status[2..].iter().any(|&left| left > 0));
            if degenerate {
                self.program.stream.memset_zeros(&mut self.status)?;
                return Ok(None);
            }
            let Shape { room, .. } = self.shape;
            ensure!(
                count <= room + self.size() && (!unfinished || count > room),
                "the kernel did not run as it should"
            );
            if count > 0 {
                let found: Vec<RawSighting> = self.program.download(&self.sightings, 0, count)?;
                sightings.extend(found.iter().map(|raw| Sighting {
                    slot: raw.walker,
                    travel: travel(raw.travel),
                    mark: Mark::new(raw.tag, raw.top),
                }));
            }
            if !unfinished {
                return Ok(Some(sightings));
            }
            self.go_on()?;
        }
    }

    fn trails(&mut self) -> Result<Vec<Trail>> {
        let trails: Vec<RawTrail> = self.program.download(&self.trails, 0, self.size())?;
        Ok(trails.iter().map(|raw| Trail { travel: travel(raw.travel), moves: Moves(raw.moves) }).collect())
    }

    fn mark(&mut self, slot: u32) -> Result<Mark> {
        let (row, column) = (slot as usize / THREADS, slot as usize % THREADS);
        let upper_word = |half: usize| {
            let offset = row * ROW_BYTES + (half * THREADS + column) * HALF_BYTES;
            self.program.download::<u64>(&self.rows, offset, 2).map(|words| words[1])
        };
        Ok(Mark::new(upper_word(0)?, upper_word(1)?))
    }
}
