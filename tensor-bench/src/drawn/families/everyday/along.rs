//! What takes dense and ragged rows alike.

use tensor_core::{Element, Float, Tensor};
use tensor_ops::{Cumsum, Gather, ReduceAny, ReduceLogSumExp, Select};
use tensor_ragged::DenseOrRagged;

use super::Turn;
use crate::contender::{Call, SharedBackend};
use crate::drawn::typed::with_type;
use crate::drawn::{cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;

pub(super) const TURN: Turn = Turn {
    operations: &["where", "any", "logsumexp", "cumsum", "gather_within"],
    draw,
    inputs,
    ours,
};

fn draw(operation: &str, dice: &mut Dice) -> Option<Cost> {
    let size = if operation == "any" { 1 } else { dice.values(&["f16", "bf16", "f64"]) };
    let is_dense =
        operation != "gather_within" && dice.pick("layout", &["dense", "ragged"]) == "dense";
    let rows = dice.size("rows", if is_dense { 1 } else { 32 }..=1_000_000);
    let items = rows * dice.size("mean", 2..=if is_dense { 100_000 } else { 500 });
    if !is_dense {
        dice.spread("lengths");
    }
    let has_vectors = matches!(operation, "logsumexp" | "cumsum") && dice.kind(0..=2) == 0;
    let count = items * if has_vectors { dice.width(2..=512) } else { dice.note("width", 1) };
    Some(
        Cost::work(rows, 2.0)
            + match operation {
                "where" | "any" => {
                    dice.kept();
                    Cost::stream(count, if operation == "any" { 1 } else { 1 + 3 * size })
                }
                "logsumexp" => Cost::stream(count, size) + Cost::work(count, 0.3),
                "cumsum" => Cost::stream(count, 2 * size) + Cost::work(items, 0.5),
                _ => Cost::stream(count, 8 + 2 * size) + Cost::work(count, 0.5),
            },
    )
}

/// Dense rows come as flat items under even splits too.
fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    let (rows, width) = (data.count("rows")?, data.count("width")?);
    let (splits, items) = match data.settings.is("layout", "dense") {
        true => crate::random::row_splits(&vec![data.count("mean")? as i64; rows])?,
        false => data.row_splits(rows)?,
    };
    let (inputs, shape) = (
        data.inputs().with("row_splits", splits.clone()),
        &[items, width][..1 + usize::from(width > 1)],
    );
    Ok(match data.settings.word("operation")? {
        "any" => {
            // `kept` is about the share of the rows that have a flag set.
            let chance = data.count("kept")? as f64 / 100.0 / data.count("mean")? as f64;
            inputs.with("x", data.random.sample(shape, |rng| rand::Rng::random_bool(rng, chance))?)
        }
        "where" => inputs
            .with("x", data.values(shape)?)
            .with("y", data.values(shape)?)
            .with("mask", data.mask(shape)?),
        "gather_within" => {
            let lengths = splits.as_slice().windows(2).map(|row| row[1] - row[0]);
            let (lengths, draws) = (
                lengths.flat_map(|len| (0..len).map(move |_| len)),
                data.random.uniform(shape, 1 << 40)?,
            );
            let positions = Tensor::from_iter(lengths.zip(&draws).map(|(len, draw)| draw % len));
            inputs.with("x", data.values(shape)?).with("positions", positions)
        }
        _ => inputs.with("x", data.values(shape)?),
    })
}

fn rows<T: Element>(inputs: &Inputs, name: &str) -> Result<DenseOrRagged<T>> {
    let rows = inputs.ragged::<T>(name)?;
    if !inputs.settings.is("layout", "dense") {
        return Ok(rows.into());
    }
    let shape = [&[rows.nrows(), inputs.count("mean")?], rows.inner_shape()].concat();
    Ok(rows.flat_values().reshape(shape)?.into())
}

fn ours(inputs: &Inputs, on: SharedBackend) -> Result<Call> {
    if inputs.settings.is("operation", "any") {
        let x = rows::<bool>(inputs, "x")?;
        return Ok(Call::fresh(move || {
            Ok(ReduceAny::along(1).run_ragged(&*on, &x)?.into_dense()?)
        }));
    }
    with_type!(inputs.any("x")?.dtype(), T: floats => typed::<T>(inputs, on))
}

fn typed<T: Float>(inputs: &Inputs, on: SharedBackend) -> Result<Call> {
    let (x, shape) = (rows::<T>(inputs, "x")?, inputs.any("x")?.shape().to_vec());
    let (is_dense, flat) =
        (x.as_dense().is_some(), move |x: Tensor<T>| Ok(vec![x.reshape(&shape)?.into()]));
    Ok(match inputs.settings.word("operation")? {
        "logsumexp" => {
            Call::fresh(move || Ok(ReduceLogSumExp::along(1).run_ragged(&*on, &x)?.into_dense()?))
        }
        "cumsum" if is_dense => Call::new(move || Ok(Cumsum::along(1).run(&*on, &x)?), flat),
        "cumsum" => {
            Call::fresh(move || Ok(Cumsum::along(1).run_ragged(&*on, &x)?.into_flat_values()))
        }
        "where" => {
            let (mask, y) = (rows::<bool>(inputs, "mask")?, rows::<T>(inputs, "y")?);
            match is_dense {
                true => Call::new(move || Ok(Select::new().run(&*on, &mask, &x, &y)?), flat),
                false => Call::fresh(move || {
                    Ok(Select::new().run_ragged(&*on, &mask, &x, &y)?.into_flat_values())
                }),
            }
        }
        _ => {
            let (within, positions) =
                (Gather::along(1).batch_dims(1), inputs.ragged::<i64>("positions")?);
            Call::fresh(move || Ok(within.run_ragged(&*on, &x, &positions)?.into_flat_values()))
        }
    })
}
