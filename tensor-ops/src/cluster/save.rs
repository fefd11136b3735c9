//! Saving distributed tables as a table folder.

use std::fmt;
use std::path::Path;
use std::rc::Rc;

use tensor_core::kernel::Real;
use tensor_core::{Backend, Result};
use tensor_serde::{Save, Saveable};

use super::collective::collective;
use super::communicator::Communicator;
use super::table::{Distributed, Shard, Spread};
use crate::optim::Optimizer;

/// Saves tables as a [table folder](tensor_serde::save_folder), on a file system that all ranks share.
///
/// Each rank writes its own shards to its own file. Once all have, rank 0 writes the manifest, which
/// makes this the folder's checkpoint. A job that dies before that leaves the previous one whole.
/// [`Checkpoint`](super::Checkpoint) loads it on any number of ranks, and has an example. So does one
/// process, with [`tensor_serde::Reader`].
#[derive(Clone, Default)]
#[must_use]
pub struct SaveCheckpoint<'a> {
    options: Save,
    tables: Vec<Share<'a>>,
    tensors: Vec<(String, Rc<dyn Saveable + 'a>)>,
}

/// This rank's `rows` of something that is sharded as a `table` is.
#[derive(Clone)]
struct Share<'a> {
    name: String,
    table: &'a Spread<'a>,
    rows: &'a dyn Saveable,
}

impl<'a> SaveCheckpoint<'a> {
    /// A checkpoint with nothing in it yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the metadata, which is rank 0's, and whether to sync and to overwrite.
    pub fn options(self, options: Save) -> Self {
        Self { options, ..self }
    }

    /// Adds a distributed table.
    pub fn table(self, name: impl Into<String>, table: &'a Distributed<'_, impl Shard>) -> Self {
        self.share(name.into(), &table.spread, table.shard())
    }

    /// Adds the `optimizer` of a distributed `table`: its state under `name`, sharded as the table is, and
    /// its number of steps under `name.steps`. [`Checkpoint::restore`](super::Checkpoint::restore) reads them.
    pub fn optimizer(
        self,
        name: impl Into<String>,
        table: &'a Distributed<'_, impl Shard>,
        optimizer: &'a Optimizer<impl Real>,
    ) -> Self {
        let name = name.into();
        self.tensor(steps_of(&name), [optimizer.steps()]).share(
            name,
            &table.spread,
            optimizer.state(),
        )
    }

    /// Adds a tensor that all ranks have alike, such as a dense parameter. Rank 0's is saved.
    pub fn tensor(mut self, name: impl Into<String>, tensor: impl Saveable + 'a) -> Self {
        self.tensors.push((name.into(), Rc::new(tensor)));
        self
    }

    fn share(mut self, name: String, table: &'a Spread<'_>, rows: &'a dyn Saveable) -> Self {
        self.tables.push(Share { name, table, rows });
        self
    }

    /// Saves to the folder at `path`, which is created if need be.
    ///
    /// # Errors
    ///
    /// If a name is there twice, a rank cannot write its file, rank 0 does not see all the files, or
    /// another save to the folder is under way. Then the previous checkpoint is still there. Also
    /// [as for every collective call](super#faults).
    pub fn run(
        &self,
        backend: &dyn Backend,
        world: &dyn Communicator,
        path: impl AsRef<Path>,
    ) -> Result<()> {
        let path = path.as_ref();
        let tables = self
            .tables
            .iter()
            .map(|share| (&*share.name, share.table.layout.partition(), share.rows));
        let tensors =
            self.tensors.iter().map(|(name, tensor)| (&**name, &**tensor as &dyn Saveable));
        // It removes the files of a save that failed, so it must outlast the ranks' writing.
        let mut writer = None;
        collective(world, "save_checkpoint", format_args!("of {self:?}"), |all| {
            self.tables.iter().try_for_each(|share| share.table.check_world(all))?;
            let number = match all.rank {
                0 => writer.insert(self.options.create_folder(path)?).number(),
                _ => 0,
            };
            let number = all.announce(&vec![number as usize; all.size])?[0] as u64;
            self.options.run_shard(backend, path, number, all.rank, &Vec::from_iter(tables))?;
            all.vote()?;
            writer
                .take()
                .map_or(Ok(()), |writer| writer.finish(backend, all.size, &Vec::from_iter(tensors)))
        })
    }
}

/// The name of the number of steps of the optimizer that is saved as `name`.
pub(super) fn steps_of(name: &str) -> String {
    format!("{name}.steps")
}

/// Lists the names, and what each stands for.
impl fmt::Debug for SaveCheckpoint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tables = self.tables.iter().map(|share| (&share.name, share.table.to_string()));
        let tensors = self.tensors.iter().map(|(name, _)| (name, "a tensor".into()));
        f.debug_map().entries(tables.chain(tensors)).finish()
    }
}
