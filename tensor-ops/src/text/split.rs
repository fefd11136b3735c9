//! `split_strings`: each string as a row of its pieces.

use std::ops::Range;

use fearless_simd::{prelude::*, u8x64};
use memchr::memmem::Finder;
use tensor_core::kernel::work::{self, SCALAR_STEP};
use tensor_core::kernel::{Buffer, WORD, ensure, operation};
use tensor_core::{Backend, ErrorKind, Parallel, Result, Tensor, vectorize};
use tensor_ragged::kernel::Strings;
use tensor_ragged::{AsStrings, RaggedStrings, RaggedTensor, StringTensor};

use super::axes::all_levels;
use super::compose::copy_start;

/// Cuts each string at every `separator`. [`SplitStrings`] has the rules.
///
/// ```
/// use tensor_ops::{ragged, split_strings};
///
/// assert_eq!(split_strings(["a,b", ",", ""], ",")?, ragged![["a", "b"], ["", ""], [""]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`SplitStrings::run`].
#[expect(clippy::disallowed_methods)]
pub fn split_strings(strings: impl AsStrings, separator: &str) -> Result<RaggedStrings> {
    SplitStrings::on(separator).run(&Parallel::new(), strings)
}

/// The words of each string. [`SplitStrings::whitespace`] has the rules.
///
/// ```
/// use tensor_ops::{ragged, split_whitespace};
///
/// assert_eq!(split_whitespace([" to\tbe ", ""])?, ragged![["to", "be"], []]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`SplitStrings::run`].
#[doc(alias = "tokenize")]
#[expect(clippy::disallowed_methods)]
pub fn split_whitespace(strings: impl AsStrings) -> Result<RaggedStrings> {
    SplitStrings::whitespace().run(&Parallel::new(), strings)
}

/// [`split_strings`] and [`split_whitespace`] on a backend of your choice.
///
/// The pieces make a new last axis, and all axes but the first are then ragged. A scalar gives one
/// row.
///
/// ```
/// use tensor_ops::{Sequential, SplitStrings, ragged};
///
/// let paths = SplitStrings::on("::").run(&Sequential, ragged![["a::b", "c"], []])?;
/// assert_eq!(paths, ragged![[["a", "b"], ["c"]], []]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SplitStrings {
    separator: Option<String>,
}

impl SplitStrings {
    /// Cuts at each `separator`, matched from the left. Empty pieces are kept, so `""` gives `[""]`.
    pub fn on(separator: impl Into<String>) -> Self {
        Self { separator: Some(separator.into()) }
    }

    /// Cuts at runs of spaces and of `\t\n\v\f\r`. No piece is empty.
    pub fn whitespace() -> Self {
        Self { separator: None }
    }

    /// The pieces of each string.
    ///
    /// # Errors
    ///
    /// If the separator is empty, the rank would pass the limit, or the result cannot be allocated.
    pub fn run(&self, backend: &dyn Backend, strings: impl AsStrings) -> Result<RaggedStrings> {
        operation("split_strings", || self.split(backend, &strings.as_strings()?))
    }

    fn split(&self, backend: &dyn Backend, strings: &Strings<'_>) -> Result<RaggedStrings> {
        let (pieces, rows) = match self.separator.as_deref().map(str::as_bytes) {
            None => cut(backend, &strings.flat, &Whitespace),
            Some(&[byte]) => cut(backend, &strings.flat, &byte),
            Some(text) => {
                ensure(!text.is_empty(), ErrorKind::InvalidArgument, || {
                    "the separator is empty".into()
                })?;
                cut(backend, &strings.flat, &Finder::new(text))
            }
        }?;
        let mut levels = all_levels(strings)?;
        levels.push(rows);
        RaggedStrings::from_trusted(pieces, levels)
    }
}

/// Where some bytes lie in the text.
type Span = Range<usize>;

trait Separator: Sync {
    /// Calls `visit` with each piece of the string that is `span` of `text`.
    fn pieces<S: Simd>(&self, simd: S, text: &[u8], span: Span, visit: impl FnMut(Span));
}

struct Whitespace;

impl Separator for Whitespace {
    #[inline(always)]
    fn pieces<S: Simd>(&self, simd: S, text: &[u8], span: Span, mut visit: impl FnMut(Span)) {
        let is_space = |bytes: u8x64<S>| {
            (bytes.simd_eq(b' ') | (bytes - b'\t').simd_le(b'\r' - b'\t')).to_bitmask()
        };
        between_marks(
            simd,
            text,
            span,
            is_space,
            #[inline(always)]
            |piece| {
                if !piece.is_empty() {
                    visit(piece);
                }
            },
        );
    }
}

impl Separator for u8 {
    #[inline(always)]
    fn pieces<S: Simd>(&self, simd: S, text: &[u8], span: Span, visit: impl FnMut(Span)) {
        between_marks(simd, text, span, |bytes| bytes.simd_eq(*self).to_bitmask(), visit);
    }
}

impl Separator for Finder<'_> {
    #[inline(always)]
    fn pieces<S: Simd>(&self, _: S, text: &[u8], mut rest: Span, mut visit: impl FnMut(Span)) {
        while let Some(len) = self.find(&text[rest.clone()]) {
            visit(rest.start..rest.start + len);
            rest.start += len + self.needle().len();
        }
        visit(rest);
    }
}

/// Visits what lies between the bytes that `marks` gives bits for. Words are short, so one look at a
/// vector finds several, where a search for each would spend its time starting.
#[inline(always)]
fn between_marks<S: Simd>(
    simd: S,
    text: &[u8],
    span: Span,
    marks: impl Fn(u8x64<S>) -> u64,
    mut visit: impl FnMut(Span),
) {
    let mut start = span.start;
    for block in work::blocks(span.clone(), WORD) {
        let bytes = text[block.start..].first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; WORD];
            padded[..block.len()].copy_from_slice(&text[block.clone()]);
            padded
        });
        let mut bits = marks(u8x64::from_slice(simd, &bytes)) & u64::MAX >> (WORD - block.len());
        while bits != 0 {
            let end = block.start + bits.trailing_zeros() as usize;
            visit(start..end);
            (start, bits) = (end + 1, bits & (bits - 1));
        }
    }
    visit(start..span.end);
}

/// All pieces as a list, and the row splits that deal them to the strings.
fn cut(
    backend: &dyn Backend,
    strings: &StringTensor,
    separator: &impl Separator,
) -> Result<(StringTensor, Tensor<i64>)> {
    let (text, spans) = (strings.text().as_bytes(), strings.splits());
    let parts = spans.parts(backend, 8 * SCALAR_STEP, SCALAR_STEP / 2);
    let sizes = work::map(backend, parts.ranges(), |own| {
        let mut size = Size::default();
        vectorize!(@256 simd => for n in own {
            separator.pieces(simd, text, spans.row(n), |piece| size.grow(1, piece.len()));
        });
        size
    });
    let mut total = Size::default();
    sizes.iter().for_each(|size| total.grow(size.pieces, size.bytes));

    let mut bytes = Buffer::scratch(total.bytes)?;
    let mut ends = Buffer::scratch(total.pieces + 1)?;
    let mut rows = Buffer::scratch(strings.len() + 1)?;
    (ends[0], rows[0]) = (0, 0);
    let (mut rest, mut before) = ((&mut *bytes, &mut ends[1..]), Size::default());
    let shares = parts.cut(&mut rows[1..]).zip(&sizes).map(|((own, rows), size)| {
        let room = rest.0.split_off_mut(..size.bytes).zip(rest.1.split_off_mut(..size.pieces));
        let share = (own, rows, room.expect("the pieces were counted"), before);
        before.grow(size.pieces, size.bytes);
        share
    });
    work::for_each(backend, shares, |(own, rows, (bytes, ends), before)| {
        vectorize!(@256 simd => {
            let mut done = Size::default();
            for (n, row) in own.zip(rows) {
                separator.pieces(simd, text, spans.row(n), #[inline(always)] |piece| {
                    copy_start(&mut bytes[done.bytes..], &text[piece.start..], piece.len());
                    ends[done.pieces] = (before.bytes + done.bytes + piece.len()) as i64;
                    done.grow(1, piece.len());
                });
                *row = (before.pieces + done.pieces) as i64;
            }
        });
    });

    let ends = Tensor::from_buffer(ends, &[total.pieces + 1])?;
    let bytes =
        RaggedTensor::from_trusted(Tensor::from_buffer(bytes, &[total.bytes])?, vec![ends])?;
    let pieces = StringTensor::checked(backend, bytes, &[total.pieces])?;
    Ok((pieces, Tensor::from_buffer(rows, &[strings.len() + 1])?))
}

#[derive(Clone, Copy, Default)]
struct Size {
    pieces: usize,
    bytes: usize,
}

impl Size {
    #[inline(always)]
    fn grow(&mut self, pieces: usize, bytes: usize) {
        (self.pieces, self.bytes) = (self.pieces + pieces, self.bytes + bytes);
    }
}
