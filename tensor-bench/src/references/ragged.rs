//! Ragged rows as values and row splits.

use rayon::prelude::*;
use tensor_core::Tensor;
use tensor_ragged::RaggedTensor;

use crate::contender::Call;
use crate::error::Result;
use crate::inputs::Inputs;

/// How many gathered rows one task copies.
const ROWS_A_TASK: usize = 4096;

fn rows(x: &RaggedTensor<f32>) -> impl IndexedParallelIterator<Item = &[f32]> {
    let values = x.flat_values().as_slice();
    x.row_splits().par_windows(2).map(|ends| &values[ends[0] as usize..ends[1] as usize])
}

/// In `f64`, as the reference for rows so long that adding in `f32` drifts.
pub(crate) fn precise_sum(inputs: &Inputs) -> Result<Call> {
    let x = inputs.ragged("values")?;
    let sum = |row: &[f32]| row.iter().copied().map(f64::from).sum::<f64>() as f32;
    Ok(Call::fresh(move || Ok(rows(&x).map(sum).collect::<Vec<_>>().into())))
}

pub(crate) fn pad(inputs: &Inputs) -> Result<Call> {
    let (x, width) = (inputs.ragged("values")?, inputs.count("length")?);
    Ok(Call::fresh(move || {
        let mut out = vec![0.0; x.nrows() * width];
        out.par_chunks_mut(width).zip(rows(&x)).for_each(|(out, row)| {
            let kept = row.len().min(width);
            out[..kept].copy_from_slice(&row[..kept]);
        });
        Ok(Tensor::from_vec(out, [x.nrows(), width])?)
    }))
}

pub(crate) fn gather(inputs: &Inputs) -> Result<Call> {
    let (x, picks) = (inputs.ragged::<f32>("values")?, inputs.tensor::<i64>("rows")?);
    let call =
        move || Ok(gather_rows(x.flat_values().as_slice(), x.row_splits(), picks.as_slice()));
    Ok(Call::new(call, |(values, splits)| {
        Ok(vec![Tensor::from(values).into(), Tensor::from(splits).into()])
    }))
}

fn gather_rows(values: &[f32], splits: &[i64], picks: &[i64]) -> (Vec<f32>, Vec<i64>) {
    let row = |&pick: &i64| splits[pick as usize] as usize..splits[pick as usize + 1] as usize;
    let mut out_splits = Vec::with_capacity(picks.len() + 1);
    let mut total = 0;
    out_splits.push(0);
    for pick in picks {
        total += row(pick).len();
        out_splits.push(total as i64);
    }

    let mut out = vec![0.0; total];
    let mut rest = &mut out[..];
    rayon::scope(|scope| {
        for (task, picks) in picks.chunks(ROWS_A_TASK).enumerate() {
            let ends = &out_splits[task * ROWS_A_TASK..];
            let len = (ends[picks.len()] - ends[0]) as usize;
            let out = rest.split_off_mut(..len).expect("the splits add up to the total");
            scope.spawn(move |_| {
                for (row, start) in picks.iter().map(row).zip(ends) {
                    out[(start - ends[0]) as usize..][..row.len()].copy_from_slice(&values[row]);
                }
            });
        }
    });
    (out, out_splits)
}

/// The rows as they are: what a file must give back.
pub(crate) fn unchanged(inputs: &Inputs) -> Result<Call> {
    let answer = vec![inputs.any("values")?.clone(), inputs.any("row_splits")?.clone()];
    Ok(Call::new(move || Ok(answer.clone()), Ok))
}
