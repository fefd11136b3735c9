//! The ways to make a [`Tensor`].

use super::tensor::Tensor;
use crate::base::error::{ErrorKind, Result, ensure, operation};
use crate::base::shape::element_count;
use crate::element::convert::cast;
use crate::element::{Element, Number};
use crate::exec::backend::Backend;
use crate::exec::parallel::Parallel;
use crate::memory::buffer::Buffer;
use crate::memory::copy;
use crate::memory::storage::Storage;
use crate::view::{TensorView, TensorViewMut, copy_view};

/// Builds a [`Tensor`] from nested lists, as in `tensor![[1, 2], [3, 4]]` or `tensor![0.5; 8]`.
/// Rows of different lengths do not compile.
///
/// ```
/// let x = tensor_core::tensor![[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
/// assert_eq!(x.shape(), [2, 3]);
/// ```
#[macro_export]
macro_rules! tensor {
    ($($items:tt)*) => {
        $crate::AsView::as_view(&[$($items)*]).to_tensor().expect("a literal fits in memory")
    };
}

impl<T: Element> Tensor<T> {
    /// Takes `values`, in row-major order, without copying them.
    ///
    /// ```
    /// # use tensor_core::Tensor;
    /// assert_eq!(Tensor::from_vec(vec![1, 2], [2, 1])?, [[1], [2]]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `shape` holds another number of elements.
    pub fn from_vec(values: Vec<T>, shape: impl AsRef<[usize]>) -> Result<Self> {
        operation("from_vec", || Self::from_storage(Storage::from_vec(values), shape.as_ref()))
    }

    /// Copies `values`, in row-major order, to aligned memory. Lookups in a large table are faster
    /// there than in a `Vec`.
    ///
    /// ```
    /// # use tensor_core::Tensor;
    /// assert_eq!(Tensor::from_slice(&[1, 2], [1, 2])?, [[1, 2]]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `shape` holds another number of elements, or the copy cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn from_slice(values: &[T], shape: impl AsRef<[usize]>) -> Result<Self> {
        operation("from_slice", || TensorView::from_slice(values, shape)?.to_tensor())
    }

    /// Keeps `owner` alive and reads its elements in place. The tensor is read-only, and `as_ref` is
    /// called once.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// let weights: Arc<[f32]> = Arc::from([1.0, 2.0, 3.0, 4.0]);
    /// let table = tensor_core::Tensor::from_owner(weights.clone(), [2, 2])?;
    /// assert_eq!(table.as_slice().as_ptr(), weights.as_ptr());
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `shape` holds another number of elements.
    pub fn from_owner(
        owner: impl AsRef<[T]> + Send + Sync + 'static,
        shape: impl AsRef<[usize]>,
    ) -> Result<Self> {
        operation("from_owner", || Self::from_storage(Storage::from_owner(owner), shape.as_ref()))
    }

    /// Calls `element` with each row-major offset, in order.
    ///
    /// ```
    /// # use tensor_core::Tensor;
    /// assert_eq!(Tensor::from_fn([2, 2], |offset| offset)?, [[0, 1], [2, 3]]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the tensor cannot be allocated.
    pub fn from_fn(
        shape: impl AsRef<[usize]>,
        mut element: impl FnMut(usize) -> T,
    ) -> Result<Self> {
        operation("from_fn", || {
            Self::build(shape.as_ref(), |out| {
                out.iter_mut().enumerate().for_each(|(offset, slot)| *slot = element(offset));
                Ok(())
            })
        })
    }

    /// A tensor of rank 0.
    pub fn scalar(value: T) -> Self {
        Self::from_vec(vec![value], []).expect("the empty shape holds one element")
    }

    /// A tensor of zeros, or of `false`.
    ///
    /// ```
    /// # use tensor_core::Tensor;
    /// assert_eq!(Tensor::<u8>::zeros([1, 2])?, [[0, 0]]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the tensor cannot be allocated.
    pub fn zeros(shape: impl AsRef<[usize]>) -> Result<Self> {
        let shape = shape.as_ref();
        operation("zeros", || Self::from_buffer(Buffer::zeroed(element_count(shape)?)?, shape))
    }

    /// A tensor whose elements are all `value`.
    ///
    /// ```
    /// # use tensor_core::Tensor;
    /// assert_eq!(Tensor::full([2], 7)?, [7, 7]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the tensor cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn full(shape: impl AsRef<[usize]>, value: T) -> Result<Self> {
        operation("full", || {
            Self::build(shape.as_ref(), |out| {
                copy::fill(&Parallel::new(), out, value);
                Ok(())
            })
        })
    }
}

/// Shared with the sibling crates. Not part of the API.
#[doc(hidden)]
impl<T: Element> Tensor<T> {
    #[inline]
    pub fn from_buffer(buffer: Buffer<T>, shape: &[usize]) -> Result<Self> {
        Self::from_storage(Storage::from_buffer(buffer), shape)
    }

    /// A new tensor that `fill` must write in full.
    #[inline]
    pub fn build(shape: &[usize], fill: impl FnOnce(&mut [T]) -> Result<()>) -> Result<Self> {
        let mut buffer = Buffer::scratch(element_count(shape)?)?;
        fill(&mut buffer)?;
        Self::from_buffer(buffer, shape)
    }

    /// [`build`](Self::build) for a kernel that writes to a view, as a `run_into` form does.
    #[inline]
    pub fn build_view(
        shape: &[usize],
        fill: impl FnOnce(TensorViewMut<'_, T>) -> Result<()>,
    ) -> Result<Self> {
        Self::build(shape, |out| fill(TensorViewMut::row_major(out, shape)))
    }

    /// A copy of `view`.
    pub fn copy_of(backend: &dyn Backend, view: &TensorView<'_, T>) -> Result<Self> {
        Self::build_view(view.shape(), |mut out| {
            copy_view(backend, view, &mut out);
            Ok(())
        })
    }
}

impl<T: Number> Tensor<T> {
    /// The values `start`, `start + step`, ... that come before `stop`. A range that runs the wrong
    /// way is empty.
    ///
    /// ```
    /// use tensor_core::{Tensor, tensor};
    ///
    /// assert_eq!(Tensor::arange(5, 0, -2)?, tensor![5, 3, 1]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `step` is zero, an argument is not finite, or the tensor cannot be allocated.
    pub fn arange(start: T, stop: T, step: T) -> Result<Self> {
        operation("arange", || {
            Self::from_fn([range_len(start, stop, step)?], |n| range_value(start, step, n))
        })
    }
}

/// How many values [`Tensor::arange`] gives.
pub fn range_len<T: Number>(start: T, stop: T, step: T) -> Result<usize> {
    let reals: [f64; 3] = [start, stop, step].map(cast);
    let valid = reals.iter().all(|real| real.is_finite()) && reals[2] != 0.0;
    ensure(valid, ErrorKind::InvalidArgument, || {
        format!(
            "the range from {start} to {stop} by {step} needs finite ends and a step other than 0"
        )
    })?;
    if T::DTYPE.is_float() {
        return Ok(((reals[1] - reals[0]) / reals[2]).ceil() as usize);
    }
    let exact = |value: T| match T::DTYPE.is_signed() {
        true => i128::from(cast::<T, i64>(value)),
        false => i128::from(cast::<T, u64>(value)),
    };
    let distance = (exact(stop) - exact(start)) * exact(step).signum();
    let len = (distance.max(0) as u128).div_ceil(exact(step).unsigned_abs());
    Ok(usize::try_from(len).unwrap_or(usize::MAX))
}

/// Value `n` of [`Tensor::arange`]. Floats are computed in `f64` and rounded once.
#[inline(always)]
pub fn range_value<T: Number>(start: T, step: T, n: usize) -> T {
    if T::DTYPE.is_float() {
        cast(cast::<T, f64>(start) + cast::<T, f64>(step) * n as f64)
    } else {
        start.plus(step.times(cast(n)))
    }
}

impl<T: Element> TensorView<'_, T> {
    /// Copies the elements to a new tensor.
    ///
    /// # Errors
    ///
    /// If it cannot be allocated: a broadcast view may be far larger than its memory.
    #[expect(clippy::disallowed_methods)]
    pub fn to_tensor(&self) -> Result<Tensor<T>> {
        operation("to_tensor", || Tensor::copy_of(&Parallel::new(), self))
    }
}

/// A tensor of rank 1, without a copy.
impl<T: Element> From<Vec<T>> for Tensor<T> {
    fn from(values: Vec<T>) -> Self {
        let len = values.len();
        Self::from_vec(values, [len]).expect("a Vec holds its own length")
    }
}

/// A tensor of rank 1.
impl<T: Element> FromIterator<T> for Tensor<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}
