//! The steps that compute a set of fetches, and the loop that takes them.

use std::collections::BTreeMap;

use smallvec::SmallVec;
use tensor_core::{Backend, Error, ErrorKind, Result};

use super::definition::{Definition, Role};
use super::lent::AnyLent;
use super::state::{Access, Change, Readings};
use super::value::{Call, Value};

/// A run's checked feeds, in the order of their nodes.
pub(super) type Fed<'a> = SmallVec<[(usize, AnyLent<'a>); 2]>;

/// The changes that a run has staged, each with its variable.
pub(super) type Changes = Vec<(usize, Box<dyn Change>)>;

/// Receives the values of the fetches, while they and the snapshot are alive.
pub(super) type Collect<'c> = dyn FnMut(&Results<'_, '_>) -> Result<()> + 'c;

struct Step {
    node: usize,
    /// The slots to read, to empty afterwards, and to fill. A slot is used again once it is empty.
    inputs: SmallVec<[usize; 3]>,
    last_uses: SmallVec<[usize; 3]>,
    output: usize,
}

/// The nodes that some fetches need, in the order they were made.
#[derive(Default)]
pub(super) struct Plan {
    steps: Vec<Step>,
    slots: usize,
    /// Each fetched node and its slot, in the order of the nodes.
    outputs: Vec<(usize, usize)>,
    /// The placeholders that must be fed.
    required: Vec<usize>,
    /// The nodes that stage changes.
    pub(super) updates: Vec<usize>,
    pub(super) access: Access,
}

impl Plan {
    /// `fetches` and `overridden` are sorted. The latter are placeholders whose default is not used.
    pub(super) fn new(nodes: &[Definition], fetches: &[usize], overridden: &[usize]) -> Self {
        let inputs_of = |node: usize| match overridden.binary_search(&node) {
            Ok(_) => &[],
            Err(_) => &nodes[node].inputs[..],
        };
        // How often each needed node is still to be read. A fetch is read once more, at the end.
        let mut reads = BTreeMap::from_iter(fetches.iter().map(|&node| (node, 1)));
        let mut unvisited = fetches.to_vec();
        while let Some(node) = unvisited.pop() {
            for &input in inputs_of(node) {
                *reads.entry(input).or_insert_with(|| {
                    unvisited.push(input);
                    0
                }) += 1;
            }
        }
        let (needed, mut reads): (Vec<usize>, Vec<usize>) = reads.into_iter().unzip();
        let step_of = |node: &usize| needed.binary_search(node).expect("the node is needed");

        let (mut plan, mut empty_slots) = (Self::default(), Vec::new());
        for &node in &needed {
            let mut step =
                Step { node, inputs: SmallVec::new(), last_uses: SmallVec::new(), output: 0 };
            for source in inputs_of(node).iter().map(step_of) {
                step.inputs.push(plan.steps[source].output);
                reads[source] -= 1;
                step.last_uses.extend((reads[source] == 0).then_some(plan.steps[source].output));
            }
            empty_slots.extend_from_slice(&step.last_uses);
            step.output = empty_slots.pop().unwrap_or(plan.slots);
            plan.slots = plan.slots.max(step.output + 1);
            plan.steps.push(step);
            plan.note_role(node, &nodes[node].role);
        }
        plan.outputs =
            fetches.iter().map(|node| (*node, plan.steps[step_of(node)].output)).collect();
        let Access { reads, rewritten, .. } = &mut plan.access;
        rewritten.retain(|variable| reads.binary_search(variable).is_ok());
        plan
    }

    fn note_role(&mut self, node: usize, role: &Role) {
        match *role {
            Role::Placeholder(None) => self.required.push(node),
            Role::Variable(variable) => self.access.reads.push(variable),
            Role::Update { variable, effect, .. } => {
                self.updates.push(node);
                self.access.written.push(variable);
                self.access.written_in_place.extend(effect.in_place.then_some(variable));
                self.access.rewritten.extend(effect.overwrites.then_some(variable));
            }
            _ => {}
        }
    }

    /// Fails if a placeholder that the plan needs has no value.
    pub(super) fn check_fed(&self, nodes: &[Definition], fed: &Fed<'_>) -> Result<()> {
        let Some(&unfed) = self.required.iter().find(|&&node| find(fed, node).is_none()) else {
            return Ok(());
        };
        let node = &nodes[unfed].signature;
        let (name, type_name, dims) = (&node.name, node.type_name(), &node.dims);
        let message = format!("placeholder `{name}` ({type_name}, shape {dims}) was not fed");
        Err(Error::new(ErrorKind::Missing, message))
    }

    /// Computes the fetches and hands them to `collect`. No variable is changed yet.
    pub(super) fn execute<'a>(
        &self,
        nodes: &'a [Definition],
        backend: &dyn Backend,
        fed: &Fed<'a>,
        readings: Readings,
        collect: &mut Collect<'_>,
    ) -> Result<Changes> {
        let mut slots = SmallVec::<[Option<Value<'a>>; 4]>::new();
        slots.resize_with(self.slots, || None);
        let slots = &mut slots[..];
        let (mut readings, mut changes) = (readings.into_iter(), Changes::new());
        for Step { node, inputs, last_uses, output } in &self.steps {
            let Definition { signature, role, .. } = &nodes[*node];
            let blame = |error| signature.blame(error);
            let mut call = Call { backend, slots, inputs, last_uses };
            let value = match role {
                Role::Computed(kernel) => Some(kernel(&mut call).map_err(blame)?),
                Role::Constant(value) => Some(Value::Kept(&**value)),
                Role::Variable(_) => readings.next().map(|tensor| Value::Owned(tensor)),
                Role::Placeholder(default) => match (find(fed, *node), default) {
                    (Some(feed), _) => Some(Value::Lent(feed.clone())),
                    (None, Some(default)) => Some(default(&mut call).map_err(blame)?),
                    (None, None) => unreachable!("`check_fed` found a value"),
                },
                Role::Update { variable, stage, .. } => {
                    changes.push((*variable, stage(&call).map_err(blame)?));
                    None
                }
            };
            last_uses.iter().for_each(|&slot| slots[slot] = None);
            slots[*output] = value;
        }
        collect(&Results { backend, slots, outputs: &self.outputs })?;
        Ok(changes)
    }
}

/// The item that a list sorted by node has for `node`.
#[inline]
fn find<V>(list: &[(usize, V)], node: usize) -> Option<&V> {
    list.binary_search_by_key(&node, |(node, _)| *node).ok().map(|at| &list[at].1)
}

/// The values of a run's fetches.
pub struct Results<'r, 'a> {
    pub(super) backend: &'r dyn Backend,
    slots: &'r [Option<Value<'a>>],
    outputs: &'r [(usize, usize)],
}

impl<'a> Results<'_, 'a> {
    #[inline]
    pub(super) fn value(&self, node: usize) -> &Value<'a> {
        let value = find(self.outputs, node).and_then(|&slot| self.slots[slot].as_ref());
        value.expect("a plan keeps its fetches")
    }
}
