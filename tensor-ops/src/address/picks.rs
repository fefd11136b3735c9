//! An index whose every element picks a position on one axis and keeps its own on the others, as
//! `gather_elements` and `scatter` take it.

use std::ops::Range;

use tensor_core::kernel::{IndexWords, Indices, Shape, ensure};
use tensor_core::{ErrorKind, Result, vectorize};

use super::coordinates::axis_name;
use super::stretches::{self, Stretches};

/// Fails unless `index` has the rank of `other` and is no larger on any axis but `free`.
pub(crate) fn check_fit(
    index: &[usize],
    name: &str,
    other: &[usize],
    free: Option<usize>,
) -> Result<()> {
    ensure(index.len() == other.len(), ErrorKind::Shape, || {
        format!("the index has rank {}, but the {name} has rank {}", index.len(), other.len())
    })?;
    (0..index.len()).filter(|&axis| Some(axis) != free).try_for_each(|axis| {
        ensure(index[axis] <= other[axis], ErrorKind::Shape, || {
            format!("the index is larger than the {name} on axis {axis}: {index:?} and {other:?}")
        })
    })
}

/// An index that is not empty, and has passed [`check_fit`] against the tensor it points into.
pub(crate) struct Picks<'a> {
    index: Indices<'a>,
    shape: &'a [usize],
    axis: usize,
    bound: usize,
    /// How many of the tensor's elements one step of a pick moves by.
    pick_step: usize,
    /// The same for a step along each axis of the index, which on the picked one is none.
    steps: Shape,
    stretches: Stretches,
    offsets: [usize; stretches::MOST],
}

impl<'a> Picks<'a> {
    pub(crate) fn new(index: Indices<'a>, shape: &'a [usize], axis: usize, of: &[usize]) -> Self {
        let step = |axis: usize| of[axis + 1..].iter().product();
        let steps =
            Shape::from_iter((0..shape.len()).map(|own| if own == axis { 0 } else { step(own) }));
        let (stretches, mut offsets) = (Stretches::new(shape), [0; stretches::MOST]);
        stretches.write_offsets(shape, &steps, &mut offsets);
        Self {
            index,
            shape,
            axis,
            bound: of[axis],
            pick_step: step(axis),
            steps,
            stretches,
            offsets,
        }
    }

    /// Checks a block of the index, and writes the row-major positions that it picks.
    pub(crate) fn number(&self, range: Range<usize>, slots: &mut [usize]) -> Result<()> {
        if self.index.range(range.clone()).any_outside(self.bound) {
            let position = range.into_iter().find(|&at| self.index.get(at) >= self.bound);
            let position = position.expect("the block holds a bad index");
            let target = axis_name(self.axis, self.bound);
            return Err(self.index.outside(position, self.shape, &target));
        }
        self.number_checked(range, slots);
        Ok(())
    }

    /// [`number`](Self::number) for an index that is known to be inside its axis.
    pub(crate) fn number_checked(&self, range: Range<usize>, slots: &mut [usize]) {
        #[inline(always)]
        fn add<I: Copy>(
            out: &mut [usize],
            picks: &[I],
            offsets: &[usize],
            rest: impl Fn(I) -> usize,
        ) {
            for ((slot, &pick), &offset) in out.iter_mut().zip(picks).zip(offsets) {
                *slot = offset + rest(pick);
            }
        }

        // Vectors multiply quickly only what fits in 32 bits.
        let (step, narrow_step) = (self.pick_step, u32::try_from(self.pick_step).ok());
        let narrow_step = narrow_step.filter(|_| u32::try_from(self.bound).is_ok());
        vectorize!(@256 _simd => self.stretches.for_each(range.clone(), #[inline(always)] |first, at, part| {
            let start: usize = at.iter().zip(&self.steps).map(|(at, step)| at * step).sum();
            let (out, offsets) = (&mut slots[part.start - range.start..], &self.offsets[part.start - first..]);
            let picks = self.index.range(part);
            match (picks.words(), narrow_step) {
                (IndexWords::Narrow(picks), Some(step)) => {
                    add(out, picks, offsets, |pick| start + pick as usize * step as usize);
                }
                (IndexWords::Wide(picks), Some(step)) => {
                    add(out, picks, offsets, |pick| start + pick as u32 as usize * step as usize);
                }
                (_, None) => {
                    for (n, slot) in out[..picks.len()].iter_mut().enumerate() {
                        *slot = start + offsets[n] + picks.get(n) * step;
                    }
                }
            }
        }));
    }
}
