//! Indices whose last axis holds coordinates, as `gather_nd` and `scatter_nd` take them.

use std::ops::Range;

use tensor_core::kernel::{INDEX_BLOCK, IndexBlock, IndexWords, Indices, check_rank, ensure, work};
use tensor_core::{Error, ErrorKind, Result, vectorize};

/// Splits the shape of the indices into the shape of the list and the coordinates in each item,
/// which must fit the `axes` that are there to index.
pub(crate) fn split_depth(shape: &[usize], axes: usize) -> Result<(&[usize], usize)> {
    let (&depth, list) = shape.split_last().ok_or_else(|| {
        Error::new(ErrorKind::Shape, "the indices are a scalar, but need an axis of coordinates")
    })?;
    ensure(depth <= axes, ErrorKind::Shape, || {
        format!("indices of shape {shape:?} hold {depth} coordinates each, for only {axes} axes")
    })?;
    // A borrowed array can have so many axes that one item would not fit in an `IndexBlock`.
    check_rank(depth)?;
    Ok((list, depth))
}

/// A list of coordinates that have not been checked.
pub(crate) struct Coordinates<'a> {
    pub(crate) indices: Indices<'a>,
    pub(crate) shape: &'a [usize],
    /// The size of each axis that is indexed.
    pub(crate) bounds: &'a [usize],
    /// The number of the first of those axes.
    pub(crate) first_axis: usize,
}

impl Coordinates<'_> {
    /// Checks the items in `range`, and writes their row-major positions within the bounds.
    pub(crate) fn number(&self, range: Range<usize>, slots: &mut [usize]) -> Result<()> {
        let (bounds, depth) = (self.bounds, self.bounds.len());
        if depth == 0 {
            slots.fill(0);
            return Ok(());
        }
        let block = range.start * depth..range.end * depth;
        let (coordinates, cells) = (
            self.indices.range(block.clone()),
            bounds.iter().fold(1, |cells: usize, &bound| cells.saturating_mul(bound)),
        );
        let inside = match coordinates.words() {
            _ if depth > 3 || !(1..=i32::MAX as usize).contains(&cells) => {
                flatten(coordinates, bounds, slots)
            }
            IndexWords::Narrow(words) => flatten_quickly(words, bounds, slots),
            IndexWords::Wide(words) => flatten_quickly(words, bounds, slots),
        };
        if inside { Ok(()) } else { Err(self.first_fault(block)) }
    }

    #[cold]
    fn first_fault(&self, mut block: Range<usize>) -> Error {
        let depth = self.bounds.len();
        let position = block
            .find(|&position| self.indices.get(position) >= self.bounds[position % depth])
            .expect("the block holds a bad coordinate");
        let target = axis_name(self.first_axis + position % depth, self.bounds[position % depth]);
        self.indices.outside(position, self.shape, &target)
    }
}

/// How errors name the axis that an index is outside.
pub(crate) fn axis_name(axis: usize, size: usize) -> String {
    format!("axis {axis} of size {size}")
}

/// Returns whether every coordinate was inside its bound.
fn flatten(coordinates: Indices<'_>, bounds: &[usize], slots: &mut [usize]) -> bool {
    let (mut inside, mut room, items) = (true, IndexBlock::default(), INDEX_BLOCK / bounds.len());
    let blocks = work::blocks(0..coordinates.len(), items * bounds.len());
    for (block, slots) in blocks.zip(slots.chunks_mut(items)) {
        for (slot, item) in
            slots.iter_mut().zip(coordinates.read(block, &mut room).chunks_exact(bounds.len()))
        {
            *slot = item.iter().zip(bounds).fold(0, |position: usize, (&coordinate, &bound)| {
                inside &= coordinate < bound;
                position.wrapping_mul(bound).wrapping_add(coordinate)
            });
        }
    }
    inside
}

/// [`flatten`] in vectors, for up to three bounds whose product fits in 31 bits.
fn flatten_quickly<I: Copy + Into<u64>>(
    words: &[I],
    bounds: &[usize],
    slots: &mut [usize],
) -> bool {
    #[inline(always)]
    fn each<I: Copy + Into<u64>, const N: usize>(
        words: &[I],
        bounds: [usize; N],
        slots: &mut [usize],
    ) -> u64 {
        let (mut flags, bounds) = (0, bounds.map(|bound| u64::from(bound as u32)));
        for (slot, item) in slots.iter_mut().zip(words.as_chunks::<N>().0) {
            let mut position = 0u64;
            for (coordinate, bound) in item.map(Into::<u64>::into).into_iter().zip(bounds) {
                // The top bit is set in a huge coordinate, and in the difference for any other that
                // is outside.
                flags |= coordinate | (bound - 1).wrapping_sub(coordinate);
                position = (u64::from(position as u32) * bound).wrapping_add(coordinate);
            }
            *slot = position as usize;
        }
        flags
    }

    let flags = vectorize!(match *bounds {
        [a] => each(words, [a], slots),
        [a, b] => each(words, [a, b], slots),
        [a, b, c] => each(words, [a, b, c], slots),
        _ => unreachable!("there are one to three bounds"),
    });
    flags >> 63 == 0
}
