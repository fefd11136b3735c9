//! The processes of an MPI job.

use std::marker::PhantomData;
use std::time::{Duration, Instant};
use std::{fmt, io, mem, thread};

use mpi::Threading;
use mpi::environment::Universe;
use mpi::point_to_point::Status;
use mpi::request::{Request, Scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, CommunicatorCollectives, Destination, Equivalence, Source};
use tensor_ops::cluster::Communicator;
use tensor_ops::{Error, ErrorKind, Result};

use crate::messages;

/// Keeps our messages apart from any that the program sends itself.
const TAG: mpi::Tag = 0x7453;
const LONGEST_MESSAGE: usize = 1 << 30;

/// The processes that `mpirun` or `srun` started, as a [`Communicator`]. A program that was started
/// without either is a world of one rank.
///
/// It stays on the thread that made it. Dropping it waits for the other ranks to drop theirs, so do any
/// long work of a single rank after that.
///
/// An exchange cannot be called off, since MPI may still write to its buffers. So if a rank stalls, the
/// first that tires of waiting says so on standard error and ends the whole job. So does a panic.
pub struct World {
    /// Dropping it finalises MPI, which waits for all ranks without a time limit.
    universe: Option<Universe>,
    ranks: SimpleCommunicator,
    timeout: Duration,
    longest_message: usize,
    on_one_thread: PhantomData<*const ()>,
}

impl World {
    /// Starts MPI, and waits until all ranks have.
    ///
    /// # Errors
    ///
    /// If this process has started MPI before, or its MPI does not allow a process to have threads.
    pub fn init() -> Result<Self> {
        let refusal = |kind, why: &str| Error::new(kind, why).during("init");
        let (universe, threading) = mpi::initialize_with_threading(Threading::Funneled)
            .ok_or_else(|| {
                refusal(ErrorKind::InvalidArgument, "a process can start MPI only once")
            })?;
        if threading < Threading::Funneled {
            return Err(refusal(ErrorKind::Unsupported, "this MPI was built without threads"));
        }
        Ok(Self {
            ranks: universe.world(),
            universe: Some(universe),
            timeout: Duration::from_secs(600),
            longest_message: LONGEST_MESSAGE,
            on_one_thread: PhantomData,
        })
    }

    /// How long to wait for another rank before ending the job. It must cover the longest that one rank
    /// works between two calls, such as on its file of a checkpoint. The default is ten minutes.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sends at most so many `bytes` in one message, and longer data in pieces. All ranks must set the
    /// same. The default, and the most, is 1 GiB. It lets the tests send pieces, and is not part of
    /// the API.
    #[doc(hidden)]
    #[must_use]
    pub fn longest_message(mut self, bytes: usize) -> Self {
        self.longest_message = bytes.clamp(1, LONGEST_MESSAGE);
        self
    }

    /// Waits for a message to or from `peer`.
    fn finish<'a, S: Scope<'a>>(&self, peer: usize, mut request: Request<'a, [u8], S>) -> Status {
        let start = Instant::now();
        loop {
            match request.test() {
                Ok(status) => return status,
                Err(pending) => request = pending,
            }
            if start.elapsed() > self.timeout {
                self.abort(format_args!("rank {peer} did not answer within {:?}", self.timeout));
            }
            thread::yield_now();
        }
    }

    /// Waits for all ranks to be done, or says why they will not be.
    fn part_ways(&self) -> Result<(), String> {
        let (start, mut barrier) = (Instant::now(), self.ranks.immediate_barrier());
        let why = loop {
            match barrier.test() {
                Ok(_) => return Ok(()),
                Err(pending) => barrier = pending,
            }
            if let Some(message) = self.ranks.any_process().immediate_probe_with_tag(TAG) {
                break format!("it has left while rank {} is making a call", message.source_rank());
            }
            if start.elapsed() > self.timeout {
                break format!("the other ranks did not finish within {:?}", self.timeout);
            }
            thread::sleep(Duration::from_micros(100));
        };
        mem::forget(barrier);
        Err(why)
    }

    fn report(&self, why: impl fmt::Display) {
        // One write, so that the lines of several ranks do not mix.
        let line = format!("tensor-mpi: rank {} ends the job: {why}\n", self.rank());
        let _ = io::Write::write_all(&mut io::stderr(), line.as_bytes());
    }

    fn abort(&self, why: impl fmt::Display) -> ! {
        self.report(why);
        self.ranks.abort(1)
    }
}

impl Communicator for World {
    fn rank(&self) -> usize {
        self.ranks.rank() as usize
    }

    fn size(&self) -> usize {
        self.ranks.size() as usize
    }

    fn all_to_all(
        &self,
        outgoing: &[Vec<&[u8]>],
        incoming: &mut [Vec<&mut [u8]>],
    ) -> io::Result<()> {
        let (rank, size, most) = (self.rank(), self.size(), self.longest_message);
        if outgoing.len() != size || incoming.len() != size {
            let message = format!("there must be a blob to and from each of the {size} ranks");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let process = |peer: usize| self.ranks.process_at_rank(peer as mpi::Rank);
        let joined = Vec::from_iter(outgoing.iter().map(|parts| messages::join_small(parts)));
        let mut rooms =
            Vec::from_iter(incoming.iter().map(|parts| messages::room_for_small(parts)));
        mpi::request::scope(|scope| {
            let (mut receives, mut sends) = (Vec::new(), Vec::new());
            for (peer, (room, parts)) in rooms.iter_mut().zip(&mut *incoming).enumerate() {
                for place in messages::to_receive(room, parts, most) {
                    let due = place.len();
                    receives.push((
                        peer,
                        due,
                        process(peer).immediate_receive_into_with_tag(scope, place, TAG),
                    ));
                }
            }
            // Each starts with its neighbour, so that not all send to one rank at once.
            for peer in (rank..size).chain(0..rank) {
                for message in messages::to_send(&joined[peer], &outgoing[peer], most) {
                    sends.push((peer, process(peer).immediate_send_with_tag(scope, message, TAG)));
                }
            }
            for (peer, due, request) in receives {
                let len = self.finish(peer, request).count(u8::equivalent_datatype());
                if len as usize != due {
                    self.abort(format_args!("rank {peer} sent {len} bytes where {due} were due"));
                }
            }
            for (peer, request) in sends {
                self.finish(peer, request);
            }
        });
        rooms.iter().zip(incoming).for_each(|(room, parts)| messages::split_small(room, parts));
        Ok(())
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if thread::panicking() && self.size() > 1 {
            self.abort("it has panicked");
        }
        if let Err(why) = self.part_ways() {
            // The launcher ends a job whose process exits without finalising. An abort here would lose
            // the error that `main` may be about to return.
            self.report(why);
            mem::forget(self.universe.take());
        }
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("World");
        fields.field("rank", &self.rank()).field("size", &self.size());
        fields.field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
