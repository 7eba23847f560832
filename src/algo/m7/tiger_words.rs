//! Tiger's boxes and compression function (Anderson and Biham, 1996). Table look-ups gain
//! nothing from vectors, so this works on plain words.

use std::num::Wrapping;

use seq_macro::seq;

use crate::algo::words;

pub const INITIAL: [u64; 3] = [0x0123_4567_89ab_cdef, 0xfedc_ba98_7654_3210, 0xf096_a5b4_c3b2_e187];

pub type Boxes = [[u64; 256]; 4];

/// The authors' recipe: shuffle each byte column of the boxes, driven by Tiger itself.
pub fn boxes() -> Boxes {
    let seed = words(b"Tiger - A Fast New Hash Function, by Ross Anderson and Eli Biham", u64::from_le_bytes);
    let mut boxes = [std::array::from_fn(|i| i as u64 * 0x0101_0101_0101_0101); 4];
    let mut state = INITIAL;
    for n in 0..5 * 1024 {
        if n % 3 == 0 {
            [state] = compress([state], [seed], &boxes);
        }
        let entries = &mut boxes[n % 4];
        for (column, other) in state[n % 3].to_le_bytes().into_iter().enumerate() {
            let (this, other) = (n / 4 % 256, usize::from(other));
            let difference = (entries[this] ^ entries[other]) & (0xff << (8 * column));
            entries[this] ^= difference;
            entries[other] ^= difference;
        }
    }
    boxes
}

/// Returns the state turned by one word, ready for the next round.
#[inline(always)]
fn round([a, b, c]: [u64; 3], word: u64, factor: u64, boxes: &Boxes) -> [u64; 3] {
    let c = c ^ word;
    let entry = |number: usize, byte: u32| boxes[number][(c >> (8 * byte)) as usize & 0xff];
    let a = a.wrapping_sub(entry(0, 0) ^ entry(1, 2) ^ entry(2, 4) ^ entry(3, 6));
    let b = b.wrapping_add(entry(3, 1) ^ entry(2, 3) ^ entry(1, 5) ^ entry(0, 7));
    [b.wrapping_mul(factor), c, a]
}

#[inline(always)]
fn schedule(block: [u64; 8]) -> [u64; 8] {
    let mut x = block.map(Wrapping);
    x[0] -= x[7] ^ Wrapping(0xa5a5_a5a5_a5a5_a5a5);
    x[1] ^= x[0];
    x[2] += x[1];
    x[3] -= x[2] ^ (!x[1] << 19);
    x[4] ^= x[3];
    x[5] += x[4];
    x[6] -= x[5] ^ (!x[4] >> 23);
    x[7] ^= x[6];
    x[0] += x[7];
    x[1] -= x[0] ^ (!x[7] << 19);
    x[2] ^= x[1];
    x[3] += x[2];
    x[4] -= x[3] ^ (!x[2] >> 23);
    x[5] ^= x[4];
    x[6] += x[5];
    x[7] -= x[6] ^ Wrapping(0x0123_4567_89ab_cdef);
    x.map(|word| word.0)
}

/// Each round waits for the look-ups of the one before, so `N` hashes go side by side.
#[inline(always)]
pub fn compress<const N: usize>(before: [[u64; 3]; N], mut blocks: [[u64; 8]; N], boxes: &Boxes) -> [[u64; 3]; N] {
    let mut states = before;
    for factor in [5, 7, 9] {
        if factor != 5 {
            blocks.iter_mut().for_each(|block| *block = schedule(*block));
        }
        seq!(WORD in 0..8 {
            for (state, block) in states.iter_mut().zip(&blocks) {
                *state = round(*state, block[WORD], factor, boxes);
            }
        });
    }
    for (state, [a, b, c]) in states.iter_mut().zip(before) {
        *state = [state[0] ^ a, state[1].wrapping_sub(b), state[2].wrapping_add(c)];
    }
    states
}
