//! Whirlpool's tables and compression function (Barreto and Rijmen, 2003). A row of the state
//! is a little-endian word. This form is the faster where there are no byte shuffles.

use std::sync::LazyLock;

pub const ROUNDS: usize = 10;

pub type Rows = [u64; 8];

/// The S-box is built from these.
pub type SmallBox = [u8; 16];
pub const E: SmallBox = [1, 11, 9, 12, 13, 6, 15, 3, 14, 8, 7, 4, 10, 2, 5, 0];
pub const E_INVERSE: SmallBox = [15, 0, 13, 7, 11, 14, 5, 10, 9, 2, 12, 1, 3, 4, 8, 6];
pub const R: SmallBox = [7, 12, 11, 13, 14, 4, 9, 15, 6, 3, 8, 10, 2, 5, 1, 0];

fn substitute(byte: u8) -> u8 {
    let look_up = |small_box: SmallBox, input: u8| small_box[usize::from(input)];
    let (high, low) = (look_up(E, byte >> 4), look_up(E_INVERSE, byte & 15));
    let mixed = look_up(R, high ^ low);
    look_up(E, high ^ mixed) << 4 | look_up(E_INVERSE, low ^ mixed)
}

/// In Whirlpool's field.
pub const fn double(x: u8) -> u8 {
    (x << 1) ^ ((x >> 7) * 0x1d)
}

/// What a byte adds to a mixed row, for each column that it may come from.
pub static COLUMNS: LazyLock<[[u64; 256]; 8]> = LazyLock::new(|| {
    let row = |x1: u8| {
        let (x2, x4, x8) = (double(x1), double(double(x1)), double(double(double(x1))));
        u64::from_le_bytes([x1, x1, x4, x1, x8, x4 ^ x1, x2, x8 ^ x1])
    };
    std::array::from_fn(|column| std::array::from_fn(|byte| row(substitute(byte as u8)).rotate_left(8 * column as u32)))
});

pub fn round_constants() -> [u64; ROUNDS] {
    std::array::from_fn(|round| u64::from_le_bytes(std::array::from_fn(|i| substitute((8 * round + i) as u8))))
}

/// Substitutes, shifts, mixes and adds the key.
#[inline(always)]
fn round(rows: &Rows, key: &Rows, columns: &[[u64; 256]; 8]) -> Rows {
    let mut next = *key;
    for (i, row) in rows.iter().enumerate() {
        for (column, byte) in row.to_le_bytes().into_iter().enumerate() {
            next[(i + column) % 8] ^= columns[column][usize::from(byte)];
        }
    }
    next
}

pub fn round_keys(state: &Rows, constants: &[u64; ROUNDS]) -> [Rows; ROUNDS] {
    let (columns, mut key) = (&*COLUMNS, *state);
    constants.map(|constant| {
        key = round(&key, &[constant, 0, 0, 0, 0, 0, 0, 0], columns);
        key
    })
}

/// `keys` are the [`round_keys`] of `state`.
pub fn compress(state: &Rows, block: &Rows, keys: &[Rows; ROUNDS]) -> Rows {
    let columns = &*COLUMNS;
    let start: Rows = std::array::from_fn(|i| state[i] ^ block[i]);
    let end = keys.iter().fold(start, |rows, key| round(&rows, key, columns));
    std::array::from_fn(|i| start[i] ^ end[i])
}
