//! Expert layers and late interaction.

use tensor_core::Float;
use tensor_ops::{GroupedMatmul, MaxSim, MaxSimSearch};

use super::Turn;
use crate::contender::{Call, SharedBackend};
use crate::drawn::typed::with_type;
use crate::drawn::{cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;

pub(super) const TURN: Turn = Turn {
    operations: &["grouped_matmul", "grouped_matmul", "max_sim", "max_sim_search"],
    draw,
    inputs,
    ours,
};

fn draw(operation: &str, dice: &mut Dice) -> Option<Cost> {
    let size = dice.values(if operation == "max_sim_search" {
        &["f16", "bf16"]
    } else {
        &["f16", "bf16", "f64"]
    });
    dice.spread("lengths");
    if operation == "grouped_matmul" {
        let (groups, mean) = (dice.size("rows", 2..=256), dice.size("mean", 1..=2000));
        let (depth, width) = (dice.size("depth", 16..=4096), dice.width(16..=4096));
        let moved = Cost::stream(groups * depth, width * size)
            + Cost::stream(groups * mean, (depth + width) * size);
        return Some(moved + Cost::products(groups * mean * width, depth));
    }
    let (documents, mean) = (dice.size("rows", 10..=100_000), dice.size("mean", 8..=500));
    let (queries, tokens) = (dice.size("queries", 1..=64), dice.size("tokens", 8..=64));
    let width = dice.width(32..=512);
    if operation == "max_sim_search" {
        dice.size("k", 1..=documents.min(100));
    }
    Some(
        Cost::stream(documents * mean, width * size)
            + Cost::products(documents * mean * queries * tokens, width),
    )
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    let (rows, width) = (data.count("rows")?, data.count("width")?);
    let mut lengths = data.lengths(rows)?;
    if let Ok(depth) = data.count("depth") {
        let (splits, items) = crate::random::row_splits(&lengths)?;
        let inputs =
            data.inputs().with("x", data.values(&[items, depth])?).with("row_splits", splits);
        return Ok(inputs.with("weights", data.values(&[rows, depth, width])?));
    }
    // No peer takes an empty document.
    lengths.iter_mut().for_each(|len| *len = (*len).max(1));
    let (splits, items) = crate::random::row_splits(&lengths)?;
    let inputs = data.inputs().with("x", data.values(&[items, width])?).with("row_splits", splits);
    Ok(inputs
        .with("queries", data.values(&[data.count("queries")?, data.count("tokens")?, width])?))
}

fn ours(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    with_type!(inputs.any("x")?.dtype(), T: floats => typed::<T>(inputs, backend))
}

fn typed<T: Float>(inputs: &Inputs, on: SharedBackend) -> Result<Call> {
    let x = inputs.ragged::<T>("x")?;
    Ok(match inputs.settings.word("operation")? {
        "grouped_matmul" => {
            let weights = inputs.tensor::<T>("weights")?;
            Call::fresh(move || {
                Ok(GroupedMatmul::new().run(&*on, &x, &weights)?.into_flat_values())
            })
        }
        "max_sim" => {
            let queries = inputs.tensor::<T>("queries")?;
            Call::fresh(move || Ok(MaxSim::new().run(&*on, &queries, &x)?))
        }
        _ => {
            let (queries, k) = (inputs.any("queries")?.cast::<f32>()?, inputs.count("k")?);
            // The scores are compared in the documents' type, in which a peer may compute.
            Call::new(
                move || Ok(MaxSimSearch::new(k).run(&*on, &x, &queries)?),
                move |hits| {
                    Ok(vec![
                        hits.scores
                            .flat_values()
                            .reshape([hits.scores.nrows(), k])?
                            .cast::<T>()?
                            .into(),
                    ])
                },
            )
        }
    })
}
