//! The `ragged!` literal.

use tensor_core::Element;

use crate::tensor::owned::RaggedTensor;

/// Builds a [`RaggedTensor`] from nested lists. Every dimension after the first is ragged.
///
/// ```
/// use tensor_ragged::ragged;
///
/// assert_eq!(ragged![[1, 2], [], [3]].row_lengths(), [2, 0, 1]);
/// assert_eq!(ragged![[[0.5], []], [], [[1.5; 3]]].bounding_shape(), [3, 2, 3]);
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
    ($([$($row:tt)*]),* $(,)?) => {
        $crate::kernel::Literal::build(::std::vec![$($crate::ragged!(@list $($row)*)),*])
    };
}

/// One list of a [`ragged!`] literal. The depth is no part of the type, so that an empty list fits
/// anywhere and the element type can be inferred from any side.
#[derive(Debug)]
#[doc(hidden)]
pub enum Literal<T> {
    Values(Vec<T>),
    Rows(Vec<Self>),
}

#[doc(hidden)]
impl<T: Element> Literal<T> {
    #[track_caller]
    pub fn build(mut lists: Vec<Self>) -> RaggedTensor<T> {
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
                return RaggedTensor::from_trusted(values.into(), levels)
                    .expect("a literal is within the rank limit");
            }
            assert!(values.is_empty(), "the values of a ragged literal must lie at one depth");
            lists = inner;
        }
    }
}
