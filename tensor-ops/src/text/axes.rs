//! Seeing uniform axes as ragged ones.

use tensor_core::{Result, Tensor};
use tensor_ragged::kernel::Strings;

/// The splits of `rows` rows of one length.
pub(super) fn uniform(rows: usize, len: usize) -> Result<Tensor<i64>> {
    Tensor::from_fn([rows + 1], |row| (row * len) as i64)
}

/// Row splits for every axis of `strings` but the first, which leaves the flat strings a list.
pub(super) fn all_levels(strings: &Strings<'_>) -> Result<Vec<Tensor<i64>>> {
    let shape = strings.flat.shape();
    let inner = (1..shape.len()).map(|axis| uniform(shape[..axis].iter().product(), shape[axis]));
    strings.levels.iter().cloned().map(Ok).chain(inner).collect()
}
