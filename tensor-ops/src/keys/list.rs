//! Keys without their type, so that kernels are compiled once.

use std::borrow::Cow;
use std::ops::Range;

use tensor_core::kernel::work::{self, Parts, RANDOM_ACCESS};
use tensor_core::kernel::{Contiguous, Indices, Shape};
use tensor_core::{Backend, Result, Tensor};
use tensor_ragged::kernel::Levels;
use tensor_ragged::{RaggedView, StringTensor};

use super::blocks::BLOCK;
use crate::text::compose::excerpts;
use crate::text::fault::quote;

/// How keys are written as text, and how they sort.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyKind {
    String,
    Signed,
    Unsigned,
}

/// Flat keys under zero or more ragged dimensions.
pub struct Keys<'a> {
    pub(super) held: Held<'a>,
    pub(super) kind: KeyKind,
    pub(super) shape: Shape,
    pub(super) levels: Levels<'a>,
}

pub(super) enum Held<'a> {
    Strings(Cow<'a, StringTensor>),
    Integers(Contiguous<'a, u64>),
}

impl Keys<'_> {
    pub(super) fn list(&self) -> KeyList<'_> {
        match &self.held {
            Held::Strings(strings) => KeyList::Strings(StringList::of(strings)),
            Held::Integers(integers) => KeyList::Integers(integers),
        }
    }
}

/// Keys in row-major order.
#[derive(Clone, Copy)]
pub(super) enum KeyList<'a> {
    Strings(StringList<'a>),
    Integers(&'a [u64]),
}

impl KeyList<'_> {
    #[inline(always)]
    pub(super) fn range(self, range: Range<usize>) -> Self {
        match self {
            Self::Strings(strings) => Self::Strings(StringList {
                splits: &strings.splits[range.start..=range.end],
                ..strings
            }),
            Self::Integers(integers) => Self::Integers(&integers[range]),
        }
    }

    /// The keys, a [`BLOCK`] at a time.
    #[inline(always)]
    pub(super) fn blocks(self) -> impl Iterator<Item = Self> {
        work::blocks(0..self.len(), BLOCK).map(move |block| self.range(block))
    }

    #[inline(always)]
    pub(super) fn len(self) -> usize {
        match self {
            Self::Strings(strings) => strings.splits.len() - 1,
            Self::Integers(integers) => integers.len(),
        }
    }

    /// The bytes of an average key.
    pub(super) fn mean_size(self) -> usize {
        match self {
            Self::Strings(strings) => {
                (strings.splits[self.len()] - strings.splits[0]) as usize / self.len().max(1)
            }
            Self::Integers(_) => size_of::<u64>(),
        }
    }

    /// Key `n`, for a message.
    pub(super) fn describe(self, kind: KeyKind, n: usize) -> String {
        match self {
            Self::Strings(strings) => quote(&String::from_utf8_lossy(strings.get(n))),
            Self::Integers(integers) if kind == KeyKind::Signed => (integers[n] as i64).to_string(),
            Self::Integers(integers) => integers[n].to_string(),
        }
    }

    /// A copy of all the keys, as a list.
    pub(super) fn copy(self, backend: &dyn Backend) -> Result<OwnedKeys> {
        match self {
            Self::Strings(StringList { bytes, splits }) => {
                let rows = RaggedView::from_row_splits(bytes, splits)?;
                let rows = rows.with_flat_values(Tensor::copy_of(backend, &rows.flat_values())?)?;
                StringTensor::checked(backend, rows, &[self.len()]).map(OwnedKeys::Strings)
            }
            Self::Integers(integers) => {
                Tensor::copy_of(backend, &integers.into()).map(OwnedKeys::Integers)
            }
        }
    }

    /// Copies the keys at `positions`, which must exist, to a tensor of `shape`.
    pub(super) fn take(
        self,
        backend: &dyn Backend,
        positions: Indices<'_>,
        shape: &[usize],
    ) -> Result<OwnedKeys> {
        match self {
            Self::Strings(strings) => {
                let cost = RANDOM_ACCESS + self.mean_size();
                let span = |n| strings.span(positions.get(n));
                excerpts(backend, strings.bytes, shape, cost, span).map(OwnedKeys::Strings)
            }
            Self::Integers(integers) => Tensor::build(shape, |out| {
                let parts = Parts::even(backend, out.len(), RANDOM_ACCESS / 2);
                work::run(backend, &parts, out, |own, out| {
                    out.iter_mut().zip(own).for_each(|(key, n)| *key = integers[positions.get(n)]);
                });
                Ok(())
            })
            .map(OwnedKeys::Integers),
        }
    }
}

/// Strings end to end, anywhere in `bytes`.
#[derive(Clone, Copy)]
pub(super) struct StringList<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) splits: &'a [i64],
}

impl<'a> StringList<'a> {
    pub(super) fn of(strings: &'a StringTensor) -> Self {
        Self { bytes: strings.bytes().as_slice(), splits: strings.bytes().row_splits() }
    }

    #[inline(always)]
    pub(super) fn span(self, n: usize) -> Range<usize> {
        let end = self.splits[n + 1] as usize;
        self.splits[n] as usize..end
    }

    #[inline(always)]
    pub(super) fn spans(self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.splits.windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
    }

    #[inline(always)]
    pub(super) fn get(self, n: usize) -> &'a [u8] {
        &self.bytes[self.span(n)]
    }
}

/// A dense tensor of keys of either kind.
pub enum OwnedKeys {
    Strings(StringTensor),
    Integers(Tensor<u64>),
}

impl OwnedKeys {
    pub(super) fn list(&self) -> KeyList<'_> {
        match self {
            Self::Strings(strings) => KeyList::Strings(StringList::of(strings)),
            Self::Integers(integers) => KeyList::Integers(integers.as_slice()),
        }
    }
}
