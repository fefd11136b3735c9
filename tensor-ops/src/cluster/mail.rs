//! The memory that a round sends from and receives into.

use std::io;

use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, Indices, Rows, RowsMut, Traffic, join_shapes, take_rows};
use tensor_core::{AnyTensor, Backend, Element, Error, ErrorKind, Result, Tensor};

use super::communicator::Communicator;

/// The bytes of an id or a count on the wire.
pub(super) const WORD: usize = size_of::<u64>();

/// Items of one size for, or from, each rank. They lie in rank order with no gaps, so what has arrived
/// is a tensor already.
pub(super) struct Bundle {
    bytes: Buffer<u8>,
    item: usize,
    /// Where each rank's items start, and where the last one's end.
    splits: Vec<usize>,
}

impl Bundle {
    /// Room for `counts` of items of `item` bytes. Other ranks choose the counts, so they may be absurd.
    pub(super) fn new(counts: &[usize], item: usize) -> Result<Self> {
        let overflow = || {
            Error::new(ErrorKind::OutOfMemory, format!("{counts:?} items of {item} bytes overflow"))
        };
        let mut splits = vec![0usize];
        for (rank, &count) in counts.iter().enumerate() {
            splits.push(splits[rank].checked_add(count).ok_or_else(overflow)?);
        }
        let bytes = Buffer::scratch(splits[counts.len()].checked_mul(item).ok_or_else(overflow)?)?;
        Ok(Self { bytes, item, splits })
    }

    pub(super) fn part(&self, rank: usize) -> &[u8] {
        &self.bytes[self.splits[rank] * self.item..self.splits[rank + 1] * self.item]
    }

    /// A part whose items are words.
    pub(super) fn words(&self, rank: usize) -> &[u64] {
        bytemuck::cast_slice(self.part(rank))
    }

    fn part_mut(&mut self, rank: usize) -> &mut [u8] {
        &mut self.bytes[self.splits[rank] * self.item..self.splits[rank + 1] * self.item]
    }

    pub(super) fn parts_mut(&mut self) -> impl Iterator<Item = &mut [u8]> {
        let (mut rest, item) = (&mut *self.bytes, self.item);
        self.splits.windows(2).map(move |ends| {
            rest.split_off_mut(..(ends[1] - ends[0]) * item).expect("the parts cover the bytes")
        })
    }

    /// The items as rows of this shape, without a copy. It fails on a `bool` that is neither 0 nor 1.
    pub(super) fn into_tensor<T: Element>(self, row_shape: &[usize]) -> Result<Tensor<T>> {
        let (len, count) = (self.bytes.len(), self.splits[self.splits.len() - 1]);
        let shape = join_shapes(&[&[count], row_shape]);
        AnyTensor::from_bytes(Tensor::from_buffer(self.bytes, &[len])?, T::DTYPE, shape)?.downcast()
    }
}

/// A bundle to send and one to receive. What a rank sends itself is written straight to the second.
pub(super) struct Mail {
    rank: usize,
    outgoing: Bundle,
    pub(super) incoming: Bundle,
}

impl Mail {
    /// For `rank`, which sends each rank so many items of `item` bytes, and receives so many.
    pub(super) fn new(
        rank: usize,
        sent: &[usize],
        received: &[usize],
        item: usize,
    ) -> Result<Self> {
        let mut sent = sent.to_vec();
        sent[rank] = 0;
        Ok(Self {
            rank,
            outgoing: Bundle::new(&sent, item)?,
            incoming: Bundle::new(received, item)?,
        })
    }

    /// Where to write the items for `rank`.
    pub(super) fn to(&mut self, rank: usize) -> &mut [u8] {
        if rank == self.rank { &mut self.incoming } else { &mut self.outgoing }.part_mut(rank)
    }

    /// [`to`](Self::to) for items that are words.
    pub(super) fn words_to(&mut self, rank: usize) -> &mut [u64] {
        bytemuck::cast_slice_mut(self.to(rank))
    }
}

/// Fills `out` with the `rows` that `ids` name, all of which exist.
pub(super) fn gather(backend: &dyn Backend, rows: Rows<'_, u8>, ids: Indices<'_>, out: &mut [u8]) {
    let width = rows.width();
    let traffic = Traffic::new(rows.count() * width, out.len(), out.len());
    let parts = Parts::even(backend, ids.len(), 2 * width + work::RANDOM_ACCESS);
    work::run(backend, &parts, RowsMut::new(out, ids.len(), width), |own, out| {
        assert!(take_rows(rows, ids.range(own), out, traffic), "the ids were checked");
    });
}

/// The blobs of one exchange, as a [`Communicator`] takes them.
pub(super) struct Blobs<'a> {
    rank: usize,
    outgoing: Vec<Vec<&'a [u8]>>,
    incoming: Vec<Vec<&'a mut [u8]>>,
    /// What this rank sends itself.
    own: Vec<(&'a [u8], &'a mut [u8])>,
}

impl<'a> Blobs<'a> {
    pub(super) fn new(rank: usize, size: usize) -> Self {
        let incoming = (0..size).map(|_| Vec::new()).collect();
        Self { rank, outgoing: vec![Vec::new(); size], incoming, own: Vec::new() }
    }

    /// Adds a part to each blob: `from(r)` goes to rank `r`, and what that sends fills the `r`-th of
    /// `into`.
    pub(super) fn with(
        mut self,
        from: impl Fn(usize) -> &'a [u8],
        into: impl Iterator<Item = &'a mut [u8]>,
    ) -> Self {
        for (peer, (from, into)) in (0..self.outgoing.len()).map(from).zip(into).enumerate() {
            if peer != self.rank {
                self.outgoing[peer].push(from);
                self.incoming[peer].push(into);
            } else if !from.is_empty() {
                self.own.push((from, into));
            }
        }
        self
    }

    pub(super) fn with_mail(self, mail: &'a mut Mail) -> Self {
        let Mail { outgoing, incoming, .. } = mail;
        let outgoing = &*outgoing;
        self.with(|rank| outgoing.part(rank), incoming.parts_mut())
    }

    pub(super) fn swap(mut self, world: &dyn Communicator) -> io::Result<()> {
        self.own.into_iter().for_each(|(from, into)| into.copy_from_slice(from));
        match self.outgoing.len() {
            1 => Ok(()),
            _ => world.all_to_all(&self.outgoing, &mut self.incoming),
        }
    }
}
