//! The tensors that a workload's settings describe. `docs/performance.md` defines the words.

use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use tensor_core::{AnyTensor, Int8Table, Tensor, bf16, f16};

use crate::error::Result;
use crate::inputs::Inputs;
use crate::random::{Random, row_splits};
use crate::settings::Settings;

/// Integer values are uniform within this distance of zero.
const INTEGERS: i32 = 1_000_000;

enum Spread {
    Uniform,
    Zipf(f64),
    Sorted,
}

/// The source of one workload's tensors.
pub(super) struct Data<'a> {
    pub(super) settings: &'a Settings,
    pub(super) random: Random,
    shuffler: SmallRng,
}

impl<'a> Data<'a> {
    pub(super) fn new(settings: &'a Settings, seed: u64) -> Self {
        Self { settings, random: Random::new(seed), shuffler: SmallRng::seed_from_u64(!seed) }
    }

    /// The settings, with no tensors yet.
    pub(super) fn inputs(&self) -> Inputs {
        Inputs::new(self.settings.clone())
    }

    pub(super) fn count(&self, name: &str) -> Result<usize> {
        self.settings.get(name)
    }

    /// Values of the workload's `type`. Those of type `int8` are packed rows.
    pub(super) fn values(&mut self, shape: &[usize]) -> Result<AnyTensor> {
        let integer = |rng: &mut SmallRng| rng.random_range(-INTEGERS..=INTEGERS);
        Ok(match self.settings.word("type")? {
            "i32" => self.random.sample(shape, integer)?.into(),
            "i64" => self.random.sample(shape, |rng| i64::from(integer(rng)))?.into(),
            "int8" => {
                Int8Table::quantize(self.random.normal(shape)?)?.packed().shards()[0].clone().into()
            }
            _ => {
                let normal = self.random.normal(shape)?;
                self.floats(normal)?
            }
        })
    }

    /// Values from 0.5 to 1.5, for weights and divisors.
    pub(super) fn factors(&mut self, shape: &[usize]) -> Result<AnyTensor> {
        let factors = self.random.sample(shape, |rng| rng.random_range(0.5..1.5))?;
        self.floats(factors)
    }

    /// `x` in the float type that goes with the workload's `type`.
    pub(super) fn floats(&self, x: Tensor<f32>) -> Result<AnyTensor> {
        Ok(match self.settings.word("type")? {
            "f16" => x.cast::<f16>()?.into(),
            "bf16" => x.cast::<bf16>()?.into(),
            "f64" => x.cast::<f64>()?.into(),
            "f32" | "int8" => x.into(),
            other => return Err(format!("the type cannot be `{other}`").into()),
        })
    }

    /// Each element is true with the probability `kept`.
    pub(super) fn mask(&mut self, shape: &[usize]) -> Result<Tensor<bool>> {
        let percent: u32 = self.settings.get("kept")?;
        self.random.sample(shape, |rng| rng.random_range(0..100) < percent)
    }

    fn spread(&self, name: &str) -> Result<Spread> {
        match self.settings.word(name)? {
            "uniform" => Ok(Spread::Uniform),
            "sorted" => Ok(Spread::Sorted),
            other => match other.strip_prefix("zipf:").map(str::parse) {
                Some(Ok(exponent)) => Ok(Spread::Zipf(exponent)),
                _ => Err(format!("{name} cannot be `{other}`").into()),
            },
        }
    }

    /// `count` ids below `limit`, spread as `ids` says. Sorted ones ascend within each `run`.
    pub(super) fn positions(
        &mut self,
        count: usize,
        limit: usize,
        run: usize,
    ) -> Result<Tensor<i64>> {
        let spread = self.spread("ids")?;
        if let Spread::Zipf(exponent) = spread {
            return self.random.zipf(count, limit, exponent);
        }
        let mut ids = self.random.uniform(&[count], limit)?;
        if let Spread::Sorted = spread {
            ids.as_mut_slice()?.par_chunks_mut(run.max(1)).for_each(<[i64]>::sort_unstable);
        }
        Ok(ids)
    }

    /// `ids` in the workload's `index` type.
    pub(super) fn index(&self, ids: Tensor<i64>) -> Result<AnyTensor> {
        let narrow = self.settings.choice("index", &[("i32", true), ("i64", false)])?;
        Ok(if narrow { ids.cast::<i32>()?.into() } else { ids.into() })
    }

    /// A list of ids below `limit`.
    pub(super) fn ids(&mut self, count: usize, limit: usize) -> Result<AnyTensor> {
        let ids = self.positions(count, limit, count)?;
        self.index(ids)
    }

    /// An index of `shape` that points along `axis`, which has `limit` places.
    pub(super) fn ids_along(
        &mut self,
        shape: &[usize],
        axis: usize,
        limit: usize,
    ) -> Result<AnyTensor> {
        let ids = self.positions(shape.iter().product(), limit, shape[axis..].iter().product())?;
        self.index(ids.reshape(shape)?)
    }

    /// `count` rows of coordinates in `shape`, whose flat positions are spread as ids are.
    pub(super) fn coordinates(&mut self, count: usize, shape: &[usize]) -> Result<AnyTensor> {
        let flat = self.positions(count, shape.iter().product(), count)?;
        let mut coordinates = Tensor::zeros([count, shape.len()])?;
        let rows = coordinates.as_mut_slice()?.par_chunks_mut(shape.len());
        rows.zip(flat.as_slice()).for_each(|(row, &(mut rest))| {
            for (coordinate, &len) in row.iter_mut().zip(shape).rev() {
                (*coordinate, rest) = (rest % len as i64, rest / len as i64);
            }
        });
        self.index(coordinates)
    }

    /// `rows` lengths of about the `mean`, spread as `lengths` says.
    pub(super) fn lengths(&mut self, rows: usize) -> Result<Vec<i64>> {
        let (mean, spread) = (self.count("mean")?, self.spread("lengths")?);
        if let Spread::Zipf(exponent) = spread {
            let shares = Vec::from_iter((1..=rows).map(|rank| (rank as f64).powf(-exponent)));
            let scale = (rows * mean) as f64 / shares.iter().sum::<f64>();
            let round = |share: &f64| (share * scale + self.shuffler.random::<f64>()) as i64;
            let mut lengths = Vec::from_iter(shares.iter().map(round));
            self.shuffle(&mut lengths);
            return Ok(lengths);
        }
        let mut lengths = self.random.uniform(&[rows], 2 * mean + 1)?.into_vec();
        // Pairs add up to twice the mean, so that even a few rows hold as much as was planned.
        lengths.iter_mut().take(rows % 2).for_each(|odd| *odd = mean as i64);
        lengths.rchunks_exact_mut(2).for_each(|pair| pair[1] = 2 * mean as i64 - pair[0]);
        match spread {
            Spread::Sorted => lengths.sort_unstable(),
            _ => self.shuffle(&mut lengths),
        }
        Ok(lengths)
    }

    /// The splits of `rows` such lengths, and the number of values that they hold.
    pub(super) fn row_splits(&mut self, rows: usize) -> Result<(Tensor<i64>, usize)> {
        row_splits(&self.lengths(rows)?)
    }

    pub(super) fn shuffle(&mut self, numbers: &mut [i64]) {
        numbers.shuffle(&mut self.shuffler);
    }
}
