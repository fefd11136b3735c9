//! Bags from many distributed tables, in the rounds that one takes.

use std::fmt;

use tensor_core::{AsViewMut, Backend, Float, Index, Result, SparseRows, Tensor};

use super::collective::collective;
use super::communicator::Communicator;
use super::fetch::{Request, Wanted, fetch};
use super::gradient::{by_global_id, fetching};
use super::mail::Bundle;
use super::table::{Distributed, Shard, Spread};
use crate::batch::AsBatch;
use crate::embedding::parts::{blame, by_example};
use crate::embedding::{EmbeddingBag, EmbeddingBags, RowReader};
use crate::table::Outline;

/// [`EmbeddingBags`] on distributed tables, with its bits. The ids of all tables travel in one exchange,
/// and their rows in another.
///
/// ```
/// use tensor_ops::cluster::{Distributed, DistributedBags, DistributedSteps, Threads};
/// use tensor_ops::{Combiner, EmbeddingBag, Partition, Sequential, Sgd, ragged, tensor};
///
/// Threads::new(2).run(|world| {
///     let own = world.rank() as f32;
///     let mut users = Distributed::from_shard(world, tensor![[own]], Partition::Mod)?;
///     let mut items = Distributed::from_shard(world, tensor![[own, 5.0]], Partition::Mod)?;
///     let (sgd, mean) = (Sgd::new(1.0), EmbeddingBag::new(Combiner::Mean));
///     let (mut for_users, mut for_items) = (sgd.state_for(users.shard())?, sgd.state_for(items.shard())?);
///
///     let bags = DistributedBags::new(world).part(&mean, &users, [1]).part(&mean, &items, ragged![[0, 1]]);
///     assert_eq!(bags.run(&Sequential)?, [[1.0, 0.5, 5.0]]);
///     let gradients = bags.gradients(&Sequential, [[1.0, 0.0, 2.0]])?;
///     DistributedSteps::new(world)
///         .part(&mut users, &gradients[0], &mut for_users)
///         .part(&mut items, &gradients[1], &mut for_items)
///         .run(&Sequential)?;
///     assert_eq!(items.shard(), &[[own, 3.0]]);
///     Ok(())
/// })?;
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[must_use]
pub struct DistributedBags<'a> {
    world: &'a dyn Communicator,
    parts: Vec<Box<dyn Part + 'a>>,
}

impl<'a> DistributedBags<'a> {
    /// No table yet.
    pub fn new(world: &'a dyn Communicator) -> Self {
        Self { world, parts: Vec::new() }
    }

    /// Adds the columns that `bag` pools from `table` for this rank's ids, as [`EmbeddingBags::part`] does.
    pub fn part(
        mut self,
        bag: &EmbeddingBag<'a>,
        table: &'a Distributed<'_, impl Shard<Element: Float<Wide = f32>>>,
        ids: impl AsBatch<Element: Index> + Sync + 'a,
    ) -> Self {
        self.parts.push(Box::new(Feature { bag: bag.clone(), table, ids }));
        self
    }

    /// The parts' pooled rows, side by side.
    ///
    /// # Errors
    ///
    /// As for [`EmbeddingBags::run`] on any rank, and [as for every collective call](super#faults).
    pub fn run(&self, backend: &dyn Backend) -> Result<Tensor<f32>> {
        self.locally(backend, "embedding_bags", |_| true, |bags, _| bags.run(backend))
    }

    /// [`run`](Self::run) into `out`, which may be a column range of a wider matrix.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` has the wrong shape or is shared.
    pub fn run_into(&self, backend: &dyn Backend, out: impl AsViewMut<f32>) -> Result<()> {
        self.locally(backend, "embedding_bags", |_| true, |bags, _| bags.run_into(backend, out))
    }

    /// Each part's [`EmbeddingBag::gradient_distributed`], given the `upstream` gradient of this rank's
    /// whole result. [`SparseRows::concat`] joins those of parts that share a table. This ends the borrow
    /// of the tables, for [`DistributedSteps`](super::DistributedSteps).
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `upstream` is not shaped like the result.
    pub fn gradients(
        self,
        backend: &dyn Backend,
        upstream: impl AsBatch<Element: Float>,
    ) -> Result<Vec<SparseRows>> {
        let renumber = |(gradient, wanted): (SparseRows, &Option<Wanted>)| match wanted {
            Some(wanted) => by_global_id(backend, wanted, &gradient),
            None => Ok(gradient),
        };
        self.locally(
            backend,
            "embedding_bags_gradients",
            |bag| !bag.is_linear(),
            |bags, wanted| {
                bags.gradients(backend, upstream)?.into_iter().zip(wanted).map(renumber).collect()
            },
        )
    }

    /// Fetches the rows of each part whose options `need` them, and has `finish` make the local call.
    fn locally<R>(
        &self,
        backend: &dyn Backend,
        operation: &'static str,
        need: fn(&EmbeddingBag<'_>) -> bool,
        finish: impl FnOnce(&EmbeddingBags<'_>, &[Option<Wanted>]) -> Result<R>,
    ) -> Result<R> {
        let fetches = |part: &dyn Part| self.world.size() > 1 && need(part.bag());
        let tables = fmt::from_fn(|f| {
            self.parts
                .iter()
                .try_for_each(|part| write!(f, " {}{};", part.spread(), fetching(fetches(&**part))))
        });
        collective(self.world, operation, format_args!("on{tables}"), |all| {
            let mut wanted = Vec::new();
            for (n, part) in self.parts.iter().map(Box::as_ref).enumerate() {
                let find = |()| fetches(part).then(|| part.wanted(backend)).transpose();
                let own = part.spread().check_world(all).and_then(find);
                wanted.push(own.map_err(|error| blame(n, error))?);
            }
            let parts = self.parts.iter().zip(&wanted);
            let requests = parts.filter_map(|(part, wanted)| Some(part.request(wanted.as_ref()?)));
            let mut rows = fetch(all, backend, &Vec::from_iter(requests))?.into_iter();
            let mut bags = EmbeddingBags::new();
            for (part, wanted) in self.parts.iter().zip(&wanted) {
                bags = part
                    .join(bags, wanted.as_ref().and_then(|wanted| Some((wanted, rows.next()?))))?;
            }
            finish(&bags, &wanted)
        })
    }
}

impl fmt::Debug for DistributedBags<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DistributedBags").field("parts", &self.parts.len()).finish()
    }
}

/// One part, without its types.
trait Part {
    fn spread(&self) -> &Spread<'_>;

    fn bag(&self) -> &EmbeddingBag<'_>;

    /// The rows that its ids name.
    fn wanted(&self, backend: &dyn Backend) -> Result<Wanted>;

    fn request<'b>(&'b self, wanted: &'b Wanted) -> Request<'b>;

    /// Adds it to a local call, with the rows that were `fetched` for it.
    fn join<'b>(
        &'b self,
        bags: EmbeddingBags<'b>,
        fetched: Option<(&'b Wanted, Bundle)>,
    ) -> Result<EmbeddingBags<'b>>;
}

struct Feature<'a, A, B> {
    bag: EmbeddingBag<'a>,
    table: &'a Distributed<'a, A>,
    ids: B,
}

impl<A: Shard<Element: Float<Wide = f32>>, B: AsBatch<Element: Index> + Sync> Part
    for Feature<'_, A, B>
{
    fn spread(&self) -> &Spread<'_> {
        &self.table.spread
    }

    fn bag(&self) -> &EmbeddingBag<'_> {
        &self.bag
    }

    fn wanted(&self, backend: &dyn Backend) -> Result<Wanted> {
        self.table.wanted(backend, &self.bag, by_example(self.ids.as_batch())?)
    }

    fn request<'b>(&'b self, wanted: &'b Wanted) -> Request<'b> {
        self.table.request(wanted)
    }

    fn join<'b>(
        &'b self,
        bags: EmbeddingBags<'b>,
        fetched: Option<(&'b Wanted, Bundle)>,
    ) -> Result<EmbeddingBags<'b>> {
        let Self { bag, table, ids } = self;
        Ok(match fetched {
            Some((wanted, rows)) => bags.part(
                &bag.resolved(wanted.has_gaps()),
                table.unpack(rows)?,
                wanted.renumber(ids),
            ),
            None if table.is_whole() => bags.part(bag, table.shard(), ids),
            None => bags.part(bag, Outline::<A::Codec>::new(table.shape()), ids),
        })
    }
}
