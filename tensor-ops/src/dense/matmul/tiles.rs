//! Cutting a product into tiles.
//!
//! faer picks its kernel, and so its order of additions, by the shape that it is given. The tiles
//! therefore depend on the product's shape alone, and threads only decide who computes which.

use std::ops::Range;

use tensor_core::kernel::work::{self, Parts, Split};
use tensor_core::kernel::{Buffer, RowsMut, copy::copy_row, join_shapes};
use tensor_core::{Backend, Number, Result, TensorView};

use super::gemm::{self, Matrices, Tile};
use crate::segments::bounds::Segments;
use crate::segments::fold::Fold;

/// The rows and columns of a tile. faer packs its operands anew for each, so larger ones are a
/// little faster, and they are halved only to feed more threads. Columns suit faer's registers.
const LARGEST: [usize; 2] = [512, 768];
const SMALLEST: [usize; 2] = [64, 96];
/// Tiles stop shrinking once a call has this many.
pub(super) const ENOUGH_TILES: usize = 32;
/// Nor do they shrink below this cost, at which their set-up would begin to show.
const LEAST_COST: usize = 1 << 20;
/// The shortest piece of the inner dimension that repays storing and adding a partial product.
const LEAST_DEPTH: usize = 256;
/// A piece is also this many times the result's shorter side, so that the partial products take
/// little memory next to the operands.
const DEPTH_PER_SIDE: usize = 16;
/// With fewer rows than this, time goes to reading `b`, which narrow tiles would do in short
/// pieces. Such a product is cut along its inner dimension instead, if that is long enough.
const FEW_ROWS: usize = 8;

/// The sides of the tiles of one call.
struct Tiling<'a, T> {
    a: Matrices<'a, T>,
    b: Matrices<'a, T>,
    height: usize,
    width: usize,
}

/// Writes the products, one below the other, to `out`, which is not empty.
pub(super) fn multiply<T: Number>(
    backend: &dyn Backend,
    [a, b]: [&TensorView<'_, T>; 2],
    batch: &[usize],
    enough_tiles: usize,
    mut out: RowsMut<'_, T>,
) -> Result<()> {
    if a.is_empty() {
        out.iter_mut().for_each(|row| row.fill(T::ADD_IDENTITY));
        return Ok(());
    }
    let (a, b) = operands(a, b, batch)?;
    let (matrices, depth) = (out.count() / a.rows, a.columns);
    let tiles = |[height, width]: [usize; 2]| {
        matrices * a.rows.div_ceil(height) * b.columns.div_ceil(width)
    };
    let mut sides = LARGEST;
    let flat = a.rows < FEW_ROWS && depth >= 4 * LEAST_DEPTH;
    while !flat && tiles(sides) < enough_tiles {
        let used = [sides[0].min(a.rows), sides[1].min(b.columns)];
        let can_shrink = |&side: &usize| used[side] > SMALLEST[side];
        match (0..2).filter(can_shrink).max_by_key(|&side| used[side]) {
            Some(side) if cost::<T>(used, depth) >= 2 * LEAST_COST => sides[side] /= 2,
            _ => break,
        }
    }
    let slabs = (enough_tiles / tiles(sides))
        .min(depth / LEAST_DEPTH.max(DEPTH_PER_SIDE * a.rows.min(b.columns)));
    let slabs = slabs.min(cost::<T>([a.rows, b.columns], depth) / LEAST_COST);
    let tiling = Tiling { a, b, height: sides[0], width: sides[1] };
    if slabs <= 1 {
        tiling.run(backend, [(0..depth, out)].into_iter());
        return Ok(());
    }

    // A small result with a long inner dimension is the sum of several shorter products.
    let (count, width) = (out.count(), out.width());
    let mut partials = Buffer::scratch(slabs * count * width)?;
    let outs = partials.chunks_exact_mut(count * width).map(|out| RowsMut::new(out, count, width));
    tiling.run(backend, Parts::equal(depth, slabs).ranges().zip(outs));
    let mut totals = Buffer::scratch(count * width)?;
    Fold::sum().reduce(backend, Segments::single(&partials, count * width), &mut totals)?;
    out.iter_mut().zip(totals.chunks_exact(width)).for_each(|(out, row)| copy_row(out, row));
    Ok(())
}

/// The operands, broadcast to `batch`. A batch times a single matrix is one tall product.
fn operands<'a, T: Number>(
    a: &TensorView<'a, T>,
    b: &TensorView<'a, T>,
    batch: &[usize],
) -> Result<(Matrices<'a, T>, Matrices<'a, T>)> {
    if b.shape()[..b.rank() - 2].iter().all(|&len| len == 1) {
        let a = Matrices::new(a.clone());
        return Ok((a.merged().unwrap_or(a), Matrices::new(b.clone())));
    }
    let broadcast = |x: &TensorView<'a, T>| {
        x.broadcast_to(join_shapes(&[batch, &x.shape()[x.rank() - 2..]])).map(Matrices::new)
    };
    Ok((broadcast(a)?, broadcast(b)?))
}

/// The cost of a product: its arithmetic, reading its operands, and the call.
pub(super) fn cost<T>([rows, columns]: [usize; 2], depth: usize) -> usize {
    let per_step = (rows * columns / 8 + rows + columns).saturating_mul(size_of::<T>());
    per_step.saturating_mul(depth).saturating_add(64 * work::SCALAR_STEP)
}

impl<T: Number> Tiling<'_, T> {
    /// Computes the product over each range of the inner dimension into the output next to it.
    fn run<'o>(
        &self,
        backend: &dyn Backend,
        slabs: impl ExactSizeIterator<Item = (Range<usize>, RowsMut<'o, T>)>,
    ) {
        let (mut pieces, slab_count) = (Vec::new(), slabs.len());
        for (depth, mut rest) in slabs {
            let (matrices, columns) = (rest.count() / self.a.rows, rest.width());
            let each = cost::<T>([self.a.rows, columns], self.a.columns);
            let tasks =
                work::task_count(backend, each.saturating_mul(matrices)).div_ceil(slab_count);
            let bands = Parts::equal(matrices * self.bands_each(), tasks);
            let strip =
                columns.div_ceil(tasks.div_ceil(bands.count())).next_multiple_of(self.width);
            for bands in bands.ranges() {
                let rows;
                (rows, rest) = rest.split(self.first_row(bands.end) - self.first_row(bands.start));
                let mut right = rows.by_columns();
                for columns in work::blocks(0..columns, strip) {
                    let own;
                    (own, right) = right.split(columns.len());
                    pieces.push((bands.clone(), columns, depth.clone(), own.0));
                }
            }
        }
        work::for_each(backend, pieces.into_iter(), |(bands, columns, depth, mut out)| {
            let mut top = 0;
            for band in bands {
                let (matrix, start) =
                    (band / self.bands_each(), band % self.bands_each() * self.height);
                let rows = start..self.a.rows.min(start + self.height);
                let mut out = out.range(top..top + rows.len());
                for place in work::blocks(0..columns.len(), self.width) {
                    let columns = columns.start + place.start..columns.start + place.end;
                    let tile = Tile { matrix, rows: rows.clone(), columns, depth: depth.clone() };
                    gemm::multiply(&self.a, &self.b, tile, out.columns(place));
                }
                top += rows.len();
            }
        });
    }

    /// A band is a row of tiles. This many make one matrix of the result.
    fn bands_each(&self) -> usize {
        self.a.rows.div_ceil(self.height)
    }

    fn first_row(&self, band: usize) -> usize {
        band / self.bands_each() * self.a.rows + band % self.bands_each() * self.height
    }
}
