//! Sending rows of updates to the ranks that own their ids.

use tensor_core::kernel::{Indices, Rows, as_bytes};
use tensor_core::{Backend, Result, ShardLayout, ShardRoutes, Tensor};

use super::collective::{Collective, Counts};
use super::fetch::own_rows;
use super::mail::{Bundle, Mail, WORD};

/// A rank's updates to one table: a row of `values` for each id that was routed.
pub(super) struct Updates<'a> {
    pub(super) layout: ShardLayout,
    pub(super) routes: ShardRoutes,
    pub(super) values: Rows<'a, u8>,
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
        updates
            .routes
            .splits
            .as_slice()
            .windows(2)
            .map(|ends| (ends[1] - ends[0]) as usize)
            .collect()
    };
    let sent: Vec<Counts> = tables.iter().map(count).collect();
    let received = all.announce_all(&Vec::from_iter(sent.iter().map(Vec::as_slice)))?;

    let mut mail = Vec::new();
    for (Updates { routes, values, .. }, (sent, received)) in
        tables.iter().zip(sent.iter().zip(&received))
    {
        let mut rows = Mail::new(all.rank, sent, received, WORD)?;
        let mut copies = Mail::new(all.rank, sent, received, values.width())?;
        for (owner, ends) in routes.splits.as_slice().windows(2).enumerate() {
            let own = ends[0] as usize..ends[1] as usize;
            rows.to(owner).copy_from_slice(as_bytes(&routes.rows.as_slice()[own.clone()]));
            copies.gather(
                backend,
                owner,
                *values,
                Indices::from(&routes.positions.as_slice()[own]),
            );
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
