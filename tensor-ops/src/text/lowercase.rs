//! `lowercase`: each string in lower case.

use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, operation};
use tensor_core::{Backend, Parallel, Result, Tensor, vectorize};
use tensor_ragged::{AsStrings, StringTensor};

use super::compose::{Pen, compose, text_cost};

/// Each string in lower case. [`Lowercase`] has the rules.
///
/// ```
/// assert_eq!(tensor_ops::lowercase(["To BE", "ÉTÉ"])?, ["to be", "été"]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Lowercase::run`].
#[doc(alias = "lower")]
#[expect(clippy::disallowed_methods)]
pub fn lowercase<S: AsStrings>(strings: S) -> Result<S::LikeStrings> {
    Lowercase::new().run(&Parallel::new(), strings)
}

/// [`lowercase`] with options.
///
/// Each character is mapped alone, by [`char::to_lowercase`]. So `Σ` always gives `σ`, also at the
/// end of a word.
///
/// ```
/// use tensor_ops::{Lowercase, Sequential};
///
/// assert_eq!(Lowercase::new().ascii_only(true).run(&Sequential, ["ÉTÉ"])?, ["ÉtÉ"]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Lowercase {
    ascii_only: bool,
}

impl Lowercase {
    /// Maps the letters of every script.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether only `A` to `Z` change, as in TensorFlow by default.
    pub fn ascii_only(self, ascii_only: bool) -> Self {
        Self { ascii_only }
    }

    /// The strings in lower case, in the same structure.
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    pub fn run<S: AsStrings>(&self, backend: &dyn Backend, strings: S) -> Result<S::LikeStrings> {
        operation("lowercase", || {
            strings.like_strings(self.lower(backend, &strings.as_strings()?.flat)?)
        })
    }

    fn lower(&self, backend: &dyn Backend, strings: &StringTensor) -> Result<StringTensor> {
        let text = strings.text().as_bytes();
        let mut lowered = Buffer::scratch(text.len())?;
        let parts = Parts::even(backend, text.len(), 2);
        let seen = work::map(backend, parts.cut(&mut *lowered), |(own, out)| {
            vectorize!(@256 _simd => out.iter_mut().zip(&text[own]).fold(0, |seen, (out, byte)| {
                *out = byte.to_ascii_lowercase();
                seen | byte
            }))
        });
        if self.ascii_only || seen.is_ascii() {
            let lowered = Tensor::from_buffer(lowered, &[text.len()])?;
            let bytes = strings.bytes().with_flat_values(lowered)?;
            // SAFETY: the rows are those of `strings`, with some ASCII bytes replaced by others.
            #[allow(unsafe_code)]
            return unsafe { StringTensor::from_utf8_unchecked(bytes) }.reshape(strings.shape());
        }
        let write = |n, pen: &mut Pen<'_>| {
            let (first, mut done) = (strings.splits().start(n), 0);
            let string = strings.string(n);
            if !string.is_ascii() {
                for (at, letter) in string.char_indices().filter(|(_, letter)| !letter.is_ascii()) {
                    pen.put(&lowered[first + done..first + at]);
                    for lower in letter.to_lowercase() {
                        pen.put(lower.encode_utf8(&mut [0; 4]).as_bytes());
                    }
                    done = at + letter.len_utf8();
                }
            }
            pen.put(&lowered[first + done..first + string.len()]);
        };
        let len = |n| Pen::measure(|pen| write(n, pen));
        compose(backend, strings.shape(), 4 * text_cost(strings), len, write)
    }
}
