//! The steps of a graph attention layer, and the edges that win a scatter.

use tensor_core::{Float, Index};
use tensor_ops::{Combiner, EmbeddingBag, ScatterArg, SegmentSoftmax};

use super::Turn;
use crate::contender::{Call, SharedBackend};
use crate::drawn::typed::with_type;
use crate::drawn::{cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;

pub(super) const TURN: Turn =
    Turn { operations: &["segment_softmax", "scatter_argmax", "bag_heads"], draw, inputs, ours };

fn draw(operation: &str, dice: &mut Dice) -> Option<Cost> {
    let size = dice.values(&["f16", "bf16", "f64"]);
    let (rows, mean) = (dice.size("rows", 32..=1_000_000), dice.size("mean", 2..=200));
    let (edges, index) = (rows * mean, dice.ids());
    let (width, rest) = match operation {
        "segment_softmax" => {
            let heads = dice.pick("width", &[1, 1, 4, 8, 16]);
            (heads, Cost::stream(edges, 2 * heads * size) + Cost::work(edges * heads, 0.5))
        }
        "scatter_argmax" => {
            let width =
                if dice.kind(0..=2) == 0 { dice.note("width", 1) } else { dice.width(2..=512) };
            (width, Cost::stream(edges, width * size) + Cost::stream(rows, width * 8))
        }
        _ => {
            dice.spread("lengths");
            let (heads, width) = (dice.pick("heads", &[2, 4, 8, 16]), dice.width(4..=128));
            (
                heads * width,
                Cost::stream(edges, heads * size) + Cost::stream(rows, heads * width * size),
            )
        }
    };
    Some(Cost::stream(edges, index) + Cost::pick(edges, rows, width * size) + rest)
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    let (rows, width) = (data.count("rows")?, data.count("width")?);
    let Ok(heads) = data.count("heads") else {
        let edges = rows * data.count("mean")?;
        return Ok(data
            .inputs()
            .with("x", data.values(&[edges, width])?)
            .with("ids", data.ids(edges, rows)?));
    };
    let (splits, edges) = data.row_splits(rows)?;
    let inputs = data
        .inputs()
        .with("x", data.values(&[rows, heads, width])?)
        .with("ids", data.ids(edges, rows)?);
    Ok(inputs.with("row_splits", splits).with("weights", data.factors(&[edges, heads])?))
}

fn ours(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    with_type!(inputs.any("x")?.dtype(), T: floats => {
        with_type!(inputs.any("ids")?.dtype(), I: indices => typed::<T, I>(inputs, backend))
    })
}

fn typed<T: Float, I: Index>(inputs: &Inputs, on: SharedBackend) -> Result<Call> {
    let (x, ids, rows) =
        (inputs.tensor::<T>("x")?, inputs.tensor::<I>("ids")?, inputs.count("rows")?);
    Ok(match inputs.settings.word("operation")? {
        "segment_softmax" => {
            Call::fresh(move || Ok(SegmentSoftmax::new(rows).run(&*on, &x, &ids)?))
        }
        "scatter_argmax" => Call::fresh(move || Ok(ScatterArg::new(rows).run(&*on, &ids, &x)?)),
        _ => {
            let (ids, weights) = (inputs.ragged::<I>("ids")?, inputs.tensor::<T>("weights")?);
            Call::fresh(move || {
                Ok(EmbeddingBag::new(Combiner::Sum).run_heads(&*on, &x, &ids, &weights)?)
            })
        }
    })
}
