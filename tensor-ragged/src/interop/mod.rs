//! Other crates' traits and types, each behind a feature.

#[cfg(feature = "ndarray-0_17")]
mod ndarray_0_17;
#[cfg(feature = "serde")]
mod serde;
