//! A table whose rows are elsewhere.

use std::marker::PhantomData;

use tensor_core::kernel::RowCodec;
use tensor_core::{Backend, Result};

use super::read::{AsTable, Sealed, Table};

/// A table's type and shape, for a call that checks ids against it and reads no row.
pub(crate) struct Outline<'a, C>(&'a [usize], PhantomData<C>);

impl<'a, C> Outline<'a, C> {
    pub(crate) fn new(shape: &'a [usize]) -> Self {
        Self(shape, PhantomData)
    }
}

impl<C> Sealed for Outline<'_, C> {}

impl<C: RowCodec> AsTable for Outline<'_, C> {
    type Element = C::Value;
    type Codec = C;

    fn open(&self, _: &dyn Backend) -> Result<Table<'_, C>> {
        Ok(Table::without_rows(self.0))
    }
}
