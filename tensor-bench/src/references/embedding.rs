//! Lookups and bags, in one unsharded table.

use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;
use tensor_core::{Element, Tensor, f16};

use crate::contender::Call;
use crate::error::Result;
use crate::inputs::Inputs;

/// A packed int8 row ends with an `f32` scale and an `f32` bias.
const INT8_TRAILER: usize = 8;

fn copy_rows(table: &Tensor<f32>, ids: &[i64], out: &mut [f32]) {
    let (width, table) = (table.shape()[1], table.as_slice());
    out.par_chunks_mut(width).zip(ids).for_each(|(row, &id)| {
        row.copy_from_slice(&table[id as usize * width..][..width]);
    });
}

pub(crate) fn lookup_into(inputs: &Inputs) -> Result<Call> {
    let (table, ids) = (inputs.tensor::<f32>("table")?, inputs.tensor::<i64>("ids")?);
    Ok(Call::reusing(Tensor::zeros([ids.len(), table.shape()[1]])?, move |out| {
        copy_rows(&table, ids.as_slice(), out.as_mut_slice()?);
        Ok(())
    }))
}

pub(crate) fn lookup(inputs: &Inputs) -> Result<Call> {
    let (table, ids) = (inputs.tensor::<f32>("table")?, inputs.tensor::<i64>("ids")?);
    Ok(Call::fresh(move || {
        let mut out = vec![0.0; ids.len() * table.shape()[1]];
        copy_rows(&table, ids.as_slice(), &mut out);
        Ok(Tensor::from_vec(out, [ids.len(), table.shape()[1]])?)
    }))
}

/// Calls `pool` with each bag's rows, a row of `f32` to work in, and the bag's zeroed output.
fn bags<T: Element, Out: Element>(
    inputs: &Inputs,
    trailer: usize,
    pool: impl Fn(Bag<'_, T>, &mut Vec<f32>, &mut [Out]) + Sync + 'static,
) -> Result<Call> {
    let (table, bags) = (inputs.tensor::<T>("table")?, inputs.ragged::<i64>("ids")?);
    Ok(Call::fresh(move || {
        let (stride, table, ids) =
            (table.shape()[1], table.as_slice(), bags.flat_values().as_slice());
        let width = stride - trailer;
        let mut out = vec![Out::default(); bags.nrows() * width];
        let pieces = out.par_chunks_mut(width).zip(bags.row_splits().par_windows(2));
        pieces.for_each_init(Vec::new, |scratch, (out, ends)| {
            let ids = &ids[ends[0] as usize..ends[1] as usize];
            pool(Bag { table, stride, ids }, scratch, out);
        });
        Ok(Tensor::from_vec(out, [bags.nrows(), width])?)
    }))
}

struct Bag<'a, T> {
    table: &'a [T],
    stride: usize,
    ids: &'a [i64],
}

impl<T> Bag<'_, T> {
    fn rows(&self) -> impl Iterator<Item = &[T]> {
        self.ids.iter().map(|&id| &self.table[id as usize * self.stride..][..self.stride])
    }
}

fn add(sums: &mut [f32], row: &[f32]) {
    sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
}

pub(crate) fn bag(inputs: &Inputs) -> Result<Call> {
    bags(inputs, 0, |bag, _, out| bag.rows().for_each(|row| add(out, row)))
}

pub(crate) fn bag_f16(inputs: &Inputs) -> Result<Call> {
    bags::<f16, f16>(inputs, 0, |bag, scratch, out| {
        scratch.clear();
        scratch.resize(2 * out.len(), 0.0);
        let (sums, widened) = scratch.split_at_mut(out.len());
        for row in bag.rows() {
            row.convert_to_f32_slice(widened);
            add(sums, widened);
        }
        out.convert_from_f32_slice(sums);
    })
}

pub(crate) fn bag_int8(inputs: &Inputs) -> Result<Call> {
    bags::<u8, f32>(inputs, INT8_TRAILER, |bag, _, out| {
        for row in bag.rows() {
            let (codes, trailer) = row.split_at(out.len());
            let [scale, bias] = [0, 1].map(|n| f32::from_le_bytes(trailer.as_chunks().0[n]));
            for (sum, &code) in out.iter_mut().zip(codes) {
                *sum += f32::from(code) * scale + bias;
            }
        }
    })
}
