//! The loop over a row and its state, which all optimizers share.

use tensor_core::Float;
use tensor_core::kernel::simd::{Simd, cast8, prefetch_far};
use tensor_core::kernel::{Real, TableMut};

use super::rounding::Draws;
use crate::embedding::Sum;

/// Some rows of a table and of its state, with their gradients.
pub(super) struct Block<'a, 't, S, T, W> {
    pub(super) simd: S,
    pub(super) table: TableMut<'t, T>,
    pub(super) state: TableMut<'t, W>,
    pub(super) gradients: &'a [Sum<'a, W>],
    pub(super) places: &'a [Place<T, W>],
}

/// Where a gradient goes. Finding that beforehand leaves the loop over rows less to keep in registers.
#[derive(Clone, Copy)]
pub(super) struct Place<T, W> {
    /// In the table and in the state.
    pub(super) rows: [usize; 2],
    pub(super) draws: Draws,
    pub(super) later: (*const T, *const W),
}

impl<S: Simd, T: Float<Wide = W>, W: Real> Block<'_, '_, S, T, W> {
    /// Calls `visit` with each row, its state and its update.
    #[inline(always)]
    pub(super) fn for_each(self, visit: impl Fn(&mut [T], &mut [W], Update<'_, S, T, W>)) {
        let Self { simd, mut table, mut state, gradients, places } = self;
        let has_state = state.width() > 0;
        for (&gradient, &Place { rows, draws, later }) in gradients.iter().zip(places) {
            let state = if has_state { state.row(rows[1]) } else { &mut [] };
            visit(table.row(rows[0]), state, Update { simd, gradient, draws, later });
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Update<'a, S, T, W> {
    pub(super) simd: S,
    pub(super) gradient: Sum<'a, W>,
    pub(super) draws: Draws,
    /// The start of a row that is updated later, and of its state.
    pub(super) later: (*const T, *const W),
}

/// Eight columns of a row, and of each of its `N` rows of state.
type Lanes<T, W, const N: usize> = ([T; 8], [[W; 8]; N]);

impl<S: Simd, T: Float<Wide = W>, W: Real> Update<'_, S, T, W> {
    /// Gives `rule` each column's gradient and state, for what to take from its value, and its new state.
    #[inline(always)]
    pub(super) fn run<const N: usize>(
        self,
        row: &mut [T],
        mut state: [&mut [W]; N],
        rule: impl Fn(W, [W; N]) -> (W, [W; N]) + Copy,
    ) {
        let (width, gradient) = (row.len(), &self.gradient.row[..row.len()]);
        let Some(last) = width.checked_sub(8) else {
            self.ask_ahead::<N>(0, width);
            let mut old = (padded(row), [[W::ADD_IDENTITY; 8]; N]);
            (0..N).for_each(|n| old.1[n] = padded(state[n]));
            let new = self.lanes(0, old, padded(gradient), rule);
            row.iter_mut().zip(new.0).for_each(|(slot, value)| *slot = value);
            for (state, new) in state.into_iter().zip(new.1) {
                state.iter_mut().zip(new).for_each(|(slot, value)| *slot = value);
            }
            return;
        };
        for state in &mut state {
            *state = &mut std::mem::take(state)[..width];
        }
        let mut at = 0;
        while at + 8 < last {
            self.ask_ahead::<N>(at, width);
            let new = self.lanes(at, load(row, &state, at), eight(gradient, at), rule);
            store(row, &mut state, at, new);
            at += 8;
            // Keeps the compiler from vectorising across steps, with a shuffle for every element.
            std::hint::black_box(());
        }
        self.ask_ahead::<N>(at, width);
        self.ask_ahead::<N>(width - 1, width);
        // The last two steps may overlap, so both are read before either is written.
        let end = self.lanes(last, load(row, &state, last), eight(gradient, last), rule);
        if at < last {
            let new = self.lanes(at, load(row, &state, at), eight(gradient, at), rule);
            store(row, &mut state, at, new);
        }
        store(row, &mut state, last, end);
    }

    /// Asks for a column of the later row and its state. Spread over the loop, that keeps memory busy.
    #[inline(always)]
    fn ask_ahead<const N: usize>(self, column: usize, width: usize) {
        prefetch_far(self.later.0.wrapping_add(column));
        for n in 0..N {
            prefetch_far(self.later.1.wrapping_add(n * width + column));
        }
    }

    #[inline(always)]
    fn lanes<const N: usize>(
        self,
        column: usize,
        (values, mut state): Lanes<T, W, N>,
        gradient: [W; 8],
        rule: impl Fn(W, [W; N]) -> (W, [W; N]),
    ) -> Lanes<T, W, N> {
        let mut values: [W; 8] = cast8(self.simd, &values);
        for lane in 0..8 {
            let mut own = [W::ADD_IDENTITY; N];
            (0..N).for_each(|n| own[n] = state[n][lane]);
            let (change, own) = rule(self.gradient.scale(gradient[lane]), own);
            (0..N).for_each(|n| state[n][lane] = own[n]);
            values[lane] = values[lane] - change;
        }
        (self.draws.round(self.simd, column, values), state)
    }
}

#[inline(always)]
fn eight<T: Copy>(values: &[T], at: usize) -> [T; 8] {
    *values[at..].first_chunk().expect("they lie inside")
}

#[inline(always)]
fn padded<T: Copy + Default>(values: &[T]) -> [T; 8] {
    std::array::from_fn(|lane| values.get(lane).copied().unwrap_or_default())
}

#[inline(always)]
fn load<T: Copy, W: Real, const N: usize>(
    row: &[T],
    state: &[&mut [W]; N],
    at: usize,
) -> Lanes<T, W, N> {
    let mut lanes = [[W::ADD_IDENTITY; 8]; N];
    for n in 0..N {
        lanes[n] = eight(state[n], at);
    }
    (eight(row, at), lanes)
}

#[inline(always)]
fn store<T: Copy, W: Copy, const N: usize>(
    row: &mut [T],
    state: &mut [&mut [W]; N],
    at: usize,
    new: Lanes<T, W, N>,
) {
    row[at..at + 8].copy_from_slice(&new.0);
    for (state, new) in state.iter_mut().zip(&new.1) {
        state[at..at + 8].copy_from_slice(new);
    }
}
