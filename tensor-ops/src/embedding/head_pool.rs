//! The loop that adds up rows with a weight for each head, some vectors at a time.

use std::ops::Range;

use tensor_core::kernel::copy::cast_values;
use tensor_core::kernel::simd::{LINE, PLACES_AHEAD, Simd, prefetch_elements, rows_ahead};
use tensor_core::kernel::{
    Arithmetic, Buffer, Cell, INDEX_BLOCK, RowCodec, RowList, RowsMut, cast, work,
};
use tensor_core::{Backend, Float, Result, vectorize};

use super::plan::{BagPlan, MOST_BAGS, Sheet};
use super::tile::Wide;
use crate::table::Table;

/// A sheet holds about this many bytes of rows, which each of its tiles then finds in the cache.
const SHEET_BYTES: usize = 16 << 10;
const LEAST_SHEET_IDS: usize = 8;

pub(super) struct Pool<'a, C: RowCodec<Value: Float>> {
    pub(super) plan: &'a BagPlan<'a>,
    pub(super) table: &'a Table<'a, C>,
    pub(super) weights: &'a [Wide<C>],
    pub(super) heads: usize,
    /// That of one head.
    pub(super) width: usize,
}

/// The rows of a sheet, and what their tiles share.
struct Listed<'s, C: RowCodec<Value: Float>> {
    sheet: &'s Sheet,
    rows: &'s RowList<'s, C::Stored>,
    /// How many rows ahead the first tile asks for.
    ahead: usize,
    heads: Range<usize>,
    /// The totals of a bag that resumes. Tiles may overlap, so the output cannot hold them meanwhile.
    carried: &'s [Wide<C>],
}

impl<C: RowCodec<Value: Float>> Pool<'_, C> {
    pub(super) fn run(&self, backend: &dyn Backend, out: &mut [C::Value]) -> Result<()> {
        let (plan, width) = (self.plan, self.table.width());
        let traffic = self.table.traffic(plan.ids.list.len(), size_of_val(out));
        let ahead = if traffic.prefetches { rows_ahead(self.table.row_bytes()) } else { 0 };
        let costs = [
            self.table.row_cost() + width * size_of::<Wide<C>>(),
            2 * width * size_of::<Wide<C>>(),
        ];
        // A huge bag is shared among threads by heads.
        let unit = self.width * (2 * LINE).div_ceil(self.width * size_of::<C::Stored>());
        let (grid, out) =
            (plan.grid(backend, costs, width, unit), RowsMut::new(out, plan.bags.count(), width));
        work::try_for_each(backend, grid.cut(out), |(cell, out)| self.pool(cell, ahead, out))
    }

    fn pool(&self, cell: &Cell, ahead: usize, mut out: RowsMut<'_, C::Value>) -> Result<()> {
        let (plan, columns) = (self.plan, cell.columns.len());
        let heads = cell.columns.start / self.width..cell.columns.end / self.width;
        let most_ids = (SHEET_BYTES / self.table.row_bytes())
            .clamp(LEAST_SHEET_IDS, INDEX_BLOCK - PLACES_AHEAD);
        // Halves are added up on a stage that stays in the cache.
        let (most_bags, staged) = match out.same_type::<Wide<C>>() {
            Some(_) => (MOST_BAGS, 0),
            None => (most_ids.min(MOST_BAGS), most_ids.min(MOST_BAGS) * columns),
        };
        let (mut rows, mut sheet) =
            (RowList::new(self.table.stored_width()), Sheet::before(plan.bags, cell.rows.start));
        let mut room = Buffer::scratch(columns + staged)?;
        let (carried, stage) = room.split_at_mut(columns);
        while sheet.advance(plan.bags, cell.rows.end, [most_ids, most_bags]) {
            plan.ids.find(self.table, sheet.positions.clone(), ahead, &mut rows)?;
            let (first, count) = (sheet.bags.start - cell.rows.start, sheet.bags.len());
            let mut out = out.range(first..first + count);
            let mut totals = out
                .same_type()
                .unwrap_or_else(|| RowsMut::new(&mut stage[..count * columns], count, columns));
            let listed =
                Listed { sheet: &sheet, rows: &rows, ahead, heads: heads.clone(), carried };
            self.pool_sheet(&listed, &mut totals);
            if sheet.finished < count {
                carried.copy_from_slice(totals.row(sheet.finished));
            }
            if staged > 0 {
                for (totals, out) in stage.chunks_exact(columns).zip(out.iter_mut()) {
                    cast_values(totals, out);
                }
            }
        }
        Ok(())
    }

    fn pool_sheet(&self, listed: &Listed<'_, C>, out: &mut RowsMut<'_, Wide<C>>) {
        vectorize!(@256 simd => match self.width {
            width if width.is_multiple_of(32) => self.tiles::<_, 32, 2, 1>(simd, listed, out),
            8.. if self.width.is_multiple_of(C::FORMAT.packing()) => self.tiles::<_, 8, 8, 4>(simd, listed, out),
            4.. => self.tiles::<_, 4, 8, 4>(simd, listed, out),
            _ => self.tiles::<_, 1, 8, 4>(simd, listed, out),
        });
        if self.plan.has_divisors() {
            let Listed { sheet, heads, .. } = listed;
            for (bag, out) in sheet.bags.clone().zip(out.iter_mut()).take(sheet.finished) {
                for (head, out) in heads.clone().zip(out.chunks_exact_mut(self.width)) {
                    self.divide(bag, head, out);
                }
            }
        }
    }

    /// Each head is covered by vectors of `L` lanes, of which the last may overlap the one before.
    /// A tile has `MANY` of them, or `FEW` if no more are left.
    #[inline(always)]
    fn tiles<S: Simd, const L: usize, const MANY: usize, const FEW: usize>(
        &self,
        simd: S,
        listed: &Listed<'_, C>,
        out: &mut RowsMut<'_, Wide<C>>,
    ) {
        let (heads, mut ahead) = (&listed.heads, listed.ahead);
        let (mut left, mut head, mut within) =
            (heads.len() * self.width.div_ceil(L), heads.start, 0);
        while left > 0 {
            let count = if left > FEW { MANY } else { FEW };
            // Places beyond the last vector repeat it.
            let mut places = [[0; 2]; 8];
            for place in &mut places[..count] {
                *place = [head, head * self.width + within.min(self.width - L)];
                left = left.saturating_sub(1);
                if left > 0 {
                    (head, within) =
                        if within + L < self.width { (head, within + L) } else { (head + 1, 0) };
                }
            }
            match count == MANY {
                true => self.tile::<S, L, MANY>(simd, listed, &places, ahead, out),
                false => self.tile::<S, L, FEW>(simd, listed, &places, ahead, out),
            }
            ahead = 0;
        }
    }

    /// Pools `V` vectors, each given as its head and its column.
    #[inline(always)]
    fn tile<S: Simd, const L: usize, const V: usize>(
        &self,
        simd: S,
        listed: &Listed<'_, C>,
        places: &[[usize; 2]; 8],
        ahead: usize,
        out: &mut RowsMut<'_, Wide<C>>,
    ) {
        let (sheet, rows, first) = (listed.sheet, listed.rows, listed.heads.start * self.width);
        let (places, heads, mut start) = (*places, self.heads, 0);
        let weights = &self.weights[sheet.positions.start * heads..];
        for (bag, (&end, out)) in sheet.ends().iter().zip(out.iter_mut()).enumerate() {
            let slots = std::mem::replace(&mut start, end.into())..end.into();
            let mut totals = [[Wide::<C>::ADD_IDENTITY; L]; V];
            if bag == 0 && sheet.resumes {
                for (totals, [_, column]) in totals.iter_mut().zip(places) {
                    *totals =
                        *listed.carried[column - first..].first_chunk().expect("it lies inside");
                }
            }
            for (slot, (row, later)) in slots.clone().zip(rows.iter(slots, ahead)) {
                if ahead > 0 {
                    prefetch_elements(later, rows.width());
                }
                let Some(row) = row else { continue };
                let weights = &weights[slot * heads..][..heads];
                for (totals, [head, column]) in totals.iter_mut().zip(places) {
                    let (values, weight) = (decode::<C, S, L>(simd, row, column), weights[head]);
                    for lane in 0..L {
                        totals[lane] = totals[lane] + values[lane] * weight;
                    }
                }
            }
            for (totals, [_, column]) in totals.iter().zip(places) {
                *out[column - first..].first_chunk_mut().expect("it lies inside") = *totals;
            }
        }
    }

    fn divide(&self, bag: usize, head: usize, totals: &mut [Wide<C>]) {
        let BagPlan { ids, bags, .. } = self.plan;
        let counts = |&at: &usize| !ids.may_skip() || matches!(ids.resolve(at), Ok(Some(_)));
        let kept = (bags.start(bag)..bags.start(bag + 1)).filter(counts);
        match self.plan.divisor_of(kept.map(|at| self.weights[at * self.heads + head])) {
            0.0 => totals.fill(cast(0.0)),
            divisor => totals.iter_mut().for_each(|total| *total = *total / cast(divisor)),
        }
    }
}

#[inline(always)]
fn decode<C: RowCodec<Value: Float>, S: Simd, const L: usize>(
    simd: S,
    row: &[C::Stored],
    column: usize,
) -> [Wide<C>; L] {
    let (mut values, packing) = ([Wide::<C>::ADD_IDENTITY; L], C::FORMAT.packing());
    let codes = &row[column / packing..(column + L).div_ceil(packing)];
    if const { L.is_multiple_of(8) } {
        for (values, group) in values.as_chunks_mut().0.iter_mut().zip(&C::groups(codes)[..L / 8]) {
            *values = C::decode8(simd, row, group);
        }
    } else {
        for (lane, value) in values.iter_mut().enumerate() {
            *value = C::decode(row, codes, column % packing + lane);
        }
    }
    values
}
