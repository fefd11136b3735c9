//! One call that all ranks make together, and how they stay in step when it fails.
//!
//! A call is a series of rounds, and ends with an empty one. A round exchanges headers, and then its
//! blobs only if every header says that the same call is going well. So wherever a rank fails, the next
//! thing that the others wait for is a header, and it can tell them.

use std::fmt;

use farmhash2::fingerprint64;
use tensor_core::kernel::ensure;
use tensor_core::{Error, ErrorKind, Result};

use super::communicator::Communicator;
use super::header::{Header, MOST_TEXT, Words};
use super::mail::{Blobs, Bundle, Mail, WORD};

/// A number for, or from, each rank.
pub(super) type Counts = Vec<usize>;

pub(super) struct Collective<'a> {
    world: &'a dyn Communicator,
    pub(super) rank: usize,
    pub(super) size: usize,
    operation: &'static str,
    /// The operation, and all of its arguments that the ranks must agree on.
    call: String,
    fingerprint: u64,
    round: u64,
    /// Set by a failure that there is no telling the others: they know, or cannot be reached.
    is_over: bool,
}

/// Runs `body` as this rank's part in a call. It succeeds on all ranks or on none.
pub(super) fn collective<R>(
    world: &dyn Communicator,
    operation: &'static str,
    arguments: fmt::Arguments<'_>,
    body: impl FnOnce(&mut Collective<'_>) -> Result<R>,
) -> Result<R> {
    let mut all = Collective::new(world, operation, arguments)?;
    match body(&mut all) {
        Ok(result) => all.vote().map(|()| result),
        Err(error) => Err(all.fail(error)),
    }
}

impl<'a> Collective<'a> {
    fn new(
        world: &'a dyn Communicator,
        operation: &'static str,
        arguments: fmt::Arguments<'_>,
    ) -> Result<Self> {
        let (rank, size) = (world.rank(), world.size());
        let call = if size > 1 { format!("{operation} {arguments}") } else { String::new() };
        ensure(rank < size, ErrorKind::InvalidArgument, || {
            format!("{operation}: the communicator is rank {rank} of only {size}")
        })?;
        let fingerprint = fingerprint64(call.as_bytes());
        Ok(Self { world, rank, size, operation, call, fingerprint, round: 0, is_over: false })
    }

    /// Blobs with no parts yet.
    pub(super) fn blobs<'b>(&self) -> Blobs<'b> {
        Blobs::new(self.rank, self.size)
    }

    /// A round with nothing to send: it fails unless every rank has come this far.
    pub(super) fn vote(&mut self) -> Result<()> {
        self.announce(&vec![0; self.size]).map(drop)
    }

    /// A round that sends `blobs`, whose lengths all ranks know.
    pub(super) fn exchange(&mut self, blobs: Blobs<'_>) -> Result<()> {
        self.vote()?;
        self.transfer(blobs)
    }

    /// [`exchange`](Self::exchange) for some mail.
    pub(super) fn post<'m>(&mut self, mail: impl IntoIterator<Item = &'m mut Mail>) -> Result<()> {
        self.exchange(mail.into_iter().fold(self.blobs(), Blobs::with_mail))
    }

    /// A round that tells each rank its number of `counts`, and gives the number that each tells this one.
    pub(super) fn announce(&mut self, counts: &[usize]) -> Result<Counts> {
        let headers = self.swap_headers(None, self.call.len(), counts)?;
        if headers.iter().any(|header| header.failure.is_some() || header.call != headers[0].call) {
            return Err(self.explain(&headers, &self.call.clone()));
        }
        Ok(headers.iter().map(|header| header.count).collect())
    }

    /// [`announce`](Self::announce) for several lists in one round.
    pub(super) fn announce_all(&mut self, lists: &[&[usize]]) -> Result<Vec<Counts>> {
        if let [only] = lists {
            return Ok(vec![self.announce(only)?]);
        }
        let each = vec![lists.len(); self.size];
        let mut mail = Mail::new(self.rank, &each, &each, WORD)?;
        for rank in 0..self.size {
            let words = mail.words_to(rank).iter_mut();
            words.zip(lists).for_each(|(word, counts)| *word = counts[rank] as u64);
        }
        self.post([&mut mail])?;
        let count = |rank, n| usize::try_from(mail.incoming.words(rank)[n]).unwrap_or(usize::MAX);
        Ok((0..lists.len()).map(|n| (0..self.size).map(|rank| count(rank, n)).collect()).collect())
    }

    /// Tells the others of this rank's `error`, and gives the error that all of them return.
    #[cold]
    fn fail(&mut self, error: Error) -> Error {
        if self.is_over {
            return error;
        }
        let error = error.during(self.operation);
        if self.size == 1 {
            return error;
        }
        let text = error.to_string();
        let headers = self.swap_headers(Some(error.kind()), text.len(), &vec![0; self.size]);
        let Ok(headers) = headers else { return error };
        let shared = self.explain(&headers, &text);
        let is_first = headers[..self.rank].iter().all(|header| header.failure.is_none());
        if is_first { error.context(format_args!("rank {}", self.rank)) } else { shared }
    }

    fn swap_headers(
        &mut self,
        failure: Option<ErrorKind>,
        text: usize,
        counts: &[usize],
    ) -> Result<Vec<Header>> {
        self.round += 1;
        let (call, text) = (self.fingerprint.wrapping_add(self.round), text.min(MOST_TEXT));
        let header = |&count| Header { call, failure, text, count }.encode();
        let sent: Vec<Words> = counts.iter().map(header).collect();
        let mut received = sent.clone();
        let places = received.iter_mut().map(|words| words.as_flattened_mut());
        self.transfer(self.blobs().with(|rank| sent[rank].as_flattened(), places))?;

        let headers: Vec<_> = received.iter().map_while(Header::parse).collect();
        if headers.len() < self.size {
            let stranger = headers.len();
            let message = format!("rank {stranger} sent no header: is it of another release?");
            return Err(self.end(Error::new(ErrorKind::Corrupt, message)));
        }
        Ok(headers)
    }

    /// Swaps explanations, since `headers` say that the call cannot go on. Every rank has seen the same
    /// ones, and so arrives at the same error: that of the first rank that failed, if any did.
    #[cold]
    fn explain(&mut self, headers: &[Header], own: &str) -> Error {
        self.is_over = true;
        let lengths: Counts = headers.iter().map(|header| header.text).collect();
        let own = &own.as_bytes()[..lengths[self.rank]];
        let texts = Bundle::new(&lengths, 1).and_then(|mut texts| {
            self.transfer(self.blobs().with(|_| own, texts.parts_mut())).map(|()| texts)
        });
        let texts = match texts {
            Ok(texts) => texts,
            Err(error) => return self.end(error),
        };
        let text = |rank| String::from_utf8_lossy(texts.part(rank));
        if let Some((rank, kind)) = (0..).zip(headers).find_map(|(n, own)| Some((n, own.failure?)))
        {
            return Error::new(kind, text(rank)).context(format_args!("rank {rank}"));
        }
        let other = headers.iter().position(|header| header.call != headers[0].call).unwrap_or(0);
        let message = format!(
            "the ranks make different calls: rank 0 calls {}, but rank {other} calls {}",
            text(0),
            text(other)
        );
        Error::new(ErrorKind::InvalidArgument, message)
    }

    fn transfer(&mut self, blobs: Blobs<'_>) -> Result<()> {
        blobs.swap(self.world).map_err(|error| {
            self.end(Error::new(ErrorKind::Io, error.to_string()).caused_by(error))
        })
    }

    fn end(&mut self, error: Error) -> Error {
        self.is_over = true;
        error.during(self.operation)
    }
}
