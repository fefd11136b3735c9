//! Keys without their type, so that kernels are compiled once.

use std::borrow::Cow;
use std::ops::Range;

use tensor_core::kernel::work::{self, Parts, RANDOM_ACCESS};
use tensor_core::kernel::{Contiguous, Indices, Shape};
use tensor_core::{Backend, Result, Tensor};
use tensor_ragged::StringTensor;
use tensor_ragged::kernel::Levels;

use crate::text::compose::{Pen, compose};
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
    pub(super) fn len(self) -> usize {
        match self {
            Self::Strings(strings) => strings.splits.len() - 1,
            Self::Integers(integers) => integers.len(),
        }
    }

    /// The bytes of an average key.
    pub(super) fn mean_size(self) -> usize {
        match self {
            Self::Strings(strings) => strings.bytes.len() / self.len().max(1),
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
                let write = |n, pen: &mut Pen<'_>| pen.put(strings.get(positions.get(n)));
                compose(backend, shape, cost, write).map(OwnedKeys::Strings)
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

/// Strings end to end, whose splits start at 0.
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
        self.splits[n] as usize..self.splits[n + 1] as usize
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
