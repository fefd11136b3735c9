//! What a workload is made of.

use std::sync::Arc;

use tensor_core::{Parallel, Sequential};

use super::size::Size;
use crate::agreement::Agreement;
use crate::contender::{Answer, Call, Contender, SharedBackend, same_bits};
use crate::error::{Context, Result};
use crate::inputs::{Inputs, Prepare};

/// An operation on inputs of a given shape.
pub struct Workload {
    /// What filters and reports call it.
    pub name: &'static str,
    /// What it computes at full size, in a line.
    pub work: &'static str,
    /// The fastest peer's time over ours that we aim for. A workload without one has no peers.
    pub target: Option<f64>,
    /// How it is computed.
    pub operation: &'static Operation,
    /// Makes its inputs, the same ones each time.
    pub inputs: fn(Size) -> Result<Inputs>,
}

impl Workload {
    /// The sizes that it is benchmarked at. One that shows a single property has a single size.
    pub fn sizes(&self) -> &'static [Size] {
        if self.target.is_some() { &Size::ALL } else { &[Size::Full] }
    }

    /// Whether being `ratio` times as fast as the fastest peer is enough.
    pub fn meets_target(&self, ratio: f64) -> bool {
        self.target.is_none_or(|target| ratio >= target)
    }
}

/// Sets up plain code on a workload's inputs.
pub type PrepareReference = fn(&Inputs) -> Result<Call>;

/// One computation, and each way to do it.
pub struct Operation {
    /// What the peers call it.
    pub name: &'static str,
    /// What else they need to know, as `name=value` words.
    pub settings: &'static str,
    /// Our way.
    pub ours: Prepare,
    /// The plain code that ours is checked against.
    pub reference: PrepareReference,
    /// How closely two answers must match.
    pub agreement: Agreement,
}

/// A workload's inputs at one size, with our answer to them.
pub struct Case {
    /// The inputs.
    pub inputs: Inputs,
    operation: &'static Operation,
    answer: Answer,
}

impl Case {
    /// Makes the inputs, and fails unless our answer agrees with the reference.
    pub fn new(workload: &Workload, size: Size) -> Result<Self> {
        let (mut inputs, operation) = ((workload.inputs)(size)?, workload.operation);
        inputs.settings.update(operation.settings)?;
        let answer = (operation.ours)(&inputs, Arc::new(Parallel::new()))?.answer()?;
        let reference = (operation.reference)(&inputs)?.answer()?;
        let verdict = operation.agreement.check(&inputs, &reference, &answer);
        verdict.context("our result differs from the reference")?;
        Ok(Self { inputs, operation, answer })
    }

    /// Our call on `backend`, which has run once and given the same bits as the checked answer.
    pub fn ours(&self, backend: SharedBackend) -> Result<Call> {
        let mut call = (self.operation.ours)(&self.inputs, backend)?;
        if !same_bits(&call.answer()?, &self.answer) {
            return Err("our result differs between backends".into());
        }
        Ok(call)
    }

    /// [`ours`](Self::ours) on `Sequential` and on `Parallel`.
    pub fn on_both_backends(&self) -> Result<[Call; 2]> {
        Ok([self.ours(Arc::new(Sequential))?, self.ours(Arc::new(Parallel::new()))?])
    }

    /// Fails unless a peer's first answer agrees with ours.
    pub fn check(&self, answer: &Answer) -> Result<()> {
        self.operation.agreement.for_peers().check(&self.inputs, &self.answer, answer)
    }
}
