//! Copying a matrix to its transpose, in squares of one vector a side.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use fearless_simd::{prelude::*, u8x16, u16x8, u32x4, u64x2};

use crate::element::bits::Word;
use crate::memory::simd::{LINE, prefetch, prefetch_far};

const VECTOR: usize = 16;
/// The bytes of a tile, which stays in the L1 cache while it is turned.
const TILE_BYTES: usize = 16 << 10;
/// How many rows ahead to ask for the source, and for the destination.
const ROWS_AHEAD: [usize; 2] = [16, 4];

/// `rows` rows of `columns` adjacent elements, and the `columns` rows that they become.
#[derive(Clone, Copy)]
pub(super) struct Transposition<W> {
    pub(super) from: *const W,
    pub(super) to: *mut W,
    pub(super) from_stride: isize,
    pub(super) to_stride: isize,
    pub(super) rows: usize,
    pub(super) columns: usize,
}

impl<W: Word> Transposition<W> {
    /// The fewest rows and columns that it takes.
    pub(super) const SQUARE: usize = VECTOR / size_of::<W>();
    const TILE: usize = if size_of::<W>() < 8 { 64 } else { 32 };

    /// A `staged` tile goes through a buffer, so that both sides use each cache line at once. That
    /// pays if the lines come from far, since those of a column may all compete for one cache set.
    ///
    /// # Safety
    ///
    /// One side is readable, and the other is writable, distinct and reached by nothing else. Both
    /// sizes are at least [`SQUARE`](Self::SQUARE).
    pub(super) unsafe fn run(self, staged: bool) {
        let mut stage = [MaybeUninit::<u64>::uninit(); TILE_BYTES / 8];
        let (stage, pitch) = (stage.as_mut_ptr().cast::<W>(), Self::TILE as isize);
        // A last tile that is less than a square reaches back into the one before it.
        let cuts = |len: usize| {
            let start = move |start: usize| start.min(len - Self::SQUARE);
            (0..len).step_by(Self::TILE).map(start).map(move |at| (at, Self::TILE.min(len - at)))
        };
        for (column, columns) in cuts(self.columns) {
            for (row, rows) in cuts(self.rows) {
                let tile = Self { rows, columns, ..self.at(row, column) };
                // SAFETY: a tile lies inside the matrix and is at least a square. The stage holds
                // one, and what is read from it has just been written.
                unsafe {
                    if !staged {
                        tile.squares(false);
                        continue;
                    }
                    Self { to: stage, to_stride: pitch, ..tile }.squares(true);
                    for column in 0..columns {
                        lines(tile.at(0, column + ROWS_AHEAD[1]).to, rows).for_each(prefetch);
                        tile.at(0, column)
                            .to
                            .copy_from_nonoverlapping(stage.add(column * Self::TILE), rows);
                    }
                }
            }
        }
    }

    /// With the pointers moved to an element, which need not exist.
    #[inline]
    fn at(self, row: usize, column: usize) -> Self {
        let from = self.from.wrapping_offset(row as isize * self.from_stride).wrapping_add(column);
        let to = self.to.wrapping_offset(column as isize * self.to_stride).wrapping_add(row);
        Self { from, to, ..self }
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run).
    unsafe fn squares(self, prefetching: bool) {
        crate::vectorize!(@256 simd => {
            let (tile, side) = (self, Self::SQUARE);
            for row in (0..tile.rows.div_ceil(side)).map(|n| (n * side).min(tile.rows - side)) {
                if prefetching {
                    for later in row + ROWS_AHEAD[0]..row + ROWS_AHEAD[0] + side {
                        lines(tile.at(later, 0).from, tile.columns).for_each(prefetch_far);
                    }
                }
                for column in (0..tile.columns.div_ceil(side)).map(|n| (n * side).min(tile.columns - side)) {
                    // SAFETY: the square lies inside the matrix.
                    unsafe { tile.at(row, column).square(simd) }
                }
            }
        });
    }

    /// Interleaving the first half of the rows with the second, once for each halving, transposes.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run).
    #[inline(always)]
    unsafe fn square<S: Simd>(self, simd: S) {
        let (side, mut rows) = (Self::SQUARE, [u8x16::splat(simd, 0); VECTOR]);
        for (n, row) in rows[..side].iter_mut().enumerate() {
            // SAFETY: a square's row is a vector of initialised bytes.
            *row = u8x16::load_array(simd, unsafe {
                self.at(n, 0).from.cast::<[u8; VECTOR]>().read()
            });
        }
        for _ in 0..side.ilog2() {
            let old = rows;
            for n in 0..side / 2 {
                let (a, b) = (old[n], old[n + side / 2]);
                (rows[2 * n], rows[2 * n + 1]) = if const { size_of::<W>() == 1 } {
                    a.interleave(b)
                } else if const { size_of::<W>() == 2 } {
                    interleave::<S, u16x8<S>>(a, b)
                } else if const { size_of::<W>() == 4 } {
                    interleave::<S, u32x4<S>>(a, b)
                } else {
                    interleave::<S, u64x2<S>>(a, b)
                };
            }
        }
        for (n, row) in rows[..side].iter().enumerate() {
            // SAFETY: a square's row is a vector, and whole elements were moved.
            unsafe { self.at(0, n).to.cast::<[u8; VECTOR]>().write(row.to_array()) }
        }
    }
}

#[inline(always)]
fn interleave<S: Simd, V: SimdBase<S, ByteVector = u8x16<S>>>(
    a: u8x16<S>,
    b: u8x16<S>,
) -> (u8x16<S>, u8x16<S>) {
    let (low, high) = V::from_bytes(a).interleave(V::from_bytes(b));
    (low.to_bytes(), high.to_bytes())
}

/// An address in each cache line that `len` elements from `start` may touch.
#[inline]
fn lines<W>(start: *const W, len: usize) -> impl Iterator<Item = *const W> {
    (0..len * size_of::<W>() / LINE + 1).map(move |line| start.wrapping_byte_add(line * LINE))
}
