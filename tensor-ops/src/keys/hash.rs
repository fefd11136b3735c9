//! `hash_bucket`: an id for each key, with no table.

use farmhash2::fingerprint64;
use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{ensure, operation};
use tensor_core::{AsViewMut, Backend, ErrorKind, Parallel, Result, Tensor};

use super::argument::{AsKeys, KeyType};
use super::blocks::{BLOCK, Steps, map_by_length};
use super::list::{KeyKind, KeyList, Keys};

/// FarmHash's.
const STEPS: Steps = [4, 8, 17, 33, 65, 129, 193];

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
        let (list, kind, buckets) = (keys.list(), keys.kind, Modulus::new(self.buckets)?);
        work::run(backend, &Parts::even(backend, ids.len(), hash_cost(list)), ids, |own, ids| {
            for (keys, ids) in list.range(own).blocks().zip(ids.chunks_mut(BLOCK)) {
                let ids: &mut [u64] = bytemuck::cast_slice_mut(ids);
                fingerprints(keys, kind, ids);
                buckets.reduce(ids);
            }
        });
        Ok(())
    }
}

/// A valid number of buckets, with the reciprocal that spares a division for each key.
#[derive(Clone, Copy)]
pub(super) struct Modulus {
    buckets: u64,
    reciprocal: u64,
}

impl Modulus {
    pub(super) fn new(buckets: u64) -> Result<Self> {
        ensure((1..=i64::MAX as u64).contains(&buckets), ErrorKind::InvalidArgument, || {
            format!("the number of buckets is {buckets}, outside 1..={}", i64::MAX)
        })?;
        Ok(Self { buckets, reciprocal: u64::MAX / buckets })
    }

    /// Takes each of `hashes` modulo the buckets.
    pub(super) fn reduce(self, hashes: &mut [u64]) {
        for hash in hashes {
            // This is the quotient, or one less.
            let quotient = (u128::from(*hash) * u128::from(self.reciprocal)) >> u64::BITS;
            let rest = *hash - quotient as u64 * self.buckets;
            *hash = rest.min(rest.wrapping_sub(self.buckets));
        }
    }
}

/// What the [`fingerprint`] of one of `keys` costs.
pub(super) fn hash_cost(keys: KeyList<'_>) -> usize {
    16 * SCALAR_STEP + 2 * keys.mean_size()
}

/// The hash of the text of key `n`.
pub(super) fn fingerprint(keys: KeyList<'_>, kind: KeyKind, n: usize) -> u64 {
    match keys {
        KeyList::Strings(strings) => fingerprint64(strings.get(n)),
        KeyList::Integers(all) => fingerprint64(decimal(all[n], kind, &mut itoa::Buffer::new())),
    }
}

/// The [`fingerprint`] of each of a block of `keys`.
pub(super) fn fingerprints(keys: KeyList<'_>, kind: KeyKind, out: &mut [u64]) {
    match keys {
        KeyList::Strings(strings) => {
            let short = |span| fingerprint64(&strings.bytes[span]);
            map_by_length(strings, &STEPS, out, short, fingerprint64);
        }
        // Reading digits a word at a time just after writing them would stall.
        KeyList::Integers(integers) => {
            let (mut rooms, mut texts) = ([itoa::Buffer::new(); BLOCK], [&[][..]; BLOCK]);
            for ((text, room), &integer) in texts.iter_mut().zip(&mut rooms).zip(integers) {
                *text = decimal(integer, kind, room);
            }
            out.iter_mut().zip(texts).for_each(|(hash, text)| *hash = fingerprint64(text));
        }
    }
}

#[inline(always)]
fn decimal(integer: u64, kind: KeyKind, room: &mut itoa::Buffer) -> &[u8] {
    match kind {
        KeyKind::Signed => room.format(integer as i64).as_bytes(),
        _ => room.format(integer).as_bytes(),
    }
}
