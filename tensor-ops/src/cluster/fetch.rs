//! Bringing the rows that a rank's ids name to that rank, each row once.
//!
//! They arrive as a small table of the same kind, and the ids are renumbered to match. So the local
//! kernels do the rest, and give their own bits.

use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{Buffer, Groups, Indices, Locator, Rows, ensure, lists};
use tensor_core::{
    Backend, Element, ErrorKind, Index, Partition, Result, ShardLayout, Tensor, TensorView,
};
use tensor_ragged::StringTensor;

use super::collective::{Collective, Counts};
use super::mail::{Bundle, Mail, WORD, gather};
use super::table::{Distributed, Shard, byte_rows};
use crate::batch::{AsBatch, Batch, Sealed};
use crate::embedding::RowReader;
use crate::table::is_scattered;

/// The distinct rows that some ids name, by owner and then ascending.
pub(super) struct Wanted {
    pub(super) layout: ShardLayout,
    /// Each one's row within its owner's shard.
    rows: Buffer<usize>,
    counts: Counts,
    /// For each id, the position of its row among them. An id that is left out has the one after the last.
    slots: Buffer<usize>,
}

impl Wanted {
    /// For `ids` that are inside the table, or are its number of rows if they are left out.
    fn new(backend: &dyn Backend, layout: ShardLayout, mut ids: Buffer<usize>) -> Result<Self> {
        // With the shards laid end to end, one sort finds both the distinct rows and their owners.
        let (nrows, locator) = (layout.nrows(), layout.locator());
        let joined = Locator::new(nrows, layout.shard_count(), Partition::Div);
        if layout.partition() != Partition::Div {
            let parts = Parts::even(backend, ids.len(), SCALAR_STEP);
            work::run(backend, &parts, &mut *ids, |_, ids| {
                for id in ids.iter_mut().filter(|id| **id < nrows) {
                    let at = locator.locate(*id);
                    *id = joined.id(at.shard, at.row);
                }
            });
        }
        let groups = Groups::new(backend, Indices::from(&*ids), nrows + 1)?;
        let (slots, mut rows) = (groups.inverse()?, groups.keys);
        let mut rest = &mut *rows;
        let count = |shard| {
            let (start, len) = (joined.id(shard, 0), joined.shard_rows(shard));
            let count = rest.partition_point(|&place| place < start + len);
            rest.split_off_mut(..count).into_iter().flatten().for_each(|place| *place -= start);
            count
        };
        let counts: Counts = (0..layout.shard_count()).map(count).collect();
        rows.truncate(counts.iter().sum());
        Ok(Self { layout, rows, counts, slots })
    }

    /// The wanted rows of each owner in turn.
    fn by_owner(&self) -> impl Iterator<Item = &[usize]> {
        let mut rest = &*self.rows;
        self.counts.iter().map(move |&count| rest.split_off(..count).expect("they were counted"))
    }

    /// Each one's id in the whole table.
    pub(super) fn ids(&self) -> Result<Vec<i64>> {
        let locator = self.layout.locator();
        lists::collect(
            self.by_owner().enumerate().flat_map(|(owner, rows)| {
                rows.iter().map(move |&row| locator.id(owner, row) as i64)
            }),
        )
    }

    /// Whether some id is left out.
    pub(super) fn has_gaps(&self) -> bool {
        self.slots.contains(&self.rows.len())
    }

    /// `ids`, which this was made from, as they number the fetched rows.
    pub(super) fn renumber<'a, B: AsBatch>(&'a self, ids: &'a B) -> Renumbered<'a, B> {
        Renumbered { slots: &self.slots, ids }
    }
}

/// What a rank wants of one table, and its own shard to answer the others from.
pub(super) struct Request<'a> {
    wanted: &'a Wanted,
    shard: Rows<'a, u8>,
    /// The same rows, from where a mapped file is not read ahead.
    scattered: Rows<'a, u8>,
}

impl<A: Shard> Distributed<'_, A> {
    pub(super) fn wanted(
        &self,
        backend: &dyn Backend,
        reader: &impl RowReader,
        ids: Batch<'_, impl Index>,
    ) -> Result<Wanted> {
        Wanted::new(backend, self.layout(), reader.resolve(backend, self.shape(), ids)?)
    }

    pub(super) fn request<'a>(&'a self, wanted: &'a Wanted) -> Request<'a> {
        let rows = |scattered| byte_rows(self.shard.stored_parts()[0].rows_to_find(scattered));
        Request { wanted, shard: rows(false), scattered: rows(true) }
    }

    /// Fetched rows of this table, as a table.
    pub(super) fn unpack(&self, rows: Bundle) -> Result<A> {
        A::of_stored(rows.into_tensor(&self.shard.stored_parts()[0].shape()[1..])?)
    }

    /// The rows that `ids` name by the rules of `reader`, from all ranks.
    pub(super) fn fetch(
        &self,
        all: &mut Collective<'_>,
        backend: &dyn Backend,
        reader: &impl RowReader,
        ids: &impl AsBatch<Element: Index>,
    ) -> Result<(Wanted, A)> {
        let wanted = self.wanted(backend, reader, ids.as_batch())?;
        let rows = fetch(all, backend, &[self.request(&wanted)])?.remove(0);
        Ok((wanted, self.unpack(rows)?))
    }
}

/// The rows for each of `requests`. It takes three rounds, however many there are.
pub(super) fn fetch(
    all: &mut Collective<'_>,
    backend: &dyn Backend,
    requests: &[Request<'_>],
) -> Result<Vec<Bundle>> {
    if requests.is_empty() {
        return Ok(Vec::new());
    }
    let counts = Vec::from_iter(requests.iter().map(|request| &*request.wanted.counts));
    let asked = all.announce_all(&counts)?;

    let question = |(Request { wanted, .. }, asked): (&Request<'_>, &Counts)| {
        let mut mail = Mail::new(all.rank, &wanted.counts, asked, WORD)?;
        for (owner, rows) in wanted.by_owner().enumerate() {
            mail.words_to(owner).iter_mut().zip(rows).for_each(|(word, &row)| *word = row as u64);
        }
        Ok(mail)
    };
    let mut questions = lists::try_collect(requests.iter().zip(&asked).map(question))?;
    all.post(&mut questions)?;

    let mut answers = Vec::new();
    for (n, question) in questions.into_iter().enumerate() {
        let Request { wanted, shard, scattered } = requests[n];
        let (total, bytes) = (asked[n].iter().sum(), shard.count() * shard.width());
        let mut answer = Mail::new(all.rank, &asked[n], &wanted.counts, shard.width())?;
        for rank in 0..all.size {
            let rows = own_rows(&question.incoming, rank, shard.count())?;
            let shard = if is_scattered(rows, total, bytes) { scattered } else { shard };
            gather(backend, shard, rows, answer.to(rank));
        }
        answers.push(answer);
    }
    all.post(&mut answers)?;
    Ok(answers.into_iter().map(|answer| answer.incoming).collect())
}

/// The rows that `rank` has named, once they are known to be among the `count` of this rank's shard.
pub(super) fn own_rows(named: &Bundle, rank: usize, count: usize) -> Result<Indices<'_>> {
    let rows = Indices::from(named.words(rank));
    ensure(!rows.any_outside(count), ErrorKind::Corrupt, || {
        format!("rank {rank} named a row outside this shard's {count}")
    })?;
    Ok(rows)
}

/// Positions among fetched rows, in the structure of the ids that they stand for.
pub(super) struct Renumbered<'a, B> {
    slots: &'a [usize],
    ids: &'a B,
}

impl<B> Sealed for Renumbered<'_, B> {}

impl<B: AsBatch> AsBatch for Renumbered<'_, B> {
    type Element = usize;
    type Like<U: Element> = B::Like<U>;
    type LikeStrings = B::LikeStrings;

    fn as_batch(&self) -> Batch<'_, usize> {
        let Batch { flat, levels } = self.ids.as_batch();
        let flat = TensorView::from_slice(self.slots, flat.shape());
        Batch { flat: flat.expect("each id has a slot"), levels }
    }

    fn like<U: Element>(&self, flat: Tensor<U>) -> Result<Self::Like<U>> {
        self.ids.like(flat)
    }

    fn like_strings(&self, flat: StringTensor) -> Result<Self::LikeStrings> {
        self.ids.like_strings(flat)
    }
}
