//! The inputs of each kind of workload, at any size.
//!
//! Values are standard normal `f32`, indices are uniform `i64`, and row lengths are geometric.

use rayon::prelude::*;
use tensor_core::Int8Table;

use crate::error::Result;
use crate::inputs::Inputs;
use crate::random::{Random, row_splits};

const SEED: u64 = 1;
const MEAN_BAG: f64 = 32.0;
/// About how unevenly words are used.
const ZIPF_EXPONENT: f64 = 1.1;

/// `ids` ids in a table of the given shape.
pub(crate) fn lookup(ids: usize, table: [usize; 2]) -> Result<Inputs> {
    let mut random = Random::new(SEED);
    Ok(Inputs::default()
        .with("table", random.normal(&table)?)
        .with("ids", random.uniform(&[ids], table[0])?))
}

/// `count` bags of ids.
pub(crate) fn bags(count: usize, table: [usize; 2]) -> Result<Inputs> {
    let (splits, ids) = row_splits(&Random::new(SEED + 1).lengths(count, MEAN_BAG)?)?;
    Ok(lookup(ids, table)?.with("row_splits", splits))
}

/// The same bags, with a few ids far more common than the rest.
pub(crate) fn with_zipf_ids(inputs: Inputs) -> Result<Inputs> {
    let (count, rows) = (inputs.any("ids")?.shape()[0], inputs.any("table")?.shape()[0]);
    Ok(inputs.with("ids", Random::new(SEED + 2).zipf(count, rows, ZIPF_EXPONENT)?))
}

/// The same table as packed int8 rows.
pub(crate) fn quantized(inputs: Inputs) -> Result<Inputs> {
    let table = Int8Table::quantize(inputs.tensor::<f32>("table")?)?;
    Ok(inputs.with("table", table.packed().shards()[0].clone()))
}

/// Along the rows of a matrix.
pub(crate) fn top_k(shape: [usize; 2], k: usize) -> Result<Inputs> {
    Ok(dense(&shape)?.with_count("k", k).with_count("axis", 1))
}

/// Changes one row in place.
pub(crate) type Reorder = fn(&mut [f32]);

/// The same inputs, after `change` has been applied to each row of `x`.
pub(crate) fn with_rows(inputs: Inputs, change: Reorder) -> Result<Inputs> {
    let mut x = inputs.copy::<f32>("x")?;
    let width = x.shape()[1];
    x.as_mut_slice()?.par_chunks_mut(width).for_each(change);
    Ok(inputs.with("x", x))
}

pub(crate) fn ascending(row: &mut [f32]) {
    row.sort_unstable_by(f32::total_cmp);
}

/// An index and a source of one shape.
pub(crate) fn scatter(destination: &[usize], source: &[usize], axis: usize) -> Result<Inputs> {
    let mut random = Random::new(SEED);
    Ok(Inputs::default()
        .with("destination", random.normal(destination)?)
        .with("index", random.uniform(source, destination[axis])?)
        .with("source", random.normal(source)?)
        .with_count("axis", axis))
}

/// `updates` whole rows.
pub(crate) fn scatter_rows(updates: usize, destination: [usize; 2]) -> Result<Inputs> {
    let mut random = Random::new(SEED);
    Ok(Inputs::default()
        .with("destination", random.normal(&destination)?)
        .with("index", random.uniform(&[updates], destination[0])?)
        .with("source", random.normal(&[updates, destination[1]])?))
}

/// `pairs` coordinates in a square matrix.
pub(crate) fn gather_nd(pairs: usize, side: usize) -> Result<Inputs> {
    let mut random = Random::new(SEED);
    Ok(Inputs::default()
        .with("x", random.normal(&[side, side])?)
        .with("index", random.uniform(&[pairs, 2], side)?))
}

pub(crate) fn ragged(rows: usize, mean: f64) -> Result<Inputs> {
    ragged_of(&Random::new(SEED + 1).lengths(rows, mean)?)
}

/// Short rows, and a long one a third of the way through.
pub(crate) fn skewed(rows: usize, mean: f64, longest: usize) -> Result<Inputs> {
    let mut lengths = Random::new(SEED + 1).lengths(rows, mean)?;
    lengths.insert(rows / 3, longest as i64);
    ragged_of(&lengths)
}

fn ragged_of(lengths: &[i64]) -> Result<Inputs> {
    let (splits, values) = row_splits(lengths)?;
    let values = Random::new(SEED).normal(&[values])?;
    Ok(Inputs::default().with("values", values).with("row_splits", splits))
}

/// The same ragged rows, and `count` of their numbers.
pub(crate) fn with_picks(inputs: Inputs, count: usize) -> Result<Inputs> {
    let rows = inputs.any("row_splits")?.shape()[0] - 1;
    Ok(inputs.with("rows", Random::new(SEED + 2).uniform(&[count], rows)?))
}

pub(crate) fn search(queries: usize, table: [usize; 2], k: usize) -> Result<Inputs> {
    let mut random = Random::new(SEED);
    Ok(Inputs::default()
        .with("table", random.normal(&table)?)
        .with("queries", random.normal(&[queries, table[1]])?)
        .with_count("k", k))
}

pub(crate) fn dense(shape: &[usize]) -> Result<Inputs> {
    Ok(Inputs::default().with("x", Random::new(SEED).normal(shape)?))
}
