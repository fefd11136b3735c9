//! What each optimizer does to a row and its state.

use tensor_core::kernel::simd::{Simd, prefetch_far};
use tensor_core::kernel::{Real, cast, ensure};
use tensor_core::{ErrorKind, Float, Result};

use super::row::Block;
use crate::embedding::Sum;
use crate::table::norm::sum_of_products;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Method {
    Sgd,
    Adagrad,
    RowwiseAdagrad,
    Adam,
}

/// An optimizer's options. A method ignores those that it does not have.
#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub(super) method: Method,
    pub(super) learning_rate: f64,
    pub(super) eps: f64,
    pub(super) betas: [f64; 2],
    pub(super) initial_accumulator: f32,
    pub(super) seed: u64,
}

impl Settings {
    pub(super) fn new(method: Method, learning_rate: f64) -> Self {
        let eps = if method == Method::Adam { 1e-8 } else { 1e-10 };
        Self { method, learning_rate, eps, betas: [0.9, 0.999], initial_accumulator: 0.0, seed: 0 }
    }

    pub(super) fn check(&self) -> Result<()> {
        let sizes = [
            ("the learning rate", self.learning_rate),
            ("eps", self.eps),
            ("the initial accumulator", self.initial_accumulator.into()),
        ];
        for (name, value) in sizes {
            ensure((0.0..=f32::MAX.into()).contains(&value), ErrorKind::InvalidArgument, || {
                format!("{name} is {value}, but must be finite and not negative")
            })?;
        }
        ensure(
            self.betas.iter().all(|beta| (0.0..1.0).contains(beta)),
            ErrorKind::InvalidArgument,
            || format!("the betas are {:?}, but must be at least 0 and below 1", self.betas),
        )
    }

    /// How many values of state go with a row of `width`.
    pub(super) fn state_width(&self, width: usize) -> usize {
        match self.method {
            Method::Sgd => 0,
            Method::Adagrad => width,
            Method::RowwiseAdagrad => 1,
            Method::Adam => width.saturating_mul(2),
        }
    }

    /// The rule for a table's step number `step`, counted from 1.
    pub(super) fn rule<W: Real>(&self, step: u64) -> Rule<W> {
        let rate = match self.method {
            Method::Adam => {
                let [first, second] = self.betas.map(|beta| 1.0 - power(beta, step));
                self.learning_rate * second.sqrt() / first
            }
            _ => self.learning_rate,
        };
        // Without one, a gradient of zero would be divided by zero.
        let least_eps =
            if size_of::<W>() == 8 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
        Rule {
            method: self.method,
            rate: cast(rate),
            eps: cast(self.eps.max(least_eps)),
            keeps: self.betas.map(cast),
            takes: self.betas.map(|beta| cast(1.0 - beta)),
        }
    }
}

/// By squaring, since the system's `pow` differs between machines.
fn power(base: f64, exponent: u64) -> f64 {
    let bits = (0..u64::BITS - exponent.leading_zeros()).rev();
    bits.fold(1.0, |power, bit| power * power * if exponent >> bit & 1 == 1 { base } else { 1.0 })
}

#[derive(Clone, Copy)]
pub(super) struct Rule<W> {
    method: Method,
    rate: W,
    eps: W,
    /// How much of its two averages Adam keeps, and how much it takes from the gradient.
    keeps: [W; 2],
    takes: [W; 2],
}

impl<W: Real> Rule<W> {
    #[inline(always)]
    pub(super) fn update<S: Simd, T: Float<Wide = W>>(self, rows: Block<'_, '_, S, T, W>) {
        let Self { method, rate, eps, keeps, takes } = self;
        match method {
            Method::Sgd | Method::RowwiseAdagrad => rows.for_each(
                #[inline(always)]
                |row, state, update| {
                    let mut rate = rate;
                    if let [squares] = state {
                        prefetch_far(update.later.1);
                        *squares =
                            *squares + sum_of_squares(update.gradient) / cast(row.len() as i64);
                        // The quotient of two options may overflow, and times zero be NaN.
                        rate = (rate / (squares.square_root() + eps)).least(cast(f32::MAX));
                    }
                    update.run(
                        row,
                        [],
                        #[inline(always)]
                        |g, []| (rate * g, []),
                    );
                },
            ),
            Method::Adagrad => rows.for_each(
                #[inline(always)]
                |row, state, update| {
                    update.run(
                        row,
                        [state],
                        #[inline(always)]
                        |g, [squares]| {
                            let squares = squares + g * g;
                            (rate * (g / (squares.square_root() + eps)), [squares])
                        },
                    );
                },
            ),
            Method::Adam => rows.for_each(
                #[inline(always)]
                |row, state, update| {
                    let (means, squares) = state.split_at_mut(row.len());
                    update.run(
                        row,
                        [means, squares],
                        #[inline(always)]
                        |g, [mean, square]| {
                            let (mean, square) = (
                                keeps[0] * mean + takes[0] * g,
                                keeps[1] * square + takes[1] * (g * g),
                            );
                            (rate * (mean / (square.square_root() + eps)), [mean, square])
                        },
                    );
                },
            ),
        }
    }
}

#[inline(always)]
fn sum_of_squares<W: Real>(gradient: Sum<'_, W>) -> W {
    sum_of_products(
        gradient.row,
        gradient.row,
        #[inline(always)]
        |value, _| gradient.scale(value) * gradient.scale(value),
    )
}
