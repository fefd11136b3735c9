//! The tables that lookup, pooling and search read: plain, sharded or quantized.

use std::marker::PhantomData;

use tensor_core::kernel::{Locator, Nested, Packed, Rows, Shape, ensure};
use tensor_core::{
    AsView, Backend, Element, ErrorKind, Int8Table, Result, Sharded, Tensor, TensorView,
};

use super::codec::{Codec, Int8, Plain};

/// A table whose first axis is indexed by id: a tensor, view, slice, `Vec` or array, a [`Sharded`]
/// table or an [`Int8Table`], or a reference to one. Sealed.
///
/// Pass an ndarray array as `array.as_view()`.
pub trait AsTable: Sealed {
    /// The type of the values in a row. An [`Int8Table`] decodes to `f32`.
    type Element: Element;

    #[doc(hidden)]
    type Codec: Codec<Value = Self::Element>;

    #[doc(hidden)]
    fn open(&self, backend: &dyn Backend) -> Result<Table<'_, Self::Codec>>;
}

pub trait Sealed {}

/// A table that is ready to be read by id.
pub struct Table<'a, C: Codec> {
    /// The number of rows, then the shape of a decoded row.
    shape: Shape,
    stored: Stored<'a, C::Stored>,
    codec: PhantomData<C>,
}

enum Stored<'a, S> {
    Whole(Packed<'a, S>),
    Sharded { shards: &'a [Tensor<S>], locator: Locator, width: usize },
}

/// A run of stored rows whose ids are evenly spaced.
#[cfg(feature = "matmul")]
#[derive(Clone, Copy)]
pub(crate) struct Shard<'a, S> {
    pub(crate) rows: Rows<'a, S>,
    pub(crate) first_id: usize,
    pub(crate) id_step: usize,
}

#[cfg(feature = "matmul")]
impl<S> Shard<'_, S> {
    #[inline(always)]
    pub(crate) fn id(&self, row: usize) -> usize {
        self.first_id + row * self.id_step
    }
}

impl<'a, C: Codec> Table<'a, C> {
    fn whole(backend: &dyn Backend, view: TensorView<'a, C::Stored>) -> Result<Self> {
        ensure(view.rank() > 0, ErrorKind::Shape, || "the table is a scalar, with no rows".into())?;
        let stored = Stored::Whole(view.packed(backend, 1)?);
        Ok(Self { shape: Shape::from_slice(view.shape()), stored, codec: PhantomData })
    }

    fn sharded(table: &'a Sharded<C::Stored>, shape: &[usize]) -> Self {
        let stored = match table.shards() {
            [only] => Stored::Whole(Packed::Borrowed(only.as_rows())),
            shards => {
                let width = shards[0].as_rows().width();
                Stored::Sharded { shards, locator: table.locator(), width }
            }
        };
        Self { shape: Shape::from_slice(shape), stored, codec: PhantomData }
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

    /// What reading one row costs, as `work` counts.
    pub(crate) fn row_cost(&self) -> usize {
        let bytes = self.width().saturating_mul(size_of::<C::Stored>());
        bytes.saturating_add(tensor_core::kernel::work::RANDOM_ACCESS)
    }

    /// The stored rows, unless they are in several shards.
    pub(crate) fn as_rows(&self) -> Option<Rows<'_, C::Stored>> {
        if let Stored::Whole(packed) = &self.stored { Some(packed.rows()) } else { None }
    }

    /// Sets each of `rows` to the stored row of the matching id. An id outside the table gets an
    /// empty slice. Returns whether there was none of those.
    pub(crate) fn find<'s>(&'s self, ids: &[usize], rows: &mut [&'s [C::Stored]]) -> bool {
        #[inline(always)]
        fn each<'s, S>(
            (ids, rows, bound): (&[usize], &mut [&'s [S]], usize),
            row: impl Fn(usize) -> &'s [S],
        ) -> bool {
            let mut all_inside = true;
            for (slot, &id) in rows.iter_mut().zip(ids) {
                if id < bound {
                    *slot = row(id);
                } else {
                    (*slot, all_inside) = (&[], false);
                }
            }
            all_inside
        }

        match self.stored {
            Stored::Whole(ref packed) => {
                let whole: Rows<'s, _> = packed.rows();
                each((ids, rows, whole.count()), |id| whole.row(id))
            }
            Stored::Sharded { shards, locator, width } => each((ids, rows, self.nrows()), |id| {
                let at = locator.locate(id);
                &shards[at.shard].as_slice()[at.row * width..][..width]
            }),
        }
    }

    /// Every row, in the order in which they are stored.
    #[cfg(feature = "matmul")]
    pub(crate) fn shards(&self) -> Vec<Shard<'_, C::Stored>> {
        match &self.stored {
            Stored::Whole(packed) => vec![Shard { rows: packed.rows(), first_id: 0, id_step: 1 }],
            Stored::Sharded { shards, locator, .. } => (0..shards.len())
                .map(|shard| Shard {
                    rows: shards[shard].as_rows(),
                    first_id: locator.id(shard, 0),
                    id_step: locator.id_step(),
                })
                .collect(),
        }
    }
}

macro_rules! tables {
    ($([$($generics:tt)*] $type:ty => $codec:ty, |$table:ident, $backend:pat_param| $open:expr;)*) => {$(
        impl<$($generics)*> Sealed for $type {}

        impl<$($generics)*> AsTable for $type {
            type Element = <$codec as Codec>::Value;
            type Codec = $codec;

            #[inline]
            fn open(&self, $backend: &dyn Backend) -> Result<Table<'_, $codec>> {
                let $table = self;
                $open
            }
        }
    )*};
    ($([$($generics:tt)*] $type:ty => $element:ty;)*) => {
        tables!($([$($generics)*] $type => Plain<$element>, |table, backend| Table::whole(backend, table.as_view());)*);
    };
}

tables! {
    [T: Element] Tensor<T> => T;
    [T: Element] TensorView<'_, T> => T;
    [A: Nested] [A] => A::Element;
    [A: Nested] Vec<A> => A::Element;
    [A: Nested, const N: usize] [A; N] => A::Element;
}

tables! {
    [T: Element] Sharded<T> => Plain<T>, |table, _| Ok(Table::sharded(table, table.shape()));
    [] Int8Table => Int8, |table, _| Ok(Table::sharded(table.packed(), table.shape()));
    [A: AsTable + ?Sized] &A => A::Codec, |table, backend| (**table).open(backend);
    [A: AsTable + ?Sized] std::sync::Arc<A> => A::Codec, |table, backend| (**table).open(backend);
}
