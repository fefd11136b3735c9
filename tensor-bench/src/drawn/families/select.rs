//! The best of each row, or the whole row in order.

use tensor_core::Element;
use tensor_ops::{ArgBest, ArgSort, Sort, TopK};

use crate::agreement::Agreement;
use crate::contender::{Call, SharedBackend};
use crate::drawn::typed::with_type;
use crate::drawn::{Family, cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;

pub(super) static FAMILY: Family = Family { name: "select", draw, inputs, ours, agreement };

fn draw(dice: &mut Dice) -> Option<Cost> {
    let operation = dice.in_turn("operation", &["top_k", "sort", "argmax", "top_k", "argsort"]);
    let size = dice.values(&["f16", "bf16", "f64", "i32", "i64"]);
    let (rows, len) = (dice.size("rows", 1..=100_000), dice.size("length", 16..=10_000_000));
    let k = match operation {
        "top_k" => dice.size("k", 1..=len),
        "argmax" => 1,
        _ => len,
    };
    let sorting = Cost::work(rows * k, f64::from(k.ilog2()) / 4.0);
    Some(
        Cost::stream(rows * len, size)
            + Cost::stream(rows * k, 8)
            + sorting
            + Cost::work(rows, 5.0),
    )
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    Ok(data.inputs().with("x", data.values(&[data.count("rows")?, data.count("length")?])?))
}

fn agreement(operation: &str) -> Agreement {
    match operation {
        "top_k" => Agreement::TopK,
        "sort" => Agreement::Exact,
        _ => Agreement::Positions,
    }
}

fn ours(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    with_type!(inputs.any("x")?.dtype(), T: numbers => select::<T>(inputs, backend))
}

fn select<T: Element>(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let x = inputs.tensor::<T>("x")?;
    Ok(match inputs.settings.word("operation")? {
        "argmax" => Call::fresh(move || Ok(ArgBest::along(1).run(&*backend, &x)?)),
        "sort" => Call::fresh(move || Ok(Sort::along(1).run(&*backend, &x)?)),
        "argsort" => Call::fresh(move || Ok(ArgSort::along(1).run(&*backend, &x)?)),
        _ => {
            let top_k = TopK::new(inputs.count("k")?);
            Call::new(
                move || Ok(top_k.run(&*backend, &x)?),
                |best| Ok(vec![best.values.into(), best.indices.into()]),
            )
        }
    })
}
