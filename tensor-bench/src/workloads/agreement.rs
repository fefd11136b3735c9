//! When two answers to a workload count as the same.

use std::collections::HashSet;

use tensor_core::AnyTensor;

use crate::contender::Answer;
use crate::error::Result;
use crate::inputs::Inputs;

/// Covers adding a few hundred `f32` terms in another order.
pub(super) const REORDERED_SUM: f32 = 2e-4;
/// Covers one rounding to `f16` that falls the other way.
pub(super) const HALF_PRECISION: f32 = 1e-3;

/// How closely an answer must match the expected one.
#[derive(Clone, Copy, Debug)]
pub enum Agreement {
    /// Equal elements.
    Exact,
    /// Each element is within this tolerance, times one plus its size.
    Within(f32),
    /// Equal values, at distinct indices of `x` that hold them. Peers break ties as they like.
    TopK,
    /// Close scores, for distinct rows of `table` that have them.
    Search,
}

impl Agreement {
    /// Fails with the first difference that matters.
    pub fn check(self, inputs: &Inputs, expected: &Answer, given: &Answer) -> Result<()> {
        let shapes = |answer: &Answer| Vec::from_iter(answer.iter().map(|x| x.shape().to_vec()));
        let (wanted, found) = (shapes(expected), shapes(given));
        if wanted != found {
            return Err(format!("the shapes are {found:?}, not {wanted:?}").into());
        }
        let mut pairs = expected.iter().zip(given);
        match self {
            Self::Exact => pairs.try_for_each(|(expected, given)| equal(expected, given)),
            Self::Within(tolerance) => pairs.try_for_each(|(a, b)| close(a, b, tolerance)),
            Self::TopK => {
                equal(&expected[0], &given[0])?;
                let x = inputs.tensor::<f32>("x")?;
                check_indices(given, 0.0, |row, index| x.get([row, index]).copied())
            }
            Self::Search => {
                close(&expected[0], &given[0], REORDERED_SUM)?;
                let [table, queries] = [inputs.tensor::<f32>("table")?, inputs.tensor("queries")?];
                check_indices(given, REORDERED_SUM, |query, id| {
                    let pairs = queries.row(query).ok()?.iter().zip(table.row(id).ok()?);
                    Some(pairs.map(|(a, b)| a * b).sum())
                })
            }
        }
    }
}

fn equal(expected: &AnyTensor, given: &AnyTensor) -> Result<()> {
    if expected == given {
        return Ok(());
    }
    close(expected, given, 0.0)?;
    Err(format!("the {} elements are not the expected {}", given.dtype(), expected.dtype()).into())
}

fn close(expected: &AnyTensor, given: &AnyTensor, tolerance: f32) -> Result<()> {
    let (expected, given) = (expected.cast::<f32>()?, given.cast::<f32>()?);
    let (expected, given) = (expected.as_slice(), given.as_slice());
    match expected.iter().zip(given).position(|(&a, &b)| !near(a, b, tolerance)) {
        Some(n) => Err(format!("element {n} is {}, not {}", given[n], expected[n]).into()),
        None => Ok(()),
    }
}

fn near(expected: f32, given: f32, tolerance: f32) -> bool {
    (expected - given).abs() <= tolerance * (1.0 + expected.abs())
}

/// Holds the indices of a (values, indices) answer to its values.
fn check_indices(
    answer: &Answer,
    tolerance: f32,
    value_at: impl Fn(usize, usize) -> Option<f32>,
) -> Result<()> {
    let (values, indices) = (answer[0].cast::<f32>()?, answer[1].cast::<i64>()?);
    let mut seen = HashSet::new();
    for (row, (values, indices)) in values.rows().zip(indices.rows()).enumerate() {
        seen.clear();
        for (&value, &index) in values.iter().zip(indices) {
            if !seen.insert(index) {
                return Err(format!("row {row} gives index {index} twice").into());
            }
            if !value_at(row, index as usize).is_some_and(|held| near(held, value, tolerance)) {
                return Err(format!("index {index} of row {row} does not hold {value}").into());
            }
        }
    }
    Ok(())
}
