//! How ranks reach each other.

use std::io;

/// Carries bytes between the ranks of a job. Like a [`Backend`](crate::Backend) it knows no operation,
/// so these three methods give a transport all of them.
///
/// [`Threads`](super::Threads) has one for threads, and the crate `tensor-mpi` one for processes. This
/// one wraps another, and counts what it sends:
///
/// ```
/// use std::{cell::Cell, io};
/// use tensor_ops::Reduce;
/// use tensor_ops::cluster::{Communicator, Threads, all_reduce};
///
/// struct Metered<'a>(&'a dyn Communicator, Cell<usize>);
///
/// impl Communicator for Metered<'_> {
///     fn rank(&self) -> usize {
///         self.0.rank()
///     }
///
///     fn size(&self) -> usize {
///         self.0.size()
///     }
///
///     fn all_to_all(&self, out: &[Vec<&[u8]>], into: &mut [Vec<&mut [u8]>]) -> io::Result<()> {
///         self.1.update(|sent| sent + out.iter().flatten().map(|part| part.len()).sum::<usize>());
///         self.0.all_to_all(out, into)
///     }
/// }
///
/// let sent = Threads::new(2).run(|world| {
///     let metered = Metered(world, Cell::new(0));
///     all_reduce(&metered, &mut [1u8; 10_000], Reduce::Add)?;
///     Ok(metered.1.get())
/// })?;
/// assert!((10_000..10_200).contains(&sent[0]));
/// # Ok::<(), tensor_ops::Error>(())
/// ```
pub trait Communicator {
    /// Which of the ranks this is, from 0.
    fn rank(&self) -> usize;

    /// How many ranks there are.
    fn size(&self) -> usize;

    /// Sends the blob `outgoing[r]` to each rank `r`, and fills `incoming[r]` with the blob that it
    /// sends here. All ranks call it together, and it returns once this rank's blobs have arrived.
    ///
    /// A blob is a list of parts, which may be empty. Its sender and its receiver list parts of the same
    /// lengths, so rows go from where they are to where they are used. A rank's blob to itself has no
    /// parts.
    ///
    /// # Errors
    ///
    /// If a rank is gone or does not answer in time. It must not wait for ever. After an error the
    /// ranks are out of step, and later exchanges should fail too.
    fn all_to_all(
        &self,
        outgoing: &[Vec<&[u8]>],
        incoming: &mut [Vec<&mut [u8]>],
    ) -> io::Result<()>;
}

impl<C: Communicator + ?Sized> Communicator for &C {
    fn rank(&self) -> usize {
        (**self).rank()
    }

    fn size(&self) -> usize {
        (**self).size()
    }

    fn all_to_all(
        &self,
        outgoing: &[Vec<&[u8]>],
        incoming: &mut [Vec<&mut [u8]>],
    ) -> io::Result<()> {
        (**self).all_to_all(outgoing, incoming)
    }
}
