//! Each query's best among its own candidates.

use tensor_core::kernel::{Indices, Rows, work};
use tensor_core::{Backend, Result};

use super::candidates::Candidates;
use super::items::{Items, Selection};
use super::leaders::{Contenders, Leaders};
use super::metric::{Metric, Query};
use super::nominate::Tolerance;
use crate::crew::Crew;
use crate::rank::order::{Order, Ranking};
use crate::rank::quicksort;
use crate::room::Room;

/// With fewer candidates than this for each hit, ruling some out costs what it spares.
const NOMINATED_FROM: usize = 2;

/// What all tasks share.
#[derive(Clone, Copy)]
pub(super) struct Among<'a> {
    pub(super) items: &'a dyn Items,
    pub(super) queries: Rows<'a, f32>,
    pub(super) candidates: Candidates<'a>,
    pub(super) metric: Metric,
    pub(super) leaders: &'a Leaders,
}

/// A task's working memory.
#[derive(Default)]
struct Rooms {
    cases: Room,
    keys: [Room<i32>; 2],
    nominees: Room<usize>,
    scores: Room<f32>,
    contenders: Option<Contenders>,
}

impl Among<'_> {
    /// Offers the leaders each query's best distinct candidates.
    pub(super) fn search(self, backend: &dyn Backend) -> Result<()> {
        let (splits, cost) = (self.candidates.splits, self.cost());
        let threads = work::useful_threads(backend, splits.items().saturating_mul(cost));
        let longest = if threads > 1 { splits.items().div_ceil(threads) } else { usize::MAX };
        let run = |crew, mut numbers: &mut dyn Iterator<Item = usize>| {
            let (mut query, mut rooms) =
                (Query::new(self.metric, self.queries.width())?, Rooms::default());
            Iterator::try_for_each(&mut numbers, |number| {
                self.search_one(crew, number, &mut query, &mut rooms)
            })
        };
        let is_long = |&number: &usize| splits.row(number).len() > longest;
        work::try_run(backend, &splits.parts(backend, 8 * cost, cost), (), |numbers, ()| {
            run(Crew::Alone, &mut numbers.filter(|number| !is_long(number)))
        })?;
        run(Crew::Shared(backend), &mut (0..splits.nrows()).filter(is_long))
    }

    /// What one candidate costs.
    fn cost(self) -> usize {
        self.items.cost().saturating_add(self.queries.width() + 8 * work::SCALAR_STEP)
    }

    fn search_one(
        self,
        crew: Crew<'_>,
        number: usize,
        query: &mut Query,
        rooms: &mut Rooms,
    ) -> Result<()> {
        let Rooms { cases, keys: [keys, spare], nominees, scores, contenders } = rooms;
        let (ids, k) =
            (self.candidates.ids.range(self.candidates.splits.row(number)), self.leaders.k());
        query.set(self.queries.row(number));
        let mut rank = |ids: Indices<'_>| -> Result<usize> {
            let scores = scores.take(ids.len())?;
            crew.fill(scores, 2 * self.cost(), &|start, out| {
                self.items.score(query, ids.range(start..ids.len()), out);
            });
            let roomy = contenders.take().filter(|contenders| contenders.room() >= ids.len());
            let contenders =
                contenders.insert(roomy.map_or_else(|| Contenders::with_room(2 * ids.len()), Ok)?);
            Ok(self.leaders.rank(number, (ids, scores), contenders))
        };
        if ids.len() / NOMINATED_FROM < k {
            rank(ids)?;
        } else {
            let (cases, ranking) = (cases.take_as(ids.len())?, Ranking::<i32>::new(Order::Largest));
            self.estimate(crew, number, ids, cases);
            let (keys, spare) = (keys.take(ids.len())?, spare.take(ids.len())?);
            keys.iter_mut().zip(&*cases).for_each(|(key, &[_, cutoff])| *key = ranking.key(cutoff));
            // An id that is listed twice justifies a cutoff twice, and then more are needed.
            let (nominees, mut wanted) = (nominees.take(ids.len())?, k);
            loop {
                quicksort::sort(Crew::Alone, keys, spare, wanted.min(ids.len()));
                let cutoff =
                    keys.get(wanted - 1).map_or(f32::NEG_INFINITY, |&key| ranking.value(key));
                let mut count = 0;
                for (position, &[best_case, _]) in cases.iter().enumerate() {
                    nominees[count] = position;
                    count += 1 - usize::from(best_case < cutoff);
                }
                nominees[..count].iter_mut().for_each(|nominee| *nominee = ids.get(*nominee));
                let repeats = rank((&nominees[..count]).into())?;
                if count == ids.len() || wanted >= k + repeats {
                    break;
                }
                wanted = 2 * (k + repeats);
            }
        }
        contenders.iter().for_each(|contenders| self.leaders.offer(number, contenders));
        Ok(())
    }

    /// Writes each candidate's best case, and the cutoff that it justifies.
    fn estimate(self, crew: Crew<'_>, number: usize, ids: Indices<'_>, cases: &mut [[f32; 2]]) {
        let (values, tolerance) =
            (self.queries.row(number), Tolerance::new(self.metric, self.queries.width(), 0.0));
        let margin = tolerance.query(values);
        crew.fill(cases, self.cost(), &|start, cases| {
            self.items.products(Selection::Ids(ids.range(start..ids.len())), values, cases);
            for case in cases {
                let [product, squares] = *case;
                *case = tolerance.item(squares, || false).map_or([f32::NEG_INFINITY; 2], |item| {
                    let best_case = margin.best_case(&item, product);
                    [best_case, margin.justified_by(&item, best_case)]
                });
            }
        });
    }
}
