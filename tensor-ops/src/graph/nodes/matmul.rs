//! Matrix products.

use tensor_core::kernel::ensure;
use tensor_core::{ErrorKind, Float, Result};

use crate::Matmul;
use crate::graph::dims::{Dims, agree};
use crate::graph::node::Node;
use crate::graph::operand::Input;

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
