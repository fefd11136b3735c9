//! `nonzero`: the coordinates of the elements that are not zero.

use std::ops::Range;

use tensor_core::kernel::{
    Buffer, Contiguous, RowsMut, Shape, Spool, Traffic, WORD, copy, list_marks, operation, spool,
};
use tensor_core::{Backend, Element, Parallel, Result, Tensor, TryAsView, vectorize};

use super::kept::Kept;
use crate::address::stretches::{self, Stretches};

/// The coordinates of the elements that are not zero or `false`, one to a row and in row-major
/// order: `torch.nonzero`, `numpy.argwhere`, and `tf.where` with one argument.
///
/// The result has shape `[count, rank]`, which is what [`gather_nd`](crate::gather_nd) takes. NaN is
/// not zero, and -0.0 is.
///
/// ```
/// use tensor_ops::{nonzero, tensor};
///
/// assert_eq!(nonzero([[0, 7], [8, 0]])?, tensor![[0, 1], [1, 0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// If the result cannot be allocated.
#[doc(alias = "argwhere", alias = "where")]
#[expect(clippy::disallowed_methods)]
pub fn nonzero<T: Element>(x: impl TryAsView<T>) -> Result<Tensor<i64>> {
    Nonzero::new().run(&Parallel::new(), x)
}

/// [`nonzero`] on a backend of your choice.
///
/// ```
/// use tensor_ops::{Nonzero, Sequential, tensor};
///
/// assert_eq!(Nonzero::new().run(&Sequential, [true, false, true])?, tensor![[0], [2]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Nonzero(());

impl Default for Nonzero {
    fn default() -> Self {
        Self::new()
    }
}

impl Nonzero {
    /// There are no options to set.
    pub fn new() -> Self {
        Self(())
    }

    /// Lists the coordinates.
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    pub fn run<T: Element>(
        &self,
        backend: &dyn Backend,
        x: impl TryAsView<T>,
    ) -> Result<Tensor<i64>> {
        operation("nonzero", || {
            let x = x.try_as_view()?;
            let flags = match x.same_type() {
                Some(flags) => flags.contiguous(backend)?,
                None => {
                    let mut flags = Buffer::scratch(x.len())?;
                    copy::cast_slice(backend, &x.contiguous(backend)?, &mut flags);
                    Contiguous::Copied(flags)
                }
            };
            let kept = Kept::count(backend, &flags, x.rank() * size_of::<i64>())?;
            Tensor::build(&[kept.total, x.rank()], |out| match out {
                [] => Ok(()),
                out => write_coordinates(backend, &kept, x.shape(), out),
            })
        })
    }
}

fn write_coordinates(
    backend: &dyn Backend,
    kept: &Kept,
    shape: &[usize],
    out: &mut [i64],
) -> Result<()> {
    let (rank, stretches) = (shape.len(), Stretches::new(shape));
    let (mut offsets, mut column) =
        (Buffer::scratch(stretches::MOST * rank)?, [0; stretches::MOST]);
    for axis in 0..rank {
        let strides = Shape::from_iter((0..rank).map(|other| usize::from(other == axis)));
        stretches.write_offsets(shape, &strides, &mut column);
        offsets[axis..]
            .iter_mut()
            .step_by(rank)
            .zip(&column[..stretches.len()])
            .for_each(|(slot, &at)| *slot = at as i64);
    }
    let (len, streams) = (shape.iter().product(), Traffic::of_pass(0, size_of_val(out)).streams);
    let marked = Marked { words: &kept.words, stretches, offsets: &offsets };
    kept.share(backend, RowsMut::new(out, kept.total, rank), &|numbers, mut out| {
        let positions = numbers.start * WORD..(numbers.end * WORD).min(len);
        let out = out.as_mut_slice().expect("the rows are adjacent");
        if rank == 1 {
            let (words, first) = (&kept.words[numbers], positions.start);
            return list_marks(words, first, bytemuck::cast_slice_mut(out), streams);
        }
        // The usual ranks get loops of their own, which are unrolled.
        vectorize!(@256 _simd => spool(out, streams, #[inline(always)] |spool| match rank {
            2 => marked.write(positions, &mut [0; 2], spool),
            3 => marked.write(positions, &mut [0; 3], spool),
            4 => marked.write(positions, &mut [0; 4], spool),
            _ => marked.write(positions, &mut vec![0; rank], spool),
        }));
    });
    Ok(())
}

struct Marked<'a> {
    words: &'a [u64],
    stretches: Stretches,
    /// The coordinates of each position of the first stretch.
    offsets: &'a [i64],
}

impl Marked<'_> {
    /// Writes the coordinates of the marked `positions`. `corner` has room for one.
    #[inline(always)]
    fn write(&self, positions: Range<usize>, corner: &mut [i64], spool: &mut Spool<'_, '_, i64>) {
        let (rank, offsets) = (corner.len(), &self.offsets[..stretches::MOST * corner.len()]);
        self.stretches.for_each(
            positions,
            #[inline(always)]
            |first, at, part| {
                for (axis, slot) in corner.iter_mut().enumerate() {
                    *slot = at.get(axis).map_or(0, |&at| at as i64);
                }
                for number in part.start / WORD..part.end.div_ceil(WORD) {
                    let start = number * WORD;
                    let inside = !0 << part.start.saturating_sub(start)
                        & !0 >> (start + WORD).saturating_sub(part.end);
                    let mut word = self.words[number] & inside;
                    for out in spool.next(word.count_ones() as usize * rank).chunks_exact_mut(rank)
                    {
                        let within =
                            (start + word.trailing_zeros() as usize - first) % stretches::MOST;
                        let offset = &offsets[within * rank..][..rank];
                        add(corner, offset, out);
                        word &= word - 1;
                    }
                }
            },
        );
    }
}

/// Its arguments tell the compiler that they do not overlap, so a short sum is one vector.
#[inline]
fn add(a: &[i64], b: &[i64], sums: &mut [i64]) {
    for n in 0..a.len() {
        sums[n] = a[n] + b[n];
    }
}
