//! The pooling kernel for the usual call: unweighted sums and means from a table in one piece.
//!
//! Pooling waits for memory, and memory idles whenever no row is being prefetched. So this does next
//! to nothing between bags: it finds rows as it goes, and writes totals straight from the registers.
//! That saves a tenth of the time of the general kernel in `pool`, whose bits it gives.

use std::ops::Range;

use tensor_core::kernel::simd::{Simd, Streaming, cast8, streaming};
use tensor_core::kernel::{Arithmetic, Indices, Rows, RowsMut, cast};
use tensor_core::{DType, Element, Number, vectorize};

use super::combine::{Bags, Combiner, Wide};
use crate::table::Codec;

/// How many rows ahead to prefetch.
const AHEAD: usize = 48;

pub(super) struct Direct<'a, C: Codec<Value: Number>> {
    pub(super) rows: Rows<'a, C::Stored>,
    pub(super) ids: Indices<'a>,
    pub(super) bags: Bags<'a>,
    /// Any but [`Combiner::Max`].
    pub(super) combiner: Combiner,
    pub(super) past_cache: bool,
}

/// What is left to do of one bag.
struct Bag<'w, 'o, U> {
    positions: Range<usize>,
    /// The table's column for the first of `out`.
    column: usize,
    out: &'o mut [U],
    writer: Option<&'w Streaming<'o>>,
}

impl<C: Codec<Value: Number>> Direct<'_, C> {
    /// Pools `bags` into `out`, which holds their columns from `first` on. Gives up with `None` at an
    /// id outside the table.
    pub(super) fn pool<U: Element>(
        &self,
        bags: Range<usize>,
        first: usize,
        mut out: RowsMut<'_, U>,
    ) -> Option<()> {
        let rows = bags.zip(out.iter_mut());
        streaming(|writer| {
            let writer = self.past_cache.then_some(writer);
            vectorize!(simd => {
                for (bag, out) in rows {
                    let positions = self.bags.start(bag)..self.bags.start(bag + 1);
                    self.bag(simd, &mut Bag { positions, column: first, out, writer })?;
                }
                Some(())
            })
        })
    }

    #[inline(always)]
    fn bag<S: Simd, U: Element>(&self, simd: S, bag: &mut Bag<'_, '_, U>) -> Option<()> {
        // Sixteen registers hold this many sums only if decoding needs none of its own.
        if const { matches!(C::Stored::DTYPE, DType::F32) } {
            self.tiles::<S, U, 128>(simd, bag)?;
        }
        self.tiles::<S, U, 64>(simd, bag)?;
        if !bag.out.is_empty() {
            self.tiles::<S, U, 32>(simd, bag)?;
            self.tiles::<S, U, 16>(simd, bag)?;
            self.tiles::<S, U, 8>(simd, bag)?;
            self.tiles::<S, U, 4>(simd, bag)?;
            self.tiles::<S, U, 1>(simd, bag)?;
        }
        Some(())
    }

    /// Pools as many tiles of `N` columns as are left of `bag`.
    #[inline(always)]
    fn tiles<S: Simd, U: Element, const N: usize>(
        &self,
        simd: S,
        bag: &mut Bag<'_, '_, U>,
    ) -> Option<()> {
        let Self { rows, ids, combiner, .. } = *self;
        while let Some(out) = bag.out.split_off_mut(..N) {
            let mut totals = [Wide::<C>::ADD_IDENTITY; N];
            for position in bag.positions.clone() {
                let id = ids.get(position);
                let ahead = rows.address(ids.get((position + AHEAD).min(ids.len() - 1)));
                C::prefetch::<N>(std::ptr::slice_from_raw_parts(ahead, rows.width()), bag.column);
                let row = (id < rows.count()).then(|| rows.row(id))?;
                let values = C::decode::<S, Wide<C>, N>(simd, row, bag.column)?;
                for lane in 0..N {
                    totals[lane] = totals[lane].plus(values[lane]);
                }
            }
            if let Some(divisor) = combiner.divisor(bag.positions.len().max(1) as f64) {
                totals.iter_mut().for_each(|total| *total = total.over(divisor));
            }
            let pooled = narrowed(simd, &totals);
            match bag.writer {
                Some(writer) => writer.copy(simd, out, &pooled),
                None => out.copy_from_slice(&pooled),
            }
            bag.column += N;
        }
        Some(())
    }
}

#[inline(always)]
fn narrowed<S: Simd, W: Element, U: Element, const N: usize>(simd: S, totals: &[W; N]) -> [U; N] {
    let mut out = [U::default(); N];
    for (group, totals) in totals.as_chunks::<8>().0.iter().enumerate() {
        out[group * 8..][..8].copy_from_slice(&cast8(simd, totals));
    }
    for lane in N / 8 * 8..N {
        out[lane] = cast(totals[lane]);
    }
    out
}
