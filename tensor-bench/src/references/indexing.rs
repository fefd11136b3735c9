//! Scatter and gather. Updates are applied in input order, as ours are, so the bits must match.

use rayon::prelude::*;
use tensor_core::Tensor;

use crate::contender::Call;
use crate::error::Result;
use crate::inputs::Inputs;

/// Adds along either axis of a matrix, or along a vector.
pub(crate) fn scatter(inputs: &Inputs) -> Result<Call> {
    let (index, source) = (inputs.tensor::<i64>("index")?, inputs.tensor::<f32>("source")?);
    let axis = inputs.count("axis")?;
    Ok(Call::reusing(inputs.copy::<f32>("destination")?, move |destination| {
        let (shape, index, source) = (index.shape(), index.as_slice(), source.as_slice());
        let out = destination.as_mut_slice()?;
        match (shape, axis) {
            (&[_, width], 0) => {
                for (index, source) in index.chunks(width).zip(source.chunks(width)) {
                    for (column, (&row, value)) in index.iter().zip(source).enumerate() {
                        out[row as usize * width + column] += value;
                    }
                }
            }
            (&[rows, width], _) => {
                let updates = index.par_chunks(width).zip(source.par_chunks(width));
                let rows = out.par_chunks_mut(out.len() / rows).zip(updates);
                rows.for_each(|(out, (index, source))| add_at(out, index, source));
            }
            _ => add_at(out, index, source),
        }
        Ok(())
    }))
}

fn add_at(out: &mut [f32], index: &[i64], source: &[f32]) {
    index.iter().zip(source).for_each(|(&slot, value)| out[slot as usize] += value);
}

/// Each thread owns a range of the destination's rows, and skips the updates to others.
fn scatter_rows(
    inputs: &Inputs,
    combine: impl Fn(f32, f32) -> f32 + Sync + 'static,
) -> Result<Call> {
    let (index, source) = (inputs.tensor::<i64>("index")?, inputs.tensor::<f32>("source")?);
    Ok(Call::reusing(inputs.copy::<f32>("destination")?, move |destination| {
        let share = destination.shape()[0].div_ceil(rayon::current_num_threads());
        let width = source.shape()[1];
        let shares = destination.as_mut_slice()?.par_chunks_mut(share * width);
        shares.enumerate().for_each(|(thread, out)| {
            for (&row, update) in index.as_slice().iter().zip(source.as_slice().chunks(width)) {
                let row = (row as usize).wrapping_sub(thread * share);
                if row < share {
                    for (cell, &value) in out[row * width..][..width].iter_mut().zip(update) {
                        *cell = combine(*cell, value);
                    }
                }
            }
        });
        Ok(())
    }))
}

pub(crate) fn scatter_rows_add(inputs: &Inputs) -> Result<Call> {
    scatter_rows(inputs, |cell, value| cell + value)
}

pub(crate) fn scatter_rows_max(inputs: &Inputs) -> Result<Call> {
    scatter_rows(inputs, f32::max)
}

pub(crate) fn gather_nd(inputs: &Inputs) -> Result<Call> {
    let (x, index) = (inputs.tensor::<f32>("x")?, inputs.tensor::<i64>("index")?);
    Ok(Call::fresh(move || {
        let (width, x) = (x.shape()[1], x.as_slice());
        let pairs = index.as_slice().as_chunks().0.par_iter();
        let picked = pairs.map(|&[row, column]| x[row as usize * width + column as usize]);
        Ok(Tensor::from(picked.collect::<Vec<_>>()))
    }))
}
