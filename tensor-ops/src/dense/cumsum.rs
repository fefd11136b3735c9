//! Running totals along an axis.

use tensor_core::kernel::{operation, resolve_axis};
use tensor_core::{AsViewMut, Backend, Number, Parallel, Result, Tensor, TryAsView};

use crate::segments::bounds::Segments;
use crate::segments::scan::Scan;

/// The running total along an axis: `tf.cumsum`, `torch.cumsum`.
///
/// The result keeps the element type: integers wrap, and `f16` and `bf16` add up in `f32` and round
/// each total once. A row's last total may differ from its [`sum`](crate::sum) by rounding.
///
/// ```
/// use tensor_ops::{Cumsum, Sequential, ragged};
///
/// let starts = Cumsum::along(-1).exclusive(true);
/// assert_eq!(starts.run(&Sequential, [1, 2, 3])?, [0, 1, 3]);
/// assert_eq!(starts.run_ragged(&Sequential, ragged![[1, 2, 3], [4]])?, ragged![[0, 1, 3], [0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Cumsum {
    pub(crate) axis: isize,
    pub(crate) scan: Scan,
}

impl Cumsum {
    /// Sums along `axis`.
    pub fn along(axis: isize) -> Self {
        Self { axis, scan: Scan { exclusive: false, reverse: false } }
    }

    /// Whether each total leaves its own element out, so that the first is 0.
    pub fn exclusive(mut self, exclusive: bool) -> Self {
        self.scan.exclusive = exclusive;
        self
    }

    /// Whether totals run from the row's end.
    pub fn reverse(mut self, reverse: bool) -> Self {
        self.scan.reverse = reverse;
        self
    }

    /// The running totals of `x`, in its shape.
    ///
    /// # Errors
    ///
    /// If the axis does not exist.
    pub fn run<T: Number>(&self, backend: &dyn Backend, x: impl TryAsView<T>) -> Result<Tensor<T>> {
        operation("cumsum", || {
            let x = x.try_as_view()?;
            Tensor::build_view(x.shape(), |out| self.run_into(backend, &x, out))
        })
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// If the axis does not exist, or `out` does not have the shape of `x`.
    pub fn run_into<T: Number>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("cumsum", || {
            let x = x.try_as_view()?;
            let (axis, values) = (resolve_axis(self.axis, x.rank())?, x.contiguous(backend)?);
            let segments = Segments::dense(&values, x.shape(), axis);
            let mut out = out.as_view_mut()?.into_output(x.shape())?;
            out.with_slice(backend, |out| self.scan.apply(backend, segments, out))
        })
    }
}

/// The running total along `axis`. See [`Cumsum`] for the rules, and
/// [`ragged::cumsum`](crate::ragged::cumsum) for ragged rows.
///
/// ```
/// # use tensor_ops::{cumulative_sum, tensor};
/// assert_eq!(cumulative_sum([[1, 2], [3, 4]], 0)?, tensor![[1, 2], [4, 6]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the axis does not exist.
#[doc(alias("cumsum", "prefix_sum"))]
#[expect(clippy::disallowed_methods)]
pub fn cumulative_sum<T: Number>(x: impl TryAsView<T>, axis: isize) -> Result<Tensor<T>> {
    Cumsum::along(axis).run(&Parallel::new(), x)
}
