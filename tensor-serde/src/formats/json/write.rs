//! Rows as text.

use std::io::{BufWriter, Write};
use std::ops::Range;

use tensor_core::kernel::work::{self, first_where};
use tensor_core::kernel::{ensure, operation};
use tensor_core::{Backend, ErrorKind, Parallel, Result};

use super::print::{Printer, key, put};
use crate::data::{Entry, Lent, Saveable, Slab};
use crate::formats::sink::{Output, Sink, Written, nothing_written, only_one};
use crate::io::{IoResult, Outlet};

/// About how many values and lists a task prints. Their text stays in the cache until it is written.
const TASK_ITEMS: usize = 8 << 10;
/// The tasks in a wave, for each thread.
const TASKS_PER_THREAD: usize = 8;

/// Writes each row as one JSON value on a line of its own. Feature `json`.
///
/// A float has the fewest digits that give it back, and always a fraction or an exponent. JSON has
/// no `NaN`, `Infinity` or `-Infinity`, so these are written as Python writes and reads them.
///
/// ```
/// let mut text = Vec::new();
/// tensor_serde::write_json_lines(&mut text, tensor_serde::tensor![[1.0f32, 0.1], [2.5, 3.0]])?;
/// assert_eq!(text, b"[1.0,0.1]\n[2.5,3.0]\n");
/// # Ok::<(), tensor_serde::Error>(())
/// ```
///
/// # Errors
///
/// If `out` fails, or `rows` is a quantized table.
#[expect(clippy::disallowed_methods)]
pub fn write_json_lines(mut out: impl Write, rows: impl Saveable) -> Result<()> {
    operation("write_json_lines", || {
        let (backend, mut copy) = (Parallel::new(), None);
        let rows = rows.lend(&backend, &mut copy)?;
        ensure(!rows.entry.kind.is_quantized(), ErrorKind::Unsupported, || {
            format!("an {} table must be dequantized first", rows.entry.kind)
        })?;
        let out = BufWriter::new(&mut out as &mut dyn Write);
        Box::new(JsonSink::new(out, true)).sole(&backend, &rows)
    })
}

/// Writes each row of `columns`, which are dense or ragged, as an object on a line of its own.
pub(crate) fn write_json_objects(
    backend: &dyn Backend,
    out: &mut dyn Write,
    columns: &[(&str, &dyn Saveable)],
) -> Result<()> {
    let (mut spares, mut entries, mut rows) = (vec![None; columns.len()], Vec::new(), Vec::new());
    for ((name, column), spare) in columns.iter().zip(&mut spares) {
        let Lent { entry, shards } = column.lend(backend, spare)?.named(name);
        entries.push(entry);
        rows.extend(shards);
    }
    let mut sink = Box::new(JsonSink::new(BufWriter::new(out), true));
    sink.begin_as(&entries, true)?;
    sink.append(backend, &rows)?;
    sink.finish()
}

/// Where the text goes.
trait Target: Write {
    /// Itself, if a task may write to it.
    fn for_a_task(&mut self) -> Option<&mut (dyn Write + Send)>;
}

impl Target for Outlet {
    fn for_a_task(&mut self) -> Option<&mut (dyn Write + Send)> {
        Some(self)
    }
}

impl Target for BufWriter<&mut dyn Write> {
    fn for_a_task(&mut self) -> Option<&mut (dyn Write + Send)> {
        None
    }
}

enum Job<'a> {
    Write(&'a mut (dyn Write + Send), &'a [Vec<u8>]),
    Print(Range<usize>, &'a mut Vec<u8>),
}

fn write_texts(out: &mut dyn Write, texts: &[Vec<u8>]) -> Result<()> {
    texts.iter().try_for_each(|text| out.write_all(text)).cannot("write")
}

struct JsonSink<W> {
    out: W,
    lines: bool,
    shape: RowShape,
    /// `None` until the columns begin.
    rows: Option<usize>,
    /// What each task has printed, in this wave and in the one that is written meanwhile. They keep
    /// their memory.
    texts: [Vec<Vec<u8>>; 2],
}

/// What surrounds a row's values.
#[derive(Default)]
struct RowShape {
    /// Whether the rows are inside a list, as a document's are unless it is a scalar.
    listed: bool,
    /// The key of each column, with what precedes it. A lone column's rows are bare.
    keys: Vec<Vec<u8>>,
    is_text: Vec<bool>,
}

impl RowShape {
    /// Prints `rows`, which follow `earlier` ones of other batches.
    fn print(
        &self,
        out: &mut Vec<u8>,
        columns: &[Printer<'_>],
        rows: Range<usize>,
        earlier: usize,
    ) -> Result<()> {
        for row in rows {
            if self.listed {
                put(out, if earlier + row == 0 { b"\n" } else { b",\n" })?;
            }
            for (position, column) in columns.iter().enumerate() {
                put(out, self.keys.get(position).map_or(b"", |key| key))?;
                column.items(out, 0, row..row + 1)?;
            }
            put(out, if self.keys.is_empty() { b"" } else { b"}" })?;
            put(out, if self.listed { b"" } else { b"\n" })?;
        }
        Ok(())
    }
}

pub fn create(output: Output, lines: bool) -> impl Sink {
    JsonSink::new(output.file, lines)
}

impl<W: Write> JsonSink<W> {
    fn new(out: W, lines: bool) -> Self {
        Self { out, lines, shape: RowShape::default(), rows: None, texts: Default::default() }
    }

    fn begin_as(&mut self, columns: &[Entry], objects: bool) -> Result<()> {
        let before = std::iter::once(b'{').chain(std::iter::repeat(b','));
        let keys =
            before.zip(columns).filter(|_| objects).map(|(before, entry)| key(before, &entry.name));
        self.shape = RowShape {
            listed: !self.lines && !columns[0].scalar,
            keys: keys.collect::<Result<_>>()?,
            is_text: columns.iter().map(Entry::is_text).collect(),
        };
        self.rows = Some(0);
        self.out.write_all(if self.shape.listed { b"[" } else { b"" }).cannot("write")
    }
}

/// The rows of each task.
fn tasks<'a>(columns: &'a [Slab<'a>]) -> impl Iterator<Item = Range<usize>> {
    let (mut next, end) = (0, columns[0].rows());
    std::iter::from_fn(move || {
        let start = Some(next).filter(|&start| start < end)?;
        let items = |end| {
            columns.iter().map(|rows| rows.size(start..end) / rows.dtype.size()).sum::<usize>()
        };
        next = first_where(start + 1..end.min(start + TASK_ITEMS), |end| items(end) >= TASK_ITEMS);
        Some(start..next)
    })
}

impl<W: Target> Sink for JsonSink<W> {
    fn accept(&self, _: &[Entry], earlier: usize) -> Result<()> {
        only_one(earlier)
    }

    fn begin(&mut self, columns: &[Entry]) -> Result<()> {
        self.begin_as(columns, columns.len() > 1)
    }

    fn append(&mut self, backend: &dyn Backend, columns: &[Slab<'_>]) -> Result<()> {
        let Self { out, shape, texts: [texts, ready], .. } = self;
        let printers =
            columns.iter().zip(&shape.is_text).map(|(rows, &text)| Printer::new(rows, text));
        let (earlier, printers) = (self.rows.unwrap_or(0), Vec::from_iter(printers));
        let (mut tasks, mut waiting) = (tasks(columns).peekable(), 0);
        while let Some(first) = tasks.next() {
            let more = tasks.peek().map_or(0, |_| TASKS_PER_THREAD * backend.threads().get() - 1);
            let wave = Vec::from_iter([first].into_iter().chain(tasks.by_ref().take(more)));
            let due = &ready[..waiting];
            if out.for_a_task().is_none() {
                write_texts(out, due)?;
            }
            let write = out.for_a_task().filter(|_| waiting > 0).map(|out| Job::Write(out, due));
            let mut jobs = Vec::from_iter(write);
            waiting = wave.len();
            texts.resize(waiting.max(texts.len()), Vec::new());
            jobs.extend(
                wave.into_iter().zip(&mut *texts).map(|(rows, text)| Job::Print(rows, text)),
            );
            work::try_for_each(backend, jobs.into_iter(), |job| match job {
                Job::Write(out, ready) => write_texts(out, ready),
                Job::Print(rows, place) => {
                    // Taken out, since its length shares a cache line with those of other tasks.
                    let mut text = std::mem::take(place);
                    text.clear();
                    shape.print(&mut text, &printers, rows, earlier).map(|()| *place = text)
                }
            })?;
            std::mem::swap(texts, ready);
        }
        write_texts(out, &ready[..waiting])?;
        self.rows = Some(earlier + columns[0].rows());
        Ok(())
    }

    fn end(&mut self, _: &dyn Backend, _: &[Written]) -> Result<()> {
        self.out.write_all(if self.shape.listed { b"\n]\n" } else { b"" }).cannot("write")
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.rows.ok_or_else(nothing_written)?;
        self.out.flush().cannot("write")
    }
}
