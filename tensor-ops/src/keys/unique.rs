//! `unique`: the distinct keys, where each key is among them, and their counts.

use tensor_core::kernel::{Buffer, lists, operation};
use tensor_core::{Backend, Parallel, Result, Tensor};

use super::argument::{AsKeys, KeyType};
use super::list::{KeyKind, KeyList, Keys, OwnedKeys};
use super::numbering::{Counted, number, renumber};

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
        let mut ids = Buffer::scratch(keys.list().len())?;
        let (mut values, mut counts) = number(backend, keys.kind, keys.list(), &mut ids)?;
        if self.sorted {
            (values, counts) = sort(backend, keys.kind, values.list(), &counts, &mut ids)?;
        }
        Ok(Distinct { values, inverse: Tensor::from_buffer(ids, &keys.shape)?, counts })
    }
}

/// Puts distinct `values` and their `counts` in ascending order, and renumbers `ids` to match.
fn sort(
    backend: &dyn Backend,
    kind: KeyKind,
    values: KeyList<'_>,
    counts: &Tensor<i64>,
    ids: &mut [i64],
) -> Result<Counted> {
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
    renumber(backend, ids, &places);
    let counts = Tensor::from_fn([order.len()], |place| counts.as_slice()[order[place]])?;
    Ok((values.take(backend, (&*order).into(), &[order.len()])?, counts))
}
