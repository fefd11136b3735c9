//! Finding the rows in a file.

use tensor_core::Result;

use super::gather::Gathered;
use super::scanner::{Scanner, Token};
use super::survey::{Field, Survey};
use crate::data::DEFAULT_NAME;
use crate::formats::format::Format;
use crate::formats::source::{CHUNK_BYTES, Catalog, Chunks, Request, Source, Unreadable};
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
    input: Input<'static>,
    layout: Layout,
    catalog: Catalog,
    /// For each entry, its field, or `None` for bare rows.
    fields: Vec<Option<String>>,
}

/// A file of several values has a row in each. A lone list or object is a document that holds the
/// rows, unless the file's name says `lines` and it could be one.
pub fn open(input: Input<'static>, lines: bool) -> Result<(Format, impl Source)> {
    let layout = layout_of(&input, lines)?;
    let (mut scanner, mut survey) = (Scanner::new(&input)?, Survey::default());
    if layout == Layout::List {
        scanner.token()?;
    }
    while if layout == Layout::List { scanner.next_item()? } else { scanner.peek()?.is_some() } {
        survey.row(&mut scanner)?;
    }
    if survey.fields.is_empty() && layout != Layout::Columns {
        survey.fields.push(Field::default());
    }
    let (mut catalog, mut fields) = (Catalog::default(), Vec::new());
    let has_lists = |field: &Field| field.list_depth > usize::from(layout == Layout::Columns);
    let any_lists = survey.fields.iter().any(|field| field.has_numbers() && has_lists(field));
    let is_rival = |field: &Field| {
        let has_rows = layout != Layout::Columns || field.list_depth > 0;
        has_rows && field.has_numbers() && has_lists(field) == any_lists
    };
    for field in survey.fields {
        let name = field.name.as_deref().unwrap_or(DEFAULT_NAME);
        let entry = match layout {
            Layout::Columns => field.entry(name, field.items, 1),
            _ => field.entry(name, survey.rows, 0),
        };
        match entry {
            Ok(entry) => {
                catalog.entries.push(entry);
                fields.push(field.name);
            }
            Err(why) if is_rival(&field) => catalog.others.push(Unreadable::rival(name, why)),
            Err(why) => catalog.others.push(Unreadable::aside(name, why)),
        }
    }
    let format = if layout == Layout::Lines { Format::JsonLines } else { Format::Json };
    Ok((format, Json { input, layout, catalog, fields }))
}

fn layout_of(input: &Input<'static>, lines: bool) -> Result<Layout> {
    let mut scanner = Scanner::new(input)?;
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
    /// A scanner that is about to read the first row of `field`.
    fn scanner_at_rows(&self, field: Option<&str>) -> Result<Scanner> {
        let mut scanner = Scanner::new(&self.input)?;
        let open = |scanner: &mut Scanner, due| match scanner.token()? {
            token if token == due => Ok(()),
            _ => Err(scanner.fault("the file changed while it was being read")),
        };
        if self.layout == Layout::Columns {
            open(&mut scanner, Token::Object)?;
            while scanner.next_key()?.is_some_and(|key| Some(&*key) != field) {
                scanner.skip()?;
            }
        }
        if self.layout != Layout::Lines {
            open(&mut scanner, Token::List)?;
        }
        Ok(scanner)
    }
}

impl Source for Json {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn chunks<'a>(&'a self, Request { entry, rows, nulls, .. }: Request<'a>) -> Result<Chunks<'a>> {
        let (field, entry) = (self.fields[entry].as_deref(), &self.catalog.entries[entry]);
        let mut scanner = self.scanner_at_rows(field)?;
        let mut chunk = move |row: &mut usize| {
            let mut gathered = Gathered::new(entry, nulls);
            while *row < rows.end && gathered.bytes() < CHUNK_BYTES {
                if self.layout != Layout::Lines && !scanner.next_item()? {
                    return Err(scanner.fault("the file changed while it was being read"));
                }
                if *row < rows.start {
                    scanner.skip()?
                } else {
                    gathered.row(&mut scanner, field, *row)?
                }
                *row += 1;
            }
            gathered.finish()
        };
        let mut next = Some(0);
        Ok(Box::new(std::iter::from_fn(move || {
            let mut row = next?;
            let gathered = chunk(&mut row);
            next = (gathered.is_ok() && row < rows.end).then_some(row);
            Some(gathered)
        })))
    }
}
