//! Rows as arrays of ndarray 0.17. `from_rows` takes such arrays as it takes any others.

use ndarray::ArrayViewD;
use tensor_core::Result;

use crate::tensor::owned::on_tensor_and_view;

on_tensor_and_view!(
    /// Each of the [`dense_rows`](Self::dense_rows) as an ndarray view.
    ///
    /// ```
    /// let rt = tensor_ragged::ragged![[1, 2], []];
    /// assert_eq!(Vec::from_iter(rt.ndarray_0_17_rows()?.map(|row| row.sum())), [3, 0]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there are several ragged dimensions.
    pub fn ndarray_0_17_rows(&self) -> Result<impl ExactSizeIterator<Item = ArrayViewD<'_, T>>> {
        Ok(self.dense_rows()?.map(ArrayViewD::from))
    }
);
