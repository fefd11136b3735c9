//! Numbering the distinct keys of a list in the order of their first appearance.
//!
//! Every table here is meant to stay in a core's cache. While the distinct keys are few, each thread
//! numbers a stretch of the list, and the stretches are merged. When they are many, their words are
//! first dealt into buckets.

use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{Buffer, lists};
use tensor_core::{Backend, Result, Tensor};

use super::blocks::BLOCK;
use super::buckets::by_buckets;
use super::dictionary::{Dictionary, lookup_cost};
use super::list::{KeyKind, KeyList, OwnedKeys};

/// With more distinct keys than this, a stretch's table is slower than dealing into buckets.
const MOST_PER_STRETCH: usize = 1 << 17;
/// A table starts with room for this many keys. More would spare it growing, and take longer to clear.
const FIRST_ROOM: usize = 1 << 14;

/// The distinct keys, and how often each occurs.
pub(super) type Counted = (OwnedKeys, Tensor<i64>);

/// Finds the distinct `keys`, and writes each key's number among them to `ids`.
pub(super) fn number(
    backend: &dyn Backend,
    kind: KeyKind,
    keys: KeyList<'_>,
    ids: &mut [i64],
) -> Result<Counted> {
    // A second table and a merge take longer than a short list does.
    let threads = work::useful_threads(backend, keys.len().saturating_mul(lookup_cost(keys) / 8));
    let stretches = Parts::equal(keys.len(), threads);
    // The merge is serial, so the more threads there are, the sooner buckets are quicker.
    let most = match threads {
        1 | 2 => MOST_PER_STRETCH,
        _ => MOST_PER_STRETCH.min(keys.len() / threads / threads),
    };
    if let Some(found) = by_stretches(backend, kind, keys, &stretches, most, ids)? {
        return Ok(found);
    }
    // `Buckets` holds a word in a `usize`.
    if usize::BITS == u64::BITS
        && let Some(found) = by_buckets(backend, keys, ids)?
    {
        return Ok(found);
    }
    let found = by_stretches(backend, kind, keys, &stretches, usize::MAX, ids)?;
    Ok(found.expect("there was no limit"))
}

/// Keys, and how often each has occurred.
#[derive(Clone)]
pub(super) struct Census {
    pub(super) keys: Dictionary,
    pub(super) counts: Vec<i64>,
}

impl Census {
    pub(super) fn new(kind: KeyKind) -> Self {
        Self { keys: Dictionary::new(kind), counts: Vec::new() }
    }

    /// Counts each of `keys` so many `times`, and writes their ids. On failure nothing changes.
    pub(super) fn add(
        &mut self,
        keys: KeyList<'_>,
        times: impl Iterator<Item = i64>,
        ids: &mut [i64],
    ) -> Result<()> {
        lists::reserve(&mut self.counts, keys.len())?;
        self.keys.insert(keys, ids).inspect_err(|_| self.keys.truncate(self.counts.len()))?;
        self.counts.resize(self.keys.len(), 0);
        let counts = &mut *self.counts;
        ids.iter().zip(times).for_each(|(&id, times)| counts[id as usize] += times);
        Ok(())
    }
}

/// Gives up if the first half of a stretch has more than `most` distinct keys. Any later, starting
/// again would cost more than going on.
fn by_stretches(
    backend: &dyn Backend,
    kind: KeyKind,
    keys: KeyList<'_>,
    stretches: &Parts,
    most: usize,
    ids: &mut [i64],
) -> Result<Option<Counted>> {
    let found = work::map(backend, stretches.cut(&mut *ids), |(own, ids)| {
        let mut census = Census::new(kind);
        census.keys.reserve(own.len().min(FIRST_ROOM))?;
        let (half, blocks) = (own.len() / 2 / BLOCK, keys.range(own).blocks());
        for (block, (keys, ids)) in blocks.zip(ids.chunks_mut(BLOCK)).enumerate() {
            census.add(keys, std::iter::repeat(1), ids)?;
            if block <= half && census.counts.len() > most {
                return Ok(None);
            }
        }
        Ok(Some(census))
    });
    let Some(mut found) = found.into_iter().collect::<Result<Option<Vec<_>>>>()? else {
        return Ok(None);
    };
    let mut whole = found.remove(0);
    for ((_, ids), Census { keys, counts }) in stretches.cut(ids).skip(1).zip(&found) {
        let mut new = Buffer::scratch(keys.len())?;
        whole.add(keys.keys(), counts.iter().copied(), &mut new)?;
        renumber(backend, ids, &new);
    }
    Ok(Some((whole.keys.keys().copy(backend)?, whole.counts.into())))
}

/// Replaces each of `ids` by the `new` one at that position.
pub(super) fn renumber(backend: &dyn Backend, ids: &mut [i64], new: &[i64]) {
    work::run(backend, &Parts::even(backend, ids.len(), SCALAR_STEP), ids, |_, ids| {
        ids.iter_mut().for_each(|id| *id = new[*id as usize]);
    });
}
