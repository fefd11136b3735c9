//! The dense operations, held to loops over coordinates.

mod elementwise;
#[cfg(feature = "matmul")]
mod grouped;
mod join;
#[cfg(feature = "matmul")]
mod matmul;
mod normalize;
pub mod reduce;

use tensor_core::kernel::unravel;
use tensor_ops::{Element, Tensor};

use crate::strategies::Draw;

/// A shape of `rank` axes, of which some are 1 and a few are 0.
pub fn shape(draw: &mut Draw, rank: usize) -> Vec<usize> {
    let len = |draw: &mut Draw| if draw.below(20) == 0 { 0 } else { draw.pick(&[1, 2, 3, 5, 9]) };
    (0..rank).map(|_| len(draw)).collect()
}

/// A shape that broadcasts to `shape`.
pub fn narrowed(draw: &mut Draw, shape: &[usize]) -> Vec<usize> {
    let dropped = if draw.below(3) == 0 { draw.below(shape.len() + 1) } else { 0 };
    shape[dropped..].iter().map(|&len| if draw.below(3) == 0 { 1 } else { len }).collect()
}

pub fn by_coordinates<T: Element>(shape: &[usize], element: impl Fn(Vec<usize>) -> T) -> Tensor<T> {
    let count = shape.iter().product();
    let values = (0..count).map(|offset| element(unravel(offset, shape).to_vec())).collect();
    Tensor::from_vec(values, shape).unwrap()
}

/// The elements along `axis` that share the other coordinates of `at`.
pub fn line<T: Element>(x: &Tensor<T>, axis: usize, mut at: Vec<usize>) -> Vec<T> {
    let element = |position| {
        at[axis] = position;
        *x.get(&at).unwrap()
    };
    (0..x.shape()[axis]).map(element).collect()
}

pub fn message<T: std::fmt::Debug>(result: tensor_ops::Result<T>) -> String {
    result.unwrap_err().to_string()
}
