//! A kernel, with one property of its inputs varied.

use crate::error::Result;
use crate::inputs::{Inputs, Prepare};

/// A cost this many times its neighbour's is a cliff. Falling out of a cache can cost nearly that.
const JUMP: f64 = 2.5;

/// Our call, and the input whose size its cost is divided by.
#[derive(Clone, Copy)]
pub(super) struct Kernel {
    pub(super) prepare: Prepare,
    pub(super) elements: fn(&Inputs) -> Result<usize>,
}

pub(super) struct Point {
    pub(super) label: String,
    /// The varied property, if it is a number.
    step: Option<usize>,
    pub(super) kernel: Kernel,
    pub(super) inputs: Box<dyn Fn() -> Result<Inputs>>,
}

pub(super) struct Series {
    pub(super) name: String,
    pub(super) points: Vec<Point>,
}

impl Series {
    /// A series to add [`variant`](Self::variant)s to. Each is compared with the first.
    pub(super) fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), points: Vec::new() }
    }

    pub(super) fn variant(
        mut self,
        label: impl ToString,
        kernel: Kernel,
        inputs: impl Fn() -> Result<Inputs> + 'static,
    ) -> Self {
        let (label, inputs) = (label.to_string(), Box::new(inputs));
        self.points.push(Point { label, step: None, kernel, inputs });
        self
    }

    /// A series over a growing number. Each point is compared with the one before.
    pub(super) fn over(
        name: &str,
        steps: impl IntoIterator<Item = usize>,
        kernel: Kernel,
        inputs: fn(usize) -> Result<Inputs>,
    ) -> Self {
        let point = |step: usize| Point {
            label: step.to_string(),
            step: Some(step),
            kernel,
            inputs: Box::new(move || inputs(step)),
        };
        Self { name: name.into(), points: steps.into_iter().map(point).collect() }
    }

    /// Describes the cliff, if there is one, at the last of the points that have `costs` so far.
    pub(super) fn jump(&self, costs: &[f64]) -> Option<String> {
        let this = costs.len().checked_sub(1)?;
        let other = if self.points[this].step.is_some() { this.checked_sub(1)? } else { 0 };
        let (rise, label) = (costs[this] / costs[other], &self.points[other].label);
        if rise > JUMP {
            return Some(format!("{rise:.1} times the cost of {label}"));
        }
        // A fixed cost is spread over more elements as the step grows, which explains that much.
        let growth = self.points[this].step? as f64 / self.points[other].step? as f64;
        (rise * growth * JUMP < 1.0).then(|| format!("{label} costs {:.1} times this", 1.0 / rise))
    }
}
