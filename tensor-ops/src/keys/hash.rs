//! `hash_bucket`: an id for each key, with no table.

use farmhash2::fingerprint64;
use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{ensure, operation};
use tensor_core::{AsViewMut, Backend, ErrorKind, Parallel, Result, Tensor};

use super::argument::{AsKeys, KeyType};
use super::list::{KeyKind, KeyList, Keys};

/// An id in `0..buckets` for each string or integer: TensorFlow's `to_hash_bucket_fast`.
/// [`HashBucket`] has the rules.
///
/// ```
/// use tensor_ops::hash_bucket;
///
/// assert_eq!(hash_bucket(["Hello", "TensorFlow", "2.x"], 3)?, [0, 2, 2]);
/// assert_eq!(hash_bucket([-17], 1000)?, hash_bucket(["-17"], 1000)?);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`HashBucket::run`].
#[doc(alias = "to_hash_bucket_fast")]
#[expect(clippy::disallowed_methods)]
pub fn hash_bucket<K: KeyType + ?Sized, A: AsKeys<K>>(keys: A, buckets: u64) -> Result<A::Ids> {
    HashBucket::new(buckets).run(&Parallel::new(), keys)
}

/// [`hash_bucket`] on a backend of your choice.
///
/// An id is FarmHash's `Fingerprint64` of the key, modulo the buckets. An integer is hashed as its
/// decimal text. This never changes, so a trained table stays valid. The hash is no secret: whoever
/// chooses keys can choose their buckets.
///
/// ```
/// use tensor_ops::{HashBucket, Sequential, ragged};
///
/// let ids = HashBucket::new(3).run(&Sequential, ragged![["Hello"], ["TensorFlow", "2.x"]])?;
/// assert_eq!(ids, ragged![[0], [2, 2]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct HashBucket {
    buckets: u64,
}

impl HashBucket {
    /// Gives ids in `0..buckets`.
    pub fn new(buckets: u64) -> Self {
        Self { buckets }
    }

    /// The ids, in the structure of the keys.
    ///
    /// # Errors
    ///
    /// Unless the buckets are from 1 to `i64::MAX`, and the result can be allocated.
    pub fn run<K: KeyType + ?Sized, A: AsKeys<K>>(
        &self,
        backend: &dyn Backend,
        keys: A,
    ) -> Result<A::Ids> {
        operation("hash_bucket", || {
            let flat = keys.as_keys(backend)?;
            keys.ids(Tensor::build(&flat.shape, |ids| self.write(backend, &flat, ids))?)
        })
    }

    /// Writes the ids to `out`, which has the shape of the flat keys or is a slice of their number.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` has another shape.
    pub fn run_into<K: KeyType + ?Sized>(
        &self,
        backend: &dyn Backend,
        keys: impl AsKeys<K>,
        mut out: impl AsViewMut<i64>,
    ) -> Result<()> {
        operation("hash_bucket", || {
            let flat = keys.as_keys(backend)?;
            let mut out = out.as_view_mut()?.into_output(&flat.shape)?;
            out.with_slice(backend, |ids| self.write(backend, &flat, ids))
        })
    }

    fn write(&self, backend: &dyn Backend, keys: &Keys<'_>, ids: &mut [i64]) -> Result<()> {
        check_buckets(self.buckets)?;
        let (list, kind, buckets) = (keys.list(), keys.kind, self.buckets);
        work::run(backend, &Parts::even(backend, ids.len(), hash_cost(list)), ids, |own, ids| {
            for (id, n) in ids.iter_mut().zip(own) {
                *id = (fingerprint(list, kind, n) % buckets) as i64;
            }
        });
        Ok(())
    }
}

pub(super) fn check_buckets(buckets: u64) -> Result<()> {
    ensure((1..=i64::MAX as u64).contains(&buckets), ErrorKind::InvalidArgument, || {
        format!("the number of buckets is {buckets}, outside 1..={}", i64::MAX)
    })
}

/// What the [`fingerprint`] of one of `keys` costs.
pub(super) fn hash_cost(keys: KeyList<'_>) -> usize {
    8 * SCALAR_STEP + 2 * keys.mean_size()
}

/// The hash of the text of key `n`.
#[inline(always)]
pub(super) fn fingerprint(keys: KeyList<'_>, kind: KeyKind, n: usize) -> u64 {
    let mut digits = itoa::Buffer::new();
    fingerprint64(match keys {
        KeyList::Strings(strings) => strings.get(n),
        KeyList::Integers(all) if kind == KeyKind::Signed => {
            digits.format(all[n] as i64).as_bytes()
        }
        KeyList::Integers(all) => digits.format(all[n]).as_bytes(),
    })
}
