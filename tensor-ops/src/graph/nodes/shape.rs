//! Reading a dense node's shape, and seeing its elements under another.

use tensor_core::kernel::{
    Steps, element_count, ensure, resolve_axis, resolve_position, resolve_shape,
};
use tensor_core::{Element, Error, ErrorKind, Index, Result, Selector, Tensor, TensorView};

use crate::Tile;
use crate::graph::definition::Contents;
use crate::graph::dims::{Axes, Dim, Dims, agree};
use crate::graph::node::{NewNode, Node};
use crate::graph::operand::Input;
use crate::graph::value::Value;

impl<T: Element> Node<T> {
    /// The dimensions, as a list: `tf.shape`. `.slice(s![0])` picks one of them.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let shape = graph.constant(tensor![[1, 2, 3], [4, 5, 6]]).shape();
    /// assert_eq!(Session::new(graph, Sequential)?.run(&shape, Feed::new())?, [2, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn shape(&self) -> Node<i64> {
        let known = |axes: &[Dim]| axes.iter().map(|&dim| i64::try_from(dim?).ok()).collect();
        let node = self.then("shape").dims(Ok([self.dims().rank()].into()));
        node.contents(self.dims().axes().map(known))
            .kernel(|call| Ok(call.dense::<T>(0).shape().iter().map(|&dim| dim as i64).collect()))
    }

    /// The same elements under `shape`, a list or a node, in which one dimension may be -1 for "the
    /// rest": `tf.reshape`. Only a strided input is copied.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let pairs = graph.constant([1, 2, 3, 4]).reshape([-1, 2]);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&pairs, Feed::new())?, [[1, 2], [3, 4]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn reshape<I: Index>(&self, shape: impl Input<I>) -> Self {
        let shape = shape.into_node(self.graph());
        let dims = shape.known_list("the shape").and_then(|list| reshaped(self.dims(), list));
        self.in_same_order("reshape", dims).input(&shape).value(|call| {
            let shape = call.list::<I>(1, "the shape")?;
            if call.dense::<T>(0).as_slice().is_some() {
                return call.value(0).rearranged::<T>(|view| view.reshape(&shape));
            }
            call.tensor::<T>(0)?.reshape(&shape).map(Value::owned)
        })
    }

    /// The same elements without `axis`, whose dimension must be 1.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let list = graph.constant(tensor![[1], [2]]).squeeze(1);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&list, Feed::new())?, [1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn squeeze(&self, axis: isize) -> Self {
        let dims = self.dims().edit(|axes| {
            let dim = axes.remove(resolve_axis(axis, axes.len())?);
            ensure(agree(dim, Some(1)), ErrorKind::Shape, || {
                format!("axis {axis} of shape {} is not of size 1", self.dims())
            })
        });
        rearrange(self.in_same_order("squeeze", dims), move |view| view.squeeze(axis))
    }

    /// The same elements with a dimension of 1 at `axis` of the result.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let column = graph.constant([1, 2]).unsqueeze(1);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&column, Feed::new())?, [[1], [2]]);
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "expand_dims")]
    pub fn unsqueeze(&self, axis: isize) -> Self {
        rearrange(self.in_same_order("unsqueeze", unsqueezed(self.dims(), axis)), move |view| {
            view.unsqueeze(axis)
        })
    }

    /// The view whose axis `i` is this node's axis `axes[i]`. Nothing is copied.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let columns = graph.constant(tensor![[1, 2, 3], [4, 5, 6]]).transpose([1, 0]);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&columns, Feed::new())?, [[1, 4], [2, 5], [3, 6]]);
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "permute")]
    pub fn transpose(&self, axes: impl AsRef<[isize]>) -> Self {
        let axes = axes.as_ref().to_vec();
        let node = self.then("transpose").dims(transposed(self.dims(), &axes));
        rearrange(node, move |view| view.transpose(&axes))
    }

    /// The positions and ranges that [`s!`](crate::s) lists. Nothing is copied.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let tail = graph.constant(tensor![[1, 2, 3], [4, 5, 6]]).slice(s![-1, 1..]);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&tail, Feed::new())?, [5, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn slice(&self, selectors: impl AsRef<[Selector]>) -> Self {
        let selectors = selectors.as_ref().to_vec();
        let node = self.then("slice").dims(sliced(self.dims(), &selectors));
        rearrange(node.contents(self.sliced_contents(&selectors)), move |view| {
            view.slice(&selectors)
        })
    }

    /// Repeats the elements to fill `shape`, a list or a node. Nothing is copied.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let rows = graph.constant([1, 2]).broadcast_to([2, 2]);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&rows, Feed::new())?, [[1, 2], [1, 2]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn broadcast_to<I: Index>(&self, shape: impl Input<I>) -> Self {
        let shape = shape.into_node(self.graph());
        let dims = (shape.known_shape("the shape"))
            .and_then(|target| target.merge(&self.dims().broadcast(&target)?));
        self.then("broadcast_to").input(&shape).dims(dims).value(|call| {
            let shape = call.shape::<I>(1, "the shape")?;
            call.value(0).rearranged::<T>(|view| view.broadcast_to(&shape))
        })
    }

    /// Repeats the whole tensor along each axis by `multiples`, a list or a node. See [`Tile`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let twice = graph.constant([1, 2]).tile([2]);
    /// assert_eq!(Session::new(graph, Sequential)?.run(&twice, Feed::new())?, [1, 2, 1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn tile<I: Index>(&self, multiples: impl Input<I>) -> Self {
        let multiples = multiples.into_node(self.graph());
        let dims = multiples.known_shape("the multiples").and_then(|all| tiled(self.dims(), &all));
        self.then("tile").input(&multiples).dims(dims).kernel(|call| {
            Tile::new(call.shape::<I>(1, "the multiples")?).run(call.backend, call.dense::<T>(0))
        })
    }

    /// Begins a node with these elements in this order, so that what is known of them still holds.
    fn in_same_order(&self, operation: &'static str, dims: Result<Dims>) -> NewNode {
        let count = |dims: &Dims| element_count(&dims.shape()?).ok();
        let kept =
            self.contents().filter(|all| dims.as_ref().ok().and_then(count) == Some(all.len()));
        self.then(operation).contents(kept.map(<[_]>::to_vec)).dims(dims)
    }

    /// Slices the positions of the known elements, and looks those up.
    fn sliced_contents(&self, selectors: &[Selector]) -> Option<Contents> {
        let contents = self.contents()?;
        let positions = Tensor::from_fn(self.dims().shape()?, |position| position).ok()?;
        Some(positions.slice(selectors).ok()?.iter().map(|&position| contents[position]).collect())
    }
}

fn rearrange<T: Element>(
    node: NewNode,
    change: impl for<'v> Fn(&TensorView<'v, T>) -> Result<TensorView<'v, T>> + Send + Sync + 'static,
) -> Node<T> {
    node.value(move |call| call.value(0).rearranged(&change))
}

pub(super) fn unsqueezed(x: &Dims, axis: isize) -> Result<Dims> {
    x.edit(|axes| resolve_axis(axis, axes.len() + 1).map(|axis| axes.insert(axis, Some(1))))
}

fn reshaped(x: &Dims, list: Option<Contents>) -> Result<Dims> {
    let Some(list) = list else { return Ok(Dims::unknown()) };
    if let (Some(own), Some(wanted)) = (x.shape(), list.iter().copied().collect::<Option<Vec<_>>>())
    {
        return Ok(resolve_shape(&wanted, element_count(&own)?)?[..].into());
    }
    let negative = Vec::from_iter(list.iter().flatten().filter(|&&dim| dim < 0));
    ensure(matches!(negative[..], [] | [-1]), ErrorKind::Shape, || {
        "a shape may have one -1 and no other negative dimension".into()
    })?;
    Ok(list.into_iter().map(|dim| usize::try_from(dim?).ok()).collect())
}

fn transposed(x: &Dims, axes: &[isize]) -> Result<Dims> {
    let own = x.require_rank(axes.len(), "what is transposed")?;
    let axes =
        axes.iter().map(|&axis| resolve_axis(axis, own.len())).collect::<Result<Vec<_>>>()?;
    ensure((0..own.len()).all(|axis| axes.contains(&axis)), ErrorKind::Shape, || {
        format!("{axes:?} does not name each of the {} axes once", own.len())
    })?;
    Ok(axes.iter().map(|&axis| own[axis]).collect())
}

pub(super) fn sliced(x: &Dims, selectors: &[Selector]) -> Result<Dims> {
    x.edit(|axes| {
        ensure(selectors.len() <= axes.len(), ErrorKind::Shape, || {
            format!("{} axes were selected from shape {x}", selectors.len())
        })?;
        let mut kept = Axes::new();
        for (axis, (&dim, &selector)) in axes.iter().zip(selectors).enumerate() {
            match (selector, dim) {
                (Selector::Range { start, stop, step }, _) => {
                    let steps = Steps::new(start, stop, step, dim.unwrap_or(0))?;
                    kept.push(dim.map(|_| steps.count));
                }
                (Selector::At(position), Some(dim))
                    if resolve_position(position, dim).is_none() =>
                {
                    let message =
                        format!("position {position} is outside axis {axis} of size {dim}");
                    return Err(Error::new(ErrorKind::OutOfRange, message));
                }
                _ => {}
            }
        }
        kept.extend_from_slice(&axes[selectors.len()..]);
        *axes = kept;
        Ok(())
    })
}

pub(super) fn tiled(x: &Dims, multiples: &Dims) -> Result<Dims> {
    multiples.edit(|axes| {
        let Some(own) = x.axes() else {
            axes.fill(None);
            return Ok(());
        };
        ensure(axes.len() >= own.len(), ErrorKind::Shape, || {
            format!("shape {x} needs {} multiples, but {multiples} were given", own.len())
        })?;
        for (dim, &len) in axes.iter_mut().rev().zip(own.iter().rev()) {
            *dim = dim.zip(len).and_then(|(multiple, len)| multiple.checked_mul(len));
        }
        Ok(())
    })
}
