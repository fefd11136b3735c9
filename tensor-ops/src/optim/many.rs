//! Steps on many tables in one call.

use std::fmt;

use tensor_core::kernel::{Rows, lists, operation};
use tensor_core::{Backend, Float, Index, Result};

use super::optimizer::Optimizer;
use super::step::Step;
use crate::batch::AsBatch;
use crate::embedding::EmbeddingBag;
use crate::embedding::parts::{Extent, Feature, Layout};
use crate::table::Trainable;

/// How many times longer than pooling a table's bags it takes to prepare its step, or to take it.
const EFFORT: usize = 3;

/// The way back from [`EmbeddingBags`](crate::EmbeddingBags): an [`Optimizer::step_bags`] on each of
/// many tables, as one job. If one of them is refused, no table changes.
///
/// A table that serves several parts can be lent only once. For that, join the parts'
/// [`gradients`](crate::EmbeddingBags::gradients), and take one [`Optimizer::step`].
///
/// ```
/// use tensor_ops::{Combiner, EmbeddingBag, EmbeddingSteps, Sequential, Sgd, ragged, tensor};
///
/// let (mut users, mut items) = (tensor![[0.0f32], [0.0]], tensor![[0.0f32, 0.0]]);
/// let (sgd, mean) = (Sgd::new(1.0), EmbeddingBag::new(Combiner::Mean));
/// let (mut for_users, mut for_items) = (sgd.state_for(&users)?, sgd.state_for(&items)?);
/// EmbeddingSteps::new()
///     .part(&mean, &mut users, [1], &mut for_users)
///     .skip(1) // a frozen table's column
///     .part(&mean, &mut items, ragged![[0, 0]], &mut for_items)
///     .run(&Sequential, [[1.0, 9.0, 2.0, 3.0]])?;
/// assert_eq!((users, items), (tensor![[0.0], [-1.0]], tensor![[-2.0, -3.0]]));
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct EmbeddingSteps<'a> {
    parts: Vec<Box<dyn Trainee + 'a>>,
}

impl<'a> EmbeddingSteps<'a> {
    /// No table yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the table that the next columns were pooled from, with the arguments of
    /// [`EmbeddingBags::part`](crate::EmbeddingBags::part) and its optimizer.
    pub fn part(
        mut self,
        bag: &EmbeddingBag<'a>,
        table: &'a mut (impl Trainable<Element: Float<Wide = f32>> + Send + ?Sized),
        ids: impl AsBatch<Element: Index> + Send + 'a,
        optimizer: &'a mut Optimizer,
    ) -> Self {
        self.parts.push(Box::new((Feature { bag: bag.clone(), table, ids }, optimizer)));
        self
    }

    /// Passes over `columns` that no table is trained from, such as a frozen table's or dense features.
    pub fn skip(mut self, columns: usize) -> Self {
        self.parts.push(Box::new(Skipped(columns)));
        self
    }

    /// Takes the steps, given the `upstream` gradient of the whole `[batch, total width]` matrix.
    ///
    /// # Errors
    ///
    /// As for [`Optimizer::step_bags`] and [`EmbeddingBags::run`](crate::EmbeddingBags::run). The error
    /// names the part.
    pub fn run(
        mut self,
        backend: &dyn Backend,
        upstream: impl AsBatch<Element: Float>,
    ) -> Result<()> {
        operation("embedding_steps", || {
            let layout = Layout::new(&mut self.parts.iter().map(|part| part.extent()), EFFORT)?;
            self.take(backend, &layout, layout.upstream(backend, &upstream.as_batch())?.rows())
        })
    }

    fn take(
        &mut self,
        backend: &dyn Backend,
        layout: &Layout,
        upstream: Rows<'_, f32>,
    ) -> Result<()> {
        let mut parts = lists::collect(self.parts.iter_mut().map(|part| (part, None)))?;
        layout.run(backend, &mut parts, &|backend, n, (part, step)| {
            part.prepare(backend, upstream.columns(layout.columns(n))).map(|own| *step = own)
        })?;
        layout.run(backend, &mut parts, &|backend, _, (part, step)| {
            step.take().map_or(Ok(()), |step| part.apply(backend, step))
        })
    }
}

impl fmt::Debug for EmbeddingSteps<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EmbeddingSteps").field("parts", &self.parts.len()).finish()
    }
}

/// One part, without its types.
trait Trainee: Send {
    fn extent(&self) -> Result<Extent>;

    fn prepare<'u>(
        &mut self,
        _: &dyn Backend,
        _upstream: Rows<'u, f32>,
    ) -> Result<Option<Step<'u, f32>>> {
        Ok(None)
    }

    fn apply(&mut self, _: &dyn Backend, _: Step<'_, f32>) -> Result<()> {
        Ok(())
    }
}

struct Skipped(usize);

impl Trainee for Skipped {
    fn extent(&self) -> Result<Extent> {
        Ok(Extent::idle(self.0))
    }
}

impl<P, B> Trainee for (Feature<'_, &mut P, B>, &mut Optimizer)
where
    P: Trainable<Element: Float<Wide = f32>> + Send + ?Sized,
    B: AsBatch<Element: Index> + Send,
{
    fn extent(&self) -> Result<Extent> {
        self.0.extent()
    }

    fn prepare<'u>(
        &mut self,
        backend: &dyn Backend,
        upstream: Rows<'u, f32>,
    ) -> Result<Option<Step<'u, f32>>> {
        let (sums, _) = self.0.sums(backend, upstream)?;
        self.1.prepare(backend, self.0.table, sums).map(Some)
    }

    fn apply(&mut self, backend: &dyn Backend, step: Step<'_, f32>) -> Result<()> {
        self.1.apply(backend, self.0.table, step)
    }
}
