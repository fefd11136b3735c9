//! The everyday operations of language and graph models. Each turn has a file of its own.

mod along;
mod batches;
mod draws;
mod graphs;
mod products;

use crate::agreement::Agreement;
use crate::contender::{Call, SharedBackend};
use crate::drawn::{Family, cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::{Inputs, Prepare};
use crate::settings::Settings;

pub(super) static FAMILY: Family = Family { name: "everyday", draw, inputs, ours, agreement };

/// Operations that take alike inputs.
struct Turn {
    operations: &'static [&'static str],
    draw: fn(&str, &mut Dice) -> Option<Cost>,
    inputs: fn(&mut Data<'_>) -> Result<Inputs>,
    ours: Prepare,
}

const TURNS: [Turn; 5] = [graphs::TURN, draws::TURN, products::TURN, along::TURN, batches::TURN];

fn draw(dice: &mut Dice) -> Option<Cost> {
    let turn = &TURNS[dice.in_turn("operation", &[0, 1, 2, 3, 4])];
    (turn.draw)(dice.pick("operation", turn.operations), dice)
}

fn turn(settings: &Settings) -> Result<&'static Turn> {
    let operation = settings.word("operation")?;
    let found = TURNS.iter().find(|turn| turn.operations.contains(&operation));
    Ok(found.ok_or_else(|| format!("the operation cannot be `{operation}`"))?)
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    (turn(data.settings)?.inputs)(data)
}

fn ours(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    (turn(&inputs.settings)?.ours)(inputs, backend)
}

fn agreement(operation: &str) -> Agreement {
    match operation {
        // Rounding can move the end of a nucleus by a token, so a row is compared by its outline.
        "top_p" => Agreement::Within(0.02),
        _ if draws::TURN.operations.contains(&operation) => Agreement::Drawn,
        _ => Agreement::Rounded,
    }
}
