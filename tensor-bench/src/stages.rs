//! Running one step on two backends, timed and compared.

use std::fmt::Display;
use std::time::Instant;

use tensor_core::Backend;

use crate::contender::{Answer, same_bits};
use crate::error::Result;
use crate::table::{Column, Table};
use crate::timing::{format_time, median, milliseconds};

/// The median of three passes over the first call, which alone pays for faulting in memory.
const REPEATS: usize = 3;

/// The time that each stage has taken so far, on a sequential and on a parallel backend.
pub struct Stages<'a> {
    backends: [&'a dyn Backend; 2],
    times: Vec<(&'static str, [f64; 2])>,
}

impl<'a> Stages<'a> {
    /// No stage has run yet.
    pub fn new(sequential: &'a dyn Backend, parallel: &'a dyn Backend) -> Self {
        Self { backends: [sequential, parallel], times: Vec::new() }
    }

    /// Runs `step` on both backends, adds its times to the stage `name`, and returns its result.
    ///
    /// # Errors
    ///
    /// If the step fails, or what `read` finds in its results differs by a bit.
    pub fn run<T>(
        &mut self,
        name: &'static str,
        step: impl Fn(&dyn Backend) -> Result<T>,
        read: impl Fn(&T) -> Result<Answer>,
    ) -> Result<T> {
        let mut samples = [Vec::new(), Vec::new()];
        let mut first = None;
        for _ in 0..REPEATS {
            for (backend, samples) in self.backends.into_iter().zip(&mut samples) {
                let start = Instant::now();
                let result = step(backend)?;
                samples.push(milliseconds(start.elapsed()));
                let answer = read(&result)?;
                let (_, expected) = first.get_or_insert_with(|| (result, answer.clone()));
                if !same_bits(expected, &answer) {
                    return Err(
                        format!("the backends' results differ at the stage `{name}`").into()
                    );
                }
            }
        }
        self.add(name, samples.map(|mut samples| median(&mut samples)));
        Ok(first.expect("the step has run").0)
    }

    fn add(&mut self, name: &'static str, times: [f64; 2]) {
        match self.times.iter_mut().find(|(stage, _)| *stage == name) {
            Some((_, totals)) => *totals = [0, 1].map(|backend| totals[backend] + times[backend]),
            None => self.times.push((name, times)),
        }
    }

    /// Each stage's times, and their total.
    pub fn table(&self) -> impl Display {
        let numbers = ["Sequential", "Parallel", "Speed-up"].map(Column::number);
        let mut table = Table::new([Column::text("Stage", 0)].into_iter().chain(numbers));
        let total = [0, 1].map(|backend| self.times.iter().map(|(_, times)| times[backend]).sum());
        for (name, [sequential, parallel]) in self.times.iter().copied().chain([("total", total)]) {
            let speed_up = format!("{:.2}x", sequential / parallel);
            table.push([name.into(), format_time(sequential), format_time(parallel), speed_up]);
        }
        table
    }
}
