//! The scatters. A node gives an updated copy of its destination, and writes to the destination
//! itself when nothing else will read it.

use tensor_core::kernel::ensure;
use tensor_core::{Element, ErrorKind, Index, Number, Result, Tensor};

use super::gather::{addressed, check_fit};
use crate::graph::builder::Graph;
use crate::graph::dims::Dims;
use crate::graph::node::Node;
use crate::graph::operand::Input;
use crate::{Reduce, Scatter, ScatterNd, ScatterRows};

impl<T: Element> Node<T> {
    /// A copy with the elements at `index` along `axis` replaced by `src`. See [`Scatter`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let dest = graph.constant(tensor![[0, 0, 0], [0, 0, 0]]);
    /// let marked = dest.scatter(tensor![[2], [0]], 1, 1);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&marked, Feed::new())?, [[0, 0, 1], [1, 0, 0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn scatter<I: Index>(&self, index: impl Input<I>, src: impl Input<T>, axis: isize) -> Self {
        Scatter::along(axis).node(self, index, src)
    }

    /// A copy with the rows at `index` replaced by those of `src`. See [`ScatterRows`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let dest = graph.constant(tensor![[1, 2], [3, 4]]);
    /// let updated = dest.scatter_rows([1], tensor![[8, 9]]);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&updated, Feed::new())?, [[1, 2], [8, 9]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn scatter_rows<I: Index>(&self, index: impl Input<I>, src: impl Input<T>) -> Self {
        ScatterRows::new().node(self, index, src)
    }
}

impl Graph {
    /// Zeros of `shape`, a list or a node, plus `updates` at `indices`. See [`ScatterNd`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let sums = graph.scatter_nd(tensor![[2], [0], [2]], [1, 5, 3], [4]);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&sums, Feed::new())?, [5, 0, 4, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn scatter_nd<T: Number, I: Index, S: Index>(
        &self,
        indices: impl Input<I>,
        updates: impl Input<T>,
        shape: impl Input<S>,
    ) -> Node<T> {
        let (indices, updates, shape) = (self.node(indices), self.node(updates), self.node(shape));
        let dims = (shape.known_shape("the shape"))
            .and_then(|dest| ScatterNd::new().infer::<T>(&dest, indices.dims(), updates.dims()));
        self.begin("scatter_nd").input(&indices).input(&updates).input(&shape).dims(dims).kernel(
            |call| {
                let shape = call.shape::<S>(2, "the shape")?;
                ScatterNd::new().run_from_zeros(
                    call.backend,
                    call.dense::<I>(0),
                    call.dense::<T>(1),
                    shape,
                )
            },
        )
    }
}

macro_rules! scatters {
    ($($options:ident $name:literal),*) => {$(
        impl $options {
            /// A node for a copy of `dest` with `src` scattered into it. An intermediate `dest` that
            /// nothing else reads is reused, and not copied.
            pub fn node<T: Element, I: Index>(
                &self,
                dest: &Node<T>,
                index: impl Input<I>,
                src: impl Input<T>,
            ) -> Node<T> {
                let (index, src) = (index.into_node(dest.graph()), src.into_node(dest.graph()));
                let (options, dims) = (self.clone(), self.infer::<T>(dest.dims(), index.dims(), src.dims()));
                dest.then($name).input(&index).input(&src).dims(dims).kernel(move |call| {
                    let mut dest: Tensor<T> = call.take_writable(0)?;
                    options.run(call.backend, &mut dest, call.dense::<I>(1), call.dense::<T>(2))?;
                    Ok(dest)
                })
            }
        }
    )*};
}

scatters!(Scatter "scatter", ScatterRows "scatter_rows", ScatterNd "scatter_nd");

impl Scatter {
    fn infer<T: Element>(&self, dest: &Dims, index: &Dims, src: &Dims) -> Result<Dims> {
        self.rule.check(T::DTYPE)?;
        check_fit(index, "destination", dest, Some(self.axis))?;
        if src.rank() != Some(0) {
            check_fit(index, "source", src, None)?;
        }
        Ok(dest.clone())
    }
}

impl ScatterRows {
    pub(in crate::graph) fn infer<T: Element>(
        &self,
        dest: &Dims,
        index: &Dims,
        src: &Dims,
    ) -> Result<Dims> {
        self.rule.check(T::DTYPE)?;
        let count = index.require_rank(1, "the index")?[0];
        check_source(
            src,
            &dest.along(0)?.edit(|axes| {
                axes[0] = count;
                Ok(())
            })?,
        )?;
        Ok(dest.clone())
    }

    /// Whether the rows that it reaches lose their old values.
    pub(in crate::graph) fn overwrites(&self) -> bool {
        self.rule.reduce == Reduce::Replace || !self.rule.include_self
    }
}

impl ScatterNd {
    fn infer<T: Element>(&self, dest: &Dims, indices: &Dims, updates: &Dims) -> Result<Dims> {
        self.rule.check(T::DTYPE)?;
        ensure(!matches!(indices.axes(), Some([.., Some(0)])), ErrorKind::Shape, || {
            format!("indices of shape {indices} hold 0 coordinates each, but need at least 1")
        })?;
        check_source(updates, &addressed(dest, indices, 0)?)?;
        Ok(dest.clone())
    }
}

fn check_source(src: &Dims, due: &Dims) -> Result<()> {
    ensure(src.rank() == Some(0) || src.merge(due).is_ok(), ErrorKind::Shape, || {
        format!("the source has shape {src}, but the index and destination call for {due}")
    })
}
