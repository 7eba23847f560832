//! The contract between the scheduler and whatever hashes.

use std::time::{Duration, Instant};

use anyhow::Result;

/// A run of nonces that does not wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Nonces {
    pub first: u32,
    pub count: u32,
}

impl Nonces {
    pub fn iter(self) -> impl Iterator<Item = u32> {
        (0..self.count).map(move |offset| self.first + offset)
    }

    pub fn contains(self, nonce: u32) -> bool {
        nonce.wrapping_sub(self.first) < self.count
    }

    /// The first `count` nonces, and the rest if there are any.
    pub fn split(self, count: u32) -> (Self, Option<Self>) {
        if count >= self.count {
            return (self, None);
        }
        (Self { count, ..self }, Some(Self { first: self.first + count, count: self.count - count }))
    }
}

#[derive(Clone, Copy)]
pub struct Scan<'a> {
    /// With nonce zero.
    pub header: &'a [u8],
    pub nonces: Nonces,
    /// A find is a nonce whose digest has at most this in its most significant 64 bits.
    pub limit: u64,
}

pub enum Scanned {
    /// Every find, in any order.
    Finds(Vec<u32>),
    /// There were more finds than the scanner has room for.
    Overflow,
    Abandoned,
}

/// How many nonces a scanner takes at a time.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    /// Multiples of this keep the hardware full.
    pub unit: u32,
    pub most: u32,
    /// Finds that one scan has room for.
    pub finds: u32,
}

/// One algorithm on one CPU thread or GPU stream.
pub trait Scanner: Send {
    fn batch(&self) -> Batch;

    /// A scan that takes long asks `wanted` from time to time, and gives up if it is not.
    fn scan(&mut self, scan: Scan, wanted: &dyn Fn() -> bool) -> Result<Scanned>;

    /// How long this scan takes. One that would take seconds may time a part of itself.
    fn time(&mut self, scan: Scan) -> Result<Duration> {
        let start = Instant::now();
        self.scan(scan, &|| true)?;
        Ok(start.elapsed())
    }

    /// Every find in order, however many there are and however long the range. `None` if abandoned.
    fn scan_all(&mut self, scan: Scan, wanted: &dyn Fn() -> bool) -> Result<Option<Vec<u32>>> {
        let mut all = Vec::new();
        let mut piece_size = self.batch().most;
        let mut left = Some(scan.nonces);
        while let Some(nonces) = left {
            let (piece, rest) = nonces.split(piece_size);
            match self.scan(Scan { nonces: piece, ..scan }, wanted)? {
                Scanned::Finds(finds) => {
                    all.extend(finds);
                    left = rest;
                }
                Scanned::Overflow => {
                    anyhow::ensure!(piece.count > self.batch().finds, "it reported more finds than nonces");
                    piece_size = piece.count / 2;
                }
                Scanned::Abandoned => return Ok(None),
            }
        }
        all.sort_unstable();
        Ok(Some(all))
    }
}
