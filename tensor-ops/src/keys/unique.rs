//! `unique`: the distinct keys, where each key is among them, and their counts.

use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{Buffer, Contiguous, lists, operation};
use tensor_core::{Backend, Parallel, Result, Tensor};

use super::argument::{AsKeys, KeyType};
use super::dictionary::{Dictionary, UNKNOWN};
use super::list::{KeyKind, KeyList, Keys, OwnedKeys};
use super::numbering::Numbering;
use super::words::{BLOCK, Seed, confirm, word_cost};

/// The distinct strings or integers of `keys`, in the order of their first appearance. [`Unique`]
/// has the rules.
///
/// ```
/// use tensor_ops::{ragged, unique};
///
/// let found = unique(ragged![["to", "be"], ["or", "to"]])?;
/// assert_eq!(found.values, ["to", "be", "or"]);
/// assert_eq!(found.inverse, ragged![[0, 1], [2, 0]]);
/// assert_eq!(found.counts, [2, 1, 1]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Unique::run`].
#[doc(alias = "unique_with_counts", alias = "factorize", alias = "dictionary_encode")]
#[expect(clippy::disallowed_methods)]
pub fn unique<K: KeyType + ?Sized, A: AsKeys<K>>(keys: A) -> Result<Distinct<K::Tensor, A::Ids>> {
    Unique::new().run(&Parallel::new(), keys)
}

/// What [`unique`] finds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Distinct<Values, Inverse> {
    /// The distinct keys, as a list.
    pub values: Values,
    /// Where each key is in `values`, in the structure of the keys.
    pub inverse: Inverse,
    /// How often each of `values` occurs.
    pub counts: Tensor<i64>,
}

/// [`unique`] with options.
///
/// Keys of any rank are read in row-major order. Memory follows their number, and never their size.
///
/// ```
/// use tensor_ops::{Sequential, Unique};
///
/// let found = Unique::new().sorted(true).run(&Sequential, [7, -2, 7])?;
/// assert_eq!((found.values.to_vec(), found.inverse.to_vec()), (vec![-2, 7], vec![1, 0, 1]));
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Unique {
    sorted: bool,
}

impl Unique {
    /// Gives the values in the order of their first appearance.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the values ascend instead. Strings are compared by their bytes.
    pub fn sorted(self, sorted: bool) -> Self {
        Self { sorted }
    }

    /// Finds the distinct keys.
    ///
    /// # Errors
    ///
    /// If the result or its tables cannot be allocated.
    pub fn run<K: KeyType + ?Sized, A: AsKeys<K>>(
        &self,
        backend: &dyn Backend,
        keys: A,
    ) -> Result<Distinct<K::Tensor, A::Ids>> {
        operation("unique", || {
            let Distinct { values, inverse, counts } =
                self.find(backend, &keys.as_keys(backend)?)?;
            Ok(Distinct { values: K::tensor(values)?, inverse: keys.ids(inverse)?, counts })
        })
    }

    pub(super) fn find(
        &self,
        backend: &dyn Backend,
        keys: &Keys<'_>,
    ) -> Result<Distinct<OwnedKeys, Tensor<i64>>> {
        let (list, seed) = (keys.list(), Seed::random());
        let mut ids = Buffer::scratch(list.len())?;
        let words = all_words(backend, &seed, list)?;
        let found = Numbering::new(backend, &seed, &words, &mut ids)?;
        let (mut values, mut counts) = settle(backend, keys.kind, list, found, &mut ids)?;
        if self.sorted {
            (values, counts) = sort(backend, keys.kind, values.list(), &counts, &mut ids)?;
        }
        Ok(Distinct { values, inverse: Tensor::from_buffer(ids, &keys.shape)?, counts })
    }
}

fn all_words<'a>(
    backend: &dyn Backend,
    seed: &Seed,
    keys: KeyList<'a>,
) -> Result<Contiguous<'a, u64>> {
    if let KeyList::Integers(integers) = keys {
        return Ok(Contiguous::Borrowed(integers));
    }
    let mut words = Buffer::scratch(keys.len())?;
    let parts = Parts::even(backend, keys.len(), word_cost(keys));
    work::run(backend, &parts, &mut *words, |own, words| _ = seed.words(keys, own, words));
    Ok(Contiguous::Copied(words))
}

/// The distinct keys and their counts, from those of the words. They are the same, unless two long
/// strings shared a word, and then the keys are numbered again by a slower way that compares them.
fn settle(
    backend: &dyn Backend,
    kind: KeyKind,
    keys: KeyList<'_>,
    mut found: Numbering,
    ids: &mut [i64],
) -> Result<(OwnedKeys, Tensor<i64>)> {
    let take = |firsts: &[usize]| keys.take(backend, firsts.into(), &[firsts.len()]);
    let mut values = take(&found.firsts)?;
    let parts = Parts::even(backend, ids.len(), word_cost(keys));
    let confirmed = work::map(backend, parts.ranges(), |own| {
        work::blocks(own, BLOCK).all(|block| confirm(keys, block.start, &ids[block], values.list()))
    });
    if confirmed.contains(&false) {
        ids.fill(UNKNOWN);
        Dictionary::new(kind).insert(keys, ids)?;
        found = Numbering::default();
        ids.iter().enumerate().try_for_each(|(at, &id)| found.count(id as usize, at, 1))?;
        values = take(&found.firsts)?;
    }
    Ok((values, found.counts.into()))
}

/// Puts distinct `values` and their `counts` in ascending order, and renumbers `ids` to match.
fn sort(
    backend: &dyn Backend,
    kind: KeyKind,
    values: KeyList<'_>,
    counts: &Tensor<i64>,
    ids: &mut [i64],
) -> Result<(OwnedKeys, Tensor<i64>)> {
    let mut order = lists::collect(0..values.len())?;
    match values {
        KeyList::Strings(strings) => order.sort_unstable_by_key(|&n| strings.get(n)),
        KeyList::Integers(integers) => {
            let sign = u64::from(kind == KeyKind::Signed) << 63;
            order.sort_unstable_by_key(|&n| integers[n] ^ sign);
        }
    }
    let mut places = Buffer::scratch(order.len())?;
    order.iter().zip(0..).for_each(|(&n, place)| places[n] = place);
    work::run(backend, &Parts::even(backend, ids.len(), SCALAR_STEP), ids, |_, ids| {
        ids.iter_mut().for_each(|id| *id = places[*id as usize]);
    });
    let counts = Tensor::from_fn([order.len()], |place| counts.as_slice()[order[place]])?;
    Ok((values.take(backend, (&*order).into(), &[order.len()])?, counts))
}

#[cfg(test)]
mod tests {
    use tensor_core::Sequential;

    use super::*;

    /// No caller can make two strings share a word, since the seed is secret.
    #[test]
    fn strings_that_share_a_word_stay_distinct() {
        let strings = ["a long string", "b long string", "a long string"];
        let (keys, mut ids) = (strings.as_keys(&Sequential).unwrap(), [0; 3]);
        let found = Numbering::new(&Sequential, &Seed::random(), &[u64::MAX; 3], &mut ids).unwrap();
        let (values, counts) =
            settle(&Sequential, keys.kind, keys.list(), found, &mut ids).unwrap();
        assert_eq!(str::tensor(values).unwrap(), strings[..2]);
        assert_eq!((ids, counts.to_vec()), ([0, 1, 0], vec![2, 1]));
    }
}
