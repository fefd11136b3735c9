//! Moving strings by moving their positions.

use tensor_core::kernel::{lists, operation};
use tensor_core::{Backend, Error, ErrorKind, Result, Tensor};

use super::argument::AsStrings;
use super::{DenseOrRaggedStrings, RaggedStrings, StringTensor};
use crate::rearrange::{RaggedConcat, RaggedGather};
use crate::tensor::dense_or_ragged::DenseOrRagged;
use crate::tensor::owned::RaggedTensor;

/// Moves strings as any operation moves numbers, with its options and on any backend.
///
/// The operation is given each string's row-major position, in the strings' structure. Each
/// position in its result is then replaced by that string.
///
/// ```
/// use tensor_ragged::{MoveStrings, Pad, Sequential, Side, ragged};
///
/// let (words, pad) = (ragged![["a"], ["b", "c"]], Pad::new(-1).side(Side::Left));
/// let padded = MoveStrings::new().fill("_").run(&Sequential, &words, |at| pad.run(&Sequential, at))?;
/// assert_eq!(padded, [["_", "a"], ["b", "c"]]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MoveStrings {
    fill: Option<String>,
}

impl MoveStrings {
    /// Every position must be that of a string.
    pub fn new() -> Self {
        Self::default()
    }

    /// The string for position -1, such as padding.
    pub fn fill(self, fill: impl Into<String>) -> Self {
        Self { fill: Some(fill.into()) }
    }

    /// `strings`, moved as `moves` moves their positions.
    ///
    /// # Errors
    ///
    /// If `moves` fails or gives a position of no string, or the result cannot be allocated.
    pub fn run<S: AsStrings, P: StringPositions>(
        &self,
        backend: &dyn Backend,
        strings: S,
        moves: impl FnOnce(&S::Like<i64>) -> Result<P>,
    ) -> Result<P::Strings> {
        self.run_parts(backend, &[strings], |positions| moves(&positions[0]))
    }

    /// [`run`](Self::run) for an operation that joins tensors. Positions go on counting from one
    /// part to the next.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_parts<S: AsStrings, P: StringPositions>(
        &self,
        backend: &dyn Backend,
        parts: &[S],
        moves: impl FnOnce(&[S::Like<i64>]) -> Result<P>,
    ) -> Result<P::Strings> {
        let (mut flats, mut positions, mut first) = (Vec::new(), Vec::new(), 0);
        operation("move_strings", || {
            // Each part's positions have an owner, whose allocation cannot fail gracefully.
            lists::check_room(parts.len(), size_of::<RaggedTensor<i64>>())?;
            parts.iter().try_for_each(|part| {
                let flat = part.as_strings()?.flat.into_owned();
                let own = Tensor::from_fn(flat.shape(), |n| (first + n) as i64)?;
                first += flat.len();
                lists::push(&mut positions, part.like(own)?)?;
                lists::push(&mut flats, flat)
            })
        })?;
        let moved = moves(&positions)?;
        operation("move_strings", || moved.replace(&|at| self.take(backend, &flats, at)))
    }

    /// The strings at row-major `positions`, in the structure of those. Without a
    /// [`fill`](Self::fill) it reads no other string.
    ///
    /// # Errors
    ///
    /// If a position is that of no string, or the result cannot be allocated.
    pub fn run_at<P: StringPositions>(
        &self,
        backend: &dyn Backend,
        strings: impl AsStrings,
        positions: &P,
    ) -> Result<P::Strings> {
        operation("move_strings", || {
            let flat = strings.as_strings()?.flat;
            positions.replace(&|at| self.take(backend, std::slice::from_ref(&flat), at))
        })
    }

    fn take(
        &self,
        backend: &dyn Backend,
        parts: &[StringTensor],
        positions: &Tensor<i64>,
    ) -> Result<StringTensor> {
        let count = parts.iter().map(StringTensor::len).sum::<usize>() as i64;
        let fill = self.fill.as_deref().map(StringTensor::new).transpose()?;
        let allowed = -i64::from(fill.is_some())..count;
        if let Some(at) = positions.iter().find(|at| !allowed.contains(at)) {
            let message = format!("position {at} is outside the {count} strings");
            return Err(Error::new(ErrorKind::OutOfRange, message));
        }
        let pool = match &*lists::collect(parts.iter().chain(&fill).map(StringTensor::bytes))? {
            &[only] => only.clone(),
            several => RaggedConcat::along(0).run(backend, several)?,
        };
        let mut rows = positions.reshape([positions.len()])?;
        if fill.is_some() {
            let row = |n| Some(positions.as_slice()[n]).filter(|&at| at >= 0).unwrap_or(count);
            rows = Tensor::from_fn([rows.len()], row)?;
        }
        StringTensor::of_whole_strings(RaggedGather::new().run_rows(backend, pool, rows)?)
            .reshape(positions.shape())
    }
}

/// Positions for [`MoveStrings`]: a [`Tensor`], [`RaggedTensor`] or [`DenseOrRagged`] of `i64`.
/// Sealed.
pub trait StringPositions: Sealed {
    /// Strings of the same structure.
    type Strings;

    /// The strings that `take` gives for the flat positions, under the same ragged dimensions.
    #[doc(hidden)]
    fn replace(&self, take: Take<'_>) -> Result<Self::Strings>;
}

pub trait Sealed {}

type Take<'a> = &'a dyn Fn(&Tensor<i64>) -> Result<StringTensor>;

impl Sealed for Tensor<i64> {}

impl StringPositions for Tensor<i64> {
    type Strings = StringTensor;

    fn replace(&self, take: Take<'_>) -> Result<StringTensor> {
        take(self)
    }
}

macro_rules! with_levels {
    ($($positions:ident => $strings:ident),*) => {$(
        impl Sealed for $positions<i64> {}

        impl StringPositions for $positions<i64> {
            type Strings = $strings;

            fn replace(&self, take: Take<'_>) -> Result<$strings> {
                $strings::from_trusted(take(self.flat_values())?, self.nested_row_splits().to_vec())
            }
        }
    )*};
}

with_levels!(RaggedTensor => RaggedStrings, DenseOrRagged => DenseOrRaggedStrings);
