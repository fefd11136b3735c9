//! A step that has been checked and has its memory, so that it cannot fail halfway.
//!
//! The ids ascend, so each task owns a range of the table's rows and of the state's.

use std::any::Any;
use std::ptr::null;

use tensor_core::kernel::simd::rows_ahead;
use tensor_core::kernel::work::{self, Parts, RANDOM_ACCESS, Split};
use tensor_core::kernel::{Buffer, Indices, Real, RowsMut, TableMut};
use tensor_core::{Backend, DType, Element, Float, Result, bf16, f16, vectorize};

use super::rounding::{Draws, Rounding};
use super::row::{Block, Place};
use super::rule::Rule;
use crate::embedding::{RowSums, SUM_BLOCK};

pub(crate) struct Step<'a, W> {
    sums: RowSums<'a, W>,
    rule: Rule<W>,
    rounding: Rounding,
    /// In the whole table, of which this may be a shard: the id of row 0, and how far ids are apart.
    numbering: [usize; 2],
    parts: Parts,
    /// For each part, the stage of the sums.
    memory: Buffer<W>,
}

/// Is called with a table, where a step's rows are in it if that is not at their ids, and the state.
pub(super) trait Write<T, W>:
    FnMut(TableMut<'_, T>, Option<Indices<'_>>, TableMut<'_, W>)
{
}

impl<T, W, F: FnMut(TableMut<'_, T>, Option<Indices<'_>>, TableMut<'_, W>)> Write<T, W> for F {}

/// What the tasks of a step share.
struct Shared<'a, W> {
    sums: &'a RowSums<'a, W>,
    rule: Rule<W>,
    rounding: Rounding,
    numbering: [usize; 2],
    /// Where each id's row is in the table that is written to.
    places: Indices<'a>,
    ahead: usize,
}

/// Some rows of a table, and the number of the first.
struct Piece<'a, T> {
    rows: TableMut<'a, T>,
    first: usize,
}

impl<'a, T: Element> Piece<'a, T> {
    #[inline(always)]
    fn row(&mut self, number: usize) -> &mut [T] {
        self.rows.row(number - self.first)
    }

    /// Cuts off the rows before `end`, or all.
    fn take(rest: &mut Option<Self>, end: Option<usize>) -> Self {
        let Self { rows, first } = rest.take().expect("a rest is left until the last part");
        let Some(end) = end else { return Self { rows, first } };
        let (own, rows) = rows.split(end - first);
        *rest = Some(Self { rows, first: end });
        Self { rows: own, first }
    }
}

struct Task<'a, T, W> {
    sums: std::ops::Range<usize>,
    table: Piece<'a, T>,
    state: Piece<'a, W>,
    stage: &'a mut [W],
}

impl<'a, W: Real> Step<'a, W> {
    pub(super) fn new(
        backend: &dyn Backend,
        sums: RowSums<'a, W>,
        (rule, rounding): (Rule<W>, Rounding),
        numbering: [usize; 2],
        state_width: usize,
    ) -> Result<Self> {
        sums.check_finite(backend, numbering)?;
        let bytes = (sums.width() + state_width).saturating_mul(size_of::<W>());
        let parts = sums.parts(backend, bytes.saturating_add(RANDOM_ACCESS).saturating_mul(2));
        let memory = Buffer::scratch(parts.count().saturating_mul(Self::memory_each(&sums)))?;
        Ok(Self { sums, rule, rounding, numbering, parts, memory })
    }

    /// Whole pairs of cache lines, so that tasks share none.
    fn memory_each(sums: &RowSums<'_, W>) -> usize {
        sums.stage_len().next_multiple_of(32)
    }

    /// The rows that it changes, and what changes them.
    pub(super) fn open<T: Float<Wide = W>>(
        &mut self,
        backend: &dyn Backend,
    ) -> (Indices<'_>, impl Write<T, W>) {
        let Self { ref sums, rule, rounding, numbering, ref parts, ref mut memory } = *self;
        let ids = Indices::from(sums.ids());
        (ids, move |table, places, state| {
            let bytes = table.width() * size_of::<T>() + state.width() * size_of::<W>();
            let ahead = rows_ahead(bytes);
            let shared =
                Shared { sums, rule, rounding, numbering, places: places.unwrap_or(ids), ahead };
            let mut memory = RowsMut::new(memory, parts.count(), Self::memory_each(sums));
            let mut rest =
                (Some(Piece { rows: table, first: 0 }), Some(Piece { rows: state, first: 0 }));
            let tasks = parts.ranges().zip(memory.iter_mut()).map(|(own, stage)| {
                let next = Some(own.end).filter(|&next| next < ids.len());
                let table = Piece::take(&mut rest.0, next.map(|next| shared.places.get(next)));
                let state = Piece::take(&mut rest.1, next.map(|next| ids.get(next)));
                Task { sums: own, table, state, stage }
            });
            work::for_each(backend, tasks, |task| kernel::<T>()(&shared, task));
        })
    }
}

type Kernel<T, W> = fn(&Shared<'_, W>, Task<'_, T, W>);

/// The kernels for the usual tables are compiled here, once, and not in each program.
static F32: Kernel<f32, f32> = run;
static F16: Kernel<f16, f32> = run;
static BF16: Kernel<bf16, f32> = run;

fn kernel<T: Float>() -> Kernel<T, T::Wide> {
    if const { matches!(T::DTYPE, DType::F64) } {
        return run;
    }
    let compiled: [&dyn Any; _] = [&F32, &F16, &BF16];
    *compiled.into_iter().find_map(<dyn Any>::downcast_ref).expect("each type has its kernel")
}

fn run<T: Float>(shared: &Shared<'_, T::Wide>, task: Task<'_, T, T::Wide>) {
    let Shared { sums, rule, rounding, numbering: [first_id, id_step], places, ahead } = *shared;
    let (Task { sums: own, mut table, mut state, stage }, ids) = (task, sums.ids());
    let (mut next, has_state) = (own.start, state.rows.width() > 0);
    let mut found =
        [Place { rows: [0; 2], draws: Draws::default(), later: (null(), null()) }; SUM_BLOCK];
    sums.drain(own.clone(), &mut stage[..sums.stage_len()], &mut |gradients| {
        for (place, n) in found.iter_mut().zip(next..next + gradients.len()) {
            let later = (n + ahead).min(own.end - 1);
            let later_state = if has_state { state.row(ids[later]).as_ptr() } else { null() };
            *place = Place {
                rows: [places.get(n) - table.first, ids[n] - state.first],
                draws: rounding.of_row::<T>(first_id + ids[n] * id_step),
                later: (table.row(places.get(later)).as_ptr(), later_state),
            };
        }
        let (table, state) = (table.rows.reborrow(), state.rows.reborrow());
        vectorize!(@256 simd => rule.update(Block { simd, table, state, gradients, places: &found }));
        next += gradients.len();
    });
}
