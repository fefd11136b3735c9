//! Printing strings as nested lists.

use std::fmt;
use std::ops::Range;

use tensor_core::kernel::{ELIDED_ABOVE, shown_positions};

use super::argument::{AsStrings, Strings};
use super::{DenseOrRaggedStrings, RaggedStrings, StringTensor};
use crate::splits::valid::Splits;

struct Printer<'a> {
    strings: &'a Strings<'a>,
    elide: bool,
    /// Whether each row of a dense tensor starts a line.
    lines: bool,
}

impl Printer<'_> {
    /// Writes the list of `positions` on `axis`, which are counted across the whole tensor.
    fn write_list(
        &self,
        axis: usize,
        positions: Range<usize>,
        f: &mut fmt::Formatter<'_>,
    ) -> fmt::Result {
        let Strings { flat, levels } = self.strings;
        let innermost = axis + 1 == levels.len() + flat.rank();
        f.write_str("[")?;
        for (n, shown) in shown_positions(positions.len(), self.elide).enumerate() {
            match n {
                0 => {}
                _ if self.lines && !innermost => write!(f, ",\n{:1$}", "", axis + 1)?,
                _ => f.write_str(", ")?,
            }
            match shown.map(|shown| positions.start + shown) {
                None => f.write_str("...")?,
                Some(at) if innermost => write!(f, "{:?}", flat.string(at))?,
                Some(at) => self.write_list(axis + 1, self.children(axis, at), f)?,
            }
        }
        f.write_str("]")
    }

    fn children(&self, axis: usize, at: usize) -> Range<usize> {
        let Strings { flat, levels } = self.strings;
        match axis.checked_sub(levels.len()).map(|inner| flat.shape()[inner + 1]) {
            Some(dim) => at * dim..(at + 1) * dim,
            None => Splits::trusted(levels[axis].as_slice()).row(at),
        }
    }
}

fn write_lists(strings: &Strings<'_>, lines: bool, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let Strings { flat, levels } = strings;
    let rows = match (levels.first(), flat.shape().first()) {
        (Some(level), _) => level.len() - 1,
        (None, Some(&rows)) => rows,
        (None, None) => return write!(f, "{:?}", flat.text()),
    };
    let leaves = flat.shape().iter().take_while(|&&dim| dim > 0).product();
    let most = levels.iter().map(|level| level.len() - 1).fold(leaves, usize::max);
    let elide = most > ELIDED_ABOVE && !f.alternate();
    Printer { strings, elide, lines: lines && levels.is_empty() }.write_list(0, 0..rows, f)
}

fn write_shape(strings: &Strings<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let Strings { flat, levels } = strings;
    let Some(first) = levels.first() else { return write!(f, "str{:?} ", flat.shape()) };
    write!(f, "str[{}{}", first.len() - 1, ", ?".repeat(levels.len()))?;
    flat.shape()[1..].iter().try_for_each(|dim| write!(f, ", {dim}"))?;
    f.write_str("] ")
}

macro_rules! printable {
    ($($type:ty),*) => {$(
        /// Nested lists of strings, quoted and escaped as in Rust, so that no control character
        /// reaches the terminal. Past 1,000 strings or rows, each list shows its first and last
        /// three entries, unless the format is `{:#}`.
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write_lists(&self.as_strings().map_err(|_| fmt::Error)?, true, f)
            }
        }

        /// The shape, with `?` for a ragged dimension, and then the lists on one line.
        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let strings = self.as_strings().map_err(|_| fmt::Error)?;
                write_shape(&strings, f)?;
                write_lists(&strings, false, f)
            }
        }
    )*};
}

printable!(StringTensor, RaggedStrings, DenseOrRaggedStrings);
