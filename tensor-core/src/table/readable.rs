//! Finding the rows of a sharded table by id.
#![allow(unsafe_code)]

use super::sharded::Sharded;
use crate::element::Element;
use crate::index::indices::Indices;
use crate::memory::row_list::RowList;

/// Ids are located this many at a time.
const BLOCK: usize = 128;

impl<T: Element> Sharded<T> {
    /// As [`RowList::find`]. Shared with the sibling crates, and not part of the API.
    #[doc(hidden)]
    pub fn find<'a>(&'a self, ids: Indices<'_>, list: &mut RowList<'a, T>) -> bool {
        let (shards, locator, rows) = (self.shards(), self.locator(), self.shape()[0]);
        let (width, all_exist) = (shards[0].as_rows().width(), !ids.any_outside(rows));
        assert_eq!(width, list.width(), "rows must have one width");
        let mut places = [0; BLOCK];
        for first in (0..ids.len()).step_by(BLOCK) {
            let ids = ids.range(first..ids.len().min(first + BLOCK));
            if all_exist && locator.locate_all(ids, &mut places).is_some() {
                let start = |&place: &u64| {
                    let shard = shards[(place >> 32) as usize].storage().start();
                    shard.cast_const().wrapping_add(place as u32 as usize * width)
                };
                // SAFETY: the ids are inside the table, whose shards are as the locator deals them.
                unsafe { list.set_starts(first, places[..ids.len()].iter().map(start)) };
                continue;
            }
            for (slot, id) in (0..ids.len()).map(|n| (first + n, ids.get(n))) {
                let at = (id < rows).then(|| locator.locate(id));
                list.set(
                    slot,
                    at.map(|at| &shards[at.shard].as_slice()[at.row * width..][..width]),
                );
            }
        }
        all_exist
    }
}
