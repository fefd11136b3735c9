//! Cutting and joining chunks of rows into batches.

use std::collections::VecDeque;

use tensor_core::kernel::lists;
use tensor_core::{Backend, Result};

use super::decoded::Decoded;
use super::flat::each_column;

/// Chunks, each the same rows of the same columns, that wait to be taken.
#[derive(Default)]
pub(crate) struct Queue {
    chunks: VecDeque<Vec<Decoded>>,
    /// How many rows of the first chunk have been taken.
    used: usize,
    rows: usize,
}

impl Queue {
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// How many rows can be taken without a copy.
    pub fn rows_in_one_piece(&self) -> usize {
        self.chunks.front().map_or(0, |chunk| chunk[0].rows() - self.used)
    }

    /// About how many bytes the waiting rows take.
    pub fn size(&self) -> usize {
        let mut sizes = self.chunks.iter().map(|chunk| size_of_chunk(chunk));
        let first = sizes.next().map_or(0, |size| {
            let rows = self.chunks[0][0].rows();
            (size as u128 * (rows - self.used) as u128 / rows as u128) as usize
        });
        first + sizes.sum::<usize>()
    }

    pub fn push(&mut self, chunk: Vec<Decoded>) {
        if chunk[0].rows() > 0 {
            self.rows += chunk[0].rows();
            self.chunks.push_back(chunk);
        }
    }

    /// The next `rows`, or as many as there are. They are copied only if they span chunks.
    pub fn take(&mut self, backend: &dyn Backend, rows: usize) -> Result<Option<Vec<Decoded>>> {
        let (mut missing, mut parts) = (rows.min(self.rows), Vec::new());
        self.rows -= missing;
        while missing > 0 {
            let (chunk, start) = (&self.chunks[0], self.used);
            let end = chunk[0].rows().min(start + missing);
            let part = lists::try_collect(chunk.iter().map(|column| column.slice(start..end)))?;
            lists::push(&mut parts, part)?;
            (missing, self.used) = (missing - (end - start), end);
            if end == chunk[0].rows() {
                self.chunks.pop_front();
                self.used = 0;
            }
        }
        (!parts.is_empty()).then(|| join_chunks(backend, parts)).transpose()
    }
}

pub(crate) fn size_of_chunk(chunk: &[Decoded]) -> usize {
    chunk.iter().map(|column| column.array.size()).sum()
}

/// For each column, its part of each of `chunks`, of which there is at least one.
pub(crate) fn by_column(chunks: Vec<Vec<Decoded>>) -> Result<Vec<Vec<Decoded>>> {
    let mut columns =
        lists::try_collect(chunks[0].iter().map(|_| lists::with_capacity(chunks.len())))?;
    for chunk in chunks {
        columns.iter_mut().zip(chunk).for_each(|(parts, part)| parts.push(part));
    }
    Ok(columns)
}

/// The rows of `chunks`, of which there is at least one.
pub(crate) fn join_chunks(
    backend: &dyn Backend,
    mut chunks: Vec<Vec<Decoded>>,
) -> Result<Vec<Decoded>> {
    if chunks.len() == 1 {
        return Ok(chunks.remove(0));
    }
    let size = chunks.iter().map(|chunk| size_of_chunk(chunk)).sum();
    each_column(backend, size, by_column(chunks)?.into_iter(), Decoded::concat)
}
