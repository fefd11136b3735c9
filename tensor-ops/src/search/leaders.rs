//! Each query's best items so far, shared by all tasks.
//!
//! The best k of a set do not depend on the order in which its members arrive, so tasks need not keep
//! lists of their own, and each gains from the bar that the others have raised.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tensor_core::kernel::{Buffer, Indices, lists, work};
use tensor_core::{Backend, Result, Tensor};
use tensor_ragged::RaggedTensor;
use tensor_ragged::kernel::{RaggedRowsMut, Splits, splits_of};

use crate::crew::Crew;
use crate::rank::order::{Order, Ranking};
use crate::rank::quicksort;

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
type Hit = i128;

#[inline(always)]
fn hit(key: i32, id: usize, score: f32) -> Hit {
    i128::from(key) << 96 | (id as i128) << 32 | i128::from(score.to_bits())
}

fn id_and_score(hit: Hit) -> (usize, f32) {
    ((hit >> 32) as u64 as usize, f32::from_bits(hit as u32))
}

pub(super) struct Leaders {
    boards: Vec<Board>,
    k: usize,
    order: Order,
}

struct Board {
    /// The best so far, in order, with room for all that the query can get.
    hits: Mutex<Vec<Hit>>,
    /// The [`Bar`] of the k-th best, or of the worst possible hit while there are fewer.
    bar: AtomicU64,
}

/// Scored items that may be hits, best first and each once.
pub(super) struct Contenders {
    hits: Vec<Hit>,
    /// For sorting.
    keys: Buffer<i64>,
}

impl Contenders {
    pub(super) fn with_room(items: usize) -> Result<Self> {
        Ok(Self { hits: lists::with_capacity(items)?, keys: Buffer::scratch(2 * items)? })
    }

    pub(super) fn room(&self) -> usize {
        self.keys.len() / 2
    }
}

/// A hit that an item must beat: the bits of its score, above its id. Ids saturate, and the highest
/// lets every tie pass.
#[derive(Clone, Copy)]
pub(super) struct Bar(u64);

impl Bar {
    fn new((id, score): (usize, f32)) -> Self {
        Self(u64::from(score.to_bits()) << u32::BITS | u64::from(Self::saturated(id)))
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
    /// Room for `k` hits of each query, or for `most(query)` if that is fewer.
    pub(super) fn new(
        queries: usize,
        k: usize,
        order: Order,
        most: &dyn Fn(usize) -> usize,
    ) -> Result<Self> {
        let worst = if order == Order::Largest { f32::NEG_INFINITY } else { f32::INFINITY };
        let room = |query| most(query).min(k);
        // Many small reservations would all be granted, so the whole is asked for once.
        lists::check_room((0..queries).map(room).fold(0, usize::saturating_add), size_of::<Hit>())?;
        let board = |query| {
            let bar = AtomicU64::new(Bar::new((usize::MAX, worst)).0);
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

    /// Makes `contenders`, which have room for all, of the items that are not already known to lose.
    /// Returns how many of those were repeats.
    pub(super) fn rank(
        &self,
        query: usize,
        (ids, scores): (Indices<'_>, &[f32]),
        contenders: &mut Contenders,
    ) -> usize {
        let (Contenders { hits, keys }, bar) = (contenders, self.bar(query));
        let (ranking, (keys, spare), mut count) =
            (Ranking::<i32>::new(self.order), keys.split_at_mut(scores.len()), 0);
        // A key above a position sorts in vectors, several times as fast as a hit does.
        let position_bits = (scores.len() | u32::MAX as usize).ilog2() + 1;
        for (position, &score) in scores.iter().enumerate() {
            // A NaN fails both comparisons.
            let close = if self.order == Order::Largest {
                score >= bar.score()
            } else {
                score <= bar.score()
            };
            let beats = close
                && (score != bar.score() || Bar::saturated(ids.get(position)) <= bar.0 as u32);
            keys[count] = i64::from(ranking.key(score)) << 32 >> position_bits << position_bits
                | position as i64;
            count += usize::from(beats);
        }
        quicksort::sort(Crew::Alone, &mut keys[..count], &mut spare[..count], count);
        hits.clear();
        let positions = keys[..count].iter().map(|&key| (key & !(-1 << position_bits)) as usize);
        hits.extend(positions.map(|at| hit(ranking.key(scores[at]), ids.get(at), scores[at])));
        // Only ties are left to put in order.
        if !hits.is_sorted_by(|a, b| a < b) {
            hits.sort_unstable();
            hits.dedup();
        }
        count - hits.len()
    }

    /// Enters `contenders`, none of which was entered before.
    pub(super) fn offer(&self, query: usize, contenders: &Contenders) {
        let board = &self.boards[query];
        let places = &mut *board.lock();
        let (mut old, mut new) = (places.len(), contenders.hits.len().min(self.k));
        places.resize(self.k.min(old + new), 0);
        while new > 0 {
            let (stays, place) =
                (old > 0 && places[old - 1] > contenders.hits[new - 1], old + new - 1);
            let worst = if stays { places[old - 1] } else { contenders.hits[new - 1] };
            (old, new) = (old - usize::from(stays), new - usize::from(!stays));
            if let Some(place) = places.get_mut(place) {
                *place = worst;
            }
        }
        if places.len() == self.k {
            board.bar.store(Bar::new(id_and_score(places[self.k - 1])).0, Ordering::Relaxed);
        }
    }

    pub(super) fn into_hits(self, backend: &dyn Backend) -> Result<Hits> {
        let splits =
            splits_of(backend, self.boards.len(), &|query| self.boards[query].lock().len())?;
        let rows = Splits::trusted(splits.as_slice());
        let (mut ids, mut scores) =
            (Buffer::scratch(rows.items())?, Buffer::scratch(rows.items())?);
        let out = (
            RaggedRowsMut { values: &mut ids, splits: rows, width: 1 },
            RaggedRowsMut { values: &mut scores, splits: rows, width: 1 },
        );
        let parts = rows.parts(backend, work::SCALAR_STEP, 2 * work::SCALAR_STEP);
        work::run(backend, &parts, out, |queries, (mut ids, mut scores)| {
            for (n, board) in self.boards[queries].iter().enumerate() {
                for ((id, score), &hit) in
                    ids.row(n).iter_mut().zip(scores.row(n)).zip(&*board.lock())
                {
                    let own = id_and_score(hit);
                    (*id, *score) = (own.0 as i64, own.1);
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
