//! Optimizer steps on distributed tables. The state of a row stays with the row.

use std::fmt;

use tensor_core::kernel::Real;
use tensor_core::{Backend, Error, Float, Index, Result, SparseRows, Tensor};

use super::collective::{Collective, collective};
use super::communicator::Communicator;
use super::deliver::{Delivered, Updates, deliver};
use super::table::{Distributed, byte_rows};
use crate::batch::AsBatch;
use crate::embedding::parts::blame;
use crate::embedding::{EmbeddingBag, EmbeddingLookup, RowSums};
use crate::optim::{Optimizer, Step};

impl<W: Real> Optimizer<W> {
    /// Applies each rank's own `gradient` to a distributed table. This must have been made for the rank's
    /// [shard](Distributed::shard).
    ///
    /// It is one step, with the bits of [`step`](Self::step) on the whole table given all ranks'
    /// gradients in rank order. So they are added, and not averaged.
    ///
    /// ```
    /// use tensor_ops::cluster::{Distributed, Threads};
    /// use tensor_ops::{Partition, Sequential, Sgd, SparseRows, tensor};
    ///
    /// let shards = Threads::new(2).run(|world| {
    ///     let mut table = Distributed::from_shard(world, tensor![0.0f32, 0.0], Partition::Div)?;
    ///     let mut sgd = Sgd::new(0.5).state_for(table.shard())?;
    ///     let gradient = SparseRows::new(tensor![world.rank() as i64, 3], tensor![2.0, 4.0])?;
    ///     sgd.step_distributed(&Sequential, &mut table, &gradient)?;
    ///     Ok(table.into_shard())
    /// })?;
    /// assert_eq!(shards, [tensor![-1.0, -1.0], tensor![0.0, -4.0]]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`step`](Self::step) on any rank, and if the ranks' optimizers differ in their options or
    /// their number of steps. Then no rank changes anything. Also
    /// [as for every collective call](super#faults).
    pub fn step_distributed<T: Float<Wide = W>>(
        &mut self,
        backend: &dyn Backend,
        table: &mut Distributed<'_, Tensor<T>>,
        gradient: &SparseRows<W>,
    ) -> Result<()> {
        if table.is_whole() {
            return self.step(backend, &mut table.shard, gradient);
        }
        let (world, mut part) = (table.world, Trained { table, gradient, optimizer: self });
        collective(world, "step", format_args!("{}", part.describe()), |all| {
            take_steps(all, backend, &mut [&mut part], |_, error| error)
        })
    }

    /// [`EmbeddingBag::gradient_distributed`], and then [`step_distributed`](Self::step_distributed). A
    /// rank sends one row for each distinct id.
    ///
    /// # Errors
    ///
    /// As for those two.
    pub fn step_bags_distributed<T: Float<Wide = W>>(
        &mut self,
        backend: &dyn Backend,
        table: &mut Distributed<'_, Tensor<T>>,
        bag: &EmbeddingBag<'_>,
        ids: impl AsBatch<Element: Index>,
        upstream: impl AsBatch<Element: Float>,
    ) -> Result<()> {
        if table.is_whole() {
            return self.step_bags(backend, &mut table.shard, bag, ids, upstream);
        }
        let gradient = bag.gradient_distributed(backend, table, ids, upstream)?;
        self.step_distributed(backend, table, &gradient)
    }

    /// [`EmbeddingLookup::gradient_distributed`], and then [`step_distributed`](Self::step_distributed).
    ///
    /// # Errors
    ///
    /// As for those two.
    pub fn step_lookup_distributed<T: Float<Wide = W>>(
        &mut self,
        backend: &dyn Backend,
        table: &mut Distributed<'_, Tensor<T>>,
        lookup: &EmbeddingLookup,
        ids: impl AsBatch<Element: Index>,
        upstream: impl AsBatch<Element: Float>,
    ) -> Result<()> {
        if table.is_whole() {
            return self.step_lookup(backend, &mut table.shard, lookup, ids, upstream);
        }
        let gradient = lookup.gradient_distributed(backend, table, ids, upstream)?;
        self.step_distributed(backend, table, &gradient)
    }
}

/// An [`Optimizer::step_distributed`] on each of many tables, in the rounds that one takes. If one of them
/// is refused on any rank, no table changes. [`DistributedBags`](super::DistributedBags) gives the
/// gradients, and has an example.
#[must_use]
pub struct DistributedSteps<'a> {
    world: &'a dyn Communicator,
    parts: Vec<Box<dyn Trainee<f32> + 'a>>,
}

impl<'a> DistributedSteps<'a> {
    /// No table yet.
    pub fn new(world: &'a dyn Communicator) -> Self {
        Self { world, parts: Vec::new() }
    }

    /// Adds a table of any type but `f64`, with this rank's gradient of it and its optimizer.
    pub fn part(
        mut self,
        table: &'a mut Distributed<'_, Tensor<impl Float<Wide = f32>>>,
        gradient: &'a SparseRows,
        optimizer: &'a mut Optimizer,
    ) -> Self {
        self.parts.push(Box::new(Trained { table, gradient, optimizer }));
        self
    }

    /// Takes the steps.
    ///
    /// # Errors
    ///
    /// As for [`Optimizer::step_distributed`]. The error names the part.
    pub fn run(mut self, backend: &dyn Backend) -> Result<()> {
        let steps = Vec::from_iter(self.parts.iter().map(|part| part.describe())).join(", ");
        let mut parts = Vec::from_iter(self.parts.iter_mut().map(|part| &mut **part as _));
        collective(self.world, "embedding_steps", format_args!("[{steps}]"), |all| {
            take_steps(all, backend, &mut parts, blame)
        })
    }
}

impl fmt::Debug for DistributedSteps<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DistributedSteps").field("parts", &self.parts.len()).finish()
    }
}

/// Sends the gradients to their owners, who take their steps only once all know that they can.
fn take_steps<W: Real>(
    all: &mut Collective<'_>,
    backend: &dyn Backend,
    parts: &mut [&mut dyn Trainee<W>],
    blame: fn(usize, Error) -> Error,
) -> Result<()> {
    let (mut updates, mut gradients, mut steps) = (Vec::new(), Vec::new(), Vec::new());
    for (n, part) in parts.iter().enumerate() {
        updates.push(part.route(all, backend).map_err(|error| blame(n, error))?);
    }
    for (part, arrived) in parts.iter().zip(deliver(all, backend, &updates)?) {
        gradients.push(part.unpack(arrived)?);
    }
    for (n, (part, gradient)) in parts.iter_mut().zip(&gradients).enumerate() {
        steps.push(part.prepare(backend, gradient).map_err(|error| blame(n, error))?);
    }
    all.vote()?;
    parts.iter_mut().zip(steps).try_for_each(|(part, step)| part.apply(backend, step))
}

/// One table's step, without the table's type.
trait Trainee<W: Real> {
    /// What the ranks must agree on.
    fn describe(&self) -> String;

    /// Checks this rank's gradient, and finds its owners.
    fn route(&self, all: &Collective<'_>, backend: &dyn Backend) -> Result<Updates<'_>>;

    /// The gradient of this rank's shard.
    fn unpack(&self, arrived: Delivered) -> Result<SparseRows<W>>;

    fn prepare<'g>(
        &mut self,
        backend: &dyn Backend,
        gradient: &'g SparseRows<W>,
    ) -> Result<Step<'g, W>>;

    fn apply(&mut self, backend: &dyn Backend, step: Step<'_, W>) -> Result<()>;
}

struct Trained<'a, 'w, T: Float> {
    table: &'a mut Distributed<'w, Tensor<T>>,
    gradient: &'a SparseRows<T::Wide>,
    optimizer: &'a mut Optimizer<T::Wide>,
}

impl<T: Float> Trainee<T::Wide> for Trained<'_, '_, T> {
    fn describe(&self) -> String {
        format!("{} on {}", self.optimizer.describe(), self.table.label)
    }

    fn route(&self, all: &Collective<'_>, backend: &dyn Backend) -> Result<Updates<'_>> {
        let (ids, rows, layout) = (self.gradient.ids(), self.gradient.rows(), self.table.layout());
        self.table.check_world(all)?;
        // The owners would find these faults too, but not whose they are.
        RowSums::of_gradient(backend, self.gradient, self.table.shape())?
            .check_finite(backend, [0, 1])?;
        Ok(Updates {
            layout,
            routes: layout.route(backend, ids)?,
            values: byte_rows(rows.as_rows()),
        })
    }

    fn unpack(&self, arrived: Delivered) -> Result<SparseRows<T::Wide>> {
        SparseRows::new(arrived.rows, arrived.values.into_tensor(&self.table.shape()[1..])?)
    }

    fn prepare<'g>(
        &mut self,
        backend: &dyn Backend,
        gradient: &'g SparseRows<T::Wide>,
    ) -> Result<Step<'g, T::Wide>> {
        let locator = self.table.layout().locator();
        self.optimizer.numbering = [locator.id(self.table.world.rank(), 0), locator.id_step()];
        let sums = self.optimizer.sums(backend, &self.table.shard, gradient)?;
        self.optimizer.prepare(backend, &mut self.table.shard, sums)
    }

    fn apply(&mut self, backend: &dyn Backend, step: Step<'_, T::Wide>) -> Result<()> {
        self.optimizer.apply(backend, &mut self.table.shard, step)
    }
}
