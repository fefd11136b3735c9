//! Matrix products.

use tensor_core::kernel::ensure;
use tensor_core::{ErrorKind, Float, Result};

use crate::graph::dims::{Dims, agree};
use crate::graph::node::{Node, RaggedNode};
use crate::graph::operand::Input;
use crate::{GroupedMatmul, Matmul};

impl<T: Float> Node<T> {
    /// The matrix product, by NumPy's rules. See [`Matmul`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let y = graph.constant(tensor![[1.0f32, 2.0], [3.0, 4.0]]).matmul([10.0, 1.0]);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&y, Feed::new())?, [12.0, 34.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn matmul(&self, other: impl Input<T>) -> Self {
        let other = other.into_node(self.graph());
        let node = self.then("matmul").input(&other).dims(product(self.dims(), other.dims()));
        node.kernel(|call| Matmul::new().run::<T>(call.backend, call.dense(0), call.dense(1)))
    }
}

impl<T: Float> RaggedNode<T> {
    /// The product of each item with one matrix or vector. See [`Matmul::run_ragged`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let words = graph.constant(RaggedTensor::from_row_lengths(tensor![[1.0, 2.0]], [1, 0])?);
    /// let y = words.matmul([10.0, 1.0]);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&y, Feed::new())?, ragged![[12.0], []]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn matmul(&self, other: impl Input<T>) -> Self {
        let other = other.into_node(self.graph());
        let dims =
            product(self.dims(), other.dims()).map(|dims| dims.ragged(self.dims().ragged_rank()));
        self.then("matmul").input(&other).dims(dims).kernel(|call| {
            Matmul::new().run_ragged::<T>(call.backend, call.ragged(0), call.dense(1))
        })
    }

    /// The rows of group `i` times `weights[i]`. See [`GroupedMatmul`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let tokens = graph.constant(RaggedTensor::from_row_lengths(tensor![[2.0]], [0, 1])?);
    /// let y = tokens.grouped_matmul(tensor![[[5.0]], [[7.0]]]).flat_values();
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&y, Feed::new())?, [[14.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn grouped_matmul(&self, weights: impl Input<T>) -> Self {
        let weights = weights.into_node(self.graph());
        let dims = grouped_product(self.dims(), weights.dims());
        self.then("grouped_matmul").input(&weights).dims(dims).kernel(|call| {
            GroupedMatmul::new().run::<T>(call.backend, call.ragged(0), call.dense(1))
        })
    }
}

fn grouped_product(x: &Dims, weights: &Dims) -> Result<Dims> {
    let (own, theirs) = (x.require_rank(3, "the groups")?, weights.require_rank(3, "the weights")?);
    ensure(agree(own[0], theirs[0]) && agree(own[2], theirs[1]), ErrorKind::Shape, || {
        format!("weights of shape {weights} are not a matrix for each group of shape {x}")
    })?;
    Ok(Dims::from([own[0].or(theirs[0]), None, theirs[2]]).ragged(1))
}

fn product(a: &Dims, b: &Dims) -> Result<Dims> {
    let refusal = || format!("shapes {a} and {b} cannot be multiplied as matrices");
    ensure(a.rank() != Some(0) && b.rank() != Some(0), ErrorKind::Shape, refusal)?;
    let (Some(left), Some(right)) = (a.axes(), b.axes()) else { return Ok(Dims::unknown()) };
    // A vector has no batch axes, and adds no axis of its own to the result.
    let (left_batch, left) = left.split_at(left.len().saturating_sub(2));
    let (right_batch, right) = right.split_at(right.len().saturating_sub(2));
    let (rows, depth) = left.split_at(left.len() - 1);
    ensure(agree(depth[0], right[0]), ErrorKind::Shape, refusal)?;
    Dims::from(left_batch).broadcast(&right_batch.into())?.edit(|axes| {
        axes.extend(rows.iter().chain(&right[1..]).copied());
        Ok(())
    })
}
