//! `parse_numbers` and `format_numbers`: from text to numbers, and back.

use std::fmt::Write;
use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::str::FromStr;

use tensor_core::kernel::operation;
use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::{AsViewMut, Backend, Number, Parallel, Result, Tensor, TensorView};
use tensor_ragged::kernel::Strings;
use tensor_ragged::{AsStrings, StringTensor};

use super::compose::{OVERCOPY, Pen, compose};
use super::fault::fault;
use crate::batch::AsBatch;

const PARSE_COST: usize = 24 * SCALAR_STEP;
const INTEGER_COST: usize = 8 * SCALAR_STEP;
const FLOAT_COST: usize = 64 * SCALAR_STEP;

/// The number that each string spells. [`ParseNumbers`] has the rules.
///
/// ```
/// let prices: tensor_ops::Tensor<f32> = tensor_ops::parse_numbers(["1.5", " -2e3 "])?;
/// assert_eq!(prices, [1.5, -2000.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`ParseNumbers::run`].
#[doc(alias = "to_number")]
#[expect(clippy::disallowed_methods)]
pub fn parse_numbers<T: Number + FromStr, S: AsStrings>(strings: S) -> Result<S::Like<T>> {
    ParseNumbers::new().run(&Parallel::new(), strings)
}

/// [`parse_numbers`] on a backend of your choice.
///
/// A string is read as [`str::parse`] reads it, once ASCII whitespace is trimmed from its ends. So an
/// integer must fit its type, while a float may be `inf` or `nan`, and is infinite if it is too large.
///
/// ```
/// use tensor_ops::{ParseNumbers, Sequential, ragged};
///
/// let error = ParseNumbers::<u8>::new().run(&Sequential, ragged![[], ["7", "300"]]).unwrap_err();
/// assert_eq!(error.to_string(), r#"parse_numbers: "300" (at [1, 1]) is not a number of type u8"#);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ParseNumbers<T>(PhantomData<T>);

impl<T: Number + FromStr> ParseNumbers<T> {
    /// Reads numbers of type `T`.
    pub fn new() -> Self {
        Self(PhantomData)
    }

    /// The numbers, in the structure of the strings.
    ///
    /// # Errors
    ///
    /// If a string is not a number of this type, or the result cannot be allocated.
    pub fn run<S: AsStrings>(&self, backend: &dyn Backend, strings: S) -> Result<S::Like<T>> {
        operation("parse_numbers", || {
            let all = strings.as_strings()?;
            strings.like(Tensor::build(all.flat.shape(), |out| parse(backend, &all, out))?)
        })
    }

    /// Writes the numbers to `out`, which has the shape of the flat strings or is a slice of their
    /// count.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `out` has another shape.
    pub fn run_into(
        &self,
        backend: &dyn Backend,
        strings: impl AsStrings,
        mut out: impl AsViewMut<T>,
    ) -> Result<()> {
        operation("parse_numbers", || {
            let all = strings.as_strings()?;
            let mut out = out.as_view_mut()?.into_output(all.flat.shape())?;
            out.with_slice(backend, |out| parse(backend, &all, out))
        })
    }
}

fn parse<T: Number + FromStr>(
    backend: &dyn Backend,
    strings: &Strings<'_>,
    out: &mut [T],
) -> Result<()> {
    let refusal = |n| fault(strings, n, &format!("is not a number of type {}", T::DTYPE));
    work::try_run(backend, &Parts::even(backend, out.len(), PARSE_COST), out, |own, out| {
        for ((n, string), number) in own.clone().zip(strings.flat.strings(own)).zip(out) {
            *number =
                string.parse().or_else(|_| string.trim_ascii().parse()).map_err(|_| refusal(n))?;
        }
        Ok(())
    })
}

/// Each number as text that [`parse_numbers`] reads back. [`FormatNumbers`] has the rules.
///
/// ```
/// assert_eq!(tensor_ops::format_numbers([1.0, 0.1, 1e30])?, ["1.0", "0.1", "1e30"]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`FormatNumbers::run`].
#[doc(alias = "as_string")]
#[expect(clippy::disallowed_methods)]
pub fn format_numbers<B: AsBatch<Element: Number>>(numbers: B) -> Result<B::LikeStrings> {
    FormatNumbers::new().run(&Parallel::new(), numbers)
}

/// [`format_numbers`] with options.
///
/// A number is written as `{:?}` writes it, which gives a float enough digits to identify it.
///
/// ```
/// use tensor_ops::{FormatNumbers, Sequential, ragged};
///
/// let prices = FormatNumbers::new().precision(2).run(&Sequential, ragged![[1.0, 0.126], []])?;
/// assert_eq!(prices, ragged![["1.00", "0.13"], []]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct FormatNumbers {
    precision: Option<u8>,
}

impl FormatNumbers {
    /// Loses no digit.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives floats this many digits after the point, and no exponent.
    pub fn precision(self, digits: u8) -> Self {
        Self { precision: Some(digits) }
    }

    /// The strings, in the structure of the numbers.
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    pub fn run<B: AsBatch<Element: Number>>(
        &self,
        backend: &dyn Backend,
        numbers: B,
    ) -> Result<B::LikeStrings> {
        operation("format_numbers", || {
            numbers.like_strings(self.format(backend, &numbers.as_batch().flat)?)
        })
    }

    fn format<T: Number>(
        &self,
        backend: &dyn Backend,
        numbers: &TensorView<'_, T>,
    ) -> Result<StringTensor> {
        let list = numbers.contiguous(backend)?;
        if const { T::DTYPE.is_float() } {
            let write = |n: usize, pen: &mut Pen<'_>| {
                let _infallible = match self.precision.map(usize::from) {
                    Some(digits) => write!(pen, "{:.digits$}", list[n]),
                    None => write!(pen, "{:?}", list[n]),
                };
            };
            let len = |n| Pen::measure(|pen| write(n, pen));
            return compose(backend, numbers.shape(), FLOAT_COST, len, write);
        }
        // Signs and lengths vary at random, so neither takes a branch.
        let list = &*list;
        let sign_and_size = move |n: usize| {
            let (is_negative, bits) = (list[n] < T::default(), list[n].cast::<u64>());
            (usize::from(is_negative), select_unpredictable(is_negative, bits.wrapping_neg(), bits))
        };
        let len = move |n| {
            let (sign, size) = sign_and_size(n);
            sign + digits(size)
        };
        compose(backend, numbers.shape(), INTEGER_COST, len, move |n, pen| {
            let (sign, size) = sign_and_size(n);
            pen.put_from(&[b'-'; OVERCOPY], 0..sign);
            pen.put(itoa::Buffer::new().format(size).as_bytes());
        })
    }
}

/// `ilog10` plus one, without its branches.
#[inline(always)]
fn digits(size: u64) -> usize {
    static POWERS: [u64; 20] = {
        let (mut powers, mut n) = ([1; 20], 1);
        while n < powers.len() {
            powers[n] = 10 * powers[n - 1];
            n += 1;
        }
        powers
    };
    // A bit is about 1233 / 4096 of a digit.
    let least = ((size | 1).ilog2() as usize + 1) * 1233 / 4096;
    least + usize::from(size | 1 >= POWERS[least])
}
