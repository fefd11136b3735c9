//! Softmax and selection among the rows that share an id.

use tensor_core::kernel::ensure;
use tensor_core::{Element, ErrorKind, Float, Index, Result};

use super::ragged::list_len;
use crate::graph::dims::{Dim, Dims, agree};
use crate::graph::node::Node;
use crate::graph::operand::Input;
use crate::{Order, ScatterArg, SegmentSoftmax};

impl<T: Float> Node<T> {
    /// A softmax among the rows that share an id, where `segments` is a number or a scalar node. See
    /// [`SegmentSoftmax`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let shares = graph.constant([4.0, 7.0, 4.0]).segment_softmax([1, 0, 1], 2);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&shares, Feed::new())?, [0.5, 1.0, 0.5]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn segment_softmax<I: Index, N: Index>(
        &self,
        ids: impl Input<I>,
        segments: impl Input<N>,
    ) -> Self {
        let (ids, segments) = (ids.into_node(self.graph()), segments.into_node(self.graph()));
        let dims =
            segments.known_count("segments").and(with_rows(self.dims(), &ids, self.dims().dim(0)));
        self.then("segment_softmax").input(&ids).input(&segments).dims(dims).kernel(|call| {
            let softmax = SegmentSoftmax::new(call.count::<N>(2, "segments")?);
            softmax.run(call.backend, call.dense::<T>(0), call.dense::<I>(1))
        })
    }
}

impl<T: Element> Node<T> {
    /// For each of `rows` rows, a number or a scalar node, the row of this that sends it the largest value.
    /// See [`ScatterArg`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let winners = graph.constant([5, 9, 7]).scatter_argmax([1, 1, 1], 2);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&winners, Feed::new())?, [-1, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn scatter_argmax<I: Index, N: Index>(
        &self,
        index: impl Input<I>,
        rows: impl Input<N>,
    ) -> Node<i64> {
        self.scatter_arg(Order::Largest, index, rows)
    }

    /// [`scatter_argmax`](Self::scatter_argmax) for the smallest value.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let winners = graph.constant([5, 9, 7]).scatter_argmin([1, 1, 1], 2);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&winners, Feed::new())?, [-1, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn scatter_argmin<I: Index, N: Index>(
        &self,
        index: impl Input<I>,
        rows: impl Input<N>,
    ) -> Node<i64> {
        self.scatter_arg(Order::Smallest, index, rows)
    }

    fn scatter_arg<I: Index, N: Index>(
        &self,
        order: Order,
        index: impl Input<I>,
        rows: impl Input<N>,
    ) -> Node<i64> {
        let (index, rows) = (index.into_node(self.graph()), rows.into_node(self.graph()));
        let dims = rows.known_count("rows").and_then(|rows| with_rows(self.dims(), &index, rows));
        self.then("scatter_arg").input(&index).input(&rows).dims(dims).kernel(move |call| {
            let options = ScatterArg::new(call.count::<N>(2, "rows")?).order(order);
            options.run(call.backend, call.dense::<I>(1), call.dense::<T>(0))
        })
    }
}

/// The shape of `x` with another number of `rows`, if it may have one for each of `ids`.
fn with_rows<I>(x: &Dims, ids: &Node<I>, rows: Dim) -> Result<Dims> {
    ensure(x.rank() != Some(0) && agree(list_len(ids)?, x.dim(0)), ErrorKind::Shape, || {
        format!("ids of shape {} are not one for each row of shape {x}", ids.dims())
    })?;
    x.edit(|axes| {
        axes[0] = rows;
        Ok(())
    })
}
