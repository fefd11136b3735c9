//! Reductions, normalizations and running sums along an axis, dense or ragged.

use tensor_core::kernel::{ensure, resolve_axis};
use tensor_core::{ErrorKind, Float, Number, Result};

use crate::Cumsum;
use crate::graph::dims::Dims;
use crate::graph::kind::TensorKind;
use crate::graph::node::{Node, RaggedNode};
use crate::graph::value::Value;
use crate::{
    L2Normalize, LogSoftmax, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum, Softmax,
};

/// The shape left when `axis` is reduced. A ragged input of unknown rank is taken to leave a dense
/// result, which the run checks.
pub(super) fn reduced(x: &Dims, axis: isize, keepdims: bool) -> Result<Dims> {
    let Some(rank) = x.rank() else { return Ok(Dims::unknown()) };
    let (axis, ragged_rank) = (resolve_axis(axis, rank)?, x.ragged_rank());
    // A kept axis before the last ragged one stays ragged, with rows of one item.
    let stays_ragged = keepdims && axis < ragged_rank;
    let dims = x.edit(|axes| {
        match keepdims {
            true => axes[axis] = (axis == 0 || !stays_ragged).then_some(1),
            false => drop(axes.remove(axis)),
        }
        Ok(())
    })?;
    let loses_one = axis <= ragged_rank && !stays_ragged;
    Ok(dims.ragged(ragged_rank.saturating_sub(loses_one.into())))
}

/// The shape of an operation that works along `axis` within each row.
fn within_rows(x: &Dims, axis: isize) -> Result<Dims> {
    let across = |rank| resolve_axis(axis, rank).is_ok_and(|axis| axis < x.ragged_rank());
    ensure(!x.rank().is_some_and(across), ErrorKind::InvalidArgument, || {
        format!("axis {axis} runs across the rows of shape {x}")
    })?;
    x.along(axis)
}

macro_rules! reductions {
    ($($name:ident $options:ident: $bound:ident),*) => {$(
        impl $options {
            /// A node that reduces `x`, dense or ragged, to a dense result.
            pub fn node<T: $bound, K: TensorKind>(&self, x: &Node<T, K>) -> Node<T> {
                let (options, dims) = (self.clone(), reduced(x.dims(), self.0.axis, self.0.keepdims));
                x.then(stringify!($name)).dims(dims).kernel(move |call| {
                    if const { K::IS_RAGGED } {
                        options.run_ragged(call.backend, call.ragged::<T>(0))?.into_dense()
                    } else {
                        options.run(call.backend, call.dense::<T>(0))
                    }
                })
            }

            /// A node that reduces `x` to a result which still has a ragged axis.
            pub fn node_ragged<T: $bound>(&self, x: &RaggedNode<T>) -> RaggedNode<T> {
                let (options, dims) = (self.clone(), reduced(x.dims(), self.0.axis, self.0.keepdims));
                x.then(stringify!($name)).dims(dims).kernel(move |call| {
                    options.run_ragged(call.backend, call.ragged::<T>(0))?.into_ragged()
                })
            }
        }

        impl<T: $bound, K: TensorKind> Node<T, K> {
            #[doc = concat!(
                "The ", stringify!($name), " along `axis`, which must leave no ragged axis. See [`",
                stringify!($options), "`], whose `node_ragged` may leave one."
            )]
            pub fn $name(&self, axis: isize) -> Node<T> {
                $options::along(axis).node(self)
            }
        }
    )*};
}

reductions! {
    sum ReduceSum: Number,
    prod ReduceProd: Number,
    mean ReduceMean: Float,
    min ReduceMin: Number,
    max ReduceMax: Number
}

macro_rules! normalizations {
    ($($name:ident $options:ident),*) => {
        impl<T: Float, K: TensorKind> Node<T, K> {$(
            #[doc = concat!("[`", stringify!($options), "`] along `axis`.")]
            pub fn $name(&self, axis: isize) -> Self {
                self.then(stringify!($name)).dims(within_rows(self.dims(), axis)).value(move |call| {
                    let options = $options::along(axis);
                    if const { K::IS_RAGGED } {
                        options.run_ragged(call.backend, call.ragged::<T>(0)).map(Value::owned)
                    } else {
                        options.run(call.backend, call.dense::<T>(0)).map(Value::owned)
                    }
                })
            }
        )*}
    };
}

normalizations!(softmax Softmax, log_softmax LogSoftmax, l2_normalize L2Normalize);

impl Cumsum {
    /// A node for the running sums of `x`.
    pub fn node<T: Number>(&self, x: &RaggedNode<T>) -> RaggedNode<T> {
        let (options, dims) = (self.clone(), within_rows(x.dims(), self.axis));
        x.then("cumsum")
            .dims(dims)
            .kernel(move |call| options.run_ragged(call.backend, call.ragged::<T>(0)))
    }
}

impl<T: Number> RaggedNode<T> {
    /// The running sums along `axis`. See [`Cumsum`].
    pub fn cumsum(&self, axis: isize) -> Self {
        Cumsum::along(axis).node(self)
    }
}
