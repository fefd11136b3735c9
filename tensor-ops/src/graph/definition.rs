//! A graph's nodes as they are stored: untyped, in the order they were made.

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use smallvec::SmallVec;
use tensor_core::kernel::ensure;
use tensor_core::{Error, ErrorKind, Result};

use super::dims::Dims;
use super::state::{Change, Held};
use super::value::{Call, Value};

/// The elements of a short integer tensor, as far as they are known before a run. They are what
/// lets the result of `reshape(x, shape(y))` have dimensions.
pub(super) type Contents = Vec<Option<i64>>;

/// What a node and its handles share.
#[derive(Clone)]
pub struct Signature {
    /// Weak, so that a handle does not keep a dropped session's tables alive.
    pub(super) graph: Weak<Registry>,
    /// The node's position, which is past the end if the graph was gone when the node was made.
    pub(super) index: usize,
    pub(super) name: String,
    pub(super) operation: &'static str,
    pub(super) prefix: &'static str,
    pub(super) element: &'static str,
    pub(super) dims: Dims,
    pub(super) contents: Option<Contents>,
}

impl Signature {
    /// Such as `ragged i64`.
    pub(super) fn type_name(&self) -> String {
        format!("{}{}", self.prefix, self.element)
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        error.context(format_args!("node `{}`", self.name))
    }

    /// Fails unless the node was made in `graph`.
    #[inline]
    pub(super) fn check_graph(&self, graph: &Weak<Registry>) -> Result<()> {
        ensure(self.graph.ptr_eq(graph), ErrorKind::InvalidArgument, || {
            format!("node `{}` belongs to another graph", self.name)
        })
    }
}

pub(super) type Kernel = dyn for<'a> Fn(&mut Call<'_, 'a>) -> Result<Value<'a>> + Send + Sync;
pub(super) type Stage = dyn Fn(&Call<'_, '_>) -> Result<Box<dyn Change>> + Send + Sync;

/// Where a node's value comes from.
#[derive(Clone)]
pub(super) enum Role {
    /// From a feed, or failing that from its one input, if it has a default.
    Placeholder(Option<Arc<Kernel>>),
    Constant(Arc<dyn Any + Send + Sync>),
    /// From the session's variable at this position.
    Variable(usize),
    Computed(Arc<Kernel>),
    /// It has no value, and stages a change to `variable`, whose node is `target`.
    Update {
        variable: usize,
        target: usize,
        effect: Effect,
        stage: Arc<Stage>,
    },
}

/// How an update treats its variable.
#[derive(Clone, Copy)]
pub(super) struct Effect {
    /// Whether it writes to the variable's own memory.
    pub(super) in_place: bool,
    /// Whether it discards old values, and does not combine with them.
    pub(super) overwrites: bool,
}

/// A node. Its inputs are positions of earlier nodes, so nothing that walks or drops a graph recurses.
#[derive(Clone)]
pub(super) struct Definition {
    pub(super) signature: Arc<Signature>,
    pub(super) inputs: SmallVec<[usize; 3]>,
    pub(super) role: Role,
}

/// A graph under construction.
#[derive(Default)]
pub struct Registry(Mutex<Draft>);

impl Registry {
    pub(super) fn lock(&self) -> MutexGuard<'_, Draft> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub(super) struct Draft {
    pub(super) nodes: Vec<Definition>,
    /// Each variable's node and initial value.
    pub(super) variables: Vec<(usize, Box<dyn Held>)>,
    /// The names that were given, or made for placeholders and variables.
    names: HashSet<String>,
    /// The suffix to try first for the next unnamed placeholder or variable, by its stem.
    suffixes: HashMap<&'static str, usize>,
    /// The first mistake, and the node at which it was made. Later ones often follow from it.
    mistake: Option<(usize, Error)>,
}

impl Draft {
    pub(super) fn note_mistake(&mut self, node: usize, error: Error) {
        self.mistake.get_or_insert((node, error));
    }

    /// Fails with the first mistake, under the names that its node and inputs have by now.
    pub(super) fn check(&self) -> Result<()> {
        let Some((node, error)) = &self.mistake else { return Ok(()) };
        let Definition { signature, inputs, .. } = &self.nodes[*node];
        let quoted = |&input: &usize| format!("`{}`", self.nodes[input].signature.name);
        let inputs = Vec::from_iter(inputs.iter().map(quoted)).join(", ");
        let of = if inputs.is_empty() { inputs } else { format!(" (of {inputs})") };
        Err(Error::new(error.kind(), format!("node `{}`{of}: {error}", signature.name)))
    }

    /// Reserves `name` for `node`.
    pub(super) fn claim(&mut self, node: usize, name: &str) {
        if !self.names.insert(name.into()) {
            let message = "another node already has this name";
            self.note_mistake(node, Error::new(ErrorKind::InvalidArgument, message));
        }
    }

    /// The first of `stem`, `stem_1`, `stem_2` and so on that is free.
    pub(super) fn unused_name(&mut self, stem: &'static str) -> String {
        let suffix = self.suffixes.entry(stem).or_default();
        loop {
            let name = if *suffix == 0 { stem.into() } else { format!("{stem}_{suffix}") };
            *suffix += 1;
            if !self.names.contains(&name) {
                return name;
            }
        }
    }

    pub(super) fn rename(&mut self, renamed: &Arc<Signature>) {
        let old = std::mem::replace(&mut self.nodes[renamed.index].signature, renamed.clone());
        self.names.remove(&old.name);
        self.claim(renamed.index, &renamed.name);
    }
}
