//! Whirlpool's tables and compression function (Barreto and Rijmen, 2003). A row of the state
//! is a little-endian word. Table look-ups gain nothing from vectors, so this works on plain words.

use std::sync::LazyLock;

pub const ROUNDS: usize = 10;

pub type Rows = [u64; 8];

/// Built from two 4-bit boxes, each given as 16 hex digits.
fn substitute(byte: u8) -> u8 {
    let small_box = |digits: u64, input: u8| (digits >> (60 - 4 * input)) as u8 & 15;
    let e = |input| small_box(0x1b9c_d6f3_e874_a250, input);
    let e_inverse = |input| small_box(0xf0d7_be5a_92c1_3486, input);
    let (high, low) = (e(byte >> 4), e_inverse(byte & 15));
    let mixed = small_box(0x7cbd_e49f_638a_2510, high ^ low);
    e(high ^ mixed) << 4 | e_inverse(low ^ mixed)
}

/// What a byte adds to a mixed row, for each column that it may come from.
pub static COLUMNS: LazyLock<[[u64; 256]; 8]> = LazyLock::new(|| {
    let double = |x: u8| (x << 1) ^ ((x >> 7) * 0x1d);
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
