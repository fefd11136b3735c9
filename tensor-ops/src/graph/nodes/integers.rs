//! Inputs that stand for a count or a shape, before a run and during one.

use smallvec::SmallVec;
use tensor_core::kernel::{Shape, check_rank, ensure};
use tensor_core::{Element, Error, ErrorKind, Index, Result};

use crate::graph::definition::Contents;
use crate::graph::dims::{Dim, Dims};
use crate::graph::node::Node;
use crate::graph::operand::saturate;
use crate::graph::value::Call;

fn not_negative(value: i64, what: &str) -> Result<usize> {
    let refusal = |_| Error::new(ErrorKind::InvalidArgument, format!("{what} cannot be {value}"));
    usize::try_from(value).map_err(refusal)
}

impl<I: Index> Node<I> {
    /// The value of a scalar node that counts something, if it is known.
    pub(super) fn known_count(&self, what: &str) -> Result<Dim> {
        self.dims().require_rank(0, what)?;
        let value = self.contents().and_then(|contents| contents[0]);
        value.map(|value| not_negative(value, what)).transpose()
    }

    /// The elements of a node with one for each axis, if their number is known.
    pub(super) fn known_list(&self, what: &str) -> Result<Option<Contents>> {
        let Some(len) = self.dims().require_rank(1, what)?[0] else { return Ok(None) };
        check_rank(len)?;
        Ok(Some(self.contents().map_or_else(|| vec![None; len], <[_]>::to_vec)))
    }

    /// [`known_list`](Self::known_list) where no element may be negative.
    pub(super) fn known_shape(&self, what: &str) -> Result<Dims> {
        let Some(list) = self.known_list(what)? else { return Ok(Dims::unknown()) };
        let dim = |dim: Option<i64>| dim.map(|dim| not_negative(dim, "a dimension")).transpose();
        list.into_iter().map(dim).collect()
    }
}

impl Call<'_, '_> {
    pub(super) fn scalar<T: Element>(&self, input: usize, what: &str) -> Result<T> {
        let view = self.dense::<T>(input);
        ensure(view.rank() == 0, ErrorKind::Shape, || {
            format!("{what} must have rank 0, not shape {:?}", view.shape())
        })?;
        Ok(view[[]])
    }

    pub(super) fn count<I: Index>(&self, input: usize, what: &str) -> Result<usize> {
        not_negative(saturate(self.scalar::<I>(input, what)?), what)
    }

    pub(super) fn list<I: Index>(&self, input: usize, what: &str) -> Result<SmallVec<[i64; 4]>> {
        let view = self.dense::<I>(input);
        ensure(view.rank() == 1, ErrorKind::Shape, || {
            format!("{what} must have rank 1, not shape {:?}", view.shape())
        })?;
        check_rank(view.len())?;
        Ok(view.iter().map(|&value| saturate(value)).collect())
    }

    pub(super) fn shape<I: Index>(&self, input: usize, what: &str) -> Result<Shape> {
        self.list::<I>(input, what)?
            .into_iter()
            .map(|dim| not_negative(dim, "a dimension"))
            .collect()
    }
}
