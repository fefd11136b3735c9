//! When two random answers to a workload count as draws from the same distribution.

use std::collections::HashSet;

use super::{equal, len, reader};
use crate::contender::Answer;
use crate::error::Result;
use crate::inputs::Inputs;

/// How many standard errors apart the means may be.
const DEVIATIONS: f64 = 6.0;
/// The spread of fewer draws than this says too little.
const LEAST_DRAWS: usize = 30;

/// An answer is a row of positions for each row of the input, as a matrix or with splits.
pub(super) fn check(inputs: &Inputs, expected: &Answer, given: &Answer) -> Result<()> {
    expected[1..].iter().zip(&given[1..]).try_for_each(|(a, b)| equal(a, b))?;
    let [ours, theirs] = [likelihoods(inputs, expected)?, likelihoods(inputs, given)?];
    let count = ours.len() as f64;
    let [(a, a_spread), (b, b_spread)] = [&ours, &theirs].map(|all| {
        let mean = all.iter().sum::<f64>() / count;
        (mean, all.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / count)
    });
    match ours.len() < LEAST_DRAWS
        || (a - b).abs() <= DEVIATIONS * ((a_spread + b_spread) / count).sqrt()
    {
        true => Ok(()),
        false => Err(format!("the draws have a mean of {b}, not {a}").into()),
    }
}

/// For each draw, its logit or the logarithm of its weight. Under even chances, its place in the row.
fn likelihoods(inputs: &Inputs, answer: &Answer) -> Result<Vec<f64>> {
    let (rows, drawn) = (inputs.count("rows")?, reader(&answer[0])?);
    let (splits, even) = (answer.get(1).map(reader).transpose()?, len(&answer[0]) / rows);
    let start = |row: usize| splits.as_ref().map_or(row * even, |splits| splits(row) as usize);
    let (weights, logits) = (inputs.any("weights").ok(), inputs.any("logits").ok());
    let chances = weights.or(logits).map(|x| reader(x).map(|at| (at, len(x)))).transpose()?;
    let (length, lengths) = (inputs.count("length").ok(), inputs.tensor::<i64>("row_splits").ok());
    let is_distinct =
        matches!(inputs.settings.word("operation")?, "multinomial_distinct" | "sample_within");
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for row in 0..rows {
        let length =
            length.or(lengths.as_ref().map(|ends| (ends[[row + 1]] - ends[[row]]) as usize));
        let length = length.ok_or("the rows have no length")?;
        seen.clear();
        for position in (start(row)..start(row + 1)).map(&drawn) {
            if !(0.0..length as f64).contains(&position)
                || is_distinct && !seen.insert(position as usize)
            {
                return Err(format!("row {row} cannot give position {position} there").into());
            }
            all.push(match &chances {
                None => position / length as f64,
                // One list of weights may serve all rows.
                Some((at, len)) => at((row * length + position as usize) % len),
            });
        }
    }
    Ok(if weights.is_some() { all.into_iter().map(f64::ln).collect() } else { all })
}
