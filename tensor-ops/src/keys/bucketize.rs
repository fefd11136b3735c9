//! `bucketize`: an id for each number, by the interval that it lies in.

use tensor_core::kernel::{ensure, operation};
use tensor_core::{
    AsViewMut, Backend, ErrorKind, Number, Parallel, Result, TensorView, TryAsView, vectorize,
};

use super::searchsorted::SearchSorted;
use crate::batch::AsBatch;

/// For each number of `x`, how many of `boundaries` are below it: `torch.bucketize`. [`Bucketize`]
/// has the rules.
///
/// ```
/// assert_eq!(tensor_ops::bucketize([3.0, 18.0, 70.0], [18.0, 65.0])?, [0, 0, 2]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Bucketize::run`].
#[doc(alias = "digitize", alias = "Discretization")]
#[expect(clippy::disallowed_methods)]
pub fn bucketize<T: Number, B: AsBatch<Element = T>>(
    x: B,
    boundaries: impl TryAsView<T>,
) -> Result<B::Like<i64>> {
    Bucketize::new().run(&Parallel::new(), x, boundaries)
}

/// [`bucketize`] with options.
///
/// It is [`SearchSorted`] in one list, whose order is checked. NaN falls in the last bucket.
///
/// ```
/// use tensor_ops::{Bucketize, Sequential, ragged};
///
/// let ids = Bucketize::new().right(true).run(&Sequential, ragged![[3, 18], [70]], [18, 65])?;
/// assert_eq!(ids, ragged![[0, 1], [2]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Bucketize {
    search: SearchSorted,
}

impl Bucketize {
    /// A boundary belongs to the bucket below it, as in PyTorch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether a boundary belongs to the bucket above it, as in TensorFlow.
    pub fn right(self, right: bool) -> Self {
        Self { search: self.search.right(right) }
    }

    /// The buckets, in the structure of `x`.
    ///
    /// # Errors
    ///
    /// If the boundaries are not a list, decrease or hold NaN, or the result cannot be allocated.
    pub fn run<T: Number, B: AsBatch<Element = T>>(
        &self,
        backend: &dyn Backend,
        x: B,
        boundaries: impl TryAsView<T>,
    ) -> Result<B::Like<i64>> {
        operation("bucketize", || self.search.run(backend, checked(boundaries.try_as_view()?)?, x))
    }

    /// Writes the buckets to `out`, which has the shape of the flat numbers or is a slice of their
    /// count.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` has another shape.
    pub fn run_into<T: Number>(
        &self,
        backend: &dyn Backend,
        x: impl AsBatch<Element = T>,
        boundaries: impl TryAsView<T>,
        out: impl AsViewMut<i64>,
    ) -> Result<()> {
        operation("bucketize", || {
            self.search.run_into(backend, checked(boundaries.try_as_view()?)?, x, out)
        })
    }
}

fn checked<T: Number>(boundaries: TensorView<'_, T>) -> Result<TensorView<'_, T>> {
    ensure(boundaries.rank() == 1, ErrorKind::Shape, || {
        format!("the boundaries are a list, but these have shape {:?}", boundaries.shape())
    })?;
    let rises = |list: &[T]| {
        let pairs = list.iter().zip(&list[1..]);
        vectorize!(@256 _simd => pairs.fold(true, |rises, (a, b)| rises & (a <= b)))
    };
    // Finding out whether there is a culprit takes no branch. Finding which one does.
    if boundaries.as_slice().is_some_and(|list| list.len() > 1 && rises(list)) {
        return Ok(boundaries);
    }
    let mut last = None;
    for (position, &boundary) in boundaries.iter().enumerate() {
        let before = last.replace(boundary).unwrap_or(boundary);
        ensure(before <= boundary, ErrorKind::InvalidArgument, || match before > boundary {
            true => format!("boundary {position} is {boundary}, below the {before} before it"),
            false => format!("boundary {position} is NaN"),
        })?;
    }
    Ok(boundaries)
}
