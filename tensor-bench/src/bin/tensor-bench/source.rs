//! The pipeline's table and ids: the user's files, or generated data in place of either.

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::RangedU64ValueParser;
use tensor_bench::random::{Random, row_splits};
use tensor_bench::{Context, Result};
use tensor_core::{AnyTensor, DType, Parallel, Sharded, Tensor};
use tensor_ragged::RaggedTensor;
use tensor_serde::{Load, Stored};

const SEED: u64 = 1;
const TABLE: [usize; 2] = [1_000_000, 64];
const BAGS: usize = 32_768;
const MEAN_BAG: f64 = 32.0;
/// The most rows of a table, or bags of ids, that are generated. Either takes 4 GiB.
const MOST_GENERATED_ROWS: usize = 1 << 24;
/// The most records. They take 190 MB as text.
const MOST_RECORDS: usize = 1 << 20;

/// Where the data comes from.
#[derive(Args, Debug)]
pub struct Source {
    /// An embedding table of floats, rows x width, as .tsr, NumPy or safetensors [default: generated]
    #[arg(long, value_name = "FILE")]
    table: Option<PathBuf>,
    /// The table's name, if its file holds several tensors
    #[arg(long, value_name = "NAME", requires = "table")]
    table_name: Option<String>,
    /// Bags of ids, ragged or as the rows of a matrix, in the same formats [default: generated]
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    /// The ids' name, if their file holds several tensors
    #[arg(long, value_name = "NAME", requires = "ids")]
    ids_name: Option<String>,
    /// How many bags, and records to train on, to generate
    #[arg(long, default_value_t = BAGS, conflicts_with = "ids", value_parser = up_to(MOST_GENERATED_ROWS))]
    bags: usize,
}

/// Parses a count from 1 to `most`.
pub fn up_to(most: usize) -> RangedU64ValueParser<usize> {
    (1..=most as u64).into()
}

impl Source {
    /// How many records to train on, unless there are files to serve from.
    pub fn records(&self) -> Option<usize> {
        (self.table.is_none() && self.ids.is_none()).then_some(self.bags.min(MOST_RECORDS))
    }

    /// A matrix with rows and columns, and at least one bag.
    pub fn load(&self) -> Result<(Tensor<f32>, RaggedTensor<i64>)> {
        let ids = self
            .ids
            .as_deref()
            .map(|path| into_bags(read(path, self.ids_name.as_deref())?).context(path.display()));
        let ids = ids.transpose()?;
        let mut random = Random::new(SEED);
        let table = match (&self.table, &ids) {
            (Some(path), _) => {
                let stored = read(path, self.table_name.as_deref())?;
                into_table(stored).context(path.display())?
            }
            (None, Some(ids)) => random.normal(&[rows_for(ids)?, TABLE[1]])?,
            (None, None) => random.normal(&TABLE)?,
        };
        let ids = ids.map_or_else(|| random_bags(&mut random, self.bags, table.shape()[0]), Ok)?;
        Ok((table, ids))
    }
}

fn read(path: &Path, name: Option<&str>) -> Result<Stored> {
    let load = name.map_or_else(Load::new, |name| Load::new().name(name));
    Ok(load.run(&Parallel::new(), path)?)
}

fn into_table(stored: Stored) -> Result<Tensor<f32>> {
    let floats = |table: &AnyTensor| -> Result<Tensor<f32>> {
        match table.dtype() {
            dtype if dtype.is_float() => Ok(table.cast()?),
            dtype => Err(format!("a table holds floats, but this holds {dtype}").into()),
        }
    };
    let table = match stored {
        Stored::Dense(table) => floats(&table)?,
        Stored::Sharded(table) => {
            let shards = table.shards().iter().map(floats).collect::<Result<Vec<_>>>()?;
            Sharded::from_shards(shards, table.partition())?.join()?
        }
        Stored::Int8(table) => table.dequantize()?,
        Stored::Int4(table) => table.dequantize()?,
        other => return Err(format!("a table is a matrix, but this is {}", other.kind()).into()),
    };
    match table.shape() {
        [_, _] if !table.is_empty() => Ok(table),
        shape => Err(format!("a table has rows and columns, but this has shape {shape:?}").into()),
    }
}

fn into_bags(stored: Stored) -> Result<RaggedTensor<i64>> {
    let (ids, splits) = match stored {
        Stored::Ragged(bags) => match (bags.nested_row_splits(), bags.flat_values().shape()) {
            ([splits], [_]) => (bags.flat_values().clone(), splits.clone()),
            _ => return Err("bags are lists of ids, but these lists hold further lists".into()),
        },
        Stored::Dense(ids) => {
            let (bags, width) = match *ids.shape() {
                [bags] => (bags, 1),
                [bags, width] => (bags, width),
                ref shape => {
                    return Err(
                        format!("ids have 1 or 2 axes, but these have shape {shape:?}").into()
                    );
                }
            };
            // A file can claim any number of empty rows. They get no splits, and are refused below.
            let splits = Tensor::from_fn([bags.min(bags * width) + 1], |bag| (bag * width) as i64)?;
            (ids.reshape([bags * width])?, splits)
        }
        other => {
            return Err(format!("ids are ragged or dense, but this is {}", other.kind()).into());
        }
    };
    if ids.shape() == [0] {
        return Err("it holds no ids".into());
    }
    Ok(RaggedTensor::from_row_splits(into_ids(&ids)?, splits)?)
}

fn into_ids(ids: &AnyTensor) -> Result<Tensor<i64>> {
    if ids.dtype().is_float() || ids.dtype() == DType::Bool {
        return Err(format!("ids are integers, but these are {}", ids.dtype()).into());
    }
    // These would wrap, and then be refused under a value that is not in the file.
    match ids.as_slice::<u64>().unwrap_or_default().iter().find(|&&id| i64::try_from(id).is_err()) {
        Some(id) => Err(format!("id {id} is beyond any table").into()),
        None => Ok(ids.cast()?),
    }
}

fn rows_for(bags: &RaggedTensor<i64>) -> Result<usize> {
    let largest = bags.flat_values().as_slice().iter().copied().fold(0, i64::max);
    match usize::try_from(largest) {
        Ok(largest @ ..MOST_GENERATED_ROWS) => Ok(largest + 1),
        _ => Err(format!(
            "id {largest} is beyond the {MOST_GENERATED_ROWS} rows that a generated table may have; \
             give one with --table"
        )
        .into()),
    }
}

fn random_bags(random: &mut Random, bags: usize, rows: usize) -> Result<RaggedTensor<i64>> {
    let (splits, ids) = row_splits(&random.lengths(bags, MEAN_BAG)?)?;
    Ok(RaggedTensor::from_row_splits(random.uniform(&[ids], rows)?, splits)?)
}
