//! The tests of `tensor-ragged`.

mod lists;
mod reading;
mod rearranging;
mod refusals;
#[cfg(feature = "serde")]
mod serde;
mod strings;
mod threads;
