//! `VocabularyBuilder`: a vocabulary of the keys that occur most.

use std::cmp::Reverse;
use std::fmt;
use std::marker::PhantomData;

use tensor_core::kernel::{Buffer, lists, operation};
use tensor_core::{Backend, Parallel, Result, Sequential};

use super::argument::{AsKeys, KeyType};
use super::list::{Keys, OwnedKeys};
use super::numbering::Census;
use super::unique::{Distinct, Unique};
use super::vocabulary::Vocabulary;

/// Counts keys a batch at a time, and makes a [`Vocabulary`] of the commonest.
///
/// Ids go from the commonest key to the rarest, and among equals by first appearance. So they do not
/// depend on how the keys were cut into batches. Every distinct key is held until the end.
///
/// ```
/// use tensor_ops::VocabularyBuilder;
///
/// let mut builder = VocabularyBuilder::new().min_count(2).max_size(50_000);
/// for batch in [["to", "be", "or"], ["be", "to", "be"]] {
///     builder.count(batch)?;
/// }
/// assert_eq!(builder.build()?.keys()?, ["be", "to"]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[doc(alias = "adapt")]
#[must_use]
pub struct VocabularyBuilder<K: KeyType + ?Sized = str> {
    seen: Census,
    min_count: u64,
    max_size: usize,
    key: PhantomData<fn(&K)>,
}

impl<K: KeyType + ?Sized> VocabularyBuilder<K> {
    /// Has counted nothing, and keeps every key.
    pub fn new() -> Self {
        Self { seen: Census::new(K::KIND), min_count: 1, max_size: usize::MAX, key: PhantomData }
    }

    /// Leaves out the keys that occur less often than this.
    pub fn min_count(self, min_count: u64) -> Self {
        Self { min_count, ..self }
    }

    /// Keeps at most this many keys.
    pub fn max_size(self, max_size: usize) -> Self {
        Self { max_size, ..self }
    }

    /// Counts a batch of keys, dense or ragged.
    ///
    /// # Errors
    ///
    /// If memory runs out. Then nothing is counted.
    #[expect(clippy::disallowed_methods)]
    pub fn count(&mut self, keys: impl AsKeys<K>) -> Result<()> {
        self.count_on(&Parallel::new(), keys)
    }

    /// [`count`](Self::count) on a backend.
    ///
    /// # Errors
    ///
    /// As for [`count`](Self::count).
    pub fn count_on(&mut self, backend: &dyn Backend, keys: impl AsKeys<K>) -> Result<()> {
        operation("VocabularyBuilder::count", || {
            count(backend, &mut self.seen, &keys.as_keys(backend)?)
        })
    }

    /// The vocabulary of what has been counted so far.
    ///
    /// # Errors
    ///
    /// If it cannot be allocated.
    pub fn build(&self) -> Result<Vocabulary<K>> {
        operation("VocabularyBuilder::build", || {
            Vocabulary::of(commonest(&self.seen, self.min_count, self.max_size)?.list())
        })
    }
}

fn count(backend: &dyn Backend, seen: &mut Census, batch: &Keys<'_>) -> Result<()> {
    let Distinct { values, counts, .. } = Unique::new().find(backend, batch)?;
    seen.add(values.list(), counts.iter().copied(), &mut Buffer::scratch(counts.len())?)
}

fn commonest(Census { keys, counts }: &Census, least: u64, most: usize) -> Result<OwnedKeys> {
    let mut ids = lists::collect((0..counts.len()).filter(|&id| counts[id] as u64 >= least))?;
    ids.sort_unstable_by_key(|&id| (Reverse(counts[id]), id));
    ids.truncate(most);
    keys.keys().take(&Sequential, (&*ids).into(), &[ids.len()])
}

impl<K: KeyType + ?Sized> Default for VocabularyBuilder<K> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: KeyType + ?Sized> Clone for VocabularyBuilder<K> {
    fn clone(&self) -> Self {
        Self { seen: self.seen.clone(), ..*self }
    }
}

impl<K: KeyType + ?Sized> fmt::Debug for VocabularyBuilder<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VocabularyBuilder")
            .field("distinct", &self.seen.keys.len())
            .field("min_count", &self.min_count)
            .field("max_size", &self.max_size)
            .finish()
    }
}
