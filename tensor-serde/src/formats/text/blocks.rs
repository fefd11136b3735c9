//! The second pass over a text, a block a task.

use std::sync::Arc;

use tensor_core::kernel::{lists, work};
use tensor_core::{Backend, Result};

use super::index::{BLOCK, Index, Stretch};
use crate::data::{Decoded, Joined, by_column, each_column, join_chunks};
use crate::formats::catalog::Catalog;
use crate::formats::source::{CHUNK_BYTES, Cursor, Pick, Request, Source, Span, by_range};
use crate::io::{Input, corrupt};

/// The blocks in a wave, for each thread. With fewer, threads would wait more for each other, and
/// with more, their rows would take more memory before they are moved to the result.
const BLOCKS_PER_THREAD: usize = 8;
/// Two bytes of text can make eight.
const CHUNK_TEXT: u64 = CHUNK_BYTES as u64 / 4;

/// A text after its first pass.
pub trait Blocks: Send + Sync {
    fn catalog(&self) -> &Catalog;

    /// Where an entry's rows are. Entries that share their text share this.
    fn index(&self, entry: usize) -> &Index;

    /// At most how many numbers, or bytes of strings, `pick` has in these rows and bytes of text.
    fn most_values(&self, pick: &Pick, rows: usize, bytes: u64) -> usize;

    /// One block's rows of columns that share their text, in the picked types.
    fn gather(&self, picks: &[Pick], stretch: &Stretch) -> Result<Vec<Decoded>>;

    /// The text, if all of it must be UTF-8.
    fn utf8(&self) -> Option<&Input<'static>>;

    /// As [`Source::has_fixed_nulls`], for any rows.
    fn has_fixed_nulls(&self, _entry: usize) -> bool {
        false
    }
}

pub struct Text(pub Box<dyn Blocks>);

impl Text {
    /// Columns that share their text, in one pass over it.
    fn read_together(
        &self,
        backend: &dyn Backend,
        picks: &[Pick],
        span: &Span,
    ) -> Result<Vec<Decoded>> {
        let mut stretches =
            lists::collect(self.0.index(picks[0].entry).stretches(span.rows.clone()))?;
        stretches.extend(stretches.is_empty().then(Stretch::default));
        let gather = |wave: &[Stretch]| {
            lists::try_collect(work::map(backend, wave.iter(), |stretch| {
                self.0.gather(picks, stretch)
            }))
        };
        let bytes = stretches.iter().map(|stretch| stretch.bytes).sum();
        if bytes <= 2 * CHUNK_TEXT {
            return join_chunks(backend, gather(&stretches)?);
        }
        let begin = |(no_rows, pick): (&Decoded, &Pick)| {
            let values = self.0.most_values(pick, span.rows.len(), bytes);
            Joined::like(no_rows, values.saturating_mul(pick.dtype.size()))
        };
        let mut columns = lists::try_collect(
            self.0.gather(picks, &Stretch::default())?.iter().zip(picks).map(begin),
        )?;
        for wave in stretches.chunks(BLOCKS_PER_THREAD * backend.threads().get()) {
            let parts = columns.iter_mut().zip(by_column(gather(wave)?)?);
            each_column(backend, usize::MAX, parts, |backend, (column, parts)| {
                column.extend(backend, parts)
            })?;
        }
        each_column(backend, usize::MAX, columns.into_iter(), |backend, column| {
            column.finish(backend)
        })
    }
}

impl Source for Text {
    fn catalog(&self) -> &Catalog {
        self.0.catalog()
    }

    fn read(
        &self,
        backend: &dyn Backend,
        Request { columns, span }: &Request,
    ) -> Result<Vec<Decoded>> {
        let mut all = Vec::new();
        for picks in
            columns.chunk_by(|a, b| std::ptr::eq(self.0.index(a.entry), self.0.index(b.entry)))
        {
            all.extend(self.read_together(backend, picks, span)?);
        }
        Ok(all)
    }

    fn cursor(self: Arc<Self>, request: Request) -> Result<Box<dyn Cursor>> {
        Ok(by_range(self.clone(), request, move |Request { columns, span }| {
            // A chunk is as long as its longest column allows.
            let end = |pick: &Pick| {
                let mut bytes = 0;
                let full = self.0.index(pick.entry).stretches(span.rows.clone()).find(|stretch| {
                    bytes += stretch.bytes;
                    bytes >= CHUNK_TEXT
                });
                full.map(|stretch| stretch.rows.end)
            };
            columns.iter().filter_map(end).min().unwrap_or(span.rows.end)
        }))
    }

    fn has_fixed_nulls(&self, entry: usize, _: std::ops::Range<usize>) -> Result<bool> {
        Ok(self.0.has_fixed_nulls(entry))
    }

    fn verify_others(&self, _: &dyn Backend) -> Result<()> {
        let Some(text) = self.0.utf8() else { return Ok(()) };
        let (mut offset, mut line) = (0, 1);
        while offset < text.len() {
            let block = text.head(offset, BLOCK as usize)?;
            let valid = str::from_utf8(block.as_slice()).map_or_else(|e| e.valid_up_to(), str::len);
            if valid == 0 {
                return Err(corrupt(format_args!("line {line} is not UTF-8")));
            }
            line += memchr::memchr_iter(b'\n', &block.as_slice()[..valid]).count();
            offset += valid as u64;
        }
        Ok(())
    }
}
