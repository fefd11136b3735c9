//! Indices whose last axis holds coordinates, as `gather_nd` and `scatter_nd` take them.

use std::ops::Range;

use tensor_core::kernel::{INDEX_BLOCK, IndexBlock, Indices, check_rank, ensure, work};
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
        let (items, mut room) = (INDEX_BLOCK / depth, IndexBlock::default());
        for (block, slots) in work::blocks(range, items).zip(slots.chunks_mut(items)) {
            let block = block.start * depth..block.end * depth;
            let coordinates = self.indices.read(block.clone(), &mut room);
            // The usual depths get loops of their own, which are unrolled and vectorised.
            let inside = vectorize!(match *bounds {
                [a] => flatten(coordinates, &[a], slots),
                [a, b] => flatten(coordinates, &[a, b], slots),
                [a, b, c] => flatten(coordinates, &[a, b, c], slots),
                _ => flatten(coordinates, bounds, slots),
            });
            if !inside {
                return Err(self.first_fault(block));
            }
        }
        Ok(())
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
#[inline(always)]
fn flatten(coordinates: &[usize], bounds: &[usize], slots: &mut [usize]) -> bool {
    let mut flags = 0;
    for (slot, item) in slots.iter_mut().zip(coordinates.chunks_exact(bounds.len())) {
        let mut position = 0usize;
        for (&coordinate, &bound) in item.iter().zip(bounds) {
            // The top bit is set in a negative or huge coordinate, and in the difference for any
            // other that is outside.
            flags |= coordinate | bound.wrapping_sub(1).wrapping_sub(coordinate);
            position = position.wrapping_mul(bound).wrapping_add(coordinate);
        }
        *slot = position;
    }
    flags.cast_signed() >= 0
}
