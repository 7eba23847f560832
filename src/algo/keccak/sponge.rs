//! A message as the scans take it: padded, with the blocks before the nonce already absorbed.

use bytemuck::{Pod, Zeroable};

use super::Keccak;
use super::permutation::permute_one;
use crate::algo::words;
use crate::work::ByteOrder;

pub const RATE_LANES: usize = 17;
const RATE: usize = 8 * RATE_LANES;
const STATE_BYTES: usize = 200;

/// The pad byte of SHA-3, in every pass.
pub const SHA3_PAD: u8 = 0x06;
const KECCAK_PAD: u8 = 0x01;

/// Mirrors `Sponge` in kernels/keccak/sponge.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Sponge {
    /// The state with the nonce's block absorbed, then the block after it, if there is one.
    pub lanes: [u64; 25 + RATE_LANES],
    /// The bits of `lanes` that hold the nonce.
    pub nonce_masks: [u64; 25 + RATE_LANES],
    /// Each byte of the nonce, least significant first: its place in `lanes`.
    pub nonce_bytes: [u16; 4],
}

impl Keccak {
    /// Blocks from the one where the nonce begins to the last.
    pub(super) fn open_blocks(&self) -> usize {
        self.layout.header_bytes / RATE + 1 - self.layout.nonce_at / RATE
    }

    pub(super) fn nonce_spans_blocks(&self) -> bool {
        self.layout.nonce_at % RATE + 4 > RATE
    }

    pub(super) fn sponge(&self, header: &[u8]) -> Sponge {
        let mut padded = header.to_vec();
        padded.push(if self.passes == 1 { KECCAK_PAD } else { SHA3_PAD });
        let end = padded.len().next_multiple_of(RATE);
        padded.resize(end, 0);
        padded[end - 1] |= 0x80;

        let (closed, open) = padded.split_at(self.layout.nonce_at / RATE * RATE);
        let (first, second) = open.split_at(RATE);
        let absorb = |state: [u64; 25], block: &[u8]| {
            let lanes: [u64; 25] = words(block, u64::from_le_bytes);
            std::array::from_fn(|i| state[i] ^ lanes[i])
        };
        let state = closed.chunks(RATE).fold([0; 25], |state, block| permute_one(&absorb(state, block)));

        let mut sponge = Sponge::zeroed();
        sponge.lanes[..25].copy_from_slice(&absorb(state, first));
        sponge.lanes[25..].copy_from_slice(&words::<8, _, RATE_LANES>(second, u64::from_le_bytes));
        for byte in 0..4 {
            let at = self.layout.nonce_at % RATE + byte;
            let place = if at < RATE { at } else { at - RATE + STATE_BYTES };
            sponge.nonce_masks[place / 8] |= 0xff << (place % 8 * 8);
            sponge.nonce_bytes[byte] = place as u16;
        }
        if self.layout.order == ByteOrder::Big {
            sponge.nonce_bytes.reverse();
        }
        sponge
    }
}
