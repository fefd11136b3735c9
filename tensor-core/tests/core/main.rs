//! The tests of `tensor-core`.

mod backends;
mod casts;
mod display;
mod grouping;
#[cfg(feature = "ndarray-0_17")]
mod ndarray;
mod rows;
mod spools;
mod tables;
mod tensors;
mod waiting;
