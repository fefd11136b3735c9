//! The rows that draws are made from, and the randomness of each.

use tensor_core::kernel::work::{Parts, SCALAR_STEP};
use tensor_core::kernel::{Contiguous, Shape, SplitMix64, ensure};
use tensor_core::{Backend, Element, ErrorKind, Result};
use tensor_ragged::kernel::Form;

use crate::crew::Crew;
use crate::segments::bounds::Bounds;

/// What starting on a row costs.
const ROW_COST: usize = 32 * SCALAR_STEP;
/// Cheaper rows are never worth sharing among threads, so that is not even worked out.
const SHARED_FROM: usize = 1 << 14;

/// A stream of draws for each row, which depends on nothing but the seed and the row's number.
#[derive(Clone, Copy, Debug)]
pub(super) struct Streams {
    pub(super) seed: u64,
    pub(super) first_row: u64,
}

impl Streams {
    #[inline]
    pub(super) fn of_row(self, row: usize) -> SplitMix64 {
        SplitMix64::new(
            SplitMix64::new(self.seed).fork(0).at(self.first_row.wrapping_add(row as u64)),
        )
    }
}

/// A draw as a number in `0.0..1.0`.
#[inline(always)]
pub(super) fn fraction(draw: u64) -> f64 {
    const BITS: u32 = f64::MANTISSA_DIGITS;
    (draw >> (u64::BITS - BITS)).cast_signed() as f64 * (1.0 / (1u64 << BITS) as f64)
}

/// A vector, a matrix or ragged rows of scalars.
pub(super) struct Lines<'a, T> {
    values: Contiguous<'a, T>,
    pub(super) bounds: Bounds<'a>,
    /// The shape without its last axis.
    pub(super) lead: Shape,
}

impl<'a, T: Element> Lines<'a, T> {
    pub(super) fn new(backend: &dyn Backend, what: &str, x: Form<'a, T>) -> Result<Self> {
        ensure(matches!(x.rank(), 1 | 2), ErrorKind::Shape, || {
            format!("the {what} have rank {}, but must be one row or a list of rows", x.rank())
        })?;
        Ok(match x {
            Form::Dense(x) => {
                let (lead, len) = x.shape().split_at(x.rank() - 1);
                let bounds = Bounds::even(lead.iter().product(), len[0]);
                Self { values: x.contiguous(backend)?, bounds, lead: lead.into() }
            }
            Form::Ragged(x) => Self {
                values: Contiguous::Borrowed(x.as_slice()),
                bounds: Bounds::Ragged(x.levels()[0]),
                lead: [x.nrows()][..].into(),
            },
        })
    }

    pub(super) fn count(&self) -> usize {
        self.bounds.count()
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> &[T] {
        &self.values[self.bounds.start(row)..self.bounds.start(row + 1)]
    }

    /// Shares out the rows by what each of them costs, and each of their values. The function says who
    /// works on a row.
    pub(super) fn share<'b>(
        &'b self,
        backend: &'b dyn Backend,
        [row_cost, value_cost]: [usize; 2],
    ) -> (Parts, impl Fn(usize) -> Crew<'b> + Sync) {
        let cost = move |rows: usize, values: usize| {
            let rows = rows.saturating_mul(row_cost.saturating_add(ROW_COST));
            rows.saturating_add(values * value_cost)
        };
        let total = cost(self.count(), self.values.len());
        let parts = Parts::by_cost(backend, self.count(), |row| cost(row, self.bounds.start(row)));
        (parts, move |row| match cost(1, self.bounds.len(row)) {
            ..SHARED_FROM => Crew::Alone,
            own => Crew::for_line(backend, own, total),
        })
    }
}
