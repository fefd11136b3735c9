//! Optimizer steps and gradients of bags, many tables in one call, int4 rows, and the losses.
//!
//! The input `table` holds all `tables` one after another, and so do the bags. A step is given the
//! `upstream` gradient of the bags, and does not pool them.

use std::cell::RefCell;
use std::rc::Rc;

use tensor_core::{DType, Float, Index, Int4Table, Int8Table, Tensor, bf16, f16};
use tensor_ops::{
    Adagrad, Adam, AsTable, Combiner, EmbeddingBag, EmbeddingBags, EmbeddingSteps, Loss, Optimizer,
    RaggedTensor, RowwiseAdagrad, Sgd, SigmoidCrossEntropy, SoftmaxCrossEntropy, concat,
};

use crate::agreement::Agreement;
use crate::contender::{Call, SharedBackend};
use crate::drawn::typed::with_type;
use crate::drawn::{Family, cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;

pub(super) static FAMILY: Family =
    Family { name: "training", draw, inputs, ours, agreement: |_| Agreement::Rounded };

const OPERATIONS: [&str; 8] =
    ["step", "bags", "step", "int4_bag", "steps", "cross_entropy", "step", "gradient"];
const OPTIMIZERS: [&str; 4] = ["sgd", "adagrad", "rowwise_adagrad", "adam"];
const RATE: f64 = 0.05;
/// So large that a gradient near zero, whose sign depends on the order of its terms, moves nothing.
const EPS: f64 = 0.1;

fn draw(dice: &mut Dice) -> Option<Cost> {
    let operation = dice.in_turn("operation", &OPERATIONS);
    if operation == "cross_entropy" {
        dice.note("type", "f32");
        if dice.pick("function", &["softmax", "sigmoid"]) == "sigmoid" {
            let examples = dice.size("examples", 100..=10_000_000);
            return Some(Cost::stream(5 * examples, 4) + Cost::work(examples, 1.0));
        }
        let cells = dice.size("examples", 1..=50_000) * dice.size("classes", 2..=250_000);
        return Some(Cost::stream(2 * cells, 4) + Cost::work(cells, 0.3));
    }
    let optimizer = operation.starts_with("step").then(|| dice.pick("optimizer", &OPTIMIZERS));
    dice.pick("combiner", &["sum", "mean"]);
    let bits = match operation {
        "int4_bag" => {
            dice.note("type", "int4");
            4
        }
        "bags" => 8 * dice.values(&["f16", "bf16", "int8"]),
        "gradient" => 8 * dice.values(&["f32"]),
        _ => 8 * dice.values(&["f16", "bf16"]),
    };
    let is_many = matches!(operation, "bags" | "steps");
    let tables = if is_many { dice.size("tables", 2..=100) } else { dice.note("tables", 1) };
    let rows = tables * dice.size("rows", if is_many { 100 } else { 10_000 }..=10_000_000);
    let width = dice.width(8..=if is_many { 256 } else { 1024 });
    let width = dice.note("width", if operation == "int4_bag" { width & !1 } else { width });
    let bags = tables * dice.size("bags", 1..=if is_many { 4096 } else { 50_000 });
    let ids = bags * dice.size("mean", 1..=if is_many { 50 } else { 200 });
    dice.spread("lengths");
    let given =
        Cost::stream(ids, dice.ids()) + Cost::stream(bags, 4 * width) + Cost::work(tables, 100.0);
    let row_bytes = width * bits / 8;
    let state_bytes = match optimizer {
        None if operation == "gradient" => {
            return Some(given + Cost::pick(ids, ids, row_bytes) + Cost::work(ids, 8.0));
        }
        None => return Some(given + Cost::pick(ids, rows, row_bytes)),
        Some("sgd") => 0,
        Some("rowwise_adagrad") => 4,
        Some("adagrad") => 4 * width,
        Some(_) => 8 * width,
    };
    dice.note("rate", RATE);
    dice.note("eps", EPS);
    // Each form of each peer has a table and a state of its own, so those count twice.
    Some(given + Cost::pick(ids, 2 * rows, row_bytes + state_bytes) + Cost::work(ids, 8.0))
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    if data.settings.is("operation", "cross_entropy") {
        let examples = data.count("examples")?;
        if data.settings.is("function", "sigmoid") {
            let inputs = data.inputs().with("logits", data.values(&[examples])?);
            return Ok(inputs.with("labels", data.random.uniform(&[examples], 2)?.cast::<f32>()?));
        }
        let classes = data.count("classes")?;
        let inputs = data.inputs().with("logits", data.values(&[examples, classes])?);
        return Ok(inputs.with("labels", data.random.uniform(&[examples], classes)?));
    }
    let (tables, rows, width) = (data.count("tables")?, data.count("rows")?, data.count("width")?);
    let (bags, mut lengths, mut ids) = (data.count("bags")?, Vec::new(), Vec::new());
    for _ in 0..tables {
        let own = data.lengths(bags)?;
        let count = own.iter().sum::<i64>() as usize;
        ids.push(data.positions(count, rows, count)?);
        lengths.extend(own);
    }
    let table = match data.settings.is("type", "int4") {
        true => Int4Table::quantize(data.random.normal(&[rows, width])?)?.packed().shards()[0]
            .clone()
            .into(),
        false => data.values(&[tables * rows, width])?,
    };
    let inputs = data.inputs().with("table", table).with("ids", data.index(concat(&ids, 0)?)?);
    let inputs = inputs.with("row_splits", crate::random::row_splits(&lengths)?.0);
    Ok(inputs.with("upstream", data.random.normal(&[bags, tables * width])?))
}

fn ours(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    if inputs.settings.is("operation", "cross_entropy") {
        let logits = inputs.tensor::<f32>("logits")?;
        let answer = |loss: Loss<Tensor<f32>>| {
            Ok(vec![Tensor::from(vec![loss.mean as f32]).into(), loss.gradient.into()])
        };
        if inputs.settings.is("function", "sigmoid") {
            let labels = inputs.tensor::<f32>("labels")?;
            let call = move || Ok(SigmoidCrossEntropy::new().run(&*backend, &logits, &labels)?);
            return Ok(Call::new(call, answer));
        }
        let labels = inputs.tensor::<i64>("labels")?;
        let call = move || Ok(SoftmaxCrossEntropy::new().run(&*backend, &logits, &labels)?);
        return Ok(Call::new(call, answer));
    }
    with_type!(inputs.any("ids")?.dtype(), I: indices => Bags::<I>::new(inputs, backend)?.call(inputs))
}

/// What a call on any tables is given.
struct Bags<I: Index> {
    backend: SharedBackend,
    bag: EmbeddingBag<'static>,
    ids: Vec<RaggedTensor<I>>,
    upstream: Tensor<f32>,
}

impl<I: Index> Bags<I> {
    fn new(inputs: &Inputs, backend: SharedBackend) -> Result<Self> {
        let (all, bags) = (inputs.ragged::<I>("ids")?, inputs.count("bags")?);
        let own = |table| all.slice_rows(table * bags..(table + 1) * bags)?.to_ragged();
        let ids = (0..inputs.count("tables")?).map(own).collect::<tensor_core::Result<_>>()?;
        let combiner = inputs
            .settings
            .choice("combiner", &[("sum", Combiner::Sum), ("mean", Combiner::Mean)])?;
        Ok(Self {
            backend,
            bag: EmbeddingBag::new(combiner),
            ids,
            upstream: inputs.tensor("upstream")?,
        })
    }

    fn call(self, inputs: &Inputs) -> Result<Call> {
        match (inputs.settings.word("operation")?, inputs.any("table")?.dtype()) {
            ("int4_bag", _) => {
                let table = Int4Table::from_packed(inputs.tensor("table")?)?;
                Ok(Call::fresh(move || Ok(self.bag.run(&*self.backend, &table, &self.ids[0])?)))
            }
            ("gradient", _) => {
                let table = inputs.tensor::<f32>("table")?;
                Ok(Call::new(
                    move || {
                        Ok(self.bag.gradient(
                            &*self.backend,
                            &table,
                            &self.ids[0],
                            &self.upstream,
                        )?)
                    },
                    |gradient| {
                        Ok(vec![gradient.ids().clone().into(), gradient.rows().clone().into()])
                    },
                ))
            }
            ("bags", DType::U8) => {
                let tables = tables(inputs)?.into_iter().map(Int8Table::from_packed);
                Ok(self.pool(tables.collect::<tensor_core::Result<_>>()?))
            }
            ("bags", dtype) => {
                with_type!(dtype, T: [f32, f16, bf16] => Ok(self.pool(tables::<T>(inputs)?)))
            }
            (_, dtype) => with_type!(dtype, T: [f32, f16, bf16] => self.step::<T>(inputs)),
        }
    }

    fn pool<A: AsTable<Element: Float<Wide = f32>> + Send + Sync + 'static>(
        self,
        tables: Vec<A>,
    ) -> Call {
        Call::fresh(move || {
            let parts = tables.iter().zip(&self.ids);
            let all = parts
                .fold(EmbeddingBags::new(), |all, (table, ids)| all.part(&self.bag, table, ids));
            Ok(all.run(&*self.backend)?)
        })
    }

    fn step<T: Float<Wide = f32>>(self, inputs: &Inputs) -> Result<Call> {
        let tables = tables::<T>(inputs)?;
        let mut optimizers =
            tables.iter().map(|table| optimizer(inputs, table)).collect::<Result<Vec<_>>>()?;
        let tables = Rc::new(RefCell::new(tables));
        let (Self { backend, bag, ids, upstream }, trained) = (self, tables.clone());
        let step = move || {
            let tables = &mut **tables.borrow_mut();
            if let [table] = tables {
                return Ok(optimizers[0].step_bags(&*backend, table, &bag, &ids[0], &upstream)?);
            }
            let mut steps = EmbeddingSteps::new();
            for ((table, ids), optimizer) in tables.iter_mut().zip(&ids).zip(&mut optimizers) {
                steps = steps.part(&bag, table, ids, optimizer);
            }
            Ok(steps.run(&*backend, &upstream)?)
        };
        Ok(Call::new(step, move |()| Ok(vec![concat(&trained.borrow(), 0)?.into()])))
    }
}

/// Each table in memory of its own.
fn tables<T: tensor_core::Element>(inputs: &Inputs) -> Result<Vec<Tensor<T>>> {
    let (all, rows) = (inputs.tensor::<T>("table")?, inputs.count("rows")?);
    let own = |table| Ok(all.slice_rows(table * rows..(table + 1) * rows)?.view().to_tensor()?);
    (0..inputs.count("tables")?).map(own).collect()
}

fn optimizer<T: Float<Wide = f32>>(inputs: &Inputs, table: &Tensor<T>) -> Result<Optimizer> {
    let (rate, eps) = (inputs.settings.get("rate")?, inputs.settings.get("eps")?);
    Ok(match inputs.settings.word("optimizer")? {
        "sgd" => Sgd::new(rate).state_for(table),
        "adagrad" => Adagrad::new(rate).eps(eps).state_for(table),
        "rowwise_adagrad" => RowwiseAdagrad::new(rate).eps(eps).state_for(table),
        _ => Adam::new(rate).eps(eps).state_for(table),
    }?)
}
