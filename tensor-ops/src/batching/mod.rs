//! Turning sequences of any lengths into batches.
//!
//! | File | Job |
//! |---|---|
//! | `pack`, `by_length`, `windows` | What users call |
//! | `bins` | Decides which sequences share a packed row |

mod bins;
mod by_length;
mod pack;
mod windows;

pub use bins::Packing;
pub use by_length::{BatchByLength, batch_by_length};
pub use pack::{PackSequences, PackedSequences, pack_sequences};
pub use windows::{SlidingWindows, sliding_windows};
