//! When two answers to a workload count as the same.

mod draws;

use rayon::prelude::*;
use tensor_core::{AnyTensor, DType, Element, Int8Table, bf16, f16};

use crate::contender::{Answer, same_bits};
use crate::error::Result;
use crate::inputs::Inputs;

/// Covers adding a few hundred `f32` terms in another order.
pub(crate) const REORDERED_SUM: f64 = 2e-4;
/// Covers one rounding to `f16` that falls the other way.
pub(crate) const HALF_PRECISION: f64 = 1e-3;

/// How closely an answer must match the expected one.
#[derive(Clone, Copy, Debug)]
pub enum Agreement {
    /// Equal elements.
    Exact,
    /// Each element is within this tolerance, times one plus its size.
    Within(f64),
    /// Equal but for the rounding of their type, relative to an element's size plus the typical one.
    Rounded,
    /// Exact for us, who add in input order. A peer may add in another, and so is `Rounded`.
    InOrder,
    /// Equal values, at distinct indices of `x` that hold them. Peers break ties as they like.
    TopK,
    /// Distinct indices of `x` that hold the same values as the expected ones.
    Positions,
    /// Close scores, for distinct rows of `table` that have them.
    Search,
    /// Random positions that could have been drawn, and that are on average about as likely.
    Drawn,
}

impl Agreement {
    /// What is asked of a peer, where this is asked of us.
    pub fn for_peers(self) -> Self {
        if let Self::InOrder = self { Self::Rounded } else { self }
    }

    /// Fails with the first difference that matters.
    pub fn check(self, inputs: &Inputs, expected: &Answer, given: &Answer) -> Result<()> {
        let shapes = |answer: &Answer| Vec::from_iter(answer.iter().map(|x| x.shape().to_vec()));
        let (wanted, found) = (shapes(expected), shapes(given));
        if wanted != found {
            return Err(format!("the shapes are {found:?}, not {wanted:?}").into());
        }
        if same_bits(expected, given) {
            return Ok(());
        }
        let mut pairs = expected.iter().zip(given);
        match self {
            Self::Exact | Self::InOrder => pairs.try_for_each(|(a, b)| equal(a, b)),
            Self::Within(tolerance) => pairs.try_for_each(|(a, b)| close(a, b, tolerance, 1.0)),
            Self::Rounded => pairs.try_for_each(|(a, b)| rounded(a, b)),
            Self::TopK | Self::Positions => {
                if let Self::TopK = self {
                    equal(&expected[0], &given[0])?;
                }
                let x = inputs.any("x")?;
                let (len, at) = (x.shape()[1], reader(x)?);
                check_indices(expected, given, len, 0.0, &|row, index| at(row * len + index))
            }
            Self::Drawn => draws::check(inputs, expected, given),
            Self::Search => {
                close(&expected[0], &given[0], REORDERED_SUM, 1.0)?;
                let rows = inputs.any("table")?.shape()[0];
                check_indices(expected, given, rows, 2.0 * REORDERED_SUM, &scorer(inputs)?)
            }
        }
    }
}

/// A tensor's elements by their flat position. Answers are too large to convert for each peer.
type Reader<'a> = Box<dyn Fn(usize) -> f64 + Sync + 'a>;

fn reader(x: &AnyTensor) -> Result<Reader<'_>> {
    fn of<T: Element>(x: &AnyTensor) -> Result<Reader<'_>> {
        let elements = x.as_slice::<T>()?;
        Ok(Box::new(|n| elements[n].cast()))
    }
    match x.dtype() {
        DType::Bool => of::<bool>(x),
        DType::U8 => of::<u8>(x),
        DType::U32 => of::<u32>(x),
        DType::I32 => of::<i32>(x),
        DType::I64 => of::<i64>(x),
        DType::F16 => of::<f16>(x),
        DType::BF16 => of::<bf16>(x),
        DType::F32 => of::<f32>(x),
        DType::F64 => of::<f64>(x),
        other => Err(format!("no answer holds {other}").into()),
    }
}

fn len(x: &AnyTensor) -> usize {
    x.shape().iter().product()
}

fn same_type(expected: &AnyTensor, given: &AnyTensor) -> Result<()> {
    let (expected, given) = (expected.dtype(), given.dtype());
    // Libraries have their own types for row splits.
    match expected == given || !(expected.is_float() || given.is_float()) {
        true => Ok(()),
        false => Err(format!("the {given} elements are not the expected {expected}").into()),
    }
}

fn equal(expected: &AnyTensor, given: &AnyTensor) -> Result<()> {
    same_type(expected, given).and_then(|()| close(expected, given, 0.0, 0.0))
}

fn rounded(expected: &AnyTensor, given: &AnyTensor) -> Result<()> {
    /// How many elements tell the typical size.
    const SAMPLES: usize = 1 << 16;
    // The tolerance, and the size below which the type loses precision.
    let (tolerance, tiny) = match expected.dtype() {
        DType::F64 => (1e-10, 0.0),
        DType::F32 => (5e-4, 0.0),
        DType::F16 => (4.0 * f16::EPSILON.to_f64(), f16::MIN_POSITIVE.to_f64()),
        DType::BF16 => (4.0 * bf16::EPSILON.to_f64(), 0.0),
        _ => (0.0, 0.0),
    };
    let sizes = (0..len(expected)).step_by((len(expected) / SAMPLES) | 1).map(reader(expected)?);
    let sizes = Vec::from_iter(sizes.filter(|size| size.is_normal()).map(f64::abs));
    let typical = sizes.iter().sum::<f64>() / sizes.len().max(1) as f64;
    same_type(expected, given).and_then(|()| close(expected, given, tolerance, typical + tiny))
}

fn close(expected: &AnyTensor, given: &AnyTensor, tolerance: f64, floor: f64) -> Result<()> {
    let (a, b) = (reader(expected)?, reader(given)?);
    let differs = |&n: &usize| !near(a(n), b(n), tolerance, floor);
    let Some(n) = (0..len(expected)).into_par_iter().find_first(differs) else { return Ok(()) };
    Err(match expected.dtype() {
        DType::F32 => format!("element {n} is {}, not {}", b(n) as f32, a(n) as f32).into(),
        _ => format!("element {n} is {}, not {}", b(n), a(n)).into(),
    })
}

fn near(expected: f64, given: f64, tolerance: f64, floor: f64) -> bool {
    match expected.is_finite() {
        true => (expected - given).abs() <= tolerance * (floor + expected.abs()),
        false => expected == given || (expected.is_nan() && given.is_nan()),
    }
}

/// Holds the indices that end an answer, each below `limit`, to the values at the expected ones.
fn check_indices(
    expected: &Answer,
    given: &Answer,
    limit: usize,
    tolerance: f64,
    value_at: &dyn Fn(usize, usize) -> f64,
) -> Result<()> {
    let (expected, given) = (&expected[expected.len() - 1], &given[given.len() - 1]);
    let per_row = given.shape().get(1).copied().unwrap_or(1);
    let (wanted, found) = (reader(expected)?, reader(given)?);
    let mut last_seen_in = vec![usize::MAX; limit];
    for n in 0..len(given) {
        let (row, index, ours) = (n / per_row, found(n) as i64, wanted(n) as usize);
        let slot = usize::try_from(index).ok().filter(|&slot| slot < limit);
        if slot.is_some_and(|slot| std::mem::replace(&mut last_seen_in[slot], row) == row) {
            return Err(format!("row {row} gives index {index} twice").into());
        }
        let holds = |slot| near(value_at(row, ours), value_at(row, slot), tolerance, 1.0);
        if !slot.is_some_and(|slot| slot == ours || holds(slot)) {
            let value = value_at(row, ours);
            return Err(format!("index {index} of row {row} does not hold {value}").into());
        }
    }
    Ok(())
}

/// The score of a query and a row of the table, by the setting `metric`.
fn scorer(inputs: &Inputs) -> Result<impl Fn(usize, usize) -> f64> {
    let (table, queries) = (inputs.any("table")?, inputs.tensor::<f32>("queries")?);
    let metric = inputs.settings.word("metric").ok();
    let row = move |id: usize| {
        let row = table.slice_rows(id..=id)?;
        match row.dtype() {
            DType::U8 => Int8Table::from_packed(row.downcast()?)?.dequantize(),
            _ => row.cast::<f32>(),
        }
    };
    Ok(move |query, id| {
        let (Ok(query), Ok(row)) = (queries.row(query), row(id)) else { return f64::NAN };
        let sum = |term: fn(f64, f64) -> f64| -> f64 {
            query.iter().zip(row.iter()).map(|(&a, &b)| term(a.into(), b.into())).sum()
        };
        match metric {
            Some("l2") => sum(|a, b| (a - b) * (a - b)),
            Some("cosine") => sum(|a, b| a * b) / (sum(|a, _| a * a) * sum(|_, b| b * b)).sqrt(),
            _ => sum(|a, b| a * b),
        }
    })
}
