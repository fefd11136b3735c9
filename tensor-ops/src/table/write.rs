//! The tables that rows are written to by id: a view of any layout, or the shards of a table.

use tensor_core::kernel::{Buffer, Groups, Indices, RowsMut, TableMut, copy_view};
use tensor_core::{Backend, Element, Result, Sequential, Sharded, TensorView, TensorViewMut};

use crate::address::slots;

/// Updates rows of a table, or fails and changes nothing. If the table holds only the rows that were
/// named, it also gets the ids as they are numbered there.
pub type TableKernel<'a, T> = dyn FnMut(TableMut<'_, T>, Option<Indices<'_>>) -> Result<()> + 'a;

/// What rows can be written to by id.
pub(crate) trait AsTableMut<T> {
    /// Has `kernel` update the rows that `ids` name, all of which exist.
    fn update(
        &mut self,
        backend: &dyn Backend,
        ids: Indices<'_>,
        kernel: &mut TableKernel<'_, T>,
    ) -> Result<()>;
}

impl<T: Element> AsTableMut<T> for Sharded<T> {
    fn update(
        &mut self,
        _: &dyn Backend,
        _: Indices<'_>,
        kernel: &mut TableKernel<'_, T>,
    ) -> Result<()> {
        kernel(TableMut::of_shards(self)?, None)
    }
}

/// A view as a table whose ids number the slots of its first `depth` axes.
pub(crate) struct Slotted<'a, T> {
    pub(crate) view: TensorViewMut<'a, T>,
    pub(crate) depth: usize,
}

impl<T: Element> AsTableMut<T> for Slotted<'_, T> {
    fn update(
        &mut self,
        backend: &dyn Backend,
        ids: Indices<'_>,
        kernel: &mut TableKernel<'_, T>,
    ) -> Result<()> {
        let Self { ref mut view, depth } = *self;
        if !slots::is_visited_in_place(&view.view(), depth, ids.len()) {
            return view.with_rows(backend, depth, |rows| kernel(TableMut::Matrix(rows), None));
        }
        // Few slots of a large strided view are named, so only those are packed.
        let (leading, row) = view.shape().split_at(depth);
        let (groups, width) =
            (Groups::new(backend, ids, leading.iter().product())?, row.iter().product());
        let mut packed = Buffer::scratch(groups.keys.len() * width)?;
        let mut rows = RowsMut::new(&mut packed, groups.keys.len(), width);
        slots::copy_strided(&view.view(), depth, &groups.keys, rows.reborrow());
        kernel(TableMut::Matrix(rows), Some(Indices::from(&*groups.inverse()?)))?;
        for (&slot, row) in groups.keys.iter().zip(packed.chunks(width)) {
            let selectors = slots::select(slot, &view.shape()[..depth]);
            let mut place = view.slice_mut(selectors).expect("the slot exists");
            let row = TensorView::from_slice(row, place.shape()).expect("a row fills a slot");
            copy_view(&Sequential, &row, &mut place);
        }
        Ok(())
    }
}
