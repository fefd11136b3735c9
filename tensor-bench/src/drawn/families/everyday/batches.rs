//! From sequences of token ids to batches.

use tensor_core::{Index, Tensor};
use tensor_ops::{BatchByLength, PackSequences, Packing, SlidingWindows};

use super::Turn;
use crate::contender::{Call, SharedBackend, components};
use crate::drawn::typed::with_type;
use crate::drawn::{cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;
use crate::random::row_splits;

pub(super) const TURN: Turn =
    Turn { operations: &["pack", "batch_by_length", "windows"], draw, inputs, ours };
const PACKINGS: [(&str, Packing); 2] = [("in_order", Packing::InOrder), ("split", Packing::Split)];
const VOCABULARY: usize = 50_000;

fn draw(operation: &str, dice: &mut Dice) -> Option<Cost> {
    let (rows, mean) = (dice.size("rows", 32..=1_000_000), dice.size("mean", 2..=500));
    dice.spread("lengths");
    if operation == "batch_by_length" {
        dice.size("length", 2 * mean..=100_000);
        return Some(Cost::stream(rows, 16) + Cost::work(rows, 8.0));
    }
    let size = if dice.pick("index", &["i32", "i64"]) == "i32" { 4 } else { 8 };
    let reading = Cost::stream(rows * mean, size) + Cost::work(rows, 5.0);
    if operation == "pack" {
        dice.pick("packing", &PACKINGS.map(|(name, _)| name));
        dice.size("length", (2 * mean).max(64)..=8192);
        return Some(reading + Cost::stream(rows * mean, size + 16));
    }
    let length = dice.size("length", 2..=mean);
    let windows = rows * (mean - length / 2).div_ceil(dice.size("step", 1..=length));
    Some(reading + Cost::stream(windows, length * size) + Cost::work(windows, 1.0))
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    let (mut lengths, most) = (data.lengths(data.count("rows")?)?, data.count("length")? as i64);
    if data.settings.is("packing", "in_order") || data.settings.is("operation", "batch_by_length") {
        lengths.iter_mut().for_each(|len| *len = most.min(*len));
    }
    if data.settings.is("operation", "batch_by_length") {
        return Ok(data.inputs().with("x", Tensor::from(lengths)));
    }
    let (splits, items) = row_splits(&lengths)?;
    let tokens = data.random.uniform(&[items], VOCABULARY)?;
    Ok(data.inputs().with("x", data.index(tokens)?).with("row_splits", splits))
}

fn ours(inputs: &Inputs, on: SharedBackend) -> Result<Call> {
    if inputs.settings.is("operation", "batch_by_length") {
        let (options, lengths) =
            (BatchByLength::new(inputs.count("length")?), inputs.tensor::<i64>("x")?);
        return Ok(Call::new(
            move || Ok(options.run(&*on, &lengths)?),
            |batches| Ok(components(&batches)),
        ));
    }
    with_type!(inputs.any("x")?.dtype(), I: indices => typed::<I>(inputs, on))
}

fn typed<I: Index>(inputs: &Inputs, on: SharedBackend) -> Result<Call> {
    let (x, length) = (inputs.ragged::<I>("x")?, inputs.count("length")?);
    if let Ok(step) = inputs.count("step") {
        let options = SlidingWindows::new(length).step(step);
        return Ok(Call::new(
            move || Ok(options.run_ragged(&*on, &x)?),
            |windows| Ok(components(&windows)),
        ));
    }
    let options = PackSequences::new(length).packing(inputs.settings.choice("packing", &PACKINGS)?);
    Ok(Call::new(
        move || Ok(options.run(&*on, &x)?),
        |packed| Ok(vec![packed.values.into(), packed.segment_ids.into(), packed.positions.into()]),
    ))
}
