//! Reading every column of a click log: a CSV file, a Parquet file of `columns`, or a `folder` of such.
//!
//! The log has the row's number, and then `each` columns of counts, of scores and of keys. A negative
//! count is written as a null and read as 0, and a key is written as 8 hex digits.

use std::fmt::Write;
use std::fs;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use tensor_core::{Backend, DType, Tensor};
use tensor_ragged::StringTensor;
use tensor_serde::{Format, LoadRecords, Open, Records, Save, Saveable};

use crate::contender::{Answer, Call, SharedBackend, same_bits};
use crate::drawn::{cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;

pub(super) fn draw(dice: &mut Dice, format: &str) -> Cost {
    dice.note("operation", "load");
    dice.pick("order", &["whole", "batches", "shuffled"]);
    dice.spread("ids");
    let cells = 1 + 3 * dice.size("each", 1..=20);
    let rows = dice.log_uniform(1_000_000..=200_000_000).div_ceil(8 * cells);
    dice.size("distinct", 100..=1_000_000);
    dice.size("batch", 256..=16_384);
    if format == "folder" {
        dice.size("parts", 2..=64);
    }
    let cells = dice.note("rows", rows) * cells;
    Cost::stream(cells, 8) + Cost::work(cells, if format == "csv" { 15.0 } else { 8.0 })
}

pub(super) fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    let (shape, distinct) = ([data.count("each")?, data.count("rows")?], data.count("distinct")?);
    let mut ids = |limit| data.positions(shape[0] * shape[1], limit, shape[1]);
    let (counts, keys) = (ids(10_000)?, ids(distinct)?);
    let counts = Tensor::from_fn(shape, |n| if counts[[n]] % 10 == 9 { -1 } else { counts[[n]] })?;
    let keys = Tensor::from_fn(shape, |n| {
        ((keys[[n]] as u32).wrapping_mul(0x9e37_79b9) | 0xa000_0000).cast_signed()
    })?;
    let scores = data.random.normal(&shape)?;
    Ok(data.inputs().with("counts", counts).with("scores", scores).with("keys", keys))
}

struct Log {
    counts: Tensor<i64>,
    scores: Tensor<f32>,
    keys: Tensor<i32>,
}

pub(super) fn ours(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let log = Log {
        counts: inputs.tensor("counts")?,
        scores: inputs.tensor("scores")?,
        keys: inputs.tensor("keys")?,
    };
    let settings = &inputs.settings;
    let path =
        settings.get::<PathBuf>("folder")?.join(format!("data.{}", settings.word("format")?));
    // Where there are peers, one of them has written it.
    if !path.exists() {
        log.write(&*backend, &path, settings.get("parts").ok())?;
    }
    let mut load = LoadRecords::all().fill(0);
    load = (0..log.each()).fold(load, |load, n| load.dtype_column(format!("score{n}"), DType::F32));
    if settings.is("order", "shuffled") {
        load = load.shuffle(1, 100_000);
    }
    let batch: Option<usize> =
        settings.get("batch").ok().filter(|_| !settings.is("order", "whole"));
    let read = Rc::new(move |take: &mut dyn FnMut(Records)| -> Result<()> {
        let data = Open::new().run(&*backend, &path)?;
        let Some(rows) = batch else { return Ok(load.read(&*backend, &data).map(take)?) };
        Ok(load
            .batches(backend.clone(), &data, rows)?
            .try_for_each(|batch| batch.map(&mut *take))?)
    });
    // As in training, each batch is dropped before the next. Another pass keeps them for the check.
    let timed = read.clone();
    let check = move |()| {
        let mut batches = Vec::new();
        read(&mut |batch| batches.push(batch))?;
        log.check(&batches)
    };
    Ok(Call::new(move || timed(&mut |batch| drop(black_box(batch))), check))
}

impl Log {
    fn each(&self) -> usize {
        self.keys.shape()[0]
    }

    fn rows(&self) -> usize {
        self.keys.shape()[1]
    }

    fn names(&self) -> Vec<String> {
        let of = |n| ["count", "score", "key"].map(|sort| format!("{sort}{n}"));
        ["row".into()].into_iter().chain((0..self.each()).flat_map(of)).collect()
    }

    /// For a run without peers. Our Parquet files have no nulls, so they have the zeros.
    fn write(&self, backend: &dyn Backend, path: &Path, parts: Option<usize>) -> Result<()> {
        let Self { counts, scores, keys } = self;
        if path.extension().is_some_and(|extension| extension == "csv") {
            let mut text = self.names().join(",");
            for row in 0..self.rows() {
                write!(text, "\n{row}")?;
                for at in (0..self.each()).map(|n| [n, row]) {
                    let count = if counts[at] < 0 { String::new() } else { counts[at].to_string() };
                    write!(text, ",{count},{:?},{:08x}", scores[at], keys[at])?;
                }
            }
            return Ok(fs::write(path, text)?);
        }
        parts.map_or(Ok(()), |_| fs::create_dir(path))?;
        for part in 0..parts.unwrap_or(1) {
            let [start, end] = [part, part + 1].map(|part| self.rows() * part / parts.unwrap_or(1));
            let mut columns: Vec<Box<dyn Saveable>> =
                vec![Box::new(Vec::from_iter(start as i64..end as i64))];
            for n in 0..self.each() {
                let own = (start..end).map(|row| [n, row]);
                columns.push(Box::new(Vec::from_iter(own.clone().map(|at| counts[at].max(0)))));
                columns.push(Box::new(Vec::from_iter(own.clone().map(|at| scores[at]))));
                columns.push(Box::new(StringTensor::from_iter(
                    own.map(|at| format!("{:08x}", keys[at])),
                )));
            }
            let file = parts.map_or(path.into(), |_| path.join(format!("part-{part:05}.parquet")));
            let (names, options) = (self.names(), Save::new().format(Format::Parquet).sync(false));
            let mut writer = options.create(backend, file)?;
            writer.append_columns(&Vec::from_iter(
                names.iter().zip(&columns).map(|(name, own)| (&**name, &**own)),
            ))?;
            writer.finish()?;
        }
        Ok(())
    }

    /// The batches' rows in the log's order, which must be the log's.
    fn check(&self, batches: &[Records]) -> Result<Answer> {
        let shape = self.keys.shape();
        let mut read = Self {
            counts: Tensor::zeros(shape)?,
            scores: Tensor::zeros(shape)?,
            keys: Tensor::zeros(shape)?,
        };
        let (counts, scores, keys) =
            (read.counts.as_mut_slice()?, read.scores.as_mut_slice()?, read.keys.as_mut_slice()?);
        for (batch, n) in batches.iter().flat_map(|batch| (0..self.each()).map(move |n| (batch, n)))
        {
            let own: (Tensor<i64>, Tensor<f32>, StringTensor) = (
                batch.get(&format!("count{n}"))?,
                batch.get(&format!("score{n}"))?,
                batch.get(&format!("key{n}"))?,
            );
            for (at, &row) in batch.get::<Tensor<i64>>("row")?.iter().enumerate() {
                let place = n * self.rows() + row as usize;
                (counts[place], scores[place]) = (own.0[[at]], own.1[[at]]);
                keys[place] = u32::from_str_radix(&own.2[[at]], 16)?.cast_signed();
            }
        }
        let filled = Tensor::from_fn(shape, |n| self.counts.as_slice()[n].max(0))?;
        let answer: Answer = vec![read.counts.into(), read.scores.into(), read.keys.into()];
        match same_bits(
            &answer,
            &[filled.into(), self.scores.clone().into(), self.keys.clone().into()],
        ) {
            true => Ok(answer),
            false => Err("the data changed on its way through the file".into()),
        }
    }
}
