//! Typed handles, and the one way in which a node is added to a graph.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Weak};

use tensor_core::kernel::ensure;
use tensor_core::{Element, ErrorKind, Result};

use super::definition::{Contents, Definition, Draft, Registry, Role, Signature};
use super::dims::Dims;
use super::kind::{Dense, Kind, RAGGED_PREFIX, Ragged, TensorKind};
use super::lent::element_name;
use super::value::{Call, Value};

/// A tensor of `T` that a [`Session`](super::Session) can compute. Cheap to clone.
///
/// Its methods add nodes to its graph. Each follows the rules of the direct operation of the same
/// name, and calls the same kernel. Their examples leave out the imports and
/// `let graph = Graph::new()`.
///
/// `K` is the [kind](super::kind) of tensor, which is dense unless given.
///
/// ```
/// use tensor_ops::graph::{Feed, Graph, Session};
/// use tensor_ops::{Combiner, Gather, Sequential, ragged, tensor};
///
/// let graph = Graph::new();
/// let ids = graph.ragged_placeholder::<i64>("ids", [None, None]);
/// let table = graph.constant(tensor![[1.0f32, 0.0], [0.0, 3.0]]);
/// let pooled = table.embedding_bag(&ids, Combiner::Sum) * 2.0;
/// // An operation with options makes its node with `node`, where its direct form has `run`.
/// let second = Gather::along(1).node(&pooled, 1);
///
/// let session = Session::new(graph, Sequential)?;
/// assert_eq!(session.run(&second, Feed::new().with(&ids, &ragged![[0, 1], []]))?, [6.0, 0.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// No method that adds a node fails, here, on a [`Graph`](super::Graph) or on an options struct.
/// A node has the errors of its direct operation. They name the node, and surface in two places:
///
/// - [`Session::new`](super::Session::new) returns the first mistake that shows while the graph is
///   built, such as known shapes that cannot fit, or an axis that does not exist.
/// - [`Session::run`](super::Session::run) returns the rest, for the nodes that it computes: an index
///   out of range, a shape that was not known before, or a result that cannot be allocated.
///
/// ```
/// # use tensor_ops::{graph::*, *};
/// let graph = Graph::new();
/// let x = graph.constant([10, 20]);
///
/// let outside = x.gather([2], 0);
/// let session = Session::new(graph.clone(), Sequential)?;
/// assert_eq!(session.run(&outside, Feed::new()).unwrap_err().kind(), ErrorKind::OutOfRange);
///
/// let _misfit = &x + [1, 2, 3];
/// assert_eq!(Session::new(graph, Sequential).unwrap_err().kind(), ErrorKind::Shape);
/// # Ok::<(), Error>(())
/// ```
#[must_use = "a node does nothing unless a run fetches it, or something that reads it"]
pub struct Node<T, K = Dense> {
    pub(super) signature: Arc<Signature>,
    marker: PhantomData<fn() -> (T, K)>,
}

/// A node whose value is a ragged tensor.
pub type RaggedNode<T> = Node<T, Ragged>;

impl<T, K> Node<T, K> {
    pub(super) fn from_signature(signature: Arc<Signature>) -> Self {
        Self { signature, marker: PhantomData }
    }

    /// The name that errors and printed graphs use. Unless one was given, it is the operation and
    /// the node's position, such as `add#2`.
    pub fn name(&self) -> &str {
        &self.signature.name
    }

    /// What is known of the shape before a run.
    pub fn dims(&self) -> &Dims {
        &self.signature.dims
    }

    /// Gives the node a name, which no other node of the graph may have.
    pub fn named(self, name: &str) -> Self {
        let signature = Arc::new(Signature { name: name.into(), ..(*self.signature).clone() });
        if let Some(graph) = signature.graph.upgrade() {
            graph.lock().rename(&signature);
        }
        Self::from_signature(signature)
    }

    pub(super) fn graph(&self) -> &Weak<Registry> {
        &self.signature.graph
    }

    pub(super) fn contents(&self) -> Option<&[Option<i64>]> {
        self.signature.contents.as_deref()
    }

    /// Begins a node whose first input is this one.
    pub(super) fn then(&self, operation: &'static str) -> NewNode {
        NewNode::new(self.graph(), operation).input(self)
    }
}

impl Node<(), ()> {
    /// A node for one tensor of a [bundle](NewNode::bundle).
    pub(super) fn part<R: Any, T: Element, K: Kind<T>>(
        &self,
        name: &'static str,
        dims: Dims,
        take: fn(&R) -> K::Output,
    ) -> Node<T, K> {
        self.then(name).dims(Ok(dims)).kernel(move |call| Ok(take(call.value(0).stored())))
    }
}

impl<T, K> Clone for Node<T, K> {
    fn clone(&self) -> Self {
        Self::from_signature(self.signature.clone())
    }
}

impl<T, K> fmt::Debug for Node<T, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({:?}: {} {})", self.name(), self.signature.type_name(), self.dims())
    }
}

/// A node in the making: its inputs, what is inferred about it, and last its kernel.
#[must_use]
pub(super) struct NewNode {
    graph: Weak<Registry>,
    operation: &'static str,
    naming: Naming,
    inputs: Vec<Arc<Signature>>,
    dims: Result<Dims>,
    contents: Option<Contents>,
}

/// The two results of a kernel such as `top_k`.
type Pair = [Box<dyn Any>; 2];

enum Naming {
    ByPosition,
    Given(String),
    FromStem(&'static str),
}

impl NewNode {
    pub(super) fn new(graph: &Weak<Registry>, operation: &'static str) -> Self {
        let (graph, naming, dims) = (graph.clone(), Naming::ByPosition, Ok(Dims::unknown()));
        Self { graph, operation, naming, inputs: Vec::new(), dims, contents: None }
    }

    pub(super) fn input<T, K>(mut self, input: &Node<T, K>) -> Self {
        self.inputs.push(input.signature.clone());
        self
    }

    /// Calls the node `name`, or failing that by a name made from `stem`.
    pub(super) fn name(self, name: Option<&str>, stem: &'static str) -> Self {
        Self {
            naming: name.map_or(Naming::FromStem(stem), |name| Naming::Given(name.into())),
            ..self
        }
    }

    /// The inferred shape, or the mistake that inferring it found.
    pub(super) fn dims(self, dims: Result<Dims>) -> Self {
        Self { dims, ..self }
    }

    pub(super) fn contents(self, contents: Option<Contents>) -> Self {
        Self { contents, ..self }
    }

    /// Adds a node whose kernel makes a new tensor.
    pub(super) fn kernel<T: Element, K: Kind<T>>(
        self,
        kernel: impl Fn(&mut Call<'_, '_>) -> Result<K::Output> + Send + Sync + 'static,
    ) -> Node<T, K> {
        self.value(move |call| kernel(call).map(Value::owned))
    }

    /// Adds a node whose kernel wraps its own result, which may borrow from a feed.
    pub(super) fn value<T: Element, K: Kind<T>>(
        self,
        kernel: impl for<'a> Fn(&mut Call<'_, 'a>) -> Result<Value<'a>> + Send + Sync + 'static,
    ) -> Node<T, K> {
        self.add(Role::Computed(Arc::new(kernel)))
    }

    /// Adds a node whose kernel gives two tensors of shape `dims`, and a node for each of them.
    pub(super) fn pair<A: Element, B: Element, K: TensorKind>(
        self,
        dims: Result<Dims>,
        [first, second]: [&'static str; 2],
        kernel: impl Fn(&mut Call<'_, '_>) -> Result<Pair> + Send + Sync + 'static,
    ) -> (Node<A, K>, Node<B, K>) {
        let pair = self.dims(dims).bundle(<K as Kind<A>>::PREFIX, "pair", kernel);
        fn take<T: Element, K: TensorKind>(part: &dyn Any) -> K::Tensor<T> {
            Value::Kept(part).stored::<K::Tensor<T>>().clone()
        }
        (
            pair.part(first, pair.dims().clone(), |pair: &Pair| take::<A, K>(&*pair[0])),
            pair.part(second, pair.dims().clone(), |pair: &Pair| take::<B, K>(&*pair[1])),
        )
    }

    /// Adds a node whose kernel gives several tensors, each of which [`Node::part`] makes a node of.
    pub(super) fn bundle<R: Any>(
        self,
        prefix: &'static str,
        element: &'static str,
        kernel: impl Fn(&mut Call<'_, '_>) -> Result<R> + Send + Sync + 'static,
    ) -> Node<(), ()> {
        let role = Role::Computed(Arc::new(move |call| kernel(call).map(Value::owned)));
        Node::from_signature(self.define(prefix, element, |_| role))
    }

    pub(super) fn add<T: Element, K: Kind<T>>(self, role: Role) -> Node<T, K> {
        Node::from_signature(self.define(K::PREFIX, element_name::<T>(), |_| role))
    }

    /// Adds the node, and notes any mistake in it. `role` is called while the graph is locked.
    pub(super) fn define(
        self,
        prefix: &'static str,
        element: &'static str,
        role: impl FnOnce(&mut Draft) -> Role,
    ) -> Arc<Signature> {
        // A node made after its graph is gone goes into an empty one, which is dropped again.
        let registry = self.graph.upgrade().unwrap_or_default();
        let mut draft = registry.lock();
        let role = role(&mut draft);
        let is_late = !std::ptr::eq(self.graph.as_ptr(), &*registry);
        let index = if is_late { usize::MAX } else { draft.nodes.len() };
        self.push(&mut draft, index, prefix, element, role)
    }

    fn push(
        self,
        draft: &mut Draft,
        index: usize,
        prefix: &'static str,
        element: &'static str,
        role: Role,
    ) -> Arc<Signature> {
        let Self { graph, operation, naming, inputs, dims, contents } = self;
        let name = match naming {
            Naming::ByPosition if index == usize::MAX => operation.into(),
            Naming::ByPosition => format!("{operation}#{index}"),
            Naming::Given(ref name) => name.clone(),
            Naming::FromStem(stem) => draft.unused_name(stem),
        };
        if !matches!(naming, Naming::ByPosition) {
            draft.claim(index, &name);
        }
        let is_ragged = prefix == RAGGED_PREFIX;
        let checked = (inputs.iter().try_for_each(|input| input.check_graph(&graph)))
            .and(dims)
            .and_then(|dims| check_kind(dims, is_ragged));
        let dims = checked.unwrap_or_else(|error| {
            draft.note_mistake(index, error);
            Dims::unknown().ragged(is_ragged.into())
        });
        let own = inputs.iter().filter(|input| input.graph.ptr_eq(&graph));
        let inputs = own.map(|input| input.index).collect();
        let signature =
            Arc::new(Signature { graph, index, name, operation, prefix, element, dims, contents });
        draft.nodes.push(Definition { signature: signature.clone(), inputs, role });
        signature
    }
}

/// Fails unless a node that is ragged, or one that is not, can have `dims`.
fn check_kind(dims: Dims, is_ragged: bool) -> Result<Dims> {
    dims.check()?;
    ensure(is_ragged == (dims.ragged_rank() > 0), ErrorKind::Type, || match is_ragged {
        true => format!("the node is ragged, but its shape {dims} has no ragged dimension"),
        false => format!("the node is dense, but its shape {dims} is ragged"),
    })?;
    Ok(dims)
}
