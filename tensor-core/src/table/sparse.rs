//! Some rows of a table, with their ids.

use crate::base::error::{ErrorKind, Result, ensure, operation};
use crate::base::shape::join_shapes;
use crate::dense::tensor::Tensor;
use crate::element::Element;

/// Some rows of a table, with their ids: TensorFlow's `IndexedSlices`, and what PyTorch's sparse
/// embedding gradients hold. Clones share the elements.
///
/// A gradient lists each id once, ascending. Ids may also repeat, in any order, and then an optimizer
/// adds their rows up.
///
/// ```
/// use tensor_core::{SparseRows, tensor};
///
/// let gradient = SparseRows::new(tensor![7, 2], tensor![[0.5f32, 1.0], [0.0, -1.0]])?;
/// let twice = SparseRows::concat([&gradient, &gradient])?;
/// assert_eq!(twice.ids(), &[7, 2, 7, 2]);
/// assert_eq!(twice.rows().shape(), [4, 2]);
/// # Ok::<(), tensor_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "IndexedSlices")]
pub struct SparseRows<T: Element = f32> {
    ids: Tensor<i64>,
    rows: Tensor<T>,
}

impl<T: Element> SparseRows<T> {
    /// Pairs a list of ids with as many rows. The ids are checked by whatever meets the table.
    ///
    /// # Errors
    ///
    /// If `ids` is not of rank 1, or `rows` does not have a row for each.
    pub fn new(ids: Tensor<i64>, rows: Tensor<T>) -> Result<Self> {
        let pair_up = ids.rank() == 1 && rows.shape().first() == Some(&ids.len());
        operation("sparse_rows", || {
            ensure(pair_up, ErrorKind::Shape, || {
                let (ids, rows) = (ids.shape(), rows.shape());
                format!("ids of shape {ids:?} are not a list with one for each row of {rows:?}")
            })
        })?;
        Ok(Self { ids, rows })
    }

    /// One list of all the rows of `parts`, such as the gradients of two features that share a table.
    ///
    /// # Errors
    ///
    /// If there is no part, their rows differ in shape, or the result cannot be allocated.
    pub fn concat<'a>(parts: impl IntoIterator<Item = &'a Self, IntoIter: Clone>) -> Result<Self> {
        let parts = parts.into_iter();
        operation("concat", || {
            let row = parts.clone().next().map(|first| &first.rows.shape()[1..]);
            ensure(row.is_some(), ErrorKind::InvalidArgument, || "there is no part".into())?;
            let row = row.unwrap_or_default();
            for (n, own) in parts.clone().map(|part| &part.rows.shape()[1..]).enumerate() {
                ensure(own == row, ErrorKind::Shape, || {
                    format!("part {n} has rows of shape {own:?}, but part 0 has {row:?}")
                })?;
            }
            let count = [parts.clone().map(|part| part.ids.len()).sum()];
            let rows = joined(&join_shapes(&[&count, row]), parts.clone().map(Self::rows))?;
            Ok(Self { ids: joined(&count, parts.map(Self::ids))?, rows })
        })
    }

    /// The id of each row.
    pub fn ids(&self) -> &Tensor<i64> {
        &self.ids
    }

    /// The rows, along the first axis.
    pub fn rows(&self) -> &Tensor<T> {
        &self.rows
    }

    /// The ids and the rows, owned.
    pub fn into_parts(self) -> (Tensor<i64>, Tensor<T>) {
        (self.ids, self.rows)
    }
}

fn joined<'a, T: Element>(
    shape: &[usize],
    parts: impl Iterator<Item = &'a Tensor<T>>,
) -> Result<Tensor<T>> {
    Tensor::build(shape, |mut out| {
        for part in parts {
            let own = out.split_off_mut(..part.len()).expect("the shape holds all parts");
            own.copy_from_slice(part.as_slice());
        }
        Ok(())
    })
}
