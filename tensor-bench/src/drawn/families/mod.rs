//! The families. Each file says what is drawn, makes the inputs, and calls us as a user would.

#[cfg(feature = "bag")]
mod bag;
#[cfg(feature = "dense")]
mod dense;
#[cfg(feature = "everyday")]
mod everyday;
#[cfg(feature = "files")]
mod files;
#[cfg(feature = "gather")]
mod gather;
#[cfg(feature = "keys")]
mod keys;
#[cfg(feature = "lookup")]
mod lookup;
#[cfg(feature = "ragged")]
mod ragged;
#[cfg(feature = "scatter")]
mod scatter;
#[cfg(feature = "search")]
mod search;
#[cfg(feature = "select")]
mod select;
#[cfg(feature = "training")]
mod training;

use super::workload::Family;

/// The families whose features are on.
pub static FAMILIES: &[&Family] = &[
    #[cfg(feature = "lookup")]
    &lookup::FAMILY,
    #[cfg(feature = "bag")]
    &bag::FAMILY,
    #[cfg(feature = "select")]
    &select::FAMILY,
    #[cfg(feature = "scatter")]
    &scatter::FAMILY,
    #[cfg(feature = "gather")]
    &gather::FAMILY,
    #[cfg(feature = "ragged")]
    &ragged::FAMILY,
    #[cfg(feature = "dense")]
    &dense::FAMILY,
    #[cfg(feature = "search")]
    &search::FAMILY,
    #[cfg(feature = "files")]
    &files::FAMILY,
    #[cfg(feature = "keys")]
    &keys::FAMILY,
    #[cfg(feature = "training")]
    &training::FAMILY,
    #[cfg(feature = "everyday")]
    &everyday::FAMILY,
];
