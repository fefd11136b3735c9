//! Running a finished graph.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::time::Instant;

use smallvec::SmallVec;
use tensor_core::kernel::ensure;
use tensor_core::{Backend, Element, Error, ErrorKind, Result};

use super::builder::Graph;
use super::definition::{Definition, Registry, Role, Signature};
use super::feed::{Feed, Target};
use super::fetch::{Fetch, Wanted};
use super::kind::Kind;
use super::lent::{AnyLent, element_name};
use super::node::Node;
use super::plan::{Collect, Fed, Plan};
use super::print;
use super::state::State;

/// The cache starts afresh at this many plans. More suits callers whose fetches keep changing, and
/// lets them hold more memory.
const MOST_PLANS: usize = 1024;

/// A run that has reserved its variables loses this often only if it updates them itself.
const MOST_TRIES: usize = 100;

/// A checked graph with its variables and its backend, which any number of threads can run at once.
///
/// It prints as its [`Graph`] does.
pub struct Session {
    graph: Weak<Registry>,
    nodes: Vec<Definition>,
    placeholders: HashMap<String, usize>,
    /// By the fetches, `usize::MAX`, and the placeholders whose default a feed overrides.
    plans: RwLock<HashMap<Box<[usize]>, Arc<Plan>>>,
    state: State,
    backend: Box<dyn Backend>,
}

impl Session {
    /// Checks `graph`, and gives each of its variables its initial value.
    ///
    /// That value is copied here if anything else still shares it, so that no update has to.
    ///
    /// # Errors
    ///
    /// The first mistake made while the graph was built, such as shapes that cannot fit, a name
    /// used twice, or an input from another graph.
    pub fn new(graph: Graph, backend: impl Backend + 'static) -> Result<Self> {
        Self::with_boxed(graph, Box::new(backend))
    }

    fn with_boxed(graph: Graph, backend: Box<dyn Backend>) -> Result<Self> {
        let (identity, draft) = (Arc::downgrade(&graph.registry), graph.registry.lock());
        draft.check()?;
        let nodes = draft.nodes.clone();
        let variables =
            Vec::from_iter(draft.variables.iter().map(|(at, value)| (*at, value.share())));
        // Unless it has clones, the graph now lets go of the initial values.
        drop(draft);
        drop(graph);
        let mut tensors = Vec::new();
        for (node, mut tensor) in variables {
            tensor.make_writable(&backend).map_err(|error| nodes[node].signature.blame(error))?;
            tensors.push(tensor);
        }
        let placeholders = (nodes.iter().filter(|node| matches!(node.role, Role::Placeholder(_))))
            .map(|node| (node.signature.name.clone(), node.signature.index))
            .collect();
        let (plans, state) = (RwLock::default(), State::new(tensors));
        Ok(Self { graph: identity, nodes, placeholders, plans, state, backend })
    }

    /// Computes `fetches`: one node, or a tuple or list of nodes and updates.
    ///
    /// Only what they need is computed, and only its placeholders must be fed. Each intermediate
    /// is freed after its last use. Variables are read as they were when the run began, and the
    /// fetched updates land together when it ends.
    ///
    /// ```
    /// use tensor_ops::graph::{Dims, Feed, Graph, Session};
    /// use tensor_ops::{Sequential, tensor};
    ///
    /// let graph = Graph::new();
    /// let x = graph.placeholder::<i32>("x", Dims::unknown());
    /// let (next, double) = (&x + 1, &x * 2);
    /// let session = Session::new(graph, Sequential)?;
    ///
    /// let (next, double) = session.run((&next, &double), Feed::new().with(&x, [2, 5]))?;
    /// assert_eq!((next, double), (tensor![3, 6], tensor![4, 10]));
    /// # Ok::<(), tensor_ops::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a node is not of this session's graph, a needed placeholder is not fed, a feed has the
    /// wrong name, type or shape or is given twice, or an operation fails. The error names the node.
    /// A run that assigns a variable from its old value starts again if another update lands first,
    /// and fails if that happens 100 times in a row. No variable is changed, and the session stays usable.
    pub fn run<'a, F: Fetch>(&self, fetches: F, feed: impl AsRef<Feed<'a>>) -> Result<F::Output> {
        self.run_on(&*self.backend, fetches, feed)
    }

    /// [`run`](Self::run) on another backend than the session's own.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_on<'a, F: Fetch>(
        &self,
        backend: &dyn Backend,
        fetches: F,
        feed: impl AsRef<Feed<'a>>,
    ) -> Result<F::Output> {
        let (mut wanted, mut output) = (Wanted::new(), None);
        fetches.list(&mut wanted);
        self.execute(backend, &wanted, feed.as_ref(), &mut |results| {
            output = Some(fetches.collect(results)?);
            Ok(())
        })?;
        Ok(output.expect("a run that succeeds collects its fetches"))
    }

    /// The node of this name, to fetch or to feed: TensorFlow's `get_tensor_by_name`.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// let graph = Graph::new();
    /// let _ = (graph.constant([1, 2]) * 2).named("double");
    /// let session = Session::new(graph, Sequential)?;
    ///
    /// let double: Node<i32> = session.node("double")?;
    /// assert_eq!(session.run(&double, Feed::new())?, [2, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If no node has this name, or it has another element type or kind.
    #[doc(alias = "get_tensor_by_name")]
    pub fn node<T: Element, K: Kind<T>>(&self, name: &str) -> Result<Node<T, K>> {
        let node = (self.nodes.iter().find(|node| node.signature.name == name))
            .ok_or_else(|| Error::new(ErrorKind::Missing, format!("no node is named `{name}`")))?;
        let (own, wanted) =
            (node.signature.type_name(), format!("{}{}", K::PREFIX, element_name::<T>()));
        let has_value = !matches!(node.role, Role::Update { .. });
        ensure(has_value && own == wanted, ErrorKind::Type, || match has_value {
            true => format!("node `{name}` gives {own}, not {wanted}"),
            false => format!("node `{name}` is an update, and gives no value"),
        })?;
        Ok(Node::from_signature(node.signature.clone()))
    }

    /// As [`Graph::to_dot`].
    pub fn to_dot(&self) -> String {
        print::Dot(&self.nodes).to_string()
    }

    fn execute(
        &self,
        backend: &dyn Backend,
        wanted: &[&Signature],
        feed: &Feed<'_>,
        collect: &mut Collect<'_>,
    ) -> Result<()> {
        let mut fed = Fed::new();
        self.check_feed(feed, &mut fed)?;
        let plan = self.plan(wanted, &fed)?;
        plan.check_fed(&self.nodes, &fed)?;
        let (mut reservation, started) = (None, plan.access.may_conflict().then(Instant::now));
        for _ in 0..MOST_TRIES {
            let (changes, version) = self.state.with_snapshot(&plan.access, |readings| {
                plan.execute(&self.nodes, backend, &fed, readings, collect)
            });
            let mut changes = changes?;
            if changes.is_empty() {
                return Ok(());
            }
            let mut variables = self.state.lock_for_commit(&plan.access, reservation.as_ref());
            if variables.version(&plan.access) == version {
                let blame =
                    |(at, error): (usize, _)| self.nodes[plan.updates[at]].signature.blame(error);
                return variables.commit(&mut changes).map_err(blame);
            }
            // Overwriting now would lose another run's update, so this run starts again.
            if reservation.is_none() {
                let took = started.map_or_else(Default::default, |started| started.elapsed());
                reservation = Some(self.state.reserve(&plan.access, took, &mut variables));
            }
        }
        let message = format!("what it reads was updated during each of {MOST_TRIES} tries");
        Err(self.nodes[plan.updates[0]]
            .signature
            .blame(Error::new(ErrorKind::InvalidArgument, message)))
    }

    fn position(&self, node: &Signature) -> Result<usize> {
        node.check_graph(&self.graph)?;
        ensure(node.index < self.nodes.len(), ErrorKind::InvalidArgument, || {
            format!("node `{}` was made after the session was created", node.name)
        })?;
        Ok(node.index)
    }

    fn check_feed<'a>(&self, feed: &'a Feed<'_>, fed: &mut Fed<'a>) -> Result<()> {
        for (target, value) in &feed.entries {
            let node = match *target {
                Target::Node(node) => self.position(node)?,
                Target::Name(name) => *self.placeholders.get(name).ok_or_else(|| {
                    Error::new(ErrorKind::Missing, format!("no placeholder is named `{name}`"))
                })?,
            };
            let value = value.lend();
            check_value(&self.nodes[node], &value)?;
            let Err(at) = fed.binary_search_by_key(&node, |(node, _)| *node) else {
                let message =
                    format!("placeholder `{}` was fed twice", self.nodes[node].signature.name);
                return Err(Error::new(ErrorKind::InvalidArgument, message));
            };
            fed.insert(at, (node, value));
        }
        Ok(())
    }

    fn plan(&self, wanted: &[&Signature], fed: &Fed<'_>) -> Result<Arc<Plan>> {
        let mut key = SmallVec::<[usize; 8]>::new();
        for node in wanted {
            key.push(self.position(node)?);
        }
        key.sort_unstable();
        key.dedup();
        let fetches = key.len();
        key.push(usize::MAX);
        key.extend(
            fed.iter().map(|(node, _)| *node).filter(|&at| !self.nodes[at].inputs.is_empty()),
        );

        if let Some(plan) = self.plans.read().unwrap_or_else(PoisonError::into_inner).get(&key[..])
        {
            return Ok(plan.clone());
        }
        let plan = Arc::new(Plan::new(&self.nodes, &key[..fetches], &key[fetches + 1..]));
        let mut plans = self.plans.write().unwrap_or_else(PoisonError::into_inner);
        if plans.len() == MOST_PLANS {
            plans.clear();
        }
        plans.insert(key.into_boxed_slice(), plan.clone());
        Ok(plan)
    }
}

/// Fails unless `node` is a placeholder that takes `value`.
fn check_value(node: &Definition, value: &AnyLent<'_>) -> Result<()> {
    let Signature { name, element, dims, .. } = &*node.signature;
    ensure(matches!(node.role, Role::Placeholder(_)), ErrorKind::InvalidArgument, || {
        format!("node `{name}` is not a placeholder, and cannot be fed")
    })?;
    let shape = value.dense_shape();
    let same_type =
        value.element_name() == *element && shape.is_some() == (dims.ragged_rank() == 0);
    ensure(same_type, ErrorKind::Type, || {
        let (own, prefix) = (node.signature.type_name(), shape.map_or("ragged ", |_| ""));
        format!("placeholder `{name}` takes {own}, but was fed {prefix}{}", value.element_name())
    })?;
    let fits = shape.map_or_else(|| dims.merge(&value.dims()).is_ok(), |shape| dims.admits(shape));
    ensure(fits, ErrorKind::Shape, || {
        format!("placeholder `{name}` takes shape {dims}, but was fed {}", value.dims())
    })
}

impl fmt::Display for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        print::table(&self.nodes, f)
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("nodes", &self.nodes.len()).finish_non_exhaustive()
    }
}
