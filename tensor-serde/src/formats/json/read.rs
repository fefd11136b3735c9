//! An open file.

use std::sync::Arc;

use tensor_core::{Backend, Result};

use super::field::Field;
use super::gather::Gathering;
use super::scanner::{Scanner, Token};
use super::survey::Survey;
use crate::data::{DEFAULT_NAME, Decoded, Entry, Standing};
use crate::formats::catalog::{Catalog, Unreadable};
use crate::formats::format::Format;
use crate::formats::hints::{Hints, Name};
use crate::formats::source::Pick;
use crate::formats::text::blocks::Blocks;
use crate::formats::text::builder::Builder;
use crate::formats::text::index::{Index, Mark, Stretch};
use crate::io::Input;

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
    /// Whether its rows are values of their own, and not a field of each.
    is_bare: bool,
    /// At most how many numbers, or bytes of strings, it has.
    values: usize,
    index: Arc<Index>,
}

/// A file of several values has a row in each. A lone list or object is a document that holds the
/// rows, unless the file's `name` says otherwise and it could be a line.
pub fn open(
    backend: &dyn Backend,
    text: Input<'static>,
    start: Mark,
    name: Name,
    hints: &Hints,
) -> Result<(Format, Box<dyn Blocks>)> {
    let mut scanner = Scanner::new(&text, start);
    let (start, mut survey) = (scanner.mark(0)?, Survey::default());
    let name = Name { one_line_is_a_row: name.one_line_is_a_row && hints.format.is_none(), ..name };
    let layout = layout_of(Scanner::new(&text, start), name)?;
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
    let own = survey.fields.iter().filter(|field| !field.is_nested);
    let any_lists = own.clone().any(|field| field.has_numbers() && has_lists(field));
    let is_rival = |field: &Field| match field.is_nested {
        true => field.has_numbers() && has_lists(field) && !any_lists,
        false => field.list_depth >= outer && field.has_numbers() && has_lists(field) == any_lists,
    };

    let (mut catalog, mut columns) = (Catalog::default(), Vec::new());
    let indexes = Vec::from_iter(indexes.into_iter().map(Arc::new)).into_iter().cycle();
    for ((field, values), index) in survey.fields.iter().zip(survey.numbers).zip(indexes) {
        let name = field.name.as_deref().unwrap_or(DEFAULT_NAME);
        match field.entry(name, index.rows(), outer) {
            Ok(entry) => {
                let unlisted = if is_rival(field) { Standing::Rival } else { Standing::Aside };
                let standing = if field.is_nested { unlisted } else { entry.standing };
                catalog.add(Entry { standing, ..entry });
                columns.push(Column { is_bare: field.name.is_none() || outer > 0, values, index });
            }
            Err(_) if field.is_only_objects() => {}
            Err(why) if is_rival(field) => catalog.add_other(Unreadable::rival(name, why)),
            Err(why) => catalog.add_other(Unreadable::aside(name, why)),
        }
    }
    let format = if layout == Layout::Lines { Format::JsonLines } else { Format::Json };
    Ok((format, Box::new(Json { text, layout, catalog, columns })))
}

fn layout_of(mut scanner: Scanner, name: Name) -> Result<Layout> {
    if scanner.peek()?.is_none() {
        return Ok(Layout::Lines);
    }
    let (line, first) = (scanner.line, scanner.token()?);
    let could_be_a_line = first != Token::List || scanner.peek()? != Some(b'{');
    if could_be_a_line && name.format == Some(Format::JsonLines) {
        return Ok(Layout::Lines);
    }
    scanner.skip_rest(first)?;
    let is_a_line = could_be_a_line && name.one_line_is_a_row && scanner.line == line;
    Ok(match (first, scanner.peek()?) {
        (Token::List, None) if !is_a_line => Layout::List,
        (Token::Object, None) if !is_a_line => Layout::Columns,
        _ => Layout::Lines,
    })
}

impl Blocks for Json {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn index(&self, entry: usize) -> &Index {
        &self.columns[entry].index
    }

    fn most_values(&self, pick: &Pick, rows: usize, bytes: u64) -> usize {
        let all = self.columns[pick.entry].values as u64;
        match pick.depth {
            _ if pick.is_text => all.min(bytes) as usize,
            0 => rows,
            // Each takes a digit and a comma.
            _ => all.min(bytes / 2 + 1) as usize,
        }
    }

    fn gather(&self, picks: &[Pick], stretch: &Stretch) -> Result<Vec<Decoded>> {
        let begin = |pick: &Pick| {
            let entry = &self.catalog.entries()[pick.entry];
            let most = self.most_values(pick, stretch.rows.len(), stretch.bytes);
            Ok((entry, Builder::new(*pick, entry.dtype, most)?))
        };
        let columns = picks.iter().map(begin).collect::<Result<_>>()?;
        let mut gathering = Gathering::new(columns, self.columns[picks[0].entry].is_bare);
        let mut scanner = Scanner::new(&self.text, stretch.from);
        for row in stretch.from.row..stretch.rows.end {
            if self.layout != Layout::Lines && row > stretch.from.row {
                scanner.take(b',', "`,`")?;
            }
            match row < stretch.rows.start {
                true => scanner.skip()?,
                false => gathering.row(&mut scanner, row)?,
            }
        }
        gathering.finish(stretch.rows.start)
    }

    fn utf8(&self) -> Option<&Input<'static>> {
        Some(&self.text)
    }
}
