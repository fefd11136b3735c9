//! `hashed_cross`: an id for each combination of a row's features.

use std::fmt;
use std::ops::Range;

use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{ensure, lists, operation};
use tensor_core::{Backend, ErrorKind, Parallel, Result, Sequential, Tensor, vectorize};
use tensor_ragged::RaggedTensor;
use tensor_ragged::kernel::{RaggedRowsMut, Splits, splits_from_lengths};

use super::argument::{AsKeys, KeyType};
use super::blocks::BLOCK;
use super::hash::{Modulus, fingerprints, hash_cost};
use super::list::{KeyList, Keys};

/// TensorFlow's default.
const HASH_KEY: u64 = 0xDE_CAFC_AFFE;

/// For each row, an id in `0..buckets` for every way to take one key from each feature:
/// TensorFlow's `ragged.cross_hashed`. [`HashedCross`] has the rules.
///
/// ```
/// use tensor_ops::{CrossFeature, hashed_cross, ragged};
///
/// let (country, items) = (["fr", "jp"], ragged![[7, 8, 9], []]);
/// let ids = hashed_cross(&[CrossFeature::new(&country)?, CrossFeature::new(&items)?], 1000)?;
/// assert_eq!(ids.row_lengths(), [3, 0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`HashedCross::run`].
#[doc(alias = "cross_hashed", alias = "crossed_column")]
#[expect(clippy::disallowed_methods)]
pub fn hashed_cross(features: &[CrossFeature<'_>], buckets: u64) -> Result<RaggedTensor<i64>> {
    HashedCross::new(buckets).run(&Parallel::new(), features)
}

/// Strings or integers for [`hashed_cross`]: a list with a key for each row, or rows of keys, dense
/// or ragged.
pub struct CrossFeature<'a>(Keys<'a>);

impl<'a> CrossFeature<'a> {
    /// Borrows `keys`.
    ///
    /// # Errors
    ///
    /// Unless their rank is 1 or 2.
    pub fn new<K: KeyType + ?Sized>(keys: &'a impl AsKeys<K>) -> Result<Self> {
        operation("hashed_cross", || {
            let keys = keys.as_keys(&Sequential)?;
            let rank = keys.levels.len() + keys.shape.len();
            ensure(matches!(rank, 1 | 2), ErrorKind::Shape, || {
                format!("a feature has rank {rank}, not 1 or 2")
            })?;
            Ok(Self(keys))
        })
    }

    fn nrows(&self) -> usize {
        self.0.levels.first().map_or(self.0.shape[0], |level| level.nrows())
    }

    /// The position of the first key of `row`, which may be one past the last.
    #[inline(always)]
    fn start(&self, row: usize) -> usize {
        match self.0.levels.first() {
            Some(level) => level.start(row),
            None => row * self.0.shape.get(1).unwrap_or(&1),
        }
    }

    fn is_one_a_row(&self) -> bool {
        self.0.levels.is_empty() && self.start(1) == 1
    }

    /// What the keys at these positions add to a hash. `room` is reused from call to call.
    fn terms<'r>(&'r self, positions: Range<usize>, room: &'r mut Vec<u64>) -> Result<&'r [u64]> {
        let keys = self.0.list().range(positions);
        if let KeyList::Integers(integers) = keys {
            return Ok(integers);
        }
        lists::reserve(room, keys.len().saturating_sub(room.len()))?;
        room.resize(keys.len(), 0);
        fingerprints(keys, self.0.kind, room);
        Ok(room)
    }
}

impl fmt::Debug for CrossFeature<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CrossFeature").field("rows", &self.nrows()).finish_non_exhaustive()
    }
}

/// [`hashed_cross`] with options.
///
/// A row's combinations come with the last feature changing fastest, and there are none if a feature
/// has no key in the row. The hash is TensorFlow's, and never changes. It starts as the
/// [`hash_key`](Self::hash_key) `h`, takes in a term `t` from each feature in turn, and is then taken
/// modulo the buckets. A string's term is FarmHash's `Fingerprint64`, and an integer is its own. In
/// wrapping 64-bit arithmetic:
///
/// ```text
/// m = 0xc6a4a7935bd1e995      mix(x) = x ^ (x >> 47)
/// h = mix(mix((h ^ m ^ (mix(t * m) * m)) * m) * m)
/// ```
///
/// ```
/// use tensor_ops::{CrossFeature, HashedCross, Sequential, ragged};
///
/// let (a, b) = (ragged![["a"], ["b", "c"]], ragged![["d"], ["e"]]);
/// let features = [CrossFeature::new(&a)?, CrossFeature::new(&b)?];
/// assert_eq!(HashedCross::new(100).hash_key(7).run(&Sequential, &features)?.row_lengths(), [1, 2]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct HashedCross {
    buckets: u64,
    hash_key: u64,
}

impl HashedCross {
    /// Gives ids in `0..buckets`.
    pub fn new(buckets: u64) -> Self {
        Self { buckets, hash_key: HASH_KEY }
    }

    /// What the hash starts as. The default is TensorFlow's, `0xDECAFCAFFE`.
    pub fn hash_key(self, hash_key: u64) -> Self {
        Self { hash_key, ..self }
    }

    /// The ids of each row.
    ///
    /// # Errors
    ///
    /// Unless there are at least two features, all with one number of rows, the buckets are from 1
    /// to `i64::MAX`, and the result can be allocated.
    pub fn run(
        &self,
        backend: &dyn Backend,
        features: &[CrossFeature<'_>],
    ) -> Result<RaggedTensor<i64>> {
        operation("hashed_cross", || {
            let (buckets, rows) = (Modulus::new(self.buckets)?, common_rows(features)?);
            let level = count_ways(backend, features, rows)?;
            let splits = Splits::trusted(level.as_slice());
            let ids = Tensor::build(&[splits.items()], |ids| {
                let row_cost = features.iter().map(|feature| hash_cost(feature.0.list())).sum();
                let parts = splits.parts(backend, row_cost, 6 * SCALAR_STEP);
                let out = RaggedRowsMut { values: bytemuck::cast_slice_mut(ids), splits, width: 1 };
                work::try_run(backend, &parts, out, |own, RaggedRowsMut { mut values, .. }| {
                    let mut room = Vec::new();
                    work::blocks(own, BLOCK).try_for_each(|rows| {
                        let splits = splits.range(rows.clone());
                        let ids =
                            values.split_off_mut(..splits.items()).expect("the rows have room");
                        self.cross(features, rows, splits, ids, &mut room)
                            .map(|()| buckets.reduce(ids))
                    })
                })
            })?;
            RaggedTensor::from_trusted(ids, vec![level])
        })
    }

    /// Hashes a block of `rows` into `ids`, a feature at a time. A row's hashes so far lie at its
    /// start, and each is replaced by one for every key of the next feature.
    fn cross(
        &self,
        features: &[CrossFeature<'_>],
        rows: Range<usize>,
        splits: Splits<'_>,
        ids: &mut [u64],
        room: &mut Vec<u64>,
    ) -> Result<()> {
        ids.fill(self.hash_key);
        let (mut so_far, single) = ([1; BLOCK], features.iter().all(CrossFeature::is_one_a_row));
        for feature in features {
            let first = feature.start(rows.start);
            let terms = feature.terms(first..feature.start(rows.end), room)?;
            if single {
                vectorize!(
                    ids.iter_mut().zip(terms).for_each(|(id, &term)| *id = absorb(*id, term))
                );
                continue;
            }
            for ((row, own), so_far) in rows.clone().zip(splits.iter()).zip(&mut so_far) {
                let terms = &terms[feature.start(row) - first..feature.start(row + 1) - first];
                let ids = &mut ids[own];
                if ids.is_empty() {
                    continue;
                }
                for n in (0..*so_far).rev() {
                    let (hash, out) = (ids[n], &mut ids[n * terms.len()..]);
                    out.iter_mut().zip(terms).for_each(|(id, &term)| *id = absorb(hash, term));
                }
                *so_far *= terms.len();
            }
        }
        Ok(())
    }
}

/// The row splits of the result.
fn count_ways(
    backend: &dyn Backend,
    features: &[CrossFeature<'_>],
    rows: usize,
) -> Result<Tensor<i64>> {
    match features.iter().all(CrossFeature::is_one_a_row) {
        true => Tensor::build(&[rows + 1], |splits| {
            let parts = Parts::even(backend, splits.len(), size_of::<i64>());
            work::run(backend, &parts, splits, |rows, splits| {
                splits.iter_mut().zip(rows).for_each(|(split, row)| *split = row as i64);
            });
            Ok(())
        }),
        false => splits_from_lengths(backend, rows, 4 * SCALAR_STEP, (), |own, ways, ()| {
            ways.fill(1);
            for feature in features {
                for (row, ways) in own.clone().zip(&mut *ways) {
                    *ways =
                        ways.saturating_mul((feature.start(row + 1) - feature.start(row)) as i64);
                }
            }
            Ok(())
        }),
    }
}

fn common_rows(features: &[CrossFeature<'_>]) -> Result<usize> {
    ensure(features.len() >= 2, ErrorKind::InvalidArgument, || {
        format!("a cross needs at least 2 features, but {} were given", features.len())
    })?;
    let rows = features[0].nrows();
    features.iter().enumerate().try_for_each(|(number, feature)| {
        ensure(feature.nrows() == rows, ErrorKind::Shape, || {
            format!("feature {number} has {} rows, but feature 0 has {rows}", feature.nrows())
        })
    })?;
    Ok(rows)
}

/// TensorFlow's `FingerprintCat64`.
#[inline(always)]
fn absorb(hash: u64, term: u64) -> u64 {
    const M: u64 = 0xc6a4_a793_5bd1_e995;
    let mix = |x: u64| x ^ x >> 47;
    let hash = hash ^ M ^ mix(term.wrapping_mul(M)).wrapping_mul(M);
    mix(mix(hash.wrapping_mul(M)).wrapping_mul(M))
}
