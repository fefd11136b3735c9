//! Bags of a table's rows, pooled with or without weights.

use tensor_core::{Float, Index};
use tensor_ops::{AsTable, Combiner, EmbeddingBag};

use crate::agreement::Agreement;
use crate::contender::{Call, SharedBackend};
use crate::drawn::typed::{with_table, with_type};
use crate::drawn::{Family, cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;

pub(super) static FAMILY: Family =
    Family { name: "bag", draw, inputs, ours, agreement: |_| Agreement::Rounded };

const COMBINERS: [(&str, Combiner); 4] = [
    ("sum", Combiner::Sum),
    ("mean", Combiner::Mean),
    ("sqrtn", Combiner::SqrtN),
    ("max", Combiner::Max),
];

fn draw(dice: &mut Dice) -> Option<Cost> {
    dice.note("operation", "bag");
    if dice.in_turn("combiner", &COMBINERS.map(|(name, _)| name)) != "max" {
        dice.pick("weights", &["no", "yes"]);
    }
    let size = dice.values(&["f16", "bf16", "f64", "int8"]);
    let (rows, width) = (dice.size("rows", 10_000..=10_000_000), dice.width(8..=1024));
    dice.pick("shards", &[1, 1, 1, 8]);
    let (bags, mean) = (dice.size("bags", 1..=50_000), dice.size("mean", 2..=200));
    dice.spread("lengths");
    let ids = Cost::stream(bags * mean, dice.ids());
    Some(ids + Cost::pick(bags * mean, rows, width * size) + Cost::stream(bags, width * size))
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    let (rows, width) = (data.count("rows")?, data.count("width")?);
    let (splits, count) = data.row_splits(data.count("bags")?)?;
    let inputs = data.inputs().with("table", data.values(&[rows, width])?);
    let inputs = inputs.with("ids", data.ids(count, rows)?).with("row_splits", splits);
    match data.settings.is("weights", "yes") {
        true => Ok(inputs.with("weights", data.factors(&[count])?)),
        false => Ok(inputs),
    }
}

fn ours(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    with_table!(inputs, table: floats => {
        with_type!(inputs.any("ids")?.dtype(), I: indices => pool::<_, I>(table, inputs, backend))
    })
}

fn pool<A: AsTable<Element: Float> + 'static, I: Index>(
    table: A,
    inputs: &Inputs,
    backend: SharedBackend,
) -> Result<Call> {
    let (ids, combiner) =
        (inputs.ragged::<I>("ids")?, inputs.settings.choice("combiner", &COMBINERS)?);
    let weights =
        inputs.settings.is("weights", "yes").then(|| inputs.ragged::<A::Element>("weights"));
    let weights = weights.transpose()?;
    Ok(Call::fresh(move || {
        let bag = weights.iter().fold(EmbeddingBag::new(combiner), EmbeddingBag::weights);
        Ok(bag.run(&*backend, &table, &ids)?)
    }))
}
