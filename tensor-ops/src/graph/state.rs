//! A session's variables: snapshots for the runs that read them, and commits for those that write.
//!
//! A snapshot shares the variables' tensors, and no lock is held while a run computes. An update
//! that replaces a tensor therefore never waits. One that writes in place waits for the snapshots of
//! its variable to end, and holds back new ones meanwhile so that it cannot starve.
//!
//! Work-stealing pools make unbounded waiting unsafe: a thread that is half-way through one run's
//! kernel may pick up a whole other run, which would then wait for the one beneath it. So the lock
//! is never held across a call to a backend, and a writer that cannot or need not wait copies.
//!
//! A run that rewrites a variable from its old value starts again if another update landed first. So
//! that it cannot starve, it reserves the variable, and other writers give the oldest reservation
//! time to finish.

use std::any::Any;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use smallvec::SmallVec;
use tensor_core::{Backend, Element, Error, Result, Tensor};

use super::value::make_writable;

/// A variable of at most this many bytes is quicker to copy than to wait for.
const SMALL_VARIABLE: usize = 32 << 10;

/// A writer waits this long for readers, and as long again for each [`BYTES_PER_PATIENCE`] that a
/// copy would take. More spares a copy beside slow runs, and lengthens the stall when a reader needs
/// the writer's own thread.
const PATIENCE: Duration = Duration::from_secs(1);
const BYTES_PER_PATIENCE: usize = 128 << 20;

thread_local! {
    /// The snapshots that runs on this thread's stack hold. While there is one, it must not wait.
    static SNAPSHOTS_HELD: Cell<usize> = const { Cell::new(0) };
}

/// A variable's tensor.
pub trait Held: Any + Send + Sync {
    fn share(&self) -> Box<dyn Held>;
    fn bytes(&self) -> usize;
    fn is_writable(&mut self) -> bool;
    fn make_writable(&mut self, backend: &dyn Backend) -> Result<()>;
}

impl<T: Element> Held for Tensor<T> {
    fn share(&self) -> Box<dyn Held> {
        Box::new(self.clone())
    }

    fn bytes(&self) -> usize {
        size_of_val(self.as_slice())
    }

    fn is_writable(&mut self) -> bool {
        self.as_mut_slice().is_ok()
    }

    fn make_writable(&mut self, backend: &dyn Backend) -> Result<()> {
        make_writable(backend, self)
    }
}

/// An update with its operands, ready to apply. If it fails, it leaves the variable as it was.
pub trait Change {
    /// `undoable` says whether [`undo`](Self::undo) may follow.
    fn apply(&mut self, variable: &mut dyn Any, undoable: bool) -> Result<()>;
    fn undo(&mut self, variable: &mut dyn Any);
}

/// The variables that a plan touches, by their position in the session.
#[derive(Default)]
pub(super) struct Access {
    pub(super) reads: Vec<usize>,
    pub(super) written: Vec<usize>,
    pub(super) written_in_place: Vec<usize>,
    /// Those that it reads and also overwrites, which would lose any update that landed between.
    pub(super) rewritten: Vec<usize>,
}

impl Access {
    /// Whether another run's update can make this one start again.
    pub(super) fn may_conflict(&self) -> bool {
        !self.rewritten.is_empty()
    }
}

/// The tensors of [`Access::reads`], in that order.
pub(super) type Readings = SmallVec<[Box<dyn Held>; 2]>;

/// How many updates the variables in [`Access::rewritten`] have had, in all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Version(u64);

struct Entry {
    tensor: Box<dyn Held>,
    updates: u64,
    snapshots: usize,
    waiting_writers: usize,
    /// The runs that have reserved it, oldest first: their tickets, and how long to wait for them.
    reservations: Vec<(u64, Duration)>,
}

impl Entry {
    fn is_worth_waiting_for(&mut self) -> bool {
        self.snapshots > 0 && self.tensor.bytes() > SMALL_VARIABLE && !self.tensor.is_writable()
    }
}

pub(super) struct State {
    entries: Mutex<Vec<Entry>>,
    /// Signalled when a snapshot that a writer waits for ends, when a writer stops waiting, and when
    /// a reservation ends.
    changed: Condvar,
    tickets: AtomicU64,
}

impl State {
    pub(super) fn new(tensors: Vec<Box<dyn Held>>) -> Self {
        let entry = |tensor| Entry {
            tensor,
            updates: 0,
            snapshots: 0,
            waiting_writers: 0,
            reservations: Vec::new(),
        };
        Self {
            entries: Mutex::new(tensors.into_iter().map(entry).collect()),
            changed: Condvar::new(),
            tickets: AtomicU64::new(0),
        }
    }

    fn lock(&self) -> Locked<'_> {
        Locked(self.entries.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Gives `compute` the variables as they all are at one moment.
    pub(super) fn with_snapshot<R>(
        &self,
        access: &Access,
        compute: impl FnOnce(Readings) -> R,
    ) -> (R, Version) {
        if access.reads.is_empty() {
            return (compute(Readings::new()), Version(0));
        }
        let must_wait = |entries: &mut Vec<Entry>| {
            SNAPSHOTS_HELD.get() == 0
                && access.reads.iter().any(|&at| entries[at].waiting_writers > 0)
        };
        let entries = self.changed.wait_while(self.lock().0, must_wait);
        let mut locked = Locked(entries.unwrap_or_else(PoisonError::into_inner));
        let (readings, version) = (locked.read(access), locked.version(access));
        access.reads.iter().for_each(|&at| locked.0[at].snapshots += 1);
        SNAPSHOTS_HELD.set(SNAPSHOTS_HELD.get() + 1);
        drop(locked);
        let _snapshot = Snapshot { state: self, variables: &access.reads };
        (compute(readings), version)
    }

    /// Asks other writers to leave the variables in [`Access::rewritten`] alone, for a run that
    /// `took` this long the first time.
    pub(super) fn reserve<'s>(
        &'s self,
        access: &'s Access,
        took: Duration,
        locked: &mut Locked<'_>,
    ) -> Reservation<'s> {
        let ticket = self.tickets.fetch_add(1, Ordering::Relaxed);
        let patience = PATIENCE.max(2 * took);
        access.rewritten.iter().for_each(|&at| locked.0[at].reservations.push((ticket, patience)));
        Reservation { state: self, variables: &access.rewritten, ticket }
    }

    /// Locks the variables, once no older reservation holds those to be written, and those to be
    /// written in place have no readers. Either wait ends with the patience for it.
    pub(super) fn lock_for_commit(
        &self,
        access: &Access,
        own: Option<&Reservation<'_>>,
    ) -> Locked<'_> {
        let ticket = own.map_or(u64::MAX, |own| own.ticket);
        let owed = |entries: &Vec<Entry>| {
            let oldest = access.written.iter().filter_map(|&at| entries[at].reservations.first());
            oldest.filter(|(oldest, _)| *oldest < ticket).map(|&(_, patience)| patience).max()
        };
        let Locked(mut entries) = self.lock();
        if let Some(patience) = owed(&entries).filter(|_| SNAPSHOTS_HELD.get() == 0) {
            let waited = self
                .changed
                .wait_timeout_while(entries, patience, |entries| owed(entries).is_some());
            (entries, _) = waited.unwrap_or_else(PoisonError::into_inner);
        }
        let targets = &access.written_in_place;
        let busy =
            |entries: &mut Vec<Entry>| targets.iter().any(|&at| entries[at].is_worth_waiting_for());
        if SNAPSHOTS_HELD.get() == 0 && busy(&mut entries) {
            let bytes: usize = targets.iter().map(|&at| entries[at].tensor.bytes()).sum();
            let patience = PATIENCE.mul_f64(1.0 + bytes as f64 / BYTES_PER_PATIENCE as f64);
            targets.iter().for_each(|&at| entries[at].waiting_writers += 1);
            let waited = self.changed.wait_timeout_while(entries, patience, busy);
            (entries, _) = waited.unwrap_or_else(PoisonError::into_inner);
            targets.iter().for_each(|&at| entries[at].waiting_writers -= 1);
            self.changed.notify_all();
        }
        Locked(entries)
    }
}

/// Ends when dropped, which must be after the variables are unlocked.
pub(super) struct Reservation<'s> {
    state: &'s State,
    variables: &'s [usize],
    ticket: u64,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let Locked(mut entries) = self.state.lock();
        for &at in self.variables {
            entries[at].reservations.retain(|&(ticket, _)| ticket != self.ticket);
        }
        self.state.changed.notify_all();
    }
}

/// Ends a snapshot when dropped, also if a backend panics.
struct Snapshot<'s> {
    state: &'s State,
    variables: &'s [usize],
}

impl Drop for Snapshot<'_> {
    fn drop(&mut self) {
        SNAPSHOTS_HELD.set(SNAPSHOTS_HELD.get() - 1);
        let Locked(mut entries) = self.state.lock();
        self.variables.iter().for_each(|&at| entries[at].snapshots -= 1);
        if self.variables.iter().any(|&at| entries[at].waiting_writers > 0) {
            self.state.changed.notify_all();
        }
    }
}

/// Sole access to all of a session's variables.
pub(super) struct Locked<'s>(MutexGuard<'s, Vec<Entry>>);

impl Locked<'_> {
    pub(super) fn read(&self, access: &Access) -> Readings {
        access.reads.iter().map(|&at| self.0[at].tensor.share()).collect()
    }

    pub(super) fn version(&self, access: &Access) -> Version {
        Version(access.rewritten.iter().map(|&at| self.0[at].updates).sum())
    }

    /// Applies every change to its variable, or none. A failure comes with the change's position.
    pub(super) fn commit(
        &mut self,
        changes: &mut [(usize, Box<dyn Change>)],
    ) -> Result<(), (usize, Error)> {
        for position in 0..changes.len() {
            let undoable = position + 1 < changes.len();
            let (variable, change) = &mut changes[position];
            if let Err(error) = change.apply(&mut *self.0[*variable].tensor, undoable) {
                for (variable, change) in changes[..position].iter_mut().rev() {
                    change.undo(&mut *self.0[*variable].tensor);
                }
                return Err((position, error));
            }
        }
        changes.iter().for_each(|(variable, _)| self.0[*variable].updates += 1);
        Ok(())
    }
}
