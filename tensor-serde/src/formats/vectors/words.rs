//! Words and their vectors, as GloVe, word2vec and fastText write them.
//!
//! A row is a key, a space, and numbers: as text up to the line's end, or as `f32`. All but GloVe
//! start with a line of two counts, of the rows and of the numbers in each.

use std::ops::Range;

use tensor_core::kernel::{ensure, lists};
use tensor_core::{DType, ErrorKind, Result, Sequential};

use crate::data::{Array, Decoded, Entry};
use crate::formats::catalog::Catalog;
use crate::formats::format::{Format, is_printable};
use crate::formats::source::Pick;
use crate::formats::text::blocks::Blocks;
use crate::formats::text::builder::{Builder, CHANGED};
use crate::formats::text::index::{BLOCK, Index, Mark, Stretch, lines};
use crate::io::{Input, corrupt};

/// Far longer than a row of any model.
const MAX_ROW_BYTES: usize = 16 << 20;
/// How much text, and how many of its lines, show whether it has word vectors.
const SAMPLE_BYTES: usize = 256 << 10;
const SAMPLE_LINES: usize = 20;

struct Words {
    text: Input<'static>,
    layout: Layout,
    index: Index,
    /// The keys, and then the vectors.
    catalog: Catalog,
}

#[derive(Clone, Copy)]
struct Layout {
    width: usize,
    is_binary: bool,
}

/// Opens the text from `start` on, unless it has no word vectors and was not `said` to.
pub fn open(
    text: &Input<'static>,
    start: Mark,
    said: Option<Format>,
) -> Result<Option<(Format, Box<dyn Blocks>)>> {
    let head = text.head(start.offset, SAMPLE_BYTES)?;
    let head = head.as_slice();
    let counts = counts(head);
    let skipped = counts.map_or(0, |(len, ..)| len);
    let is_all = head.len() < SAMPLE_BYTES;
    let Some(layout) = recognize(&head[skipped..], is_all, counts.map(|(_, _, width)| width), said)
    else {
        return Ok(None);
    };
    let first =
        Mark { offset: start.offset + skipped as u64, line: 1 + usize::from(skipped > 0), row: 0 };
    let index = layout.index(text, first)?;
    let (rows, due) = (index.rows(), counts.map(|(_, rows, _)| rows));
    ensure(due.is_none_or(|due| due == rows), ErrorKind::Corrupt, || {
        format!(
            "the first line counts {} vectors, but {rows} follow: the file is truncated or damaged",
            due.unwrap_or(0)
        )
    })?;
    let mut catalog = Catalog::default();
    catalog.add(Entry::strings("keys", &[rows], 0));
    catalog.add(Entry::new("vectors", DType::F32, &[rows, layout.width], 0));
    let format = if layout.is_binary { Format::BinaryWordVectors } else { Format::WordVectors };
    Ok(Some((format, Box::new(Words { text: text.clone(), layout, index, catalog }))))
}

/// The length of a first line of two counts, and those.
fn counts(head: &[u8]) -> Option<(usize, usize, usize)> {
    let end = memchr::memchr2(b'\n', b'\r', head)?;
    let len = end + if head[end..].starts_with(b"\r\n") { 2 } else { 1 };
    let (rows, width) = str::from_utf8(&head[..len]).ok()?.trim().split_once(' ')?;
    Some((
        len,
        rows.parse().ok()?,
        width.parse().ok().filter(|width| (1..MAX_ROW_BYTES / 4).contains(width))?,
    ))
}

fn number(text: &[u8]) -> Option<f64> {
    str::from_utf8(text).ok()?.parse().ok()
}

fn recognize(
    head: &[u8],
    is_all: bool,
    counted: Option<usize>,
    said: Option<Format>,
) -> Option<Layout> {
    let whole =
        if is_all { head } else { &head[..memchr::memrchr2(b'\n', b'\r', head).unwrap_or(0)] };
    let lines = whole.split(is_break).map(<[u8]>::trim_ascii_end);
    let mut lines = lines.filter(|line| !line.is_empty()).take(SAMPLE_LINES);
    let spaces = |line: &[u8]| memchr::memchr_iter(b' ', line).count();
    let width = counted.or(lines.clone().next().map(spaces)).filter(|&width| width > 0)?;
    let [text, binary] = [false, true].map(|is_binary| Layout { width, is_binary });
    if let Some(said) = said {
        return [(Format::WordVectors, text), (Format::BinaryWordVectors, binary)]
            .into_iter()
            .find_map(|(format, layout)| (format == said).then_some(layout));
    }
    if !is_printable(&head[..head.len().min(8 * width + 64)]) {
        return counted.map(|_| binary).filter(|_| !head.is_empty());
    }
    // Without the counts it could be a matrix, or words and how often they occur.
    let (mut has_words, mut has_fractions) = (false, false);
    let fits = lines.by_ref().take(2).all(|line| {
        text.parts(line).is_some_and(|(key, numbers)| {
            has_words |= number(key).is_none();
            has_fractions |= numbers.contains(&b'.');
            let is_key = !key.contains(&b'\t') && !key.is_empty();
            is_key && numbers.split(|&byte| byte == b' ').all(|text| number(text).is_some())
        })
    });
    has_words |= lines.any(|line| text.parts(line).is_some_and(|(key, _)| number(key).is_none()));
    (fits && has_fractions && (counted.is_some() || has_words && width > 1)).then_some(text)
}

impl Layout {
    /// The next whole row in `text` from `at` on. The last line of all needs no end.
    fn next_row(self, text: &[u8], at: usize, is_all: bool) -> Option<Range<usize>> {
        let is_gap = |byte: &u8| *byte == b'\n' || !self.is_binary && byte.is_ascii_whitespace();
        let start = at + text[at..].iter().position(|byte| !is_gap(byte))?;
        let len = match self.is_binary {
            true => memchr::memchr(b' ', &text[start..])? + 1 + 4 * self.width,
            false => memchr::memchr2(b'\n', b'\r', &text[start..])
                .or(is_all.then_some(text.len() - start))?,
        };
        // A key may start with white space of its own.
        let own = text[at..start].iter().rev().take_while(|byte| !is_break(byte)).count();
        (start + len <= text.len()).then_some(start - own..start + len)
    }

    /// A row's key and its numbers. In text, the key is all that precedes the last `width` words.
    fn parts(self, row: &[u8]) -> Option<(&[u8], &[u8])> {
        let row = if self.is_binary { row } else { row.trim_ascii_end() };
        let space = match self.is_binary {
            true => row.len() - 4 * self.width - 1,
            false => memchr::memrchr_iter(b' ', row).nth(self.width - 1)?,
        };
        let (key, numbers) = (&row[..space], &row[space + 1..]);
        let last_word = memchr::memrchr(b' ', key).map(|space| &key[space + 1..]);
        let has_more = last_word.is_some_and(|word| word.contains(&b'.') && number(word).is_some());
        (!has_more).then_some((key, numbers))
    }

    fn index(self, text: &Input<'_>, mut at: Mark) -> Result<Index> {
        let (mut index, mut len) = (Index::default(), BLOCK as usize);
        index.push(at)?;
        while at.offset < text.len() {
            let block = text.head(at.offset, len)?;
            let (block, is_all) = (block.as_slice(), at.offset + len as u64 >= text.len());
            let (mut end, first_row) = (0, at.row);
            while let Some(row) = self.next_row(block, end, is_all) {
                // Each number takes a digit and a space, which bounds what is allocated for a row.
                ensure(row.len() >= 2 * self.width, ErrorKind::Corrupt, || {
                    not_a_row(at.line + lines(&block[..row.start]), self.width)
                })?;
                (end, at.row) = (row.end, at.row + 1);
            }
            if at.row > first_row {
                (at.offset, at.line) = (at.offset + end as u64, at.line + lines(&block[..end]));
                index.push(at)?;
                len = BLOCK as usize;
            } else if is_all && block.trim_ascii().is_empty() {
                break;
            } else {
                ensure(!is_all && len < MAX_ROW_BYTES, ErrorKind::Corrupt, || {
                    format!(
                        "row {first_row} is truncated, or above the limit of {MAX_ROW_BYTES} bytes"
                    )
                })?;
                len *= 4;
            }
        }
        Ok(index)
    }
}

fn is_break(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn not_a_row(line: usize, width: usize) -> String {
    format!("line {line} is not a key and {width} numbers")
}

impl Words {
    fn column(
        &self,
        text: &[u8],
        rows: &[Range<usize>],
        stretch: &Stretch,
        pick: &Pick,
    ) -> Result<Decoded> {
        let (layout, width) = (self.layout, self.layout.width);
        let fault = |row: &Range<usize>| {
            corrupt(not_a_row(stretch.from.line + lines(&text[..row.start]), width))
        };
        let parts = |row: &Range<usize>| layout.parts(&text[row.clone()]).ok_or_else(|| fault(row));
        if pick.is_text {
            let mut keys = Builder::new(*pick, DType::U8, 0)?;
            rows.iter().try_for_each(|row| keys.string(parts(row)?.0))?;
            return keys.finish(stretch.rows.start);
        }
        let dtype =
            if pick.dtype == DType::F64 && !layout.is_binary { DType::F64 } else { DType::F32 };
        let vectors = Array::build(dtype, &[rows.len(), width], |out| {
            for (row, out) in rows.iter().zip(out.chunks_mut(width * dtype.size())) {
                let (_, numbers) = parts(row)?;
                match layout.is_binary {
                    true => out.copy_from_slice(numbers),
                    false => parse(numbers, dtype, out).ok_or_else(|| fault(row))?,
                }
            }
            Ok(())
        })?;
        let vectors = vectors.convert(&Sequential, pick.dtype, stretch.rows.start)?;
        Ok(Decoded::whole(vectors, &self.catalog.entries()[pick.entry]))
    }
}

/// Fills `out` with `numbers`, of which there are as many, unless one is not a `dtype`.
fn parse(numbers: &[u8], dtype: DType, out: &mut [u8]) -> Option<()> {
    for (text, out) in
        str::from_utf8(numbers).ok()?.split(' ').zip(out.chunks_exact_mut(dtype.size()))
    {
        let overflowed = |is_infinite: bool| is_infinite && !text.contains(['i', 'I']);
        match dtype {
            DType::F32 => out.copy_from_slice(
                &text.parse().ok().filter(|x: &f32| !overflowed(x.is_infinite()))?.to_ne_bytes(),
            ),
            _ => out.copy_from_slice(
                &text.parse().ok().filter(|x: &f64| !overflowed(x.is_infinite()))?.to_ne_bytes(),
            ),
        }
    }
    Some(())
}

impl Blocks for Words {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn index(&self, _: usize) -> &Index {
        &self.index
    }

    fn most_values(&self, pick: &Pick, rows: usize, bytes: u64) -> usize {
        if pick.is_text {
            (bytes as usize).saturating_sub(rows * self.layout.width)
        } else {
            rows * self.layout.width
        }
    }

    fn gather(&self, picks: &[Pick], stretch: &Stretch) -> Result<Vec<Decoded>> {
        let text = self.text.bytes_at(stretch.from.offset, stretch.bytes)?;
        let next = |at| self.layout.next_row(text.as_slice(), at, true);
        let all = std::iter::successors(next(0), |row| next(row.end));
        let rows = lists::collect(
            all.skip(stretch.rows.start - stretch.from.row).take(stretch.rows.len()),
        )?;
        ensure(rows.len() == stretch.rows.len(), ErrorKind::Corrupt, || CHANGED.into())?;
        let column = |pick: &Pick| {
            let blame = |error| self.catalog.entries()[pick.entry].blame(error);
            self.column(text.as_slice(), &rows, stretch, pick).map_err(blame)
        };
        picks.iter().map(column).collect()
    }

    fn utf8(&self) -> Option<&Input<'static>> {
        None
    }
}
