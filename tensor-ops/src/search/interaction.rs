//! Scoring blocks of queries against documents, and sharing that among tasks.

use std::ops::Range;

use tensor_core::kernel::copy::cast_values;
use tensor_core::kernel::work::{self, Parts, SCALAR_STEP, Split};
use tensor_core::kernel::{
    Buffer, Indices, Real, Rows, RowsMut, cache_sizes, cast, ensure, lists, same_type,
};
use tensor_core::{Backend, Element, ErrorKind, Result};
use tensor_ragged::RaggedView;
use tensor_ragged::kernel::Splits;

use super::leaders::{Contenders, Leaders};
use super::tokens::{GROUP, Panels, Upcoming};
use crate::rank::filter::Checked;
use crate::room::Room;

/// Tokens of another type are converted this many at a time, which stay in the L1 cache.
const CHUNK: usize = 8 * GROUP;
/// How many tokens ahead memory is asked for.
const AHEAD: usize = 2 * GROUP;
/// A search scores this many documents before it ranks them.
const RANKED_TOGETHER: usize = 256;

/// The tokens of all documents, whatever their type.
trait Tokens<W>: Sync {
    fn read<'a>(&'a self, range: Range<usize>, room: &'a mut Room<W>) -> Result<&'a [W]>;
    fn upcoming(&self, token: usize) -> Upcoming;
}

impl<T: Element, W: Element> Tokens<W> for RaggedView<'_, T> {
    fn read<'a>(&'a self, range: Range<usize>, room: &'a mut Room<W>) -> Result<&'a [W]> {
        let width = self.inner_shape()[0];
        let values = &self.as_slice()[range.start * width..range.end * width];
        if let Some(values) = same_type(values) {
            return Ok(values);
        }
        let converted = room.take(values.len())?;
        cast_values(values, converted);
        Ok(converted)
    }

    fn upcoming(&self, token: usize) -> Upcoming {
        let address = self.as_slice().as_ptr().wrapping_add(token * self.inner_shape()[0]).cast();
        Upcoming { address, element_size: size_of::<T>() }
    }
}

/// Consecutive queries whose tokens stay in a core's cache together.
struct Block<W> {
    queries: Range<usize>,
    panels: Panels<W>,
}

/// Queries and documents that fit together.
pub(super) struct Interaction<'a, W> {
    blocks: Vec<Block<W>>,
    pub(super) queries: Splits<'a>,
    pub(super) documents: Splits<'a>,
    tokens: &'a dyn Tokens<W>,
    width: usize,
}

/// Whether queries meet the same documents, and so gain from being multiplied together.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meeting {
    Together,
    Apart,
}

impl<'a, W: Real> Interaction<'a, W> {
    pub(super) fn new<Q: Element, T: Element>(
        backend: &dyn Backend,
        queries: &'a RaggedView<'a, Q>,
        documents: &'a RaggedView<'a, T>,
        meeting: Meeting,
    ) -> Result<Self> {
        let width = token_width("queries", queries)?;
        let theirs = token_width("documents", documents)?;
        ensure(width == theirs, ErrorKind::Shape, || {
            format!("the queries' tokens have width {width}, but the documents' {theirs}")
        })?;
        let (splits, tokens) = (queries.levels()[0], queries.flat_rows());
        let count = match meeting {
            Meeting::Together => {
                (tokens.count() * width * size_of::<W>()) / (cache_sizes().own / 4)
            }
            Meeting::Apart => splits.nrows(),
        };
        let ranges = match meeting {
            Meeting::Together => Parts::balanced(splits.nrows(), count + 1, |n| splits.start(n)),
            Meeting::Apart => Parts::equal(splits.nrows(), count),
        };
        let parts = Parts::even(
            backend,
            ranges.count(),
            tokens.count() * width * SCALAR_STEP / ranges.count(),
        );
        let blocks = work::map(backend, parts.ranges(), |part| {
            lists::try_collect(ranges.ranges().skip(part.start).take(part.len()).map(|queries| {
                Ok(Block {
                    panels: Panels::new(tokens.range(splits.span(queries.clone())))?,
                    queries,
                })
            }))
        });
        let blocks = lists::collect(lists::try_collect(blocks)?.into_iter().flatten())?;
        Ok(Self {
            blocks,
            queries: splits,
            documents: documents.levels()[0],
            tokens: documents,
            width,
        })
    }

    /// Scores each query against all documents.
    pub(super) fn score_all(&self, backend: &dyn Backend, out: RowsMut<'_, W>) -> Result<()> {
        let (mut pieces, mut below) = (Vec::new(), out);
        for block in &self.blocks {
            let band;
            (band, below) = below.split(block.queries.len());
            for (documents, out) in self.stretches(backend).cut(band.by_columns()) {
                lists::push(&mut pieces, (block, documents, out.0))?;
            }
        }
        work::try_for_each(backend, pieces.into_iter(), |(block, documents, out)| {
            self.score(block, &|n| documents.start + n, out)
        })
    }

    /// Scores each query, which is a block of its own, against its list of `ids`.
    pub(super) fn score_lists(
        &self,
        backend: &dyn Backend,
        (lists, ids): (Splits<'_>, Indices<'_>),
        out: &mut [W],
    ) -> Result<()> {
        let usual = |splits: Splits<'_>| splits.items().div_ceil(splits.nrows().max(1));
        let each = self.cost(usual(self.queries), usual(self.documents), 1);
        work::try_run(
            backend,
            &Parts::even(backend, ids.len(), each),
            out,
            |mut pairs, mut rest| {
                while !pairs.is_empty() {
                    let query = lists.row_of(pairs.start);
                    let len = lists.start(query + 1).min(pairs.end) - pairs.start;
                    let out = rest.split_off_mut(..len).expect("each pair has its score");
                    let id = |n| ids.get(pairs.start + n);
                    self.score(&self.blocks[query], &id, RowsMut::new(out, 1, len))?;
                    pairs.start += len;
                }
                Ok(())
            },
        )
    }

    /// Offers `leaders` each document that `filter` lets through.
    pub(super) fn search(
        &self,
        backend: &dyn Backend,
        filter: &Checked<'_>,
        leaders: &Leaders,
    ) -> Result<()> {
        let stretches = self.stretches(backend);
        let pieces = (self.blocks.iter())
            .flat_map(|block| stretches.ranges().map(move |documents| (block, documents)));
        work::try_for_each(backend, lists::collect(pieces)?.into_iter(), |(block, documents)| {
            let (queries, most) = (block.queries.len(), documents.len().min(RANKED_TOGETHER));
            let (mut all, mut contenders) =
                (Buffer::scratch(queries * most)?, Contenders::with_room(most)?);
            let (mut ids, mut scores) = (lists::with_capacity(most)?, [0.0; RANKED_TOGETHER]);
            for documents in work::blocks(documents, RANKED_TOGETHER) {
                ids.clear();
                ids.extend(documents.filter(|&id| filter.allowed().is_none_or(|mask| mask[id])));
                let mut all = RowsMut::new(&mut all[..queries * ids.len()], queries, ids.len());
                self.score(block, &|n| ids[n], all.reborrow())?;
                for (query, own) in block.queries.clone().zip(all.iter_mut()) {
                    for ((slot, &score), &id) in scores.iter_mut().zip(&*own).zip(&ids) {
                        *slot = if filter.passes(query, id) { cast(score) } else { f32::NAN };
                    }
                    leaders.rank(query, (ids[..].into(), &scores[..ids.len()]), &mut contenders);
                    leaders.offer(query, &contenders);
                }
            }
            Ok(())
        })
    }

    fn cost(&self, query_tokens: usize, tokens: usize, documents: usize) -> usize {
        let per_token = (query_tokens / 8 + 2) * (self.width + 4) * size_of::<W>();
        (tokens + documents * GROUP).saturating_mul(per_token)
    }

    /// The documents, cut up so that with the blocks they make enough tasks.
    fn stretches(&self, backend: &dyn Backend) -> Parts {
        let cost_before = |end| self.cost(self.queries.items(), self.documents.start(end), end);
        let tasks = work::task_count(backend, cost_before(self.documents.nrows()));
        Parts::balanced(self.documents.nrows(), tasks.div_ceil(self.blocks.len()), cost_before)
    }

    /// Fills column `n` of `out` with the block's scores for document `id(n)`.
    fn score(
        &self,
        block: &Block<W>,
        id: &dyn Fn(usize) -> usize,
        mut out: RowsMut<'_, W>,
    ) -> Result<()> {
        let (mut maxima, mut room) = (Buffer::scratch(block.panels.lanes)?, Room::default());
        let queries = self.queries.range(block.queries.clone());
        for n in 0..out.width() {
            maxima.fill(W::MAX_IDENTITY);
            for chunk in work::blocks(self.documents.row(id(n)), CHUNK) {
                let (count, upcoming) =
                    (chunk.len(), self.tokens.upcoming(chunk.start + self.ahead()));
                let tokens = Rows::new(self.tokens.read(chunk, &mut room)?, count, self.width);
                block.panels.raise(tokens, upcoming, &mut maxima);
            }
            for (out, own) in out.iter_mut().zip(queries.iter()) {
                out[n] = maxima[own].iter().fold(W::ADD_IDENTITY, |sum, &best| sum + best);
            }
        }
        Ok(())
    }

    /// Tokens that are converted are needed a whole chunk at once.
    fn ahead(&self) -> usize {
        if self.tokens.upcoming(0).element_size == size_of::<W>() { AHEAD } else { CHUNK }
    }
}

fn token_width<T: Element>(what: &str, x: &RaggedView<'_, T>) -> Result<usize> {
    let (depth, inner) = (x.ragged_rank(), x.inner_shape());
    ensure(depth == 1 && inner.len() == 1, ErrorKind::Shape, || {
        format!(
            "the {what} must be rows of vectors, but have {depth} ragged axes over shape {inner:?}"
        )
    })?;
    Ok(inner[0])
}
