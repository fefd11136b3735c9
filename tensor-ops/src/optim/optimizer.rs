//! An optimizer with its state for one table.

use tensor_core::kernel::{Indices, Real, Shape, ensure, operation};
use tensor_core::{
    Backend, Element, ErrorKind, Float, GrowingTable, Index, Initializer, Result, Sequential,
    SparseRows, Tensor,
};

use super::rounding::Rounding;
use super::rule::Settings;
use super::step::Step;
use crate::batch::AsBatch;
use crate::embedding::{EmbeddingBag, EmbeddingLookup, RowSums};
use crate::table::Trainable;

/// An optimizer with its state for one table or dense parameter. [`Sgd`](crate::Sgd),
/// [`Adagrad`](crate::Adagrad), [`RowwiseAdagrad`](crate::RowwiseAdagrad) and [`Adam`](crate::Adam) make one.
///
/// - A step adds up the gradients of a repeated id, in their order, and then changes only those rows
///   and their state. So it costs what its ids cost, whatever the table's size.
/// - The bits are the same on any threads and shards, fused or not.
/// - A bad id, a wrong shape or a gradient that is not finite is an error that changes nothing.
/// - Gradients and state are of type `W`: `f64` for an `f64` table, and otherwise `f32`. A row of `f16`
///   or `bf16` is rounded up or down at random, by the seed, the step, the id and the column, so that
///   small steps add up.
/// - The state of a [`GrowingTable`] grows with it.
///
/// ```
/// use tensor_ops::{Adagrad, Combiner, EmbeddingBag, Initializer, Sequential, ragged, subtract};
///
/// let mut table = Initializer::normal(0.0, 0.1).run::<f32>(&Sequential, [1000, 2])?;
/// let mut adagrad = Adagrad::new(0.5).state_for(&table)?;
/// let (bag, ids, target) = (EmbeddingBag::new(Combiner::Mean), ragged![[3, 5]], [[1.0, -1.0]]);
/// for _ in 0..50 {
///     let error = subtract(bag.run(&Sequential, &table, &ids)?, target)?;
///     adagrad.step_bags(&Sequential, &mut table, &bag, &ids, &error)?;
/// }
/// assert!((bag.run(&Sequential, &table, &ids)?[[0, 1]] + 1.0).abs() < 1e-3);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Debug)]
pub struct Optimizer<W: Element = f32> {
    settings: Settings,
    row_shape: Shape,
    state: GrowingTable<W>,
    steps: u64,
    /// In the whole table, of which its own may be a shard: the id of row 0, and how far ids are apart.
    pub(crate) numbering: [usize; 2],
}

impl<W: Real> Optimizer<W> {
    /// For a table of `shape`, from the beginning or from a `saved` state and count of steps.
    pub(super) fn start(
        settings: &Settings,
        shape: &[usize],
        grows: bool,
        saved: Option<(Tensor<W>, u64)>,
    ) -> Result<Self> {
        operation("optimizer", || {
            settings.check()?;
            ensure(!shape.is_empty(), ErrorKind::Shape, || {
                "the table is a scalar, with no rows".into()
            })?;
            let due = [shape[0], settings.state_width(shape[1..].iter().product())];
            let first =
                Initializer::uniform(settings.initial_accumulator, settings.initial_accumulator);
            let (state, steps) = match saved {
                Some(saved) => saved,
                None if settings.initial_accumulator == 0.0 => (Tensor::zeros(due)?, 0),
                None => (Tensor::from_fn(due, |_| settings.initial_accumulator.cast())?, 0),
            };
            let fits = matches!(*state.shape(), [rows, width] if width == due[1] && (rows == due[0] || grows && rows < due[0]));
            ensure(fits, ErrorKind::Shape, || {
                let (method, given) = (settings.method, state.shape());
                format!(
                    "the state has shape {given:?}, but {method:?}'s for a table of {shape:?} has {due:?}"
                )
            })?;
            let state = GrowingTable::untracked(&Sequential, state, first)?;
            Ok(Self {
                settings: settings.clone(),
                row_shape: shape[1..].into(),
                state,
                steps,
                numbering: [0, 1],
            })
        })
    }

    /// Applies a sparse `gradient`, whose ids may repeat and be in any order.
    ///
    /// # Errors
    ///
    /// If an id is outside the table, the gradient's rows are not shaped like the table's or add up to
    /// something that is not finite, or the table is shared or not the one that this was made for.
    pub fn step<P: Trainable<Element: Float<Wide = W>> + ?Sized>(
        &mut self,
        backend: &dyn Backend,
        table: &mut P,
        gradient: &SparseRows<W>,
    ) -> Result<()> {
        operation("step", || {
            let sums = self.sums(backend, table, gradient)?;
            self.take(backend, table, sums)
        })
    }

    /// [`EmbeddingBag::gradient`] and [`step`](Self::step) in one, with the same bits. The gradient of a
    /// sum or a mean goes from the cache into the table, and is never stored.
    ///
    /// # Errors
    ///
    /// As for those two.
    pub fn step_bags<P: Trainable<Element: Float<Wide = W>> + ?Sized>(
        &mut self,
        backend: &dyn Backend,
        table: &mut P,
        bag: &EmbeddingBag<'_>,
        ids: impl AsBatch<Element: Index>,
        upstream: impl AsBatch<Element: Float>,
    ) -> Result<()> {
        operation("step", || {
            let (sums, _) = bag.sums(backend, &*table, ids.as_batch(), &upstream.as_batch())?;
            self.take(backend, table, sums)
        })
    }

    /// [`EmbeddingLookup::gradient`] and [`step`](Self::step) in one, with the same bits.
    ///
    /// # Errors
    ///
    /// As for those two.
    pub fn step_lookup<P: Trainable<Element: Float<Wide = W>> + ?Sized>(
        &mut self,
        backend: &dyn Backend,
        table: &mut P,
        lookup: &EmbeddingLookup,
        ids: impl AsBatch<Element: Index>,
        upstream: impl AsBatch<Element: Float>,
    ) -> Result<()> {
        operation("step", || {
            let (sums, _) = lookup.sums(backend, &*table, ids.as_batch(), &upstream.as_batch())?;
            self.take(backend, table, sums)
        })
    }

    /// Applies a `gradient` that has the `parameter`'s shape, such as that of a layer's weights.
    ///
    /// # Errors
    ///
    /// As for [`step`](Self::step).
    pub fn step_dense<P: Trainable<Element: Float<Wide = W>> + ?Sized>(
        &mut self,
        backend: &dyn Backend,
        parameter: &mut P,
        gradient: impl AsBatch<Element: Float>,
    ) -> Result<()> {
        operation("step", || {
            let (shape, gradient) = (parameter.table_shape(), gradient.as_batch());
            self.check_table(&shape, P::GROWS)?;
            gradient.check_like("the gradient", &shape, &[])?;
            self.take(backend, parameter, RowSums::of_all(gradient.rows_as(backend, 1)?)?)
        })
    }

    /// Changes the learning rate of the steps to come, as a schedule does.
    ///
    /// # Errors
    ///
    /// If it is negative or not finite.
    pub fn set_learning_rate(&mut self, learning_rate: f64) -> Result<()> {
        let settings = Settings { learning_rate, ..self.settings };
        operation("optimizer", || settings.check()).map(|()| self.settings = settings)
    }

    /// A row of state for each row of the table. Save it with the table and [`steps`](Self::steps), and
    /// load it as a [`Tensor`] for the optimizer's `resume`. It keeps no record of what changed, so its
    /// [`changes`](GrowingTable::changes) are all its rows.
    pub fn state(&self) -> &GrowingTable<W> {
        &self.state
    }

    /// How many steps it has taken.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// A gradient's rows by distinct id, if it fits the table.
    pub(crate) fn sums<'a, P: Trainable + ?Sized>(
        &self,
        backend: &dyn Backend,
        table: &P,
        gradient: &'a SparseRows<W>,
    ) -> Result<RowSums<'a, W>> {
        let shape = table.table_shape();
        self.check_table(&shape, P::GROWS)?;
        RowSums::of_gradient(backend, gradient, &shape)
    }

    /// Its options and its progress, on which the ranks that share a table must agree.
    #[cfg(feature = "cluster")]
    pub(crate) fn describe(&self) -> String {
        let Settings { method, learning_rate, eps, betas, initial_accumulator, seed } =
            self.settings;
        let rare = (eps, betas, initial_accumulator, seed);
        format!("{} of {method:?} at {learning_rate} with {rare:?}", self.steps.saturating_add(1))
    }

    /// One with the same options that goes on from another's `state` and `steps`.
    #[cfg(feature = "cluster")]
    pub(crate) fn resumed(&self, shape: &[usize], state: Tensor<W>, steps: u64) -> Result<Self> {
        Self::start(&self.settings, shape, false, Some((state, steps)))
    }

    fn take<P: Trainable<Element: Float<Wide = W>> + ?Sized>(
        &mut self,
        backend: &dyn Backend,
        table: &mut P,
        sums: RowSums<'_, W>,
    ) -> Result<()> {
        let step = self.prepare(backend, table, sums)?;
        self.apply(backend, table, step)
    }

    /// Finds all that can be wrong with a step, and changes no row.
    pub(crate) fn prepare<'a, P: Trainable + ?Sized>(
        &mut self,
        backend: &dyn Backend,
        table: &mut P,
        sums: RowSums<'a, W>,
    ) -> Result<Step<'a, W>> {
        let (shape, number) = (table.table_shape(), self.steps.saturating_add(1));
        self.check_table(&shape, P::GROWS)?;
        // A growing table shares no page, and may have thousands to ask.
        if !P::GROWS {
            table.update_rows(backend, Indices::U64(&[]), &mut |_, _| Ok(()))?;
        }
        let rules = (self.settings.rule(number), Rounding::new(self.settings.seed, number));
        let step = Step::new(backend, sums, rules, self.numbering, self.state.shape()[1])?;
        self.state.grow_to_on(backend, shape[0]).map(|()| step)
    }

    /// Takes a step that was prepared for this table.
    pub(crate) fn apply<P: Trainable<Element: Float<Wide = W>> + ?Sized>(
        &mut self,
        backend: &dyn Backend,
        table: &mut P,
        mut step: Step<'_, W>,
    ) -> Result<()> {
        let (ids, mut update) = step.open(backend);
        if !self.row_shape.contains(&0) {
            let mut state = self.state.write(backend, ids)?;
            table.update_rows(backend, ids, &mut |rows, places| {
                update(rows, places, state.reborrow());
                Ok(())
            })?;
        }
        self.steps = self.steps.saturating_add(1);
        Ok(())
    }

    fn check_table(&self, shape: &[usize], grows: bool) -> Result<()> {
        let rows = self.state.shape()[0];
        let fits = shape.split_first().is_some_and(|(&own, row_shape)| {
            row_shape == &*self.row_shape && (own == rows || grows && own > rows)
        });
        ensure(fits, ErrorKind::Shape, || {
            let due = &self.row_shape;
            format!(
                "the table has shape {shape:?}, but the optimizer is for {rows} rows of shape {due:?}"
            )
        })
    }
}
