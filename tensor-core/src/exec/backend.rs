//! Where an operation's tasks run.

use std::{num::NonZeroUsize, sync::Arc};

use super::tuning::DEFAULT_GRAIN;

/// Decides where tasks run. A backend knows no operation, so one that implements these two methods
/// runs all of them, and every backend gives the same bits.
///
/// Calls too small to gain from threads never reach the backend: they run on the caller's thread.
///
/// ```
/// use std::{num::NonZeroUsize, thread};
/// use tensor_core::Backend;
///
/// struct Scoped(NonZeroUsize);
///
/// impl Backend for Scoped {
///     fn threads(&self) -> NonZeroUsize {
///         self.0
///     }
///
///     fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
///         thread::scope(|scope| {
///             for first in 0..self.0.get() {
///                 scope.spawn(move || (first..tasks).step_by(self.0.get()).for_each(task));
///             }
///         });
///     }
/// }
/// ```
pub trait Backend: Send + Sync {
    /// How many tasks can run at once. Operations use it to decide how finely to split their work.
    fn threads(&self) -> NonZeroUsize;

    /// Calls `task` once for each number in `0..tasks`, in any order and on any threads, and returns
    /// when all calls have. It may be called from inside a task, and passes on a task's panic.
    ///
    /// Operations do not rely on this for soundness or for their result: they ignore a repeated task
    /// and run a forgotten one themselves.
    fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync));

    /// The least cost that is worth a thread of this backend. Not part of the API.
    #[doc(hidden)]
    fn grain(&self) -> usize {
        DEFAULT_GRAIN
    }
}

/// Runs everything on the caller's thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sequential;

impl Backend for Sequential {
    fn threads(&self) -> NonZeroUsize {
        NonZeroUsize::MIN
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        (0..tasks).for_each(task);
    }
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<B: Backend + ?Sized> Backend for $pointer {
            fn threads(&self) -> NonZeroUsize {
                (**self).threads()
            }

            fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
                (**self).run(tasks, task);
            }

            fn grain(&self) -> usize {
                (**self).grain()
            }
        }
    )*};
}

pointers!(&B, Box<B>, Arc<B>);
