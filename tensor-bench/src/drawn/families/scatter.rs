//! Updates in place, of elements along an axis, of whole rows, or at coordinates.

use tensor_core::{Element, Index};
use tensor_ops::{Reduce, Scatter, ScatterNd, ScatterRows};

use crate::agreement::Agreement;
use crate::contender::{Call, SharedBackend};
use crate::drawn::typed::with_type;
use crate::drawn::{Family, cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;

pub(super) static FAMILY: Family =
    Family { name: "scatter", draw, inputs, ours, agreement: |_| Agreement::Rounded };

const REDUCTIONS: [(&str, Reduce); 4] = [
    ("write", Reduce::Replace),
    ("add", Reduce::Add),
    ("mean", Reduce::Mean),
    ("max", Reduce::Max),
];
const MOST: usize = 10_000_000;

fn draw(dice: &mut Dice) -> Option<Cost> {
    let operation = dice.in_turn("operation", &["scatter", "scatter_rows", "scatter_nd"]);
    let size = match dice.pick("reduce", &REDUCTIONS.map(|(name, _)| name)) {
        "mean" => dice.values(&["f16", "bf16", "f64"]),
        _ => dice.values(&["f16", "bf16", "f64", "i32", "i64"]),
    };
    let scalars = operation != "scatter_rows" && dice.kind(0..=1) == 0;
    let width = if scalars { dice.note("width", 1) } else { dice.width(1..=2048) };
    let (mut cells, depth) = (dice.log_uniform(16..=MOST), dice.kind(2..=3));
    match operation {
        "scatter_nd" => cells = dice.shape(depth, 16..=MOST)?.iter().product(),
        _ => _ = dice.note("cells", cells),
    }
    let (updates, index) = (dice.size("updates", 100..=MOST), dice.ids());
    let values = Cost::stream(updates * width, size);
    Some(match operation {
        "scatter" => {
            dice.axis(if width == 1 { 1 } else { 2 });
            values
                + Cost::stream(updates * width, index)
                + Cost::pick(updates * width, cells * width, size)
        }
        "scatter_nd" => {
            values + Cost::stream(updates * depth, index) + Cost::pick(updates, cells, width * size)
        }
        _ => values + Cost::stream(updates, index) + Cost::pick(updates, cells, width * size),
    })
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    let (updates, width) = (data.count("updates")?, data.count("width")?);
    let rows_of = |shape: &[usize]| {
        [shape, if width == 1 { &[] } else { std::slice::from_ref(&width) }].concat()
    };
    let (destination, index, source) = match data.settings.word("operation")? {
        "scatter" => {
            let (cells, axis) = (data.count("cells")?, data.count("axis")?);
            let shape = |len| if axis == 0 { rows_of(&[len]) } else { vec![width, len] };
            (shape(cells), data.ids_along(&shape(updates), axis, cells)?, shape(updates))
        }
        "scatter_nd" => {
            let shape = data.settings.list("shape")?;
            (rows_of(&shape), data.coordinates(updates, &shape)?, rows_of(&[updates]))
        }
        _ => {
            let cells = data.count("cells")?;
            (vec![cells, width], data.ids(updates, cells)?, vec![updates, width])
        }
    };
    let inputs = data.inputs().with("destination", data.values(&destination)?);
    Ok(inputs.with("index", index).with("source", data.values(&source)?))
}

fn ours(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    with_type!(inputs.any("source")?.dtype(), T: numbers => {
        with_type!(inputs.any("index")?.dtype(), I: indices => scatter::<T, I>(inputs, backend))
    })
}

fn scatter<T: Element, I: Index>(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let (index, source) = (inputs.tensor::<I>("index")?, inputs.tensor::<T>("source")?);
    let (out, reduce) =
        (inputs.copy("destination")?, inputs.settings.choice("reduce", &REDUCTIONS)?);
    Ok(match inputs.settings.word("operation")? {
        "scatter" => {
            let scatter = Scatter::along(inputs.settings.get("axis")?).reduce(reduce);
            Call::reusing(out, move |out| Ok(scatter.run(&*backend, out, &index, &source)?))
        }
        "scatter_nd" => {
            let scatter = ScatterNd::new().reduce(reduce);
            Call::reusing(out, move |out| Ok(scatter.run(&*backend, out, &index, &source)?))
        }
        _ => {
            let scatter = ScatterRows::new().reduce(reduce);
            Call::reusing(out, move |out| Ok(scatter.run(&*backend, out, &index, &source)?))
        }
    })
}
