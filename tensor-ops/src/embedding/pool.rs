//! Pooling one task's bags, a sheet of ids at a time.

use std::any::Any;

use tensor_core::kernel::simd::{LINE, PLACES_AHEAD, rows_ahead};
use tensor_core::kernel::{
    Arithmetic, Buffer, Cell, INDEX_BLOCK, Int4Codec, Int8Codec, PlainCodec, RowCodec, RowList,
    Rows, RowsMut, Traffic, cache_sizes, cast, copy, spool, work,
};
use tensor_core::{Backend, DType, Element, Number, Result, bf16, f16, vectorize};

use super::combiner::Combiner;
use super::plan::{BagPlan, MOST_BAGS, Sheet};
use super::rules::norm_scale;
use super::step::{Peak, ScaledMaximum, ScaledWeightedSum, Sum, WeightedSum};
use super::tile::{LONG, Terms, Wide};
use crate::table::Table;

/// Rows wider than a tile are read in several passes over the sheet. It holds about this many bytes
/// of them, so that the passes follow each row closely enough for the memory's pages to stay open.
const SHEET_BYTES: usize = 64 << 10;
const LEAST_SHEET_IDS: usize = 16;
const MOST_SHEET_IDS: usize = INDEX_BLOCK - PLACES_AHEAD;
/// Totals that are not written in place wait in this much of the L1 cache.
const STAGE_BYTES: usize = 4 << 10;

/// Takes the totals of the next bags.
type Drain<'a, W> = &'a mut dyn FnMut(Rows<'_, W>);

/// Where a task's totals go.
pub(super) enum Totals<'a, W> {
    InPlace(RowsMut<'a, W>),
    /// Through a stage that holds the totals of at least one bag.
    Drained(&'a mut [W], Drain<'a, W>),
}

/// How many values a stage for totals of `width` holds.
fn stage_len<W>(width: usize) -> usize {
    (STAGE_BYTES / (width * size_of::<W>()).max(1)).clamp(1, MOST_BAGS) * width
}

type Kernel<C> = fn(&BagPlan<'_>, &Table<'_, C>, &Cell, Traffic, Totals<'_, Wide<C>>) -> Result<()>;

/// Writes the result of each bag to its row of `out`.
pub(super) fn run<C: RowCodec<Value: Number>, U: Element>(
    backend: &dyn Backend,
    plan: &BagPlan<'_>,
    table: &Table<'_, C>,
    out: RowsMut<'_, U>,
) -> Result<()> {
    if out.width() == 0 {
        return plan.ids.check();
    }
    let (row_bytes, kernel) = (out.width() * size_of::<U>(), kernel::<C>());
    let traffic = table.traffic(plan.ids.list.len(), out.count() * row_bytes);
    // Threads that share a pair of cache lines fetch each other's, and gain nothing.
    let unit = 2 * LINE / size_of::<C::Stored>();
    let grid = plan.grid(backend, [table.row_cost(), 2 * row_bytes], out.width(), unit);
    work::try_for_each(backend, grid.cut(out), |(cell, mut out)| {
        if const { same_dtype::<U, Wide<C>>() } && !traffic.streams {
            let out = out.same_type().expect("the types are the same");
            return kernel(plan, table, cell, traffic, Totals::InPlace(out));
        }
        let mut stage = Buffer::scratch(stage_len::<Wide<C>>(out.width()))?;
        let mut drain_to = |drain: Drain<'_, Wide<C>>| {
            kernel(plan, table, cell, traffic, Totals::Drained(&mut stage, drain))
        };
        if let Some(out) = out.as_mut_slice() {
            return spool(out, traffic.streams, |spool| {
                drain_to(&mut |totals| {
                    let totals = totals.as_slice().expect("the stage has no gaps");
                    copy::cast_values(totals, spool.next(totals.len()));
                })
            });
        }
        let mut out = out.iter_mut();
        drain_to(&mut |totals| {
            totals.iter().zip(&mut out).for_each(|(totals, out)| copy::cast_values(totals, out))
        })
    })
}

const fn same_dtype<A: Element, B: Element>() -> bool {
    A::DTYPE as u8 == B::DTYPE as u8
}

/// The kernels for the usual tables are compiled here, once, and not in each program.
static F32: Kernel<PlainCodec<f32>> = pool;
static F16: Kernel<PlainCodec<f16>> = pool;
static BF16: Kernel<PlainCodec<bf16>> = pool;
static INT8: Kernel<Int8Codec> = pool;
static INT4: Kernel<Int4Codec> = pool;

pub(super) fn kernel<C: RowCodec<Value: Number>>() -> Kernel<C> {
    if const { matches!(C::Value::DTYPE, DType::F32 | DType::F16 | DType::BF16) } {
        let compiled: [&dyn Any; _] = [&F32, &F16, &BF16, &INT8, &INT4];
        *compiled.into_iter().find_map(<dyn Any>::downcast_ref).expect("each format has its kernel")
    } else {
        pool
    }
}

fn pool<C: RowCodec<Value: Number>>(
    plan: &BagPlan<'_>,
    table: &Table<'_, C>,
    cell: &Cell,
    traffic: Traffic,
    mut totals: Totals<'_, Wide<C>>,
) -> Result<()> {
    let (width, one) = (cell.columns.len(), Wide::<C>::MUL_IDENTITY);
    let (ahead, most_ids) = pace(table, width, traffic);
    let most_bags = match &totals {
        Totals::InPlace(_) => MOST_BAGS,
        Totals::Drained(stage, _) => stage.len() / width,
    };
    let (mut rows, mut sheet) =
        (RowList::new(table.stored_width()), Sheet::before(plan.bags, cell.rows.start));
    let (mut divisors, mut scales) = ([one; MOST_BAGS], None);
    while sheet.advance(plan.bags, cell.rows.end, [most_ids, most_bags]) {
        let Sheet { ref positions, ref bags, resumes, finished, .. } = sheet;
        plan.ids.find(table, positions.clone(), ahead, &mut rows)?;
        if let Some(limit) = plan.ids.rules.max_norm {
            set_scales::<C>(
                &rows,
                limit,
                &mut scales.get_or_insert([one; INDEX_BLOCK])[..positions.len()],
            );
        }
        let mut voids = 0u128;
        if plan.has_divisors() {
            for (n, (slot, bag)) in divisors.iter_mut().zip(bags.clone()).enumerate() {
                let positions = plan.bags.start(bag)..plan.bags.start(bag + 1);
                let divisor = if n < finished { plan.divisor::<Wide<C>>(positions) } else { 1.0 };
                (*slot, voids) = (cast(divisor), voids | u128::from(divisor == 0.0) << n);
            }
        }

        let mut out = match &mut totals {
            Totals::InPlace(out) => {
                out.range(bags.start - cell.rows.start..bags.end - cell.rows.start)
            }
            Totals::Drained(stage, _) => {
                RowsMut::new(&mut stage[..bags.len() * width], bags.len(), width)
            }
        };
        let weights = plan.weights.as_ref().map(|weights| &weights.as_slice()[positions.clone()]);
        let terms = Terms::<C> {
            rows: &rows,
            ahead,
            first_column: cell.columns.start,
            ends: sheet.ends(),
            resumes,
            divisors: matches!(plan.combiner, Combiner::Mean | Combiner::SqrtN)
                .then_some(&divisors),
        };
        combine(
            &terms,
            plan.combiner,
            [scales.as_ref().map(|scales| &scales[..]), weights],
            out.reborrow(),
        );
        while voids != 0 {
            out.row(voids.trailing_zeros() as usize).fill(Wide::<C>::ADD_IDENTITY);
            voids &= voids - 1;
        }
        if let Totals::Drained(stage, drain) = &mut totals {
            drain(Rows::new(&stage[..finished * width], finished, width));
            stage.copy_within(finished * width..bags.len() * width, 0);
        }
    }
    Ok(())
}

/// How many rows to prefetch ahead, and how many ids a sheet holds, to pool `width` columns.
fn pace<C: RowCodec>(table: &Table<'_, C>, width: usize, traffic: Traffic) -> (usize, usize) {
    let (ahead, ids) = if table.nrows().saturating_mul(table.row_bytes()) <= cache_sizes().shared {
        // Rows from the cache pass quickly, and have no pages to keep open.
        (PLACES_AHEAD, MOST_SHEET_IDS)
    } else {
        // Adding a tile takes half the time of a copy, so it looks twice as far ahead.
        let tile_bytes = width.min(LONG) * size_of::<C::Stored>();
        (rows_ahead(tile_bytes / 2), SHEET_BYTES / table.row_bytes())
    };
    (if traffic.prefetches { ahead } else { 0 }, ids.clamp(LEAST_SHEET_IDS, MOST_SHEET_IDS))
}

/// Picks the step for a combiner and whichever factors the rows have.
fn combine<C: RowCodec<Value: Number>>(
    terms: &Terms<'_, C>,
    combiner: Combiner,
    scales_and_weights: [Option<&[Wide<C>]>; 2],
    mut out: RowsMut<'_, Wide<C>>,
) {
    let none = [&[][..]; 2];
    match (combiner, scales_and_weights) {
        (Combiner::Max, [None, _]) if terms.fold::<Peak>(none, out.reborrow()) => true,
        // What the hasty step left of a bag that resumes is one of its values, and can stay.
        (Combiner::Max, [scales, _]) if const { C::Value::DTYPE.is_float() } => {
            let ones = [Wide::<C>::MUL_IDENTITY; INDEX_BLOCK];
            terms.fold::<ScaledMaximum>([scales.unwrap_or(&ones), &[]], out)
        }
        (_, [Some(scales), Some(weights)]) if const { C::Value::DTYPE.is_float() } => {
            terms.fold::<ScaledWeightedSum>([scales, weights], out)
        }
        (_, [Some(factors), None] | [None, Some(factors)]) if const { C::Value::DTYPE.is_float() } => {
            terms.fold::<WeightedSum>([factors, &[]], out)
        }
        _ => terms.fold::<Sum>(none, out),
    };
}

/// What each row is multiplied by, for its norm to stay within `limit`.
fn set_scales<C: RowCodec<Value: Number>>(
    rows: &RowList<'_, C::Stored>,
    limit: f64,
    scales: &mut [Wide<C>],
) {
    vectorize!(@256 simd => for ((row, _), scale) in rows.iter(0..scales.len(), 0).zip(scales) {
        if let Some(row) = row {
            *scale = cast(norm_scale::<C, _>(simd, row, limit));
        }
    });
}
