//! Ranks as threads of one process.

use std::cell::RefCell;
use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;
use std::{io, panic, thread};

use tensor_core::kernel::{Buffer, ensure, operation};
use tensor_core::{Error, ErrorKind, Result};

use super::communicator::Communicator;

/// Runs a job with a thread for each rank. It needs nothing installed, and gives the bits that as many
/// processes give.
///
/// ```
/// use tensor_ops::cluster::Threads;
///
/// let places = Threads::new(3).run(|world| Ok((world.rank(), world.size())))?;
/// assert_eq!(places, [(0, 3), (1, 3), (2, 3)]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Threads {
    ranks: usize,
    timeout: Duration,
}

impl Threads {
    /// A job of so many ranks.
    pub fn new(ranks: usize) -> Self {
        Self { ranks, timeout: Duration::from_secs(600) }
    }

    /// How long a rank waits for another before its call fails. The default is ten minutes. A rank that
    /// has returned or panicked is not waited for.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Runs `job` on every rank, and gives the results in rank order once all have returned.
    ///
    /// # Errors
    ///
    /// The first error that a rank returns. Also if there are no ranks, or a thread cannot be started.
    ///
    /// # Panics
    ///
    /// If a rank does, after the others have returned.
    pub fn run<R: Send>(
        &self,
        job: impl Fn(&dyn Communicator) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        operation("threads", || {
            ensure(self.ranks > 0, ErrorKind::InvalidArgument, || "a job needs a rank".into())
        })?;
        // A rank's error is kept before its links close, and so before the errors that follow from that.
        let cause = OnceLock::new();
        let fail = |error| drop(cause.set(error));
        let results: Vec<_> = thread::scope(|scope| {
            let start = |world: Endpoint| {
                let thread = thread::Builder::new().name(format!("rank {}", world.rank));
                let (job, fail) = (&job, &fail);
                thread.spawn_scoped(scope, move || job(&world).map_err(fail).ok())
            };
            let refusal = |error: io::Error| {
                fail(
                    Error::new(ErrorKind::Io, format!("cannot start a rank: {error}"))
                        .caused_by(error),
                );
            };
            let started = self.connect().into_iter().map(start);
            let ranks: Vec<_> = started.map_while(|rank| rank.map_err(refusal).ok()).collect();
            ranks.into_iter().map(|rank| rank.join()).collect()
        });
        let resume = |payload| panic::resume_unwind(payload);
        let results = results.into_iter().filter_map(|result| result.unwrap_or_else(resume));
        let results = results.collect();
        cause.into_inner().map_or(Ok(results), Err)
    }

    fn connect(&self) -> Vec<Endpoint> {
        let mut links: Vec<Vec<Link>> = (0..self.ranks).map(|_| Vec::new()).collect();
        for a in 0..self.ranks {
            for b in 0..a {
                let ((to_a, from_b), (to_b, from_a)) = (channel(), channel());
                links[a].push(Link { peer: b, outbox: to_b, inbox: from_b });
                links[b].push(Link { peer: a, outbox: to_a, inbox: from_a });
            }
        }
        let endpoint =
            |(rank, links)| Endpoint { rank, job: self.clone(), links: Some(links).into() };
        links.into_iter().enumerate().map(endpoint).collect()
    }
}

struct Endpoint {
    rank: usize,
    job: Threads,
    /// Dropped by the first exchange that fails, which tells the other ranks.
    links: RefCell<Option<Vec<Link>>>,
}

impl Communicator for Endpoint {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.job.ranks
    }

    fn all_to_all(
        &self,
        outgoing: &[Vec<&[u8]>],
        incoming: &mut [Vec<&mut [u8]>],
    ) -> io::Result<()> {
        let broken = || io::Error::new(io::ErrorKind::NotConnected, "an earlier exchange failed");
        let links = self.links.take().ok_or_else(broken)?;
        for link in &links {
            link.send(&outgoing[link.peer])?;
        }
        for link in &links {
            link.receive(&mut incoming[link.peer], self.job.timeout)?;
        }
        self.links.replace(Some(links));
        Ok(())
    }
}

struct Link {
    peer: usize,
    outbox: Sender<Buffer<u8>>,
    inbox: Receiver<Buffer<u8>>,
}

impl Link {
    fn send(&self, parts: &[&[u8]]) -> io::Result<()> {
        let mut blob = Buffer::scratch(parts.iter().map(|part| part.len()).sum())?;
        let mut rest = &mut *blob;
        parts.iter().try_for_each(|part| io::Write::write_all(&mut rest, part))?;
        // That the peer is gone shows when its blob is due.
        let _ = self.outbox.send(blob);
        Ok(())
    }

    fn receive(&self, parts: &mut [&mut [u8]], timeout: Duration) -> io::Result<()> {
        let fault = |kind, what: &str| io::Error::new(kind, format!("rank {} {what}", self.peer));
        let blob = self.inbox.recv_timeout(timeout).map_err(|error| match error {
            RecvTimeoutError::Timeout => {
                fault(io::ErrorKind::TimedOut, &format!("did not answer within {timeout:?}"))
            }
            RecvTimeoutError::Disconnected => {
                fault(io::ErrorKind::ConnectionAborted, "has left the job")
            }
        })?;
        let (mut rest, due) = (&*blob, parts.iter().map(|part| part.len()).sum::<usize>());
        if rest.len() != due {
            let what = format!("sent {} bytes where {due} were due", rest.len());
            return Err(fault(io::ErrorKind::InvalidData, &what));
        }
        parts.iter_mut().try_for_each(|part| io::Read::read_exact(&mut rest, part))
    }
}
