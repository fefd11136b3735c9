//! Arguments that may be dense or ragged.

use tensor_core::kernel::{Buffer, Nested, Packed, copy, ensure};
use tensor_core::{AsView, Backend, Element, ErrorKind, Result, Tensor, TensorView, TensorViewMut};
use tensor_ragged::kernel::{Levels, Splits, check_same_rows};
use tensor_ragged::{
    DenseOrRagged, DenseOrRaggedStrings, RaggedStrings, RaggedTensor, RaggedView, StringTensor,
};

/// Ids, weights or other data that may be dense or ragged: a tensor, view, slice, `Vec`, array,
/// scalar id, ragged tensor, ragged view or [`DenseOrRagged`], or a reference to one. Sealed.
///
/// Pass an ndarray array as `array.as_view()`.
pub trait AsBatch: Sealed {
    /// The type of the elements.
    type Element: Element;
    /// A [`Tensor`] if this is dense, a [`RaggedTensor`] if it is ragged, and a [`DenseOrRagged`]
    /// if it may be either.
    type Like<U: Element>: 'static;
    /// The same for strings: a [`StringTensor`], [`RaggedStrings`] or [`DenseOrRaggedStrings`].
    type LikeStrings: 'static;

    #[doc(hidden)]
    fn as_batch(&self) -> Batch<'_, Self::Element>;

    /// Gives `flat` the ragged dimensions of `self`, if it has any.
    #[doc(hidden)]
    fn like<U: Element>(&self, flat: Tensor<U>) -> Result<Self::Like<U>>;

    #[doc(hidden)]
    fn like_strings(&self, flat: StringTensor) -> Result<Self::LikeStrings>;
}

pub trait Sealed {}

/// Flat values under zero or more ragged dimensions.
#[derive(Clone, Debug)]
pub struct Batch<'a, T: Element> {
    pub(crate) flat: TensorView<'a, T>,
    pub(crate) levels: Levels<'a>,
}

impl<'a, T: Element> From<TensorView<'a, T>> for Batch<'a, T> {
    #[inline]
    fn from(flat: TensorView<'a, T>) -> Self {
        Self { flat, levels: Levels::from_iter([]) }
    }
}

impl<'a, T: Element> From<RaggedView<'a, T>> for Batch<'a, T> {
    fn from(view: RaggedView<'a, T>) -> Self {
        Self { flat: view.flat_values(), levels: view.levels().iter().copied().collect() }
    }
}

impl<'a, T: Element> Batch<'a, T> {
    /// Fails unless `what`, which goes with a tensor of this flat `shape` under these `levels`, has that
    /// structure too or is its flat values.
    pub(crate) fn check_like(
        &self,
        what: &str,
        shape: &[usize],
        levels: &[Splits<'_>],
    ) -> Result<()> {
        if !self.levels.is_empty() {
            ensure(self.levels.len() == levels.len(), ErrorKind::Shape, || {
                format!("{what} has {} ragged dimensions, not {}", self.levels.len(), levels.len())
            })?;
            check_same_rows(levels, &self.levels, levels.len(), what)?;
        }
        ensure(self.flat.shape() == shape, ErrorKind::Shape, || {
            let part = if levels.is_empty() { "shape" } else { "flat values of shape" };
            format!("{what} has {part} {:?}, but must have {shape:?}", self.flat.shape())
        })
    }

    /// The flat values as a matrix of `U` whose rows are the axes before `axis`.
    pub(crate) fn rows_as<U: Element>(
        &self,
        backend: &dyn Backend,
        axis: usize,
    ) -> Result<Packed<'a, U>> {
        if let Some(same) = self.flat.same_type() {
            return same.packed(backend, axis);
        }
        let (lead, row) = self.flat.shape().split_at(axis);
        let mut buffer = Buffer::scratch(self.flat.len())?;
        copy::cast_slice(backend, &self.flat.contiguous(backend)?, &mut buffer);
        Ok(Packed::Copied { buffer, count: lead.iter().product(), width: row.iter().product() })
    }
}

/// `flat` under copies of `levels`, of which there is at least one.
pub(crate) fn nest<T: Element>(flat: Tensor<T>, levels: &[Splits<'_>]) -> Result<RaggedTensor<T>> {
    let levels = levels.iter().map(|level| level.to_tensor());
    RaggedTensor::from_trusted(flat, levels.collect::<Result<_>>()?)
}

macro_rules! dense {
    ($([$($generics:tt)*] $type:ty => $element:ty;)*) => {$(
        impl<$($generics)*> Sealed for $type {}

        impl<$($generics)*> AsBatch for $type {
            type Element = $element;
            type Like<U: Element> = Tensor<U>;
            type LikeStrings = StringTensor;

            #[inline]
            fn as_batch(&self) -> Batch<'_, $element> {
                self.as_view().into()
            }

            fn like<U: Element>(&self, flat: Tensor<U>) -> Result<Tensor<U>> {
                Ok(flat)
            }

            fn like_strings(&self, flat: StringTensor) -> Result<StringTensor> {
                Ok(flat)
            }
        }
    )*};
}

dense! {
    [T: Element] Tensor<T> => T;
    [T: Element] TensorView<'_, T> => T;
    [T: Element] TensorViewMut<'_, T> => T;
    [A: Nested] [A] => A::Element;
    [A: Nested] Vec<A> => A::Element;
    [A: Nested, const N: usize] [A; N] => A::Element;
    [] u16 => u16;
    [] i32 => i32;
    [] u32 => u32;
    [] i64 => i64;
    [] u64 => u64;
    [] usize => usize;
}

impl<T: Element> Sealed for RaggedTensor<T> {}

impl<T: Element> AsBatch for RaggedTensor<T> {
    type Element = T;
    type Like<U: Element> = RaggedTensor<U>;
    type LikeStrings = RaggedStrings;

    fn as_batch(&self) -> Batch<'_, T> {
        self.view().into()
    }

    fn like<U: Element>(&self, flat: Tensor<U>) -> Result<RaggedTensor<U>> {
        RaggedTensor::from_trusted(flat, self.nested_row_splits().to_vec())
    }

    fn like_strings(&self, flat: StringTensor) -> Result<RaggedStrings> {
        RaggedStrings::from_trusted(flat, self.nested_row_splits().to_vec())
    }
}

impl<T> Sealed for RaggedView<'_, T> {}

impl<T: Element> AsBatch for RaggedView<'_, T> {
    type Element = T;
    type Like<U: Element> = RaggedTensor<U>;
    type LikeStrings = RaggedStrings;

    fn as_batch(&self) -> Batch<'_, T> {
        self.clone().into()
    }

    fn like<U: Element>(&self, flat: Tensor<U>) -> Result<RaggedTensor<U>> {
        nest(flat, self.levels())
    }

    fn like_strings(&self, flat: StringTensor) -> Result<RaggedStrings> {
        RaggedStrings::from_trusted(flat, self.owned_levels(self.ragged_rank())?)
    }
}

impl<T: Element> Sealed for DenseOrRagged<T> {}

impl<T: Element> AsBatch for DenseOrRagged<T> {
    type Element = T;
    type Like<U: Element> = DenseOrRagged<U>;
    type LikeStrings = DenseOrRaggedStrings;

    fn as_batch(&self) -> Batch<'_, T> {
        self.as_ragged().map_or_else(|| self.flat_values().as_batch(), AsBatch::as_batch)
    }

    fn like<U: Element>(&self, flat: Tensor<U>) -> Result<DenseOrRagged<U>> {
        DenseOrRagged::from_trusted(flat, self.nested_row_splits().to_vec())
    }

    fn like_strings(&self, flat: StringTensor) -> Result<DenseOrRaggedStrings> {
        DenseOrRaggedStrings::from_trusted(flat, self.nested_row_splits().to_vec())
    }
}

impl<B: Sealed + ?Sized> Sealed for &B {}

impl<B: AsBatch + ?Sized> AsBatch for &B {
    type Element = B::Element;
    type Like<U: Element> = B::Like<U>;
    type LikeStrings = B::LikeStrings;

    #[inline]
    fn as_batch(&self) -> Batch<'_, B::Element> {
        (**self).as_batch()
    }

    fn like<U: Element>(&self, flat: Tensor<U>) -> Result<B::Like<U>> {
        (**self).like(flat)
    }

    fn like_strings(&self, flat: StringTensor) -> Result<B::LikeStrings> {
        (**self).like_strings(flat)
    }
}
