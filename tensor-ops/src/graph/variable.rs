//! State that a session keeps between runs, and the updates to it.

use std::any::Any;
use std::ops::Deref;
use std::sync::{Arc, Weak};

use tensor_core::kernel::ensure;
use tensor_core::{Element, ErrorKind, Index, Number, Result, Sequential, Tensor};

use super::definition::{Effect, Registry, Role};
use super::dims::Dims;
use super::fetch::{self, Fetch, Wanted};
use super::kind::Dense;
use super::lent::element_name;
use super::node::{NewNode, Node};
use super::operand::{self, Input, Operand, saturate};
use super::plan::Results;
use super::state::Change;
use super::value::{Call, make_writable};
use crate::{Binary, Gather, ScatterRows};

/// A tensor that each session keeps between runs. It is a [`Node`] wherever one is read.
///
/// A run reads all variables as they were when it began. The [`Update`]s that it fetches land
/// together when it ends, in the order they were made, and a run that fails changes nothing.
///
/// Concurrent runs lose no update. Additions and other reductions apply to the variable as it is
/// when they land. A run that reads a variable and also overwrites it, as `v.assign(&v * 2)` does,
/// is computed again if another run changed the variable meanwhile.
///
/// ```
/// use tensor_ops::graph::{Feed, Graph, Session};
/// use tensor_ops::{Sequential, tensor};
///
/// let graph = Graph::new();
/// let counts = graph.variable("counts", [0, 10]);
/// let count = counts.assign_add(1);
/// let session = Session::new(graph, Sequential)?;
///
/// let (before, ()) = session.run((&counts, &count), Feed::new())?;
/// assert_eq!(before, tensor![0, 10]);
/// assert_eq!(session.run(&counts, Feed::new())?, tensor![1, 11]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Variable<T> {
    node: Node<T>,
    /// Its position among the graph's variables.
    position: usize,
}

/// A change to a [`Variable`], made by each run that fetches it. Fetching it gives `()`.
#[derive(Clone, Debug)]
#[must_use = "an update does nothing unless a run fetches it"]
pub struct Update(Node<(), ()>);

impl Update {
    /// As [`Node::name`].
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// As [`Node::named`].
    pub fn named(self, name: &str) -> Self {
        Self(self.0.named(name))
    }
}

impl<T: Element> Variable<T> {
    pub(super) fn new(node: NewNode, initial: Tensor<T>) -> Self {
        let mut position = 0;
        let signature =
            node.dims(Ok(initial.shape().into())).define("", element_name::<T>(), |draft| {
                position = draft.variables.len();
                draft.variables.push((draft.nodes.len(), Box::new(initial)));
                Role::Variable(position)
            });
        Self { node: Node::from_signature(signature), position }
    }

    /// Replaces the variable by `value`, which has its shape: `tf.Variable.assign`.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let v = graph.variable("v", [1, 2]);
    /// let update = v.assign(&v * 2);
    /// let session = Session::new(graph, Sequential)?;
    /// session.run(&update, Feed::new())?;
    /// assert_eq!(session.run(&v, Feed::new())?, [2, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn assign(&self, value: impl Input<T>) -> Update {
        let value = value.into_node(self.graph());
        let node = NewNode::new(self.graph(), "assign")
            .input(&value)
            .dims(self.dims().merge(value.dims()));
        self.update(node, Effect { in_place: false, overwrites: true }, |call| {
            Ok(Whole { operand: call.tensor::<T>(0)?, combine: |_, value| Ok(value.clone()) })
        })
    }

    /// Adds `delta`, which broadcasts to the variable's shape: `tf.Variable.assign_add`.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let v = graph.variable("v", [1, 2]);
    /// let update = v.assign_add(10);
    /// let session = Session::new(graph, Sequential)?;
    /// session.run(&update, Feed::new())?;
    /// assert_eq!(session.run(&v, Feed::new())?, [11, 12]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn assign_add(&self, delta: impl Input<T>) -> Update
    where
        T: Number,
    {
        let delta = delta.into_node(self.graph());
        let dims = self.dims().broadcast(delta.dims()).and_then(|sum| self.dims().merge(&sum));
        let node = NewNode::new(self.graph(), "assign_add").input(&delta).dims(dims);
        self.update(node, Effect { in_place: false, overwrites: false }, |call| {
            let combine =
                |old: &Tensor<T>, delta: &Tensor<T>| Binary::Add.run(&Sequential, old, delta);
            Ok(Whole { operand: call.tensor::<T>(0)?, combine })
        })
    }

    /// Replaces the rows at `index` by those of `src`, in place: `tf.Variable.scatter_update`.
    /// [`ScatterRows::update`] takes a reduction, and says when a table is copied.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let v = graph.variable("v", tensor![[1, 2], [3, 4]]);
    /// let update = v.scatter_rows([1], tensor![[8, 9]]);
    /// let session = Session::new(graph, Sequential)?;
    /// session.run(&update, Feed::new())?;
    /// assert_eq!(session.run(&v, Feed::new())?, [[1, 2], [8, 9]]);
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "scatter_update")]
    pub fn scatter_rows<I: Index>(&self, index: impl Input<I>, src: impl Input<T>) -> Update {
        ScatterRows::new().update(self, index, src)
    }

    fn update<C: Change + 'static>(
        &self,
        node: NewNode,
        effect: Effect,
        stage: impl Fn(&Call<'_, '_>) -> Result<C> + Send + Sync + 'static,
    ) -> Update {
        let (variable, target) = (self.position, self.signature.index);
        let stage = Arc::new(move |call: &Call<'_, '_>| Ok(Box::new(stage(call)?) as _));
        let role = Role::Update { variable, target, effect, stage };
        Update(Node::from_signature(node.define("", element_name::<T>(), |_| role)))
    }
}

impl ScatterRows {
    /// An update that scatters into `variable` in place: `tf.Variable.scatter_add` and its kin.
    ///
    /// The table is not copied: the update waits until the runs that are reading it end, and runs
    /// that begin meanwhile wait for the update. It is copied, once, only to keep the old value for
    /// someone who still has it: a caller who fetched it, a run further up this thread's stack, or
    /// a run that takes over a second more (and another for each 128 MiB of the table).
    ///
    /// ```
    /// use tensor_ops::graph::{Feed, Graph, Session};
    /// use tensor_ops::{Reduce, ScatterRows, Sequential, tensor};
    ///
    /// let graph = Graph::new();
    /// let table = graph.variable("table", tensor![[1, 1], [2, 2]]);
    /// let learn = ScatterRows::new().reduce(Reduce::Add).update(&table, [1], tensor![[5, 6]]);
    /// let session = Session::new(graph, Sequential)?;
    /// session.run(&learn, Feed::new())?;
    /// assert_eq!(session.run(&table, Feed::new())?, [[1, 1], [7, 8]]);
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    #[doc(alias = "scatter_add")]
    pub fn update<T: Element, I: Index>(
        &self,
        variable: &Variable<T>,
        index: impl Input<I>,
        src: impl Input<T>,
    ) -> Update {
        let (graph, options) = (variable.graph(), self.clone());
        let (index, src) = (index.into_node(graph), src.into_node(graph));
        let dims = self.infer::<T>(variable.dims(), index.dims(), src.dims());
        let node = NewNode::new(graph, "scatter_update").input(&index).input(&src).dims(dims);
        let effect = Effect { in_place: true, overwrites: self.overwrites() };
        variable.update(node, effect, move |call| {
            // An operand that shared the table's memory would force a copy of all of it.
            let index = Tensor::copy_of(call.backend, &call.dense::<I>(0))?;
            let src = Tensor::copy_of(call.backend, &call.dense::<T>(1))?;
            Ok(SomeRows { options: options.clone(), index, src, old_rows: None })
        })
    }
}

fn typed<T: Element>(variable: &mut dyn Any) -> &mut Tensor<T> {
    variable.downcast_mut().expect("a variable has the type of its handle")
}

/// Replaces a variable's tensor. Afterwards `operand` is the old one.
struct Whole<T> {
    operand: Tensor<T>,
    combine: fn(&Tensor<T>, &Tensor<T>) -> Result<Tensor<T>>,
}

impl<T: Element> Change for Whole<T> {
    fn apply(&mut self, variable: &mut dyn Any, _: bool) -> Result<()> {
        let variable = typed::<T>(variable);
        let new = (self.combine)(variable, &self.operand)?;
        ensure(new.shape() == variable.shape(), ErrorKind::Shape, || {
            let (own, given) = (Dims::from(variable.shape()), Dims::from(self.operand.shape()));
            format!("the variable has shape {own}, but was given {given}")
        })?;
        self.operand = std::mem::replace(variable, new);
        Ok(())
    }

    fn undo(&mut self, variable: &mut dyn Any) {
        std::mem::swap(typed(variable), &mut self.operand);
    }
}

/// Scatters into a variable's own memory.
struct SomeRows<T, I> {
    options: ScatterRows,
    index: Tensor<I>,
    src: Tensor<T>,
    old_rows: Option<Tensor<T>>,
}

impl<T: Element, I: Index> Change for SomeRows<T, I> {
    fn apply(&mut self, variable: &mut dyn Any, undoable: bool) -> Result<()> {
        let table = typed::<T>(variable);
        make_writable(&Sequential, table)?;
        if undoable {
            let rows = Gather::along(0).run(&Sequential, &*table, &self.index);
            self.old_rows = Some(rows.map_err(|error| error.during("scatter_rows"))?);
        }
        self.options.run(&Sequential, table, &self.index, &self.src)
    }

    /// A plain loop, since unlike the kernel it allocates nothing and so cannot fail.
    fn undo(&mut self, variable: &mut dyn Any) {
        let cells = typed::<T>(variable).as_mut_slice().expect("`apply` made the table writable");
        for (&row, old) in
            self.index.as_slice().iter().zip(self.old_rows.iter().flat_map(Tensor::rows))
        {
            cells[saturate(row) as usize * old.len()..][..old.len()].copy_from_slice(old);
        }
    }
}

impl<T> Deref for Variable<T> {
    type Target = Node<T>;

    fn deref(&self) -> &Node<T> {
        &self.node
    }
}

macro_rules! operands {
    ($($type:ty),*) => {$(
        impl<T> operand::Sealed<T> for $type {}

        impl<T: Element> Operand<T> for $type {
            type Kind = Dense;

            fn into_node(self, _: &Weak<Registry>) -> Node<T> {
                self.node.clone()
            }
        }
    )*};
}

operands!(Variable<T>, &Variable<T>);

impl<T> fetch::Sealed for Variable<T> {}

impl<T: Element> Fetch for Variable<T> {
    type Output = Tensor<T>;

    fn list<'f>(&'f self, wanted: &mut Wanted<'f>) {
        self.node.list(wanted);
    }

    fn collect(&self, results: &Results<'_, '_>) -> Result<Tensor<T>> {
        self.node.collect(results)
    }
}

impl fetch::Sealed for Update {}

impl Fetch for Update {
    type Output = ();

    fn list<'f>(&'f self, wanted: &mut Wanted<'f>) {
        wanted.push(&self.0.signature);
    }

    fn collect(&self, _: &Results<'_, '_>) -> Result<()> {
        Ok(())
    }
}
