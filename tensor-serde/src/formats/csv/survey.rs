//! The first pass: what each column holds, and where the rows start.

use tensor_core::kernel::{lists, work};
use tensor_core::{Backend, Error, Result};

use super::cells::{Cells, End, breaks};
use super::dialect::Dialect;
use super::seen::Seen;
use crate::formats::text::index::{BLOCK, Index, Mark, lines};
use crate::io::{Input, corrupt};

/// Far longer than any row that a program writes. It also stops a quote that is never closed.
const MAX_ROW_BYTES: u64 = 256 << 20;
/// How far past a block its last row is first looked for.
const SLACK: u64 = 4 << 10;
/// The blocks in a wave, for each thread.
const BLOCKS_PER_THREAD: usize = 32;

pub struct Survey<'a> {
    pub text: &'a Input<'static>,
    pub dialect: Dialect,
    pub columns: Vec<Seen>,
}

/// What the rows that start in one block showed.
struct Block {
    from: u64,
    to: u64,
    lines: usize,
    rows: usize,
    columns: Vec<Seen>,
}

impl Survey<'_> {
    /// Takes in the rows from `at` to the end of the text.
    ///
    /// A cell may span lines, so a task can only guess that its block's first line starts a row. The
    /// guess holds if the block before ends there. Any other block, and any with a fault, is surveyed
    /// again in its turn. So threads change no result and no message.
    pub fn run(&mut self, backend: &dyn Backend, mut at: Mark) -> Result<Index> {
        let (mut index, threads) = (Index::default(), backend.threads().get());
        index.push(at)?;
        while at.offset < self.text.len() {
            let (start, left) = (at.offset, (self.text.len() - at.offset).div_ceil(BLOCK));
            let wave = left.min((BLOCKS_PER_THREAD * threads) as u64) as usize;
            let starts = (0..wave).map(|n| start + n as u64 * BLOCK);
            let guessed = starts.clone().take(if threads > 1 && wave > 1 { wave } else { 0 });
            let mut guesses =
                work::map(backend, guessed, |from| self.guess(from, from == start)).into_iter();
            for end in starts.map(|start| start + BLOCK) {
                let block = match guesses.next().flatten() {
                    _ if at.offset >= end.min(self.text.len()) => continue,
                    Some(guess) if guess.from == at.offset => guess,
                    _ => self.block(at, end, MAX_ROW_BYTES)?,
                };
                self.columns.iter_mut().zip(block.columns).for_each(|(all, own)| all.merge(own));
                at = Mark {
                    offset: block.to,
                    line: at.line + block.lines,
                    row: at.row + block.rows,
                };
                index.push(at)?;
            }
        }
        Ok(index)
    }

    fn guess(&self, start: u64, starts_a_row: bool) -> Option<Block> {
        let after_a_break = |len: u64| {
            let head = self.text.head(start - 1, len as usize).ok()?;
            let line_end = memchr::memchr2(b'\n', b'\r', head.as_slice())?;
            Some(start - 1 + (line_end + breaks(&head.as_slice()[line_end..])) as u64)
        };
        let offset = if starts_a_row {
            start
        } else {
            after_a_break(SLACK).or_else(|| after_a_break(BLOCK))?
        };
        let from = Some(Mark { offset, ..Mark::default() })
            .filter(|_| offset < (start + BLOCK).min(self.text.len()))?;
        self.block(from, start + BLOCK, 16 * BLOCK).ok()
    }

    /// Surveys the rows that start between `from` and the offset `end`.
    fn block(&self, from: Mark, end: u64, most_row_bytes: u64) -> Result<Block> {
        let (wanted, mut slack) = (end - from.offset, SLACK);
        let (cells, len) = loop {
            let window = from.offset..self.text.len().min(end + slack);
            let cells = Cells::read(self.text, window, wanted as usize, &self.dialect)?;
            let fault = |offset: usize, why: &str| at_line(from, &cells, offset, why);
            if let Some(row) =
                cells.rows.iter().find(|row| row.width as usize != self.columns.len())
            {
                let (start, due) = (cells.cell(*row, 0), self.columns.len());
                let plural = if row.width == 1 { "" } else { "s" };
                let why = format!(
                    "the row that starts with {start} has {} cell{plural}, but the first has {due}",
                    row.width
                );
                return Err(fault(row.offset as usize, &why));
            }
            match cells.end {
                End::Next(len) => break (cells, len),
                End::Cut(_) if slack < most_row_bytes => slack *= 16,
                End::Cut(row) => {
                    return Err(fault(
                        row,
                        &format!(
                            "a row is longer than the limit of {MAX_ROW_BYTES} bytes, or {QUOTE}"
                        ),
                    ));
                }
                End::Quote(row) => return Err(fault(row, QUOTE)),
            }
        };
        let offset_of = |row: usize| from.offset + u64::from(cells.rows[row].offset);
        let columns = self.columns.iter().enumerate().map(|(column, so_far)| {
            so_far.next(cells.column(&cells.rows, column), &self.dialect, offset_of)
        });
        let (columns, lines) = (lists::collect(columns)?, lines(&cells.raw()[..len]));
        Ok(Block {
            from: from.offset,
            to: from.offset + len as u64,
            lines,
            rows: cells.rows.len(),
            columns,
        })
    }
}

const QUOTE: &str = "a cell starts with a quote and does not end with one; if quotes are part of the \
                     text, use `Open::quotes(false)`";

fn at_line(from: Mark, cells: &Cells, offset: usize, why: &str) -> Error {
    corrupt(format_args!("line {}: {why}", from.line + lines(&cells.raw()[..offset])))
}
