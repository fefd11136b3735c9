//! A call that is set up and ready to be timed.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tensor_core::{AnyTensor, Backend, DType, Element, Tensor};
use tensor_ragged::RaggedTensor;

use crate::error::Result;

/// What a call computed. A ragged tensor is its values, then its row splits.
pub type Answer = Vec<AnyTensor>;

/// A ragged tensor as an answer.
pub fn components<T: Element>(rows: &RaggedTensor<T>) -> Answer {
    let splits = rows.nested_row_splits().iter().map(|splits| splits.clone().into());
    [rows.flat_values().clone().into()].into_iter().chain(splits).collect()
}

/// A backend that a call can keep.
pub type SharedBackend = Arc<dyn Backend>;

/// Whether two answers have the same types, shapes and bits.
pub fn same_bits(a: &[AnyTensor], b: &[AnyTensor]) -> bool {
    fn parts(x: &AnyTensor) -> (DType, &[usize], &[u8]) {
        (x.dtype(), x.shape(), x.as_bytes())
    }
    a.iter().map(parts).eq(b.iter().map(parts))
}

/// One way to run a workload: ours on some backend, a plain loop, or a Python library.
pub trait Contender {
    /// Makes one call and returns its result. Only the first call's is comparable, since a call
    /// that works in place starts from what the last one left.
    fn answer(&mut self) -> Result<Answer>;

    /// Calls at least once and until `budget` is spent, and returns how long each call took,
    /// freeing its result included.
    fn time(&mut self, budget: Duration) -> Result<Vec<Duration>>;
}

/// A [`Contender`] in this process.
pub struct Call(Box<dyn Step>);

trait Step {
    fn run(&mut self) -> Result<()>;
    fn answer(&mut self) -> Result<Answer>;
}

impl Call {
    /// A call that returns its result, which `read` turns into an answer outside of the timing.
    pub fn new<R>(
        call: impl FnMut() -> Result<R> + 'static,
        read: impl Fn(R) -> Result<Answer> + 'static,
    ) -> Self {
        Self(Box::new((call, read)))
    }

    /// A call that returns a new tensor.
    pub fn fresh<T: Element>(call: impl FnMut() -> Result<Tensor<T>> + 'static) -> Self {
        Self::new(call, |tensor| Ok(vec![tensor.into()]))
    }

    /// A call that writes to `out`, the same one each time. Drop an answer before the next call.
    pub fn reusing<T: Element>(
        mut out: Tensor<T>,
        mut call: impl FnMut(&mut Tensor<T>) -> Result<()> + 'static,
    ) -> Self {
        Self::fresh(move || call(&mut out).map(|()| out.clone()))
    }

    /// Makes one call and drops its result.
    pub fn run(&mut self) -> Result<()> {
        self.0.run()
    }
}

impl<R, Run: FnMut() -> Result<R>, Read: Fn(R) -> Result<Answer>> Step for (Run, Read) {
    fn run(&mut self) -> Result<()> {
        black_box(self.0()?);
        Ok(())
    }

    fn answer(&mut self) -> Result<Answer> {
        self.1(self.0()?)
    }
}

impl Contender for Call {
    fn answer(&mut self) -> Result<Answer> {
        self.0.answer()
    }

    fn time(&mut self, budget: Duration) -> Result<Vec<Duration>> {
        let mut durations = Vec::new();
        let begun = Instant::now();
        while durations.is_empty() || begun.elapsed() < budget {
            let start = Instant::now();
            self.run()?;
            durations.push(start.elapsed());
        }
        Ok(durations)
    }
}
