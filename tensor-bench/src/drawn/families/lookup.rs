//! Rows of a table by id: plain or sharded, into a fresh or a reused output.

use tensor_core::{Index, Tensor};
use tensor_ops::{AsTable, EmbeddingLookup};

use crate::agreement::Agreement;
use crate::contender::{Call, SharedBackend};
use crate::drawn::typed::{with_table, with_type};
use crate::drawn::{Family, cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;

pub(super) static FAMILY: Family =
    Family { name: "lookup", draw, inputs, ours, agreement: |_| Agreement::Rounded };

fn draw(dice: &mut Dice) -> Option<Cost> {
    dice.note("operation", "lookup");
    dice.in_turn("output", &["fresh", "reused"]);
    let size = dice.values(&["f16", "bf16", "f64", "int8"]);
    let (rows, width) = (dice.size("rows", 10_000..=10_000_000), dice.width(8..=4096));
    dice.pick("shards", &[1, 1, 1, 1, 2, 3, 8, 16]);
    let (count, index) = (dice.size("count", 32..=1_000_000), dice.ids());
    let decoded = if size == 1 { 4 } else { size };
    Some(Cost::pick(count, rows, width * size) + Cost::stream(count, index + width * decoded))
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    let (rows, width, count) = (data.count("rows")?, data.count("width")?, data.count("count")?);
    Ok(data
        .inputs()
        .with("table", data.values(&[rows, width])?)
        .with("ids", data.ids(count, rows)?))
}

fn ours(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    with_table!(inputs, table: floats => {
        with_type!(inputs.any("ids")?.dtype(), I: indices => look_up::<I>(table, inputs, backend))
    })
}

fn look_up<I: Index>(
    table: impl AsTable + 'static,
    inputs: &Inputs,
    backend: SharedBackend,
) -> Result<Call> {
    let (ids, lookup) = (inputs.tensor::<I>("ids")?, EmbeddingLookup::new());
    if inputs.settings.is("output", "fresh") {
        return Ok(Call::fresh(move || Ok(lookup.run(&*backend, &table, &ids)?)));
    }
    let out = Tensor::zeros([ids.len(), inputs.count("width")?])?;
    Ok(Call::reusing(out, move |out| Ok(lookup.run_into(&*backend, &table, &ids, out)?)))
}
