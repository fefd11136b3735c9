//! Optimizer steps on distributed tables. The state of a row stays with the row.

use std::fmt;

use tensor_core::kernel::{PlainCodec, Real};
use tensor_core::{Backend, Error, Float, Index, Result, SparseRows, Tensor};

use super::collective::{Collective, collective};
use super::communicator::Communicator;
use super::deliver::{Updates, deliver};
use super::table::{Distributed, Spread};
use crate::batch::AsBatch;
use crate::embedding::parts::blame;
use crate::embedding::{EmbeddingBag, EmbeddingLookup, RowReader, RowSums};
use crate::optim::{Optimizer, Step};
use crate::table::Outline;

impl<W: Real> Optimizer<W> {
    /// Applies each rank's own `gradient` to a distributed table. This must have been made for the rank's
    /// [shard](Distributed::shard).
    ///
    /// A rank adds up the rows of its repeated ids, and sends each id once. The owners take one step, with
    /// the bits of [`step`](Self::step) on the whole table given those sums in rank order. So the ranks'
    /// gradients are added, and not averaged.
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
        self.take_distributed(backend, table, |shape| {
            RowSums::of_gradient(backend, gradient, shape)
        })
    }

    /// [`EmbeddingBag::gradient_distributed`], and then [`step_distributed`](Self::step_distributed), with the same
    /// bits. The gradient of a sum or a mean is stored only as it is sent.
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
        if !bag.is_linear() {
            let gradient = bag.gradient_distributed(backend, table, ids, upstream)?;
            return self.step_distributed(backend, table, &gradient);
        }
        self.take_distributed(backend, table, |shape| {
            let outline = Outline::<PlainCodec<T>>::new(shape);
            Ok(bag.sums(backend, outline, ids.as_batch(), &upstream.as_batch())?.0)
        })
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
        if !lookup.is_linear() {
            let gradient = lookup.gradient_distributed(backend, table, ids, upstream)?;
            return self.step_distributed(backend, table, &gradient);
        }
        self.take_distributed(backend, table, |shape| {
            let outline = Outline::<PlainCodec<T>>::new(shape);
            Ok(lookup.sums(backend, outline, ids.as_batch(), &upstream.as_batch())?.0)
        })
    }

    /// Takes a step by this rank's `sums` for a table of the given shape.
    fn take_distributed<'g, T: Float<Wide = W>>(
        &mut self,
        backend: &dyn Backend,
        table: &mut Distributed<'_, Tensor<T>>,
        sums: impl FnOnce(&[usize]) -> Result<RowSums<'g, W>>,
    ) -> Result<()> {
        let (world, mut part) = (table.spread.world, Trained { table, optimizer: self });
        collective(world, "step", format_args!("{}", part.describe()), |all| {
            let sums = sums(&part.spread().shape)?;
            take_steps(all, backend, &mut [&mut part], &[sums], |_, error| error)
        })
    }
}

/// An [`Optimizer::step_distributed`] on each of many tables, in the rounds that one takes. If one of them
/// is refused on any rank, no table changes. [`DistributedBags`](super::DistributedBags) gives the
/// gradients, and has an example.
#[must_use]
pub struct DistributedSteps<'a> {
    world: &'a dyn Communicator,
    parts: Vec<Box<dyn Trainee<f32> + 'a>>,
    gradients: Vec<&'a SparseRows>,
}

impl<'a> DistributedSteps<'a> {
    /// No table yet.
    pub fn new(world: &'a dyn Communicator) -> Self {
        Self { world, parts: Vec::new(), gradients: Vec::new() }
    }

    /// Adds a table of any type but `f64`, with this rank's gradient of it and its optimizer.
    pub fn part(
        mut self,
        table: &'a mut Distributed<'_, Tensor<impl Float<Wide = f32>>>,
        gradient: &'a SparseRows,
        optimizer: &'a mut Optimizer,
    ) -> Self {
        self.parts.push(Box::new(Trained { table, optimizer }));
        self.gradients.push(gradient);
        self
    }

    /// Takes the steps.
    ///
    /// # Errors
    ///
    /// As for [`Optimizer::step_distributed`]. The error names the part.
    pub fn run(mut self, backend: &dyn Backend) -> Result<()> {
        let steps = Vec::from_iter(self.parts.iter().map(|part| part.describe())).join(", ");
        let mut parts =
            Vec::from_iter(self.parts.iter_mut().map(|part| &mut **part as &mut dyn Trainee<_>));
        collective(self.world, "embedding_steps", format_args!("[{steps}]"), |all| {
            let mut sums = Vec::new();
            for (n, (part, gradient)) in parts.iter().zip(self.gradients).enumerate() {
                let table = part.spread();
                let own = table
                    .check_world(all)
                    .and_then(|()| RowSums::of_gradient(backend, gradient, &table.shape));
                sums.push(own.map_err(|error| blame(n, error))?);
            }
            take_steps(all, backend, &mut parts, &sums, blame)
        })
    }
}

impl fmt::Debug for DistributedSteps<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DistributedSteps").field("parts", &self.parts.len()).finish()
    }
}

/// Sends each part's `sums` to their owners, who take their steps only once all know that they can.
fn take_steps<W: Real>(
    all: &mut Collective<'_>,
    backend: &dyn Backend,
    parts: &mut [&mut dyn Trainee<W>],
    sums: &[RowSums<'_, W>],
    blame: fn(usize, Error) -> Error,
) -> Result<()> {
    let (mut updates, mut gradients, mut steps) = (Vec::new(), Vec::new(), Vec::new());
    for (n, (part, sums)) in parts.iter().zip(sums).enumerate() {
        // The owners would find this fault too, but not whose it is.
        sums.check_finite(backend, [0, 1]).map_err(|error| blame(n, error))?;
        let layout = part.spread().layout;
        updates.push(Updates {
            layout,
            routes: layout.route_on(backend, sums.ids())?,
            values: sums,
        });
    }
    for (part, own) in parts.iter().zip(deliver(all, backend, &updates)?) {
        let values = own.values.into_tensor(&part.spread().shape[1..])?;
        gradients.push(SparseRows::new(own.rows, values)?);
    }
    for (n, (part, gradient)) in parts.iter_mut().zip(&gradients).enumerate() {
        steps.push(part.prepare(backend, gradient).map_err(|error| blame(n, error))?);
    }
    all.vote()?;
    parts.iter_mut().zip(steps).try_for_each(|(part, step)| part.apply(backend, step))
}

/// A table and its optimizer, without the table's type.
trait Trainee<W: Real> {
    fn spread(&self) -> &Spread<'_>;

    /// What the ranks must agree on.
    fn describe(&self) -> String;

    /// For the `gradient` of this rank's shard.
    fn prepare<'g>(
        &mut self,
        backend: &dyn Backend,
        gradient: &'g SparseRows<W>,
    ) -> Result<Step<'g, W>>;

    fn apply(&mut self, backend: &dyn Backend, step: Step<'_, W>) -> Result<()>;
}

struct Trained<'a, 'w, T: Float> {
    table: &'a mut Distributed<'w, Tensor<T>>,
    optimizer: &'a mut Optimizer<T::Wide>,
}

impl<T: Float> Trainee<T::Wide> for Trained<'_, '_, T> {
    fn spread(&self) -> &Spread<'_> {
        &self.table.spread
    }

    fn describe(&self) -> String {
        format!("{} on {}", self.optimizer.describe(), self.table.spread)
    }

    fn prepare<'g>(
        &mut self,
        backend: &dyn Backend,
        gradient: &'g SparseRows<T::Wide>,
    ) -> Result<Step<'g, T::Wide>> {
        let Distributed { spread, shard } = self.table;
        let locator = spread.layout.locator();
        self.optimizer.numbering = [locator.id(spread.world.rank(), 0), locator.id_step()];
        let sums = self.optimizer.sums(backend, shard, gradient)?;
        self.optimizer.prepare(backend, shard, sums)
    }

    fn apply(&mut self, backend: &dyn Backend, step: Step<'_, T::Wide>) -> Result<()> {
        self.optimizer.apply(backend, &mut self.table.shard, step)
    }
}
