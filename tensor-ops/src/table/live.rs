//! A table that takes deltas while other threads read it.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tensor_core::kernel::{Pages, RowCodec, RowFormat, Rows, Shape, encode_rows, operation};
use tensor_core::{
    Backend, Delta, Element, Int4Table, Int8Table, Parallel, Result, Sharded, Tensor,
};

use super::read::{AsTable, Sealed, Table};

/// How long new readers are kept waiting for the old ones to finish.
const PATIENCE: Duration = Duration::from_millis(10);
const POLL: Duration = Duration::from_micros(20);

type Stored<A> = <<A as AsTable>::Codec as RowCodec>::Stored;

/// What a [`LiveTable`] is made from: a [`Tensor`], a [`Sharded`] table, an [`Int8Table`] or an
/// [`Int4Table`]. Sealed.
pub trait Servable: AsTable + Sized {
    #[doc(hidden)]
    fn into_stored(self, backend: &dyn Backend) -> Result<Tensor<Stored<Self>>>;
}

macro_rules! servable {
    ($([$($generics:tt)*] $type:ty, |$table:ident, $backend:pat_param| $stored:expr;)*) => {$(
        impl<$($generics)*> Servable for $type {
            fn into_stored(self, $backend: &dyn Backend) -> Result<Tensor<Stored<Self>>> {
                let $table = self;
                $stored
            }
        }
    )*};
}

servable! {
    [T: Element] Tensor<T>, |table, _| Ok(table);
    [T: Element] Sharded<T>, |table, backend| table.join_on(backend);
    [] Int8Table, |table, backend| table.packed().join_on(backend);
    [] Int4Table, |table, backend| table.packed().join_on(backend);
}

/// A table that is being served, and takes [`Delta`]s meanwhile. Share it by reference or in an `Arc`.
///
/// Readers take a [`snapshot`](Self::snapshot), which has all of a delta or none. A quantized table
/// quantizes the rows that it is sent.
///
/// [`apply`](Self::apply) keeps new snapshots waiting while it writes the rows in place, and for up to
/// 10 ms before that, until the old ones are dropped. If one outlives that, or the table is a mapped
/// file, it lets the readers go on and writes to copies of the 8 MiB pages that change. So hold a
/// snapshot for one request. The copies of a mapped file's pages stay in memory, so a table that takes
/// deltas must fit there.
///
/// ```
/// use tensor_ops::{GrowingTable, Initializer, LiveTable, SparseRows, embedding_lookup, tensor};
///
/// let mut trained = GrowingTable::from_rows(tensor![[1.0f32], [2.0]], Initializer::zeros())?;
/// let served = LiveTable::new(trained.to_tensor()?)?;
///
/// trained.grow_to(3)?;
/// trained.set_rows(&SparseRows::new(tensor![2], tensor![[9.0]])?)?;
/// let delta = trained.changes()?;
///
/// served.apply(&delta)?;
/// assert_eq!(embedding_lookup(served.snapshot(), [2, 0])?, [[9.0], [1.0]]);
/// assert!(served.apply(&delta).is_err()); // it has moved on from that base
/// # Ok::<(), tensor_ops::Error>(())
/// ```
pub struct LiveTable<A: Servable> {
    current: Mutex<Arc<Version<Stored<A>>>>,
    /// Held throughout a change, so that two do not start from one base.
    writer: Mutex<()>,
}

/// One version of a [`LiveTable`], which no delta changes. Lookups, bags and search take it as a table.
pub struct Snapshot<A: Servable>(Arc<Version<Stored<A>>>);

#[derive(Clone)]
struct Version<S: Element> {
    pages: Pages<S>,
    /// Of the decoded table.
    shape: Shape,
    number: u64,
}

impl<A: Servable> LiveTable<A> {
    /// Serves `table`, at the version that its rows have. That reads all of it once. It is copied only
    /// if it has several shards. A quantized or cast copy has other rows than the table that deltas come
    /// from, and needs [`at_version`](Self::at_version).
    ///
    /// # Errors
    ///
    /// If the table is a scalar, or memory runs out.
    #[expect(clippy::disallowed_methods)]
    pub fn new(table: A) -> Result<Self> {
        Self::new_on(&Parallel::new(), table)
    }

    /// Serves a quantized or cast copy of a table that is at `version`, as
    /// [`GrowingTable::base`](crate::GrowingTable::base) gives it. Nothing is read, or checked.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    #[expect(clippy::disallowed_methods)]
    pub fn at_version(table: A, version: u64) -> Result<Self> {
        Self::at_version_on(&Parallel::new(), table, version)
    }

    /// [`new`](Self::new) on a given backend.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn new_on(backend: &dyn Backend, table: A) -> Result<Self> {
        Self::start(backend, table, None)
    }

    /// [`at_version`](Self::at_version) on a given backend.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn at_version_on(backend: &dyn Backend, table: A, version: u64) -> Result<Self> {
        Self::start(backend, table, Some(version))
    }

    fn start(backend: &dyn Backend, table: A, version: Option<u64>) -> Result<Self> {
        operation("live_table", || {
            let shape = Shape::from_slice(table.open(backend)?.shape());
            let mut pages = Pages::new(table.into_stored(backend)?)?;
            pages.reserve(shape[0])?;
            let number = version.unwrap_or_else(|| pages.fingerprint(backend, shape[0], &|id| id));
            let current = Mutex::new(Arc::new(Version { pages, shape, number }));
            Ok(Self { current, writer: Mutex::new(()) })
        })
    }

    /// The table as it is now.
    pub fn snapshot(&self) -> Snapshot<A> {
        Snapshot(lock(&self.current).clone())
    }

    /// Brings the table from the delta's base to its version.
    ///
    /// # Errors
    ///
    /// If the table is not at the delta's base, a row cannot be quantized, or memory runs out. Then
    /// nothing is changed.
    #[expect(clippy::disallowed_methods)]
    pub fn apply(&self, delta: &Delta<A::Element>) -> Result<()> {
        self.apply_on(&Parallel::new(), delta)
    }

    /// [`apply`](Self::apply) on a given backend.
    ///
    /// # Errors
    ///
    /// As for [`apply`](Self::apply).
    pub fn apply_on(&self, backend: &dyn Backend, delta: &Delta<A::Element>) -> Result<()> {
        operation("apply", || {
            let (ids, rows) = (delta.rows().ids().as_slice(), delta.rows().rows().as_rows());
            if let (RowFormat::Plain, Some(rows)) = (A::Codec::FORMAT, rows.same_type()) {
                return self.write(delta, rows);
            }
            let encoded = encode_rows::<A::Codec>(backend, rows, &|n| ids[n] as usize)?;
            self.write(delta, encoded.as_rows())
        })
    }

    fn write(&self, delta: &Delta<A::Element>, rows: Rows<'_, Stored<A>>) -> Result<()> {
        let ids = delta.rows().ids().as_slice();
        let advance = |version: &mut Version<_>| {
            version.pages.write(delta.nrows(), ids, rows)?;
            (version.shape[0], version.number) = (delta.nrows(), delta.version());
            Ok(())
        };
        let _turn = lock(&self.writer);
        let (mut current, start) = (lock(&self.current), Instant::now());
        delta.check_base(&current.shape, current.number)?;
        while Arc::strong_count(&current) > 1 && start.elapsed() < PATIENCE {
            std::thread::sleep(POLL);
        }
        if let Some(version) = Arc::get_mut(&mut current)
            && version.pages.owns(ids)
        {
            return advance(version);
        }
        let old = current.clone();
        drop(current);
        let mut next = Version::clone(&old);
        advance(&mut next)?;
        *lock(&self.current) = Arc::new(next);
        Ok(())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<A: Servable> Snapshot<A> {
    /// The number of rows, then the shape of a row.
    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// Its [version](Delta).
    pub fn version(&self) -> u64 {
        self.0.number
    }
}

impl<A: Servable> Clone for Snapshot<A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<A: Servable> Sealed for Snapshot<A> {}

impl<A: Servable> AsTable for Snapshot<A> {
    type Element = A::Element;
    type Codec = A::Codec;

    fn open(&self, _: &dyn Backend) -> Result<Table<'_, A::Codec>> {
        Ok(Table::sharded(self.0.pages.shards(), self.shape()))
    }
}

impl<A: Servable> fmt::Debug for Snapshot<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut snapshot = f.debug_struct("Snapshot");
        snapshot.field("shape", &self.shape()).field("version", &self.version()).finish()
    }
}

impl<A: Servable> fmt::Debug for LiveTable<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LiveTable").field(&self.snapshot()).finish()
    }
}
