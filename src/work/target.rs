//! Targets: the 256-bit numbers that a digest must not exceed.

use num_bigint::BigUint;
use num_traits::{Float, ToPrimitive};

use super::ByteOrder;

/// Big-endian, so that the derived order is the numeric one. Smaller is harder.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target([u8; 32]);

impl Target {
    pub const EASIEST: Self = Self([0xff; 32]);
    pub const HARDEST: Self = Self([0; 32]);

    /// From up to 32 bytes. A shorter number fills the most significant end.
    pub fn from_bytes(bytes: &[u8], order: ByteOrder) -> Self {
        let mut number = [0; 32];
        number[..bytes.len()].copy_from_slice(bytes);
        if order == ByteOrder::Little {
            number[..bytes.len()].reverse();
        }
        Self(number)
    }

    /// Saturates at the easiest target.
    pub fn from_number(number: &BigUint) -> Self {
        let bytes = number.to_bytes_be();
        let Some(start) = 32usize.checked_sub(bytes.len()) else { return Self::EASIEST };
        let mut target = Self::HARDEST;
        target.0[start..].copy_from_slice(&bytes);
        target
    }

    /// `floor(dividend / divisor)` with no rounding on the way, for a positive divisor.
    pub fn divide(dividend: BigUint, divisor: f64) -> BigUint {
        let (mantissa, exponent, _) = divisor.max(f64::MIN_POSITIVE).integer_decode();
        let shift = exponent.unsigned_abs();
        if exponent < 0 { (dividend << shift) / mantissa } else { (dividend >> shift) / mantissa }
    }

    /// Bitcoin's scale, where difficulty 1 is `0xffff * 2^208`.
    pub fn from_difficulty(difficulty: f64) -> Self {
        Self::from_number(&Self::divide(BigUint::from(0xffff_u32) << 208, difficulty))
    }

    /// The inverse of [`Self::from_difficulty`].
    pub fn difficulty(&self) -> f64 {
        self.expected_hashes() * 65535.0 / 2f64.powi(48)
    }

    /// The number in a header's `nBits` field.
    pub fn unpack(bits: u32) -> BigUint {
        BigUint::from(bits & 0x007f_ffff) << (8 * (bits >> 24)) >> 24
    }

    /// Met by digests that begin with this many zero hex digits.
    pub fn from_leading_zeros(digits: u32) -> Self {
        Self::from_number(&(Self::EASIEST.number() >> (4 * digits)))
    }

    /// Met by exactly the digests that are less than this one, if there are any.
    pub fn strictly_below(&self) -> Option<Self> {
        (*self != Self::HARDEST).then(|| Self::from_number(&(self.number() - 1u32)))
    }

    /// The most significant 64 bits: all that devices compare.
    pub fn top(&self) -> u64 {
        u64::from_be_bytes(std::array::from_fn(|i| self.0[i]))
    }

    /// The mean number of hashes for each one that meets this target.
    pub fn expected_hashes(&self) -> f64 {
        2f64.powi(256) / (self.number() + 1u32).to_f64().unwrap_or(f64::INFINITY)
    }

    pub fn bytes(&self) -> &[u8; 32] {
        &self.0
    }

    fn number(&self) -> BigUint {
        BigUint::from_bytes_be(&self.0)
    }
}

impl std::fmt::Debug for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn padded(start: &str, fill: &str) -> String {
        start.to_owned() + &fill.repeat(64 - start.len())
    }

    #[test]
    fn difficulty_divides_exactly() {
        let hex = |difficulty| format!("{:?}", Target::from_difficulty(difficulty));
        assert_eq!(hex(1.0), padded("00000000ffff", "0"));
        assert_eq!(hex(32.0 / 65536.0), padded("000007fff8", "0"));
        assert_eq!(hex(7.0), "0000000024922492492492492492492492492492492492492492492492492492");
    }

    #[test]
    fn extreme_difficulties_saturate() {
        assert_eq!(Target::from_difficulty(1e-10), Target::EASIEST);
        assert_eq!(Target::from_difficulty(0.0), Target::EASIEST);
        assert_eq!(Target::from_difficulty(f64::MAX), Target::HARDEST);
        assert_eq!(Target::from_difficulty(f64::INFINITY), Target::HARDEST);
    }

    #[test]
    fn compact_bits_unpack() {
        assert_eq!(Target::from_number(&Target::unpack(0x1d00_ffff)), Target::from_difficulty(1.0));
        assert_eq!(Target::unpack(0x0405_f5e1), BigUint::from(100_000_000_u32));
        assert_eq!(Target::from_number(&Target::unpack(0xff7f_ffff)), Target::EASIEST);
    }

    #[test]
    fn comparison_reaches_the_last_bit() {
        let mut digest = [0; 32];
        digest[20] = 1;
        let target = Target::from_bytes(&digest, ByteOrder::Little);
        digest[0] = 1;
        let above = Target::from_bytes(&digest, ByteOrder::Little);
        assert!(above > target);
        assert_eq!(above.top(), target.top());
        assert_eq!(above.strictly_below(), Some(target));
    }

    #[test]
    fn leading_zeros_count_hex_digits() {
        assert_eq!(format!("{:?}", Target::from_leading_zeros(3)), padded("000", "f"));
        assert_eq!(Target::from_leading_zeros(3).expected_hashes(), 4096.0);
        assert_eq!(Target::from_leading_zeros(64), Target::HARDEST);
    }
}
