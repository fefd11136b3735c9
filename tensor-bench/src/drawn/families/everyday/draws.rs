//! Decoding and sampling.

use tensor_core::{Float, Sequential, Tensor};
use tensor_ops::{Multinomial, NegativeSampler, Nucleus, SampleWithin, TopP, map};

use super::Turn;
use crate::contender::{Call, SharedBackend, components};
use crate::drawn::typed::with_type;
use crate::drawn::{cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;

pub(super) const TURN: Turn = Turn {
    operations: &[
        "top_p",
        "top_p_sample",
        "multinomial",
        "multinomial_distinct",
        "sample_within",
        "negatives",
    ],
    draw,
    inputs,
    ours,
};
const SEED: u64 = 1;

fn draw(operation: &str, dice: &mut Dice) -> Option<Cost> {
    if operation == "sample_within" {
        let (rows, mean) = (dice.size("rows", 32..=1_000_000), dice.size("mean", 2..=500));
        dice.spread("lengths");
        let picks = rows * dice.size("k", 1..=100).min(mean);
        return Some(
            Cost::pick(picks, rows * mean, 8) + Cost::stream(picks, 16) + Cost::work(picks, 2.0),
        );
    }
    let rows = dice.size("rows", 1..=100_000);
    if operation == "negatives" {
        let (length, picks) =
            (dice.size("length", 1000..=10_000_000), rows * dice.size("k", 1..=1000));
        return Some(
            Cost::pick(picks, length, 8) + Cost::stream(picks, 8) + Cost::work(picks, 1.0),
        );
    }
    let size = dice.values(&["f16", "bf16", "f64"]);
    if operation.starts_with("multinomial") {
        let length = dice.size("length", 16..=1_000_000);
        let k = if operation == "multinomial" && dice.kind(0..=1) == 0 {
            dice.note("k", 1)
        } else {
            dice.size("k", 2..=length.min(1000))
        };
        return Some(
            Cost::stream(rows * length, size)
                + Cost::stream(rows * k, 8)
                + Cost::work(rows * k, 20.0),
        );
    }
    let length = dice.size("length", 1000..=300_000);
    dice.pick("p", &[0.5, 0.8, 0.9, 0.95]);
    dice.pick("temperature", &[0.7, 1.0]);
    dice.pick("deviation", &[2, 3, 4]);
    let work = match dice.kind(0..=2) {
        0 => Cost::work(rows * dice.size("k", 10..=200), 20.0),
        _ => Cost::work(rows * length, 0.5),
    };
    Some(Cost::stream(rows * length, size) + work)
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    let (rows, inputs) = (data.count("rows")?, data.inputs());
    if data.settings.is("operation", "sample_within") {
        // Each item is its own position, so that the values tell what was drawn.
        let splits = data.row_splits(rows)?.0;
        let items =
            Tensor::from_iter(splits.as_slice().windows(2).flat_map(|row| 0..row[1] - row[0]));
        return Ok(inputs.with("x", items).with("row_splits", splits));
    }
    let length = data.count("length")?;
    if data.settings.is("operation", "negatives") {
        return Ok(
            inputs.with("weights", map(data.random.normal(&[length])?, |x| (2.0 * x).exp())?)
        );
    }
    let normal = data.random.normal(&[rows, length])?;
    Ok(match data.settings.get::<f32>("deviation") {
        Ok(deviation) => inputs.with("logits", data.floats(map(normal, |x| x * deviation)?)?),
        Err(_) => inputs.with("weights", data.floats(map(normal, f32::exp)?)?),
    })
}

fn ours(inputs: &Inputs, on: SharedBackend) -> Result<Call> {
    let shape = [inputs.count("rows")?, inputs.count("k").unwrap_or(0)];
    match inputs.settings.word("operation")? {
        "sample_within" => {
            let (x, options) = (inputs.ragged::<i64>("x")?, SampleWithin::new(shape[1]));
            Ok(Call::new(
                move || Ok(options.run(&*on, &x, SEED)?),
                |drawn| Ok(components(&drawn.values)),
            ))
        }
        "negatives" => {
            let sampler = NegativeSampler::new(&Sequential, inputs.tensor::<f32>("weights")?)?;
            Ok(Call::fresh(move || Ok(sampler.run(&*on, shape, SEED)?)))
        }
        "top_p" | "top_p_sample" => {
            with_type!(inputs.any("logits")?.dtype(), T: floats => decode::<T>(inputs, on))
        }
        _ => with_type!(inputs.any("weights")?.dtype(), T: floats => {
            let (weights, options) = (inputs.tensor::<T>("weights")?, Multinomial::new(shape[1]));
            Ok(match inputs.settings.is("operation", "multinomial") {
                true => Call::fresh(move || Ok(options.run(&*on, &weights, SEED)?)),
                false => Call::fresh(move || Ok(options.run_distinct(&*on, &weights, SEED)?.into_flat_values().reshape(shape)?)),
            })
        }),
    }
}

fn decode<T: Float>(inputs: &Inputs, on: SharedBackend) -> Result<Call> {
    let (logits, settings) = (inputs.tensor::<T>("logits")?, &inputs.settings);
    let options = TopP::new(settings.get("p")?).temperature(settings.get("temperature")?);
    let options = inputs.count("k").into_iter().fold(options, TopP::top_k);
    if settings.is("operation", "top_p_sample") {
        return Ok(Call::fresh(move || Ok(options.sample(&*on, &logits, SEED)?)));
    }
    let all = logits.clone();
    // For each row: how many tokens are kept, the first one's probability and the last one's logit.
    let outline = move |kept: Nucleus<T>| {
        let rows = kept.indices.rows().zip(kept.probabilities.rows()).zip(all.rows());
        let outlines = rows.flat_map(|((tokens, shares), logits)| {
            [
                tokens.len() as f32,
                shares[0].cast(),
                logits[tokens[tokens.len() - 1] as usize].cast(),
            ]
        });
        Ok(vec![Tensor::from_iter(outlines).reshape([-1, 3])?.into()])
    };
    Ok(Call::new(move || Ok(options.run(&*on, &logits)?), outline))
}
