//! Rows of different lengths, whose items are scalars or vectors.

use tensor_core::{Element, Float, Number, s};
use tensor_ops::{ReduceMax, ReduceMean, ReduceSum, Softmax};
use tensor_ragged::{
    Pad, RaggedConcat, RaggedGather, RaggedMask, RaggedSlice, RaggedTensor, Unpad,
};

use crate::agreement::Agreement;
use crate::contender::{Call, SharedBackend, components};
use crate::drawn::typed::with_type;
use crate::drawn::{Family, cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;

pub(super) static FAMILY: Family = Family { name: "ragged", draw, inputs, ours, agreement };

const OPERATIONS: [&str; 9] = [
    "ragged_reduce",
    "ragged_pad",
    "ragged_gather",
    "ragged_softmax",
    "ragged_slice",
    "ragged_reduce",
    "ragged_unpad",
    "ragged_mask",
    "ragged_concat",
];

fn draw(dice: &mut Dice) -> Option<Cost> {
    let operation = dice.in_turn("operation", &OPERATIONS);
    let only_floats = match operation {
        "ragged_reduce" => dice.pick("reduce", &["sum", "mean", "max"]) == "mean",
        other => other == "ragged_softmax",
    };
    let size =
        dice.values(&["f16", "bf16", "f64", "i32", "i64"][..if only_floats { 3 } else { 5 }]);
    let (rows, mean) = (dice.size("rows", 32..=1_000_000), dice.size("mean", 2..=500));
    dice.spread("lengths");
    let width = if dice.kind(0..=1) == 0 { dice.note("width", 1) } else { dice.width(2..=512) };
    let items = |count: usize| Cost::stream(count, width * size);
    let (all, by_row) = (items(rows * mean), Cost::stream(rows, 8) + Cost::work(rows, 3.0));
    let rest = match operation {
        "ragged_reduce" => items(rows),
        "ragged_softmax" => all + Cost::work(rows * mean * width, 0.3),
        "ragged_pad" | "ragged_unpad" => items(rows * dice.size("length", mean..=4 * mean)),
        "ragged_gather" => {
            dice.ids();
            items((rows * dice.kept()).div_ceil(100) * mean)
        }
        "ragged_mask" => {
            let marks =
                if dice.pick("of", &["rows", "items"]) == "rows" { rows } else { rows * mean };
            items(rows * mean * dice.kept() / 100) + Cost::work(marks, 0.5)
        }
        "ragged_slice" => {
            let start = dice.pick("start", &[0, 1]);
            items(rows * dice.size("stop", start + 1..=2 * mean).min(mean))
        }
        _ => {
            dice.axis(2);
            all + all + all
        }
    };
    Some(all + by_row + rest)
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    let (rows, width, inputs) = (data.count("rows")?, data.count("width")?, data.inputs());
    let items = |shape: &[usize]| {
        [shape, if width == 1 { &[] } else { std::slice::from_ref(&width) }].concat()
    };
    let operation = data.settings.word("operation")?;
    if operation == "ragged_unpad" {
        let length = data.count("length")?;
        let lengths = data.lengths(rows)?.into_iter().map(|len| len.min(length as i64));
        let lengths = tensor_core::Tensor::from_iter(lengths);
        return Ok(inputs
            .with("padded", data.values(&items(&[rows, length]))?)
            .with("lengths", lengths));
    }
    let (splits, count) = data.row_splits(rows)?;
    let inputs = inputs.with("values", data.values(&items(&[count]))?).with("row_splits", splits);
    Ok(match operation {
        "ragged_gather" => {
            inputs.with("rows", data.ids((rows * data.count("kept")?).div_ceil(100), rows)?)
        }
        "ragged_mask" if data.settings.is("of", "rows") => inputs.with("mask", data.mask(&[rows])?),
        "ragged_mask" => inputs.with("mask", data.mask(&[count])?),
        "ragged_concat" => {
            let (splits, count) = data.row_splits(rows)?;
            inputs.with("other_values", data.values(&items(&[count]))?).with("other_splits", splits)
        }
        _ => inputs,
    })
}

fn agreement(operation: &str) -> Agreement {
    match operation {
        "ragged_reduce" | "ragged_softmax" => Agreement::Rounded,
        _ => Agreement::Exact,
    }
}

fn ours(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let (settings, dtype) = (&inputs.settings, inputs.settings.get::<tensor_core::DType>("type")?);
    if settings.is("operation", "ragged_softmax") || settings.is("reduce", "mean") {
        with_type!(dtype, T: floats => on_floats::<T>(inputs, backend))
    } else if settings.is("operation", "ragged_reduce") {
        with_type!(dtype, T: numbers => reduce::<T>(inputs, backend))
    } else {
        with_type!(dtype, T: numbers => rearrange::<T>(inputs, backend))
    }
}

fn ragged<T: Element>(
    mut call: impl FnMut() -> tensor_core::Result<RaggedTensor<T>> + 'static,
) -> Call {
    Call::new(move || Ok(call()?), |rows| Ok(components(&rows)))
}

fn on_floats<T: Float>(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let x = inputs.ragged::<T>("values")?;
    Ok(match inputs.settings.is("reduce", "mean") {
        true => {
            Call::fresh(move || Ok(ReduceMean::along(1).run_ragged(&*backend, &x)?.into_dense()?))
        }
        false => {
            Call::fresh(move || Ok(Softmax::along(1).run_ragged(&*backend, &x)?.into_flat_values()))
        }
    })
}

fn reduce<T: Number>(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let x = inputs.ragged::<T>("values")?;
    Ok(match inputs.settings.is("reduce", "max") {
        true => {
            Call::fresh(move || Ok(ReduceMax::along(1).run_ragged(&*backend, &x)?.into_dense()?))
        }
        false => {
            Call::fresh(move || Ok(ReduceSum::along(1).run_ragged(&*backend, &x)?.into_dense()?))
        }
    })
}

fn rearrange<T: Element>(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let settings = &inputs.settings;
    if settings.is("operation", "ragged_unpad") {
        let (padded, lengths) = (inputs.tensor::<T>("padded")?, inputs.tensor::<i64>("lengths")?);
        return Ok(ragged(move || Unpad::new().run(&*backend, &padded, &lengths)));
    }
    let x = inputs.ragged::<T>("values")?;
    Ok(match settings.word("operation")? {
        "ragged_pad" => {
            let pad = Pad::new(T::default()).length(inputs.count("length")?);
            Call::fresh(move || Ok(pad.run(&*backend, &x)?))
        }
        "ragged_gather" => {
            return with_type!(inputs.any("rows")?.dtype(), I: indices => {
                let rows = inputs.tensor::<I>("rows")?;
                Ok(ragged(move || RaggedGather::new().run_rows(&*backend, &x, &rows)))
            });
        }
        "ragged_mask" if settings.is("of", "rows") => {
            let mask = inputs.tensor::<bool>("mask")?;
            ragged(move || RaggedMask::new().run_rows(&*backend, &x, &mask))
        }
        "ragged_mask" => {
            let mask = inputs.ragged::<bool>("mask")?;
            ragged(move || RaggedMask::new().run(&*backend, &x, &mask))
        }
        "ragged_slice" => {
            let slice = RaggedSlice::new(s![.., inputs.count("start")?..inputs.count("stop")?]);
            ragged(move || slice.run(&*backend, &x)?.into_ragged())
        }
        _ => {
            let (values, splits) =
                (inputs.tensor::<T>("other_values")?, inputs.tensor("other_splits")?);
            let parts = [x, RaggedTensor::from_row_splits(values, splits)?];
            let concat = RaggedConcat::along(settings.get("axis")?);
            ragged(move || concat.run(&*backend, &parts))
        }
    })
}
