//! Rows in pages of one size, so that a table can grow, and be copied a page at a time.
#![doc(hidden)]

use std::ops::Range;

use super::partition::Partition;
use super::sharded::Sharded;
use crate::base::error::{ErrorKind, Result, ensure};
use crate::base::random::SplitMix64;
use crate::base::shape::{Shape, element_count, join_shapes};
use crate::dense::tensor::Tensor;
use crate::element::Element;
use crate::element::bits::as_bytes;
use crate::exec::backend::{Backend, Sequential};
use crate::exec::work::{self, Parts};
use crate::memory::lists;
use crate::memory::rows::Rows;
use crate::memory::simd::{prefetch_row, rows_ahead};

/// Larger pages lie on more of the system's huge ones, and take longer to copy. Only the part of a
/// page that has been written takes memory.
const PAGE_BYTES: usize = 8 << 20;

/// Equal shards under [`Partition::Div`], of which the last may have rows to spare. Those are zeros.
/// A tensor that has not grown is one page of its own size.
#[derive(Clone, Debug)]
pub struct Pages<T: Element> {
    pages: Sharded<T>,
    shape: Shape,
}

impl<T: Element> Pages<T> {
    pub fn new(rows: Tensor<T>) -> Result<Self> {
        ensure(rows.rank() > 0, ErrorKind::Shape, || "a scalar has no rows".into())?;
        let shape = Shape::from_slice(rows.shape());
        Ok(Self { shape, pages: Sharded::from_shards([rows], Partition::Div)? })
    }

    /// Without the spare rows.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// With the spare rows.
    #[inline]
    pub fn shards(&self) -> &Sharded<T> {
        &self.pages
    }

    pub(super) fn shards_mut(&mut self) -> &mut Sharded<T> {
        &mut self.pages
    }

    /// The rows in use, page by page. There is at least one page.
    pub fn iter(&self) -> impl Iterator<Item = Rows<'_, T>> {
        let mut left = self.shape[0];
        self.pages.shards().iter().map(move |page| {
            let used = left.min(page.shape()[0]);
            left -= used;
            page.as_rows().range(0..used)
        })
    }

    #[inline]
    pub(super) fn width(&self) -> usize {
        self.shape[1..].iter().product()
    }

    /// Finds the rows of ids that exist.
    pub(super) fn finder<'a>(&'a self) -> impl Fn(usize) -> &'a [T] + Sync {
        let (locator, width) = (self.pages.locator(), self.width());
        move |id| {
            let at = locator.locate(id);
            &self.pages.shards()[at.shard].as_slice()[at.row * width..][..width]
        }
    }

    /// Makes room for `rows` rows, in pages of the usual size. The rows in use stay as they are.
    pub fn reserve(&mut self, rows: usize) -> Result<()> {
        element_count(&join_shapes(&[&[rows], &self.shape[1..]]))?;
        let row_bytes = self.width().saturating_mul(size_of::<T>());
        let page_rows = PAGE_BYTES.checked_div(row_bytes).map_or(1 << 30, |rows| rows.max(1));
        let shape = join_shapes(&[&[page_rows], &self.shape[1..]]);
        let (count, is_paged) =
            (rows.div_ceil(page_rows).max(1), self.pages.shards()[0].shape() == &*shape);
        let missing = count.saturating_sub(self.pages.shape()[0] / page_rows);
        // Pages that nobody touches would be granted one by one, far beyond what the machine has.
        if missing > 1 {
            lists::check_room(missing, page_rows * row_bytes)?;
        }
        let mut blank = lists::try_collect((0..missing).map(|_| Tensor::zeros(&shape)))?;
        if is_paged {
            return self.pages.extend(blank);
        }
        let whole = &self.pages.shards()[0];
        let (full, len) = (whole.shape()[0] / page_rows, page_rows * self.width());
        if let (rest @ [_, ..], Some(page)) = (&whole.as_slice()[full * len..], blank.first_mut()) {
            page.as_mut_slice()?[..rest.len()].copy_from_slice(rest);
        }
        let (mut pages, hollow) = (lists::with_capacity(full + missing)?, Tensor::zeros([0])?);
        let whole = std::mem::replace(&mut self.pages.shards_mut()[0], hollow).into_parts().0;
        let mut pieces = whole.into_pieces(len.max(1));
        for _ in 0..full {
            let piece = pieces.next().map(|piece| Tensor::from_storage(piece, &shape));
            pages.push(piece.unwrap_or_else(|| Tensor::zeros(&shape)).expect("it is a page"));
        }
        pages.append(&mut blank);
        self.pages = Sharded::of_pages(pages);
        Ok(())
    }

    /// Adds rows of zeros, if it has fewer than `rows`.
    pub fn grow(&mut self, rows: usize) -> Result<()> {
        if rows > self.pages.shape()[0] {
            self.reserve(rows)?;
        }
        self.shape[0] = self.shape[0].max(rows);
        Ok(())
    }

    /// Each stretch of `ids` that lies in one page, with its first id. The pages must be writable.
    pub(super) fn stretches(
        &mut self,
        ids: Range<usize>,
    ) -> impl Iterator<Item = (usize, &mut [T])> {
        let (page_rows, width) = (self.pages.shards()[0].shape()[0].max(1), self.width());
        let pages =
            (0..).step_by(page_rows).zip(self.pages.shards_mut()).skip(ids.start / page_rows);
        pages.take_while(move |&(first, _)| first < ids.end).map(move |(first, page)| {
            let [start, end] =
                [ids.start, ids.end].map(|id| id.saturating_sub(first).min(page_rows));
            let page = page.as_mut_slice().expect("the page is writable");
            (first + start, &mut page[start * width..end * width])
        })
    }

    /// Whether [`write`](Self::write) could write to the rows of `ids` without copying a page.
    pub fn owns(&mut self, ids: &[i64]) -> bool {
        let (locator, rows) = (self.pages.locator(), self.pages.shape()[0]);
        let mut places = ids.iter().filter(|&&id| (id as usize) < rows);
        places.all(|&id| {
            self.pages.shards_mut()[locator.locate(id as usize).shard].as_mut_slice().is_ok()
        })
    }

    /// Grows to `nrows`, and sets the rows of `ids`, which lie below that. A page that is shared or
    /// read-only is copied first. A failure changes no row.
    pub fn write(&mut self, nrows: usize, ids: &[i64], rows: Rows<'_, T>) -> Result<()> {
        if nrows > self.pages.shape()[0] {
            self.reserve(nrows)?;
        }
        let (locator, width) = (self.pages.locator(), self.width());
        let (places, pages) =
            (ids.iter().map(|&id| locator.locate(id as usize)), self.pages.shards_mut());
        for at in places.clone() {
            if pages[at.shard].as_mut_slice().is_err() {
                pages[at.shard] = Tensor::copy_of(&Sequential, &pages[at.shard].view())?;
            }
        }
        for (at, row) in places.zip(rows.iter()) {
            pages[at.shard].as_mut_slice()?[at.row * width..][..width].copy_from_slice(row);
        }
        self.grow(nrows)
    }

    /// What the rows `id(0)` to `id(count - 1)` add to the table's version: for each 8 bytes of a row,
    /// padded with zeros, the draw that their place in the table numbers, with those bytes as the seed.
    pub fn fingerprint(
        &self,
        backend: &dyn Backend,
        count: usize,
        id: &(dyn Fn(usize) -> usize + Sync),
    ) -> u64 {
        let (row, bytes) = (self.finder(), self.width() * size_of::<T>());
        let (parts, ahead) = (Parts::even(backend, count, 4 * bytes + 64), rows_ahead(bytes));
        let sums = work::map(backend, parts.ranges(), |own| {
            own.clone().fold(0, |sum: u64, n| {
                prefetch_row(row(id((n + ahead).min(own.end - 1))));
                sum.wrapping_add(row_fingerprint(id(n), as_bytes(row(id(n)))))
            })
        });
        sums.into_iter().fold(0, u64::wrapping_add)
    }
}

fn row_fingerprint(id: usize, row: &[u8]) -> u64 {
    let ((words, rest), mut last) = (row.as_chunks(), [0; 8]);
    last[..rest.len()].copy_from_slice(rest);
    let first = (id as u64).wrapping_mul(row.len().div_ceil(8) as u64);
    let draw =
        |n: usize, word| SplitMix64::new(u64::from_le_bytes(word)).at(first.wrapping_add(n as u64));
    let mut sum = if rest.is_empty() { 0 } else { draw(words.len(), last) };
    crate::vectorize!(for (n, &word) in words.iter().enumerate() {
        sum = sum.wrapping_add(draw(n, word));
    });
    sum
}
