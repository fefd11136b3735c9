//! What operations accept wherever they take strings.

use std::borrow::Cow;

use tensor_core::kernel::{Shape, unravel};
use tensor_core::{Element, Result, Tensor};

use super::dense::StringTensor;
use super::either::DenseOrRaggedStrings;
use super::ragged::RaggedStrings;
use crate::splits::valid::Splits;
use crate::tensor::dense_or_ragged::DenseOrRagged;
use crate::tensor::operand::MaybeRagged;
use crate::tensor::owned::RaggedTensor;

/// Strings that may be dense or ragged: a [`StringTensor`], [`RaggedStrings`] or
/// [`DenseOrRaggedStrings`], one `str` or `String`, a slice, `Vec` or array (nested ones too) of
/// those two, or a reference to any of them. Sealed.
///
/// Tensors are borrowed. The others are first copied to one buffer. An argument that must be dense is
/// an `AsStrings<LikeStrings = StringTensor>`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tensor of strings",
    note = "for rows in `Vec`s, call `RaggedStrings::from_rows`"
)]
pub trait AsStrings: Sealed {
    /// Numbers of the same structure: a [`Tensor`], a [`RaggedTensor`] or a [`DenseOrRagged`].
    type Like<U: Element>: MaybeRagged<U> + 'static;
    /// Strings of the same structure: a [`StringTensor`], [`RaggedStrings`] or
    /// [`DenseOrRaggedStrings`].
    type LikeStrings: 'static;

    #[doc(hidden)]
    fn as_strings(&self) -> Result<Strings<'_>>;

    /// Gives `flat` the ragged dimensions of `self`, if it has any.
    #[doc(hidden)]
    fn like<U: Element>(&self, flat: Tensor<U>) -> Result<Self::Like<U>>;

    #[doc(hidden)]
    fn like_strings(&self, flat: StringTensor) -> Result<Self::LikeStrings>;
}

pub trait Sealed {}

/// Flat strings under zero or more ragged dimensions.
#[derive(Clone)]
#[doc(hidden)]
pub struct Strings<'a> {
    pub flat: Cow<'a, StringTensor>,
    pub levels: &'a [Tensor<i64>],
}

impl<'a> Strings<'a> {
    /// The splits of each ragged dimension, outermost first.
    pub fn splits(&self) -> impl DoubleEndedIterator<Item = Splits<'a>> + use<'a> {
        self.levels.iter().map(|level| Splits::trusted(level.as_slice()))
    }

    /// The position on each axis of the string at a row-major offset in the flat ones.
    pub fn coordinates(&self, offset: usize) -> Shape {
        let mut place = unravel(offset, self.flat.shape());
        for level in self.splits().rev() {
            let row = level.row_of(place[0]);
            place[0] -= level.start(row);
            place.insert(0, row);
        }
        place
    }
}

/// A string, or arrays of them nested to any depth.
pub trait NestedStr {
    fn push_dimensions(_: &mut Shape) {}
    fn leaves(&self) -> impl Iterator<Item = &str>;
}

impl NestedStr for str {
    fn leaves(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self)
    }
}

impl NestedStr for String {
    fn leaves(&self) -> impl Iterator<Item = &str> {
        self.as_str().leaves()
    }
}

impl<S: NestedStr + ?Sized> NestedStr for &S {
    fn push_dimensions(shape: &mut Shape) {
        S::push_dimensions(shape);
    }

    fn leaves(&self) -> impl Iterator<Item = &str> {
        (**self).leaves()
    }
}

impl<S: NestedStr, const N: usize> NestedStr for [S; N] {
    fn push_dimensions(shape: &mut Shape) {
        shape.push(N);
        S::push_dimensions(shape);
    }

    fn leaves(&self) -> impl Iterator<Item = &str> {
        self.iter().flat_map(S::leaves)
    }
}

fn pack_list<S: NestedStr>(list: &[S]) -> Result<Cow<'_, StringTensor>> {
    let mut shape = Shape::from_slice(&[list.len()]);
    S::push_dimensions(&mut shape);
    StringTensor::pack(list.iter().flat_map(S::leaves))?.reshape(shape).map(Cow::Owned)
}

fn pack_scalar(string: &str) -> Result<Cow<'_, StringTensor>> {
    StringTensor::pack(string.leaves())?.reshape([0usize; 0]).map(Cow::Owned)
}

macro_rules! dense {
    ($([$($generics:tt)*] $type:ty => $flat:expr;)*) => {$(
        impl<$($generics)*> Sealed for $type {}

        impl<$($generics)*> AsStrings for $type {
            type Like<U: Element> = Tensor<U>;
            type LikeStrings = StringTensor;

            fn as_strings(&self) -> Result<Strings<'_>> {
                $flat(self).map(|flat| Strings { flat, levels: &[] })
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
    [] StringTensor => |tensor| Ok(Cow::Borrowed(tensor));
    [] str => pack_scalar;
    [] String => pack_scalar;
    [S: NestedStr] [S] => pack_list;
    [S: NestedStr] Vec<S> => pack_list;
    [S: NestedStr, const N: usize] [S; N] => pack_list;
}

macro_rules! with_levels {
    ($($type:ident => $numbers:ident),*) => {$(
        impl Sealed for $type {}

        impl AsStrings for $type {
            type Like<U: Element> = $numbers<U>;
            type LikeStrings = Self;

            fn as_strings(&self) -> Result<Strings<'_>> {
                let flat = Cow::Borrowed(self.flat_values());
                Ok(Strings { flat, levels: self.nested_row_splits() })
            }

            fn like<U: Element>(&self, flat: Tensor<U>) -> Result<$numbers<U>> {
                $numbers::from_trusted(flat, self.nested_row_splits().to_vec())
            }

            fn like_strings(&self, flat: StringTensor) -> Result<Self> {
                Self::from_trusted(flat, self.nested_row_splits().to_vec())
            }
        }
    )*};
}

with_levels!(RaggedStrings => RaggedTensor, DenseOrRaggedStrings => DenseOrRagged);

impl<S: Sealed + ?Sized> Sealed for &S {}

impl<S: AsStrings + ?Sized> AsStrings for &S {
    type Like<U: Element> = S::Like<U>;
    type LikeStrings = S::LikeStrings;

    fn as_strings(&self) -> Result<Strings<'_>> {
        (**self).as_strings()
    }

    fn like<U: Element>(&self, flat: Tensor<U>) -> Result<S::Like<U>> {
        (**self).like(flat)
    }

    fn like_strings(&self, flat: StringTensor) -> Result<S::LikeStrings> {
        (**self).like_strings(flat)
    }
}

impl PartialEq for Strings<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.levels == other.levels
            && self.flat.shape() == other.flat.shape()
            && self.flat.bytes() == other.flat.bytes()
    }
}

macro_rules! comparable {
    ($($type:ty),*) => {$(
        /// Equal ragged ranks, row lengths, shapes and strings.
        impl<Other: AsStrings + ?Sized> PartialEq<Other> for $type {
            fn eq(&self, other: &Other) -> bool {
                matches!((self.as_strings(), other.as_strings()), (Ok(a), Ok(b)) if a == b)
            }
        }

        impl Eq for $type {}
    )*};
}

comparable!(StringTensor, RaggedStrings, DenseOrRaggedStrings);
