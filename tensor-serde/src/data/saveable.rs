//! The types that can be written to a file.

use tensor_core::kernel::{as_bytes, check_rank, join_shapes};
use tensor_core::{AnySharded, AnyTensor, Backend, Element, Int8Table, Partition, Result};
use tensor_core::{Sharded, Tensor, TensorView};
use tensor_ragged::kernel::Splits;
use tensor_ragged::{AnyRagged, DenseOrRagged, RaggedTensor, RaggedView};

use super::entry::{Entry, Kind};
use super::slab::Slab;
use super::stored::Stored;

/// What can be written to a file: all that is [`Loadable`](crate::Loadable), a [`TensorView`], a
/// [`RaggedView`], a [`DenseOrRagged`], a slice, a `Vec`, an array, or a reference to any of them.
/// Sealed.
///
/// Only a strided view is copied first.
pub trait Saveable: Lend {}

impl<S: Lend + ?Sized> Saveable for S {}

/// A borrowed tensor of any kind: its description, without a name, and the rows of each shard.
pub struct Parts<'a> {
    pub entry: Entry,
    pub shards: Vec<Slab<'a>>,
}

impl<'a> Parts<'a> {
    fn dense(slab: Slab<'a>, shape: &[usize]) -> Self {
        Self { entry: Entry::new("", slab.dtype, shape, 0), shards: vec![slab] }
    }

    fn ragged(slab: Slab<'a>) -> Self {
        let uniform = join_shapes(&[&[slab.rows()], &slab.shape[1..]]);
        Self { entry: Entry::new("", slab.dtype, &uniform, slab.levels.len()), shards: vec![slab] }
    }

    fn table(kind: Kind, shards: Vec<Slab<'a>>, shape: &[usize], partition: Partition) -> Self {
        let sharding = Some((shards.len(), partition));
        Self {
            entry: Entry { kind, sharding, ..Entry::new("", shards[0].dtype, shape, 0) },
            shards,
        }
    }
}

type Borrower<'a> = &'a mut dyn FnMut(Parts<'_>) -> Result<()>;

/// The seal of [`Saveable`]. It lends to a closure, so that a packed copy can live on its stack.
pub trait Lend {
    #[doc(hidden)]
    fn lend(&self, backend: &dyn Backend, to: Borrower<'_>) -> Result<()>;
}

fn typed<'a, T: Element>(values: &'a [T], shape: &[usize]) -> Slab<'a> {
    Slab::dense(T::DTYPE, shape, as_bytes(values))
}

fn untyped(tensor: &AnyTensor) -> Slab<'_> {
    Slab::dense(tensor.dtype(), tensor.shape(), tensor.as_bytes())
}

fn table<T: Element>(kind: Kind, table: &Sharded<T>) -> Parts<'_> {
    let shards = table.shards().iter().map(|shard| typed(shard.as_slice(), shard.shape()));
    Parts::table(kind, shards.collect(), table.shape(), table.partition())
}

impl<S: Lend + ?Sized> Lend for &S {
    fn lend(&self, backend: &dyn Backend, to: Borrower<'_>) -> Result<()> {
        (**self).lend(backend, to)
    }
}

impl<T: Element> Lend for TensorView<'_, T> {
    fn lend(&self, backend: &dyn Backend, to: Borrower<'_>) -> Result<()> {
        // A borrowed array can have more axes than a reader accepts.
        check_rank(self.rank())?;
        to(Parts::dense(typed(&self.contiguous(backend)?, self.shape()), self.shape()))
    }
}

impl<T: Element> Lend for Tensor<T> {
    fn lend(&self, backend: &dyn Backend, to: Borrower<'_>) -> Result<()> {
        self.view().lend(backend, to)
    }
}

impl<T: Element> Lend for [T] {
    fn lend(&self, _: &dyn Backend, to: Borrower<'_>) -> Result<()> {
        to(Parts::dense(typed(self, &[self.len()]), &[self.len()]))
    }
}

impl<T: Element> Lend for Vec<T> {
    fn lend(&self, backend: &dyn Backend, to: Borrower<'_>) -> Result<()> {
        self.as_slice().lend(backend, to)
    }
}

impl<T: Element, const N: usize> Lend for [T; N] {
    fn lend(&self, backend: &dyn Backend, to: Borrower<'_>) -> Result<()> {
        self.as_slice().lend(backend, to)
    }
}

impl Lend for AnyTensor {
    fn lend(&self, _: &dyn Backend, to: Borrower<'_>) -> Result<()> {
        to(Parts::dense(untyped(self), self.shape()))
    }
}

impl<T: Element> Lend for RaggedView<'_, T> {
    fn lend(&self, _: &dyn Backend, to: Borrower<'_>) -> Result<()> {
        let values = typed(self.as_slice(), self.flat_values().shape());
        to(Parts::ragged(Slab { levels: self.levels().to_vec(), ..values }))
    }
}

impl<T: Element> Lend for RaggedTensor<T> {
    fn lend(&self, backend: &dyn Backend, to: Borrower<'_>) -> Result<()> {
        self.view().lend(backend, to)
    }
}

impl<T: Element> Lend for DenseOrRagged<T> {
    fn lend(&self, backend: &dyn Backend, to: Borrower<'_>) -> Result<()> {
        match self.as_ragged() {
            Some(ragged) => ragged.lend(backend, to),
            None => self.flat_values().lend(backend, to),
        }
    }
}

impl Lend for AnyRagged {
    fn lend(&self, _: &dyn Backend, to: Borrower<'_>) -> Result<()> {
        let levels = self.nested_row_splits().iter().map(|level| Splits::trusted(level.as_slice()));
        to(Parts::ragged(Slab { levels: levels.collect(), ..untyped(self.flat_values()) }))
    }
}

impl<T: Element> Lend for Sharded<T> {
    fn lend(&self, _: &dyn Backend, to: Borrower<'_>) -> Result<()> {
        to(table(Kind::Sharded, self))
    }
}

impl Lend for AnySharded {
    fn lend(&self, _: &dyn Backend, to: Borrower<'_>) -> Result<()> {
        let shards = self.shards().iter().map(untyped).collect();
        to(Parts::table(Kind::Sharded, shards, self.shape(), self.partition()))
    }
}

impl Lend for Int8Table {
    fn lend(&self, _: &dyn Backend, to: Borrower<'_>) -> Result<()> {
        to(table(Kind::Int8, self.packed()))
    }
}

impl Lend for Stored {
    fn lend(&self, backend: &dyn Backend, to: Borrower<'_>) -> Result<()> {
        match self {
            Self::Dense(tensor) => tensor.lend(backend, to),
            Self::Ragged(tensor) => tensor.lend(backend, to),
            Self::Sharded(table) => table.lend(backend, to),
            Self::Int8(table) => table.lend(backend, to),
        }
    }
}
