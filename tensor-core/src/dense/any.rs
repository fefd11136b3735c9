//! Tensors whose element type is known only at run time.
#![allow(unsafe_code)]

use std::fmt;
use std::ops::RangeBounds;

use super::tensor::Tensor;
use crate::base::error::{Error, ErrorKind, Result, ensure, operation};
use crate::base::shape::{Position, Shape, element_count, resolve_shape};
use crate::element::bits::as_bytes_mut;
use crate::element::{DType, Element};
use crate::memory::buffer::Buffer;
use crate::memory::storage::Storage;
use crate::with_dtype;

/// A [`Tensor`] of any element type, as read from a file. Converting either way copies nothing.
///
/// ```
/// use tensor_core::{AnyTensor, DType, tensor};
///
/// let any = AnyTensor::from(tensor![1.5f32, 2.0]);
/// assert_eq!(any.dtype(), DType::F32);
/// assert_eq!(any.downcast::<f32>()?, tensor![1.5, 2.0]);
/// # Ok::<(), tensor_core::Error>(())
/// ```
// Invariant: `bytes` is aligned for `dtype`, and holds the valid elements of `shape`.
#[derive(Clone)]
pub struct AnyTensor {
    dtype: DType,
    shape: Shape,
    bytes: Storage<u8>,
}

impl AnyTensor {
    /// Reads `bytes` as row-major elements in the machine's byte order. They are shared if they are
    /// aligned for `dtype`, and copied if not.
    ///
    /// # Errors
    ///
    /// If `shape` needs another number of bytes, or a `bool` is neither 0 nor 1.
    pub fn from_bytes(bytes: Tensor<u8>, dtype: DType, shape: impl AsRef<[usize]>) -> Result<Self> {
        let shape = shape.as_ref();
        operation("from_bytes", || {
            let (count, given) = (element_count(shape)?, bytes.as_slice());
            ensure(count.checked_mul(dtype.size()) == Some(given.len()), ErrorKind::Shape, || {
                format!("{} bytes are not a tensor of {dtype} with shape {shape:?}", given.len())
            })?;
            if dtype == DType::Bool {
                check_bools(given)?;
            }
            let bytes = if given.as_ptr().addr().is_multiple_of(dtype.size()) {
                bytes.into_parts().0
            } else {
                aligned_copy(given)?
            };
            Ok(Self { dtype, shape: Shape::from_slice(shape), bytes })
        })
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The dimensions, outermost first.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements' bytes, row-major and in the machine's byte order.
    pub fn as_bytes(&self) -> &[u8] {
        self.bytes.as_slice()
    }

    /// The elements, row-major.
    ///
    /// # Errors
    ///
    /// If they are not of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.check_dtype(T::DTYPE)?;
        let bytes = self.as_bytes();
        // SAFETY: by the invariant, the bytes are aligned and valid elements of this type.
        Ok(unsafe {
            std::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len() / size_of::<T>())
        })
    }

    /// The typed tensor.
    ///
    /// # Errors
    ///
    /// If the elements are not of type `T`. [`cast`](Self::cast) converts them.
    pub fn downcast<T: Element>(self) -> Result<Tensor<T>> {
        self.check_dtype(T::DTYPE)?;
        // SAFETY: by the invariant, the bytes are valid elements of this type.
        Tensor::from_storage(unsafe { self.bytes.into_elements() }, &self.shape)
    }

    /// Converts the elements as [`Tensor::cast`] does, or shares them if they are of type `T`.
    ///
    /// # Errors
    ///
    /// If the result cannot be allocated.
    #[expect(clippy::disallowed_methods)]
    pub fn cast<T: Element>(&self) -> Result<Tensor<T>> {
        if self.dtype == T::DTYPE {
            return self.clone().downcast();
        }
        with_dtype!(self.dtype, Own => self.clone().downcast::<Own>()?.cast())
    }

    /// As [`Tensor::reshape`].
    ///
    /// # Errors
    ///
    /// If the shape holds another number of elements.
    pub fn reshape<P: Position>(&self, shape: impl AsRef<[P]>) -> Result<Self> {
        let count = self.shape.iter().product();
        let shape = operation("reshape", || resolve_shape(shape.as_ref(), count))?;
        Ok(Self { shape, ..self.clone() })
    }

    /// As [`Tensor::slice_rows`].
    ///
    /// # Errors
    ///
    /// If the tensor is a scalar, or the range reaches past its rows.
    pub fn slice_rows(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = (range.start_bound().cloned(), range.end_bound().cloned());
        with_dtype!(self.dtype, T => Ok(self.clone().downcast::<T>()?.slice_rows(range)?.into()))
    }

    pub(crate) fn check_dtype(&self, wanted: DType) -> Result<()> {
        ensure(self.dtype == wanted, ErrorKind::Type, || {
            format!("the elements are {}, not {wanted}", self.dtype)
        })
    }
}

fn check_bools(bytes: &[u8]) -> Result<()> {
    if bytes.iter().fold(0, |bits, byte| bits | byte) <= 1 {
        return Ok(());
    }
    let position = bytes.iter().take_while(|&&byte| byte <= 1).count();
    let message = format!("byte {} (element {position}) is not a bool", bytes[position]);
    Err(Error::new(ErrorKind::Corrupt, message))
}

fn aligned_copy(bytes: &[u8]) -> Result<Storage<u8>> {
    let mut words = Buffer::<u64>::scratch(bytes.len().div_ceil(size_of::<u64>()))?;
    as_bytes_mut(&mut words).expect("any bytes are words")[..bytes.len()].copy_from_slice(bytes);
    Ok(Storage::from_buffer(words).into_bytes().range(0..bytes.len()))
}

impl<T: Element> From<Tensor<T>> for AnyTensor {
    fn from(tensor: Tensor<T>) -> Self {
        let (storage, shape) = tensor.into_parts();
        Self { dtype: T::DTYPE, shape, bytes: storage.into_bytes() }
    }
}

/// Equal types, shapes and elements.
impl PartialEq for AnyTensor {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape
            && with_dtype!(self.dtype, T => self.as_slice::<T>().ok() == other.as_slice().ok())
    }
}

impl fmt::Debug for AnyTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_dtype!(self.dtype, T => fmt::Debug::fmt(&self.clone().downcast::<T>().map_err(|_| fmt::Error)?, f))
    }
}
