//! Between ragged tensors and padded dense ones.

use tensor_core::kernel::ensure;
use tensor_core::{Element, ErrorKind, Index, Result};
use tensor_ragged::{Pad, Unpad};

use super::ragged::list_len;
use crate::graph::dims::{Dim, Dims, agree};
use crate::graph::node::{Node, RaggedNode};
use crate::graph::operand::Input;

impl<T: Element> RaggedNode<T> {
    /// The rows, filled with `value` up to the longest.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let padded = graph.constant(ragged![[1, 2], [], [3]]).to_padded(0);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&padded, Feed::new())?, [[1, 2], [0, 0], [3, 0]]);
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "to_tensor")]
    pub fn to_padded(&self, value: T) -> Node<T> {
        self.pad(&Pad::new(value))
    }

    /// The rows, padded and truncated as `options` say.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let x = graph.constant(ragged![[1], [2, 3, 4]]);
    /// let padded = x.pad(&Pad::new(0).length(2).side(Side::Left));
    /// assert_eq!(Session::new(graph, Sequential)?.run(&padded, Feed::new())?, [[0, 1], [2, 3]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn pad(&self, options: &Pad<T>) -> Node<T> {
        let (dims, options) = (padded(self.dims(), options.requested_shape()), options.clone());
        self.then("pad")
            .dims(dims)
            .kernel(move |call| options.run(call.backend, call.ragged::<T>(0)))
    }

    /// Where [`pad`](Self::pad) puts values and not padding. See [`Pad::run_mask`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let mask = graph.constant(ragged![[1], [2, 3]]).padding_mask(&Pad::new(0));
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&mask, Feed::new())?, [[true, false], [true, true]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn padding_mask(&self, options: &Pad<T>) -> Node<bool> {
        let dims = padded(self.dims(), options.requested_shape()).and_then(|dims| {
            dims.edit(|axes| {
                axes.truncate(self.dims().ragged_rank() + 1);
                Ok(())
            })
        });
        let options = options.clone();
        self.then("padding_mask")
            .dims(dims)
            .kernel(move |call| options.run_mask(call.backend, call.ragged::<T>(0)))
    }

    /// The first `lengths` items of each row of `padded`.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let padded = graph.constant(tensor![[1, 2], [3, 0]]);
    /// let rows = RaggedNode::from_padded(&padded, [2, 1]);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&rows, Feed::new())?, ragged![[1, 2], [3]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_padded<I: Index>(padded: &Node<T>, lengths: impl Input<I>) -> Self {
        padded.unpad(&Unpad::new(), lengths)
    }

    /// The rows of `padded` without their trailing `value`s.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let padded = graph.constant(tensor![[1, 2], [3, 0]]);
    /// let rows = RaggedNode::from_padded_by_value(&padded, 0);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&rows, Feed::new())?, ragged![[1, 2], [3]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_padded_by_value(padded: &Node<T>, value: T) -> Self {
        padded.unpad_by_value(&Unpad::new(), value)
    }
}

impl<T: Element> Node<T> {
    /// [`RaggedNode::from_padded`] with options.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let padded = graph.constant(tensor![[1, 2], [0, 3]]);
    /// let rows = padded.unpad(&Unpad::new().side(Side::Left), [2, 1]);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&rows, Feed::new())?, ragged![[1, 2], [3]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn unpad<I: Index>(&self, options: &Unpad, lengths: impl Input<I>) -> RaggedNode<T> {
        let (options, lengths) = (options.clone(), lengths.into_node(self.graph()));
        let dims = list_len(&lengths).and_then(|rows| unpadded(self.dims(), rows));
        let node = self.then("from_padded").input(&lengths).dims(dims);
        node.kernel(move |call| options.run(call.backend, call.dense::<T>(0), call.dense::<I>(1)))
    }

    /// [`RaggedNode::from_padded_by_value`] with options.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let padded = graph.constant(tensor![[1, 2], [0, 3]]);
    /// let rows = padded.unpad_by_value(&Unpad::new().side(Side::Left), 0);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&rows, Feed::new())?, ragged![[1, 2], [3]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn unpad_by_value(&self, options: &Unpad, value: T) -> RaggedNode<T> {
        let (options, node) = (options.clone(), self.then("from_padded_by_value"));
        node.dims(unpadded(self.dims(), None))
            .kernel(move |call| options.run_by_value(call.backend, call.dense::<T>(0), value))
    }
}

fn padded(x: &Dims, requested: &[Dim]) -> Result<Dims> {
    x.clone().ragged(0).edit(|axes| {
        ensure(requested.len() <= axes.len(), ErrorKind::Shape, || {
            format!("shape {} has more axes than shape {x}", Dims::from(requested))
        })?;
        axes.iter_mut().zip(requested).for_each(|(dim, wanted)| *dim = wanted.or(*dim));
        Ok(())
    })
}

fn unpadded(x: &Dims, lengths: Dim) -> Result<Dims> {
    x.clone().ragged(1).edit(|axes| {
        ensure(axes.len() >= 2, ErrorKind::Shape, || format!("shape {x} has no rows of items"))?;
        ensure(agree(axes[0], lengths), ErrorKind::Shape, || {
            format!("there are {} lengths for shape {x}", lengths.unwrap_or(0))
        })?;
        (axes[0], axes[1]) = (axes[0].or(lengths), None);
        Ok(())
    })
}
