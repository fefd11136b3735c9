//! Finding the rows of a table by id.
#![allow(unsafe_code)]

use super::sharded::Sharded;
use crate::base::error::Result;
use crate::dense::tensor::Tensor;
use crate::element::Element;
use crate::index::indices::Indices;
use crate::memory::row_list::RowList;
use crate::memory::rows::Rows;

/// Ids are located this many at a time.
const BLOCK: usize = 128;
/// Up to this many shards have their addresses listed first, which halves the work for each id.
const LISTED: usize = 64;

/// Shared with the sibling crates, and not part of the API.
#[doc(hidden)]
impl<T: Element> Tensor<T> {
    /// The same elements, of which a few rows at random places are better read from `twin`: a second
    /// mapping of one file, from which the system does not read ahead. Panics unless it is as long.
    pub fn with_twin(self, twin: Self) -> Result<Self> {
        let (storage, shape) = self.into_parts();
        Self::from_storage(storage.with_twin(twin.into_parts().0), &shape)
    }

    /// The rows, for a call whose reads are `scattered` or not.
    #[inline]
    pub fn rows_to_find(&self, scattered: bool) -> Rows<'_, T> {
        let rows = self.as_rows();
        Rows::new(self.to_find(scattered), rows.count(), rows.width())
    }

    #[inline(always)]
    fn to_find(&self, scattered: bool) -> &[T] {
        if scattered { self.storage().scattered() } else { self.as_slice() }
    }
}

impl<T: Element> Sharded<T> {
    /// As [`RowList::find`] among the first `rows` rows, where [`Tensor::rows_to_find`] has them.
    /// Shared with the sibling crates, and not part of the API.
    #[doc(hidden)]
    pub fn find<'a>(
        &'a self,
        ids: Indices<'_>,
        rows: usize,
        scattered: bool,
        list: &mut RowList<'a, T>,
    ) -> bool {
        let (shards, locator, rows) = (self.shards(), self.locator(), rows.min(self.shape()[0]));
        let (width, all_exist) = (shards[0].as_rows().width(), !ids.any_outside(rows));
        assert_eq!(width, list.width(), "rows must have one width");
        let (mut places, mut origins) = ([0; BLOCK], [std::ptr::null::<T>(); LISTED]);
        let origin = |shard: usize| shards[shard].to_find(scattered).as_ptr();
        let is_listed = shards.len() <= LISTED.min(ids.len());
        if is_listed {
            (0..shards.len()).for_each(|shard| origins[shard] = origin(shard));
        }
        for first in (0..ids.len()).step_by(BLOCK) {
            let ids = ids.range(first..ids.len().min(first + BLOCK));
            if all_exist && locator.locate_all(ids, &mut places).is_some() {
                let places = places[..ids.len()].iter();
                let places = places.map(|&at| ((at >> 32) as usize, at as u32 as usize * width));
                // SAFETY: the ids are inside the table, whose shards are as the locator deals them.
                unsafe {
                    if is_listed {
                        let start =
                            |(shard, at): (usize, _)| origins[shard % LISTED].wrapping_add(at);
                        list.set_starts(first, places.map(start));
                    } else {
                        list.set_starts(
                            first,
                            places.map(|(shard, at)| origin(shard).wrapping_add(at)),
                        );
                    }
                }
                continue;
            }
            for (slot, id) in (0..ids.len()).map(|n| (first + n, ids.get(n))) {
                let at = (id < rows).then(|| locator.locate(id));
                list.set(
                    slot,
                    at.map(|at| &shards[at.shard].to_find(scattered)[at.row * width..][..width]),
                );
            }
        }
        all_exist
    }
}
