//! What passes between sources and devices. Plain types; no I/O.

mod job;
mod layout;
mod scan;
mod target;

pub use job::{Job, Share, ShareSender, Template};
pub use layout::{ByteOrder, Layout};
pub use scan::{Batch, Nonces, Scan, Scanned, Scanner};
pub use target::Target;
