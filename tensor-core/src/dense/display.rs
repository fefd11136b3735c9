//! Printing tensors as NumPy does.

use std::fmt;

use half::{bf16, f16};

use super::any::AnyTensor;
use super::argument::AsView;
use super::tensor::Tensor;
use crate::base::shape::{MAX_RANK, Shape};
use crate::element::convert::cast;
use crate::element::{DType, Element};
use crate::view::{TensorView, TensorViewMut};
use crate::with_dtype;

/// A tensor of more elements than this is printed in part.
pub const ELIDED_ABOVE: usize = 1000;
/// How many positions are shown at each end of an elided axis.
const EDGE: usize = 3;
const LINE_WIDTH: usize = 75;
/// The most digits after the point, unless the format asks for a precision.
const PRECISION: usize = 8;
/// Stands for the elements of a view above [`MAX_RANK`], since printing recurses once for each axis.
const TOO_DEEP: &str = "[...]";

/// The positions to print of an axis of `len`, with `None` for the gap.
pub fn shown_positions(len: usize, elide: bool) -> impl Iterator<Item = Option<usize>> + Clone {
    let gap = elide && len > 2 * EDGE;
    let (head, tail) = if gap { (EDGE, len - EDGE) } else { (len, len) };
    (0..head).map(Some).chain(gap.then_some(None)).chain((tail..len).map(Some))
}

/// The elements that will be printed, in order.
fn shown_elements<T: Element>(view: &TensorView<'_, T>, elide: bool) -> Vec<T> {
    fn visit<T: Element>(view: &TensorView<'_, T>, elide: bool, at: &mut Shape, out: &mut Vec<T>) {
        let Some(&len) = view.shape().get(at.len()) else { return out.push(*view.element(at)) };
        for position in shown_positions(len, elide).flatten() {
            at.push(position);
            visit(view, elide, at, out);
            at.pop();
        }
    }

    let mut out = Vec::new();
    visit(view, elide, &mut Shape::new(), &mut out);
    out
}

/// A finite float with `precision` digits after the point, or else with the fewest that identify
/// it, up to [`PRECISION`]. There is always a point.
fn digits(value: f64, dtype: DType, scientific: bool, precision: Option<usize>) -> String {
    let with = |precision: usize| match scientific {
        true => format!("{value:.precision$e}"),
        false => format!("{value:.precision$}"),
    };
    let identifies = |text: &String| {
        text.parse().is_ok_and(|read: f64| match dtype {
            DType::F16 => cast::<_, f16>(read) == cast(value),
            DType::BF16 => cast::<_, bf16>(read) == cast(value),
            DType::F32 => read as f32 == value as f32,
            _ => read == value,
        })
    };
    let text = match precision {
        Some(precision) => with(precision),
        None => (0..PRECISION).map(with).find(identifies).unwrap_or_else(|| with(PRECISION)),
    };
    let (number, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
    match (number.contains('.'), precision) {
        (false, _) => format!("{number}.{exponent}"),
        (true, None) => format!("{}{exponent}", number.trim_end_matches('0')),
        (true, Some(_)) => text,
    }
}

/// Floats in one notation, padded on the right so that their points line up.
fn float_words(values: &[f64], dtype: DType, precision: Option<usize>) -> Vec<String> {
    let sizes = values
        .iter()
        .map(|value| value.abs())
        .filter(|size| size.is_normal() || size.is_subnormal());
    let (least, most) = sizes.fold((f64::INFINITY, 0.0), |(a, b), size| (size.min(a), size.max(b)));
    let (small, large) = match dtype {
        DType::F16 | DType::BF16 => (1e-4, 1e3),
        DType::F32 => (f64::from(1e-4f32), 1e6),
        _ => (1e-4, 1e8),
    };
    let scientific = precision.is_none() && (most >= large || least < small || most / least > 1e3);
    // The digits after the point, and those of the exponent.
    let measure = |text: &str| {
        let (number, exponent) = text.split_once('e').unwrap_or((text, ""));
        let fraction = number.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        (fraction, exponent.trim_start_matches('-').len())
    };
    let finite = values.iter().filter(|value| value.is_finite());
    let (fraction, exponent_digits) = finite
        .map(|&value| measure(&digits(value, dtype, scientific, precision)))
        .fold((0, 2), |most, own| (own.0.max(most.0), own.1.max(most.1)));
    let word = |&value: &f64| {
        if !value.is_finite() {
            return value.to_string().to_lowercase();
        }
        let text = digits(value, dtype, scientific, scientific.then_some(fraction).or(precision));
        match text.split_once('e') {
            Some((number, exponent)) => {
                let (sign, size) = exponent.strip_prefix('-').map_or(('+', exponent), |e| ('-', e));
                format!("{number}e{sign}{size:0>exponent_digits$}")
            }
            None => format!("{text}{}", " ".repeat(fraction - measure(&text).0)),
        }
    };
    values.iter().map(word).collect()
}

/// Lays out words of one width as nested lists.
struct Printer<'a> {
    shape: &'a [usize],
    elide: bool,
    words: std::vec::IntoIter<String>,
    width: usize,
}

impl Printer<'_> {
    fn write_axis(&mut self, axis: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rank, indent) = (self.shape.len(), " ".repeat(axis + 1));
        let mut line = String::new();
        f.write_str("[")?;
        for (n, shown) in shown_positions(self.shape[axis], self.elide).enumerate() {
            if axis + 1 < rank {
                if n > 0 {
                    write!(f, "{}{indent}", "\n".repeat(rank - axis - 1))?;
                }
                match shown {
                    Some(_) => self.write_axis(axis + 1, f)?,
                    None => f.write_str("...")?,
                }
                continue;
            }
            let word = match shown.and_then(|_| self.words.next()) {
                Some(word) => format!("{word:>0$}", self.width),
                None => "...".into(),
            };
            line.push_str(if n > 0 { " " } else { "" });
            // The brackets on both sides count towards the line.
            if n > 0 && line.len() + word.len() + 2 * rank > LINE_WIDTH {
                write!(f, "{}\n{indent}", std::mem::take(&mut line).trim_end())?;
            }
            line.push_str(&word);
        }
        write!(f, "{line}]")
    }
}

fn display<T: Element>(view: &TensorView<'_, T>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if view.rank() == 0 {
        return fmt::Debug::fmt(view.element(&[]), f);
    }
    if view.is_empty() {
        return f.write_str("[]");
    }
    if view.rank() > MAX_RANK {
        return f.write_str(TOO_DEEP);
    }
    let elide = view.len() > ELIDED_ABOVE && !f.alternate();
    let shown = shown_elements(view, elide).into_iter();
    let words = match T::DTYPE.is_float() {
        true => float_words(&Vec::from_iter(shown.map(cast)), T::DTYPE, f.precision()),
        false => shown.map(|element| element.to_string()).collect(),
    };
    let least = f.width().unwrap_or(if T::DTYPE == DType::Bool { "false".len() } else { 0 });
    let width = words.iter().map(String::len).fold(least, usize::max);
    Printer { shape: view.shape(), elide, words: words.into_iter(), width }.write_axis(0, f)
}

/// Nested lists on one line, with every digit.
fn debug<T: Element>(
    shape: &[usize],
    elide: bool,
    elements: &mut std::slice::Iter<'_, T>,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    let Some((&len, inner)) = shape.split_first() else {
        return elements.next().map_or(Ok(()), |element| fmt::Debug::fmt(element, f));
    };
    f.write_str("[")?;
    for (n, shown) in shown_positions(len, elide).enumerate() {
        f.write_str(if n == 0 { "" } else { ", " })?;
        match shown {
            Some(_) => debug(inner, elide, elements, f)?,
            None => f.write_str("...")?,
        }
    }
    f.write_str("]")
}

macro_rules! printable {
    ($($tensor:ty),*) => {$(
        /// As NumPy's `print`, but with `true` and `false`. Past 1,000 elements each axis shows its
        /// first and last three positions, unless the format is `{:#}`. `{:.3}` fixes the digits
        /// after the point, and `{:8}` the least width of an element.
        impl<T: Element> fmt::Display for $tensor {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                display(&self.as_view(), f)
            }
        }

        /// The element type, the shape, and nested lists on one line, elided past 1,000 elements.
        impl<T: Element> fmt::Debug for $tensor {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let view = self.as_view();
                write!(f, "{}{:?} ", T::DTYPE, view.shape())?;
                if view.is_empty() {
                    return f.write_str("[]");
                }
                if view.rank() > MAX_RANK {
                    return f.write_str(TOO_DEEP);
                }
                let elide = view.len() > ELIDED_ABOVE;
                debug(view.shape(), elide, &mut shown_elements(&view, elide).iter(), f)
            }
        }
    )*};
}

printable!(Tensor<T>, TensorView<'_, T>, TensorViewMut<'_, T>);

/// As for [`Tensor`].
impl fmt::Display for AnyTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_dtype!(self.dtype(), T => {
            display(&self.clone().downcast::<T>().map_err(|_| fmt::Error)?.view(), f)
        })
    }
}

/// Whether the shortest digits of `value` give it back to a reader that parses to `f64` first, as
/// most do. For a rare one the two roundings differ, and it needs the digits of its `f64`.
pub fn survives_as_text(value: f32) -> bool {
    format!("{value:e}").parse().is_ok_and(|read: f64| read as f32 == value)
}
