//! Repeating a whole tensor along its axes.

use tensor_core::kernel::{Shape, ensure, operation};
use tensor_core::{
    AsViewMut, Backend, Element, Error, ErrorKind, Parallel, Result, Tensor, TensorView,
    TensorViewMut, TryAsView,
};

use crate::stream::{self, Axis, Broadcast};

/// Repeats a tensor `multiples[i]` times along axis `i`: `tf.tile`, `torch.Tensor.repeat`.
///
/// Each axis needs a multiple, which may be 0. Extra ones add leading axes, as in PyTorch.
///
/// ```
/// use tensor_ops::{Sequential, Tile, tensor};
///
/// assert_eq!(Tile::new([1, 3]).run(&Sequential, [[0], [1]])?, tensor![[0, 0, 0], [1, 1, 1]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Tile {
    multiples: Shape,
}

impl Tile {
    /// Tiles by `multiples`, outermost first.
    pub fn new(multiples: impl AsRef<[usize]>) -> Self {
        Self { multiples: Shape::from_slice(multiples.as_ref()) }
    }

    /// The copies of `x`, side by side.
    ///
    /// # Errors
    ///
    /// If there are fewer multiples than axes, or the result is too large.
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
    ) -> Result<Tensor<T>> {
        operation("tile", || {
            let x = x.try_as_view()?;
            Tensor::build_view(&self.shape(x.shape())?, |out| self.write(backend, &x, out))
        })
    }

    /// [`run`](Self::run) into memory of yours.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if `out` does not have the result's shape.
    pub fn run_into<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("tile", || {
            let x = x.try_as_view()?;
            let shape = self.shape(x.shape())?;
            self.write(backend, &x, out.as_view_mut()?.into_output(&shape)?)
        })
    }

    fn shape(&self, own: &[usize]) -> Result<Shape> {
        let multiples = &self.multiples;
        ensure(multiples.len() >= own.len(), ErrorKind::Shape, || {
            format!("shape {own:?} needs {} multiples, but {multiples:?} were given", own.len())
        })?;
        let mut shape = multiples.clone();
        for (dim, &len) in shape.iter_mut().rev().zip(own.iter().rev()) {
            *dim = dim.checked_mul(len).ok_or_else(|| {
                let message = format!("shape {own:?} times {multiples:?} is too large");
                Error::new(ErrorKind::OutOfMemory, message)
            })?;
        }
        Ok(shape)
    }

    /// Tiling is broadcasting with a new axis in front of each of the tensor's own.
    fn write<T: Element>(
        &self,
        backend: &dyn Backend,
        x: &TensorView<'_, T>,
        out: TensorViewMut<'_, T>,
    ) -> Result<()> {
        let own = x.shape().iter().rev().chain(std::iter::repeat(&1));
        let axes = self.multiples.iter().rev().zip(own).flat_map(|(&multiple, &len)| {
            [Axis { len, repeats: false }, Axis { len: multiple, repeats: true }]
        });
        stream::copy(backend, &Broadcast::along(backend, x, axes.collect())?, out)
    }
}

/// `x` repeated `multiples[i]` times along axis `i`. See [`Tile`] for the rules.
///
/// ```
/// # use tensor_ops::{tensor, tile};
/// assert_eq!(tile([1, 2], [2])?, tensor![1, 2, 1, 2]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If there are fewer multiples than axes, or the result is too large.
#[doc(alias = "repeat")]
#[expect(clippy::disallowed_methods)]
pub fn tile<T: Element>(x: impl TryAsView<T>, multiples: impl AsRef<[usize]>) -> Result<Tensor<T>> {
    Tile::new(multiples).run(&Parallel::new(), x)
}
