//! The dense operations that the irregular ones are used with.

use tensor_core::{DType, Element, Float, Number, Tensor, bf16, f16};
use tensor_ops::{Binary, Cast, L2Normalize, Matmul, ReduceMax, ReduceMean, ReduceSum, Softmax};

use crate::agreement::Agreement;
use crate::contender::{Call, SharedBackend};
use crate::drawn::typed::with_type;
use crate::drawn::{Family, cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;

pub(super) static FAMILY: Family =
    Family { name: "dense", draw, inputs, ours, agreement: |_| Agreement::Rounded };

const OPERATIONS: [&str; 7] =
    ["softmax", "reduce", "transpose", "normalize", "binary", "cast", "matmul"];
const FUNCTIONS: [(&str, Binary); 4] = [
    ("add", Binary::Add),
    ("subtract", Binary::Subtract),
    ("multiply", Binary::Multiply),
    ("divide", Binary::Divide),
];
const TYPES: [&str; 5] = ["f16", "bf16", "f64", "i32", "i64"];

fn draw(dice: &mut Dice) -> Option<Cost> {
    let operation = dice.in_turn("operation", &OPERATIONS);
    let only_floats = match operation {
        "reduce" => dice.pick("reduce", &["sum", "mean", "max"]) == "mean",
        "binary" => dice.pick("function", &FUNCTIONS.map(|(name, _)| name)) == "divide",
        other => other != "transpose" && other != "cast",
    };
    let (size, rank) = (dice.values(&TYPES[..if only_floats { 3 } else { 5 }]), dice.kind(2..=4));
    let shape = dice.shape(rank, 10_000..=30_000_000)?;
    let total: usize = shape.iter().product();
    let whole = Cost::stream(total, size);
    let rest = match operation {
        "softmax" | "normalize" => {
            // Mostly the last axis, as in a model.
            _ = if dice.kind(0..=1) == 0 { dice.note("axis", rank - 1) } else { dice.axis(rank) };
            whole + Cost::work(total, if operation == "softmax" { 0.2 } else { 0.0 })
        }
        "reduce" => Cost::stream(total / shape[dice.axis(rank)], size),
        "transpose" => {
            let mut axes = Vec::from_iter(0..rank);
            while axes.is_sorted() {
                (1..rank).for_each(|axis| axes.swap(axis, dice.kind(0..=axis)));
            }
            dice.settings.set_list("axes", &axes);
            whole
        }
        "binary" => {
            let broadcast = dice.kind(1..=(1 << rank) - 1);
            let len = |axis: usize| if broadcast >> axis & 1 == 1 { 1 } else { shape[axis] };
            let other = Vec::from_iter((0..rank).map(len));
            dice.settings.set_list("other", &other);
            whole + Cost::stream(other.iter().product(), size)
        }
        "cast" => {
            let targets = if dice.settings.is("type", "f32") { &TYPES[..4] } else { &["f32"] };
            Cost::stream(total, dice.pick("to", targets).parse::<DType>().ok()?.size())
        }
        _ => {
            let (depth, columns) = (shape[rank - 1], dice.width(8..=4096));
            let batches = if dice.pick("batched", &["no", "yes"]) == "yes" {
                total / depth / shape[rank - 2]
            } else {
                1
            };
            let outputs = total / depth * columns;
            Cost::stream(batches * depth * columns + outputs, size) + Cost::products(outputs, depth)
        }
    };
    Some(whole + rest)
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    let (settings, shape) = (data.settings, data.settings.list("shape")?);
    let inputs = data.inputs().with("x", data.values(&shape)?);
    Ok(match settings.word("operation")? {
        "binary" if settings.is("function", "divide") => {
            inputs.with("y", data.factors(&settings.list("other")?)?)
        }
        "binary" => inputs.with("y", data.values(&settings.list("other")?)?),
        "matmul" => {
            let batches = &shape[..if settings.is("batched", "yes") { shape.len() - 2 } else { 0 }];
            let matrix = [shape[shape.len() - 1], data.count("width")?];
            inputs.with("y", data.values(&[batches, &matrix].concat())?)
        }
        _ => inputs,
    })
}

fn ours(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let (settings, dtype) = (&inputs.settings, inputs.any("x")?.dtype());
    match settings.word("operation")? {
        "cast" if dtype == DType::F32 => {
            with_type!(settings.get::<DType>("to")?, U: [f16, bf16, f64, i32] => {
                Ok(cast::<f32, U>(inputs.tensor("x")?, backend))
            })
        }
        "cast" => {
            with_type!(dtype, T: [f16, bf16, f64, i32, i64] => Ok(cast::<T, f32>(inputs.tensor("x")?, backend)))
        }
        "transpose" | "binary" | "reduce" if !settings.is("reduce", "mean") => {
            with_type!(dtype, T: numbers => on_numbers::<T>(inputs, backend))
        }
        _ => with_type!(dtype, T: floats => on_floats::<T>(inputs, backend)),
    }
}

fn cast<T: Element, U: Element>(x: Tensor<T>, backend: SharedBackend) -> Call {
    Call::fresh(move || Ok(Cast::<U>::new().run(&*backend, &x)?))
}

fn on_numbers<T: Number>(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let (settings, x) = (&inputs.settings, inputs.tensor::<T>("x")?);
    Ok(match settings.word("operation")? {
        "transpose" => {
            let axes: Vec<isize> = settings.list("axes")?;
            Call::fresh(move || Ok(x.transpose(&axes)?.to_tensor()?))
        }
        "binary" => {
            let (function, y) =
                (settings.choice("function", &FUNCTIONS)?, inputs.tensor::<T>("y")?);
            Call::fresh(move || Ok(function.run(&*backend, &x, &y)?))
        }
        _ => match (settings.is("reduce", "max"), settings.get("axis")?) {
            (true, axis) => Call::fresh(move || Ok(ReduceMax::along(axis).run(&*backend, &x)?)),
            (false, axis) => Call::fresh(move || Ok(ReduceSum::along(axis).run(&*backend, &x)?)),
        },
    })
}

fn on_floats<T: Float>(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let (settings, x) = (&inputs.settings, inputs.tensor::<T>("x")?);
    if settings.is("operation", "matmul") {
        let y = inputs.tensor::<T>("y")?;
        return Ok(Call::fresh(move || Ok(Matmul::new().run(&*backend, &x, &y)?)));
    }
    let axis = settings.get("axis")?;
    Ok(match settings.word("operation")? {
        "softmax" => Call::fresh(move || Ok(Softmax::along(axis).run(&*backend, &x)?)),
        "normalize" => Call::fresh(move || Ok(L2Normalize::along(axis).run(&*backend, &x)?)),
        _ => Call::fresh(move || Ok(ReduceMean::along(axis).run(&*backend, &x)?)),
    })
}
