//! Where the rows are, so that any of them can be read without the ones before.

use std::ops::Range;

use tensor_core::Result;
use tensor_core::kernel::lists;

/// The text between two marks, which is one task's work. Less would make the index larger, and more
/// would leave a small file to one thread.
pub const BLOCK: u64 = 64 << 10;

/// Where a row starts.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub offset: u64,
    pub line: usize,
    pub row: usize,
}

/// Marks of the first row, of one in every [`BLOCK`], and of the end.
#[derive(Default)]
pub struct Index(Vec<Mark>);

/// Rows to read from one mark.
#[derive(Default)]
pub struct Stretch {
    pub from: Mark,
    pub rows: Range<usize>,
    /// The length of the text up to the next mark.
    pub bytes: u64,
}

impl Index {
    pub fn push(&mut self, mark: Mark) -> Result<()> {
        lists::push(&mut self.0, mark)
    }

    /// Keeps `mark` if it is the first, or a block after the last.
    #[inline]
    pub fn offer(&mut self, mark: Mark) -> Result<()> {
        let is_due = self.0.last().is_none_or(|last| mark.offset >= last.offset + BLOCK);
        if is_due { self.push(mark) } else { Ok(()) }
    }

    pub fn rows(&self) -> usize {
        self.0.last().map_or(0, |end| end.row)
    }

    /// The last mark at or before `offset`.
    pub fn mark_before(&self, offset: u64) -> Mark {
        self.0[self.0.partition_point(|mark| mark.offset <= offset).saturating_sub(1)]
    }

    pub fn stretches(&self, rows: Range<usize>) -> impl Iterator<Item = Stretch> + Clone {
        let first = self.0.partition_point(|mark| mark.row <= rows.start).saturating_sub(1);
        let stretches = self.0[first..].windows(2).map(move |marks| Stretch {
            from: marks[0],
            rows: marks[0].row.max(rows.start)..marks[1].row.min(rows.end),
            bytes: marks[1].offset - marks[0].offset,
        });
        let within = stretches.take_while(move |stretch| stretch.from.row < rows.end);
        within.filter(|stretch| !stretch.rows.is_empty())
    }
}

/// How many lines end in `text`, with LF, CRLF or CR.
pub fn lines(text: &[u8]) -> usize {
    let lone = memchr::memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n'));
    memchr::memchr_iter(b'\n', text).count() + lone.count()
}
