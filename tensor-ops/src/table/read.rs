//! The tables that lookup, pooling and search read: plain, sharded, quantized or growing.

use std::marker::PhantomData;

use tensor_core::kernel::{
    Indices, Int4Codec, Int8Codec, Locator, Nested, Packed, PlainCodec, RowCodec, RowList, Rows,
    Shape, Traffic, ensure, work,
};
use tensor_core::{
    AsView, Backend, Element, ErrorKind, GrowingTable, Int4Table, Int8Table, Result, Sharded,
    Tensor, TensorView, TensorViewMut, TryAsView,
};
use tensor_ragged::DenseOrRagged;

/// A table whose first axis is indexed by id: a tensor, view, slice, `Vec` or array, a [`Sharded`]
/// table, an [`Int8Table`], an [`Int4Table`], a [`GrowingTable`] or a [`Snapshot`](crate::Snapshot),
/// or a reference to one. Sealed.
///
/// Pass an ndarray array as `array.as_view()`.
pub trait AsTable: Sealed {
    /// The type of the values in a row. A quantized table decodes to `f32`.
    type Element: Element;

    #[doc(hidden)]
    type Codec: RowCodec<Value = Self::Element>;

    #[doc(hidden)]
    fn open(&self, backend: &dyn Backend) -> Result<Table<'_, Self::Codec>>;
}

pub trait Sealed {}

/// A call that names fewer ids than one for this many bytes of a table reads it here and there. If
/// that is a mapped file, reading ahead would then fetch many times what is used.
const SCATTERED_BYTES: usize = 16 << 10;
/// Fewer ids than this may be consecutive by chance.
const LEAST_WALK: usize = 16;

/// A table that is ready to be read by id.
pub struct Table<'a, C: RowCodec> {
    /// The number of rows, then the shape of a decoded row.
    shape: Shape,
    backing: Backing<'a, C::Stored>,
    codec: PhantomData<C>,
}

enum Backing<'a, S: Element> {
    /// With the rows as [`Tensor::rows_to_find`] has them for scattered reads, if it is a tensor.
    Whole(Packed<'a, S>, Option<Rows<'a, S>>),
    Sharded {
        table: &'a Sharded<S>,
        locator: Locator,
        width: usize,
    },
}

impl<'a, S: Element> Backing<'a, S> {
    #[inline]
    fn of_tensor(table: &'a Tensor<S>, nrows: usize) -> Self {
        let rows = |scattered| table.rows_to_find(scattered).range(0..nrows);
        Self::Whole(Packed::Borrowed(rows(false)), Some(rows(true)))
    }
}

impl<'a, C: RowCodec> Table<'a, C> {
    fn whole(backend: &dyn Backend, view: TensorView<'a, C::Stored>) -> Result<Self> {
        ensure(view.rank() > 0, ErrorKind::Shape, || "the table is a scalar, with no rows".into())?;
        let backing = Backing::Whole(view.packed(backend, 1)?, None);
        Ok(Self { shape: Shape::from_slice(view.shape()), backing, codec: PhantomData })
    }

    pub(crate) fn matrix(rows: Rows<'a, C::Stored>) -> Self {
        let shape = Shape::from_slice(&[rows.count(), rows.width()]);
        Self { shape, backing: Backing::Whole(Packed::Borrowed(rows), None), codec: PhantomData }
    }

    fn tensor(backend: &dyn Backend, table: &'a Tensor<C::Stored>) -> Result<Self> {
        match table.shape() {
            [] => Self::whole(backend, table.view()),
            shape => {
                let backing = Backing::of_tensor(table, shape[0]);
                Ok(Self { shape: Shape::from_slice(shape), backing, codec: PhantomData })
            }
        }
    }

    /// The first `shape[0]` rows of `table`.
    pub(super) fn sharded(table: &'a Sharded<C::Stored>, shape: &[usize]) -> Self {
        let backing = match table.shards() {
            [only] => Backing::of_tensor(only, shape[0]),
            shards => {
                let width = shards[0].as_rows().width();
                Backing::Sharded { table, locator: table.locator(), width }
            }
        };
        Self { shape: Shape::from_slice(shape), backing, codec: PhantomData }
    }

    /// Reading a row of it panics.
    #[cfg(feature = "cluster")]
    pub(super) fn without_rows(shape: &[usize]) -> Self {
        let backing = Backing::Whole(Packed::Borrowed(Rows::new(&[], 0, 0)), None);
        Self { shape: Shape::from_slice(shape), backing, codec: PhantomData }
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn nrows(&self) -> usize {
        self.shape[0]
    }

    pub(crate) fn row_shape(&self) -> &[usize] {
        &self.shape[1..]
    }

    /// The number of values in a decoded row.
    pub(crate) fn width(&self) -> usize {
        self.row_shape().iter().product()
    }

    /// The number of elements in a stored row.
    pub(crate) fn stored_width(&self) -> usize {
        C::FORMAT.stored_width(self.width())
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.stored_width().saturating_mul(size_of::<C::Stored>())
    }

    /// What reading one row costs, as `work` counts.
    pub(crate) fn row_cost(&self) -> usize {
        self.row_bytes().saturating_add(work::RANDOM_ACCESS)
    }

    /// For a call that reads `rows` rows and writes `written` bytes.
    pub(crate) fn traffic(&self, rows: usize, written: usize) -> Traffic {
        let [table, read] = [self.nrows(), rows].map(|rows| rows.saturating_mul(self.row_bytes()));
        Traffic::new(table, read, written)
    }

    /// Lists the stored rows of `ids`, of which the call has a `total`, and says whether all lie inside
    /// the table. The others are listed as missing.
    pub(crate) fn find<'s>(
        &'s self,
        ids: Indices<'_>,
        total: usize,
        list: &mut RowList<'s, C::Stored>,
    ) -> bool {
        let bytes = (self.nrows() * list.width()).saturating_mul(size_of::<C::Stored>());
        let scattered = is_scattered(ids, total, bytes);
        match &self.backing {
            Backing::Whole(_, Some(rows)) if scattered => list.find(*rows, ids),
            Backing::Whole(packed, _) => list.find(packed.rows(), ids),
            Backing::Sharded { table, .. } => table.find(ids, self.nrows(), scattered, list),
        }
    }

    /// The stored row of an id inside the table.
    #[inline(always)]
    pub(crate) fn row(&self, id: usize) -> &[C::Stored] {
        match self.backing {
            Backing::Whole(ref packed, _) => packed.rows().row(id),
            Backing::Sharded { table, ref locator, width } => {
                let at = locator.locate(id);
                &table.shards()[at.shard].as_slice()[at.row * width..][..width]
            }
        }
    }

    /// The number of shards, and how ids are dealt to them.
    #[cfg(feature = "search")]
    pub(crate) fn layout(&self) -> (usize, Locator) {
        match self.backing {
            Backing::Whole(..) => (1, Locator::new(self.nrows(), 1, Default::default())),
            Backing::Sharded { table, locator, .. } => (table.shards().len(), locator),
        }
    }

    /// The stored rows of one shard.
    #[cfg(feature = "search")]
    pub(crate) fn shard(&self, shard: usize) -> Rows<'_, C::Stored> {
        match &self.backing {
            Backing::Whole(packed, _) => packed.rows(),
            Backing::Sharded { table, .. } => table.shards()[shard].as_rows(),
        }
    }
}

/// Whether a call with a `total` of ids such as these reads a table of so many `bytes` here and there.
#[inline]
pub(crate) fn is_scattered(ids: Indices<'_>, total: usize, bytes: usize) -> bool {
    total < bytes / SCATTERED_BYTES && !is_walk(ids)
}

/// Whether `ids` look consecutive, as in a pass over a table in batches.
#[inline]
fn is_walk(ids: Indices<'_>) -> bool {
    let follows = |n: usize| ids.get(n).wrapping_sub(ids.get(0)) == n;
    ids.len() >= LEAST_WALK && follows(ids.len() - 1) && follows(ids.len() / 2)
}

macro_rules! tables {
    ($([$($generics:tt)*] $type:ty => $codec:ty, |$table:ident, $backend:pat_param| $open:expr;)*) => {$(
        impl<$($generics)*> Sealed for $type {}

        impl<$($generics)*> AsTable for $type {
            type Element = <$codec as RowCodec>::Value;
            type Codec = $codec;

            #[inline]
            fn open(&self, $backend: &dyn Backend) -> Result<Table<'_, $codec>> {
                let $table = self;
                $open
            }
        }
    )*};
    ($([$($generics:tt)*] $type:ty => $element:ty;)*) => {
        tables!($([$($generics)*] $type => PlainCodec<$element>, |table, backend| Table::whole(backend, table.as_view());)*);
    };
}

tables! {
    [T: Element] TensorView<'_, T> => T;
    [T: Element] TensorViewMut<'_, T> => T;
    [A: Nested] [A] => A::Element;
    [A: Nested] Vec<A> => A::Element;
    [A: Nested, const N: usize] [A; N] => A::Element;
}

tables! {
    [T: Element] Tensor<T> => PlainCodec<T>, |table, backend| Table::tensor(backend, table);
    [T: Element] GrowingTable<T> => PlainCodec<T>, |table, _| Ok(Table::sharded(table.pages().shards(), table.shape()));
    [] Int4Table => Int4Codec, |table, _| Ok(Table::sharded(table.packed(), table.shape()));
    [T: Element] Sharded<T> => PlainCodec<T>, |table, _| Ok(Table::sharded(table, table.shape()));
    [] Int8Table => Int8Codec, |table, _| Ok(Table::sharded(table.packed(), table.shape()));
    [T: Element] DenseOrRagged<T> => PlainCodec<T>, |table, backend| Table::whole(backend, table.try_as_view()?);
    [A: AsTable + ?Sized] &A => A::Codec, |table, backend| (**table).open(backend);
    [A: AsTable + ?Sized] &mut A => A::Codec, |table, backend| (**table).open(backend);
    [A: AsTable + ?Sized] std::sync::Arc<A> => A::Codec, |table, backend| (**table).open(backend);
}
