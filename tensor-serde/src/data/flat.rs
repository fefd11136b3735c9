//! Filling one result from pieces, on all of a backend's threads.

use tensor_core::kernel::{Buffer, lists, work};
use tensor_core::{AnyTensor, Backend, DType, Result, Sequential, Tensor};

use crate::io::corrupt;

/// A byte of a result is read, written, and usually decoded or checked on the way.
const BYTE_COST: usize = 3;

/// `backend`, unless so few bytes are not worth waking a thread for.
pub(crate) fn worth(backend: &dyn Backend, bytes: usize) -> &dyn Backend {
    let threads = work::useful_threads(backend, bytes.saturating_mul(BYTE_COST));
    if threads > 1 { backend } else { &Sequential }
}

/// Does `job` for each of `columns`, which have about `bytes` in all. Each is a task, and unless there
/// are many, may share its own work too. The first to fail is reported.
pub(crate) fn each_column<C: Send, R: Send>(
    backend: &dyn Backend,
    bytes: usize,
    columns: impl ExactSizeIterator<Item = C>,
    job: impl Fn(&dyn Backend, C) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    /// With fewer, one long column would leave the other threads idle.
    const COLUMNS_PER_THREAD: usize = 4;
    if columns.len() == 1 {
        return columns.map(|column| job(backend, column)).collect();
    }
    let are_few = columns.len() < COLUMNS_PER_THREAD * backend.threads().get();
    let inner = if are_few { backend } else { &Sequential };
    work::map(worth(backend, bytes), columns, |column| job(inner, column)).into_iter().collect()
}

/// Gives each piece as many of `out`'s elements as it asks for, one after another, and has `fill`
/// write them. Returns how many that was.
pub(crate) fn fill_in_order<T: Send, P: Send>(
    backend: &dyn Backend,
    out: &mut [T],
    pieces: impl IntoIterator<Item = (usize, P)>,
    fill: impl Fn(P, &mut [T]) -> Result<()> + Sync,
) -> Result<usize> {
    let (room, mut rest) = (out.len(), out);
    let placed = lists::try_collect(pieces.into_iter().map(|(len, piece)| {
        let own = rest.split_off_mut(..len);
        Ok((piece, own.ok_or_else(|| corrupt("the file holds more values than it said"))?))
    }))?;
    let filled = room - rest.len();
    let backend = worth(backend, filled * size_of::<T>());
    work::try_for_each(backend, placed.into_iter(), |(piece, own)| fill(piece, own))?;
    Ok(filled)
}

/// Flat values that arrive in pieces, up to a size that is known beforehand.
pub(crate) struct Flat {
    bytes: Buffer<u8>,
    filled: usize,
}

impl Flat {
    pub fn with_room(bytes: usize) -> Result<Self> {
        Ok(Self { bytes: Buffer::scratch(bytes)?, filled: 0 })
    }

    /// Adds pieces of the given sizes in bytes, which `fill` must write in full.
    pub fn extend<P: Send>(
        &mut self,
        backend: &dyn Backend,
        pieces: impl IntoIterator<Item = (usize, P)>,
        fill: impl Fn(P, &mut [u8]) -> Result<()> + Sync,
    ) -> Result<()> {
        self.filled += fill_in_order(backend, &mut self.bytes[self.filled..], pieces, fill)?;
        Ok(())
    }

    /// Adds `parts`. Each is freed once it is copied, so the peak stays near the result's size.
    pub fn append(
        &mut self,
        backend: &dyn Backend,
        parts: impl IntoIterator<Item = AnyTensor>,
    ) -> Result<()> {
        let sized = parts.into_iter().map(|part| (part.as_bytes().len(), part));
        self.extend(backend, sized, |part, out| {
            out.copy_from_slice(part.as_bytes());
            Ok(())
        })
    }

    /// The values, in memory of their own size if they left more than an eighth of the room unused.
    pub fn finish(mut self, dtype: DType, shape: &[usize]) -> Result<AnyTensor> {
        let roomy = self.bytes.len() - self.filled > self.filled / 8;
        self.bytes.truncate(self.filled);
        let bytes = if roomy { Buffer::copy_of(&self.bytes)? } else { self.bytes };
        AnyTensor::from_bytes(Tensor::from_buffer(bytes, &[self.filled])?, dtype, shape)
    }
}
