//! `hashed_cross`: an id for each combination of a row's features.

use std::fmt;
use std::ops::Range;

use farmhash2::fingerprint64;
use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{Buffer, Contiguous, ensure, lists, operation};
use tensor_core::{Backend, ErrorKind, Parallel, Result, Sequential, Tensor};
use tensor_ragged::RaggedTensor;
use tensor_ragged::kernel::{Splits, fill_pieces, splits_of};

use super::argument::{AsKeys, KeyType};
use super::hash::{check_buckets, hash_cost};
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

    /// The positions of the keys of `row`.
    #[inline]
    fn row(&self, row: usize) -> Range<usize> {
        let width = self.0.shape.get(1).copied().unwrap_or(1);
        self.0.levels.first().map_or(row * width..(row + 1) * width, |level| level.row(row))
    }

    /// What each key adds to a hash.
    fn terms(&self, backend: &dyn Backend) -> Result<Contiguous<'_, u64>> {
        let strings = match self.0.list() {
            KeyList::Integers(integers) => return Ok(Contiguous::Borrowed(integers)),
            KeyList::Strings(strings) => strings,
        };
        let mut terms = Buffer::scratch(self.0.list().len())?;
        let parts = Parts::even(backend, terms.len(), hash_cost(self.0.list()));
        work::run(backend, &parts, &mut *terms, |own, terms| {
            terms.iter_mut().zip(own).for_each(|(term, n)| *term = fingerprint64(strings.get(n)));
        });
        Ok(Contiguous::Copied(terms))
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
            check_buckets(self.buckets)?;
            let rows = common_rows(features)?;
            let terms = lists::try_collect(features.iter().map(|feature| feature.terms(backend)))?;
            let ways = |row| {
                let lengths = features.iter().map(|feature| feature.row(row).len());
                lengths.fold(1, usize::saturating_mul).min(isize::MAX as usize)
            };
            let level = splits_of(backend, rows, &ways)?;
            let splits = Splits::trusted(level.as_slice());
            let costs = [8 * SCALAR_STEP * features.len(), 6 * SCALAR_STEP];
            let ids = fill_pieces(backend, splits, 1, costs, &|piece, ids| {
                let mut keys = lists::with_capacity(features.len())?;
                for (row, part, ids) in piece.rows(ids, 1).filter(|(.., ids)| !ids.is_empty()) {
                    keys.clear();
                    keys.extend(terms.iter().zip(features).map(|(all, one)| &all[one.row(row)]));
                    self.cross(&keys, part.start, ids);
                }
                Ok(())
            })?;
            let ids = Tensor::from_buffer(ids, &[splits.items()])?;
            RaggedTensor::from_trusted(ids, vec![level])
        })
    }

    /// Writes the ids of the combinations of `terms`, from number `first` on.
    fn cross(&self, terms: &[&[u64]], first: usize, mut ids: &mut [i64]) {
        let (last, others) = terms.split_last().expect("there are two features");
        let (mut prefix, mut skipped) = (first / last.len(), first % last.len());
        while !ids.is_empty() {
            let mut stride: usize = others.iter().map(|terms| terms.len()).product();
            let hash = others.iter().fold(self.hash_key, |hash, terms| {
                stride /= terms.len();
                absorb(hash, terms[prefix / stride % terms.len()])
            });
            let run = ids.split_off_mut(..ids.len().min(last.len() - skipped));
            for (id, &term) in run.into_iter().flatten().zip(&last[skipped..]) {
                *id = (absorb(hash, term) % self.buckets) as i64;
            }
            (prefix, skipped) = (prefix + 1, 0);
        }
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
