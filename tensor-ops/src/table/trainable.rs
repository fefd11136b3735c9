//! The tables that an optimizer writes to.

use tensor_core::kernel::{Arithmetic, Indices, Nested, PlainCodec, RowsMut, Shape, TableMut};
use tensor_core::{
    AsViewMut, Backend, Float, GrowingTable, Result, Sharded, Tensor, TensorViewMut,
};

use super::read::AsTable;
use super::write::{AsTableMut, Slotted, TableKernel};

/// The type of the gradients of values of type `T`: `f64` for `f64`, and `f32` for the other floats.
pub type GradientOf<T> = <T as Arithmetic>::Wide;

/// A table of floats, or a dense parameter, that an [`Optimizer`](crate::Optimizer) can change: a
/// tensor, mutable view, slice, `Vec` or array, a [`Sharded`] table or a [`GrowingTable`]. Sealed.
pub trait Trainable:
    AsTable<Element: Float, Codec = PlainCodec<<Self as AsTable>::Element>>
{
    #[doc(hidden)]
    const GROWS: bool = false;

    /// The table's shape, which takes no copy to find.
    #[doc(hidden)]
    fn table_shape(&self) -> Shape;

    /// Has `kernel` update the rows that `ids` name, all of which exist. With no ids, it only finds out
    /// whether the table can be written.
    #[doc(hidden)]
    fn update_rows(
        &mut self,
        backend: &dyn Backend,
        ids: Indices<'_>,
        kernel: &mut TableKernel<'_, Self::Element>,
    ) -> Result<()>;
}

macro_rules! trainable {
    ($([$($generics:tt)*] $type:ty, |$table:ident, $backend:ident, $ids:ident, $kernel:ident| $shape:expr, $update:expr $(, $grows:literal)?;)*) => {$(
        impl<$($generics)*> Trainable for $type {
            $(const GROWS: bool = $grows;)?

            fn table_shape(&self) -> Shape {
                let $table = self;
                Shape::from_slice($shape)
            }

            fn update_rows(
                &mut self,
                $backend: &dyn Backend,
                $ids: Indices<'_>,
                $kernel: &mut TableKernel<'_, Self::Element>,
            ) -> Result<()> {
                #[allow(unused_mut, reason = "only views are borrowed again")]
                let mut $table = self;
                $update
            }
        }
    )*};
    ($([$($generics:tt)*] $type:ty;)*) => {
        trainable!($([$($generics)*] $type, |table, backend, ids, kernel|
            tensor_core::AsView::as_view(table).shape(),
            Slotted { view: table.as_view_mut()?, depth: 1 }.update(backend, ids, kernel);
        )*);
    };
}

trainable! {
    [T: Float] TensorViewMut<'_, T>;
    [A: Nested<Element: Float>] [A];
    [A: Nested<Element: Float>] Vec<A>;
    [A: Nested<Element: Float>, const N: usize] [A; N];
}

trainable! {
    [T: Float] Tensor<T>, |table, _backend, _ids, kernel| table.shape(), {
        let (count, width) = (table.as_rows().count(), table.as_rows().width());
        kernel(TableMut::Matrix(RowsMut::new(table.as_mut_slice()?, count, width)), None)
    };
    [T: Float] Sharded<T>, |table, backend, ids, kernel|
        table.shape(), table.update(backend, ids, kernel);
    [T: Float] GrowingTable<T>, |table, backend, ids, kernel|
        table.shape(), kernel(table.write(backend, ids)?, None), true;
}
