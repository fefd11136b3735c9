//! `Vocabulary`: an id for each known key, and a rule for the others.

use std::fmt;
use std::marker::PhantomData;

use tensor_core::kernel::{PackedIndices, ensure, lists, operation};
use tensor_core::{
    AsViewMut, Backend, Error, ErrorKind, Index, Parallel, Result, Sequential, Tensor,
};

use super::argument::{AsKeys, KeyType};
use super::blocks::{BLOCK, Shortlist};
use super::dictionary::Dictionary;
use super::hash::fingerprint;
use super::list::{KeyKind, KeyList, Keys};
use super::table::UNKNOWN;
use crate::batch::AsBatch;

/// Maps strings or integers to the rows of a table. A key's id is its position in the vocabulary.
///
/// From sentences to pooled embeddings:
///
/// ```
/// # use tensor_ops::*;
/// let words = split_whitespace(lowercase(["To be or not to be", "Be quick"])?)?;
/// let vocabulary = Vocabulary::new(unique(&words)?.values)?.oov_buckets(10);
/// let table = Tensor::from_fn([vocabulary.id_count(), 4], |n| n as f32)?;
/// let pooled = embedding_bag(&table, vocabulary.lookup(&words)?, Combiner::Mean)?;
/// assert_eq!(pooled.row(1)?, [10.0, 11.0, 12.0, 13.0]);
/// # Ok::<(), Error>(())
/// ```
///
/// An unknown key gets a hashed id after the known ones if there are
/// [`oov_buckets`](Self::oov_buckets), and otherwise the [`default_id`](Self::default_id).
/// [`VocabularyBuilder`](crate::VocabularyBuilder) makes a vocabulary by counting.
///
/// Any number of threads may look up through a shared reference. To save a vocabulary, save its
/// [`keys`](Self::keys), and give them to [`new`](Self::new) when they are loaded. The feature
/// `serde` adds a form that holds the options too.
#[doc(alias = "StaticVocabularyTable", alias = "StringLookup", alias = "IntegerLookup")]
pub struct Vocabulary<K: KeyType + ?Sized = str> {
    known: Dictionary,
    rules: Rules,
    key: PhantomData<fn(&K)>,
}

/// A vocabulary's options.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Rules {
    oov_buckets: u64,
    default_id: i64,
    max_len: Option<usize>,
}

impl<K: KeyType + ?Sized> Vocabulary<K> {
    /// Gives `keys` the ids from 0, in row-major order. There may be none.
    ///
    /// ```
    /// let codes = tensor_ops::Vocabulary::new([9_000_000_000u64, 17])?;
    /// assert_eq!(codes.lookup([17u64, 5])?, [1, -1]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a key is repeated, there are more than 2³¹, or the table cannot be allocated.
    pub fn new(keys: impl AsKeys<K>) -> Result<Self> {
        operation("Vocabulary::new", || Self::of(keys.as_keys(&Sequential)?.list()))
    }

    pub(super) fn of(keys: KeyList<'_>) -> Result<Self> {
        Ok(Self { known: of_distinct(K::KIND, keys)?, ..Self::default() })
    }

    /// Gives an unknown key the id `len() + hash_bucket(key, buckets)`, as TensorFlow does. With 0
    /// buckets, the default, it gets the [`default_id`](Self::default_id).
    #[must_use]
    pub fn oov_buckets(mut self, buckets: u64) -> Self {
        self.rules.oov_buckets = buckets;
        self
    }

    /// The id of an unknown key when there are no buckets. The default is -1, which an embedding's
    /// `skip_id` can pass over.
    #[must_use]
    pub fn default_id(mut self, id: i64) -> Self {
        self.rules.default_id = id;
        self
    }

    /// Sets the ids below `max_len` aside for keys, and refuses to grow past them. The buckets then
    /// start there, so that they too keep their ids while the vocabulary grows.
    #[must_use]
    pub fn max_len(mut self, max_len: usize) -> Self {
        self.rules.max_len = Some(max_len);
        self
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.known.len()
    }

    /// Whether there is no key.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rows that a table needs for the keys and the buckets.
    pub fn id_count(&self) -> usize {
        let buckets = usize::try_from(self.rules.oov_buckets).unwrap_or(usize::MAX);
        self.rules.first_bucket(&self.known).saturating_add(buckets)
    }

    /// A copy of the keys, in the order of their ids.
    ///
    /// # Errors
    ///
    /// If the copy cannot be allocated.
    pub fn keys(&self) -> Result<K::Tensor> {
        operation("Vocabulary::keys", || K::tensor(self.known.keys().copy(&Sequential)?))
    }

    /// The id of each of `keys`, in their structure.
    ///
    /// # Errors
    ///
    /// If the buckets' ids do not fit an `i64`, or the result cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn lookup<A: AsKeys<K>>(&self, keys: A) -> Result<A::Ids> {
        self.lookup_on(&Parallel::new(), keys)
    }

    /// [`lookup`](Self::lookup) on a backend.
    ///
    /// # Errors
    ///
    /// As for [`lookup`](Self::lookup).
    pub fn lookup_on<A: AsKeys<K>>(&self, backend: &dyn Backend, keys: A) -> Result<A::Ids> {
        operation("Vocabulary::lookup", || {
            let flat = keys.as_keys(backend)?;
            let write = |ids: &mut _| self.rules.look_up(backend, &self.known, &flat, ids);
            keys.ids(Tensor::build(&flat.shape, write)?)
        })
    }

    /// [`lookup_on`](Self::lookup_on) into `out`, which has the shape of the flat keys or is a slice
    /// of their number.
    ///
    /// # Errors
    ///
    /// As for [`lookup`](Self::lookup), and if `out` has another shape.
    pub fn lookup_into(
        &self,
        backend: &dyn Backend,
        keys: impl AsKeys<K>,
        mut out: impl AsViewMut<i64>,
    ) -> Result<()> {
        operation("Vocabulary::lookup", || {
            let flat = keys.as_keys(backend)?;
            let mut out = out.as_view_mut()?.into_output(&flat.shape)?;
            out.with_slice(backend, |ids| self.rules.look_up(backend, &self.known, &flat, ids))
        })
    }

    /// The key of each of `ids`, in their structure.
    ///
    /// ```
    /// use tensor_ops::{Vocabulary, ragged};
    ///
    /// let vocabulary = Vocabulary::new(["to", "be"])?;
    /// assert_eq!(vocabulary.keys_of(ragged![[1], [0, 1]])?, ragged![["be"], ["to", "be"]]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If an id is that of no key, as a bucket's is, or the result cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn keys_of<B: AsBatch<Element: Index>>(&self, ids: B) -> Result<K::Like<B>> {
        self.keys_of_on(&Parallel::new(), ids)
    }

    /// [`keys_of`](Self::keys_of) on a backend.
    ///
    /// # Errors
    ///
    /// As for [`keys_of`](Self::keys_of).
    pub fn keys_of_on<B: AsBatch<Element: Index>>(
        &self,
        backend: &dyn Backend,
        ids: B,
    ) -> Result<K::Like<B>> {
        operation("Vocabulary::keys_of", || {
            let (flat, len) = (ids.as_batch().flat, self.len());
            let packed = PackedIndices::new(backend, &flat)?;
            let target = || format!("the vocabulary's {len} keys");
            packed.indices().check(backend, flat.shape(), len, target)?;
            K::like(
                &ids,
                K::tensor(self.known.keys().take(backend, packed.indices(), flat.shape())?)?,
            )
        })
    }

    /// [`lookup`](Self::lookup), but each unknown key is first added, with the next id. No key's id
    /// ever changes. The buckets move up, unless there is a [`max_len`](Self::max_len).
    ///
    /// ```
    /// let mut vocabulary = tensor_ops::Vocabulary::new(["to"])?;
    /// assert_eq!(vocabulary.insert(["be", "to", "be"])?, [1, 0, 1]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there would be more than `max_len` keys, or memory runs out. Then nothing is added.
    #[expect(clippy::disallowed_methods)]
    pub fn insert<A: AsKeys<K>>(&mut self, keys: A) -> Result<A::Ids> {
        self.insert_on(&Parallel::new(), keys)
    }

    /// [`insert`](Self::insert) on a backend.
    ///
    /// # Errors
    ///
    /// As for [`insert`](Self::insert).
    pub fn insert_on<A: AsKeys<K>>(&mut self, backend: &dyn Backend, keys: A) -> Result<A::Ids> {
        let before = self.len();
        operation("Vocabulary::insert", || {
            let flat = keys.as_keys(backend)?;
            let write = |ids: &mut _| self.rules.grow(backend, &mut self.known, flat.list(), ids);
            keys.ids(Tensor::build(&flat.shape, write)?)
        })
        .inspect_err(|_| self.known.truncate(before))
    }
}

fn of_distinct(kind: KeyKind, keys: KeyList<'_>) -> Result<Dictionary> {
    let (mut known, mut ids) = (Dictionary::new(kind), lists::filled(UNKNOWN, keys.len())?);
    known.reserve(keys.len())?;
    known.insert(keys, &mut ids)?;
    let Some(again) = ids.iter().zip(0..).position(|(&id, position)| id != position) else {
        return Ok(known);
    };
    let (key, first) = (keys.describe(kind, again), ids[again]);
    let message = format!("the key {key} is at position {first}, and again at {again}");
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

impl Rules {
    fn first_bucket(&self, known: &Dictionary) -> usize {
        known.len().max(self.max_len.unwrap_or(0))
    }

    fn look_up(
        &self,
        backend: &dyn Backend,
        known: &Dictionary,
        keys: &Keys<'_>,
        ids: &mut [i64],
    ) -> Result<()> {
        let (start, buckets) = (self.first_bucket(known), self.oov_buckets);
        if buckets == 0 {
            let or_default = |id| if id == UNKNOWN { self.default_id } else { id };
            known.find(backend, keys.list(), ids, &|_, ids| {
                if self.default_id != UNKNOWN {
                    ids.iter_mut().for_each(|id| *id = or_default(*id));
                }
            });
            return Ok(());
        }
        ensure(
            buckets.saturating_add(start as u64) <= i64::MAX as u64,
            ErrorKind::InvalidArgument,
            || format!("{buckets} buckets from id {start} reach past {}", i64::MAX),
        )?;
        known.find(backend, keys.list(), ids, &|block, ids| {
            for n in Shortlist::of(ids.iter().map(|&id| id == UNKNOWN)).iter() {
                ids[n] = start as i64 + (fingerprint(block, keys.kind, n) % buckets) as i64;
            }
        });
        Ok(())
    }

    fn grow(
        &self,
        backend: &dyn Backend,
        known: &mut Dictionary,
        keys: KeyList<'_>,
        ids: &mut [i64],
    ) -> Result<()> {
        let most = self.max_len.map_or(usize::MAX, |_| self.first_bucket(known));
        known.find(backend, keys, ids, &|_, _| ());
        for (keys, ids) in keys.blocks().zip(ids.chunks_mut(BLOCK)) {
            if ids.contains(&UNKNOWN) {
                known.insert(keys, ids)?;
            }
        }
        ensure(known.len() <= most, ErrorKind::OutOfRange, || {
            format!("the vocabulary would have {} keys, above its limit of {most}", known.len())
        })
    }
}

/// No keys yet.
impl<K: KeyType + ?Sized> Default for Vocabulary<K> {
    fn default() -> Self {
        let rules = Rules { oov_buckets: 0, default_id: -1, max_len: None };
        Self { known: Dictionary::new(K::KIND), rules, key: PhantomData }
    }
}

/// Copies the keys and their table. An `Arc` shares them.
impl<K: KeyType + ?Sized> Clone for Vocabulary<K> {
    fn clone(&self) -> Self {
        Self { known: self.known.clone(), ..*self }
    }
}

impl<K: KeyType + ?Sized> fmt::Debug for Vocabulary<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vocabulary").field("len", &self.len()).field("rules", &self.rules).finish()
    }
}

#[cfg(feature = "serde")]
mod form {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    use super::{KeyType, Rules, Vocabulary};

    #[derive(Serialize, Deserialize)]
    #[serde(rename = "Vocabulary")]
    struct Form<Keys> {
        keys: Keys,
        options: Rules,
    }

    /// A struct of `keys`, a tensor, and `options`: `oov_buckets`, `default_id` and `max_len`.
    impl<K: KeyType<Tensor: Serialize> + ?Sized> Serialize for Vocabulary<K> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let keys = self.keys().map_err(ser::Error::custom)?;
            Form { keys, options: self.rules }.serialize(serializer)
        }
    }

    /// Fails where [`Vocabulary::new`] does.
    impl<'de, K: KeyType<Tensor: Deserialize<'de>> + ?Sized> Deserialize<'de> for Vocabulary<K> {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            let Form::<K::Tensor> { keys, options } = Form::deserialize(deserializer)?;
            Ok(Self { rules: options, ..Self::new(keys).map_err(de::Error::custom)? })
        }
    }
}
