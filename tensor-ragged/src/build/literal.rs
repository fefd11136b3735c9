//! The `ragged!` literal.

use tensor_core::{Element, Tensor};

use crate::strings::RaggedStrings;
use crate::tensor::owned::RaggedTensor;

const WITHIN_RANK: &str = "a literal is within the rank limit";

/// Builds a [`RaggedTensor`] from nested lists of numbers, or [`RaggedStrings`] from lists of
/// strings. Every dimension after the first is ragged.
///
/// ```
/// use tensor_ragged::ragged;
///
/// assert_eq!(ragged![[1, 2], [], [3]].row_lengths(), [2, 0, 1]);
/// assert_eq!(ragged![[[0.5], []], [], [[1.5; 3]]].bounding_shape(), [3, 2, 3]);
/// assert_eq!(&ragged![["a", "b"], []][[0, 1]], "b");
/// ```
///
/// # Panics
///
/// If the values do not all lie at one depth.
#[macro_export]
#[doc(alias = "constant")]
macro_rules! ragged {
    (@list $([$($row:tt)*]),+ $(,)?) => {
        $crate::kernel::Literal::Rows(::std::vec![$($crate::ragged!(@list $($row)*)),+])
    };
    (@list $($values:tt)*) => {
        $crate::kernel::Literal::Values(::std::vec![$($values)*])
    };
    ($([$($row:tt)*]),* $(,)?) => {{
        use $crate::kernel::StringLiteral as _;
        $crate::kernel::Literal::Rows(::std::vec![$($crate::ragged!(@list $($row)*)),*]).build()
    }};
}

/// One list of a [`ragged!`] literal. The depth is no part of the type, so that an empty list fits
/// anywhere and the element type can be inferred from any side.
#[derive(Debug)]
#[doc(hidden)]
pub enum Literal<T> {
    Values(Vec<T>),
    Rows(Vec<Self>),
}

impl<T> Literal<T> {
    /// The flat values, and the row splits of each depth below this list.
    #[track_caller]
    fn flatten(self) -> (Vec<T>, Vec<Tensor<i64>>) {
        let Self::Rows(mut lists) = self else { unreachable!("a literal is a list of rows") };
        let mut levels = Vec::new();
        loop {
            let (mut splits, mut values, mut inner) = (vec![0], Vec::new(), Vec::new());
            for list in lists {
                match list {
                    Self::Values(own) => values.extend(own),
                    Self::Rows(own) => inner.extend(own),
                }
                splits.push((values.len() + inner.len()) as i64);
            }
            levels.push(splits.into());
            if inner.is_empty() {
                return (values, levels);
            }
            assert!(values.is_empty(), "the values of a ragged literal must lie at one depth");
            lists = inner;
        }
    }
}

#[doc(hidden)]
impl<T: Element> Literal<T> {
    #[track_caller]
    pub fn build(self) -> RaggedTensor<T> {
        let (values, levels) = self.flatten();
        RaggedTensor::from_trusted(values.into(), levels).expect(WITHIN_RANK)
    }
}

/// `build` for strings. A method call prefers the inherent `build` until the values are known not
/// to be elements, so the type of numbers is still inferred from any side.
#[doc(hidden)]
pub trait StringLiteral {
    fn build(self) -> RaggedStrings;
}

impl<S: AsRef<str>> StringLiteral for Literal<S> {
    #[track_caller]
    fn build(self) -> RaggedStrings {
        let (values, levels) = self.flatten();
        RaggedStrings::from_trusted(values.iter().collect(), levels).expect(WITHIN_RANK)
    }
}
