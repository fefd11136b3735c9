//! Each query's best items so far, shared by all tasks.
//!
//! The best k of a set do not depend on the order in which its members arrive, so tasks need not keep
//! lists of their own, and each gains from the bar that the others have raised.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tensor_core::kernel::{Buffer, lists, work};
use tensor_core::{Backend, Result, Tensor};
use tensor_ragged::RaggedTensor;
use tensor_ragged::kernel::{RaggedRowsMut, Splits, splits_of};

use crate::rank::order::{Order, Ranking};
use crate::rank::runs::keep_best;

/// What a search found: a row for each query, best first. A row is shorter than `k` if fewer items
/// qualify.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hits {
    /// The items' ids in the whole table.
    pub ids: RaggedTensor<i64>,
    /// Their scores.
    pub scores: RaggedTensor<f32>,
}

/// Ordered so that better is lower: the rank key, the id and the score's bits, as one number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Hit(i128);

impl Hit {
    #[inline(always)]
    fn new(key: i32, id: usize, score: f32) -> Self {
        Self(i128::from(key) << 96 | (id as i128) << 32 | i128::from(score.to_bits()))
    }

    fn id(self) -> usize {
        (self.0 >> 32) as u64 as usize
    }

    fn score_bits(self) -> u32 {
        self.0 as u32
    }
}

pub(super) struct Leaders {
    boards: Vec<Board>,
    k: usize,
    order: Order,
}

struct Board {
    /// The best k so far, in no order, with room for as many more.
    hits: Mutex<Vec<Hit>>,
    /// The [`Bar`] of the k-th best, or of the worst possible hit while there are fewer.
    bar: AtomicU64,
}

/// A hit that an item must beat: the bits of its score, above its id. Ids saturate, and the highest
/// lets every tie pass.
#[derive(Clone, Copy)]
pub(super) struct Bar(u64);

impl Bar {
    fn new(score_bits: u32, id: usize) -> Self {
        Self(u64::from(score_bits) << u32::BITS | u64::from(Self::saturated(id)))
    }

    #[inline(always)]
    fn saturated(id: usize) -> u32 {
        u32::try_from(id).unwrap_or(u32::MAX)
    }

    #[inline(always)]
    pub(super) fn score(self) -> f32 {
        f32::from_bits((self.0 >> u32::BITS) as u32)
    }
}

impl Board {
    fn lock(&self) -> MutexGuard<'_, Vec<Hit>> {
        self.hits.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Leaders {
    /// Room for `k` hits for each query, or for `most(query)` if that is fewer.
    pub(super) fn new(
        queries: usize,
        k: usize,
        order: Order,
        most: &dyn Fn(usize) -> usize,
    ) -> Result<Self> {
        let worst = if order == Order::Largest { f32::NEG_INFINITY } else { f32::INFINITY };
        let room = |query| most(query).min(k.saturating_mul(2));
        // Many small reservations would all be granted, so the whole is asked for once.
        let total = (0..queries).fold(0usize, |total, query| total.saturating_add(room(query)));
        lists::check_room(total, size_of::<Hit>())?;
        let board = |query| {
            let bar = AtomicU64::new(Bar::new(worst.to_bits(), usize::MAX).0);
            Ok(Board { hits: Mutex::new(lists::with_capacity(room(query))?), bar })
        };
        Ok(Self { boards: lists::try_collect((0..queries).map(board))?, k, order })
    }

    pub(super) fn k(&self) -> usize {
        self.k
    }

    /// What an item must beat to be among `query`'s best. It may be out of date.
    #[inline(always)]
    pub(super) fn bar(&self, query: usize) -> Bar {
        Bar(self.boards[query].bar.load(Ordering::Relaxed))
    }

    /// The hit for an item with this score, unless it is already known to lose.
    #[inline(always)]
    pub(super) fn contender(&self, bar: Bar, id: usize, score: f32) -> Option<Hit> {
        // A NaN fails both comparisons.
        let close = match self.order {
            Order::Largest => score >= bar.score(),
            Order::Smallest => score <= bar.score(),
        };
        let beats = close && (score != bar.score() || Bar::saturated(id) <= bar.0 as u32);
        beats.then(|| Hit::new(Ranking::new(self.order).key(score), id, score))
    }

    /// Enters `contenders`, and empties the list.
    pub(super) fn offer(&self, query: usize, contenders: &mut Vec<Hit>) {
        if self.k < contenders.len() {
            contenders.select_nth_unstable(self.k);
            contenders.truncate(self.k);
        }
        if contenders.is_empty() {
            return;
        }
        let board = &self.boards[query];
        let mut hits = board.lock();
        hits.append(contenders);
        if hits.len() >= self.k {
            let last = *hits.select_nth_unstable(self.k - 1).1;
            hits.truncate(self.k);
            board.bar.store(Bar::new(last.score_bits(), last.id()).0, Ordering::Relaxed);
        }
    }

    pub(super) fn into_hits(self, backend: &dyn Backend) -> Result<Hits> {
        let splits = splits_of(backend, self.boards.len(), &|query| {
            self.boards[query].lock().len().min(self.k)
        })?;
        let rows = Splits::trusted(splits.as_slice());
        let (mut ids, mut scores) =
            (Buffer::scratch(rows.items())?, Buffer::scratch(rows.items())?);
        let out = (
            RaggedRowsMut { values: &mut ids, splits: rows, width: 1 },
            RaggedRowsMut { values: &mut scores, splits: rows, width: 1 },
        );
        let parts = rows.parts(backend, work::SCALAR_STEP, 16 * work::SCALAR_STEP);
        work::run(backend, &parts, out, |queries, (mut ids, mut scores)| {
            for (n, board) in self.boards[queries].iter().enumerate() {
                let mut hits = std::mem::take(&mut *board.lock());
                keep_best(&mut hits, self.k);
                for ((id, score), hit) in ids.row(n).iter_mut().zip(scores.row(n)).zip(hits) {
                    (*id, *score) = (hit.id() as i64, f32::from_bits(hit.score_bits()));
                }
            }
        });
        let shape = [rows.items()];
        let ids =
            RaggedTensor::from_trusted(Tensor::from_buffer(ids, &shape)?, vec![splits.clone()])?;
        let scores =
            RaggedTensor::from_trusted(Tensor::from_buffer(scores, &shape)?, vec![splits])?;
        Ok(Hits { ids, scores })
    }
}
