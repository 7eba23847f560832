//! Where an algorithm keeps its nonce, and how it reads numbers.

use super::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub header_bytes: usize,
    /// The offset of the 32 bits that devices count through.
    pub nonce_at: usize,
    /// Of both the nonce and the digest.
    pub order: ByteOrder,
}

impl Layout {
    pub const BITCOIN: Self = Self { header_bytes: 80, nonce_at: 76, order: ByteOrder::Little };

    pub fn with_nonce(&self, header: &[u8], nonce: u32) -> Vec<u8> {
        let mut header = header.to_vec();
        header[self.nonce_at..][..4].copy_from_slice(&match self.order {
            ByteOrder::Little => nonce.to_le_bytes(),
            ByteOrder::Big => nonce.to_be_bytes(),
        });
        header
    }

    pub fn nonce(&self, header: &[u8]) -> u32 {
        let bytes = std::array::from_fn(|i| header[self.nonce_at + i]);
        match self.order {
            ByteOrder::Little => u32::from_le_bytes(bytes),
            ByteOrder::Big => u32::from_be_bytes(bytes),
        }
    }

    /// The hardest target that `digest` meets.
    pub fn value(&self, digest: &[u8]) -> Target {
        Target::from_bytes(digest, self.order)
    }
}
