//! Sending rows of updates to the ranks that own their ids.

use tensor_core::kernel::{Indices, Real, Rows, as_bytes, same_type_mut};
use tensor_core::{Backend, DType, Result, ShardLayout, ShardRoutes, Tensor};

use super::collective::{Collective, Counts};
use super::fetch::own_rows;
use super::mail::{Bundle, Mail, WORD, gather};
use crate::embedding::RowSums;

/// A rank's updates to one table: a row of `values` for each id that was routed.
pub(super) struct Updates<'a> {
    pub(super) layout: ShardLayout,
    pub(super) routes: ShardRoutes,
    pub(super) values: &'a dyn Values,
}

/// Rows that are copied, or computed, straight into the mail.
pub(super) trait Values {
    fn row_bytes(&self) -> usize;

    /// Fills `out` with the rows at `positions`, which ascend.
    fn write(&self, backend: &dyn Backend, positions: &[i64], out: &mut [u8]) -> Result<()>;
}

impl Values for Rows<'_, u8> {
    fn row_bytes(&self) -> usize {
        self.width()
    }

    fn write(&self, backend: &dyn Backend, positions: &[i64], out: &mut [u8]) -> Result<()> {
        gather(backend, *self, Indices::from(positions), out);
        Ok(())
    }
}

impl<W: Real> Values for RowSums<'_, W> {
    fn row_bytes(&self) -> usize {
        self.width() * size_of::<W>()
    }

    fn write(&self, backend: &dyn Backend, positions: &[i64], out: &mut [u8]) -> Result<()> {
        let out = match W::DTYPE {
            DType::F64 => same_type_mut::<f64, W>(bytemuck::cast_slice_mut(out)),
            _ => same_type_mut::<f32, W>(bytemuck::cast_slice_mut(out)),
        };
        self.write_picked(backend, positions, out.expect("gradients are of `f32` or `f64`"))
    }
}

/// All ranks' updates to this rank's shard, in rank order and then in input order.
pub(super) struct Delivered {
    /// Each is inside the shard.
    pub(super) rows: Tensor<i64>,
    pub(super) values: Bundle,
}

/// What arrives for each of `tables`. It takes two rounds, however many there are.
pub(super) fn deliver(
    all: &mut Collective<'_>,
    backend: &dyn Backend,
    tables: &[Updates<'_>],
) -> Result<Vec<Delivered>> {
    let count = |updates: &Updates<'_>| {
        let splits = updates.routes.splits.as_slice();
        splits.windows(2).map(|ends| (ends[1] - ends[0]) as usize).collect()
    };
    let sent: Vec<Counts> = tables.iter().map(count).collect();
    let received = all.announce_all(&Vec::from_iter(sent.iter().map(Vec::as_slice)))?;

    let mut mail = Vec::new();
    for (n, Updates { routes, values, .. }) in tables.iter().enumerate() {
        let mut rows = Mail::new(all.rank, &sent[n], &received[n], WORD)?;
        let mut copies = Mail::new(all.rank, &sent[n], &received[n], values.row_bytes())?;
        for (owner, ends) in routes.splits.as_slice().windows(2).enumerate() {
            let own = ends[0] as usize..ends[1] as usize;
            rows.to(owner).copy_from_slice(as_bytes(&routes.rows.as_slice()[own.clone()]));
            values.write(backend, &routes.positions.as_slice()[own], copies.to(owner))?;
        }
        mail.push([rows, copies]);
    }
    all.post(mail.as_flattened_mut())?;

    let open = |(updates, [rows, values]): (&Updates<'_>, [Mail; 2])| {
        let count = updates.layout.shard_rows(all.rank)?;
        (0..all.size).try_for_each(|rank| own_rows(&rows.incoming, rank, count).map(drop))?;
        Ok(Delivered { rows: rows.incoming.into_tensor(&[])?, values: values.incoming })
    };
    tables.iter().zip(mail).map(open).collect()
}
