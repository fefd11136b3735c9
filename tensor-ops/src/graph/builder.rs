//! A graph, and the nodes that it starts from.

use std::fmt;
use std::sync::Arc;

use tensor_core::kernel::ensure;
use tensor_core::{Element, ErrorKind};

use super::definition::{Registry, Role};
use super::dims::Dims;
use super::kind::{Dense, Ragged};
use super::node::{NewNode, Node, RaggedNode};
use super::operand::{Constant, Input, Operand};
use super::print;
use super::value::Value;
use super::variable::Variable;

/// A computation under construction. [`Session::new`](super::Session::new) checks and takes it.
///
/// Adding a node never fails: see [where its errors surface](Node#errors).
///
/// A clone is another handle to the same graph, so several sessions can be made from one. Each has
/// variables of its own, and knows the nodes that existed when it was made.
///
/// It prints as a table:
///
/// ```
/// let graph = tensor_ops::graph::Graph::new();
/// let _ = graph.placeholder::<f32>("x", [None, Some(4)]).softmax(-1);
/// let table = "\
/// name       operation    type  shape   inputs
/// x          placeholder  f32   [?, 4]
/// softmax#1  softmax      f32   [?, 4]  x
/// ";
/// assert_eq!(graph.to_string(), table);
/// ```
#[derive(Clone, Default)]
pub struct Graph {
    pub(super) registry: Arc<Registry>,
}

impl Graph {
    /// A graph with no nodes.
    pub fn new() -> Self {
        Self::default()
    }

    /// A dense input that each run [feeds](super::Feed): `tf.placeholder`.
    ///
    /// With `None` for a name it is called `Placeholder`, then `Placeholder_1` and so on. A name that
    /// is taken is a mistake, since feeding by it would be ambiguous.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let x = graph.placeholder::<i32>("x", [2]);
    /// let double = &x * 2;
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&double, Feed::new().with(&x, [3, 4]))?, [6, 8]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn placeholder<'n, T: Element>(
        &self,
        name: impl Into<Option<&'n str>>,
        dims: impl Into<Dims>,
    ) -> Node<T> {
        self.input(name.into(), dims.into()).add(Role::Placeholder(None))
    }

    /// A ragged input: `tf.ragged.placeholder`. Its second dimension is the ragged one, unless
    /// `dims` is marked with [`Dims::ragged`].
    ///
    /// ```
    /// # let graph = tensor_ops::graph::Graph::new();
    /// let ids = graph.ragged_placeholder::<i64>("ids", [None, None]);
    /// assert_eq!(ids.dims().to_string(), "[?, ~]");
    /// ```
    pub fn ragged_placeholder<'n, T: Element>(
        &self,
        name: impl Into<Option<&'n str>>,
        dims: impl Into<Dims>,
    ) -> RaggedNode<T> {
        let dims = dims.into();
        let ragged_rank = dims.ragged_rank().max(1);
        self.input(name.into(), dims.ragged(ragged_rank)).add(Role::Placeholder(None))
    }

    /// An input that is `default`, a value or a node, unless it is fed:
    /// `tf.placeholder_with_default`. A run that feeds it does not compute the default.
    ///
    /// ```
    /// use tensor_ops::graph::{Feed, Graph, Session};
    /// use tensor_ops::{Sequential, graph::Dims};
    ///
    /// let graph = Graph::new();
    /// let a = graph.placeholder_with_default("a", Dims::scalar(), 1);
    /// let sum = &a + graph.constant(1);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&sum, Feed::new())?, 2);
    /// assert_eq!(session.run(&sum, Feed::new().with(&a, -1))?, 0);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    pub fn placeholder_with_default<'n, T: Element>(
        &self,
        name: impl Into<Option<&'n str>>,
        dims: impl Into<Dims>,
        default: impl Input<T>,
    ) -> Node<T> {
        let (dims, default) = (dims.into(), self.node(default));
        let node = self.input(name.into(), Dims::unknown()).input(&default);
        node.dims(dims.merge(default.dims()).map(|_| dims.clone())).add(Role::Placeholder(Some(
            Arc::new(move |call| {
                call.value(0).rearranged::<T>(|view| {
                    ensure(dims.admits(view.shape()), ErrorKind::Shape, || {
                        format!("its shape is {dims}, but its default's is {:?}", view.shape())
                    })?;
                    Ok(view.clone())
                })
            }),
        )))
    }

    /// A ragged input that is `default`, a value or a node, unless it is fed. `dims` are as for
    /// [`ragged_placeholder`](Self::ragged_placeholder).
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let seen = graph.ragged_placeholder_with_default("seen", [None, None], ragged![[7], []]);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&seen, Feed::new())?, ragged![[7], []]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn ragged_placeholder_with_default<'n, T: Element>(
        &self,
        name: impl Into<Option<&'n str>>,
        dims: impl Into<Dims>,
        default: impl Operand<T, Kind = Ragged>,
    ) -> RaggedNode<T> {
        let (dims, default) = (dims.into(), self.node(default));
        let dims = dims.clone().ragged(dims.ragged_rank().max(1));
        let node = self.input(name.into(), Dims::unknown()).input(&default);
        node.dims(dims.merge(default.dims()).map(|_| dims.clone())).add(Role::Placeholder(Some(
            Arc::new(move |call| {
                let own = Dims::of_ragged(&call.ragged::<T>(0));
                ensure(dims.merge(&own).is_ok(), ErrorKind::Shape, || {
                    format!("its shape is {dims}, but its default's is {own}")
                })?;
                call.value(0).to_ragged::<T>(call.backend).map(Value::owned)
            }),
        )))
    }

    /// A fixed value: `tf.constant`. Tensors and tables are shared, and not copied.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let two = graph.constant(1) + 1;
    /// assert_eq!(Session::new(graph, Sequential)?.run(&two, Feed::new())?, 2);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn constant<T: Element, C: Constant<T>>(&self, value: C) -> Node<T, C::Kind> {
        self.node(value)
    }

    /// A dense tensor of fixed shape that each session keeps between runs: `tf.Variable`.
    ///
    /// With `None` for a name it is called `Variable`, then `Variable_1` and so on.
    ///
    /// See the example at [`Variable`].
    pub fn variable<'n, T: Element>(
        &self,
        name: impl Into<Option<&'n str>>,
        initial: impl Constant<T, Kind = Dense>,
    ) -> Variable<T> {
        Variable::new(self.begin("variable").name(name.into(), "Variable"), initial.into_value())
    }

    /// The graph in Graphviz's DOT language.
    pub fn to_dot(&self) -> String {
        print::Dot(&self.registry.lock().nodes).to_string()
    }

    pub(super) fn begin(&self, operation: &'static str) -> NewNode {
        NewNode::new(&Arc::downgrade(&self.registry), operation)
    }

    pub(super) fn node<T: Element, A: Operand<T>>(&self, operand: A) -> Node<T, A::Kind> {
        operand.into_node(&Arc::downgrade(&self.registry))
    }

    fn input(&self, name: Option<&str>, dims: Dims) -> NewNode {
        self.begin("placeholder").name(name, "Placeholder").dims(Ok(dims))
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        print::table(&self.registry.lock().nodes, f)
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("nodes", &self.registry.lock().nodes.len())
            .finish_non_exhaustive()
    }
}
