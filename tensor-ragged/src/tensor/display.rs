//! Printing ragged tensors as nested lists.

use std::fmt;
use std::ops::Range;

use tensor_core::Element;
use tensor_core::kernel::{ELIDED_ABOVE, shown_positions};

use super::owned::RaggedTensor;
use super::view::RaggedView;

/// Writes the list of `positions` on `axis`.
fn write_list<T: Element>(
    view: &RaggedView<'_, T>,
    axis: usize,
    positions: Range<usize>,
    elide: bool,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    f.write_str("[")?;
    for (n, shown) in shown_positions(positions.len(), elide).enumerate() {
        f.write_str(if n == 0 { "" } else { ", " })?;
        match shown.map(|shown| positions.start + shown) {
            None => f.write_str("...")?,
            Some(at) if axis + 1 == view.rank() => fmt::Debug::fmt(&view.as_slice()[at], f)?,
            Some(at) => write_list(view, axis + 1, view.children(axis, at), elide, f)?,
        }
    }
    f.write_str("]")
}

/// Nested lists on one line. Past 1,000 elements or rows, each list shows its first and last three
/// entries, unless the format is `{:#}`. A width or a precision applies to each element.
impl<T: Element> fmt::Display for RaggedView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flat = self.flat_values();
        let leaves = flat.shape().iter().take_while(|&&dim| dim > 0).product();
        let most = self.levels().iter().map(|level| level.nrows()).fold(leaves, usize::max);
        write_list(self, 0, 0..self.nrows(), most > ELIDED_ABOVE && !f.alternate(), f)
    }
}

/// As for [`RaggedView`].
impl<T: Element> fmt::Display for RaggedTensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

/// The element type and the shape, with `?` for a ragged dimension, and then the lists.
impl<T: Element> fmt::Debug for RaggedView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}{}", T::DTYPE, self.nrows(), ", ?".repeat(self.ragged_rank()))?;
        self.inner_shape().iter().try_for_each(|dim| write!(f, ", {dim}"))?;
        match f.precision() {
            Some(precision) => write!(f, "] {self:.precision$}"),
            None => write!(f, "] {self}"),
        }
    }
}

impl<T: Element> fmt::Debug for RaggedTensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
