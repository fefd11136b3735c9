//! Reductions, normalizations and running sums along an axis, dense or ragged.

use tensor_core::kernel::{ensure, resolve_axis};
use tensor_core::{ErrorKind, Float, Number, Result};

use crate::Cumsum;
use crate::graph::dims::Dims;
use crate::graph::kind::TensorKind;
use crate::graph::node::{Node, RaggedNode};
use crate::graph::value::Value;
use crate::{
    L2Normalize, LogSoftmax, ReduceAll, ReduceAny, ReduceLogSumExp, ReduceMax, ReduceMean,
    ReduceMin, ReduceProd, ReduceSum, Softmax,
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
pub(super) fn within_rows(x: &Dims, axis: isize) -> Result<Dims> {
    let across = |rank| resolve_axis(axis, rank).is_ok_and(|axis| axis < x.ragged_rank());
    ensure(!x.rank().is_some_and(across), ErrorKind::InvalidArgument, || {
        format!("axis {axis} runs across the rows of shape {x}")
    })?;
    x.along(axis)
}

/// Each entry ends with its examples: the two items of a row, what it makes of them, and a lone item.
macro_rules! reductions {
    ($($name:ident $options:ident [$($generics:tt)*] $T:ty: $row:literal => $total:literal, $lone:literal;)*) => {$(
        impl $options {
            /// A node that reduces `x`, dense or ragged, to a dense result.
            pub fn node<$($generics)* K: TensorKind>(&self, x: &Node<$T, K>) -> Node<$T> {
                let (options, dims) = (self.clone(), reduced(x.dims(), self.0.axis, self.0.keepdims));
                x.then(stringify!($name)).dims(dims).kernel(move |call| {
                    if const { K::IS_RAGGED } {
                        options.run_ragged(call.backend, call.ragged::<$T>(0))?.into_dense()
                    } else {
                        options.run(call.backend, call.dense::<$T>(0))
                    }
                })
            }

            /// A node that reduces `x` to a result which still has a ragged axis.
            ///
            /// ```
            /// # use tensor_ops::{graph::*, *};
            /// # let graph = Graph::new();
            #[doc = concat!(" let x = graph.constant(ragged![[[", $row, "], [", $lone, "]], []]);")]
            #[doc = concat!(" let y = ", stringify!($options), "::along(2).node_ragged(&x);")]
            /// let session = Session::new(graph, Sequential)?;
            #[doc = concat!(" assert_eq!(session.run(&y, Feed::new())?, ragged![[", $total, ", ", $lone, "], []]);")]
            /// # Ok::<(), Error>(())
            /// ```
            pub fn node_ragged<$($generics)*>(&self, x: &RaggedNode<$T>) -> RaggedNode<$T> {
                let (options, dims) = (self.clone(), reduced(x.dims(), self.0.axis, self.0.keepdims));
                x.then(stringify!($name)).dims(dims).kernel(move |call| {
                    options.run_ragged(call.backend, call.ragged::<$T>(0))?.into_ragged()
                })
            }
        }

        impl<$($generics)* K: TensorKind> Node<$T, K> {
            #[doc = concat!(
                " `", stringify!($name), "` along `axis`, which must leave no ragged axis. See [`",
                stringify!($options), "`], whose `node_ragged` may leave one."
            )]
            ///
            /// ```
            /// # use tensor_ops::{graph::*, *};
            /// # let graph = Graph::new();
            #[doc = concat!(" let x = graph.constant(ragged![[", $row, "], [", $lone, "]]);")]
            #[doc = concat!(" let y = x.", stringify!($name), "(1);")]
            /// let session = Session::new(graph, Sequential)?;
            #[doc = concat!(" assert_eq!(session.run(&y, Feed::new())?, [", $total, ", ", $lone, "]);")]
            /// # Ok::<(), Error>(())
            /// ```
            pub fn $name(&self, axis: isize) -> Node<$T> {
                $options::along(axis).node(self)
            }
        }
    )*};
}

reductions! {
    sum ReduceSum [T: Number,] T: "2.0, 6.0" => "8.0", "3.0";
    prod ReduceProd [T: Number,] T: "2.0, 6.0" => "12.0", "3.0";
    mean ReduceMean [T: Float,] T: "2.0, 6.0" => "4.0", "3.0";
    min ReduceMin [T: Number,] T: "2.0, 6.0" => "2.0", "3.0";
    max ReduceMax [T: Number,] T: "2.0, 6.0" => "6.0", "3.0";
    logsumexp ReduceLogSumExp [T: Float,] T: "2.0, 600.0" => "600.0", "3.0";
    any ReduceAny [] bool: "true, false" => "true", "false";
    all ReduceAll [] bool: "true, false" => "false", "true";
}

macro_rules! normalizations {
    ($($(#[$doc:meta])* $name:ident $options:ident,)*) => {
        impl<T: Float, K: TensorKind> Node<T, K> {$(
            $(#[$doc])*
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

normalizations! {
    /// [`Softmax`] along `axis`.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let shares = graph.constant(ragged![[3.0, 3.0], [7.0]]).softmax(1);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&shares, Feed::new())?, ragged![[0.5, 0.5], [1.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    softmax Softmax,
    /// [`LogSoftmax`] along `axis`.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let logs = graph.constant([3.0, 3.0]).log_softmax(0);
    /// let logs = Session::new(graph, Sequential)?.run(&logs, Feed::new())?;
    /// assert_eq!(format!("{logs:.3}"), "[-0.693 -0.693]");
    /// # Ok::<(), Error>(())
    /// ```
    log_softmax LogSoftmax,
    /// [`L2Normalize`] along `axis`.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let unit = graph.constant([3.0, 4.0]).l2_normalize(0);
    /// let unit = Session::new(graph, Sequential)?.run(&unit, Feed::new())?;
    /// assert_eq!(format!("{unit:.3}"), "[0.600 0.800]");
    /// # Ok::<(), Error>(())
    /// ```
    l2_normalize L2Normalize,
}

impl Cumsum {
    /// A node for the running sums of `x`.
    pub fn node<T: Number>(&self, x: &RaggedNode<T>) -> RaggedNode<T> {
        let (options, dims) = (self.clone(), within_rows(x.dims(), self.axis));
        x.then("cumsum")
            .dims(dims)
            .kernel(move |call| options.run_ragged(call.backend, call.ragged::<T>(0)))
    }

    /// [`node`](Self::node) for a dense `x`.
    pub fn node_dense<T: Number>(&self, x: &Node<T>) -> Node<T> {
        let (options, node) = (self.clone(), x.then("cumsum").dims(x.dims().along(self.axis)));
        node.kernel(move |call| options.run(call.backend, call.dense::<T>(0)))
    }
}

impl<T: Number> Node<T> {
    /// The running sums along `axis`. See [`Cumsum`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let sums = graph.constant([1, 2, 3]).cumsum(0);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&sums, Feed::new())?, [1, 3, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "cumulative_sum")]
    pub fn cumsum(&self, axis: isize) -> Self {
        Cumsum::along(axis).node_dense(self)
    }
}

impl<T: Number> RaggedNode<T> {
    /// The running sums along `axis`. See [`Cumsum`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let sums = graph.constant(ragged![[1, 2, 3], [4]]).cumsum(1);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&sums, Feed::new())?, ragged![[1, 3, 6], [4]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn cumsum(&self, axis: isize) -> Self {
        Cumsum::along(axis).node(self)
    }
}
