//! tensor-serde through its public API.

#[cfg(all(feature = "arrow-60", feature = "cli"))]
mod arrow;
mod atomic;
#[cfg(feature = "cli")]
mod columns;
#[cfg(feature = "cli")]
mod command;
#[cfg(feature = "cli")]
mod csv;
mod damage;
#[cfg(feature = "cli")]
mod folders;
#[cfg(feature = "cli")]
mod foreign;
mod golden;
#[cfg(feature = "json")]
mod json;
#[cfg(all(feature = "numpy", feature = "safetensors"))]
mod numpy;
#[cfg(all(feature = "arrow-60", feature = "parquet"))]
mod pages;
#[cfg(feature = "cli")]
mod records;
mod round_trip;
mod samples;
mod streaming;
mod strings;
mod table_folders;
mod training;
#[cfg(feature = "vectors")]
mod vectors;
