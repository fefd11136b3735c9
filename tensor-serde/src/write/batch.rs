//! What a batch must be in order to be appended.

use tensor_core::kernel::{element_count, ensure};
use tensor_core::{ErrorKind, Result};

use crate::data::Lent;
use crate::formats::Written;

pub(super) fn check_appendable(rows: &Lent<'_>) -> Result<()> {
    let entry = &rows.entry;
    ensure(!rows.is_paged(), ErrorKind::Type, || {
        "a growing table is added whole, not appended".into()
    })?;
    ensure(!entry.scalar && entry.sharding.is_none(), ErrorKind::Type, || {
        format!("only dense or ragged rows can be appended, not {entry}")
    })
}

pub(super) fn check_batch(columns: &[Lent<'_>]) -> Result<()> {
    ensure(!columns.is_empty(), ErrorKind::InvalidArgument, || "a batch needs a column".into())?;
    let first = &columns[0].entry;
    columns.iter().try_for_each(|column @ Lent { entry, .. }| {
        check_appendable(column)?;
        ensure(entry.rows == first.rows, ErrorKind::Shape, || {
            format!(
                "`{}` has {} rows, but `{}` has {}",
                entry.name, entry.rows, first.name, first.rows
            )
        })
    })
}

/// The column after `new` is added to what it has so far.
pub(super) fn grown(so_far: Option<&Written>, new: &Lent<'_>) -> Result<Written> {
    let (mut entry, mut items) = (new.entry.clone(), new.shards[0].shape[0]);
    if let Some(Written { entry: open, items: earlier }) = so_far {
        ensure(open.has_rows_like(&entry), ErrorKind::Type, || {
            format!("a batch of {entry} cannot follow `{}`, which is {open}", open.name)
        })?;
        (entry.rows, items) = (entry.rows + open.rows, items + earlier);
        element_count(&entry.flat_shape(items))?;
    }
    Ok(Written { entry, items })
}
