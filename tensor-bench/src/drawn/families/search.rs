//! The nearest rows of a table for each query: among all of them, or among its own candidates.

use tensor_core::{DType, Float, Int8Table, Tensor, bf16, f16};
use tensor_ops::{AsTable, Hits, Metric, Search};
use tensor_ragged::RaggedTensor;

use crate::agreement::Agreement;
use crate::contender::{Call, SharedBackend};
use crate::drawn::typed::with_type;
use crate::drawn::{Family, cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;

pub(super) static FAMILY: Family =
    Family { name: "search", draw, inputs, ours, agreement: |_| Agreement::Search };

const METRICS: [(&str, Metric); 3] = [
    ("inner_product", Metric::InnerProduct),
    ("cosine", Metric::Cosine),
    ("l2", Metric::SquaredL2),
];

fn draw(dice: &mut Dice) -> Option<Cost> {
    let operation = dice.in_turn("operation", &["search", "search", "search_among"]);
    dice.pick("metric", &METRICS.map(|(name, _)| name));
    let size = dice.values(&["f16", "bf16", "int8"]);
    let (rows, width) = (dice.size("rows", 256..=1_000_000), dice.width(32..=1536));
    let queries = dice.size("queries", 1..=50_000);
    let (scored, reading) = if operation == "search" {
        (rows, Cost::stream(rows, width * size))
    } else {
        let candidates = dice.size("candidates", 16..=10_000.min(rows / 2));
        let ids = Cost::stream(queries * candidates, dice.ids());
        (candidates, ids + Cost::pick(queries * candidates, rows, width * size))
    };
    let k = dice.size("k", 1..=scored.min(1000));
    let ranking = Cost::work(queries * scored, 0.2) + Cost::work(queries * k, 30.0);
    Some(
        reading
            + Cost::stream(queries, 4 * width + 12 * k)
            + Cost::products(queries * scored, width)
            + ranking,
    )
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    let (rows, width, queries) =
        (data.count("rows")?, data.count("width")?, data.count("queries")?);
    // Queries come from the model that made the table, so a peer may hold them in the table's type.
    let exact = data.random.normal(&[queries, width])?;
    let inputs = data.inputs().with("queries", data.floats(exact)?.cast::<f32>()?);
    let inputs = inputs.with("table", data.values(&[rows, width])?);
    if data.settings.is("operation", "search") {
        return Ok(inputs);
    }
    let count = data.count("candidates")?;
    let mut ids = data.positions(queries * count, rows.saturating_sub(count).max(1), count)?;
    for list in ids.as_mut_slice()?.chunks_mut(count) {
        // A repeated id moves on to the next that is free.
        list.sort_unstable();
        (1..count).for_each(|n| list[n] = list[n].max(list[n - 1] + 1));
        if !data.settings.is("ids", "sorted") {
            data.shuffle(list);
        }
    }
    Ok(inputs.with("candidates", data.index(ids.reshape([queries, count])?)?))
}

fn ours(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    match inputs.any("table")?.dtype() {
        DType::U8 => search(Int8Table::from_packed(inputs.tensor("table")?)?, inputs, backend),
        dtype => {
            with_type!(dtype, T: [f32, f16, bf16] => search(inputs.tensor::<T>("table")?, inputs, backend))
        }
    }
}

fn search(
    table: impl AsTable<Element: Float> + 'static,
    inputs: &Inputs,
    backend: SharedBackend,
) -> Result<Call> {
    let (queries, k) = (inputs.tensor::<f32>("queries")?, inputs.count("k")?);
    let search = Search::new(k).metric(inputs.settings.choice("metric", &METRICS)?);
    let read = move |hits: Hits| {
        let shape = [hits.ids.nrows(), k];
        let (scores, ids) = (hits.scores.flat_values(), hits.ids.flat_values());
        Ok(vec![scores.reshape(shape)?.into(), ids.reshape(shape)?.into()])
    };
    let Ok(candidates) = inputs.any("candidates") else {
        return Ok(Call::new(move || Ok(search.run(&*backend, &table, &queries)?), read));
    };
    let count = candidates.shape()[1];
    let splits = Tensor::from_fn([queries.shape()[0] + 1], |query| (query * count) as i64)?;
    with_type!(candidates.dtype(), I: indices => {
        let ids = RaggedTensor::from_row_splits(inputs.tensor::<I>("candidates")?.reshape([-1])?, splits)?;
        Ok(Call::new(move || Ok(search.run_among(&*backend, &table, &queries, &ids)?), read))
    })
}
