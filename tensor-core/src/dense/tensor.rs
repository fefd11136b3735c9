//! The owned dense tensor.

use std::ops::{self, RangeBounds};

use crate::base::error::{Error, ErrorKind, Result, ensure, operation};
use crate::base::shape::{Position, Shape, check_count, resolve_rows, resolve_shape};
use crate::element::Element;
use crate::exec::parallel::Parallel;
use crate::memory::buffer::Buffer;
use crate::memory::copy;
use crate::memory::rows::Rows;
use crate::memory::storage::Storage;
use crate::view::{Selector, TensorView, TensorViewMut};

/// A dense tensor of any rank: row-major, contiguous, and cheap to clone.
///
/// Clones share their elements. Nothing is ever copied behind your back: writing to a tensor whose
/// elements are shared, mapped or [foreign](Self::from_owner) is an error until you call
/// [`make_unique`](Self::make_unique).
///
/// Methods that keep the elements' order (`reshape`, `squeeze`, `slice_rows`) give tensors that
/// share them. The others (`transpose`, `slice`) give [views](TensorView). Operations take both.
///
/// ```
/// use tensor_core::{Tensor, tensor};
///
/// let x = Tensor::from_vec(vec![1, 2, 3, 4, 5, 6], [2, 3])?;
/// assert_eq!(x[[1, 0]], 4);
/// assert_eq!(x.reshape([-1, 2])?, tensor![[1, 2], [3, 4], [5, 6]]);
/// assert_eq!(x.transpose([1, 0])?, tensor![[1, 4], [2, 5], [3, 6]]);
/// # Ok::<(), tensor_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor<T> {
    /// Passed `check_count` against the length of `storage`.
    shape: Shape,
    storage: Storage<T>,
}

impl<T: Element> Tensor<T> {
    #[inline]
    pub(crate) fn from_storage(storage: Storage<T>, shape: &[usize]) -> Result<Self> {
        check_count(shape, storage.as_slice().len())?;
        Ok(Self { shape: Shape::from_slice(shape), storage })
    }

    pub(crate) fn into_parts(self) -> (Storage<T>, Shape) {
        (self.storage, self.shape)
    }

    #[inline(always)]
    pub(crate) fn storage(&self) -> &Storage<T> {
        &self.storage
    }

    /// The dimensions, outermost first.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of dimensions.
    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.as_slice().len()
    }

    /// Whether some dimension is zero.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements in row-major order.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        self.storage.as_slice()
    }

    /// The elements in row-major order, for writing.
    ///
    /// # Errors
    ///
    /// If the elements are shared or read-only. See [`make_unique`](Self::make_unique).
    #[inline]
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.storage.as_mut_slice().ok_or_else(not_writable)
    }

    /// Copies the elements if they are shared or read-only, so that they can be written.
    ///
    /// ```
    /// let original = tensor_core::tensor![1, 2];
    /// let mut copy = original.clone();
    /// assert!(copy.as_mut_slice().is_err());
    /// copy.make_unique()?;
    /// copy.as_mut_slice()?[0] = 7;
    /// assert_eq!((original[[0]], copy[[0]]), (1, 7));
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the copy cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn make_unique(&mut self) -> Result<()> {
        if self.storage.as_mut_slice().is_none() {
            *self = operation("make_unique", || self.view().to_tensor())?;
        }
        Ok(())
    }

    /// A copy of the elements in row-major order.
    pub fn to_vec(&self) -> Vec<T> {
        self.as_slice().to_vec()
    }

    /// The elements in row-major order. An unshared tensor made from a `Vec` gives that `Vec` back.
    pub fn into_vec(self) -> Vec<T> {
        self.storage.try_into_vec().unwrap_or_else(|storage| storage.as_slice().to_vec())
    }

    /// The element at `coordinates`, or `None` if there is none: the checked form of `x[[i, j]]`.
    pub fn get(&self, coordinates: impl AsRef<[usize]>) -> Option<&T> {
        self.view().get(coordinates)
    }

    /// The elements of one position on the first axis.
    ///
    /// ```
    /// # use tensor_core::tensor;
    /// assert_eq!(tensor![[1, 2], [3, 4]].row(1)?, [3, 4]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no such row.
    pub fn row(&self, row: usize) -> Result<&[T]> {
        let rows = operation("row", || self.require_rows())?;
        ensure(row < rows.count(), ErrorKind::OutOfRange, || {
            format!("row {row} is outside the tensor's {} rows", rows.count())
        })
        .map_err(|error| error.during("row"))?;
        Ok(rows.row(row))
    }

    /// The elements in row-major order.
    pub fn iter(&self) -> std::slice::Iter<'_, T> {
        self.as_slice().iter()
    }

    /// The elements of each position on the first axis. A scalar is one row.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[T]> + Clone {
        self.as_rows().iter()
    }

    /// Borrows the whole tensor.
    #[inline]
    pub fn view(&self) -> TensorView<'_, T> {
        TensorView::row_major(self.as_slice(), &self.shape)
    }

    /// Borrows the whole tensor for writing.
    ///
    /// # Errors
    ///
    /// If the elements are shared or read-only. See [`make_unique`](Self::make_unique).
    #[inline]
    pub fn view_mut(&mut self) -> Result<TensorViewMut<'_, T>> {
        let elements = self.storage.as_mut_slice().ok_or_else(not_writable)?;
        Ok(TensorViewMut::row_major(elements, &self.shape))
    }

    /// The same elements under another shape, in which one dimension may be -1 for "the rest".
    ///
    /// ```
    /// # use tensor_core::tensor;
    /// assert_eq!(tensor![1, 2, 3, 4].reshape([2, -1])?, [[1, 2], [3, 4]]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the shape holds another number of elements.
    pub fn reshape<P: Position>(&self, shape: impl AsRef<[P]>) -> Result<Self> {
        let shape = operation("reshape", || resolve_shape(shape.as_ref(), self.len()))?;
        Ok(self.with_shape(&shape))
    }

    /// The same elements without `axis`.
    ///
    /// ```
    /// # use tensor_core::tensor;
    /// assert_eq!(tensor![[1], [2]].squeeze(-1)?, [1, 2]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the axis does not exist, or its dimension is not 1.
    pub fn squeeze(&self, axis: isize) -> Result<Self> {
        Ok(self.with_shape(self.view().squeeze(axis)?.shape()))
    }

    /// The same elements with a dimension of 1 at `axis` of the result.
    ///
    /// ```
    /// # use tensor_core::tensor;
    /// assert_eq!(tensor![1, 2].unsqueeze(0)?, [[1, 2]]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the result has no such axis.
    pub fn unsqueeze(&self, axis: isize) -> Result<Self> {
        Ok(self.with_shape(self.view().unsqueeze(axis)?.shape()))
    }

    /// A range of the first axis, as a tensor that shares the elements.
    ///
    /// ```
    /// # use tensor_core::tensor;
    /// assert_eq!(tensor![[1], [2], [3]].slice_rows(1..)?, [[2], [3]]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the tensor is a scalar, or the range reaches past its rows.
    pub fn slice_rows(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        operation("slice_rows", || {
            let rows = self.require_rows()?;
            let range = resolve_rows(range, rows.count())?;
            let mut shape = self.shape.clone();
            shape[0] = range.len();
            let storage = self.storage.range(range.start * rows.width()..range.end * rows.width());
            Ok(Self { shape, storage })
        })
    }

    /// A view of the positions and ranges that [`s!`](crate::s) lists.
    ///
    /// # Errors
    ///
    /// As for [`TensorView::slice`].
    pub fn slice(&self, selectors: impl AsRef<[Selector]>) -> Result<TensorView<'_, T>> {
        self.view().slice(selectors)
    }

    /// [`slice`](Self::slice) for writing, such as a column range for an operation's `run_into`.
    ///
    /// ```
    /// use tensor_core::{s, tensor};
    ///
    /// let mut x = tensor![[1, 2], [3, 4]];
    /// x.slice_mut(s![.., 1])?.assign(0)?;
    /// assert_eq!(x, [[1, 0], [3, 0]]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`view_mut`](Self::view_mut) and [`TensorView::slice`].
    pub fn slice_mut(&mut self, selectors: impl AsRef<[Selector]>) -> Result<TensorViewMut<'_, T>> {
        self.view_mut()?.into_slice(selectors)
    }

    /// A view whose axis `i` is this tensor's axis `axes[i]`.
    ///
    /// ```
    /// # use tensor_core::tensor;
    /// assert_eq!(tensor![[1, 2]].transpose([1, 0])?, [[1], [2]]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless `axes` names each axis once.
    pub fn transpose(&self, axes: impl AsRef<[isize]>) -> Result<TensorView<'_, T>> {
        self.view().transpose(axes)
    }

    /// A view that repeats the elements to fill `shape`.
    ///
    /// ```
    /// # use tensor_core::tensor;
    /// assert_eq!(tensor![1, 2].broadcast_to([2, 2])?, [[1, 2], [1, 2]]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the tensor does not broadcast to `shape`.
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<TensorView<'_, T>> {
        self.view().broadcast_to(shape)
    }

    /// Converts each element as Rust's `as` does: a float becomes an integer by truncating and
    /// saturating, and NaN becomes 0. Whatever is not zero becomes `true`.
    ///
    /// ```
    /// use tensor_core::tensor;
    ///
    /// assert_eq!(tensor![1.9f32, -3.0, 1e9, f32::NAN].cast::<u8>()?, tensor![1, 0, 255, 0]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn cast<U: Element>(&self) -> Result<Tensor<U>> {
        operation("cast", || {
            let mut out = Buffer::scratch(self.len())?;
            copy::cast_slice(&Parallel::new(), self.as_slice(), &mut out);
            Tensor::from_storage(Storage::from_buffer(out), &self.shape)
        })
    }

    /// The tensor as a matrix whose rows are its first axis. A scalar is one row.
    #[doc(hidden)]
    #[inline]
    pub fn as_rows(&self) -> Rows<'_, T> {
        let (count, inner) = self.shape.split_first().unwrap_or((&1, &[]));
        Rows::new(self.as_slice(), *count, inner.iter().product())
    }

    fn require_rows(&self) -> Result<Rows<'_, T>> {
        ensure(self.rank() > 0, ErrorKind::Shape, || "a scalar has no rows".into())?;
        Ok(self.as_rows())
    }

    fn with_shape(&self, shape: &[usize]) -> Self {
        Self { shape: Shape::from_slice(shape), storage: self.storage.clone() }
    }
}

fn not_writable() -> Error {
    let message = "the tensor's elements are shared or read-only; `make_unique()` copies them";
    Error::new(ErrorKind::SharedStorage, message)
}

/// Panics if there is no such element. [`Tensor::get`] does not.
impl<T: Element, const N: usize> ops::Index<[usize; N]> for Tensor<T> {
    type Output = T;

    #[track_caller]
    fn index(&self, coordinates: [usize; N]) -> &T {
        self.view().element(&coordinates)
    }
}

impl<T: Element> AsRef<[T]> for Tensor<T> {
    fn as_ref(&self) -> &[T] {
        self.as_slice()
    }
}

impl<'a, T: Element> IntoIterator for &'a Tensor<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
