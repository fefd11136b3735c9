//! An open file.

use std::sync::Arc;

use tensor_core::kernel::{lists, work};
use tensor_core::{Backend, Result, Sequential, Tensor};

use super::field::Field;
use super::gather::{self, Gathered};
use super::index::{Index, Mark, Stretch};
use super::scanner::{Scanner, Token};
use super::survey::Survey;
use crate::data::{Array, DEFAULT_NAME, Flat, join_splits};
use crate::formats::catalog::{Catalog, Unreadable};
use crate::formats::format::Format;
use crate::formats::source::{CHUNK_BYTES, Cursor, Pick, Request, Source, Span, by_range};
use crate::io::Input;

/// The blocks in a wave, for each thread. With fewer, threads would wait more for each other, and
/// with more, their rows would take more memory before they are moved to the result.
const BLOCKS_PER_THREAD: usize = 8;

/// Where the rows are.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// `ROW ROW ...`
    Lines,
    /// `[ROW, ROW, ...]`
    List,
    /// `{"field": [ROW, ROW, ...], ...}`
    Columns,
}

struct Json {
    text: Input<'static>,
    layout: Layout,
    catalog: Catalog,
    /// One for each entry.
    columns: Vec<Column>,
}

struct Column {
    /// The field that it is in each row, or `None` if its rows are bare.
    field: Option<String>,
    numbers: usize,
    index: Arc<Index>,
}

impl Column {
    /// At most how many numbers it has in this much text, where each takes a digit and a comma.
    fn most_in(&self, bytes: u64) -> usize {
        (self.numbers as u64).min(bytes / 2 + 1) as usize
    }
}

/// A file of several values has a row in each. A lone list or object is a document that holds the
/// rows, unless the file's name says `lines` and it could be one.
pub fn open(
    backend: &dyn Backend,
    input: Input<'static>,
    lines: bool,
) -> Result<(Format, impl Source + use<>)> {
    let (text, offset) = super::text::utf8(input)?;
    let mut scanner = Scanner::new(&text, Mark { offset, line: 1, row: 0 });
    let (start, mut survey) = (scanner.mark(0)?, Survey::default());
    let layout = layout_of(Scanner::new(&text, start), lines)?;
    let indexes = match layout {
        Layout::Lines => vec![survey.lines(backend, &text, start)?],
        Layout::List => vec![survey.list(&mut scanner)?],
        Layout::Columns => survey.columns(&mut scanner)?,
    };
    if layout != Layout::Columns {
        survey.expect_bare_rows();
    }
    let outer = usize::from(layout == Layout::Columns);
    let has_lists = |field: &Field| field.list_depth > outer;
    let any_lists = survey.fields.iter().any(|field| field.has_numbers() && has_lists(field));
    let is_rival = |field: &Field| {
        field.list_depth >= outer && field.has_numbers() && has_lists(field) == any_lists
    };

    let (mut catalog, mut columns) = (Catalog::default(), Vec::new());
    let indexes = Vec::from_iter(indexes.into_iter().map(Arc::new)).into_iter().cycle();
    for ((field, numbers), index) in survey.fields.into_iter().zip(survey.numbers).zip(indexes) {
        let name = field.name.as_deref().unwrap_or(DEFAULT_NAME);
        match field.entry(name, index.rows(), outer) {
            Ok(entry) => {
                catalog.add(entry);
                columns.push(Column { field: field.name.filter(|_| outer == 0), numbers, index });
            }
            Err(why) if is_rival(&field) => catalog.add_other(Unreadable::rival(name, why)),
            Err(why) => catalog.add_other(Unreadable::aside(name, why)),
        }
    }
    let format = if layout == Layout::Lines { Format::JsonLines } else { Format::Json };
    Ok((format, Json { text, layout, catalog, columns }))
}

fn layout_of(mut scanner: Scanner, lines: bool) -> Result<Layout> {
    if scanner.peek()?.is_none() {
        return Ok(Layout::Lines);
    }
    let first = scanner.token()?;
    let lists_objects = first == Token::List && scanner.peek()? == Some(b'{');
    if lines && !lists_objects {
        return Ok(Layout::Lines);
    }
    scanner.skip_rest(first)?;
    Ok(match (first, scanner.peek()?) {
        (Token::List, None) => Layout::List,
        (Token::Object, None) => Layout::Columns,
        _ => Layout::Lines,
    })
}

impl Json {
    /// One block's rows of columns that share their text.
    fn gather(&self, picks: &[Pick], span: &Span, stretch: &Stretch) -> Result<Vec<Array>> {
        let begin = |pick: &Pick| {
            let (column, entry) = (&self.columns[pick.entry], &self.catalog.entries()[pick.entry]);
            Gathered::new(entry, column.field.as_deref(), span.nulls, column.most_in(stretch.bytes))
        };
        let mut columns = picks.iter().map(begin).collect::<Result<Vec<_>>>()?;
        let mut scanner = Scanner::new(&self.text, stretch.from);
        for row in stretch.from.row..stretch.rows.end {
            if self.layout != Layout::Lines && row > stretch.from.row {
                scanner.take(b',', "`,`")?;
            }
            match row < stretch.rows.start {
                true => scanner.skip()?,
                false => gather::row(&mut columns, &mut scanner, row)?,
            }
        }
        let finish = |(column, pick): (Gathered<'_>, &Pick)| {
            column.finish()?.convert(&Sequential, pick.dtype, stretch.rows.start)
        };
        columns.into_iter().zip(picks).map(finish).collect()
    }

    /// Columns that share their text, in one pass over it.
    fn read_together(
        &self,
        backend: &dyn Backend,
        picks: &[Pick],
        span: &Span,
    ) -> Result<Vec<Array>> {
        let stretches = self.columns[picks[0].entry].index.stretches(span.rows.clone());
        let stretches = lists::collect(stretches)?;
        let bytes = stretches.iter().map(|stretch| stretch.bytes).sum();
        let begin = |pick: &Pick| {
            let room = self.columns[pick.entry].most_in(bytes).saturating_mul(pick.dtype.size());
            let no_rows = vec![Tensor::from(vec![0])];
            Ok((
                Flat::with_room(room)?,
                0,
                vec![no_rows; self.catalog.entries()[pick.entry].ragged_rank],
            ))
        };
        let mut columns = picks.iter().map(begin).collect::<Result<Vec<_>>>()?;
        let threads = if stretches.len() > 1 { backend.threads().get() } else { 1 };
        for wave in stretches.chunks(BLOCKS_PER_THREAD * threads) {
            let blocks =
                work::map(backend, wave.iter(), |stretch| self.gather(picks, span, stretch));
            let mut blocks = blocks
                .into_iter()
                .map(|block| block.map(Vec::into_iter))
                .collect::<Result<Vec<_>>>()?;
            for (flat, items, levels) in &mut columns {
                let mut values = Vec::new();
                for rows in blocks.iter_mut().filter_map(Iterator::next) {
                    levels
                        .iter_mut()
                        .zip(rows.levels)
                        .try_for_each(|(all, level)| lists::push(all, level))?;
                    *items += rows.values.shape()[0];
                    values.push(rows.values);
                }
                flat.append(backend, values)?;
            }
        }
        let finish = |((flat, items, levels), pick): ((Flat, usize, Vec<Vec<_>>), &Pick)| {
            let levels = levels.into_iter().map(|parts| join_splits(backend, parts.into_iter()));
            Ok(Array {
                values: flat.finish(pick.dtype, &[items])?,
                levels: levels.collect::<Result<_>>()?,
            })
        };
        columns.into_iter().zip(picks).map(finish).collect()
    }
}

impl Source for Json {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn read(
        &self,
        backend: &dyn Backend,
        Request { columns, span }: &Request,
    ) -> Result<Vec<Array>> {
        let mut arrays = Vec::new();
        for picks in columns.chunk_by(|_, _| self.layout != Layout::Columns) {
            arrays.extend(self.read_together(backend, picks, span)?);
        }
        Ok(arrays)
    }

    fn cursor(self: Arc<Self>, request: Request) -> Result<Box<dyn Cursor>> {
        Ok(by_range(self.clone(), request, move |Request { columns, span }| {
            // Two bytes of text can make eight, and a chunk is as long as its longest column allows.
            let end = |pick: &Pick| {
                let (mut bytes, index) = (0, &self.columns[pick.entry].index);
                let full = index.stretches(span.rows.clone()).find(|stretch| {
                    bytes += 4 * stretch.bytes;
                    bytes >= CHUNK_BYTES as u64
                });
                full.map(|stretch| stretch.rows.end)
            };
            columns.iter().filter_map(end).min().unwrap_or(span.rows.end)
        }))
    }
}
