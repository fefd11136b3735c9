//! The types that can be written to a file.

use tensor_core::kernel::{as_bytes, check_rank, join_shapes, lists};
use tensor_core::{AnySharded, AnyTensor, Backend, Element, Int8Table, Partition, Result};
use tensor_core::{GrowingTable, Int4Table, Sharded, Tensor, TensorView};
use tensor_ragged::kernel::Splits;
use tensor_ragged::{AnyRagged, DenseOrRagged, RaggedTensor, RaggedView};

use super::entry::{Entry, Kind};
use super::slab::Slab;
use super::stored::Stored;

/// What can be written to a file: all that is [`Loadable`](crate::Loadable), a [`TensorView`], a
/// [`RaggedView`], a [`DenseOrRagged`], [`DenseOrRaggedStrings`](crate::DenseOrRaggedStrings), a
/// [`GrowingTable`], which loads as a tensor, a slice, a `Vec` or an array of numbers, or a reference
/// to any of them. Sealed.
///
/// Only a strided view is copied first.
pub trait Saveable: Lend {}

impl<S: Lend + ?Sized> Saveable for S {}

/// A borrowed tensor of any kind: its description, without a name, and the rows of each shard. A dense
/// tensor may come in several pieces too, which follow each other.
pub struct Lent<'a> {
    pub entry: Entry,
    pub shards: Vec<Slab<'a>>,
}

impl<'a> Lent<'a> {
    fn dense(slab: Slab<'a>, shape: &[usize]) -> Self {
        Self { entry: Entry::new("", slab.dtype, shape, 0), shards: vec![slab] }
    }

    fn ragged(slab: Slab<'a>) -> Self {
        let uniform = join_shapes(&[&[slab.rows()], &slab.shape[1..]]);
        Self { entry: Entry::new("", slab.dtype, &uniform, slab.levels.len()), shards: vec![slab] }
    }

    fn table(
        kind: Kind,
        shards: impl Iterator<Item = Slab<'a>>,
        shape: &[usize],
        partition: Partition,
    ) -> Result<Self> {
        let shards = lists::collect(shards)?;
        let sharding = Some((shards.len(), partition));
        let entry = Entry { kind, sharding, ..Entry::new("", shards[0].dtype, shape, 0) };
        Ok(Self { entry, shards })
    }

    /// Whether it is a dense tensor, or a sole shard, in several pieces.
    pub(crate) fn is_paged(&self) -> bool {
        self.shards.len() > self.entry.shard_count().unwrap_or(1)
    }

    pub(crate) fn named(mut self, name: &str) -> Self {
        self.entry.name = name.into();
        self
    }
}

/// The seal of [`Saveable`].
pub trait Lend {
    /// A strided view is packed into `copy`, and lent from there.
    #[doc(hidden)]
    fn lend<'a>(&'a self, backend: &dyn Backend, copy: Spare<'a>) -> Result<Lent<'a>>;
}

pub(super) type Spare<'a> = &'a mut Option<AnyTensor>;

fn typed<'a, T: Element>(values: &'a [T], shape: &[usize]) -> Slab<'a> {
    Slab::dense(T::DTYPE, shape, as_bytes(values))
}

fn untyped(tensor: &AnyTensor) -> Slab<'_> {
    Slab::dense(tensor.dtype(), tensor.shape(), tensor.as_bytes())
}

fn ragged<'a>(values: Slab<'a>, levels: &'a [Tensor<i64>]) -> Lent<'a> {
    let levels = levels.iter().map(|level| Splits::trusted(level.as_slice())).collect();
    Lent::ragged(Slab { levels, ..values })
}

fn table<T: Element>(kind: Kind, table: &Sharded<T>) -> Result<Lent<'_>> {
    let shards = table.shards().iter().map(|shard| typed(shard.as_slice(), shard.shape()));
    Lent::table(kind, shards, table.shape(), table.partition())
}

impl<S: Lend + ?Sized> Lend for &S {
    fn lend<'a>(&'a self, backend: &dyn Backend, copy: Spare<'a>) -> Result<Lent<'a>> {
        (**self).lend(backend, copy)
    }
}

impl Lend for Lent<'_> {
    fn lend<'a>(&'a self, _: &dyn Backend, _: Spare<'a>) -> Result<Lent<'a>> {
        Ok(Lent { entry: self.entry.clone(), shards: lists::collect(self.shards.iter().cloned())? })
    }
}

impl<T: Element> Lend for TensorView<'_, T> {
    fn lend<'a>(&'a self, backend: &dyn Backend, copy: Spare<'a>) -> Result<Lent<'a>> {
        // A borrowed array can have more axes than a reader accepts.
        check_rank(self.rank())?;
        let rows = match self.as_slice() {
            Some(values) => typed(values, self.shape()),
            None => untyped(copy.insert(Tensor::copy_of(backend, self)?.into())),
        };
        Ok(Lent::dense(rows, self.shape()))
    }
}

impl<T: Element> Lend for Tensor<T> {
    fn lend<'a>(&'a self, _: &dyn Backend, _: Spare<'a>) -> Result<Lent<'a>> {
        Ok(Lent::dense(typed(self.as_slice(), self.shape()), self.shape()))
    }
}

impl<T: Element> Lend for [T] {
    fn lend<'a>(&'a self, _: &dyn Backend, _: Spare<'a>) -> Result<Lent<'a>> {
        Ok(Lent::dense(typed(self, &[self.len()]), &[self.len()]))
    }
}

impl<T: Element> Lend for Vec<T> {
    fn lend<'a>(&'a self, backend: &dyn Backend, copy: Spare<'a>) -> Result<Lent<'a>> {
        self.as_slice().lend(backend, copy)
    }
}

impl<T: Element, const N: usize> Lend for [T; N] {
    fn lend<'a>(&'a self, backend: &dyn Backend, copy: Spare<'a>) -> Result<Lent<'a>> {
        self.as_slice().lend(backend, copy)
    }
}

impl Lend for AnyTensor {
    fn lend<'a>(&'a self, _: &dyn Backend, _: Spare<'a>) -> Result<Lent<'a>> {
        Ok(Lent::dense(untyped(self), self.shape()))
    }
}

impl<T: Element> Lend for RaggedView<'_, T> {
    fn lend<'a>(&'a self, _: &dyn Backend, _: Spare<'a>) -> Result<Lent<'a>> {
        let values = typed(self.as_slice(), self.flat_values().shape());
        Ok(Lent::ragged(Slab { levels: self.levels().to_vec(), ..values }))
    }
}

impl<T: Element> Lend for RaggedTensor<T> {
    fn lend<'a>(&'a self, _: &dyn Backend, _: Spare<'a>) -> Result<Lent<'a>> {
        Ok(ragged(typed(self.as_slice(), self.flat_values().shape()), self.nested_row_splits()))
    }
}

impl<T: Element> Lend for DenseOrRagged<T> {
    fn lend<'a>(&'a self, backend: &dyn Backend, copy: Spare<'a>) -> Result<Lent<'a>> {
        match self.as_ragged() {
            Some(ragged) => ragged.lend(backend, copy),
            None => self.flat_values().lend(backend, copy),
        }
    }
}

impl Lend for AnyRagged {
    fn lend<'a>(&'a self, _: &dyn Backend, _: Spare<'a>) -> Result<Lent<'a>> {
        Ok(ragged(untyped(self.flat_values()), self.nested_row_splits()))
    }
}

impl<T: Element> Lend for Sharded<T> {
    fn lend<'a>(&'a self, _: &dyn Backend, _: Spare<'a>) -> Result<Lent<'a>> {
        table(Kind::Sharded, self)
    }
}

impl Lend for AnySharded {
    fn lend<'a>(&'a self, _: &dyn Backend, _: Spare<'a>) -> Result<Lent<'a>> {
        let shards = self.shards().iter().map(untyped);
        Lent::table(Kind::Sharded, shards, self.shape(), self.partition())
    }
}

impl Lend for Int8Table {
    fn lend<'a>(&'a self, _: &dyn Backend, _: Spare<'a>) -> Result<Lent<'a>> {
        table(Kind::Int8, self.packed())
    }
}

impl Lend for Int4Table {
    fn lend<'a>(&'a self, _: &dyn Backend, _: Spare<'a>) -> Result<Lent<'a>> {
        table(Kind::Int4, self.packed())
    }
}

impl<T: Element> Lend for GrowingTable<T> {
    fn lend<'a>(&'a self, _: &dyn Backend, _: Spare<'a>) -> Result<Lent<'a>> {
        let pages = self.pages().iter().map(|rows| {
            let shape = join_shapes(&[&[rows.count()], &self.shape()[1..]]);
            typed(rows.as_slice().expect("a page has no gaps"), &shape)
        });
        Ok(Lent {
            entry: Entry::new("", T::DTYPE, self.shape(), 0),
            shards: lists::collect(pages)?,
        })
    }
}

impl Lend for Stored {
    fn lend<'a>(&'a self, backend: &dyn Backend, copy: Spare<'a>) -> Result<Lent<'a>> {
        match self {
            Self::Dense(tensor) => tensor.lend(backend, copy),
            Self::Ragged(tensor) => tensor.lend(backend, copy),
            Self::Sharded(table) => table.lend(backend, copy),
            Self::Int8(table) => table.lend(backend, copy),
            Self::Int4(table) => table.lend(backend, copy),
            Self::Strings(strings) => strings.lend(backend, copy),
            Self::RaggedStrings(strings) => strings.lend(backend, copy),
        }
    }
}
