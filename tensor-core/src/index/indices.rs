//! The one way to read and check ids and indices.
//!
//! Their type is erased at the door, so no kernel is compiled once per index type. Kernels read
//! them as `usize`, a block at a time, which for 64-bit types is the caller's own memory. A negative
//! index reads as a number above any bound.
#![doc(hidden)]

use std::ops::Range;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::shape::unravel;
use crate::element::Index;
use crate::element::bits::as_words;
use crate::exec::backend::Backend;
use crate::exec::work::{self, Parts};

/// The most indices that one [`Indices::read`] returns. Larger blocks spread the cost of starting
/// one, and take more stack and L1 cache.
pub const INDEX_BLOCK: usize = 512;

/// A borrowed list of indices of any [`Index`] type but `u16`.
#[derive(Clone, Copy, Debug)]
pub enum Indices<'a> {
    I32(&'a [i32]),
    U32(&'a [u32]),
    I64(&'a [i64]),
    U64(&'a [u64]),
}

/// Indices by their bits. A negative 32-bit one reads as at least 2^31.
#[derive(Clone, Copy, Debug)]
pub enum IndexWords<'a> {
    Narrow(&'a [u32]),
    Wide(&'a [u64]),
}

/// Room for one block of widened indices. It is filled on first use, so 64-bit indices never pay.
#[derive(Debug, Default)]
pub struct IndexBlock(Option<[usize; INDEX_BLOCK]>);

macro_rules! each_type {
    ($indices:expr, $list:ident => $body:expr) => {
        match $indices {
            Indices::I32($list) => $body,
            Indices::U32($list) => $body,
            Indices::I64($list) => $body,
            Indices::U64($list) => $body,
        }
    };
}

/// Code that is generic over [`Index`] goes through `PackedIndices`, which takes `u16` too.
macro_rules! read_in_place {
    ($($type:ty),*) => {$(
        impl<'a> From<&'a [$type]> for Indices<'a> {
            #[inline(always)]
            fn from(indices: &'a [$type]) -> Self {
                Self::in_place(indices).expect("only `u16` is widened")
            }
        }
    )*};
}

read_in_place!(i32, u32, i64, u64, usize);

#[inline(always)]
fn widen(index: impl Into<i128>) -> usize {
    usize::try_from(index.into() as u64).unwrap_or(usize::MAX)
}

impl<'a> Indices<'a> {
    /// `None` for `u16`, for which no kernel is compiled.
    #[inline(always)]
    pub fn in_place<I: Index>(indices: &'a [I]) -> Option<Self> {
        let words = as_words(indices);
        Some(match (size_of::<I>(), I::DTYPE.is_signed()) {
            (4, true) => Self::I32(bytemuck::cast_slice(words)),
            (4, false) => Self::U32(bytemuck::cast_slice(words)),
            (8, true) => Self::I64(bytemuck::cast_slice(words)),
            (8, false) => Self::U64(bytemuck::cast_slice(words)),
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        each_type!(self, list => list.len())
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The index at `position` as the caller wrote it.
    #[inline]
    pub fn value(self, position: usize) -> i128 {
        each_type!(self, list => list[position].into())
    }

    /// The index at `position`. Loops use [`read`](Self::read).
    #[inline(always)]
    pub fn get(self, position: usize) -> usize {
        each_type!(self, list => widen(list[position]))
    }

    #[inline(always)]
    pub fn range(self, range: Range<usize>) -> Self {
        each_type!(self, list => list[range].into())
    }

    /// Asks for the start of the list, ahead of reading it.
    #[inline(always)]
    pub fn prefetch(self) {
        each_type!(self, list => crate::memory::simd::prefetch_row(list));
    }

    /// The whole list, if it needs no widening.
    #[inline(always)]
    pub fn as_usizes(self) -> Option<&'a [usize]> {
        match self {
            Self::I64(list) if usize::BITS == 64 => Some(bytemuck::cast_slice(list)),
            Self::U64(list) if usize::BITS == 64 => Some(bytemuck::cast_slice(list)),
            _ => None,
        }
    }

    /// For a loop that is too short to widen them first, and is compiled for both sizes.
    #[inline(always)]
    pub fn words(self) -> IndexWords<'a> {
        match self {
            Self::I32(list) => IndexWords::Narrow(bytemuck::cast_slice(list)),
            Self::U32(list) => IndexWords::Narrow(list),
            Self::I64(list) => IndexWords::Wide(bytemuck::cast_slice(list)),
            Self::U64(list) => IndexWords::Wide(list),
        }
    }

    /// The indices in `range`, which holds at most [`INDEX_BLOCK`] of them.
    #[inline]
    pub fn read<'b>(self, range: Range<usize>, block: &'b mut IndexBlock) -> &'b [usize]
    where
        'a: 'b,
    {
        if let Some(list) = self.as_usizes() {
            return &list[range];
        }
        #[expect(clippy::unnecessary_lazy_evaluations, reason = "eager would zero it on each call")]
        let block = &mut block.0.get_or_insert_with(|| [0; INDEX_BLOCK])[..range.len()];
        self.range(range).widen_into(block);
        block
    }

    /// Copies the indices to `out`, which is as long as the list.
    pub fn widen_into(self, out: &mut [usize]) {
        crate::vectorize!(each_type!(self, list => {
            for (slot, &index) in out.iter_mut().zip(list) {
                *slot = widen(index);
            }
        }));
    }

    /// Writes `function` of each index to `out`, for indices that are known to fit in 32 bits.
    #[inline(always)]
    pub(crate) fn map_narrow<U>(self, out: &mut [U], function: impl Fn(u32) -> U) {
        #[allow(clippy::unnecessary_cast, reason = "one of the types is `u32`")]
        {
            each_type!(self, list => for (slot, &index) in out.iter_mut().zip(list) {
                *slot = function(index as u32);
            });
        }
    }

    /// The position of the first index outside `0..bound`.
    pub fn first_outside(self, backend: &dyn Backend, bound: usize) -> Option<usize> {
        let parts = Parts::even(backend, self.len(), size_of::<u64>());
        let found = work::map(backend, parts.ranges(), |range| {
            // Finding out whether there is a culprit takes no branch. Finding which one does.
            let suspect = work::blocks(range, 8 * INDEX_BLOCK)
                .find(|block| self.range(block.clone()).any_outside(bound))?;
            suspect.into_iter().find(|&position| self.get(position) >= bound)
        });
        found.into_iter().flatten().next()
    }

    /// Whether no index is negative, or below the one before it. A list
    /// in any other order is usually found out at once.
    pub fn ascends(self, backend: &dyn Backend) -> bool {
        fn rises<I: Ord>(list: &[I]) -> bool {
            let pairs = list.iter().zip(&list[1..]);
            crate::vectorize!(@256 _simd => pairs.fold(true, |rises, (a, b)| rises & (a <= b)))
        }
        let Some(steps) = self.len().checked_sub(1) else { return true };
        let rises =
            |steps: Range<usize>| each_type!(self, list => rises(&list[steps.start..=steps.end]));
        let all_rise = |steps| work::blocks(steps, 8 * INDEX_BLOCK).all(rises);
        (0..=8).map(|eighth| self.get(steps / 8 * eighth)).is_sorted()
            && self.value(0) >= 0
            && work::map(backend, Parts::even(backend, steps, size_of::<u64>()).ranges(), all_rise)
                .iter()
                .all(|&rises| rises)
    }

    /// Whether any index lies outside `0..bound`.
    pub fn any_outside(self, bound: usize) -> bool {
        let Some(last) = (bound as u64).checked_sub(1) else { return !self.is_empty() };
        let narrow = |list: &[u32], most: u32| {
            let last = last.min(most.into()) as u32;
            crate::vectorize!(list.iter().fold(0, |top, &index| top.max(index))) > last
        };
        // The top bit is set in a negative or huge index, and in `last - index` for any other culprit.
        let wide = |list: &[u64]| {
            let flag = |flags, &index: &u64| flags | index | last.wrapping_sub(index);
            crate::vectorize!(list.iter().fold(0, flag)) >> 63 != 0
        };
        match self {
            Self::I32(list) => narrow(bytemuck::cast_slice(list), i32::MAX as u32),
            Self::U32(list) => narrow(list, u32::MAX),
            Self::I64(list) => wide(bytemuck::cast_slice(list)),
            Self::U64(list) => wide(list),
        }
    }

    /// Whether any index is below `least`. None is negative.
    pub(crate) fn any_below(self, least: usize) -> bool {
        let below = |index: u64| index.wrapping_sub(least as u64);
        let signs = crate::vectorize!(@256 _simd => match self.words() {
            IndexWords::Narrow(list) => list.iter().fold(0, |signs, &index| signs | below(index.into())),
            IndexWords::Wide(list) => list.iter().fold(0, |signs, &index| signs | below(index)),
        });
        signs >> 63 != 0
    }

    /// Fails unless every index lies in `0..bound`. The list has shape `shape`, and `target` finishes
    /// the sentence "index 7 (at [0, 2]) is outside ...".
    pub fn check(
        self,
        backend: &dyn Backend,
        shape: &[usize],
        bound: usize,
        target: impl FnOnce() -> String,
    ) -> Result<()> {
        match self.first_outside(backend, bound) {
            None => Ok(()),
            Some(position) => Err(self.outside(position, shape, &target())),
        }
    }

    /// The error that [`check`](Self::check) gives for the index at `position`.
    #[cold]
    pub fn outside(self, position: usize, shape: &[usize], target: &str) -> Error {
        let (index, at) = (self.value(position), unravel(position, shape));
        Error::new(ErrorKind::OutOfRange, format!("index {index} (at {at:?}) is outside {target}"))
    }
}
