//! The dense tensor of strings.

use std::ops::{Index, Range, RangeBounds};

use tensor_core::kernel::{
    Shape, check_count, ensure, lists, operation, resolve_rows, resolve_shape,
};
use tensor_core::{Backend, ErrorKind, Position, Result, Sequential, Tensor};

use super::argument::AsStrings;
use super::utf8;
use crate::splits::valid::Splits;
use crate::tensor::owned::RaggedTensor;

/// A dense tensor of UTF-8 strings, of any rank. Cheap to clone.
///
/// The strings lie end to end in one buffer, in row-major order:
///
/// ```text
/// [["to", ""], ["be", "é"]]      text    "tobeé"
///                                splits  [0, 2, 2, 4, 6]
/// ```
///
/// ```
/// use tensor_ragged::StringTensor;
///
/// let words = StringTensor::new([["to", ""], ["be", "é"]])?;
/// assert_eq!(words.shape(), [2, 2]);
/// assert_eq!(&words[[1, 0]], "be");
/// assert_eq!(words.reshape([-1])?, ["to", "", "be", "é"]);
/// # Ok::<(), tensor_ragged::Error>(())
/// ```
#[derive(Clone)]
pub struct StringTensor {
    /// Of rank 2, with a row for each element of `shape`. Each row is UTF-8, which `text` relies
    /// on for its safety.
    bytes: RaggedTensor<u8>,
    shape: Shape,
}

impl StringTensor {
    /// Copies a list of `&str` or `String`, nested arrays of them, or one alone as a scalar.
    /// `collect()` makes a list from any iterator.
    ///
    /// # Errors
    ///
    /// If the copy cannot be allocated.
    pub fn new(strings: impl AsStrings<LikeStrings = Self>) -> Result<Self> {
        operation("StringTensor::new", || Ok(strings.as_strings()?.flat.into_owned()))
    }

    /// Takes each row of `bytes` as a string, in row-major order, without copying.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, StringTensor};
    ///
    /// let bytes = RaggedTensor::from_row_splits(b"tobe".to_vec(), vec![0, 2, 4])?;
    /// assert_eq!(StringTensor::from_utf8(bytes, [2, 1])?, [["to"], ["be"]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless `bytes` has rank 2 and a row for each element of `shape`, and each row is UTF-8.
    pub fn from_utf8(bytes: RaggedTensor<u8>, shape: impl AsRef<[usize]>) -> Result<Self> {
        operation("from_utf8", || Self::checked(&Sequential, bytes, shape.as_ref()))
    }

    /// [`from_utf8`](Self::from_utf8) on a backend. Shared with the sibling crates, and not part
    /// of the API.
    #[doc(hidden)]
    pub fn checked(
        backend: &dyn Backend,
        bytes: RaggedTensor<u8>,
        shape: &[usize],
    ) -> Result<Self> {
        ensure(bytes.rank() == 2, ErrorKind::Shape, || {
            format!("the bytes have rank {}, but a row for each string is rank 2", bytes.rank())
        })?;
        check_count(shape, bytes.nrows())?;
        utf8::check(backend, bytes.as_slice(), Splits::trusted(bytes.row_splits()), shape)?;
        Ok(Self { bytes, shape: Shape::from_slice(shape) })
    }

    /// A list of copies of `strings`.
    pub(crate) fn pack(strings: impl Iterator<Item: AsRef<str>>) -> Result<Self> {
        let (mut text, mut splits) = (Vec::new(), lists::with_capacity(strings.size_hint().0 + 1)?);
        splits.push(0);
        for string in strings {
            let string = string.as_ref();
            lists::reserve(&mut text, string.len())?;
            text.extend_from_slice(string.as_bytes());
            lists::push(&mut splits, text.len() as i64)?;
        }
        let bytes = RaggedTensor::from_trusted(text.into(), vec![splits.into()])?;
        Ok(Self::of_whole_strings(bytes))
    }

    /// A list of the rows of `bytes`, each of which must be a whole string.
    pub(super) fn of_whole_strings(bytes: RaggedTensor<u8>) -> Self {
        debug_assert!(bytes.rank() == 2 && bytes.rows().all(|row| str::from_utf8(row).is_ok()));
        Self { shape: Shape::from_slice(&[bytes.nrows()]), bytes }
    }

    /// The dimensions, outermost first.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of dimensions.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of strings.
    pub fn len(&self) -> usize {
        self.bytes.nrows()
    }

    /// Whether some dimension is zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes, with a row for each string in row-major order.
    pub fn bytes(&self) -> &RaggedTensor<u8> {
        &self.bytes
    }

    /// All the strings, end to end.
    #[inline]
    #[allow(unsafe_code)]
    pub fn text(&self) -> &str {
        // SAFETY: the rows cover the bytes, and each was checked or is a copy of a string. Nothing
        // can write to a tensor that `self` shares.
        unsafe { str::from_utf8_unchecked(self.bytes.as_slice()) }
    }

    /// The string at `coordinates`, or `None` if there is none: the checked form of `x[[i, j]]`.
    pub fn get(&self, coordinates: impl AsRef<[usize]>) -> Option<&str> {
        let coordinates = Some(coordinates.as_ref()).filter(|at| at.len() == self.rank())?;
        let step = |offset, (&at, &dim)| (at < dim).then(|| offset * dim + at);
        Some(self.string(coordinates.iter().zip(&self.shape).try_fold(0, step)?))
    }

    /// The strings in row-major order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + DoubleEndedIterator + Clone {
        self.strings(0..self.len())
    }

    /// The strings in row-major order.
    pub fn to_vec(&self) -> Vec<&str> {
        self.iter().collect()
    }

    /// The same strings under another shape, in which one dimension may be -1 for "the rest".
    ///
    /// # Errors
    ///
    /// If the shape holds another number of strings.
    pub fn reshape<P: Position>(&self, shape: impl AsRef<[P]>) -> Result<Self> {
        let shape = operation("reshape", || resolve_shape(shape.as_ref(), self.len()))?;
        Ok(Self { bytes: self.bytes.clone(), shape })
    }

    /// A range of the first axis, as a tensor that shares the bytes.
    ///
    /// ```
    /// # use tensor_ragged::StringTensor;
    /// assert_eq!(StringTensor::new(["a", "b", "c"])?.slice_rows(1..)?, ["b", "c"]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the tensor is a scalar, or the range reaches past its rows.
    pub fn slice_rows(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        operation("slice_rows", || {
            ensure(self.rank() > 0, ErrorKind::Shape, || "a scalar has no rows".into())?;
            let (rows, mut shape) = (resolve_rows(range, self.shape[0])?, self.shape.clone());
            let width: usize = shape[1..].iter().product();
            shape[0] = rows.len();
            let bytes = self.bytes.slice_rows(rows.start * width..rows.end * width)?;
            Ok(Self { bytes: bytes.owned_from(&Sequential, 0)?.into_ragged()?, shape })
        })
    }

    /// Where each string starts: numbers of this shape that cost nothing.
    pub(super) fn starts(&self) -> Result<Tensor<i64>> {
        self.bytes.nested_row_splits()[0].slice_rows(..self.len())?.reshape(&self.shape)
    }
}

/// Shared with the sibling crates. Not part of the API.
#[doc(hidden)]
impl StringTensor {
    /// A list of the rows of `bytes`.
    ///
    /// # Safety
    ///
    /// `bytes` must have rank 2, and each row must be UTF-8.
    #[allow(unsafe_code)]
    pub unsafe fn from_utf8_unchecked(bytes: RaggedTensor<u8>) -> Self {
        Self::of_whole_strings(bytes)
    }

    /// Where the strings lie in [`text`](Self::text).
    #[inline]
    pub fn splits(&self) -> Splits<'_> {
        Splits::trusted(self.bytes.row_splits())
    }

    /// The string at a row-major offset.
    #[inline]
    pub fn string(&self, offset: usize) -> &str {
        &self.text()[self.splits().row(offset)]
    }

    /// The strings at a range of row-major offsets.
    #[inline]
    pub fn strings(
        &self,
        offsets: Range<usize>,
    ) -> impl ExactSizeIterator<Item = &str> + DoubleEndedIterator + Clone {
        let (text, splits) = (self.text(), &self.bytes.row_splits()[offsets.start..=offsets.end]);
        splits.windows(2).map(move |ends| &text[ends[0] as usize..ends[1] as usize])
    }
}

/// A list.
impl<S: AsRef<str>> FromIterator<S> for StringTensor {
    fn from_iter<I: IntoIterator<Item = S>>(strings: I) -> Self {
        Self::pack(strings.into_iter()).expect("the strings fit in memory")
    }
}

/// Panics if there is no such string. [`StringTensor::get`] does not.
impl<const N: usize> Index<[usize; N]> for StringTensor {
    type Output = str;

    #[track_caller]
    fn index(&self, coordinates: [usize; N]) -> &str {
        let Some(string) = self.get(coordinates) else {
            panic!("{coordinates:?} is not a string of this tensor of shape {:?}", self.shape)
        };
        string
    }
}
