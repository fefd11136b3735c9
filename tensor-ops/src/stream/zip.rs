//! Running a function of two elements over two operands.

use std::marker::PhantomData;

use tensor_core::kernel::simd::cast8;
use tensor_core::kernel::work::SCALAR_STEP;
use tensor_core::kernel::{Shape, broadcast_shapes, operation, unravel};
use tensor_core::{
    Backend, DType, Element, Error, ErrorKind, Number, Result, Tensor, TensorView, TensorViewMut,
    TryAsView, vectorize,
};

use super::{Broadcast, Reader, Source};

/// An operation on two operands. Only `kernel` is compiled for each operation.
pub(crate) struct Zip<T, U, K = fn(&[T], &[T], &mut [U])> {
    pub(crate) name: &'static str,
    kernel: K,
    /// Whether a zero in the second operand is an error.
    pub(crate) divides_integers: bool,
    types: PhantomData<fn(T) -> U>,
}

/// The loop of every [`Zip::kernel`].
#[inline(always)]
pub(crate) fn each<T: Copy, U>(a: &[T], b: &[T], out: &mut [U], function: impl Fn(T, T) -> U) {
    vectorize!(@256 _simd => for (slot, (&a, &b)) in out.iter_mut().zip(a.iter().zip(b)) {
        *slot = function(a, b);
    });
}

/// [`each`] for arithmetic, which halves do in `f32`.
#[inline(always)]
pub(crate) fn each_wide<T: Number>(
    a: &[T],
    b: &[T],
    out: &mut [T],
    function: impl Fn(T::Wide, T::Wide) -> T::Wide,
) {
    let rounded = |a: T, b: T| T::from_wide(function(a.to_wide(), b.to_wide()));
    if const { !matches!(T::DTYPE, DType::F16) } {
        return each(a, b, out, rounded);
    }
    let ((a, a_rest), (b, b_rest), (out, rest)) =
        (a.as_chunks(), b.as_chunks(), out.as_chunks_mut());
    vectorize!(@256 simd => for (out, (a, b)) in out.iter_mut().zip(a.iter().zip(b)) {
        let (mut a, b) = (cast8(simd, a), cast8(simd, b));
        for lane in 0..8 {
            a[lane] = function(a[lane], b[lane]);
        }
        *out = cast8(simd, &a);
    });
    rest.iter_mut()
        .zip(a_rest.iter().zip(b_rest))
        .for_each(|(slot, (&a, &b))| *slot = rounded(a, b));
}

impl<T: Element, U: Element, K: Fn(&[T], &[T], &mut [U]) + Sync> Zip<T, U, K> {
    #[inline]
    pub(crate) fn new(name: &'static str, kernel: K) -> Self {
        Self { name, kernel, divides_integers: false, types: PhantomData }
    }

    pub(crate) fn run(
        &self,
        backend: &dyn Backend,
        a: &dyn TryAsView<T>,
        b: &dyn TryAsView<T>,
    ) -> Result<Tensor<U>> {
        operation(self.name, || {
            let (a, b) = (&a.try_as_view()?, &b.try_as_view()?);
            let shape = broadcast_shapes(a.shape(), b.shape())?;
            Tensor::build_view(&shape, |out| self.broadcast(backend, [a, b], &shape, out))
        })
    }

    pub(crate) fn run_into(
        &self,
        backend: &dyn Backend,
        a: &dyn TryAsView<T>,
        b: &dyn TryAsView<T>,
        out: Result<TensorViewMut<'_, U>>,
    ) -> Result<()> {
        operation(self.name, || {
            let (a, b) = (&a.try_as_view()?, &b.try_as_view()?);
            let shape = broadcast_shapes(a.shape(), b.shape())?;
            self.broadcast(backend, [a, b], &shape, out?.into_output(&shape)?)
        })
    }

    fn broadcast(
        &self,
        backend: &dyn Backend,
        [a, b]: [&TensorView<'_, T>; 2],
        shape: &[usize],
        out: TensorViewMut<'_, U>,
    ) -> Result<()> {
        let (a, b) = (Broadcast::new(backend, a, shape)?, Broadcast::new(backend, b, shape)?);
        self.write(backend, [&a, &b], out, &|position| unravel(position, shape))
    }

    /// Fills `out`. `coordinates` names one of its positions for an error message.
    pub(crate) fn write(
        &self,
        backend: &dyn Backend,
        [a, b]: [&dyn Source<T>; 2],
        out: TensorViewMut<'_, U>,
        coordinates: &(dyn Fn(usize) -> Shape + Sync),
    ) -> Result<()> {
        let streamed = 2 * size_of::<T>() + size_of::<U>();
        let cost = if self.divides_integers { 2 * SCALAR_STEP } else { streamed };
        super::write(backend, out, cost, &|sink| {
            let (mut a, mut b) = (Reader::new(a), Reader::new(b));
            sink.fill(&mut |start, out| {
                let b = b.read(start, out.len())?;
                let a = a.read(start, b.len())?;
                let (b, out) = (&b[..a.len()], &mut out[..a.len()]);
                if self.divides_integers && b.contains(&T::default()) {
                    let zero = b.iter().take_while(|&&divisor| divisor != T::default()).count();
                    let place = coordinates(start + zero);
                    let message = format!("{} is divided by zero at {place:?}", a[zero]);
                    return Err(Error::new(ErrorKind::DivisionByZero, message));
                }
                (self.kernel)(a, b, out);
                Ok(a.len())
            })
        })
    }
}
