//! Changing the element type without changing a value, beyond rounding a float.
//!
//! Values pass through `i64`, `u64` or `f64` a block at a time, so that there are a few loops for
//! each type and not one for each pair of types.

use tensor_core::kernel::cast;
use tensor_core::kernel::work::{self, Parts};
use tensor_core::{
    AnyTensor, Backend, DType, Element, Error, ErrorKind, Result, Tensor, with_dtype,
};

use super::array::Array;

/// Small enough for the stack, and large enough to hide the choice of type.
const BLOCK: usize = 256;

/// Any element, without loss.
#[derive(Clone, Copy, PartialEq)]
enum Exact {
    Integer(i128),
    Float(f64),
}

impl Exact {
    #[inline(always)]
    fn of<T: Element>(value: T) -> Self {
        match (T::DTYPE.is_float(), T::DTYPE.is_signed()) {
            (true, _) => Self::Float(cast(value)),
            (false, true) => Self::Integer(cast::<T, i64>(value).into()),
            (false, false) => Self::Integer(cast::<T, u64>(value).into()),
        }
    }

    /// The value as a `T`, if it fits.
    #[inline(always)]
    fn to<T: Element>(self) -> Option<T> {
        let integer = match self {
            Self::Float(float) if T::DTYPE.is_float() => {
                let rounded: T = cast(float);
                let overflowed = float.is_finite() && !cast::<T, f64>(rounded).is_finite();
                return (!overflowed).then_some(rounded);
            }
            Self::Float(float) if float.fract() != 0.0 => return None,
            Self::Float(float) => float as i128,
            Self::Integer(integer) => integer,
        };
        let converted: T = if integer < 0 { cast(integer as i64) } else { cast(integer as u64) };
        let back = match Self::of(converted) {
            Self::Integer(back) => back,
            Self::Float(back) => back as i128,
        };
        (back == integer).then_some(converted)
    }
}

impl Array {
    /// The rows as `dtype`. An error counts them from `first_row`.
    pub fn convert(self, backend: &dyn Backend, dtype: DType, first_row: usize) -> Result<Self> {
        if self.values.dtype() == dtype {
            return Ok(self);
        }
        let values = with_dtype!(dtype, T => self.convert_to::<T>(backend, first_row)?.into());
        Ok(Self { values, ..self })
    }

    fn convert_to<T: Element>(&self, backend: &dyn Backend, first_row: usize) -> Result<Tensor<T>> {
        Tensor::build(self.values.shape(), |out| {
            let parts = Parts::even(backend, out.len(), work::SCALAR_STEP);
            work::try_run(backend, &parts, out, |range, out: &mut [T]| match self.values.dtype() {
                dtype if dtype.is_float() => self.through::<f64, T>(range.start, out, first_row),
                DType::U64 => self.through::<u64, T>(range.start, out, first_row),
                _ => self.through::<i64, T>(range.start, out, first_row),
            })
        })
    }

    /// Fills `out` with the values from `start` on. `Wide` holds them all.
    fn through<Wide: Element, T: Element>(
        &self,
        start: usize,
        out: &mut [T],
        first_row: usize,
    ) -> Result<()> {
        let mut wide = [Wide::default(); BLOCK];
        for (start, out) in (start..).step_by(BLOCK).zip(out.chunks_mut(BLOCK)) {
            widen(&self.values, start, &mut wide)?;
            for (n, (slot, &value)) in out.iter_mut().zip(&wide).enumerate() {
                let misfit = || self.misfit(start + n, Exact::of(value), T::DTYPE, first_row);
                *slot = Exact::of(value).to().ok_or_else(misfit)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn misfit(&self, offset: usize, value: Exact, dtype: DType, first_row: usize) -> Error {
        let row = first_row + self.slab().row_of_element(offset);
        let value = match value {
            Exact::Integer(integer) => integer.to_string(),
            Exact::Float(float) => format!("{float:?}"),
        };
        Error::new(ErrorKind::OutOfRange, format!("{value} (row {row}) does not fit in {dtype}"))
    }
}

fn widen<Wide: Element>(values: &AnyTensor, start: usize, out: &mut [Wide]) -> Result<()> {
    with_dtype!(values.dtype(), T => {
        for (slot, &value) in out.iter_mut().zip(&values.as_slice::<T>()?[start..]) {
            *slot = cast(value);
        }
    });
    Ok(())
}
