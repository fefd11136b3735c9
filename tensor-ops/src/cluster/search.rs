//! Searching a distributed table: every shard answers every query, and each rank merges its own answers.

use std::ops::Range;

use tensor_core::kernel::{Indices, as_bytes, ensure};
use tensor_core::{Backend, ErrorKind, Float, Result, ShardLayout, Tensor, TryAsView};
use tensor_ragged::RaggedTensor;

use super::collective::{Collective, Counts, collective};
use super::mail::{Bundle, Mail, WORD};
use super::table::{Distributed, Shard};
use crate::rank::filter::{Checked, Filter};
use crate::search::{Hits, Queries, Search};
use crate::top_k::TopKMerge;

impl Search {
    /// Searches a distributed table for each rank's own queries, of which it may have none. The hits are
    /// those of [`run`](Self::run) on the whole table.
    ///
    /// ```
    /// use tensor_ops::cluster::{Distributed, Threads};
    /// use tensor_ops::{Partition, Search, Sequential, ragged, tensor};
    ///
    /// Threads::new(2).run(|world| {
    ///     let own = [tensor![[1.0f32], [4.0]], tensor![[3.0], [2.0]]][world.rank()].clone();
    ///     let items = Distributed::from_shard(world, own, Partition::Div)?;
    ///     let hits = Search::new(2).run_distributed(&Sequential, &items, [1.0])?;
    ///     assert_eq!(hits.ids, ragged![[1, 2]]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run) on any rank, and [as for every collective call](super#faults).
    pub fn run_distributed<A: Shard<Element: Float>>(
        &self,
        backend: &dyn Backend,
        table: &Distributed<'_, A>,
        queries: impl TryAsView<f32>,
    ) -> Result<Hits> {
        self.run_distributed_filtered(backend, table, queries, &Filter::new())
    }

    /// [`run_distributed`](Self::run_distributed) among the items that the ranks' filters let through.
    ///
    /// The [excluded](Filter::exclude) ids are global, and go with this rank's queries. An
    /// [allow](Filter::allow) mask is sharded as the table is: it has a flag for each row of this rank's
    /// shard, and holds for all ranks' queries.
    ///
    /// # Errors
    ///
    /// As for [`run_distributed`](Self::run_distributed), and if `filter` does not fit.
    pub fn run_distributed_filtered<A: Shard<Element: Float>>(
        &self,
        backend: &dyn Backend,
        table: &Distributed<'_, A>,
        queries: impl TryAsView<f32>,
        filter: &Filter<'_>,
    ) -> Result<Hits> {
        if table.is_whole() {
            return self.run_filtered(backend, table.shard(), queries, filter);
        }
        let (k, metric, layout) = (self.k, self.metric, table.layout());
        let arguments = format_args!("(k {k}, {metric:?}) on {}", table.spread);
        collective(table.spread.world, "search", arguments, |all| {
            let own = Queries::new(backend, &queries.try_as_view()?, &table.shape()[1..])?;
            let (excluding, allowing) = filter.split();
            let excluded = excluding.check(backend, own.count, layout.nrows())?;
            let asked = ask(all, layout, &own, &excluded)?;
            let filter = allowing.exclude(&asked.excluded);
            let hits = self.run_filtered(backend, table.shard(), &asked.queries, &filter)?;
            let answers = answer(all, layout, &asked.counts, &hits)?;
            self.merge(backend, &answers, all.size)
        })
    }

    /// The best of `answers`, which has the rows of all queries for each of the `shards` in turn.
    fn merge(&self, backend: &dyn Backend, answers: &Hits, shards: usize) -> Result<Hits> {
        let count = answers.ids.nrows() / shards;
        let part = |shard: usize| {
            let rows = shard * count..(shard + 1) * count;
            Ok((answers.scores.slice_rows(rows.clone())?, answers.ids.slice_rows(rows)?))
        };
        let parts = (0..shards).map(part).collect::<Result<Vec<_>>>()?;
        let merge = TopKMerge::new(self.k).order(self.metric.order());
        let merge = parts.iter().fold(merge, |merge, (scores, ids)| merge.part(scores, ids, 0));
        let best = merge.run_ragged(backend)?;
        Ok(Hits { ids: best.indices, scores: best.values })
    }
}

/// The queries of all ranks, in rank order.
struct Asked {
    counts: Counts,
    queries: Tensor<f32>,
    /// For each, the rows of this rank's shard that it must not get.
    excluded: RaggedTensor<u64>,
}

fn ask(
    all: &mut Collective<'_>,
    layout: ShardLayout,
    own: &Queries<'_>,
    excluded: &Checked<'_>,
) -> Result<Asked> {
    let locator = layout.locator();
    let places = (0..own.count).flat_map(|query| {
        excluded.excluded(query).iter().map(move |&id| (query, locator.locate(id)))
    });
    let (each, mut sent) = (vec![own.count; all.size], vec![0; all.size]);
    places.clone().for_each(|(_, at)| sent[at.shard] += 1);
    let told = all.announce_all(&[&each, &sent])?;

    let mut queries = Bundle::new(&told[0], own.width * size_of::<f32>())?;
    let mut lengths = Mail::new(all.rank, &each, &told[0], WORD)?;
    let mut rows = Mail::new(all.rank, &sent, &told[1], WORD)?;
    (0..all.size).for_each(|owner| lengths.words_to(owner).fill(0));
    sent.fill(0);
    for (query, at) in places {
        lengths.words_to(at.shard)[query] += 1;
        rows.words_to(at.shard)[sent[at.shard]] = at.row as u64;
        sent[at.shard] += 1;
    }
    let blobs = all.blobs().with(|_| as_bytes(&own.values), queries.parts_mut());
    all.exchange(blobs.with_mail(&mut lengths).with_mail(&mut rows))?;

    let lengths = lengths.incoming.into_tensor::<i64>(&[])?;
    let excluded = RaggedTensor::from_row_lengths(rows.incoming.into_tensor(&[])?, &lengths)?;
    Ok(Asked { counts: told[0].clone(), queries: queries.into_tensor(&[own.width])?, excluded })
}

/// Sends each rank the `hits` of its `counts` queries. Gives each shard's hits for this rank's.
fn answer(
    all: &mut Collective<'_>,
    layout: ShardLayout,
    counts: &[usize],
    hits: &Hits,
) -> Result<Hits> {
    let (locator, each) = (layout.locator(), vec![counts[all.rank]; all.size]);
    let mut lengths = Mail::new(all.rank, counts, &each, WORD)?;
    let (mut rows, mut spans) = (hits.ids.row_splits().windows(2), Vec::new());
    for rank in 0..all.size {
        let start = spans.last().map_or(0, |span: &Range<usize>| span.end);
        let words = lengths.words_to(rank);
        words.iter_mut().zip(&mut rows).for_each(|(word, ends)| *word = (ends[1] - ends[0]) as u64);
        spans.push(start..start + words.iter().sum::<u64>() as usize);
    }
    let sent: Counts = spans.iter().map(|span| span.len()).collect();
    let received = all.announce(&sent)?;

    let mut ids = Mail::new(all.rank, &sent, &received, WORD)?;
    let mut scores = Bundle::new(&received, size_of::<f32>())?;
    for (rank, span) in spans.iter().enumerate() {
        for (id, &row) in ids.words_to(rank).iter_mut().zip(&hits.ids.as_slice()[span.clone()]) {
            *id = locator.id(all.rank, row as usize) as u64;
        }
    }
    let of_rank = |rank: usize| as_bytes(&hits.scores.as_slice()[spans[rank].clone()]);
    let blobs = all.blobs().with(of_rank, scores.parts_mut());
    all.exchange(blobs.with_mail(&mut lengths).with_mail(&mut ids))?;

    let lengths = lengths.incoming.into_tensor::<i64>(&[])?;
    let ids = ids.incoming.into_tensor::<i64>(&[])?;
    ensure(!Indices::from(ids.as_slice()).any_outside(layout.nrows()), ErrorKind::Corrupt, || {
        format!("a rank found an item outside the table's {} rows", layout.nrows())
    })?;
    Ok(Hits {
        ids: RaggedTensor::from_row_lengths(ids, &lengths)?,
        scores: RaggedTensor::from_row_lengths(scores.into_tensor(&[])?, &lengths)?,
    })
}
