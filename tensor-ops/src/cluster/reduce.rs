//! Combining a dense tensor over all ranks.

use tensor_core::kernel::{as_bytes, as_bytes_mut};
use tensor_core::{
    AsViewMut, Backend, Number, Parallel, Partition, Result, ShardLayout, TensorView, TensorViewMut,
};

use super::collective::{Collective, Counts, collective};
use super::communicator::Communicator;
use super::mail::Bundle;
use crate::scatter::{Reduce, ScatterRows};

/// Replaces `data` on every rank by the reduction of all ranks' data. [`AllReduce`] has the rules.
///
/// ```
/// use tensor_ops::cluster::{Threads, all_reduce};
/// use tensor_ops::Reduce;
///
/// Threads::new(3).run(|world| {
///     let mut gradient = [1.0, world.rank() as f32];
///     all_reduce(world, &mut gradient, Reduce::Add)?;
///     assert_eq!(gradient, [3.0, 3.0]);
///     Ok(())
/// })?;
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`AllReduce::run`].
#[expect(clippy::disallowed_methods)]
pub fn all_reduce<T: Number>(
    world: &dyn Communicator,
    data: impl AsViewMut<T>,
    reduce: Reduce,
) -> Result<()> {
    AllReduce::new(reduce).run(&Parallel::new(), world, data)
}

/// Combines a tensor over all ranks, element by element: `torch.distributed.all_reduce`.
///
/// The ranks' values are combined in rank order, as a scatter combines its updates. So all ranks get the
/// same bits, in every run and on any transport. Under [`Reduce::Replace`] they get the last rank's.
///
/// ```
/// use tensor_ops::cluster::{AllReduce, Threads};
/// use tensor_ops::{Reduce, Sequential};
///
/// let losses = Threads::new(2).run(|world| {
///     let mut loss = [world.rank() as f32];
///     AllReduce::new(Reduce::Mean).run(&Sequential, world, &mut loss).map(|()| loss)
/// })?;
/// assert_eq!(losses, [[0.5], [0.5]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct AllReduce {
    reduce: Reduce,
}

impl AllReduce {
    /// Combines by `reduce`.
    pub fn new(reduce: Reduce) -> Self {
        Self { reduce }
    }

    /// Reduces `data` in place. For a ragged tensor, pass its flat values.
    ///
    /// # Errors
    ///
    /// If the ranks differ in the shape, the type or the reduction, or some rank's data is shared. Then
    /// no rank's is changed. Also [as for every collective call](super#faults).
    pub fn run<T: Number>(
        &self,
        backend: &dyn Backend,
        world: &dyn Communicator,
        mut data: impl AsViewMut<T>,
    ) -> Result<()> {
        let data = data.as_view_mut();
        let shape = data.as_ref().map_or_else(|_| Vec::new(), |data| data.shape().to_vec());
        let arguments = format_args!("({:?}) on {} {shape:?}", self.reduce, T::DTYPE);
        collective(world, "all_reduce", arguments, |all| match data? {
            _ if all.size == 1 => Ok(()),
            mut data => data.with_slice(backend, |data| self.in_slices(all, backend, data)),
        })
    }

    /// Each rank reduces one slice of the data, and then shares it.
    fn in_slices<T: Number>(
        &self,
        all: &mut Collective<'_>,
        backend: &dyn Backend,
        data: &mut [T],
    ) -> Result<()> {
        let slices = ShardLayout::new(data.len(), all.size, Partition::Div)?.locator();
        let lengths: Counts = (0..all.size).map(|rank| slices.shard_rows(rank)).collect();
        let (len, others) = (lengths[all.rank], all.size - 1);
        let mut terms = Bundle::new(&vec![1; all.size], len * size_of::<T>())?;
        let slice = |rank| as_bytes(&data[slices.id(rank, 0)..][..lengths[rank]]);
        all.exchange(all.blobs().with(slice, terms.parts_mut()))?;

        let mut terms = terms.into_tensor::<T>(&[len])?;
        let (total, rest) = terms.as_mut_slice()?.split_at_mut(len);
        let rest = TensorView::from_slice(rest, [others, len])?;
        let row = TensorViewMut::from_slice(total, [1, len])?;
        ScatterRows::new().reduce(self.reduce).run(backend, row, vec![0usize; others], rest)?;

        let mut rest = as_bytes_mut(data).expect("any bits are a number");
        let places = lengths.iter().map_while(|len| rest.split_off_mut(..len * size_of::<T>()));
        all.exchange(all.blobs().with(|_| as_bytes(total), places))
    }
}
